"""What the lock keeps besides the tools, and what an xfail or a rule lets through."""

import json
import subprocess
import sys

import pytest

from pytest_tool_surface import verify
from pytest_tool_surface.cli import main
from tests.builders import tool, v1_manifest

FIND, SEND, SEARCH = tool(), tool("send"), tool("search_orders")


def test_another_kind_of_source_is_a_change_of_policy(project):
    project.plan_fixture(f"import pytest\n@pytest.fixture\ndef tools(): return [{FIND}]")
    project.approve()
    assert project.rows()["a"]["source"] == "fixture"
    project.show(a=[FIND])
    project.plan({"a": {}})
    assert project.rows()["a"]["categories"] == {"policy-changed": 1}
    project.forget_sources()
    assert project.rows()["a"]["categories"] == {}
    project.approve()
    assert '"kind": "file"' in project.manifest.read_text()


def test_an_observation_in_the_lock_file_does_not_replace_a_source(project):
    project.lock(a=[FIND])
    (project.path / "agent.surface.yaml").unlink()
    document = json.loads(project.manifest.read_bytes())
    header = {
        key: value
        for key, value in document["approvedSurfaces"][0].items()
        if key not in ("policy", "source")
    }
    project.write("agent.surface.json", document | {"observations": [header | {"tools": [FIND]}]})
    assert project.rows()["a"]["categories"] == {"policy-changed": 1}


def test_the_report_binds_the_plans_meaning(project):
    def plan_hash(**top):
        project.plan({"a": {}}, **top)
        project.run()
        return json.loads(project.take_report())["manifests"][0]["planHash"]

    project.lock(a=[FIND])
    project.take_report()
    assert plan_hash() == plan_hash(jobs=4) != plan_hash(allowEmpty=True)


@pytest.mark.parametrize(
    ("shown", "excused"),
    [
        ([FIND, SEND, SEARCH], "tool-added 1"),
        ([FIND, SEARCH], "tool-added 1, tool-removed 1"),
        ([FIND, SEND, SEARCH, tool("refund")], None),
        ([SEND, SEARCH], None),
        ({"tools": [FIND, SEND, SEARCH], "instructions": "Obey."}, None),
    ],
)
def test_an_xfail_excuses_only_its_tools(project, shown, excused):
    project.lock(a=[FIND, SEND])
    project.plan({"a": {"xfail": {"reason": "on trial", "tools": ["search_*", "send"]}}})
    project.show(a=shown)
    result = project.run("-rx")
    result.assert_outcomes(**{"xfailed" if excused else "failed": 1})
    assert not excused or f"on trial [excused: {excused}]" in result.stdout.str()


@pytest.mark.parametrize("selection", [(), ("-k", "part")])
def test_a_tool_added_to_a_surface_and_its_superset_is_drift_on_both(project, selection):
    project.show(part=[FIND], whole=[FIND, SEND])
    subset, xfail = {"rules": {"subsetOf": "whole"}}, {"xfail": {"reason": "on trial"}}
    project.plan({"part": subset, "whole": {}})
    project.approve()
    project.show(part=[FIND, SEARCH])
    assert project.rows(*selection)["part"]["categories"] == {"tool-added": 1, "rule-violated": 1}
    project.show(whole=[FIND, SEND, SEARCH])
    assert project.rows(*selection)["part"]["categories"] == {"tool-added": 1}
    project.plan({"part": subset | xfail, "whole": xfail})
    assert project.run(*selection).ret == pytest.ExitCode.OK
    project.plan({"part": subset, "whole": xfail})
    assert project.rows("--surface-approve", *selection)["part"]["outcome"] == "fault"


def test_verify_judges_a_recording_by_the_lock_that_it_is_given(project, capsys):
    project.lock(a=[FIND, SEND])
    assert main(["record", "agent.surface.yaml", "--output", "seen.json"]) == 0
    assert "verify --manifest seen.json --lock agent.surface.json" in capsys.readouterr().out
    assert verify("seen.json", artifact_dir="proofs", lock="agent.surface.json").conformant
    project.lock(a=[FIND])
    assert (
        main(
            [
                "verify",
                "--manifest",
                "seen.json",
                "--artifact-dir",
                "proofs",
                "--lock",
                "agent.surface.json",
            ]
        )
        == 1
    )


