"""The workflow through the engine alone."""

import json
import subprocess
import sys
from dataclasses import FrozenInstanceError

import pytest
import yaml

from pytest_tool_surface.core.compare import categories, rules
from pytest_tool_surface.core.formats.validation import problems
from pytest_tool_surface.core.impact.assessor import Assessor
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.engine.parallel import capture_together
from pytest_tool_surface.engine.results import Capture
from pytest_tool_surface.engine.selection import Selection
from pytest_tool_surface.engine.session import Session, SessionOptions
from pytest_tool_surface.review import terminal
from pytest_tool_surface.review.model import Review
from pytest_tool_surface.review.results import review_results
from pytest_tool_surface.schemas import load
from pytest_tool_surface.sources.registry import SOURCE_TYPES
from tests.builders import tool

# Each server answers only once the other has started, so two that run in turn both time out.
WAITING_SERVER = """
import json, pathlib, sys, time
pathlib.Path(sys.argv[1]).touch()
while not pathlib.Path(sys.argv[2]).exists():
    time.sleep(0.01)
for line in sys.stdin:
    request = json.loads(line)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
        "serverInfo": {"name": "s", "version": "1"}}
    result = {"tools": [{"name": sys.argv[1],
        "inputSchema": {}}]} if request["method"] == "tools/list" else hello
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@pytest.fixture
def plan(tmp_path):
    path = tmp_path / "agent.surface.yaml"
    path.write_text("surfaces: {a: {source: {file: a.json}}}")
    (tmp_path / "a.json").write_text(json.dumps([tool()]))
    return path


def checked(session):
    return session.check("a", session.observe("a"))


def test_approve_check_and_explain(plan):
    session = Session.load(plan, SessionOptions(approving=Selection()))
    result = checked(session)
    assert session.approve(result).refusal is None
    assert not plan.with_suffix(".json").exists()
    assert session.commit().accepted == result.verdict.categories == {"unexpected-surface": 1}
    assert checked(Session.load(plan)).verdict.outcome == "conformant"

    plan.with_name("a.json").write_text(json.dumps([tool(description="Find any order.")]))
    result = checked(Session.load(plan))
    assert result.verdict.categories == {"description-changed": 1}
    review = Review(review_results({("agent", "a"): (result, None)}, Assessor()), {})
    assert "Find [-one-]{+any+} order." in terminal.as_text(terminal.render(review, 100), False)
    assert "any order" not in repr(result) + repr(result.verdict)
    with pytest.raises(FrozenInstanceError):
        result.verdict.findings = frozenset()


def test_the_engine_imports_no_pytest():
    program = (
        "import sys, pytest_tool_surface.engine.session, pytest_tool_surface.review.terminal; "
        "sys.exit('pytest' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_two_captures_run_at_once(plan):
    plan.with_name("server.py").write_text(WAITING_SERVER)
    surfaces = {
        a: {"source": {"mcp": ["python", "server.py", a, b], "timeout": 30}}
        for a, b in ("ab", "ba")
    }
    plan.write_text(yaml.safe_dump({"jobs": 2, "surfaces": surfaces}))
    captures = capture_together(Session.load(plan), ["a", "b"])
    assert {name: each.first.observation.tools[0]["name"] for name, each in captures.items()} == {
        "a": "a",
        "b": "b",
    }


def test_the_tables_agree_with_the_schemas():
    plan, manifest, report = (load(name)["$defs"] for name in ("plan", "manifest", "report"))
    assert report["category"]["enum"] == list(categories.ALL)
    assert plan["xfail"]["properties"]["categories"]["items"]["enum"] == [
        c for c in categories.ALL if c not in categories.FAULTS
    ]
    assert (
        list(plan["surface"]["properties"]["rules"]["properties"])
        == list(manifest["rules"]["properties"])
        == list(rules.RULES)
    )
    keys = {
        key
        for each in SOURCE_TYPES.values()
        for key in (each.kind, *each.options, *each.url_options)
    }
    assert keys | {"include"} == plan["source"]["properties"].keys()
    includes = {name for each in SOURCE_TYPES.values() for name in each.includes}
    assert includes == set(plan["source"]["properties"]["include"]["items"]["enum"])
    for category in plan["normalize"]["properties"]["ignore"]["items"]["enum"]:
        assert category in categories.ABOUT_TOOLS and not list(
            problems({"ignore": [category]}, "manifest", "normalize")
        )


def test_a_rule_that_is_not_in_the_table_raises():
    with pytest.raises(KeyError):
        rules.normalize_rules({"allow": ["x"]})


def test_a_retry_does_not_approve_a_source_whose_captures_differed(plan):
    session = Session.load(plan, SessionOptions(approving=Selection()))
    other = Capture(Observation((tool("other"),)))
    assert session.approve(checked(session), other).refusal
    assert session.approve(checked(session), session.observe("a")).refusal
