from datetime import date, datetime, timedelta, timezone

import pytest

from pytest_tool_surface.core.compare.categories import Finding
from pytest_tool_surface.core.compare.verdict import Verdict, evaluate_xfail
from pytest_tool_surface.core.plan import Xfail
from tests.builders import tool, v1_manifest

FIND = tool()
TODAY = datetime.now(timezone.utc).date()


@pytest.mark.parametrize(
    ("observed", "xfail", "failure"),
    [
        ([FIND, tool("new")], {}, None),
        ([FIND, tool("new")], {"until": TODAY + timedelta(1), "categories": ["tool-added"]}, None),
        ([FIND, tool("new")], {"until": TODAY - timedelta(1)}, "its xfail ended on"),
        ([tool("new")], {"categories": ["tool-added"]}, "does not excuse tool-removed"),
        ([FIND], {}, "[XPASS(strict)] the surface conforms, so remove its xfail"),
        ([FIND, FIND], {}, "does not excuse duplicate-tool"),
        (None, {}, "does not excuse missing-surface"),
        (None, {"categories": ["missing-surface"]}, None),
    ],
)
def test_an_xfail_from_the_plan(project, observed, xfail, failure):
    seen = {"b": [FIND]} | ({"a": observed} if observed else {})
    project.write("agent.surface.json", v1_manifest({"a": [FIND], "b": [FIND]}, seen))
    project.write(
        "agent.surface.yaml", {"surfaces": {"a": {"xfail": {"reason": "moving", **xfail}}}}
    )
    result = project.run("-rx")
    result.assert_outcomes(passed=1, xfailed=not failure, failed=bool(failure))
    assert (failure or " moving") in result.stdout.str()


def test_excused_drift_is_still_drift_and_is_not_approved(project):
    project.lock(a=[FIND])
    before = project.manifest.read_bytes()
    project.show(a=[tool("new")])
    project.plan({"a": {"xfail": {"reason": "moving"}}})
    row = project.rows()["a"]
    assert (row["outcome"], row["test"]) == ("drift", "xfailed")
    project.run("--runxfail").assert_outcomes(failed=1)
    assert "to approve a, first remove the xfail" in project.approve().stdout.str()
    project.plan({"a": {}})
    mark = "import pytest\ndef pytest_itemcollected(item): item.add_marker(pytest.mark.xfail(%s))"
    project.write("conftest.py", mark % "")
    project.approve().assert_outcomes(xfailed=1)
    assert project.manifest.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "applies"),
    [
        ("False, reason='not here'", False),
        ("'sys.platform == \"none\"'", False),
        ("condition='moving or not config'", False),
        ("'moving', 'os.sep'", True),
    ],
)
def test_only_an_xfail_mark_whose_condition_holds_keeps_approval_back(project, arguments, applies):
    project.lock(a=[FIND])
    project.show(a=[tool("new")])
    project.write(
        "conftest.py",
        "import pytest\ndef pytest_markeval_namespace(): return {'moving': False}\n"
        f"def pytest_itemcollected(item): item.add_marker(pytest.mark.xfail({arguments}))",
    )
    project.approve().assert_outcomes(passed=not applies, xfailed=applies)


def test_the_last_day_is_included():
    xfail = Xfail("moving", frozenset(["tool-added"]), date(2027, 3, 1))
    verdict = Verdict("a", frozenset([Finding("tool-added", "x")]))
    assert evaluate_xfail(xfail, verdict, date(2027, 3, 1)) == (True, "moving (until 2027-03-01)")
    assert not evaluate_xfail(xfail, verdict, date(2027, 3, 2)).excused
