"""Where a request can hold tools, refer to them, or hide a credential among them."""

import json

import pytest

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.sources.saved.reader import observe_values
from tests.builders import drift, tool
from tests.sources.programs import MARKER, fault_of, names

FIND, SEND = tool(), tool("send")
PROMPT_ARN = f"arn:aws:bedrock:us-east-1:123456789012:prompt/{MARKER}:1"


def observe(**fields):
    return observe_values([{"model": "m", "tools": [FIND], **fields}])


def blocks(*content):
    return {"messages": [{"role": "system", "content": list(content)}]}


def addition(definition):
    return {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": definition}}


def update(**change):
    return {"input": [{"type": "configuration_update", "tools": change}]}


PLACES = {
    "tool_addition": lambda each: blocks(addition(each)),
    "compaction": lambda each: blocks({"type": "compaction", "tool_changes": [addition(each)]}),
    "add": lambda each: update(add=[{"definition": each}]),
    "replace": lambda each: update(replace=[{"reference": {"name": "find"}}, {"definition": each}]),
    "search": lambda each: {"input": [{"type": "tool_search_output", "tools": [each]}]},
    "message": lambda each: {"messages": [{"role": "system", "tools": [each]}]},
}


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_a_tool_in_the_conversation_is_added_repeated_or_redefined(place):
    assert observe(**place(SEND)).tools == (FIND, SEND)
    assert observe(**place(FIND)).tools == (FIND,)
    assert fault_of(observe, **place(tool(description=MARKER))).code == "unstable-observation"


def test_a_deferred_tool_may_be_loaded_without_its_mark():
    deferred = {**FIND, "defer_loading": True}
    assert observe(tools=[deferred], **PLACES["search"](FIND)).tools == (deferred,)
    changed = PLACES["search"](tool(description=MARKER))
    assert fault_of(observe, tools=[deferred], **changed).code == "unstable-observation"


def test_a_function_may_lack_its_type():
    function = {"function": {"name": "find", "parameters": {}}}
    assert observe(tools=[function]) == observe(tools=[{"type": "function", **function}])


def test_references_and_calls_define_nothing():
    send, named = {"type": "function", "name": "send"}, {"type": "tool_reference", "name": "send"}
    for fields in (
        update(add=[{"reference": send}], remove=[send]),
        blocks({"type": "tool_addition", "tool": named}, {"type": "tool_removal", "tool": named}),
        blocks({"type": "tool_use", "input": {"tools": [SEND]}}),
    ):
        assert observe(**fields).tools == (FIND,)


@pytest.mark.parametrize(
    "fields",
    [
        blocks({"type": "tool_addition", "tool": {"type": MARKER}}),
        blocks({"type": "tool_addition", "tool": MARKER}),
        blocks({"type": "mcp_tool_listing", "tools": [SEND]}),
        update(merge=[SEND]),
        update(remove=MARKER),
        blocks({"type": "tool_removal", "tool": {}}),
        blocks({"type": f"tool_{MARKER}", "name": "send"}),
        blocks({"type": MARKER, "definition": SEND}),
    ],
)
def test_an_unreadable_change_of_tools_fails(fields):
    assert fault_of(observe, **fields).code == "invalid-observation"


def test_a_listed_tool_is_distinct_from_a_function_of_its_name():
    listing = {"type": "mcp_list_tools", "server_label": "shop", "tools": [FIND]}
    assert names(observe(input=[listing, listing])) == [FIND["name"], f"shop.{FIND['name']}"]


def test_skills_are_locked_and_their_container_is_not():
    def skilled(container, version):
        skills = [{"type": "custom", "skill_id": "s", "version": version}]
        return observe(container={"id": container, "skills": skills}).tools

    assert drift(skilled("a", "1"), skilled("b", "1")) == {}
    assert drift(skilled("a", "1"), skilled("a", "2")) == {"other-fields-changed": 1}
    assert observe(container={"id": "a"}, multi_agent={"enabled": False}).tools == (FIND,)


def test_a_switch_in_another_part_of_the_request():
    assert names(observe(extra_body={"web_search_options": {}}))[1:] == ["<web_search_options>"]


@pytest.mark.parametrize(
    "fields",
    [
        {"prompt": {"id": MARKER}},
        {"modelId": PROMPT_ARN},
        {"cachedContent": MARKER},
        {"config": {"cached_content": MARKER}},
    ],
)
def test_a_saved_request_whose_tools_the_provider_holds(fields):
    assert "the provider holds" in fault_of(observe, **fields).message


@pytest.mark.parametrize("key", ["requestMetadata", "labels"])
def test_a_tag_may_be_named_tools(key):
    assert observe(**{key: {"tools": "v2"}}).tools == (FIND,)


def test_only_the_value_of_a_containers_secret_is_left_out():
    def shell(domain, value):
        policy = {"domain_secrets": [{"domain": domain, "name": "KEY", "value": value}]}
        return observe(tools=[{"type": "shell", "environment": {"network_policy": policy}}]).tools

    assert MARKER not in json.dumps(shell("a", MARKER))
    assert drift(shell("a", "1"), shell("b", "1")) == {"other-fields-changed": 1}


def test_what_only_looks_like_a_credential_stays_locked():
    schema = {"properties": {"api_key": {}, "domain_secrets": {"default": [{"value": "a"}]}}}
    function, unset = {"name": "shell", "parameters": schema}, {"api_key": None}
    first, second = observe(tools=[function, {"exa_ai_search": unset}]).tools
    assert (first["inputSchema"], second["settings"]) == (schema, unset)


def test_a_saved_line_that_refers_to_a_cache_fails_the_whole_file():
    with pytest.raises(SourceError, match="cached content"):
        observe_values([{"tools": [FIND]}, {"contents": [], "cachedContent": "c"}])


@pytest.mark.parametrize(
    "fields",
    [
        {"system": "Be brief."},
        {"system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "x"}}]},
        {"system": [{"guardContent": {"text": {"text": "Be brief."}}}]},
        {"instructions": "Be brief."},
        {
            "input": [
                {"role": "developer", "content": [{"type": "input_text", "text": "Be brief."}]}
            ]
        },
        {
            "messages": [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": "a"},
            ]
        },
        {"systemInstruction": {"role": "user", "parts": [{"text": "Be brief."}]}},
        {"system_instruction": "Be brief."},
        {"config": {"system_instruction": ["Be brief."]}},
        {"preamble": "Be brief.", "message": "a"},
        {"chat_history": [{"role": "SYSTEM", "message": "Be brief."}]},
    ],
)
def test_the_system_prompt_is_locked_only_on_request(fields):
    body = {"model": "m", "tools": [FIND], **fields}
    assert observe_values([body], include_prompt=True).instructions == "Be brief."
    assert observe_values([body]).instructions is None


def test_distinct_prompts_count_once_in_any_order_with_or_without_tools():
    agent, guard = (
        {"model": "m", "system": "One.", "tools": [FIND]},
        {"model": "m", "system": "Two."},
    )
    text = observe_values([agent, guard, agent], include_prompt=True).instructions
    assert (text.count("One."), text.count("Two.")) == (1, 1)
    assert observe_values([guard, agent], include_prompt=True).instructions == text


@pytest.mark.parametrize(
    "fields",
    [
        {"model": f"@preset/{MARKER}"},
        {"model": f"a/b@preset/{MARKER}"},
        {"models": ["a/b", f"@preset/{MARKER}"]},
        {"preset": MARKER},
        {"extra_body": {"preset": MARKER}},
    ],
)
def test_a_preset_fails_unless_the_plan_allows_it(fields):
    assert "allowPresets" in fault_of(observe, **fields).message
    body = {"model": "m", "tools": [FIND], **fields}
    assert observe_values([body], allow_presets=True).tools == (FIND,)


def test_groqs_built_in_tools_are_one_entry():
    def compound(*enabled, key=MARKER):
        settings = {"enabled_tools": list(enabled), "wolfram_settings": {"authorization": key}}
        return observe(compound_custom={"tools": settings}).tools

    assert compound("a")[1]["name"] == "<compound_custom>"
    assert compound("a") == compound("a", key="rotated")
    assert drift(compound("a"), compound("a", "b")) == {"other-fields-changed": 1}


@pytest.mark.parametrize(
    "entry",
    [
        lambda key: {"type": "mcp", "server_url": f"https://host/mcp?a=1&api_key={key}"},
        lambda key: {"type": "mcp", "server_url": f"https://ada:{key}@host/mcp"},
        lambda key: {"type": "mcp", "extra_headers": {"X-Key": key}},
        lambda key: {"type": "mcp_server", "name": "shop", "headers": {"X-Key": key}},
        lambda key: {"type": "connector", "authorization": {"type": "api-key", "value": key}},
        lambda key: {"type": "connector", "connector": {"authorization": {"value": key}}},
        lambda key: {"mcpServers": [{"transport": {"url": f"https://host/?token={key}"}}]},
        lambda key: {"retrieval": {"externalApi": {"apiKeyConfig": {"apiKeyString": key}}}},
    ],
)
def test_a_hosted_tools_key_is_neither_kept_nor_locked(entry):
    first, rotated = (observe(tools=[entry(f"x7Kq2x7K{number}")]).tools for number in (1, 2))
    assert first == rotated and "x7K" not in json.dumps(first)


def test_a_random_part_of_a_hosted_url_is_locked_by_its_digest():
    def hosted(part):
        return observe(tools=[{"type": "mcp", "server_url": f"https://host/s/{part}/mcp"}]).tools

    assert "x7K" not in json.dumps(hosted("x7Kq2" * 6))
    assert drift(hosted("x7Kq2" * 6), hosted("x7Kq3" * 6)) == {"other-fields-changed": 1}


def test_a_hosted_tools_parameter_may_be_named_headers():
    schema = {"properties": {"headers": {}, "authorization": {}}}
    (found,) = observe(tools=[{"type": "tool_search", "parameters": schema}]).tools
    assert found["inputSchema"] == schema


def hosted_with(headers):
    return observe(tools=[{"type": "mcp", "server_label": "shop", "headers": headers}]).tools


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("X-MCP-Readonly", "true", "false"),
        ("X-MCP-Toolsets", "issues,pull_requests", "all"),
        ("X-Auth-Role", "reader", "owner"),
        ("X-Api-Version", "2026-03-01", "2026-04-01"),
        ("X-Project-Key", "SHOP", "BANK"),
        ("X-Tenant", "x7Kq2x7K1", "x7Kq2x7K2"),
    ],
)
def test_a_header_that_is_no_credential_is_locked(name, before, after):
    locked = hosted_with({name: before})
    for other in ({name: after}, {}):
        assert drift(locked, hosted_with(other)) == {"other-fields-changed": 1}
    assert hosted_with([{"name": name.upper(), "value": before}]) == locked
    assert "x7K" not in json.dumps(locked) and "SHOP" not in json.dumps(locked)


@pytest.mark.parametrize(
    "headers",
    [
        *({name: "plain"} for name in ("Authorization", "Cookie", "X-Api-Key", "X-GitHub-PAT")),
        *(
            {name: "plain"}
            for name in ("CF-Access-Client-Secret", "X-Db-Password", "Private-Token")
        ),
        {"X-Upstream": "Bearer plain"},
        {"X-Upstream": "ghp_" + "x7Kq2" * 7},
        {"traceparent": "00-4bf9-00f0-01", "X-Request-Id": "7"},
        None,
    ],
)
def test_credentials_and_tracing_headers_leave_no_trace(headers):
    assert hosted_with(headers) == ({"name": "<mcp:shop>", "type": "mcp", "server_label": "shop"},)


def test_a_url_in_a_header_loses_its_password():
    assert MARKER not in json.dumps(hosted_with({"X-Database": f"postgres://ada:{MARKER}@db/shop"}))
    assert "not a map" in fault_of(hosted_with, [MARKER]).message
