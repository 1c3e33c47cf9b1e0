"""`tool-surface check` and `tool-surface approve`."""

import gc
import re
import subprocess
import sys
from pathlib import Path

import pytest

import pytest_tool_surface
from pytest_tool_surface import cli
from pytest_tool_surface.plugin.command import as_commands
from tests.builders import tool, v1_manifest

FIND, SEND = tool(), tool("send")
DRIFTED = v1_manifest({"b": [FIND]}, {"b": [SEND]})


@pytest.fixture
def run(project, capsys):
    def command(*words, code):
        capsys.readouterr()
        sys.modules.pop("conftest", None)
        returned, output = cli.main(words), "".join(capsys.readouterr())
        assert returned == code, output
        return output

    gc.freeze()  # Each session ends by collecting garbage, which would walk the whole suite.
    yield command
    gc.unfreeze()


@pytest.fixture
def locked(project, run):
    project.show(a=[FIND])
    project.plan({"a": {}}, approvedText=True)
    project.write(".gitignore", "/ignored\n")
    subprocess.run(["git", "init", "-q"], check=True)
    run("approve", code=0)
    return project


def test_a_plan_is_read_locked_broken_and_approved_and_nothing_is_left(project, run):
    project.show(a=[FIND])
    project.plan({"a": {}})
    before = set(project.path.iterdir())
    assert "next: tool-surface check --explain to read the tools, then tool-surface approve" in run(
        "check", code=1
    )
    assert "Find one order." in run("check", "--explain", code=1)
    assert "1 of 1 surfaces written" in run("approve", code=0)
    run("check", code=0)
    project.show(a=[FIND, SEND])
    output = run("check", code=1)
    assert "tool-surface check --explain to review, then tool-surface approve to accept" in output
    assert "send" not in output and "pytest" not in output
    run("approve", code=0)
    left = {path.name for path in set(project.path.iterdir()) - before}
    assert left == {"agent.surface.json"}


@pytest.mark.parametrize(
    "settings",
    [
        "testpaths = tests\nnorecursedirs = build",
        "addopts = -k nothing -m nothing --deselect build --ignore=build --lf tests",
        "addopts = --collect-only -n2 --junitxml=own.xml",
    ],
)
def test_no_setting_hides_a_lock_file_or_adds_a_test(locked, run, settings, monkeypatch):
    locked.write("pytest.ini", f"[pytest]\n{settings}")
    locked.write("conftest.py", "collect_ignore = ['build']")
    locked.write("tests/test_own.py", "def test_own(): assert False")
    locked.write("build/b.surface.json", DRIFTED)
    locked.write("ignored/c.surface.json", DRIFTED)
    monkeypatch.chdir("tests")
    assert "1 failed, 1 passed in" in run("check", code=1)
    assert not list(locked.path.rglob("own.xml"))


def test_paths_select_and_a_path_with_no_lock_file_is_an_error(locked, run):
    locked.write("-odd/b.surface.json", DRIFTED)
    locked.write("empty/notes.txt", "")
    for paths in (["agent.surface.yaml", "agent.surface.json"], ["agent.surface.json::a"]):
        assert "1 passed in" in run("check", *paths, code=0)
    assert "1 failed in" in run("check", "./-odd", code=1)
    for path in ("empty", "a.json", "other.surface.yaml"):
        assert "found no plan" in run("check", "agent.surface.json", path, code=2)
    assert "not found" in run("check", "agent.surface.json::other", code=2)


@pytest.mark.heavy
def test_a_new_process_has_no_warning_and_needs_no_autoloading(locked, monkeypatch):
    from_pytest_asyncio = "ignore:The configuration option"
    locked.write("pytest.ini", f"[pytest]\nfilterwarnings = error\n  {from_pytest_asyncio}")
    for disabled in ("", "1"):
        monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", disabled)
        result = locked.pytester.run(sys.executable, "-m", "pytest_tool_surface", "check")
        assert result.ret == 0 and result.parseoutcomes() == {"passed": 1}


