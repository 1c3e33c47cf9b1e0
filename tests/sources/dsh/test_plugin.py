"""Harness logs through real pytest, from approval to drift."""

import importlib
import pkgutil
import shlex
import shutil
import time

import pytest
import yaml

from pytest_tool_surface import plugin
from pytest_tool_surface.cli import main
from tests.builders import read_plan
from tests.pages import fenced
from tests.sources.dsh.builder import START, Log, code_prompt, declarations, tool, tools

ROOT = "root.workspace-write.native"
MARKER = "zq" + "marker"
RECORD = ["record", "agent.surface.yaml", "--output", "seen.json"]
VERIFY = ["verify", "--workspace-root", ".", "--manifest", "seen.json", "--artifact-dir", "proofs"]


@pytest.fixture(autouse=True)
def lean_runs(monkeypatch):
    """Loading plugins again and again would take most of the time."""
    for module in pkgutil.iter_modules(plugin.__path__, f"{plugin.__name__}."):
        importlib.import_module(module.name)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_tool_surface.plugin,xdist.plugin")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:unraisableexception --assert=plain")


@pytest.fixture
def sessions(pytester):
    (pytester.path / "agent.surface.yaml").write_text(yaml.dump({"discover": {"dsh": "sessions"}}))
    return pytester.path / "sessions"


def later(hours, **header):
    return Log(at=START + hours * 3_600_000, **header)


def days_ago(days, **header):
    return Log(at=int((time.time() - days * 86_400) * 1000), **header)


def approve(pytester, count=1):
    pytester.runpytest("--surface-approve").assert_outcomes(passed=count)


def failures(pytester, *arguments):
    """The first line of each failure, by surface id."""
    passed, skipped, failed = pytester.inline_run(*arguments).listoutcomes()
    assert (passed or failed) and not skipped
    return {r.nodeid.rpartition("::")[2]: r.longreprtext.splitlines()[0] for r in failed}


def test_a_combination_that_nobody_approved_fails(pytester, sessions):
    Log().request(tools("read")).write(sessions)
    approve(pytester)
    assert failures(pytester) == {}
    later(1, mode="danger-full-access").request(tools("read")).write(sessions, "two")
    ((name, line),) = failures(pytester).items()
    assert name == "root.danger-full-access.native"
    assert "unexpected-surface" in line


def test_a_combination_that_is_no_longer_in_the_logs_fails(pytester, sessions):
    Log().request(tools("read")).write(sessions)
    gone = Log(origin="subagent").request(tools("read")).write(sessions, "child")
    approve(pytester, 2)
    gone.unlink()
    assert "missing-surface" in failures(pytester)["subagent.workspace-write.native"]


def test_every_session_since_the_approval_is_judged_and_none_before(pytester, sessions):
    Log().request(tools("old")).write(sessions, "before")
    later(1).request(tools("read")).write(sessions, "approved")
    approve(pytester)
    assert failures(pytester) == {}
    later(2).request(tools("deploy read")).write(sessions, "extra")
    later(3).request(tools("read")).write(sessions, "newest")
    assert "tool-added 1" in failures(pytester)[ROOT]
    approve(pytester)
    assert failures(pytester) == {}


def test_a_session_left_open_cannot_gain_a_tool_unseen(pytester, sessions):
    old = Log().request(tools("read"))
    old.write(sessions, "open")
    later(1).request(tools("read")).write(sessions, "approved")
    approve(pytester)
    old.time = later(2).time
    old.request(tools("deploy read")).write(sessions, "open")
    assert "tool-added 1" in failures(pytester)[ROOT]


def test_approving_again_after_an_equal_session_changes_no_byte(pytester, sessions):
    Log().request(tools("read")).write(sessions)
    approve(pytester)
    lock = (pytester.path / "agent.surface.json").read_bytes()
    later(1).request(tools("read")).write(sessions, "two")
    approve(pytester)
    assert (pytester.path / "agent.surface.json").read_bytes() == lock


def test_a_tool_that_is_reworded_in_a_conversation_fails_until_it_is_approved(pytester, sessions):
    log = Log().request(tools("read"))
    log.write(sessions)
    approve(pytester)
    log.request([tool("read", "Reworded.")]).write(sessions)
    assert "description-changed 1" in failures(pytester)[ROOT]
    approve(pytester)
    log.request().write(sessions)
    assert failures(pytester) == {}
    log.request([tool("read", "For one request.")]).request([tool("read", "Reworded.")])
    log.write(sessions)
    assert "description-changed 1" in failures(pytester)[ROOT]


def test_a_tool_that_came_and_went_is_approved_only_by_name(pytester, sessions):
    Log().request(tools("read")).write(sessions)
    approve(pytester)
    log = later(1).request(tools("read")).request(tools("read drop")).request(tools("read"))
    log.write(sessions, "two")
    for options in ([], ["--surface-approve"]):
        result = pytester.runpytest(*options)
        result.assert_outcomes(failed=1)
        assert "came and went" in result.stdout.str()
    pytester.runpytest("--surface-approve-tool=drop").assert_outcomes(passed=1)


def test_one_log_keeps_the_dimensions_that_were_approved(pytester):
    log = days_ago(1, mode="read-only").request(tools("read"))
    path = log.write(pytester.path)
    assert main(["init", "agent", "--dsh", str(path)]) == 0
    approve(pytester)
    log.mode("danger-full-access").request().mode("read-only").request().write(pytester.path)
    (line,) = failures(pytester).values()
    assert "permission-mismatch" in line


