"""A lock file that holds the approved definitions, as people and git meet it."""

import json
import subprocess

import pytest

from pytest_tool_surface import load_lock, verify
from pytest_tool_surface.cli import main
from pytest_tool_surface.schemas import load
from tests.builders import tool, v1_manifest
from tests.review.support import FIND, READ_ONLY, REWORDED, SEND, explain, sort_keys, taking


def document(project):
    return json.loads(project.manifest.read_bytes())


def changed_lines(repository):
    lines = repository.git("diff", "-U0", "agent.surface.json").splitlines()[4:]
    return [line[0] + line[1:].strip() for line in lines if line[0] in "+-"]


def test_it_holds_each_definition_once_and_no_digest(repository):
    import jsonschema

    text = {"instructions": "Be brief."}
    repository.start(a={"tools": [FIND, SEND], **text}, b={"tools": [FIND], **text}, c=[REWORDED])
    written = document(repository.project)
    jsonschema.validate(written, load("manifest"))
    assert written["definitions"] == {
        "<instructions>": "Be brief.",
        "find": FIND,
        "find@c": REWORDED,
        "send": SEND,
    }
    lists = [entry["tools"] for entry in written["approvedSurfaces"]]
    assert lists == [["find", "send"], ["find"], ["find@c"]]
    assert "hmac" not in repository.project.manifest.read_text()
    assert not list(repository.project.path.glob("**/*.tools.json"))


def test_a_changed_tool_keeps_the_order_of_its_keywords(repository):
    old = taking(
        a={"type": "string", "minLength": 1}, b={"anyOf": [{"type": "null", "title": "B"}]}
    )
    new = taking(
        a={"minLength": 2, "type": "string"}, b={"anyOf": [{"title": "B", "type": "null"}]}
    )
    repository.start(a=[old])
    repository.project.show(a=[dict(reversed(new.items()))])
    repository.project.approve()
    assert changed_lines(repository) == ['-"minLength": 1', '+"minLength": 2']
    repository.project.run().assert_outcomes(passed=1)


def test_one_description_is_one_line(repository):
    repository.start(a=[FIND, SEND], b=[FIND])
    respelled = dict(reversed(SEND.items()))  # The order of keywords is not a change.
    repository.approve(a=[REWORDED, respelled], b=[REWORDED])
    assert changed_lines(repository) == [
        '-"description": "Find one order.",',
        '+"description": "Find any order.",',
    ]


def test_failures_junit_and_the_report_hold_no_text(repository):
    project = repository.project
    repository.start(a=[tool("oldname", "Oldtext."), tool("kept", "Oldtext.")])
    project.show(a=[tool("kept", "Newtext."), tool("newname", "Other.", inputSchema={})])
    for report in project.path.glob("tool-surface-reports/*.json"):
        report.unlink()
    output = project.run("-vv", "-l", "-rA", "--full-trace").stdout.str()
    assert project.failures() == {
        "a": "surface drift: tool-added 1, tool-removed 1, description-changed 1"
    }
    output += (project.path / "junit.xml").read_text() + project.take_report().decode()
    assert not [word for word in ("oldname", "newname", "Oldtext", "Newtext") if word in output]


def merge(repository, ours, theirs):
    """Whether git merged the two approvals without a conflict in the lock file."""
    repository.git("switch", "-qc", "theirs")
    repository.start(a=theirs)
    repository.git("switch", "-q", "main")
    repository.start(a=ours)
    with pytest.raises(subprocess.CalledProcessError):  # The source is one line, so it conflicts.
        repository.git("merge", "theirs")
    return "<<<<<<<" not in repository.project.manifest.read_text()


