"""The gate from a turn's start to its end, on real files, git and shells."""

import stat

import pytest

from pytest_tool_surface.gate import turns
from pytest_tool_surface.gate.model import HookReply
from pytest_tool_surface.gate.runner import Supervision
from pytest_tool_surface.gate.verify import verify
from pytest_tool_surface.harness import gate_link as dsh
from tests.gate.project import GOOD, Project

NO_MESSAGE = HookReply()


def verify_early(project, only=None):
    return verify(turns.setup_of(project.agent), only, Supervision())


def test_a_turn_without_edits_runs_nothing_even_if_the_checks_would_fail(project):
    project.write("app.txt", "bad")
    assert GOOD in project.start().to_agent
    assert (project.stop(), project.runs) == (NO_MESSAGE, 0)


def test_success_is_silent(project):
    project.start()
    project.write("app.txt", "good too")
    assert (project.stop(), project.runs) == (NO_MESSAGE, 1)
    assert (project.stop(), project.runs) == (NO_MESSAGE, 1)


def test_the_last_correction_is_checked(project):
    project.start()
    project.write("app.txt", "bad")
    assert "correction 1 of 2" in project.stop().to_agent
    assert "correction 2 of 2" in project.stop().to_agent
    project.write("app.txt", "good again")
    assert (project.stop(), project.runs) == (NO_MESSAGE, 3)


@pytest.mark.parametrize("reruns", [0, 1, 2])
def test_giving_up_is_reported_and_the_next_turn_counts_from_zero(project, reruns):
    project.configure(maxReruns=reruns)
    for text in ("bad", "worse"):
        project.start()
        project.write("app.txt", text)
        *corrections, last = [project.stop() for _ in range(reruns + 1)]
        assert all(each.to_agent and not each.to_user for each in corrections)
        assert not last.to_agent
        assert f"app (exit 1). The gate gave up after {reruns} correction" in last.to_user
    assert project.runs == 2 * (reruns + 1)


def test_an_agent_that_undoes_its_edit_is_not_sent_back_for_an_older_failure(project):
    project.write("app.txt", "bad")
    project.start()
    project.write("app.txt", "worse")
    assert project.stop().to_agent
    project.write("app.txt", "bad")
    decision = project.stop()
    assert not decision.to_agent
    assert "as they were when it began" in decision.to_user


@pytest.mark.parametrize("settings", ["gate: {enabled: false}", "gate: [", ""])
def test_the_settings_are_those_of_the_start_and_their_change_is_reported(project, settings):
    project.configure(maxReruns=1)
    project.start()
    project.write("app.txt", "bad")
    project.write("tool-surface.yaml", settings)
    assert not verify_early(project).passed
    assert project.stop().to_agent
    assert "Changed during this turn: tool-surface.yaml." in project.stop().to_user


@pytest.mark.parametrize("name", [".claude/settings.json", ".codex/hooks.json"])
def test_a_changed_hook_file_is_reported_though_the_checks_pass(project, name):
    path = project.write(name, "one")
    for change in (lambda: path.write_text("two"), path.unlink):
        project.start()
        change()
        decision = project.stop()
        assert not decision.to_agent
        assert f"Changed during this turn: {name}." in decision.to_user


def test_local_hooks_are_reported_but_not_local_permissions(project):
    project.write(".claude/settings.local.json", '{"hooks": {}}')
    project.start()
    project.write(".claude/settings.local.json", '{"hooks": {}, "permissions": {}}')
    assert project.stop() == NO_MESSAGE
    project.write(".claude/settings.local.json", '{"hooks": {}, "disableAllHooks": true}')
    assert "the hooks of .claude/settings.local.json" in project.stop().to_user


@pytest.mark.parametrize("name", ["a.surface.json", "deep/a.surface.yaml"])
def test_a_changed_lock_or_plan_sends_the_agent_back_once_and_is_reported(project, name):
    path = project.write(name, "one")
    for change in (lambda: path.write_text("two"), path.unlink):
        project.start()
        change()
        assert f"changed during your turn: {name}." in project.stop().to_agent
        decision = project.stop()
        assert (decision.to_agent, decision.changed) == ("", (name,))
        assert f"Changed during this turn: {name}." in decision.to_user
    assert project.runs == 2


def test_an_undone_lock_change_is_not_reported(project):
    path = project.write("a.surface.json", "one")
    project.start()
    path.write_text("two")
    assert project.stop().to_agent
    path.write_text("one")
    assert project.stop() == NO_MESSAGE


