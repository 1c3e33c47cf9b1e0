"""Whole pytest runs beside syrupy.

Run `python -m tests.benchmarks.snapshots [--catalogs DIR] [NAME...]`.

Each tool has an environment and a project of its own, and is run as a plain `pytest`. syrupy is
timed with both of its serializers, and the quicker one counts.
"""

import argparse
import shutil
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

from tests.benchmarks.projects import (
    AS_INIT_WRITES,
    Environment,
    fastest,
    ours,
    tool_lists,
    with_plan,
    with_tools,
)

SERIALIZERS = ("snapshot", "snapshot(extension_class=JSONSnapshotExtension)")
FILE_TEST = """
import json, pathlib, pytest
from syrupy.extensions.json import JSONSnapshotExtension

@pytest.mark.parametrize("name", sorted(path.stem for path in pathlib.Path("tools").iterdir()))
def test_surface(name, snapshot):
    assert json.loads(pathlib.Path("tools", name + ".json").read_bytes()) == {expected}
"""
SERVER_TEST = """
import asyncio, sys, pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from syrupy.extensions.json import JSONSnapshotExtension

async def listed(zone):
    server = StdioServerParameters(command=sys.executable,
        args=["-m", "{module}", "--local-timezone", zone])
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        return (await session.list_tools()).model_dump(mode="json")

@pytest.mark.parametrize("zone", {zones})
def test_server(zone, snapshot):
    assert asyncio.run(listed(zone)) == snapshot(extension_class=JSONSnapshotExtension)
"""
# The same server, but it declares `listChanged`, so that a check waits for late tools.
ANNOUNCING_SERVER = """
from mcp.server import Server
from mcp_server_time import main

def announcing(*arguments, declared=Server.get_capabilities, **options):
    capabilities = declared(*arguments, **options)
    capabilities.tools.list_changed = True
    return capabilities

Server.get_capabilities = announcing
main()
"""


def show(case, our_time, *peer_times):
    print(
        f"{case}: {our_time:.2f} s, syrupy {min(peer_times):.2f} s: "
        f"{our_time / min(peer_times):.2f}",
        flush=True,
    )


def files(root, draw, rounds):
    us, peer = ours(root), Environment(root, "syrupy")
    for surfaces, tools in ((640, 20), (1, 4096), (3, 20)):
        case, lists = f"{surfaces} x {tools} tools", [draw(tools, seed) for seed in range(surfaces)]
        mine = with_plan(root, lists)
        theirs = [with_tools(root, lists) for _ in SERIALIZERS]
        for folder, expected in zip(theirs, SERIALIZERS, strict=True):
            (folder / "test_snapshots.py").write_text(FILE_TEST.format(expected=expected))
        updates = [partial(approve, us, mine), *(partial(update, peer, each) for each in theirs)]
        approvals = fastest(max(rounds // 2, 1) if surfaces == 640 else 1, *updates)
        runs = [(us, mine), *((peer, each) for each in theirs)]
        our_time, *peer_times = fastest(rounds, *(partial(e.pytest, f) for e, f in runs))
        show(case, our_time, *peer_times)
        quicker = theirs[peer_times.index(min(peer_times))]
        show(
            f"{case}, no bytecode cache",
            *fastest(rounds, partial(cold, us, mine), partial(cold, peer, quicker)),
        )
        if surfaces == 640:
            show(f"{case}, approving", *approvals)


def approve(environment, folder):
    (folder / "agent0.surface.json").unlink(missing_ok=True)
    environment.forget_state()
    return environment.pytest(folder, "--surface-approve")


def update(environment, folder):
    shutil.rmtree(folder / "__snapshots__", ignore_errors=True)
    return environment.pytest(folder, "--snapshot-update")


def cold(environment, folder):
    environment.forget_rewritten_modules(folder)
    return environment.pytest(folder)


def servers(root, _, rounds):
    us, peer = (
        ours(root, "mcp-server-time"),
        Environment(root, "syrupy", "mcp-server-time", "pytest-xdist"),
    )
    for module, count in product(("mcp_server_time", "announcing"), (1, 8)):
        zones = [f"Etc/GMT+{hours}" for hours in range(count)]
        mine, theirs = (Path(tempfile.mkdtemp(dir=root)) for _ in range(2))
        for folder in (mine, theirs):
            (folder / "announcing.py").write_text(ANNOUNCING_SERVER)
        (mine / "time.surface.yaml").write_text(
            f"{AS_INIT_WRITES}jobs: 2\nsurfaces:\n  time:\n    matrix: {{ZONE: {zones}}}\n"
            f"    source: {{mcp: [python, -m, {module}, --local-timezone, '${{ZONE}}']}}\n"
        )
        (theirs / "test_servers.py").write_text(SERVER_TEST.format(module=module, zones=zones))
        us.pytest(mine, "--surface-approve")
        peer.pytest(theirs, "--snapshot-update")
        jobs = [partial(us.pytest, mine), partial(peer.pytest, theirs, "-p", "no:xdist")]
        jobs += [partial(peer.pytest, theirs, "-n2")] * (count > 1)
        our_time, serial, *parallel = fastest(rounds if count == 1 else max(rounds // 2, 1), *jobs)
        show(f"{count} x {module}", our_time, serial)
        if parallel:
            show(f"{count} x {module}, syrupy with -n2", our_time, *parallel)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--catalogs", metavar="DIR", help="saved tools/list responses to draw from")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("names", nargs="*", default=["files", "servers"])
    arguments = parser.parse_args()
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as scratch:
            globals()[name](scratch, tool_lists(arguments.catalogs), arguments.rounds)
