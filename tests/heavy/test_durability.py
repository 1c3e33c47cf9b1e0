"""A killed run, a full disk, two runs at once and hostile sizes lose nothing."""

import itertools
import os
import resource
import subprocess
import sys

import pytest

from tests.builders import tool, v1_manifest

OLD, NEW = [tool()], [tool(f"t{number}") for number in range(40)]
PYTEST = [
    sys.executable,
    "-m",
    "pytest",
    "-p",
    "no:cacheprovider",
    "-p",
    "pytest_tool_surface.plugin",
]
ALONE = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"}
# Dies at the Nth line of our writing code, so also between any two calls to the system.
KILLER = """
import os, sys
left = int(os.environ.get("LINES_LEFT", -1))

def line(frame, event, _):
    global left
    left -= 1
    return os.kill(os.getpid(), 9) if left == 0 else line

def call(frame, event, _):
    return line if frame.f_code.co_name in ("staged", "replace_file", "_publish") else None

sys.settrace(call)
"""


def start(*arguments, limit=None, **environment):
    return subprocess.Popen(
        arguments,
        env={**os.environ, **ALONE, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=limit and (lambda: resource.setrlimit(limit[0], (limit[1], limit[1]))),
    )


def finish(*arguments, **options):
    child = start(*arguments, **options)
    return child.communicate(timeout=120)[0], child.returncode


@pytest.fixture
def upgraded(project):
    project.lock(a=OLD)
    project.show(a=NEW)
    return project.manifest.read_bytes()


def test_an_approval_killed_at_any_point_leaves_one_whole_lock(project, upgraded, tmp_path):
    project.write("conftest.py", KILLER)
    left = set()
    for lines in itertools.count(1):
        project.manifest.write_bytes(upgraded)
        for written in project.path.glob("*tool-surface*/*.json"):
            written.unlink()
        _, code = finish(
            *PYTEST,
            "--surface-approve",
            LINES_LEFT=str(lines),
            XDG_STATE_HOME=str(tmp_path / str(lines)),
        )
        left.add(project.manifest.read_bytes())
        if code != -9:
            break
    assert (code, lines > 40) == (0, True)
    assert left == {upgraded, project.manifest.read_bytes()} and len(left) == 2
    assert finish(*PYTEST, "--surface-explain")[1] == 0


def test_a_verify_killed_at_any_point_breaks_no_later_one(project):
    project.write("m.json", v1_manifest({"a": OLD}))
    project.write("main.py", KILLER + "import pytest_tool_surface.__main__")
    for lines in itertools.count(1):
        verify = (
            sys.executable,
            "main.py",
            "verify",
            "--manifest=m.json",
            f"--artifact-dir={lines}",
        )
        if finish(*verify, LINES_LEFT=str(lines))[1] == 0:
            break
        assert finish(*verify)[1] == 0
    assert lines > 10


def test_a_full_disk_keeps_the_lock_and_says_so(project, upgraded):
    output, code = finish(*PYTEST, "--surface-approve", limit=(resource.RLIMIT_FSIZE, 500))
    assert code == 1 and "Traceback" not in output
    assert "agent.surface.json is as it was: the lock file could not be written (" in output
    assert "no report: the report could not be written (" in output
    assert project.manifest.read_bytes() == upgraded and not list(project.path.rglob("*.tmp"))


def test_of_two_approvals_at_once_one_is_told_to_try_again(project):
    project.lock(a=OLD, b=OLD)
    project.show(a=NEW, b=NEW)
    project.write(
        "conftest.py",
        "import os, time\n"
        "def pytest_runtest_teardown(item):\n"
        "    os.mkdir(item.name)\n"
        "    while not (os.path.exists('a') and os.path.exists('b')): time.sleep(0.001)",
    )
    runs = {
        name: start(*PYTEST, "--surface-approve", f"agent.surface.json::{name}") for name in "ab"
    }
    outputs = {name: child.communicate(timeout=60)[0] for name, child in runs.items()}
    (loser,) = (name for name, child in runs.items() if child.returncode)
    assert "the lock file changed during the run; approve again" in outputs[loser]
    (project.path / "conftest.py").unlink()
    project.run()
    assert list(project.failures()) == [loser]


def test_hostile_sizes_are_refused_under_a_memory_cap(project):
    project.lock(large=OLD, deep=OLD)
    for name in ("large.json", "large.surface.json", "large2.surface.yaml"):
        with (project.path / name).open("wb") as file:
            file.truncate(2**33)
    for name in ("deep.json", "deep.surface.json", "deep2.surface.yaml"):
        project.write(name, "[" * 2**21)
    project.write("wide.surface.json", "[" * 2**25)
    laughs = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
    project.write("laughs.surface.yaml", laughs)
    output, code = finish(*PYTEST, "-rN", limit=(resource.RLIMIT_AS, 400 * 2**20))
    counts = [
        output.count(cause)
        for cause in ("over 64 MiB", "more than 128 deep", "500,000 values", "3,000,000 values")
    ]
    assert (code, counts) == (1, [3, 3, 1, 1])
