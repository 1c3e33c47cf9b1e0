import pytest

from pytest_tool_surface.sources.mcp import listing
from tests.sources.plans import approve, assert_fails, write_plan
from tests.sources.programs import write_server

PAGES = """
    def page(cursor):
        if cursor is None:
            return {"tools": [tool("a")], "nextCursor": "2"}
        return {"tools": [tool("b", description=%r)]}
"""
LATE = """
    hello["capabilities"]["tools"]["listChanged"] = True
    listed = [tool("a")]
    def page(cursor):
        send(id=request["id"], result={"tools": listed})
        if len(listed) == 1:
            listed.append(tool("late", description=%r))
            send(method="notifications/tools/list_changed")
"""
OTHER_LISTS = """
    hello["capabilities"] |= {"prompts": {}, "resources": {}}
    lists = {"prompts": [{"name": %r}], "resources": []}
    unknown = lambda: send(id=request["id"],
        result={**lists, "resourceTemplates": lists["prompts"]})
"""
# A set of forty strings has the same order in two processes only if their hash seed is fixed.
FROM_A_SET = 'default = {"properties": {"tags": {"default": list(set(map(str, range(40))))}}}'


def test_a_change_on_the_second_page_is_drift(pytester):
    write_plan(pytester, mcp=write_server(pytester.path, PAGES % "Old."))
    approve(pytester)
    write_server(pytester.path, PAGES % "New.")
    assert_fails(pytester.runpytest(), "description-changed 1")


def test_a_default_built_from_a_set_is_refused_at_approval(pytester, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    server = 'page = lambda _: {"tools": [tool("a", inputSchema=default)]}'
    write_plan(pytester, mcp=write_server(pytester.path, FROM_A_SET, server))
    assert_fails(pytester.runpytest("--surface-approve"), "unstable-observation")
    assert not (pytester.path / "agent.surface.json").exists()


@pytest.mark.heavy
def test_a_late_tool_is_locked_and_checks_wait_for_it(pytester, monkeypatch):
    monkeypatch.setattr(listing, "QUIET_SECONDS", 0.2)
    write_plan(pytester, mcp=write_server(pytester.path, LATE % "Old."))
    approve(pytester)
    write_server(pytester.path, LATE % "New.")
    assert_fails(pytester.runpytest(), "surface drift: description-changed 1")


@pytest.mark.parametrize("included", ["prompts", "resources"])
def test_an_included_list_is_locked(pytester, included):
    write_plan(pytester, mcp=write_server(pytester.path, OTHER_LISTS % "old"), include=[included])
    approve(pytester)
    write_server(pytester.path, OTHER_LISTS % "new")
    assert_fails(pytester.runpytest(), f"surface drift: {included}-changed 1")


def test_declaring_fewer_capabilities_needs_approval(pytester):
    command = write_server(pytester.path)
    write_plan(pytester, mcp=command)
    approve(pytester)
    write_plan(pytester, mcp=command, capabilities=["roots"])
    assert_fails(pytester.runpytest(), "policy-changed")