def test_a_skipped_surface_fails(locked, run):
    locked.write("conftest.py", "def pytest_itemcollected(item): item.add_marker('skip')")
    assert "tool-surface check needs them all" in run("check", code=1)


def test_the_files_that_are_asked_for_are_those_of_pytest(locked, run):
    locked.show(a=[FIND, SEND])
    run("check", "--html=out/a.html", "--junitxml=junit.xml", "--artifact-dir=out", code=1)
    assert locked.failures() == {"a": "surface drift: tool-added 1"}
    assert "send" in (locked.path / "out/a.html").read_text("utf-8")
    (report,) = locked.path.glob("out/*.json")
    locked.run()
    assert report.read_bytes() == locked.take_report()


def test_part_of_a_change_is_approved(locked, run):
    locked.show(a=[FIND, SEND, tool("wipe")])
    assert "tool-surface approve --only does not name" in run("approve", "--only=wording", code=1)
    assert "approve --only cannot approve 'typo'" in run("approve", "--only=typo", code=2)
    assert "tool-surface approve --review needs a terminal" in run("approve", "--review", code=2)
    run("approve", "--tool=send", code=1)
    assert "send" in locked.manifest.read_text() and "wipe" not in locked.manifest.read_text()
    run("approve", "--only=tool-added", "--only=wording", code=0)
    run("check", code=0)


def test_check_never_approves(locked, run, monkeypatch):
    locked.show(a=[SEND])
    monkeypatch.setenv("PYTEST_ADDOPTS", "--surface-approve")
    assert "--surface-approve is set in addopts" in run("check", code=2)
    assert "send" not in locked.manifest.read_text()


@pytest.mark.heavy
def test_fixtures_get_the_projects_options(project, run):
    project.write("pytest.ini", "[pytest]\naddopts = --role=owner")
    project.plan_fixture(
        "import pytest\ndef pytest_addoption(parser): parser.addoption('--role')\n"
        "@pytest.fixture\n"
        f"def tools(pytestconfig): return [{{**{FIND}, 'name': pytestconfig.option.role}}]"
    )
    assert "owner  (can write)" in run("approve", "--explain", code=0)
    run("check", code=0)


def test_a_project_that_needs_its_own_environment_is_told_so(locked, run):
    locked.write("conftest.py", "import a_dependency_of_the_project")
    assert "install pytest-tool-surface beside them" in run("check", code=2)


def test_every_option_that_a_message_names_becomes_a_valid_command():
    sources = Path(pytest_tool_surface.__file__).parent.rglob("*.py")
    text = "".join(path.read_text("utf-8") for path in sources)
    options = set(re.findall(r"--surface-[a-z-]+", text)) - {"--surface-child"}
    assert len(options) >= 10
    for option in options:
        words = as_commands(option).removeprefix("tool-surface ").split()
        for command in ["check", "approve"] if words[0].startswith("--") else [words.pop(0)]:
            cli._parser(command).parse_args([command, *words, "value"])


def test_a_hint_keeps_its_file():
    hint = "pytest 'my plans/a.surface.json' --surface-explain"
    assert as_commands(hint) == "tool-surface check --explain 'my plans/a.surface.json'"


def test_the_help_has_each_command_once_in_a_group(capsys):
    with pytest.raises(SystemExit):
        cli.main(["--help"])
    groups = capsys.readouterr().out.partition("\nlock:\n")[2]
    assert re.findall(r"(?m)^  (\w+) ", groups) == list(cli.COMMANDS)
    titles = re.findall(r"(?m)^(\w.*):$", groups)
    assert titles == ["review", "run time", "stored evidence", "companions"]


def test_a_tools_name_in_place_of_a_path_is_pointed_to_its_option(locked, run):
    before = locked.manifest.read_bytes()
    locked.show(a=[FIND, SEND])
    output = run("approve", "send", code=2)
    assert "--tool" in output and "init" not in output
    assert locked.manifest.read_bytes() == before