@pytest.mark.parametrize(
    ("ours", "theirs", "merged"),
    [
        ([REWORDED, SEND], [FIND, tool("send", "Other.")], [REWORDED, tool("send", "Other.")]),
        ([tool("a"), FIND, SEND], [FIND, SEND, tool("z")], [tool("a"), FIND, SEND, tool("z")]),
        ([REWORDED, SEND], [FIND | READ_ONLY, SEND], [REWORDED | READ_ONLY, SEND]),
        (
            [FIND, taking("send", "New.")],
            [FIND, taking("send", q={}, n={})],
            [FIND, taking("send", "New.", q={}, n={})],
        ),
    ],
)
@pytest.mark.heavy
def test_separate_edits_merge_cleanly(repository, ours, theirs, merged):
    repository.start(a=[FIND, taking("send") if "New." in str(merged) else SEND])
    assert merge(repository, ours, theirs)
    repository.project.show(a=merged)
    repository.project.run().assert_outcomes(passed=1)


@pytest.mark.parametrize("style", ["merge", "diff3"])
@pytest.mark.heavy
def test_approval_resolves_a_conflict_that_remains(repository, style):
    project = repository.project
    repository.git("config", "merge.conflictStyle", style)
    repository.start(a=[FIND])
    assert not merge(repository, [FIND, tool("y")], [FIND, tool("z", "Zip.")])
    project.show(a=[FIND, tool("y")])
    assert "tool-surface approve agent.surface.json" in project.run().stdout.str()
    assert "merge conflict markers" in project.failures()["manifest"]
    project.run("--surface-explain").assert_outcomes(failed=1)
    assert repository.diff()[0] == 2
    project.show(a=[FIND, tool("y"), tool("z", "Zip.")])
    assert "z is new" in explain(project) and "y is new" not in explain(project)
    assert "the merge conflicts are resolved" in project.approve().stdout.str()
    project.run().assert_outcomes(passed=1)


@pytest.mark.heavy
def test_a_formatter_changes_no_verdict_hides_no_reordering_and_is_not_undone(repository):
    def nested(*names):
        inner = {"anyOf": [{"properties": dict.fromkeys(names, True)}]}
        return [taking(**{"z/~": inner, "10": {}, "2": {}})]

    project = repository.project
    repository.start(a=nested("y", "x"))
    sort_keys(project.manifest)
    formatted = project.manifest.read_bytes()
    project.run().assert_outcomes(passed=1)
    project.approve()
    assert project.manifest.read_bytes() == formatted and repository.changes() == []
    project.show(a=nested("x", "y"))
    project.run()
    assert project.failures() == {"a": "surface drift: parameter-order-changed 1"}
    project.approve()
    assert repository.changes()[0]["categories"] == ["parameter-order-changed"]
    assert (
        project.manifest.read_text()
        == json.dumps(document(project), sort_keys=True, indent=4) + "\n"
    )


def test_invisible_characters_are_escapes(repository):
    hidden = "caf\u00e9 \u200b\u202e\U000e0041\ufe0f\u2028\ud800"
    repository.start(a=[tool("a\u200b", hidden)])
    text = repository.project.manifest.read_text(encoding="utf-8")
    assert set(text) - set(map(chr, range(128))) == {"\u00e9"}
    repository.project.run().assert_outcomes(passed=1)


def test_keys_cannot_collide(repository):
    repository.start(
        a=[FIND, tool("find@b"), tool("<instructions>")],
        b={"tools": [REWORDED], "instructions": "Hi."},
    )
    assert len(document(repository.project)["definitions"]) == 5
    repository.project.run().assert_outcomes(passed=2)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            lambda lock: lock["definitions"].pop("find"),
            "approvedSurfaces[0] lists a key that is not under",
        ),
        (lambda lock: lock["definitions"].update(find="text"), "must be a mapping"),
        (lambda lock: lock["definitions"]["find"].pop("name"), "needs the key 'name'"),
        (
            lambda lock: lock["approvedSurfaces"][0].pop("tools"),
            "needs either 'tools' or 'toolsets'",
        ),
        (lambda lock: lock["approvedSurfaces"][0].update(instructions="find"), "must be text"),
        (lambda lock: lock["approvedSurfaces"][0]["tools"].append("find"), "repeats a name"),
        (lambda lock: lock["parameterOrder"].update(find=[]), "must be a mapping"),
        (
            lambda lock: lock["parameterOrder"]["find"]["/inputSchema"].reverse(),
            "parameter-order-changed 1",
        ),
        (
            lambda lock: lock["definitions"]["find"].update(description="Other."),
            "description-changed 1",
        ),
    ],
)
def test_a_wrong_edit_fails_with_its_cause(repository, edit, message):
    repository.approve(a=[FIND])
    lock = document(repository.project)
    edit(lock)
    repository.project.write("agent.surface.json", lock)
    repository.project.run()
    (failure,) = repository.project.failures().values()
    assert message in failure and "find" not in failure


