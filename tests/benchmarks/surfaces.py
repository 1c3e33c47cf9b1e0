"""Each feature by itself: `python -m tests.benchmarks.surfaces [--catalogs DIR] [NAME...]`."""

import argparse
import copy
import hashlib
import json
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from pytest_tool_surface import load_lock
from pytest_tool_surface.core.formats.canonical_v1 import layout
from pytest_tool_surface.engine.api import verify_json
from tests.benchmarks.catalog import make_tools
from tests.benchmarks.projects import Environment, fastest, ours, tool_lists, with_plan
from tests.builders import v1_manifest, v2_manifest

# Linux only. The peak that `wait4` gives for a child begins at its parent's.
PEAK_MEMORY = """
def pytest_unconfigure():
    with open("/proc/self/status") as status, open("peak", "w") as peak:
        peak.write(status.read().partition("VmHWM:")[2].split()[0])
"""


def v1_bytes(megabytes):
    surfaces = {}
    for index in range(megabytes // 4 * 4):
        tools = make_tools(800, index)
        surfaces[f"s{index}"] = [{k: v for k, v in t.items() if k != "annotations"} for t in tools]
    return json.dumps(v1_manifest(surfaces), separators=(",", ":")).encode()


def seconds(work, data):
    layout.cache_clear()
    began = time.perf_counter()
    work(data)
    return time.perf_counter() - began


def verify(*_):
    def verifying(data):
        assert verify_json(data)["verdict"] == "conformant"

    def floor(data):
        json.loads(data)
        hashlib.sha256(data).digest()

    for data in map(v1_bytes, (4, 40)):
        jobs = [lambda work=work, data=data: seconds(work, data) for work in (verifying, floor)]
        verified, least = fastest(15, *jobs)
        print(
            f"verify {len(data) / 1e6:.1f} MB: {verified * 1000:.0f} ms, json.loads + SHA-256 "
            f"{least * 1000:.0f} ms: {verified / least:.1f}"
        )


def production(root, draw):
    """The first check of each list, and the later ones, which find its digests in memory."""
    lists = [draw(20, seed) for seed in range(50)]
    path = Path(root, "agent.surface.json")
    path.write_text(json.dumps(v2_manifest({f"s{n}": tools for n, tools in enumerate(lists)}, {})))
    first, later, floor = [], [], []
    for number, tools in enumerate(lists):
        lock, body = load_lock(path), {"model": "m", "messages": [], "tools": tools}
        first.append(seconds(partial(lock.check, f"s{number}"), body))
        later.append(seconds(partial(lock.check, f"s{number}"), body))
        floor.append(seconds(json.dumps, body))
        assert lock.check(f"s{number}", body).conformant
    first, later, floor = (statistics.median(each) * 1000 for each in (first, later, floor))
    print(f"lock.check, 20 tools: {first:.2f} ms, then {later:.2f} ms; json.dumps {floor:.2f} ms")


def rewritten(tools):
    tools = copy.deepcopy(tools)
    for tool in tools:
        tool["description"] = " ".join(reversed(tool.get("description", "").split())) + " Changed."
        tool["inputSchema"].setdefault("properties", {})["extra"] = {"type": "string"}
    return tools


def review(root, draw):
    us = ours(root)
    for count in (410, 4096):
        tools = draw(count)
        folder = with_plan(root, [tools])
        us.pytest(folder, "--surface-approve")
        commit = (
            "git init -q && git add -A && git -c user.name=a -c user.email=a@example.com commit "
            "-qm a"
        )
        subprocess.run(commit, shell=True, cwd=folder, check=True)
        (folder / "tools/s0.json").write_text(json.dumps(rewritten(tools)))
        failing, explaining = (
            us.pytest(folder, *each, status=1) for each in ([], ["--surface-explain"])
        )
        us.pytest(folder, "--surface-approve")
        passing, diff = us.pytest(folder), us.run(folder, "tool-surface", "diff", "HEAD")
        check, listing = (us.run(folder, "tool-surface", each) for each in ("check", "list"))
        print(
            f"{count} rewritten tools: failing {failing:.2f} s, explaining {explaining:.2f} s, "
            f"diff {diff:.2f} s; "
            f"passing {passing:.2f} s, check {check:.2f} s, list {listing:.2f} s"
        )


def idle(root, _):
    """Really installed, because pytest lists the files of every plugin's package as it starts."""
    environments = ours(root), Environment(root, "jiter", "jsonschema", "PyYAML", "tomlkit")
    for tests in (1, 500):
        folder = Path(tempfile.mkdtemp(dir=root))
        (folder / "test_plain.py").write_text(
            "".join(f"def test_{n}():\n    assert {n} >= 0\n" for n in range(tests))
        )
        # A few milliseconds are lost in the noise of any one run, so compare many neighbours.
        pairs = [[each.pytest(folder) for each in environments] for _ in range(40)]
        ratio = statistics.median(loaded / bare for loaded, bare in pairs)
        print(
            f"idle, {tests} tests, {min(bare for _, bare in pairs):.2f} s without it: {ratio:.3f}"
        )


def growth(root, _):
    us = ours(root)
    for small, large in (((640, 20), (6400, 20)), ((1, 4096), (10, 4096))):
        folders = [
            with_plan(root, [make_tools(tools, seed) for seed in range(surfaces)], small[0])
            for surfaces, tools in (small, large)
        ]
        for folder in folders:
            (folder / "conftest.py").write_text(PEAK_MEMORY)
        for option in (["--surface-approve"], []):
            one, ten = (us.pytest(folder, *option) for folder in folders)
            less, more = (int((each / "peak").read_text()) // 1024 for each in folders)
            print(
                f"{large} against {small} {option}: {ten / one:.1f} times the time; "
                f"{more} MB against {less}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--catalogs", metavar="DIR", help="saved tools/list responses to draw from")
    parser.add_argument(
        "names", nargs="*", default=["production", "review", "verify", "idle", "growth"]
    )
    arguments = parser.parse_args()
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as scratch:
            globals()[name](scratch, tool_lists(arguments.catalogs))
