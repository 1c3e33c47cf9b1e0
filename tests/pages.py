"""The manual's pages, followed as a reader would follow them."""

import re
import subprocess
from pathlib import Path

from pytest_tool_surface.system.process import child_environment

ROOT = Path(__file__).parents[1]


def fences(page):
    """The language and text of each fenced block."""
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", (ROOT / page).read_text(encoding="utf-8"))


def fenced(page, language):
    return [text for kind, text in fences(page) if kind == language]


def shell(command, folder):
    environment = child_environment({"COLUMNS": "100"})
    run = subprocess.run(
        command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
    )
    return run.returncode, run.stdout + run.stderr


def follow(page, folder, edited=None):
    """Write the files that a comment names, apply diffs to `edited`, and run console sessions,
    whose output must have the lines shown. Returns each command's exit code."""
    codes = []
    for kind, text in fences(page):
        if named := re.match(r"# (\S+)\n", text):
            (folder / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / named[1]).write_text(text)
        elif kind == "diff":
            old, new = (line[1:] for line in text.splitlines())
            before = (folder / edited).read_text()
            assert old in before
            (folder / edited).write_text(before.replace(old, new))
        elif kind == "console":
            for command, *shown in map(str.splitlines, re.split(r"(?m)^\$ ", text)[1:]):
                code, output = shell(command, folder)
                assert set(shown) <= set(output.splitlines()), output
                codes.append(code)
    return codes