def test_a_credential_typed_into_the_lock_is_not_shown(repository):
    key = "ghp_" + "a1B2" * 9
    repository.start(a=[FIND])
    path = repository.project.manifest
    path.write_text(path.read_text().replace("Find one order.", key))
    code, output = repository.diff("HEAD", "--fail-on=unknown")
    assert code == 1 and "holds a credential" in output
    assert key not in output + explain(repository.project)


def test_a_plan_can_make_its_lock_private_and_readable_again(repository):
    project = repository.project
    repository.start(a=[FIND])
    readable = project.manifest.read_bytes()
    project.plan({"a": {}})
    assert "now version 2, which holds only digests" in project.approve().stdout.str()
    assert "order" not in project.manifest.read_text()
    assert repository.impacts() == [(None, "escalation")]
    repository.approve(a=[FIND])
    assert project.manifest.read_bytes() == readable


def test_the_move_from_a_folder_is_no_change(repository):
    project = repository.project
    project.lock_with_folder(a={"tools": [FIND, SEND], "instructions": "Be brief."}, b=[FIND])
    repository.commit()
    project.plan({"a": {}, "b": {}}, approvedText="approved")
    project.approve()
    assert document(project)["schemaVersion"] == 3 and repository.changes() == []
    project.plan({"a": {}, "b": {}}, approvedText=True)
    assert repository.changes() == []


def test_a_version_1_lock_becomes_readable(project):
    project.write("agent.surface.json", v1_manifest({"a": [FIND], "b": [SEND]}))
    project.write("agent.surface.yaml", {"surfaces": {"a": {}}, "approvedText": True})
    assert "kept the digests of b," in project.approve("agent.surface.json::a").stdout.str()
    assert document(project)["definitions"] == {"find": FIND}
    project.approve()
    project.run().assert_outcomes(passed=2)


def test_record_verify_and_load_lock_take_it(repository):
    project = repository.project
    repository.approve(a=[FIND, SEND])
    lock = load_lock(project.manifest)
    assert lock.check("a", {"tools": [FIND, SEND]})
    assert lock.check("a", {"tools": [REWORDED]}, partial=True).categories == {
        "description-changed": 1
    }
    for tools, conformant in (([FIND, SEND], True), ([FIND], False)):
        project.show(a=tools)
        assert main(["record", "agent.surface.yaml", "--output", "recording.json"]) == 0
        result = verify("recording.json", artifact_dir="proofs", lock="agent.surface.json")
        assert result.conformant == conformant


def test_two_agents_that_exchange_a_tool_are_an_escalation(repository):
    def requests(*lists):
        tools = [
            [tool(n) if n == "refund" else tool(n, **READ_ONLY) for n in names.split()]
            for names in lists
        ]
        return "\n".join(json.dumps({"model": "m", "messages": [], "tools": t}) for t in tools)

    repository.start(a=requests("find refund", "find list track"))
    repository.project.show(a=requests("find list", "find refund track"))
    assert "The tool joined list 2, which had `find`, `list`, `track`." in explain(
        repository.project
    )
    repository.project.approve()
    assert repository.impacts() == [
        ("refund", "escalation", "breaking"),
        ("list", "breaking", "wording"),
    ]
    assert repository.diff("HEAD", "--fail-on=breaking")[0] == 1


@pytest.mark.parametrize("private", [False, True])
def test_diff_reports_reordered_parameters(repository, private):
    repository.start(a=[taking(x={}, y={})], private=private)
    repository.approve(a=[taking(y={}, x={})], private=private)
    assert [change["categories"] for change in repository.changes()] == [
        ["parameter-order-changed"]
    ]
