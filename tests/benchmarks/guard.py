"""What the guard costs: `python -m tests.benchmarks.guard [CALLS]`. It needs Linux.

Each figure is of the process between the host and the server, and leaves out those two. The
baseline is the least that such a process could do: start Python, parse each line and pass it on.
"""

import os
import re
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.catalog import make_tools
from tests.runtime.support import Shop, hosting

ROUNDS = 9
BASELINE = """
import json, subprocess, sys, threading
server = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
def copy(source, target):
    for line in source:
        json.loads(line)
        target.write(line)
        target.flush()
    target.close()
threading.Thread(target=copy, args=(sys.stdin.buffer, server.stdin)).start()
copy(server.stdout, sys.stdout.buffer)
"""


def cpu_ms(host):
    """By the clock that C's `clock_getcpuclockid` names. It counts threads that have ended too."""
    return time.clock_gettime((~host.process.pid << 3) | 2) * 1000


def memory_mb(host):
    status = Path(f"/proc/{host.process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1000


def start(command, count):
    with hosting(command) as host:
        assert host.open() is None and len(host.names()) == count
        return cpu_ms(host)


def calls(command, name, count):
    with hosting(command, seconds=3600) as host:
        host.open()
        host.names()
        assert all(host.can_call(name) for _ in range(1000))
        began, memory = cpu_ms(host), memory_mb(host)
        assert all(host.can_call(name) for _ in range(count))
        ended, memories = cpu_ms(host), f"{memory:.1f} MB, then {memory_mb(host):.1f} MB"
        host.ask("tools/call", name=name, arguments={"size": 20_000_000})
        assert len(host.output[-1]) > 20_000_000
        return (ended - began) / count, cpu_ms(host) - ended, memories


def report(what, ours, least):
    print(f"{what}: guard {ours:.3g} ms, baseline {least:.3g} ms, ratio {ours / least:.2f}")


def main(count):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    with tempfile.TemporaryDirectory() as scratch:
        for size, readable in ((150, False), (20, True), (20, False)):
            shop, tools = Shop(Path(scratch), readable), make_tools(size)
            shop.approve(tools)
            shop.serve(tools, logged=False)
            commands = shop.guarded(), [sys.executable, "-c", BASELINE, *shop.server]
            rounds = [[start(command, size) for command in commands] for _ in range(ROUNDS)]
            kind = "readable" if readable else "private"
            quickest = map(min, zip(*rounds, strict=True))
            report(f"CPU until the first list of {size} tools, {kind} lock", *quickest)
        ours, least = (calls(command, tools[0]["name"], count) for command in commands)
    report("CPU for each call", ours[0], least[0])
    report("CPU for a result of 20 MB", ours[1], least[1])
    print(f"memory over {count:,} calls: guard {ours[2]}; baseline {least[2]}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