@pytest.mark.parametrize("approved", [False, True])
def test_a_missing_folder_or_one_unreadable_log_is_never_a_pass(pytester, sessions, approved):
    Log().request(tools("read")).write(sessions)
    if approved:
        approve(pytester)
    later(1, version=5).write(sessions, "newer")
    result = pytester.runpytest("--surface-approve")
    assert result.ret == 1 and "passed" not in result.parseoutcomes()
    result.stdout.fnmatch_lines(["*newer/session.v5.jsonl.zstd is in format 5*"])
    shutil.rmtree(sessions)
    result = pytester.runpytest()
    assert result.ret == 1 and "passed" not in result.parseoutcomes()


def test_a_recording_is_verified_where_the_logs_are_not(pytester, sessions, capsys):
    Log().request(tools("read")).write(sessions)
    approve(pytester)
    main(RECORD)
    assert main(VERIFY) == 0
    later(1).request(tools("deploy read")).write(sessions, "extra")
    later(2).request(tools("read")).write(sessions, "newest")
    main(RECORD)
    shutil.rmtree(sessions)
    capsys.readouterr()
    assert main(VERIFY) == 1
    assert "tool-added" in capsys.readouterr().out


def test_a_recording_keeps_a_rewording_that_was_undone(pytester, sessions):
    Log().request(tools("read")).write(sessions)
    approve(pytester)
    log = later(1).request(tools("read")).request([tool("read", "Reworded.")])
    log.request(tools("read")).write(sessions, "two")
    main(RECORD)
    assert main(VERIFY) == 1


@pytest.mark.heavy
def test_workers_agree_and_read_the_folder_once_while_logs_grow(pytester, sessions):
    Log().request(tools("read")).mode("read-only").request().write(sessions)
    approve(pytester, 2)
    Log(mode="MODE").request(tools("read")).write(pytester.path / "template", compressed=False)
    # Each opening of the folder's one old log makes a session in a new combination appear.
    pytester.makeconftest(
        """
        import os, pathlib, sys

        HERE = pathlib.Path(__file__).parent
        TEXT = next(HERE.glob("template/*/*/*")).read_text()

        def grow(event, arguments):
            if event == "open" and str(arguments[0]).endswith(".zstd"):
                folder = HERE / "sessions" / f"new-{os.getpid()}"
                folder.mkdir(exist_ok=True)
                (folder / "session.v4.jsonl").write_text(TEXT.replace("MODE", folder.name))

        sys.addaudithook(grow)
        """
    )
    pytester.runpytest_subprocess("-n", "2").assert_outcomes(passed=2)
    assert len(list(sessions.glob("new-*"))) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda log: log.request([tool(MARKER + "2", MARKER), tool("run_code", MARKER + "!")]),
        lambda log: log.request(prompt=code_prompt(declarations(MARKER, MARKER + "2"))),
        lambda log: log.request().request([tool(MARKER, "Reworded " + MARKER)]),
        lambda log: log.request([{MARKER: MARKER}]),
        lambda log: log.event(MARKER, {MARKER: MARKER}),
    ],
    ids=["tools", "declarations", "unstable", "nameless", "unknown-event"],
)
def test_no_text_of_a_log_reaches_any_output(pytester, sessions, damage):
    shown = [tool(MARKER, MARKER, **{MARKER: {"const": MARKER}}), tool("run_code")]
    log = Log(id=MARKER, cwd=MARKER).send(shown, code_prompt(declarations(MARKER), MARKER))
    log.answer(MARKER).write(sessions)
    loud = ["-l", "--full-trace", "-vv", "-rA", "-o", "junit_logging=all"]
    approval = pytester.runpytest("--surface-approve", "--junitxml=approval.xml", *loud)
    damage(log.restart()).write(sessions)
    check = pytester.runpytest("--junitxml=check.xml", *loud)
    assert (approval.ret, check.ret) == (0, 1)
    files = [*pytester.path.glob("*.xml"), *pytester.path.glob("tool-surface-reports/*.json")]
    assert len(files) >= 3
    texts = [path.read_text() for path in [*files, pytester.path / "agent.surface.json"]]
    texts += [str(stream) for run in (approval, check) for stream in (run.stdout, run.stderr)]
    assert not [text for text in texts if MARKER in text]


def test_the_commands_of_the_manual(pytester):
    blocks = fenced("docs/guides/harness.md", "sh")
    first, review, elsewhere = [
        [shlex.split(line, comments=True) for line in block.splitlines()] for block in blocks
    ]

    def run(commands):
        return [
            main(words) if program == "tool-surface" else pytester.runpytest(*words).ret
            for program, *words in commands
        ]

    sessions = pytester.path / ".dsh" / "sessions"  # pytester's folder is the home, too.
    days_ago(20).request(tools("read")).mode("read-only").request().write(sessions)
    assert run(first) == [0, 1, 0, 0]
    days_ago(19).request(tools("glob read")).write(sessions, "upgraded")
    assert run(review) == [1, 1, 0]
    assert run(elsewhere) == [0, 0]
    with_rules, with_sources = fenced("docs/guides/harness.md", "yaml")
    assert len(read_plan(with_sources.encode(), "harness.md").surfaces) == 2
    (pytester.path / "harness.surface.yaml").write_text(with_rules)
    days_ago(18, origin="subagent").request(tools("glob mcp__prod__drop")).write(sessions, "child")
    found = failures(pytester)
    assert "policy-changed" in found[ROOT]
    assert "stale-observation 1, rule-violated 1" in found["subagent.workspace-write.native"]