@pytest.mark.parametrize(("reruns", "times"), [(0, 0), (1, 2)])
def test_a_lock_change_is_raised_after_the_last_correction(project, reruns, times):
    project.configure(maxReruns=reruns)
    project.start()
    project.write("app.txt", "bad")
    project.write("a.surface.json", "")
    assert all(project.stop().to_agent for _ in range(times))
    decision = project.stop()
    assert (decision.to_agent, decision.failed) == ("", ("app",))
    assert decision.changed == ("a.surface.json",)


def test_changed_scripts_are_reported_but_not_the_rest_of_the_package(project):
    project.write("package.json", '{"scripts": {"test": "jest"}}')
    project.start()
    project.write("package.json", '{"scripts": {"test": "jest"}, "version": "2"}')
    assert project.stop() == NO_MESSAGE
    project.write("package.json", '{"scripts": {"test": "true"}}')
    assert "the scripts of package.json" in project.stop().to_user


def test_a_file_name_cannot_write_to_the_terminal(project):
    project.start()
    project.write("\x1b[2J.surface.json", "")
    assert "'\\x1b[2J.surface.json'" in project.stop().to_agent
    assert "'\\x1b[2J.surface.json'" in project.stop().to_user


def test_a_tree_that_just_passed_is_not_checked_again(project):
    project.configure(f"echo x >> check.log; {GOOD}")
    project.start()
    project.write("app.txt", "good too")
    assert verify_early(project).passed and verify_early(project).passed
    assert (project.stop(), project.runs) == (NO_MESSAGE, 2)


def test_a_pass_does_not_cover_a_later_edit(project):
    project.start()
    assert verify_early(project).passed
    project.write("app.txt", "bad")
    assert project.stop().to_agent


def test_a_pass_does_not_cover_an_edit_made_while_it_ran(project):
    project.configure(f"{GOOD} && echo bad > app.txt")
    project.start()
    assert verify_early(project).passed
    assert project.stop().to_agent


def test_a_pass_of_one_check_does_not_cover_the_others(project):
    checks = [{"name": "Quick", "command": "true"}, {"name": "app", "command": GOOD}]
    project.configure(checks=checks)
    project.start()
    project.write("app.txt", "bad")
    assert verify_early(project, "quick").passed
    assert project.stop().to_agent


def test_a_pass_from_before_the_turn_is_not_trusted(project):
    assert verify_early(project).passed
    project.write("app.txt", "bad")
    project.start()
    project.write("app.txt", "good")
    assert (project.stop(), project.runs) == (NO_MESSAGE, 2)


def test_what_a_failing_check_writes_is_no_edit(project):
    project.configure("echo x >> check.log; false")
    for runs in (2, 4):
        project.start()
        assert not verify_early(project).passed and not verify_early(project).passed
        assert (project.stop().to_agent, project.runs) == ("", runs)


def test_a_failure_is_repeated_without_a_run_until_a_file_changes(project):
    project.configure(maxReruns=0)
    project.start()
    project.write("app.txt", "bad")
    project.stop()
    project.start()
    decision = project.stop()
    assert (decision.to_agent, decision.failed, project.runs) == ("", ("app",), 1)
    assert "no file has changed since: app (exit 1)" in decision.to_user
    project.write("app.txt", "good by the user's hand")
    project.start()
    assert project.stop() == NO_MESSAGE


def test_a_failure_stands_until_that_check_passes(project, tmp_path):
    outside = tmp_path / "installed"
    checks = [{"name": "quick", "command": "true"}, {"name": "app", "command": f"ls '{outside}'"}]
    project.configure(checks=checks)
    project.start()
    assert not verify_early(project).passed and verify_early(project, "quick").passed
    assert project.stop().failed == ("app",)
    outside.touch()
    assert verify_early(project, "app").passed
    assert project.stop() == NO_MESSAGE


def test_an_interrupted_turn_reports_what_is_known_and_runs_nothing(project):
    project.start()
    project.write("app.txt", "bad")
    assert turns.interrupt(project.agent) == NO_MESSAGE
    assert project.stop().to_agent
    assert "no file has changed since: app (exit 1)" in turns.interrupt(project.agent).to_user
    project.write("a.surface.json", "")
    report = turns.interrupt(project.agent)
    assert "before the latest edits were checked: app (exit 1)" in report.to_user
    assert (report.changed, project.runs) == (("a.surface.json",), 1)
    project.start()
    assert "correction 1 of 2" in project.stop().to_agent


def test_an_interrupted_turn_s_edits_are_checked_in_the_next(project):
    project.start()
    project.write("app.txt", "bad")
    project.start()
    assert project.stop().to_agent


def test_the_user_s_edits_between_turns_are_not_the_agent_s(project):
    project.start()
    project.stop()
    project.write("app.txt", "bad")
    project.start()
    assert (project.stop(), project.runs) == (NO_MESSAGE, 0)


