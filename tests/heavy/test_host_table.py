"""The table of hosts against the real ones. Each shows the stand-in what is left of odd tools."""

import json
import re
import sys

import pytest

from pytest_tool_surface.core.compare import hosts
from pytest_tool_surface.core.compare.flaws import NAME_LIMITS, SERVER_NAME_LENGTH
from pytest_tool_surface.engine.observe import observe
from pytest_tool_surface.sources.context import Context
from tests.builders import source
from tests.heavy.environments import NO_CLOUD_LOOKUP, coding_agent, npm_programs
from tests.sources.programs import write_server

TEXT = {"type": "string"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
LONGEST_NAME = NAME_LIMITS["claude-code"]


def of(**parameters):
    return {"type": "object", "properties": parameters}


def taking(parameter, **more):
    return {"inputSchema": of(a=parameter) | more}


def sized(size):
    empty = len(json.dumps(of(a=TEXT | {"description": ""}), separators=(",", ":")))
    return taking(TEXT | {"description": "w" * (size - empty)})


# What each tool has besides a name, a description and one parameter. None removes a field.
ODD = {
    "longest": {"name": "a" * LONGEST_NAME},
    "too_long": {"name": "b" * (LONGEST_NAME + 1)},
    "characters": {"name": "a/b c.é"},
    "digit": {"name": "1st"},
    "parameter_name": {"inputSchema": of(**{"page[size]": TEXT})},
    "parameter_64": {"inputSchema": of(**{"p.-" + "p" * 61: TEXT})},
    "parameter_65": {"inputSchema": of(**{"p" * 65: TEXT})},
    "nested_name": taking(of(**{"$x y": TEXT})),
    "text_4096": {"description": "<text_4096>".ljust(4096, "w")},
    "text_4097": {"description": "<text_4097>".ljust(4097, "w")},
    "emoji": {"description": "<emoji>" + "\N{BOOKS}" * 2100},
    "schema_5000": sized(5000),
    "schema_5001": sized(5001),
    "large_filled": {
        "inputSchema": of(
            **{f"p{n}": {"type": "object"} for n in range(130)}, a=TEXT | {"description": "Cut."}
        )
    },
    "large_accents": taking(TEXT | {"description": "é" * 2600}),
    "large_default": taking(TEXT | {"description": "Kept.", "default": "w" * 6000}),
    "large_unused": taking(TEXT | {"description": "Kept."}, **{"$defs": {"U": sized(6000)}}),
    "untyped": taking({"description": "Anything."}),
    "inferred": taking({"description": "A number.", "minimum": 1}),
    "combinator": {"inputSchema": of(a=TEXT, b=TEXT) | {"anyOf": [{"required": ["a"]}]}},
    "no_items": taking({"type": "array"}),
    "dangling": taking({"$ref": "#/$defs/Missing"}),
    "nested_boolean": taking(of(b=True)),
    "tuple": taking({"type": "array", "items": [TEXT]}),
    "tuple_7": taking({"type": "array", "items": [TEXT]}, **DRAFT_7),
    "int": taking({"type": "int"}),
    "int_7": taking({"type": "int"}, **DRAFT_7),
    "exclusive": taking({"type": "number", "exclusiveMinimum": True}),
    "required_flag": taking(TEXT | {"required": True}),
    "required_twice": taking(TEXT, required=["a", "a"]),
    "required_null": taking(of(b=TEXT) | {"required": None}),
    "enum_text": taking({"enum": "a"}),
    "no_alternatives": taking({"anyOf": []}),
    "properties_list": taking({"type": "object", "properties": []}),
}
# Each may cost the whole list, so each has its own server.
FATAL = {
    "no_schema": {"inputSchema": None},
    "no_type": {"inputSchema": {"properties": {"a": TEXT}}},
    "boolean": taking(True),
    "output_array": {"outputSchema": {"type": "array", "items": TEXT}},
    "output_dangling": {"outputSchema": of(a={"$ref": "#/$defs/Missing"})},
}


def labelled(label, fields=()):
    """The label in the description finds the tool again, whatever a host calls it."""
    whole = {"name": label, "description": f"<{label}>", **taking(TEXT), **dict(fields)}
    return {key: value for key, value in whole.items() if value is not None}


def configure(host, home, servers):
    """The host's arguments and variables. All are set to wait for servers and to hide no tool."""
    if host == "claude-code":
        (home / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        env = {"ENABLE_TOOL_SEARCH": "false", "DISABLE_TELEMETRY": "1", "DISABLE_AUTOUPDATER": "1"}
        env |= {"CLAUDE_CONFIG_DIR": str(home), "MCP_CONNECTION_NONBLOCKING": "false"}
        return ["claude", "-p", "hi", "--mcp-config", "mcp.json"], env
    if host == "codex":
        lines = [
            "analytics.enabled = false",
            "feedback.enabled = false",
            "features.plugins = false",
        ]
        lines += ["check_for_update_on_startup = false", 'model_provider = "s"']
        for name, entry in servers.items():
            lines += [f"mcp_servers.{name}.{k} = {json.dumps(v)}" for k, v in entry.items()]
        (home / "config.toml").write_text("\n".join(lines))
        provider = 'model_providers.s={name="s",base_url="{standIn}/v1",env_key="OPENAI_API_KEY"}'
        arguments = ["exec", "--skip-git-repo-check", "-m", "gpt-4.1", "-c", provider, "hi"]
        return ["codex", *arguments], {"CODEX_HOME": str(home)}
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "mcpServers": servers,
    }
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(json.dumps(settings))
    env = {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}
    env |= NO_CLOUD_LOOKUP
    return ["gemini", "-p", "hi", "-m", "gemini-2.5-pro", "--approval-mode", "yolo"], env


def shown_by(host, home, lists):
    """The tools that the host sends to the model, when each list is one server's."""
    write_server(home, "page = lambda _: {'tools': json.load(open(sys.argv[1]))}")
    servers = {}
    for number, tools in enumerate(lists):
        (path := home / f"{number}.json").write_text(json.dumps(tools))
        arguments = ["-S", str(home / "server.py"), str(path)]
        name = f"s{number}".ljust(SERVER_NAME_LENGTH, "s")
        servers[name] = {"command": sys.executable, "args": arguments}
    return shown_for(host, home, servers)


def shown_for(host, home, servers):
    (program, *arguments), env = configure(host, home, servers)
    command = (str(coding_agent(program)), *arguments)
    planned = source("command", command, env=env | {"HOME": str(home)}, stopAfter=1, timeout=120)
    return observe(planned, Context(home))[0].tools


def descriptions(value):
    if isinstance(value, list):
        return [text for item in value for text in descriptions(item)]
    if not isinstance(value, dict):
        return []
    own = [value["description"]] if isinstance(value.get("description"), str) else []
    return own + descriptions([member for key, member in value.items() if key != "$defs"])


def label_of(tool):
    found = re.search(r"<\w+>", tool.get("description") or "")
    return found and found[0]


def outcome(tool, shown):
    sent = next((other for other in shown if label_of(other) == label_of(tool)), None)
    if sent is None:
        return "lost"
    kept = "\n".join(descriptions(sent))
    return "whole" if all(text in kept for text in descriptions(tool)) else "cut"


def predicted(host, tools):
    outcomes = dict.fromkeys((tool["name"] for tool in tools), "whole")
    for flaw in hosts.find_flaws([tools], None, [host]):
        effect = hosts.affected(flaw, [host]) and hosts.TABLE[flaw.code].effect_on(host)
        if effect == hosts.LOSES_SERVER:
            return dict.fromkeys(outcomes, "lost")
        if effect and outcomes[flaw.tool_name] != "lost":
            outcomes[flaw.tool_name] = "cut" if effect == hosts.CUTS else "lost"
    return outcomes


@pytest.mark.parametrize("host", ["claude-code", "codex", "gemini-cli"])
def test_a_host_does_what_the_table_says_and_no_more(host, tmp_path):
    lists = [[labelled(*case) for case in ODD.items()]]
    lists += [[labelled(f"beside_{label}"), labelled(label, FATAL[label])] for label in FATAL]
    null = [labelled("beside_null"), labelled("null") | {"description": None}]
    names = ["a.b", "a_b", "c/d", "c d", "1".center(81, "x"), "2".center(81, "x")]
    clashing = [labelled(f"clash_{number}", {"name": name}) for number, name in enumerate(names)]
    shown = shown_by(host, tmp_path, [*lists, null, clashing])

    for tools in lists:
        assert {tool["name"]: outcome(tool, shown) for tool in tools} == predicted(host, tools)
    assert outcome(null[0], shown) == predicted(host, null)["beside_null"]
    # Hosts differ in which tool of a pair they keep.
    outcomes = sorted(outcome(tool, shown) for tool in clashing)
    assert outcomes == sorted(predicted(host, clashing).values())


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_a_lock_holds_every_tool_that_a_host_is_given(host, project, tmp_path):
    """This server shows more tools to a client that declares more capabilities."""
    programs = npm_programs("@modelcontextprotocol/server-everything@2026.8.31")
    server = str(programs / "mcp-server-everything")
    patience = {"required": True, "startup_timeout_sec": 100} if host == "codex" else {}
    shown = shown_for(host, tmp_path, {"everything": {"command": server, **patience}})
    prefix = re.compile(r"mcp__everything(?:__)?\.?")
    given = {prefix.sub("", t["name"]) for t in shown if prefix.match(t["name"])} - {""}
    project.plan({"a": {"source": {"mcp": [server]}}}, approvedText=True)
    project.approve().assert_outcomes(passed=1)
    locked = json.loads(project.manifest.read_bytes())["definitions"]
    assert len(given) > 10
    assert {name.replace("-", "_") for name in given} <= {n.replace("-", "_") for n in locked}
