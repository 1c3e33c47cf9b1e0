"""The commands, files and output of docs/companions/monitor.md."""

import shutil
import subprocess

import yaml

from pytest_tool_surface.monitor.settings import complete
from pytest_tool_surface.system.process import child_environment, process_group
from tests.gate.project import isolate
from tests.monitor.support import SPEC, TRACES, Client, free_port, write_blocks, write_log
from tests.pages import fenced
from tests.waiting import eventually


def test_the_page_works_as_written(tmp_path, monkeypatch):
    def blocks(language):
        return [
            text.replace("9301", str(api.port))
            for text in fenced("docs/companions/monitor.md", language)
        ]

    def run(script):
        return subprocess.check_output(["sh", "-ec", script], encoding="utf-8", **place)

    api, project = Client(free_port()), tmp_path / "project"
    write_log(isolate(monkeypatch, tmp_path) / ".dsh/sessions", "logged", [SPEC])
    env = child_environment({"COLUMNS": "100", "PYTHONIOENCODING": "utf-8", "no_proxy": "*"})
    place = {"cwd": project, "env": env}
    shutil.copytree(TRACES, project / "tests/data/monitor-traces")
    write_blocks(project / "runs/a.jsonl", [SPEC] * 12)
    files = ("labelled.jsonl", "agent.trajectory.yaml", "tool-surface.yaml")
    for name, text in zip(files, blocks("json") + blocks("yaml"), strict=True):
        (project / name).write_text(text)
    shown = yaml.safe_load(blocks("yaml")[1])["monitor"]
    assert complete(shown) == complete({"dashboard": {"port": api.port}})

    demo, replay, tests, serve, install, calibrate, push = blocks("sh")
    assert [run(replay)] == blocks("text")
    assert "1 passed" in run(tests)
    assert "Wrote" in run(install)
    assert 'session "a"' in run(calibrate)
    with process_group(["sh", "-ec", demo], stdout=subprocess.PIPE, **place) as process:
        assert b"The monitor is at" in process.stdout.readline()
    with process_group(["sh", "-ec", serve], **place):
        eventually(api.is_up)
        run(push)
        eventually(lambda: {s["sessionId"] for s in api.get("sessions")} == {"logged", "demo"})
