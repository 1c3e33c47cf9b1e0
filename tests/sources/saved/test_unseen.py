"""A request that shows signs of tools which it does not define."""

import pytest

from pytest_tool_surface import load_lock
from pytest_tool_surface.sources.saved.reader import observe_values
from tests.builders import tool
from tests.sources.programs import MARKER, fault_of, names

FIND = tool()
DEFERRED = f"These deferred tools are now available via ToolSearch:\n{MARKER}"
CONNECTING = f"The following MCP servers are still connecting:\n{MARKER}"
NAMESPACES = f"<tools>\nDeferred tool namespaces:\n- goals: Goals.\n- mcp__{MARKER}\n</tools>"
CLIENT_SEARCH = {"type": "tool_search", "execution": "client"}


def request(*tools, role="system", text="Hello."):
    message = {"role": role, "content": [{"type": "text", "text": text}]}
    return {"model": "m", "tools": [FIND, *tools], "messages": [message]}


def codex(description="Run code.", text="Hello."):
    runner = {"type": "custom", "name": "exec", "description": description}
    space = {"type": "namespace", "name": "functions", "tools": [runner]}
    items = [{"type": "additional_tools", "tools": [space]}, {"role": "developer", "content": text}]
    return {"model": "m", "input": items}


SIGNS = {
    "placeholder": (request(tool("DeferredToolPlaceholder")), "ENABLE_TOOL_SEARCH=false"),
    "notice": (request(text=DEFERRED), "ENABLE_TOOL_SEARCH=false"),
    "as-user": (request(tool("ToolSearch"), role="user", text=DEFERRED), "ENABLE_TOOL_SEARCH"),
    "waiting": (request(tool("WaitForMcpServers")), "MCP_CONNECTION_NONBLOCKING=false"),
    "both": (request(text=DEFERRED + CONNECTING), "SEARCH=false and MCP_CONNECTION_NONBLOCKING"),
    "namespaces": (codex(text=NAMESPACES), "direct_only_tool_namespaces"),
    "declared": (codex(f"declare const tools: {{ {MARKER}(): void }}"), '=["functions",'),
    "client-search": (request(CLIENT_SEARCH), "defer_loading: true"),
}


@pytest.mark.parametrize(("body", "setting"), SIGNS.values(), ids=SIGNS)
def test_a_sign_fails_with_the_setting_to_use(body, setting):
    assert setting in fault_of(observe_values, [body]).message


def test_explain_gets_the_whole_setting_for_codex():
    assert f'"mcp__{MARKER}"]' in fault_of(observe_values, [codex(text=NAMESPACES)]).output


def test_tools_that_are_deferred_but_defined_are_seen():
    later = tool("send", defer_loading=True)
    for search in (tool("ToolSearch"), CLIENT_SEARCH):
        assert names(observe_values([request(search, later)]))[-1] == "send"
    assert names(observe_values([codex()])) == ["functions", "functions.exec"]


def test_a_user_who_quotes_a_notice_fails_nothing():
    quoting = request(role="user", text=DEFERRED + CONNECTING + NAMESPACES)
    assert observe_values([quoting]).tools == (FIND,)


def test_neither_a_lock_nor_a_rule_passes_on_a_partial_list(project):
    project.lock(a=request())
    partial = request(text=DEFERRED)
    result = load_lock(project.manifest).check("a", partial, partial=True)
    assert result.categories == {"source-failed": 1}
    project.show(a=partial)
    project.plan({"a": {"rules": {"deny": [MARKER]}}})
    assert "ENABLE_TOOL_SEARCH=false" in project.approve().stdout.str()
    project.run().assert_outcomes(failed=1)
