"""`jobs`: programs that are captured together."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.waiting import eventually

# It notes its start, and lists its tools only once `company` servers have started. Its protocol
# is old, so that one capture is one start.
SERVER = """
import json, os, pathlib, sys, time
name, company = sys.argv[1], int(pathlib.Path("company").read_text())
pathlib.Path("started", f"{name}.{os.getpid()}").touch()
while len(os.listdir("started")) < company:
    time.sleep(0.01)
for asked in map(json.loads, sys.stdin):
    answer = {
        "initialize": {"result": {"protocolVersion": "2025-03-26",
            "capabilities": {"tools": {"listChanged": pathlib.Path("announces").exists()}},
            "serverInfo": {"name": name, "version": "1"}}},
        "tools/list": {"result": {"tools": [{"name": name,
            "description": pathlib.Path("text").read_text(), "inputSchema": {}}]}},
    }.get(asked["method"], {"error": {"code": -32601, "message": "unknown"}})
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
pathlib.Path(f"{name}.company").write_text(str(len(os.listdir("started"))))
"""
PYTEST = [sys.executable, "-m", "pytest"]


def plan(project, names, company=1, **top):
    project.write("server.py", SERVER)
    project.write("company", str(company))
    project.write("text", "One.")
    (project.path / "started").mkdir(exist_ok=True)
    for path in (project.path / "started").iterdir():
        path.unlink()
    sources = {name: {"mcp": ["python", "-S", "server.py", name], "timeout": 200} for name in names}
    project.plan({name: {"source": source} for name, source in sources.items()}, **top)


def started(project):
    return "".join(sorted(path.stem for path in (project.path / "started").iterdir()))


def test_jobs_change_nothing_but_the_overlap(project):
    plan(project, "abc", company=3, jobs=3)
    project.approve().assert_outcomes(passed=3)
    assert started(project) == "aabbcc"
    project.take_report()
    lock, outputs = project.manifest.read_bytes(), []
    for jobs in (1, 3):
        project.manifest.write_bytes(lock)
        plan(project, "abc", company=jobs, jobs=jobs)
        project.write("text", "Other.")
        project.run().assert_outcomes(failed=3)
        checked = project.take_report()
        project.approve().assert_outcomes(passed=3)
        outputs.append((checked, project.take_report(), project.manifest.read_bytes()))
    assert outputs[0] == outputs[1]


@pytest.mark.heavy
@pytest.mark.parametrize(("top", "company"), [({}, "2"), ({"jobs": 1}, "1")])
def test_the_next_server_starts_while_one_waits_for_late_tools(project, top, company):
    plan(project, "ab", **top)
    project.write("announces", "")
    project.run("--surface-explain").assert_outcomes(failed=2)
    assert (project.path / "a.company").read_text() == company


def test_a_skipped_or_deselected_surface_is_not_started(project):
    plan(project, "abcde", company=2, jobs=2)
    project.write(
        "conftest.py",
        "import pytest\n"
        "def pytest_itemcollected(item): item.add_marker(pytest.mark.skipif(item.name == 'c', "
        "reason=''))\n"
        "def pytest_runtest_setup(item): item.name == 'a' and pytest.skip()",
    )
    result = project.run("--surface-explain", "--deselect=agent.surface.json::e")
    result.assert_outcomes(failed=2, skipped=2, deselected=1)
    assert started(project) == "bd"


def test_exitfirst_starts_no_further_batch(project):
    plan(project, "abcdefghij", jobs=2)
    project.run("--surface-explain", "-x").assert_outcomes(failed=1)
    assert started(project) == "abcdefgh"


def test_a_rerun_captures_only_its_own_surface(project):
    plan(project, "ab", jobs=2)
    project.run("--surface-explain", "--reruns=1")
    assert started(project) == "aabb"


def test_ctrl_c_ends_the_running_servers_and_starts_no_more(project):
    plan(project, "abc", company=9, jobs=2)
    run = subprocess.Popen(
        [*PYTEST, "--surface-approve"],
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    try:
        eventually(lambda: started(project) == "ab")
        run.send_signal(signal.SIGINT)
        assert run.wait(100) == pytest.ExitCode.INTERRUPTED  # The servers' timeout is longer.
    finally:
        for number in range(9):  # In case of a failure, let the servers go on and exit.
            project.write(f"started/release.{number}", "")
        run.kill()
    servers = [path for path in (project.path / "started").iterdir() if path.stem != "release"]
    assert len(servers) == 2 and not project.manifest.exists()
    for path in servers:
        assert not Path("/proc", path.suffix[1:]).exists()


def test_progress_is_shown_on_a_terminal_only(project, monkeypatch):
    plan(project, "ab", jobs=2)
    monkeypatch.setenv("TERM", "xterm")
    for name in ("NO_COLOR", "PY_COLORS"):
        monkeypatch.delenv(name, raising=False)
    on_terminal = f"import pty; pty.spawn({[*PYTEST, '--surface-explain']})"
    shown = subprocess.check_output([sys.executable, "-c", on_terminal], input=b"", env=os.environ)
    assert b"capturing 2 surfaces, 1 done" in shown
    assert "capturing" not in project.run("--surface-explain", "--color=yes").stdout.str()
