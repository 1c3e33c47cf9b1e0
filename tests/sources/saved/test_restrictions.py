"""A request can keep its list of tools fixed, and restrict it elsewhere."""

import pytest

from pytest_tool_surface import load_lock
from pytest_tool_surface.sources.saved.reader import observe_values
from tests.builders import drift, tool

FIND, SEND = tool(), tool("send")
SERVER = {"type": "mcp", "server_label": "shop"}
TOOLSET = {"type": "mcp_toolset", "mcp_server_name": "shop"}
SPACE = {"type": "namespace", "name": "shop", "tools": [FIND, SEND]}


def function(name, **fields):
    return {"type": "function", "name": name, **fields}


def allowing(*references):
    return {"tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": list(references)}}


def updates(*changes):
    return {"input": [{"type": "configuration_update", "tools": change} for change in changes]}


def blocks(*changes):
    content = [{"type": f"tool_{kind}", "tool": reference} for kind, reference in changes]
    return {"messages": [{"role": "system", "content": content}]}


def calling(mode, *names):
    settings = {"mode": mode, "allowedFunctionNames": list(names)}
    return {"toolConfig": {"functionCallingConfig": settings}}


def observe(fields, tools=(FIND, SEND)):
    return observe_values([{"model": "m", "tools": list(tools), **fields}]).tools


def held_back(fields, *tools):
    return [found["name"] for found in observe(fields, tools) if "requestRestrictions" in found]


NAMED = {"type": "tool_reference", "name": "send"}
CHAT = {"tools": [{"type": "function", "function": {"name": "find"}}]}
SNAKE = {"function_calling_config": {"mode": "any", "allowed_function_names": ["find"]}}
WITHOUT_SEND = {
    "responses": allowing(function("find")),
    "chat": {"tool_choice": {"type": "allowed_tools", "allowed_tools": CHAT}},
    "remove": updates({"remove": [function("send")]}),
    "replace": updates({"replace": [{"reference": function("find")}]}),
    "tool_removal": blocks(("addition", NAMED), ("removal", NAMED)),
    "gemini": calling("ANY", "find"),
    "gemini-sdk": {"config": {"tool_config": SNAKE}},
    "interactions": {"generation_config": {"tool_choice": {"allowed_tools": {"tools": ["find"]}}}},
    "batch": {"body": allowing(function("find"))},
}


@pytest.mark.parametrize("fields", WITHOUT_SEND.values(), ids=WITHOUT_SEND)
def test_lifting_a_restriction_is_drift(fields):
    assert held_back(fields, FIND, SEND) == ["send"]
    assert drift(observe(fields), observe({})) == {"other-fields-changed": 1}


@pytest.mark.parametrize(
    "fields",
    [
        allowing(function("send"), function("find")),
        updates({"remove": [function("send")]}, {"add": [{"reference": function("send")}]}),
        updates({"remove": [function("send")]}, {"add": [{"definition": SEND}]}),
        blocks(("removal", NAMED), ("addition", NAMED)),
        calling("ANY"),
        calling("AUTO", "find"),
        {"tool_choice": function("find")},
    ],
)
def test_what_holds_nothing_back_changes_no_definition(fields):
    assert observe(fields) == (FIND, SEND)


def test_references_to_groups_and_hosted_tools():
    search = {"type": "web_search"}
    assert held_back(allowing(function("find", namespace="shop")), SPACE) == ["shop.send"]
    assert held_back(allowing({"type": "namespace", "name": "shop"}), SPACE, FIND) == ["find"]
    assert held_back(allowing(search), search, SERVER) == ["<mcp:shop>"]
    assert held_back(allowing(SERVER), search, SERVER) == ["<web_search>"]
    assert held_back(calling("ANY", "find"), FIND, {"googleSearch": {}}) == []


def test_each_choice_among_a_hosted_servers_tools_is_locked_differently():
    def one(name):
        return {"type": "mcp_tool_reference", "server_name": "shop", "name": name}

    every = {"type": "mcp_toolset_reference", "server_name": "shop"}
    choices = [
        {},
        allowing({**SERVER, "name": "a"}),
        allowing({**SERVER, "name": "a"}, {**SERVER, "name": "b"}),
        blocks(("removal", one("a"))),
        blocks(("removal", one("a")), ("removal", one("b"))),
        blocks(("removal", every)),
        blocks(("removal", every), ("addition", one("a"))),
    ]
    for server in (SERVER, TOOLSET):
        assert len({repr(observe(fields, [server])) for fields in choices}) == len(choices)


def test_a_lifted_restriction_fails_a_partial_check_and_is_explained(project):
    request = {"model": "m", "tools": [FIND, SEND]}
    project.lock(a={**request, **allowing(function("find"))})
    assert not load_lock(project.manifest).check("a", request, partial=True)
    project.show(a=request)
    assert "not in allowed_tools" in project.run("--surface-explain").stdout.str()
