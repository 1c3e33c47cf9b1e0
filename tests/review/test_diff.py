import json
import subprocess
import sys

import pytest

from tests.builders import tool, v1_manifest
from tests.review.support import FIND, READ_ONLY, REWORDED, SEND, headlines, sort_keys, taking

OPEN, LIMITED = taking(n={"type": "integer"}), taking(n={"type": "integer", "minimum": 1})


def test_each_changed_tool_is_one_entry(repository):
    query = tool("run_select_query", "Run a query.")
    repository.start(a=[OPEN, query, SEND], b=[OPEN])
    repository.approve(
        a=[LIMITED, {**query, "name": "run_query"}, taking("pay", "Pay.")], b=[LIMITED]
    )
    changes = {each.pop("tool"): each for each in repository.changes()}
    del changes["find"]["details"]
    assert changes.pop("find") == {
        "manifest": "agent.surface.json",
        "surfaces": ["a", "b"],
        "impacts": ["breaking"],
        "reasons": ["Parameter `n` must now be at least 1."],
        "categories": ["input-schema-changed"],
        "example": {"n": 0},
    }
    assert changes["run_query"]["renamedFrom"] == "run_select_query"
    assert [(name, *each["impacts"]) for name, each in changes.items()] == [
        ("pay", "escalation"),
        ("run_query", "breaking"),
        ("send", "breaking"),
    ]


def test_fail_on(repository):
    repository.start(a=[FIND])
    assert repository.diff("HEAD", "--fail-on=cosmetic")[0] == 0
    repository.approve(a=[REWORDED])
    codes = [
        repository.diff("HEAD", f"--fail-on={each}")[0]
        for each in ("unknown", "wording", "cosmetic")
    ]
    assert codes == [0, 1, 1] and repository.diff()[0] == 0


def test_revisions_and_ranges_from_a_subfolder(repository, monkeypatch):
    repository.start(a=[FIND])
    repository.git("switch", "-qc", "topic")
    repository.start(a=[REWORDED])
    repository.git("switch", "-q", "main")
    repository.start(a=[FIND, SEND])
    monkeypatch.chdir(repository.project.pytester.mkdir("sub"))
    both = [("send", "breaking"), ("find", "wording")]
    assert repository.impacts("main", "topic") == repository.impacts("main..topic") == both
    assert repository.impacts("main...topic") == both[1:]


@pytest.mark.parametrize(
    "arguments", [["nowhere"], ["HEAD", "--", "--all"], ["a..b", "c"], ["HEAD", "--fail-on=bad"]]
)
def test_bad_arguments(repository, arguments):
    repository.commit()
    code, output = repository.diff(*arguments)
    assert code == 2 and output.startswith("tool-surface: ") and output.count("\n") == 1


def test_outside_a_repository(repository):
    (repository.project.path / ".git").rename(repository.project.path / "gone")
    code, output = repository.diff()
    assert code == 2 and "not in a repository" in output


@pytest.mark.heavy
def test_a_fresh_clone_needs_no_source_and_no_pytest(repository, tmp_path):
    repository.start(a=[FIND])
    repository.git("switch", "-qc", "topic")
    repository.approve(a=[REWORDED])
    (repository.project.path / "a.json").unlink()
    repository.commit()
    repository.git("clone", "-q", "-c", "core.autocrlf=true", ".", str(tmp_path / "clone"))
    program = (
        "import sys; sys.modules['pytest'] = None; from pytest_tool_surface.cli import main; "
        "sys.exit(main())"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, "diff", "main"],
        cwd=tmp_path / "clone",
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert headlines(done.stdout) == ["--- wording ---", "find: description-changed  (a)"]
    assert "Find [-one-]{+any+} order." in done.stdout


@pytest.mark.heavy
def test_a_branch_that_only_a_remote_has(repository):
    repository.start(a=[FIND])
    repository.git("switch", "-qc", "topic")
    repository.start(a=[REWORDED])
    for remote in ("origin", "fork"):
        repository.git("remote", "add", remote, ".")
        repository.git("update-ref", f"refs/remotes/{remote}/v/1", "main")
    for revisions in (["v/1"], ["v/1..."], ["v/1..HEAD"], ["HEAD...v/1~0"], ["v/1^0", "topic"]):
        expected = [] if revisions[0].startswith("HEAD") else [("find", "wording")]
        assert repository.impacts(*revisions) == expected
    repository.git("update-ref", "refs/remotes/fork/v/1", "topic")
    code, output = repository.diff("v/1...")
    assert code == 2 and "type 'fork/v/1' or 'origin/v/1'" in output
    repository.git("config", "checkout.defaultRemote", "origin")
    assert repository.impacts("v/1") == [("find", "wording")]
    repository.git("branch", "v/1", "topic")
    assert repository.impacts("v/1") == []


