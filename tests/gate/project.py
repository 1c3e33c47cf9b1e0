"""A scratch project, and the events that a host would send about it."""

import json
import os
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

from pytest_tool_surface.gate import turns
from tests import waiting

CLI = [sys.executable, "-m", "pytest_tool_surface"]
GOOD = "grep -q good app.txt"


def isolate(monkeypatch, folder):
    """Keep the gate, git and the installer away from the user's own files."""
    home = folder / "home"
    home.mkdir()
    for name in os.environ:
        if name.startswith(("GIT_", "XDG_", "CLAUDE_", "CODEX_", "DSH_")):
            monkeypatch.delenv(name)
    for name in ("VIRTUAL_ENV", "PYTEST_ADDOPTS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    return home


class Project:
    """Its one check passes while app.txt says "good", and counts its runs outside the tree."""

    def __init__(self, folder, *, git=False):
        self.root = folder / "my project"
        self._runs = folder / "runs"
        self.agent = turns.Agent("session", self.root)
        self.write("app.txt", "good")
        self.configure()
        if git:
            self.git("init", "-q")
            self.commit()

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def configure(self, command=GOOD, **settings):
        counted = f"echo >> {shlex.quote(str(self._runs))}; {command}"
        gate = {"checks": [{"name": "app", "command": counted}], **settings}
        self.write("tool-surface.yaml", json.dumps({"gate": gate}))

    def git(self, *words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *words], cwd=self.root, check=True, capture_output=True)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Work")

    @property
    def runs(self):
        return len(self._runs.read_text()) if self._runs.exists() else 0

    def start(self):
        return turns.start(self.agent)

    def stop(self):
        return turns.stop(self.agent)


eventually = partial(waiting.eventually, seconds=20)


def pid_in(path):
    eventually(lambda: Path(path).exists() and Path(path).read_text().strip())
    return int(Path(path).read_text())


def has_ended(pid):
    status = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return status.stdout.strip()[:1] in ("", "Z")
