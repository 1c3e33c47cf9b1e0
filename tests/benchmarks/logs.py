"""Memory and time for one large harness log, and for a folder of many.

    python -m tests.benchmarks.logs [--megabytes 1000] [--logs 1000]

Each size is read in a process of its own, at a tenth and in full, beside a bare loop that only
unpacks the same files and calls `json.loads` on each line. Peak memory needs Linux or macOS.
"""

import argparse
import io
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import zstandard

from pytest_tool_surface.sources.dsh import observe_folder
from pytest_tool_surface.sources.dsh.log import find_logs
from pytest_tool_surface.system.progress import Progress
from tests.sources.dsh.builder import START, Log, line, tool

RANDOM = random.Random(0)
WORDS = ["".join(RANDOM.choices("etaoinshrdlu", k=RANDOM.randint(2, 9))) for _ in range(3000)]


def prose(words):
    return " ".join(RANDOM.choices(WORDS, k=words))


# About the size of the harness's default list: 25 tools in 22 kB.
TOOLS = [
    tool(f"tool_{n}", prose(60), **{f"p{i}": {"description": prose(18)} for i in range(3)})
    for n in range(25)
]
TEXTS = [prose(RANDOM.randint(50, 1500)) for _ in range(200)]


def write_log(folder, number, size):
    """A frame for each step, and a restart, with its header, every 100 steps."""
    log = Log(at=START + number * 10**6).request(TOOLS, TEXTS[0])
    path, seq, written = log.write(folder, f"session-{number}"), log.next_seq, 0
    compressor = zstandard.ZstdCompressor(write_checksum=True)
    with path.open("ab") as file:
        for step in range(1, sys.maxsize):
            if written >= size:
                return
            del log.rows[1:]
            if step % 100 == 0:
                log.restart()
            log.send().event("tool/result", {"text": RANDOM.choice(TEXTS)})
            rows = log.answer(RANDOM.choice(TEXTS)).rows[1:]
            text = b"".join(line({**row, "seq": seq + n}) for n, row in enumerate(rows))
            seq, written = seq + len(rows), written + len(text)
            file.write(compressor.compress(text))


def measure(folder):
    began = time.process_time()
    (segments,) = observe_folder(folder).values()
    ours = time.process_time() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert [len(segment.tools) for segment in segments] == [len(TOOLS)]
    began = time.process_time()
    for path in find_logs(folder):
        with path.open("rb") as file:
            stream = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            for row in io.BufferedReader(stream):
                json.loads(row)
    bare = time.process_time() - began
    megabytes = peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6
    print(f"{ours:6.2f} s, {ours / bare:.2f} times the bare loop, peak {megabytes:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--logs", type=int, default=1000)
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure(options.measure)
        return
    cases = [(1, options.megabytes * 10**6 // part) for part in (10, 1)]
    cases += [(options.logs // part, 100_000) for part in (10, 1)]
    for count, size in cases:
        with tempfile.TemporaryDirectory() as folder:
            with Progress() as show:
                for number in range(count):
                    show(f"writing log {number + 1} of {count}")
                    write_log(Path(folder), number, size)
            print(f"{count:5} x {size / 1e6:6.1f} MB: ", end="", flush=True)
            subprocess.run([sys.executable, "-m", __spec__.name, "--measure", folder], check=True)


if __name__ == "__main__":
    main()