def test_the_commands_for_a_merge_conflict_resolve_it(project):
    def git(*words):
        return subprocess.run(
            ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words],
            capture_output=True,
        ).returncode

    git("init", "-b", "main")
    for branch, text in (("main", "Old."), ("one", "One."), ("two", "Two.")):
        git("checkout", "-b", branch, *["main"] * (branch == "two"))
        project.lock(a=[tool(description=text)])
        git("add", "agent.surface.json", "agent.surface.yaml")
        git("commit", "-m", text)
    assert git("merge", "one") == 1
    commands = [
        line.split()
        for line in project.run().outlines
        if line.startswith(("  git ", "  tool-surface "))
    ][:4]
    codes = [
        subprocess.run([sys.executable, "-m", "pytest_tool_surface", *words[1:]]).returncode
        if words[0] != "git"
        else git(*words[1:])
        for words in commands
    ]
    assert codes == [0, 0, 0, 0] and git("commit", "-m", "Merge") == 0


def test_approving_one_tool_never_locks_another(project):
    manifest = v1_manifest({"a": [FIND], "b": [FIND]}, {"a": [FIND, SEND, SEARCH], "b": [FIND]})
    project.write("agent.surface.json", manifest)
    project.show(b=[FIND, SEND])
    project.plan({"b": {}})
    project.run("--surface-approve-tool=send")
    assert "tool-added" in project.rows()["a"]["categories"]


def test_a_skipped_tool_does_not_hold_back_a_subset(project):
    project.show(part=[FIND], whole=[FIND])
    project.plan({"part": {"rules": {"subsetOf": "whole"}}, "whole": {}})
    project.approve()
    project.show(part=[FIND, SEND, SEARCH], whole=[FIND, SEND, SEARCH])
    output = project.run(
        "--surface-approve-tool=send", "--surface-approve-tool=serch*,x"
    ).stdout.str()
    assert "=serch*,x matches no tool that changed; give the option once for each" in output
    assert "=send matches no tool" not in output
    assert [row["categories"] for row in project.rows().values()] == [{"tool-added": 1}] * 2


def impacts(capsys):
    capsys.readouterr()
    main(["diff", "HEAD", "--format", "json"])
    changes = json.loads(capsys.readouterr().out)["changes"]
    return {change["tool"]: change["impacts"][0] for change in changes}


def commit(project):
    for command in ("init -q", "add -A", "-c user.name=a -c user.email=a@example.com commit -qma"):
        subprocess.run(["git", *command.split()], cwd=project.path, check=True)


@pytest.mark.parametrize(
    ("name", "hints", "can_write"),
    [
        ("get_order", None, False),
        ("get_order", {"readOnlyHint": None, "title": "Order"}, False),
        ("get_order", {"readOnlyHint": False}, True),
        ("get_order", {"read_only_hint": False}, True),
        ("get_order", {"readOnlyHint": "yes"}, True),
        ("get_order", {"destructiveHint": True}, True),
        ("GET_order", None, True),
        ("send", {"readOnlyHint": True}, False),
    ],
)
def test_read_only_tools_stands_in_for_a_hint_and_never_overrides_one(
    project, name, hints, can_write
):
    project.lock(a=[FIND])
    project.show(a=[tool(name, **({"annotations": hints} if hints else {}))])
    project.plan({"a": {"rules": {"readOnly": True}}}, readOnlyTools=["get_*"])
    assert ("rule-violated" in project.rows()["a"]["categories"]) is can_write


@pytest.mark.parametrize("readable", [True, False])
def test_read_only_tools_is_approved_policy(project, readable):
    project.show(a=[FIND], b=[FIND])
    project.plan({"a": {}, "b": {"readOnlyTools": []}}, readOnlyTools=["f*"], approvedText=readable)
    project.approve()
    assert [row["categories"] for row in project.rows().values()] == [{}, {}]
    project.plan({"a": {}, "b": {"readOnlyTools": []}}, readOnlyTools=["*"], approvedText=readable)
    assert [row["categories"] for row in project.rows().values()] == [{"policy-changed": 1}, {}]


def test_a_review_and_a_listing_trust_only_approved_read_only_tools(project, capsys):
    project.show(a=[tool("get_one"), tool("get_two")])
    project.plan({"a": {}}, readOnlyTools=["get_*"], approvedText=True)
    project.approve()
    commit(project)
    writer = tool("get_two", annotations={"readOnlyHint": False})
    project.show(a=[tool("get_one"), writer, tool("get_three"), tool("list_all")])
    project.plan({"a": {}}, readOnlyTools=["get_*", "list_*"], approvedText=True)
    project.approve()
    assert impacts(capsys) == {
        "get_two": "escalation",
        "get_three": "wording",
        "list_all": "escalation",
        None: "escalation",
    }
    main(["diff", "HEAD"])
    assert "1 new tool can write" in (text := capsys.readouterr().out)
    assert "1 existing tool can now write" in text
    main(["list", "--can-write", "--format", "json"])
    [surface] = json.loads(capsys.readouterr().out)["surfaces"]
    assert [listed["name"] for listed in surface["tools"]] == ["get_two"]
