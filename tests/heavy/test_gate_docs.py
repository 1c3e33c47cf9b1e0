"""The commands and settings of docs/companions/gate.md, in a small project with one surface."""

import re
import subprocess

from pytest_tool_surface.system.process import child_environment
from tests.gate.project import isolate
from tests.pages import fenced

PAGE = "docs/companions/gate.md"


def test_the_page_works_as_written(tmp_path, monkeypatch):
    def run(script):
        env = child_environment({})
        return subprocess.check_output(["sh", "-ec", script], cwd=project, env=env, text=True)

    isolate(monkeypatch, tmp_path)
    project = tmp_path / "project"
    project.mkdir()
    (project / "tools.json").write_text('[{"name": "a", "inputSchema": {"type": "object"}}]')
    (project / "a.surface.yaml").write_text("surfaces: {a: {source: {file: tools.json}}}")
    run("python -m pytest --surface-approve")
    output = run("".join(fenced(PAGE, "sh")))
    assert "PASS surfaces" in output
    for name in (".claude/settings.local.json", ".codex/hooks.json", ".codex/config.toml"):
        assert f"Wrote {project / name}" in output
    assert output.count("cordis.patch.yml") == 2
    (project / "tool-surface.yaml").write_text(*fenced(PAGE, "yaml"))
    assert re.findall(r"(?m)^PASS (\w+)", run("tool-surface gate")) == ["surfaces", "tests"]
