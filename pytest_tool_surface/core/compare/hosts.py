"""The table of what hosts and providers drop, cut or reject.

The rule `worksWith` and the warnings both read it. docs/reference/hosts.md has the same rows, and
a heavy test holds them against the real Claude Code, Codex and Gemini CLI.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from pytest_tool_surface.core.compare import flaws
from pytest_tool_surface.core.compare.flaws import Flaw
from pytest_tool_surface.core.pointers import Path
from pytest_tool_surface.core.surface.model import Surface
from pytest_tool_surface.core.surface.observation import Tool

HOSTS = {
    "claude-code": "Claude Code",
    "codex": "Codex",
    "gemini-cli": "Gemini CLI",
    "opencode": "opencode",
    "cursor": "Cursor",
    "vscode": "VS Code",
    "openai": "OpenAI",
    "anthropic": "Anthropic",
    "gemini": "Gemini",
    "bedrock": "Amazon Bedrock",
}
PROVIDERS = ("openai", "anthropic", "gemini", "bedrock")

LOSES_TOOL = "would lose the tool"
LOSES_SERVER = "would lose the whole server"
REJECTS = "would reject the request"
CUTS = "would cut text that the model needs"


class Row(NamedTuple):
    code: str
    cause: str
    effects: Mapping[str, str]  # The hosts on which it has each effect, between spaces.
    fix: str
    source: str = ""  # For the hosts that were not run. The manual gives the others' versions.

    def effect_on(self, host: str) -> str | None:
        return next((what for what, hosts in self.effects.items() if host in hosts.split()), None)


def _limits(limits: Mapping[str, int]) -> str:
    return ", ".join(f"{limit} for {HOSTS[host]}" for host, limit in limits.items())


_NAMES = "openai 3.77.0, google-genai 3.12.0, botocore 1.45.11, home-assistant/core#147760"
_VS_CODE = "toolSchemaNormalizer.ts of vscode-copilot-chat"
_ROWS = (
    Row(
        "no-input-schema",
        "A tool has no input schema",
        {LOSES_SERVER: "codex gemini-cli opencode", LOSES_TOOL: "claude-code"},
        'Give it {"type": "object"}.',
    ),
    Row(
        "input-not-object",
        "The input schema lacks the type object at its top level",
        {LOSES_SERVER: "gemini-cli opencode", LOSES_TOOL: "claude-code", REJECTS: "openai bedrock"},
        'Add "type": "object".',
        "langchain-ai/langchainjs#9804, botocore 1.45.11",
    ),
    Row(
        "output-not-object",
        "The output schema lacks the type object at its top level",
        {LOSES_SERVER: "gemini-cli"},
        "Wrap the result in an object, or remove the output schema.",
    ),
    Row(
        "null-description",
        "The description is null",
        {LOSES_SERVER: "gemini-cli opencode"},
        "Write one, or leave the key out.",
    ),
    Row(
        "boolean-parameter",
        "A parameter's schema is true or false",
        {LOSES_SERVER: "gemini-cli opencode"},
        "Give the parameter a type.",
    ),
    Row(
        "invalid-schema",
        "A schema is not valid JSON Schema 2020-12",
        {LOSES_TOOL: "claude-code codex", REJECTS: "vscode anthropic"},
        "Correct the keyword, or generate 2020-12 schemas: a tuple needs prefixItems, not items.",
        f"anomalyco/opencode#2082, {_VS_CODE}",
    ),
    Row(
        "parameter-name",
        "A parameter's name is too long or has unusual characters",
        {LOSES_TOOL: "claude-code", REJECTS: "anthropic"},
        "Use at most 64 ASCII letters, digits, underscores, dots and hyphens.",
        "the pattern that Claude Code 2.1.358 enforces for the API",
    ),
    Row(
        "top-level-combinator",
        "The input schema has oneOf, anyOf, allOf, enum or not at its top level",
        {REJECTS: "openai anthropic", CUTS: "vscode"},
        "Move the alternatives into a parameter.",
        f"langchain-ai/langchainjs#9804, anthropics/claude-code#40075, {_VS_CODE}",
    ),
    Row(
        "array-without-items",
        "The input schema has an array without items",
        {REJECTS: "vscode openai gemini"},
        "Give the array an items schema.",
        f"spacelift-io/spacectl#402, NousResearch/hermes-agent#69924, {_VS_CODE}",
    ),
    Row(
        "name-too-long",
        "The name is too long",
        {LOSES_TOOL: "claude-code cursor", REJECTS: "openai anthropic gemini bedrock"},
        f"Shorten it. The limits are {_limits(flaws.NAME_LIMITS)}.",
        f"{_NAMES}, awslabs/mcp#1283",
    ),
    Row(
        "name-characters",
        "The name has unusual characters",
        {REJECTS: "openai anthropic gemini bedrock"},
        "Use only ASCII letters, digits, underscores and hyphens.",
        _NAMES,
    ),
    Row(
        "name-start",
        "The name starts with a digit or a punctuation mark",
        {REJECTS: "gemini"},
        "Start it with a letter or an underscore.",
        "google-genai 3.12.0",
    ),
    Row(
        "name-clash",
        "Two names become the same when a host rewrites them",
        {LOSES_TOOL: "claude-code gemini-cli opencode"},
        "Make them differ in a letter near their start or end.",
    ),
    Row(
        "too-many-tools",
        "There are too many tools",
        {REJECTS: "vscode openai gemini"},
        f"Offer fewer at a time. The limits are {_limits(flaws.TOOL_LIMITS)}.",
        "microsoft/vscode#255585, zed-industries/zed#42393, google-genai 3.12.0",
    ),
    Row(
        "empty-description",
        "The description is empty",
        {REJECTS: "bedrock"},
        "Write one.",
        "botocore 1.45.11",
    ),
    Row(
        "description-too-long",
        f"The description is longer than {flaws.TEXT_LIMIT:,} characters",
        {CUTS: "claude-code"},
        "Shorten it, or move details into the parameters' descriptions.",
    ),
    Row(
        "instructions-too-long",
        f"The instructions are longer than {flaws.TEXT_LIMIT:,} characters",
        {CUTS: "claude-code"},
        "Shorten them.",
    ),
    Row(
        "schema-too-large",
        f"The input schema is larger than {flaws.SCHEMA_LIMIT:,} bytes",
        {CUTS: "codex"},
        "Shorten the parameters' descriptions, or split the tool.",
    ),
    Row(
        "untyped-parameter",
        "A parameter has a description and no type",
        {CUTS: "codex"},
        "Give it a type, or a list of types.",
    ),
    Row("dangling-ref", "A $ref points to nothing", {}, "Add the definition, or correct the $ref."),
    Row("removed-tool-named", "Text still names a tool that was removed", {}, "Update the text."),
)
TABLE = {row.code: row for row in _ROWS}

_WORD = re.compile(r"`[\w.-]+`|[\w-]+(?:\.[\w-]+)*")
_NO_PLAIN_WORD = re.compile(r"[_.-]|[a-z][A-Z]")


class SurfaceWarning(NamedTuple):
    message: str  # The cause, who it affects and its effect. It holds no tool text.
    places: tuple[tuple[str, str], ...] = ()  # Each tool's name, and the place in it or "".
    fix: str = ""


def affected(flaw: Flaw, hosts: Collection[str]) -> list[str]:
    """Those of `hosts` that it harms."""
    row, only = TABLE[flaw.code], HOSTS if flaw.only is None else flaw.only
    return [host for host in HOSTS if host in hosts and host in only and row.effect_on(host)]


def find_flaws(
    lists: Iterable[Sequence[Tool]], instructions: str | None, hosts: Collection[str]
) -> list[Flaw]:
    """All of them, whomever they harm. If `hosts` has an MCP host, the tools must be MCP's."""
    is_mcp = not set(hosts) <= set(PROVIDERS)
    found: list[Flaw] = []
    distinct: dict[int, Tool] = {}
    for tools in lists:
        found += flaws.list_flaws(tools)
        distinct |= {id(tool): tool for tool in tools}
    for tool in distinct.values():
        found += flaws.tool_flaws(tool, is_mcp=is_mcp)
    if instructions and flaws.is_too_long(instructions):
        found.append(Flaw("instructions-too-long", None))
    return found


