import os
import pty
import select
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.review.support import FIND, READ_ONLY, REWORDED, SEND, explain, taking

PAY = taking("pay", "Pay.")


def test_only_the_named_tools_are_approved(project):
    project.lock(a=[FIND, SEND], b=[FIND])
    project.show(a=[REWORDED, PAY], b=[REWORDED])
    project.approve("--surface-approve-tool=f*").assert_outcomes(passed=1, failed=1)
    project.run().assert_outcomes(passed=1, failed=1)
    assert project.failures() == {"a": "surface drift: tool-added 1, tool-removed 1"}
    assert "send was removed" in explain(project)  # The old text is kept for what is left.
    project.run("--surface-approve-tool=pay", "--surface-approve-tool=s?nd").assert_outcomes(
        passed=2
    )
    project.run().assert_outcomes(passed=2)


@pytest.mark.parametrize("by_xfail", [False, True])
def test_a_name_lets_no_other_case_or_namespace_through(project, by_xfail):
    def request(*tools):
        return {"model": "m", "input": "Hello.", "tools": list(tools)}

    read = {"type": "function", "name": "read", "description": "Read."}
    payroll = {"type": "namespace", "name": "payroll", "description": "Pay.", "tools": [read]}
    project.lock(case=request(read), namespace=request(read, payroll))
    new = {**read, "description": "Read it."}
    project.show(
        case=request(new, {**read, "name": "READ"}),
        namespace=request(new, {**payroll, "tools": [new]}),
    )
    if by_xfail:
        xfail = {"xfail": {"reason": "rewording", "tools": ["read"]}}
        project.plan({"case": xfail, "namespace": xfail})
    project.run(*([] if by_xfail else ["--surface-approve-tool=read"])).assert_outcomes(failed=2)


def test_a_pattern_that_names_nothing_approves_nothing(project):
    project.lock(a=[FIND])
    before = project.manifest.read_bytes()
    project.show(a=[REWORDED])
    project.run("--surface-approve-tool=other").assert_outcomes(failed=1)
    assert project.manifest.read_bytes() == before


def test_approving_by_impact(project):
    project.lock(wider=[taking(a={})], narrower=[taking(a={})], both=[FIND], gone=[FIND])
    look = {"name": "look", "inputSchema": {"type": "object"}, **READ_ONLY}
    project.show(wider=[taking(a={}, b={})], narrower=[taking()], both=[REWORDED, look])
    project.plan({"wider": {}, "narrower": {}, "both": {}})
    result = project.run("--surface-approve-only=compatible,cosmetic")
    assert sorted(project.failures()) == ["both", "gone", "narrower"]
    result.stdout.fnmatch_lines_random(["*does not name breaking", "*does not name wording"])
    project.run("--surface-approve-only=breaking,compatible,description-changed")
    assert sorted(project.failures()) == ["gone"]


def test_neither_new_prose_nor_a_lost_server_is_approved_as_safe(project):
    project.lock(prose=[taking()], lost=[taking()], safe=[taking()])
    project.show(
        prose=[taking(note={"type": "string", "description": "Put your notes here."})],
        lost=[taking() | {"inputSchema": {"properties": {}}}],
        safe=[taking(note={"type": "string"})],
    )
    project.run("--surface-approve-only=cosmetic,compatible")
    assert sorted(project.failures()) == ["lost", "prose"]


def test_impacts_and_tools_combine(project):
    project.lock(a=[FIND])
    project.show(a=[REWORDED, PAY])
    project.run("--surface-approve-only=wording", "--surface-approve-tool=find")
    project.run()
    assert project.failures() == {"a": "surface drift: tool-added 1"}


def test_without_the_old_text_a_change_is_unknown(project, monkeypatch, tmp_path):
    project.lock(a=[FIND])
    project.show(a=[REWORDED])
    assert "  impact: wording 1" in project.run().outlines
    with_text = project.rows()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert "impact:" not in project.run().stdout.str()
    assert project.rows() == with_text
    project.run("--surface-approve-only=wording").stdout.fnmatch_lines(["*does not name unknown"])
    project.run("--surface-approve-only=unknown").assert_outcomes(passed=1)


def review(project, *answers, on_question=lambda: None):
    """Answer each question on a real terminal. Returns the exit code and all that was printed."""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "pytest", "--surface-review", "--color=no"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    output, answered = b"", 0
    with (
        subprocess.Popen(command, cwd=project.path, **streams) as process,
        os.fdopen(ours, "r+b", 0) as terminal,
    ):
        os.close(theirs)
        with suppress(OSError):  # How Linux reports that the other side has closed.
            # A question that never arrives must fail the test, not hang it.
            while select.select([terminal], [], [], 120)[0] and (chunk := terminal.read(4096)):
                output += chunk
                if output.count(b"[q]uit? ") > answered:
                    on_question()
                    terminal.write(
                        (answers[answered] if answered < len(answers) else "q").encode() + b"\n"
                    )
                    answered += 1
    assert answered == len(answers), output.decode()
    return process.returncode, output.decode()


@pytest.mark.heavy
def test_accept_and_skip_and_a_shared_change_is_asked_once(project):
    project.lock(a=[FIND, SEND], b=[FIND])
    project.show(a=[REWORDED, PAY], b=[REWORDED])
    code, output = review(project, "what?", "n", "Y", "a")
    assert output.count("Type one of the letters a, h, s, q, and then Enter.") == 1
    assert code == 1 and output.index("[escalation] pay is new") < output.index("[breaking] send")
    assert output.count("[-one-]{+any+}") == 1 and "(accepted as before)" in output
    project.run()
    assert project.failures() == {"a": "surface drift: tool-added 1"}


@pytest.mark.heavy
def test_accepting_here_only_and_quitting(project):
    project.lock(a=[FIND], b=[FIND], c=[FIND])
    project.show(a=[FIND, PAY], b=[FIND, PAY], c=[FIND, PAY])
    assert review(project, "h", "q")[0] == 1
    project.run()
    assert sorted(project.failures()) == ["b", "c"]


@pytest.mark.heavy
def test_a_policy_and_a_new_surface_are_asked_and_what_was_shown_is_locked(project):
    project.lock(a=[FIND])
    project.show(b=[SEND])
    project.plan({"a": {"rules": {"deny": ["drop*"]}}, "b": {}})
    edits = iter([{}, {"b": [SEND, PAY]}])
    code, output = review(project, "a", "a", on_question=lambda: project.show(**next(edits)))
    assert code == 0 and "rules.deny" in output and "Lock this new surface?" in output
    project.run()
    assert project.failures() == {"b": "surface drift: tool-added 1"}


@pytest.mark.parametrize("more", [[], ["--surface-approve"]])
def test_it_needs_a_terminal_and_no_other_approval(project, more):
    project.show(a=[FIND])
    project.plan({"a": {}})
    assert project.run("--surface-review", *more).ret == pytest.ExitCode.USAGE_ERROR
    assert not project.manifest.exists()