def test_a_stop_whose_start_was_not_seen_is_checked_and_still_ends(project):
    project.write("app.txt", "bad")
    assert [bool(project.stop().to_agent) for _ in range(4)] == [True, True, False, False]


def test_a_disabled_gate_says_and_runs_nothing(project):
    project.configure(enabled=False)
    assert project.start() == NO_MESSAGE
    project.write("app.txt", "bad")
    assert (project.stop(), project.runs) == (NO_MESSAGE, 0)


def test_broken_settings_are_reported_and_detected_checks_run_instead(project):
    project.write("tool-surface.yaml", "gate:\n  maxRerun: 1\n")
    project.write("pytest.ini", "")
    decision = project.start()
    assert "line 2" in decision.to_user and "did you mean 'maxReruns'" in decision.to_user
    assert "- pytest: " in decision.to_agent
    assert not project.start().to_user


def test_broken_settings_are_reported_again_after_an_edit(project):
    project.write("tool-surface.yaml", "gate: {cwd: nowhere}")
    project.start()
    assert project.stop() == NO_MESSAGE
    project.write("app.txt", "bad")
    assert "cwd is not an existing folder" in project.stop().to_user


@pytest.mark.parametrize("included", [False, True])
@pytest.mark.parametrize("announced", [False, True])
def test_a_subagent_s_edits_count_for_the_parent_and_on_request_itself(
    project, included, announced
):
    project.configure(includeSubagents=included)
    project.start()
    child = project.agent._replace(subagent="child")
    if announced:
        assert bool(turns.start(child).to_agent) == included
    project.write("app.txt", "bad")
    assert bool(turns.stop(child).to_agent) == included
    assert "correction 1 of 2" in project.stop().to_agent


def test_sessions_do_not_share_a_turn(project):
    project.start()
    project.write("app.txt", "bad")
    other = project.agent._replace(session="../other")
    turns.start(other)
    assert turns.stop(other) == NO_MESSAGE
    assert "Another session" not in project.stop().to_agent
    turns.start(other)
    assert "Another session" in project.stop().to_agent


def test_checks_may_run_in_a_folder_beside_the_project(project):
    project.write("../beside/app.txt", "good")
    project.configure(cwd="../beside")
    project.start()
    project.write("../beside/app.txt", "bad")
    assert project.stop().to_agent


def test_state_is_private_and_outside_the_project(project, home):
    before = sorted(project.root.rglob("*"))
    project.start()
    project.write("app.txt", "bad")
    project.stop()
    assert sorted(project.root.rglob("*")) == before
    folder = home / ".local/state/tool-surface-gate"
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.glob("*.json"))]
    assert modes == [0o700, 0o600, 0o600]


@pytest.mark.parametrize("text", ["", "[]", "[[1], 2]", "{"])
def test_damaged_state_makes_the_checks_run(project, home, text):
    project.start()
    project.write("app.txt", "bad")
    project.stop()
    for path in home.rglob("*.json"):
        path.write_text(text)
    assert project.stop().to_agent


def test_without_writable_state_the_user_is_told_and_nothing_loops(project, home):
    (home / ".local").write_text("in the way")
    project.write("app.txt", "bad")
    decision = project.stop()
    assert not decision.to_agent
    assert "app (exit 1)" in decision.to_user and "could not be written" in decision.to_user


def test_a_committed_edit_counts_from_a_subfolder(tmp_path):
    project = Project(tmp_path / "repository", git=True)
    project.agent = project.agent._replace(folder=project.write("src/a.txt", "").parent)
    project.start()
    project.write("app.txt", "bad")
    project.commit()
    assert project.stop().to_agent


def test_a_pass_does_not_cover_a_file_that_appeared_while_it_ran(project):
    project.configure("test ! -e new.txt && touch new.txt")
    project.start()
    assert verify_early(project).passed
    assert project.stop().to_agent


def test_an_edit_made_while_a_stop_was_checked_is_checked_at_the_next(project):
    project.configure(f"{GOOD} && echo bad > app.txt")
    project.start()
    project.write("app.txt", "good too")
    assert project.stop() == NO_MESSAGE
    assert project.stop().to_agent


@pytest.mark.parametrize(("enabled", "read_only"), [(False, False), (True, True)])
def test_the_harness_s_verify_runs_nothing_where_it_was_not_trusted_to(project, enabled, read_only):
    project.configure(enabled=enabled)
    request = {"event": "tool", "tool": "verify", "arguments": {}, "readOnly": read_only}
    value = dsh.answer(request | {"session": "s", "subagent": "", "cwd": str(project.root)})[
        "value"
    ]
    assert (value["passed"], value["skipped"], project.runs) == (False, True, 0)
    assert ("read-only" if read_only else "disabled") in value["reason"]
