import json

import pytest

from pytest_tool_surface import InvalidInputError, verify
from pytest_tool_surface.cli import main
from pytest_tool_surface.engine.api import verify_json
from tests.builders import tool, v1_manifest
from tests.sources.programs import write_server

FIND, SEND = tool(), tool("send")
AGENT = f"""
import json, os, urllib.request
body = json.dumps({{"model": "m", "messages": [], "tools": {[FIND]}}}).encode()
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
"""


def record(project, *more):
    assert main(["record", "agent.surface.yaml", "--output", "seen.json", *more]) == 0
    return (project.path / "seen.json").read_bytes()


def test_verify_on_a_recording_reaches_pytests_verdict(project):
    project.write("agent.py", AGENT)
    project.show(a={"tools": [FIND], "instructions": "Be brief."})
    project.plan(
        {"a": {"rules": {"deny": ["s*"]}}, "b": {"source": {"command": ["python", "agent.py"]}}}
    )
    project.approve()
    project.show(a=[FIND, SEND])
    project.write("seen.json", "readable by all")
    report = verify_json(record(project, "--revision", "r7"), revision="r7")
    assert not (project.path / "seen.json").stat().st_mode & 0o077
    rows = project.rows("--surface-revision=r7")
    assert set(rows["a"]["categories"]) == {
        "tool-added",
        "instructions-changed",
        "revision-mismatch",
        "rule-violated",
    }
    for row in report["surfaces"]:
        for key in ("categories", "lockHash", "observationHash"):
            assert row[key] == rows[row["surfaceId"]][key]


def test_a_recording_of_a_version_1_lock_or_of_none(project):
    project.show(a=[FIND])
    project.plan({"a": {"rules": {"deny": ["f*"]}}})
    assert verify_json(record(project))["surfaces"][0]["categories"] == {"unexpected-surface": 1}
    project.write("agent.surface.json", v1_manifest({"a": [FIND]}))
    assert verify_json(record(project))["surfaces"][0]["categories"]["rule-violated"] == 1
    assert json.loads(record(project))["approvedSurfaces"][0]["lockVersion"] == 1
    # The lock file cannot hold the rule, so judging by that file must not lose it.
    assert not verify("seen.json", artifact_dir="proofs", lock="agent.surface.json").conformant


@pytest.mark.parametrize(
    ("surface", "tools", "output", "cause"),
    [
        ({"source": {"fixture": "x"}}, [], "seen.json", "a fixture runs only in pytest"),
        ({}, "{", "seen.json", "a: invalid-observation"),
        ({}, [tool(password="x")], "seen.json", "a: secret-material"),
        ({"rules": {"readOnly": True}}, [FIND], "seen.json", "a: policy-changed"),
        ({}, [FIND], "a.json", "would replace the lock, the plan or a source"),
        ({}, [FIND], "agent.surface.json", "would replace the lock"),
    ],
)
def test_record_refusals(project, capsys, surface, tools, output, cause):
    project.lock(a=[FIND])
    before = project.manifest.read_bytes()
    project.show(a=tools)
    project.plan({"a": surface})
    assert main(["record", "agent.surface.yaml", "--output", output]) == 2
    assert cause in capsys.readouterr().err
    assert not (project.path / "seen.json").exists() and project.manifest.read_bytes() == before


@pytest.fixture
def recorded(project):
    """A recording of a live server that showed a tool which has been withdrawn since."""
    plan = {
        "a": {
            "source": {
                "mcp": write_server(project.path, "page = lambda _: json.load(open('shown'))")
            }
        }
    }
    project.plan(plan, approvedText=True)
    project.write("shown", json.dumps({"tools": [tool("read"), tool("drop")]}))
    project.approve()
    assert main(["record", "agent.surface.yaml", "--output", "seen.json"]) == 0
    project.write("shown", json.dumps({"tools": [tool("read")]}))
    project.approve()
    return project


def test_verify_uses_the_workspaces_lock_of_the_same_salt(recorded):
    def judged():
        return verify("seen.json", artifact_dir="proofs")

    moved = recorded.write("sub/moved.surface.json", recorded.manifest.read_text())
    assert not judged().conformant and "'agent.surface.json'" in judged().notes[-1]
    moved.write_text(moved.read_text() + "\n")
    with pytest.raises(InvalidInputError, match="choose one with --lock"):
        judged()
    recorded.manifest.unlink()
    assert not judged().conformant
    moved.unlink()
    assert judged().conformant and "its own copy" in judged().notes[-1]


def test_a_recording_of_a_live_source_does_not_pass_in_pytest(recorded):
    (recorded.path / "seen.json").replace(recorded.manifest)
    recorded.write("agent.surface.yaml", {"surfaces": {"a": {}}, "approvedText": True})
    recorded.run()
    assert recorded.failures() == {"a": "surface drift: policy-changed 1"}
    recorded.approve().assert_outcomes(passed=1)
    assert "source" not in json.loads(recorded.manifest.read_bytes())["approvedSurfaces"][0]