def surface_warnings(surface: Surface, old: Surface | None = None) -> list[SurfaceWarning]:
    """About the known definitions of any list, grouped by cause, the gravest first."""
    hosts = _audience(surface, old)
    lists = [[entry.definition for entry in tools if entry.definition] for tools in surface.lists]
    found = find_flaws(lists, surface.text_values.get("instructions"), hosts)
    harmed, places = defaultdict[str, set[str]](set), defaultdict[str, list[tuple[str, str]]](list)
    for flaw in found:
        concerned = affected(flaw, hosts)
        if concerned or flaw.code in ("invalid-schema", "dangling-ref"):
            harmed[flaw.code].update(concerned)
            if flaw.tool_name:
                places[flaw.code].append((flaw.tool_name, ".".join(map(str, flaw.path))))
    if stale := list(_removed_names(surface, old)) if old else []:
        harmed["removed-tool-named"], places["removed-tool-named"] = set(), stale
    return [
        SurfaceWarning(_message(row, harmed[code]), tuple(dict.fromkeys(places[code])), row.fix)
        for code, row in TABLE.items()
        if code in harmed
    ]


class NewHarms:
    """Why a host that took the old surface would lose or reject a tool of the new one."""

    def __init__(self, old: Surface, new: Surface) -> None:
        self._old, self._hosts = old, _audience(new, old)
        self._old_names = {entry.name for entry in old.tools}

    def of(self, tool: Tool) -> Iterator[tuple[str, Path]]:
        """A new tool is not blamed for a cause that any old tool had."""
        name = tool["name"] if tool["name"] in self._old_names else None
        for flaw in find_flaws([[tool]], None, self._hosts):
            row = TABLE[flaw.code]
            harmed = [host for host in affected(flaw, self._hosts) if row.effect_on(host) != CUTS]
            if harmed and (flaw.code, name) not in self._old_causes:
                yield _message(row, harmed), flaw.path

    @cached_property
    def _old_causes(self) -> set[tuple[str, str | None]]:
        found = find_flaws([self._old.definitions], None, self._hosts)
        return {(flaw.code, name) for flaw in found for name in (flaw.tool_name, None)}