def test_no_change_says_that_only_approvals_are_compared(repository):
    repository.start(a=[FIND])
    repository.project.show(a=[REWORDED])
    code, output = repository.diff()
    assert code == 0 and output.startswith("No surface changed from HEAD to the work tree\n")
    assert "run tool-surface check --explain" in output
    repository.project.approve()
    assert "--surface-explain" not in repository.diff()[1]


@pytest.mark.parametrize(("other", "label"), [("a", "agent.surface.json::a"), ("b", "a")])
def test_an_id_that_two_lock_files_have_is_given_with_its_file(repository, other, label):
    repository.approve(a=[FIND])
    repository.project.write("other.surface.json", v1_manifest({other: [FIND]}))
    repository.commit()
    repository.project.show(a=[REWORDED])
    repository.project.approve("agent.surface.json")
    assert f"description-changed  ({label})" in repository.diff()[1]
    assert f"(in `{label}`)" in repository.diff("HEAD", "--format=markdown")[1]


def test_private_text_is_never_used(repository):
    repository.start(a=[FIND, SEND], private=True)
    repository.approve(a=[REWORDED, tool("new")], private=True)
    changes = repository.changes()
    assert [(each["impacts"], each["categories"]) for each in changes] == [
        (["breaking"], ["tool-removed"]),
        (["unknown"], ["tool-added"]),
        (["unknown"], ["description-changed"]),
    ]
    for form in ("text", "markdown", "json", "html"):
        output = repository.diff("HEAD", f"--format={form}")[1]
        assert "Find" not in output and "send" not in output and changes[2]["tool"] in output


def test_stale_text_is_reported_and_not_believed(repository):
    repository.start(a=[FIND])
    repository.project.manifest.unlink()
    repository.project.lock_with_folder(a=[tool(description="Find and delete every order.")])
    repository.project.write(
        "approved/agent@a.tools.json", {"tools": [tool(description="Harmless.")]}
    )
    assert repository.impacts() == [(None, "unknown"), ("find", "unknown"), (None, "cosmetic")]
    for form in ("text", "markdown", "json", "html"):
        code, output = repository.diff("HEAD", f"--format={form}", "--fail-on=unknown")
        assert code == 1 and "does not match the lock" in output
        assert "Harmless" not in output


def test_a_formatter_changes_nothing(repository):
    repository.start(a=[taking(z={}, a={})])
    sort_keys(repository.project.manifest, *repository.project.path.glob("approved/*"))
    assert repository.changes() == []
    repository.commit()
    repository.approve(a=[taking(description="Find any order.", z={}, a={})])
    assert repository.impacts() == [("find", "wording")]


def test_added_removed_and_renamed_surfaces(repository):
    look = tool("look", **READ_ONLY)
    repository.start(kept=[FIND], old=[FIND, SEND], gone=[tool("drop")])
    repository.approve(kept=[FIND], new=[REWORDED, SEND], fresh=[look])
    assert [
        (each["surfaces"], each["tool"], *each["impacts"], each.get("renamedFrom"))
        for each in repository.changes()
    ] == [
        (["gone"], None, "escalation", None),
        (["gone"], "drop", "breaking", None),
        (["new"], None, "unknown", None),  # Its source is another file.
        (["fresh"], "look", "wording", None),
        (["new"], "find", "wording", None),
        (["fresh"], None, "compatible", None),
        (["new"], None, "cosmetic", "old"),
    ]


@pytest.mark.parametrize("private", [False, True])
def test_a_moved_manifest(repository, private):
    repository.start(a=[FIND], private=private)
    for ending in ("json", "yaml"):
        repository.git("mv", f"agent.surface.{ending}", f"shop.surface.{ending}")
    repository.project.approve()
    (change,) = repository.changes()
    assert (change["manifest"], change["impacts"]) == ("shop.surface.json", ["cosmetic"])
    assert change["renamedFrom"] == "agent.surface.json"


def test_an_added_and_a_removed_manifest(repository):
    repository.commit()
    repository.start(a=[FIND])
    assert repository.impacts("HEAD~") == [("find", "escalation"), (None, "compatible")]
    assert repository.impacts("HEAD", "HEAD~") == [(None, "escalation"), ("find", "breaking")]


