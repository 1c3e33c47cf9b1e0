import json

import pytest

from pytest_tool_surface.cli import main
from pytest_tool_surface.engine.api import verify_json
from tests.builders import tool, v1_manifest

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