def _audience(surface: Surface, old: Surface | None) -> Collection[str]:
    """What an agent sends to its model passes through no MCP host, unless a rule says so."""
    kind = surface.policy.source.get("kind")
    is_prompt = "systemPrompt" in surface.policy.source.get("include", ())
    # A list that had MCP's form and loses a schema has not become a request.
    may_be_mcp = _may_be_mcp(surface) or (old and old.definitions and _may_be_mcp(old))
    is_request = is_prompt or kind in ("command", "dsh") or not may_be_mcp
    sides = [side.policy.rules.get("worksWith", ()) for side in (surface, old) if side]
    return set(PROVIDERS if is_request and kind != "mcp" else HOSTS).union(*sides)


def _may_be_mcp(surface: Surface) -> bool:
    """A file or a fixture can hold either form, and only providers have these."""
    return not any(
        "type" in tool
        or "strict" in tool
        or not isinstance(schema := tool.get("inputSchema"), dict)
        or schema.get("type") == "OBJECT"
        for tool in surface.definitions
    )


def _message(row: Row, harmed: Collection[str]) -> str:
    clauses = []
    for effect, hosts in row.effects.items():
        if names := [HOSTS[host] for host in hosts.split() if host in harmed]:
            listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
            clauses.append(f"{listed} {effect}")
    return f"{row.cause} ({row.code})" + (f": {'; '.join(clauses)}." if clauses else ".")


def _removed_names(surface: Surface, old: Surface) -> Iterator[tuple[str, str]]:
    """A name such as `search` is also a word, and so counts only in backquotes."""
    if not all(entry.name for entry in surface.tools):
        return
    removed = {entry.name for entry in old.tools} - {entry.name for entry in surface.tools}
    spellings = {f"`{name}`": name for name in removed if name}
    spellings |= {name: name for name in removed if name and _NO_PLAIN_WORD.search(name)}
    if not spellings:
        return
    texts = {"name": "<instructions>", "description": surface.text_values.get("instructions")}
    for tool in (*surface.definitions, texts):
        descriptions, others = _strings(tool)
        named = {spellings.get(word) for word in _WORD.findall("\n".join(descriptions))}
        # A tool that took over the removed one often has that name as a value or a parameter.
        for name in sorted(filter(None, named - others)):
            yield str(tool["name"]), f"names {name}"


def _strings(tool: Tool) -> tuple[list[str], set[str]]:
    """Every description at any depth, and every other text and key."""
    descriptions, others = list[str](), set[str]()
    pending: list[Any] = [tool]
    for value in pending:
        if type(value) is dict:
            others.update(value)
            if type(value.get("description")) is str:
                descriptions.append(value["description"])
            pending += value.values()
        elif type(value) is list:
            pending += value
        elif type(value) is str:
            others.add(value)
    return descriptions, others