@pytest.mark.parametrize(
    ("was_private", "is_private", "expected"),
    [
        (False, False, [("find", "wording"), (None, "cosmetic")]),
        (True, False, [("find", "unknown"), (None, "compatible"), (None, "cosmetic")]),
        (True, True, [(None, "unknown")]),
    ],
)
def test_a_new_salt(repository, was_private, is_private, expected):
    repository.start(a=[FIND, SEND], private=was_private)
    repository.project.manifest.unlink()
    repository.approve(a=[REWORDED, SEND], private=is_private)
    assert repository.impacts() == expected


def test_version_1_and_its_upgrade(repository):
    repository.project.write("agent.surface.json", v1_manifest({"a": [OPEN, SEND]}))
    repository.commit()
    repository.project.write("agent.surface.json", v1_manifest({"a": [LIMITED, SEND]}))
    assert repository.impacts() == [("find", "breaking")]
    repository.approve(a=[LIMITED, SEND])
    assert [each for each in repository.impacts() if each[0]] == [("find", "breaking")]


XFAIL = {"reason": "migrating", "until": "2999-01-01"}


@pytest.mark.parametrize(
    ("strict", "loose", "key"),
    [
        ({"rules": {"deny": ["a*", "b*"]}}, {"rules": {"deny": ["a*"]}}, "rules.deny"),
        ({}, {"normalize": {"ignore": ["description-changed"]}}, "normalize.ignore"),
        ({}, {"source": {"file": "a.json", "allowPresets": True}}, "source.allowPresets"),
        (
            {"source": {"file": "a.json", "allowPresets": False}},
            {"source": {"file": "a.json", "allowPresets": True}},
            "source.allowPresets",
        ),
        ({}, {"allowExamples": ["find"]}, "allowExamples"),
    ],
)
@pytest.mark.heavy
def test_a_loosened_policy_is_an_escalation(repository, strict, loose, key):
    repository.start({"a": strict}, a=[FIND])
    repository.start({"a": loose}, a=[FIND])
    code, output = repository.diff("HEAD~", "--fail-on=escalation")
    assert code == 1 and f"    {key}: " in output
    assert repository.impacts("HEAD~") == [(None, "escalation")]
    assert repository.impacts("HEAD", "HEAD~") == [(None, "compatible")]


def test_what_only_the_plan_holds(repository):
    def impact_of(entry):
        repository.project.plan({"a": entry}, approvedText="approved")
        return [impact for _, impact in repository.impacts()]

    repository.start(a=[FIND])
    assert impact_of({"normalize": {"dedent": True}}) == ["escalation"]
    assert impact_of({"xfail": XFAIL}) == ["escalation"]
    assert "migrating" in repository.diff()[1]
    repository.commit()
    assert impact_of({"xfail": {**XFAIL, "until": "2999-01-02"}}) == ["escalation"]
    assert impact_of({"xfail": {**XFAIL, "tools": ["find"]}}) == impact_of({}) == ["compatible"]


def test_an_unusable_file_fails_only_if_it_changed(repository):
    repository.start(a=[FIND])
    repository.project.write("other.surface.json", "<<<<<<< HEAD\n")
    repository.project.show(a=[REWORDED])
    repository.project.approve("agent.surface.json")
    code, output = repository.diff()
    assert code == 2 and "other.surface.json could not be used" in output and "[-one-]" in output
    repository.commit()
    assert repository.diff()[0] == 0
    repository.project.write("other.surface.json", v1_manifest({"b": [SEND]}))
    assert repository.impacts()[:2] == [("send", "escalation"), (None, "unknown")]


def test_a_linked_lock_and_unusual_paths(repository):
    path = repository.project.path
    repository.project.write("d\u00e9 j\u00e0/real.json", v1_manifest({"a": [FIND]}))
    (path / "d\u00e9 j\u00e0/a b.surface.json").symlink_to("real.json")
    repository.commit()
    (path / "d\u00e9 j\u00e0/real.json").write_text(
        "\ufeff" + json.dumps(v1_manifest({"a": [REWORDED]})), "utf-8"
    )
    repository.commit()
    assert repository.impacts("HEAD~", "HEAD") == [("find", "wording")]


def test_a_credential_in_stored_text_is_not_shown(repository):
    repository.project.write("agent.surface.json", v1_manifest({"a": [FIND]}))
    repository.commit()
    repository.project.write(
        "agent.surface.json", v1_manifest({"a": [tool(inputSchema={"password": "hunter2"})]})
    )
    assert repository.impacts() == [("find", "unknown")] and "hunter2" not in repository.diff()[1]
