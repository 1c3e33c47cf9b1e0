import pytest

from pytest_tool_surface.core.compare.hosts import provider_warnings
from pytest_tool_surface.sources.saved.shapes import read_tools
from tests.builders import tool


def parameter(schema):
    return tool(inputSchema={"type": "object", "properties": {"secret_word": schema}})


def codes(*tools):
    return [warning.code for warning in provider_warnings(tools)]


@pytest.mark.parametrize(
    ("definition", "code"),
    [
        (tool(inputSchema={"oneOf": [{"required": ["secret_word"]}]}), "top-level-combinator"),
        (tool(inputSchema={"any_of": [{}]}), "top-level-combinator"),
        (parameter({"type": "array"}), "array-without-items"),
        (parameter({"type": "ARRAY", "items": {"type": "ARRAY"}}), "array-without-items"),
        (parameter({"anyOf": [{"type": ["array", "null"]}]}), "array-without-items"),
        (tool(inputSchema={"$defs": {"Tags": {"type": "array"}}}), "array-without-items"),
        (tool("secret_word".ljust(65, "x")), "name-too-long"),
        (tool("secret_word.find"), "name-characters"),
        (tool("secret_word\n"), "name-characters"),
        (tool("<secret_word>"), "name-characters"),
        (tool("2_secret_word"), "name-start"),
    ],
)
def test_a_warning_names_the_tool_but_its_message_does_not(definition, code):
    (warning,) = provider_warnings([tool("other"), definition])
    assert (warning.code, warning.tool_name) == (code, definition["name"])
    assert "secret_word" not in warning.message


def test_what_providers_accept():
    assert not codes(
        tool("x" * 64),
        {"name": "bare"},
        tool(inputSchema={"type": "object", "any_of": None}),
        parameter({"oneOf": [{"type": "array", "items": {}}]}),
        parameter({"default": {"type": "array"}}),
        tool(outputSchema={"anyOf": [{"type": "array"}]}),
    )


def test_our_own_spellings_of_names_are_not_reported():
    def namespace(member):
        members = [{"type": "function", "name": member, "parameters": {}}]
        return {"type": "namespace", "name": "n" * 40, "tools": members}

    hosted = [{"type": "web_search"}, {"type": "mcp", "server_label": "a"}, {"googleSearch": {}}]
    assert not codes(*read_tools([*hosted, namespace("m" * 40)]))
    assert codes(*read_tools([namespace("a b")])) == ["name-characters"]


def test_too_many_tools():
    tools = [tool(f"t{number}") for number in range(129)]
    assert not codes(*tools[1:])
    (warning,) = provider_warnings(tools)
    assert (warning.code, warning.tool_name) == ("too-many-tools", None)
