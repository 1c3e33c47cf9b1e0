"""Time and memory of `tool-surface replay --html`, at a tenth of the blocks and at all of them.

    python -m tests.benchmarks.replay [--blocks 100000]

Each size runs in a process of its own, with interventions on, on the golden traces' texts over and
over. Time is CPU time without the interpreter's start. Peak memory needs Linux or macOS.
"""

import argparse
import io
import json
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from itertools import cycle, islice
from pathlib import Path

from pytest_tool_surface import cli

TRACES = Path(__file__).parents[1] / "data" / "monitor-traces"


def measure(path):
    import pytest_tool_surface.cli.replay  # noqa: F401 (so that importing is not timed)

    began = time.process_time()
    with redirect_stdout(io.StringIO()):
        assert cli.main(["replay", path, "--interventions", "--html", f"{path}.html"]) == 0
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(time.process_time() - began, peak / 1e6 * (1 if sys.platform == "darwin" else 1024))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, default=100_000)
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure(options.measure)
        return
    rows = [
        row for path in sorted(TRACES.glob("*.input.*")) for row in path.read_text().splitlines()
    ]
    texts, results = [json.loads(row)["text"] for row in rows], []
    for blocks in (options.blocks // 10, options.blocks):
        with tempfile.TemporaryDirectory() as folder:
            with (path := Path(folder, "blocks.jsonl")).open("w") as file:
                for number, text in enumerate(islice(cycle(texts), blocks), 1):
                    row = {"sequence": number, "timestamp": number * 1000, "text": text}
                    print(json.dumps(row), file=file)
            command = [sys.executable, "-m", __spec__.name, "--measure", path]
            seconds, megabytes = map(float, subprocess.check_output(command).split())
        results.append((seconds, megabytes))
        print(f"{blocks:9,} blocks: {seconds:6.2f} s, peak {megabytes:.0f} MB")
    slower, larger = (large / small for small, large in zip(*results, strict=True))
    print(f"Ten times the blocks: {slower:.1f} times the time, {larger:.2f} times the memory")


if __name__ == "__main__":
    main()
