"""Finding what some host or provider would not take. `hosts` says who that is, and what they do.

Every approval runs this on every tool, so a schema is read in one pass and without jsonschema.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from pytest_tool_surface.core.canonical import compact
from pytest_tool_surface.core.pointers import Path, follow_reference
from pytest_tool_surface.core.surface.observation import Tool

# A host puts the user's name for the server before a tool's, and we cannot know that name.
SERVER_NAME_LENGTH = 12
NAME_LIMITS = {
    "cursor": 60 - SERVER_NAME_LENGTH,
    "openai": 64,
    "bedrock": 64,
    "claude-code": 128 - len("mcp____") - SERVER_NAME_LENGTH,
    "anthropic": 128,
    "gemini": 128,
}
TOOL_LIMITS = {"vscode": 128, "openai": 128, "gemini": 512}
TEXT_LIMIT = 4096  # In UTF-16 code units, as JavaScript counts.
SCHEMA_LIMIT = 5000  # In bytes, once Codex has removed the keywords that it does not use.

_UNUSUAL = re.compile(r"[^A-Za-z0-9_-]")
_UNUSUAL_TO_GEMINI = re.compile(r"[^A-Za-z0-9_.:-]")
_PARAMETER_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_COMBINATORS = ("oneOf", "anyOf", "allOf", "one_of", "any_of", "all_of")
_TYPES = ("string", "object", "integer", "number", "boolean", "array", "null")
_MAPS = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_LISTS = {*_COMBINATORS, "prefixItems"}
_HOLDERS = {
    *(*_MAPS, *_LISTS, "items", "additionalProperties", "not", "if", "then", "else", "contains"),
    *("propertyNames", "unevaluatedItems", "unevaluatedProperties"),
}
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_COUNTS = [f"{end}{of}" for end in ("min", "max") for of in ("Length", "Items", "Properties")]
_KEPT_BY_CODEX = {
    *("type", "description", "enum", "const", "required", "minItems", "$ref", "properties"),
    *("items", "additionalProperties", "anyOf", "oneOf", "allOf"),
}
# Codex infers a type from any of these.
_TYPED = {*_KEPT_BY_CODEX, *_BOUNDS, "format", "prefixItems"} - {"description", "minItems"}


class Flaw(NamedTuple):
    code: str
    tool_name: str | None  # None if it is about the whole list or the instructions.
    path: Path = ()
    only: tuple[str, ...] | None = None  # If just some of the hosts in its row are affected.


def _is_names(value: Any) -> bool:
    is_texts = type(value) is list and all(type(name) is str for name in value)
    return is_texts and len(set(value)) == len(value)


def _is_type(value: Any) -> bool:
    return value in _TYPES or (_is_names(value) and bool(value) and set(value) <= set(_TYPES))


def _is_schema(value: Any) -> bool:
    return type(value) in (dict, bool)


# What draft 2020-12 allows under each keyword.
_VALID: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(_HOLDERS, _is_schema),
    **dict.fromkeys(_MAPS, lambda v: type(v) is dict and all(map(_is_schema, v.values()))),
    **dict.fromkeys(_LISTS, lambda v: type(v) is list and bool(v) and all(map(_is_schema, v))),
    **dict.fromkeys(_BOUNDS, lambda v: type(v) in (int, float)),
    **dict.fromkeys(_COUNTS, lambda v: type(v) in (int, float) and v >= 0 and v % 1 == 0),
    **dict.fromkeys(
        ("description", "title", "format", "pattern", "$ref"), lambda v: type(v) is str
    ),
    **dict.fromkeys(("enum", "examples"), lambda v: type(v) is list),
    **dict.fromkeys(("uniqueItems", "deprecated", "readOnly"), lambda v: type(v) is bool),
    "type": _is_type,
    "required": _is_names,
}


def list_flaws(tools: Sequence[Tool]) -> Iterator[Flaw]:
    # The members of a namespace or of a hosted server are not entries of the request's list.
    names = [tool["name"] for tool in tools if not _namespace(tool)]
    if over := _exceeded(TOOL_LIMITS, len(names)):
        yield Flaw("too-many-tools", None, only=over)
    for hosts, rename in (
        (("claude-code", "opencode"), lambda name: _UNUSUAL.sub("_", name)),
        (("gemini-cli",), _name_in_gemini_cli),
    ):
        first: dict[str, str] = {}
        for name in names:
            if first.setdefault(rename(name), name) != name:
                yield Flaw("name-clash", name, ("name",), hosts)


def tool_flaws(tool: Tool, *, is_mcp: bool) -> Iterator[Flaw]:
    """A provider's own form of a tool needs no schema, and Gemini's has a dialect of its own."""
    name, description, schema = tool["name"], tool.get("description", " "), tool.get("inputSchema")
    if name.startswith("<") and name.endswith(">") and ("type" in tool or "settings" in tool):
        return  # The provider's own tool, which we named.
    yield from _name_flaws(name, name.removeprefix(_namespace(tool)))
    if description == "":
        yield Flaw("empty-description", name, ("description",))
    elif type(description) is not str:
        yield from [Flaw("null-description", name, ("description",))] if is_mcp else ()
    elif is_too_long(description):
        yield Flaw("description-too-long", name, ("description",))
    if type(schema) is not dict:
        yield from [Flaw("no-input-schema", name)] if is_mcp else ()
        return
    is_dialect = not is_mcp and (not schema or schema.get("type") == "OBJECT")
    for flaw in _input_flaws(name, schema):
        if not (is_dialect and flaw.code in ("input-not-object", "invalid-schema")):
            yield flaw
    if type(output := tool.get("outputSchema")) is dict and not is_dialect:
        if output.get("type") != "object":
            yield Flaw("output-not-object", name, ("outputSchema",))
        yield from _schema_flaws(name, output, "outputSchema")


def is_too_long(text: str) -> bool:
    return len(text.encode("utf-16-le", "surrogatepass")) > 2 * TEXT_LIMIT


def _namespace(tool: Tool) -> str:
    """The prefix that we added to the name of a tool in a namespace, or nothing."""
    prefix = f"{tool['namespace']}." if "namespace" in tool else ""
    return prefix if tool["name"].startswith(prefix) else ""


def _exceeded(limits: dict[str, int], size: int) -> tuple[str, ...]:
    return tuple(host for host, limit in limits.items() if size > limit)


def _name_in_gemini_cli(name: str) -> str:
    whole = f"mcp_{'s' * SERVER_NAME_LENGTH}_{_UNUSUAL_TO_GEMINI.sub('_', name)}"
    return whole if len(whole) < 64 else f"{whole[:30]}...{whole[-30:]}"


def _name_flaws(name: str, own_name: str) -> Iterator[Flaw]:
    if over := _exceeded(NAME_LIMITS, len(own_name)):
        yield Flaw("name-too-long", name, ("name",), over)
    if _UNUSUAL.search(own_name):
        only = None if _UNUSUAL_TO_GEMINI.search(own_name) else ("openai", "anthropic", "bedrock")
        yield Flaw("name-characters", name, ("name",), only)
    if own_name.startswith(tuple("0123456789-.:")):
        yield Flaw("name-start", name, ("name",))


def _input_flaws(name: str, schema: dict[str, Any]) -> Iterator[Flaw]:
    if schema.get("type") != "object":
        yield Flaw("input-not-object", name, ("inputSchema",))
    for keyword in (*_COMBINATORS, "enum", "not"):
        if schema.get(keyword) is not None:
            only = None if keyword in _COMBINATORS else ("openai",)
            yield Flaw("top-level-combinator", name, ("inputSchema", keyword), only)
    properties = schema.get("properties")
    for key, parameter in properties.items() if type(properties) is dict else ():
        if not _PARAMETER_NAME.fullmatch(key):
            yield Flaw("parameter-name", name, ("inputSchema", "properties", key))
        if type(parameter) is bool:
            yield Flaw("boolean-parameter", name, ("inputSchema", "properties", key))
    yield from _schema_flaws(name, schema, "inputSchema")
    # The first test is only a shortcut: `repr` is quick, and is seldom shorter than the JSON.
    is_large = len(repr(schema).encode(errors="replace")) > SCHEMA_LIMIT / 2
    if is_large and _size_in_codex(schema) > SCHEMA_LIMIT:
        described = any("description" in part for _, part in _subschemas(schema, ()))
        if described or any(path.count("properties") > 3 for path, _ in _subschemas(schema, ())):
            yield Flaw("schema-too-large", name, ("inputSchema",))


def _schema_flaws(name: str, root: dict[str, Any], field: str) -> Iterator[Flaw]:
    is_input = field == "inputSchema"
    for path, schema in _subschemas(root, (field,)):
        for keyword, value in schema.items():
            if keyword in _VALID and not _VALID[keyword](value):
                is_old, refusing = _judge_invalid(root, keyword, value)
                if is_input or not is_old:
                    yield Flaw(
                        "invalid-schema", name, (*path, keyword), refusing if is_input else ()
                    )
        if "$ref" in schema and _is_dangling(root, schema["$ref"]):
            yield Flaw("dangling-ref", name, (*path, "$ref"))
        if not is_input:
            continue
        kind = schema.get("type")
        is_array = kind in ("array", "ARRAY") or (type(kind) is list and "array" in kind)
        if is_array and schema.get("items") is None:
            yield Flaw("array-without-items", name, path)
        if kind is None and schema.get("description") and _TYPED.isdisjoint(schema):
            yield Flaw("untyped-parameter", name, path)


def _judge_invalid(root: dict[str, Any], keyword: str, value: Any) -> tuple[bool, tuple[str, ...]]:
    """Whether the older draft that the schema declares allows the value, and who refuses it."""
    is_tuple = keyword == "items" and type(value) is list
    is_flag = keyword.startswith("exclusive") and type(value) is bool
    declares_old_draft = "draft-0" in str(root.get("$schema"))
    # Codex fails to read these, unless they are null. It removes or repairs the other keywords.
    is_unreadable = keyword in _KEPT_BY_CODEX - {"type", "minItems"} and value is not None
    is_readable_list = keyword != "items" and type(value) is list and keyword not in _MAPS
    refuses = {
        "claude-code": not declares_old_draft,
        "codex": is_unreadable and not is_readable_list,
        "vscode": not is_tuple,
        "anthropic": True,
    }
    return declares_old_draft and (is_tuple or is_flag), tuple(filter(refuses.get, refuses))


def _subschemas(root: dict[str, Any], start: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    pending = [(start, root)]
    for path, schema in pending:
        yield path, schema
        for keyword in () if _HOLDERS.isdisjoint(schema) else filter(_HOLDERS.__contains__, schema):
            held = schema[keyword]
            if type(held) is dict and keyword not in _MAPS:
                pending.append(((*path, keyword), held))
            elif type(held) in (dict, list):
                members = held.items() if type(held) is dict else enumerate(held)
                pending += [
                    ((*path, keyword, k), part) for k, part in members if type(part) is dict
                ]


def _is_dangling(root: Any, reference: Any) -> bool:
    """Only a pointer into the same schema is followed."""
    return str(reference).startswith("#/") and follow_reference(root, reference) is None


def _size_in_codex(root: dict[str, Any]) -> int:
    """Codex keeps only some keywords and the definitions in use, and fills in what is implied."""
    references: list[str] = []

    def kept(schema: Any) -> Any:
        if type(schema) is not dict:
            return list(map(kept, schema)) if type(schema) is list else schema
        copy = {keyword: value for keyword, value in schema.items() if keyword in _KEPT_BY_CODEX}
        if "const" in copy:
            copy["enum"] = [copy.pop("const")]
        if "enum" in copy:
            copy.setdefault("type", "string")
        if copy.get("type") == "object":
            copy.setdefault("properties", {})
        if "$ref" in copy and str(copy["$ref"]) not in references:
            references.append(str(copy["$ref"]))
        for keyword in _HOLDERS.intersection(copy):
            held = copy[keyword]
            is_map = keyword in _MAPS and type(held) is dict
            copy[keyword] = (
                {key: kept(part) for key, part in held.items()} if is_map else kept(held)
            )
        return copy

    reduced = kept(root)
    for reference in references:  # It grows meanwhile.
        _, table, key, *_ = [*reference.split("/"), "", ""]
        definitions = root.get(table) if table in ("$defs", "definitions") else None
        if type(definitions) is dict and key in definitions:
            reduced.setdefault(table, {})[key] = kept(definitions[key])
    return len(compact(reduced))
