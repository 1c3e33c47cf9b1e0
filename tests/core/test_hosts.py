"""The table of hosts, its warnings and its rule. tests/heavy/test_host_table.py runs the hosts."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from pytest_tool_surface import schemas
from pytest_tool_surface.core.compare.hosts import (
    HOSTS,
    PROVIDERS,
    TABLE,
    affected,
    find_flaws,
    surface_warnings,
)
from pytest_tool_surface.core.surface.digests import Digests
from pytest_tool_surface.core.surface.model import Policy, make_surface
from pytest_tool_surface.core.surface.observation import Dimensions, Observation
from pytest_tool_surface.sources.saved.shapes import read_tools
from tests.builders import tool

TEXT = {"type": "string"}


def of(**keywords):
    return tool(inputSchema={"type": "object", **keywords})


def parameter(schema):
    return of(properties={"secret_word": schema})


def harms(*tools, hosts=HOSTS):
    return {flaw.code: " ".join(affected(flaw, hosts)) for flaw in find_flaws([tools], None, hosts)}


def surface(*tools, instructions=None, kind="mcp", **rules):
    policy = Policy(rules=rules, source={"kind": kind})
    return make_surface(Observation(tools, instructions), Digests(b"s" * 32), Dimensions(), policy)


@pytest.mark.parametrize(
    ("definition", "code", "hosts"),
    [
        ({"name": "secret_word"}, "no-input-schema", "claude-code codex gemini-cli opencode"),
        (
            tool(inputSchema={}),
            "input-not-object",
            "claude-code gemini-cli opencode openai bedrock",
        ),
        (tool(outputSchema={"description": "Any."}), "output-not-object", "gemini-cli"),
        (tool(description=None), "null-description", "gemini-cli opencode"),
        (tool(description=""), "empty-description", "bedrock"),
        (tool(description="secret_word" * 400), "description-too-long", "claude-code"),
        (parameter(True), "boolean-parameter", "gemini-cli opencode"),
        (parameter({"type": "int"}), "invalid-schema", "claude-code vscode anthropic"),
        (
            parameter({"type": "array", "items": [TEXT]}),
            "invalid-schema",
            "claude-code codex anthropic",
        ),
        (tool(outputSchema={"type": "object", "required": 1}), "invalid-schema", ""),
        (parameter({"$ref": "#/$defs/secret_word"}), "dangling-ref", ""),
        (of(properties={"secret_word[]": TEXT}), "parameter-name", "claude-code anthropic"),
        (
            of(oneOf=[{"required": ["secret_word"]}]),
            "top-level-combinator",
            "vscode openai anthropic",
        ),
        (of(enum=[{}]), "top-level-combinator", "openai"),
        (
            parameter({"anyOf": [{"type": ["array", "null"]}]}),
            "array-without-items",
            "vscode openai gemini",
        ),
        (
            of(**{"$defs": {"Tags": {"type": "array"}}}),
            "array-without-items",
            "vscode openai gemini",
        ),
        (parameter({"description": "Anything."}), "untyped-parameter", "codex"),
        (parameter(TEXT | {"description": "x" * 5000}), "schema-too-large", "codex"),
        (tool("secret_word".ljust(49, "x")), "name-too-long", "cursor"),
        (tool("secret_word".ljust(65, "x")), "name-too-long", "cursor openai bedrock"),
        (tool("secret_word.find"), "name-characters", "openai anthropic bedrock"),
        (tool("secret_word\n"), "name-characters", "openai anthropic gemini bedrock"),
        (tool("<secret_word>"), "name-characters", "openai anthropic gemini bedrock"),
        (tool("2_secret_word"), "name-start", "gemini"),
    ],
)
def test_a_warning_names_the_tool_but_its_message_does_not(definition, code, hosts):
    assert harms(tool("other"), definition) == {code: hosts}
    (warning,) = surface_warnings(surface(tool("other"), definition))
    assert [name for name, _ in warning.places] == [definition["name"]]
    assert code in warning.message and "secret_word" not in warning.message + warning.fix


def test_what_every_host_accepts():
    assert not harms(
        tool("x" * 48, "x" * 4096),
        parameter({"oneOf": [{"type": "array", "items": {}}]}),
        parameter(TEXT | {"default": {"type": "array"}, "examples": ["x" * 6000]}),
        parameter({"enum": ["x" * 6000]}),
        of(properties={"type": TEXT, "required": TEXT, "items": TEXT, "description": TEXT}),
        of(
            properties={"a": {"$ref": "#/$defs/a~1b%20c/anyOf/0"}},
            **{"$defs": {"a/b c": {"anyOf": [TEXT]}}},
        ),
        tool(outputSchema={"type": "object", "anyOf": [{"type": "array"}]}),
    )


def test_a_providers_own_forms_are_not_reported():
    def namespace(member):
        members = [{"type": "function", "name": member, "parameters": {}}]
        return {"type": "namespace", "name": "n" * 40, "tools": members}

    hosted = [{"type": "web_search"}, {"type": "mcp", "server_label": "a"}, {"googleSearch": {}}]
    gemini = {"name": "g", "parameters": {"type": "OBJECT", "any_of": None}}
    tools = read_tools([*hosted, namespace("m" * 40), {"name": "bare"}, gemini])
    assert not harms(*tools, hosts=PROVIDERS)
    assert not surface_warnings(surface(*tools, kind="file"))
    assert list(harms(*read_tools([namespace("a b")]), hosts=PROVIDERS)) == ["name-characters"]


def test_an_agents_request_passes_through_no_host_unless_a_rule_says_so():
    long = tool(description="x" * 5000)
    assert not surface_warnings(surface(long, instructions="x" * 5000, kind="command"))
    assert surface_warnings(surface(long, kind="command", worksWith=["claude-code"]))
    (warning,) = surface_warnings(surface(tool(), instructions="x" * 4097))
    assert "instructions-too-long" in warning.message


def test_flaws_of_a_list():
    tools = [tool(f"t{number}") for number in range(513)]
    assert not harms(*tools[:128])
    assert harms(*tools[:129]) == {"too-many-tools": "vscode openai"}
    assert harms(*tools) == {"too-many-tools": "vscode openai gemini"}
    assert not find_flaws([tools[:100], tools[100:200]], None, HOSTS)
    assert harms(tool("a.b"), tool("a_b"))["name-clash"] == "claude-code opencode"


def test_one_warning_for_each_cause():
    (warning,) = surface_warnings(surface(tool("a", inputSchema={}), tool("b", inputSchema={})))
    assert warning.places == (("a", "inputSchema"), ("b", "inputSchema"))
    assert warning.message.endswith(
        "Gemini CLI and opencode would lose the whole server; Claude Code would lose the tool; "
        "OpenAI and Amazon Bedrock would reject the request."
    )


def test_text_that_names_a_removed_tool():
    kept = [
        tool("a", "Pass it to move_book."),
        tool("b", "Use `search` first."),
        parameter(TEXT | {"description": "As from move_book"}),
        tool("c", "A search, unlike move_books or remove_book."),
        tool("d", "For move_book.", inputSchema=parameter({"enum": ["move_book"]})["inputSchema"]),
    ]
    old = surface(*kept, tool("move_book"), tool("search"))
    (warning,) = surface_warnings(surface(*kept, instructions="Call move_book"), old)
    assert dict(warning.places) == {
        **dict.fromkeys(["a", "find", "<instructions>"], "names move_book"),
        "b": "names search",
    }
    assert not surface_warnings(old, old)


KEYWORDS = st.sampled_from(
    ["type", "properties", "items", "required", "enum", "anyOf", "minimum", "maxItems", "$defs"]
)
VALUES = st.recursive(
    st.sampled_from([None, True, -1, 2, 0.5, "object", "int"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYWORDS, inner, max_size=2),
    max_leaves=6,
)


@given(st.dictionaries(KEYWORDS, VALUES, max_size=2))
def test_a_schema_is_invalid_exactly_if_jsonschema_says_so(schema):
    is_valid = Draft202012Validator(Draft202012Validator.META_SCHEMA).is_valid(schema)
    assert (
        "invalid-schema" not in harms(tool(inputSchema=schema | {"title": "x" * 3000}))
    ) == is_valid


def test_the_schemas_and_the_manual_have_the_table():
    folder = Path(schemas.__file__).parent
    plan, lock = (
        json.loads((folder / f"{n}.schema.json").read_bytes()) for n in ("plan", "manifest")
    )
    for rules in (plan["$defs"]["surface"]["properties"]["rules"], lock["$defs"]["rules"]):
        assert rules["properties"]["worksWith"]["items"]["enum"] == list(HOSTS)
    page = (Path(__file__).parents[2] / "docs/reference/hosts.md").read_text("utf-8")
    for code, row in TABLE.items():
        (line,) = re.findall(rf"(?m)^\| `{code}` \|.*", page)
        named = set(re.findall("`([a-z-]+)`", line.split("|")[3]))
        assert named == {host for host in HOSTS if row.effect_on(host)}


def test_a_broken_rule_is_hash_only_until_it_is_explained(project):
    project.show(a=[tool()])
    project.plan({"a": {"rules": {"worksWith": ["claude-code", "codex"]}}})
    project.approve().assert_outcomes(passed=1)
    project.show(
        a=[tool("secret_word", inputSchema=of(properties={"page[size]": TEXT})["inputSchema"])]
    )
    result = project.approve()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*the rule worksWith is broken: parameter-name in claude-code"])
    assert not re.search(r"secret_word|page\[", result.stdout.str())
    explained = " ".join(project.explain().replace("|", "").split())
    assert re.search(r"secret_word.{1,4}inputSchema.properties.page\[size]", explained)
    assert TABLE["parameter-name"].fix in explained
    project.plan({"a": {"rules": {"worksWith": ["codex"]}}})
    result = project.approve()
    result.assert_outcomes(passed=1)
    assert "parameter-name" in result.stdout.str()
    project.run().assert_outcomes(passed=1)


def test_the_rule_sees_the_text_before_it_is_normalized(project):
    project.show(a=[tool(description="Find." + "\n        a" * 500)])
    project.plan({"a": {"rules": {"worksWith": ["claude-code"]}}}, normalize={"dedent": True})
    project.approve().stdout.fnmatch_lines(["*description-too-long in claude-code"])
    assert "breaks the rule worksWith" in project.explain()


def test_max_bytes(project):
    size = len(json.dumps(tool(), separators=(",", ":")))
    project.show(a=[tool()])
    project.plan({"a": {"rules": {"maxBytes": size}}})
    project.approve().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)
    project.show(a=[tool("finds")])
    result = project.approve()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        [f"*maxBytes is broken: the tools have {size + 1} bytes, over {size}"]
    )
    project.plan({"a": {"rules": {"maxBytes": size + 1}}})
    project.approve().assert_outcomes(passed=1)
