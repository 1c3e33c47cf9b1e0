"""Tools that hand the conversation to another agent, and whether a plan follows them.

An agent's tools are sent to the model only after such a tool is called, so they are locked only
if some surface calls it in its `via`.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import chain, count
from typing import Any, NamedTuple

from pytest_tool_surface.core.placeholders import escape
from pytest_tool_surface.core.plan import Plan, Source
from pytest_tool_surface.core.surface.observation import Observation, Tool

_TO_ONE_AGENT = re.compile(r"(?:(?:transfer|hand_?off|delegate)(?:_task|_work)?_to|ask)_(.+)")
# Left out: `transfer_back_to_*`, whose agent is already locked, and CrewAI's
# `ask_question_to_coworker`, which reaches the same agents as `delegate_work_to_coworker`.
_DELEGATES = re.compile(
    r"(?:transfer(?:_task)?_to|hand_?off|delegate)(?:_.+)?|task|agent|sub_?agent(?:_fork)?"
    r"|(?:ask|call|consult|invoke|launch|route_to|run|spawn|switch_to|use)_(?:.+_)?(?:sub)?agent"
)
_TARGET_PARAMETER = re.compile(
    r"(?:to_|target_)?(?:(?:sub_?)?agent|coworker|member|worker)(?:_name|_type|_id)?|target|to"
)
# How deepagents, CrewAI and LlamaIndex list their agents in the tool's description.
_DESCRIBED_TARGETS = (
    (r"Available agent types.*\n((?:.+\n?)+)", r"(?m)^- ([\w.-]+):"),
    (r"following coworkers: (.+)", r"([^,\s][^,]*)"),
    (r"available agents:\s*(\{.*)", r"(?:^\{|['\"], )'([^']+)': "),
)
_UNKNOWN_TARGET = "AGENT-NAME"


class Call(NamedTuple):
    """A step of `via` that calls a tool."""

    name: str
    arguments: Mapping[str, Any]


class Reply(NamedTuple):
    """A step of `via` that answers with text, or with a JSON value as text."""

    value: Any


class _Delegation(NamedTuple):
    tool: Tool
    parameter: str | None = None  # The one that selects the agent.
    target: str | None = None  # None for a tool with one agent, or with a free-text parameter.


def read_steps(via: Sequence[Any]) -> list[Call | Reply]:
    """The steps of a `via` that the plan's schema accepts."""
    entries: list[Any] = [{"call": step} if isinstance(step, str) else step for step in via]
    return [
        Call(entry["call"], entry.get("with", {})) if "call" in entry else Reply(entry["reply"])
        for entry in entries
    ]


def unfollowed(surface_id: str, observation: Observation, plan: Plan) -> list[Tool]:
    """The delegation tools that lead to an agent which the plan neither locks nor excuses."""
    missing = _missing(surface_id, observation.tools, plan)
    return list({delegation.tool["name"]: delegation.tool for delegation in missing}.values())


def plan_entries(surface_id: str, observation: Observation, plan: Plan) -> str:
    """YAML to paste under `surfaces`, which follows every unfollowed tool. It holds tool text."""
    missing = list(_missing(surface_id, observation.tools, plan))
    source = plan.surfaces[surface_id].source if missing else None
    if source is None:
        return ""
    lines: list[str] = []
    excuses, taken = [], set(plan.surfaces)
    for tool, parameter, listed in missing:
        name = escape(tool["name"])
        excuses.append(_literal_glob(name if listed is None else f"{name}:{escape(listed)}"))
        for target in _suggested_targets(_Delegation(tool, parameter, listed)):
            step: Any = name
            if parameter is not None:
                step = {"call": name, "with": {parameter: escape(target or _UNKNOWN_TARGET)}}
                if target is None:
                    lines.append(f"# Replace {_UNKNOWN_TARGET}, and repeat this for each agent.")
            new_id = _new_id(_agent_name(tool, target), surface_id, taken)
            taken.add(new_id)
            lines += [f"{_flow(new_id)}:", "  source:"]
            lines += [
                f"    {key}: {_flow(value)}" for key, value in _extended(source, step).items()
            ]
    lines += [
        "# The tools in via really run. If one leads to no agent, or back to one that is locked,",
        f"# leave its surface out and list it in the source of {surface_id} instead:",
        f"#   unfollowed: {_flow([*source.options.get('unfollowed', ()), *excuses])}",
    ]
    return "".join(f"  {line}\n" for line in lines)


def _missing(surface_id: str, tools: Sequence[Tool], plan: Plan) -> Iterator[_Delegation]:
    source = plan.surfaces.get(surface_id, plan.unnamed).source
    if source is None or source.kind != "command":
        return
    paths = {
        other_id: read_steps(other.source.options.get("via", ()))
        for other_id, other in plan.surfaces.items()
        if other.source is not None and _program(other.source) == _program(source)
    }
    calls = [step for path in paths.values() for step in path if isinstance(step, Call)]
    # A handoff back to an earlier agent cannot be followed. Its surface's id tells which it is.
    own = paths[surface_id]
    earlier = {
        _bare(other_id)
        for other_id, path in paths.items()
        if len(path) < len(own) and path == own[: len(path)]
    }
    excused, seen = source.options.get("unfollowed", ()), set()
    for delegation in chain.from_iterable(map(_delegations, tools)):
        name = escape(delegation.tool["name"])
        label = name if delegation.target is None else f"{name}:{escape(delegation.target)}"
        if not (
            label in seen
            or any(fnmatchcase(text, glob) for glob in excused for text in (name, label))
            or any(_follows(call, delegation) for call in calls)
            or _bare(_agent_name(delegation.tool, delegation.target)) in earlier
        ):
            yield delegation
        seen.add(label)


def _program(source: Source) -> tuple[object, ...]:
    return source.kind, source.target, source.options.get("cwd", ".")


def _delegations(tool: Tool) -> list[_Delegation]:
    """One for each agent that the tool's schema lists; none for an ordinary tool."""
    name, parameters = _snake_case(tool["name"]), _parameters(tool)
    if not (_DELEGATES.fullmatch(name) or _wraps_agent(tool)):
        return []
    for parameter in parameters:
        if _TARGET_PARAMETER.fullmatch(_snake_case(parameter)):
            listed = [
                _Delegation(tool, parameter, target) for target in _listed_targets(tool, parameter)
            ]
            return listed or [_Delegation(tool, parameter)]
    return [_Delegation(tool)]


def _wraps_agent(tool: Tool) -> bool:
    """An agent that is offered as a tool may have any name, but it takes only a prompt."""
    parameters = _parameters(tool)
    if not parameters:
        return False
    return (
        tool["inputSchema"].get("title") == "AgentAsToolInput"  # openai-agents
        or parameters in ({"request": {"type": "string"}}, {"request": {"type": "STRING"}})  # ADK
        or (tool["name"].startswith("ask_") and list(parameters) in (["input"], ["request"]))
    )


def _follows(call: Call, delegation: _Delegation) -> bool:
    tool, parameter, target = delegation
    if call.name != escape(tool["name"]):
        return False
    if parameter is None or target is None:
        return True
    # An argument that the step leaves out is made up from the schema's first value.
    made_up = escape(_listed_targets(tool, parameter)[0])
    return bool(call.arguments.get(parameter, made_up) == escape(target))


def _parameters(tool: Tool) -> dict[str, Any]:
    schema = tool.get("inputSchema")
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return properties if isinstance(properties, dict) else {}


def _listed_targets(tool: Tool, parameter: str) -> list[str]:
    values = _allowed_values(_parameters(tool)[parameter], tool["inputSchema"], depth=4)
    return list(dict.fromkeys(value for value in values if isinstance(value, str)))


def _allowed_values(schema: Any, root: Any, depth: int) -> Iterator[Any]:
    if not isinstance(schema, dict) or depth == 0:
        return
    yield schema.get("const")
    yield from _items(schema.get("enum"))
    options = [option for key in ("anyOf", "oneOf", "allOf") for option in _items(schema.get(key))]
    for option in [*options[:64], referenced_schema(schema, root)]:
        yield from _allowed_values(option, root, depth - 1)


def referenced_schema(schema: Mapping[str, Any], root: Any) -> Any:
    """What a schema's local `$ref` points at, or None."""
    reference = schema.get("$ref")
    if not isinstance(reference, str) or not reference.startswith("#"):
        return None
    for key in reference.split("/")[1:]:
        root = root.get(key) if isinstance(root, dict) else None
    return root


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _suggested_targets(delegation: _Delegation) -> Sequence[str | None]:
    """Names in a description are suggested but not demanded, because prose is easily misread."""
    description = delegation.tool.get("description")
    if delegation.parameter and delegation.target is None and isinstance(description, str):
        for section, entry in _DESCRIBED_TARGETS:
            found = re.search(section, description[:20_000])
            if found and (names := re.findall(entry, found[1])):
                return list(dict.fromkeys(names))
    return [delegation.target]


def _agent_name(tool: Tool, target: str | None) -> str:
    name = _snake_case(tool["name"])
    named = _TO_ONE_AGENT.fullmatch(name)
    return target or (named[1] if named else name)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[- ]", "_", name.rpartition(".")[2]).lower()


def _bare(name: str) -> str:
    """`Triage Agent`, `triage_agent` and `triage` are the same agent."""
    return re.sub(r"[^a-z0-9]", "", name.lower()).removesuffix("agent")


def _new_id(agent: str, parent_id: str, taken: set[str]) -> str:
    base = re.sub(r"[^a-z0-9._-]+", "-", agent.lower()).strip("._-")[:48] or "agent"
    if base in taken:
        base = f"{parent_id[:64]}-{base}"
    candidates = (base if number == 1 else f"{base}-{number}" for number in count(1))
    return next(candidate for candidate in candidates if candidate not in taken)


def _extended(source: Source, step: Any) -> dict[str, Any]:
    """The source's entry in the plan, with one more step."""
    options = {key: value for key, value in source.options.items() if key != "stopAfter"}
    if source.variables:
        variables = {name: escape(value) for name, value in source.variables.items()}
        options["env"] = {**variables, **options.get("env", {})}
    via = options.pop("via", ())
    return {"command": list(source.target), **options, "via": [*via, step]}


def _literal_glob(text: str) -> str:
    return re.sub(r"([*?[])", r"[\1]", text)


def _flow(value: Any) -> str:
    """YAML on one line of printable ASCII, whatever the strings hold."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_flow(k)}: {_flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value, default=str)
    if re.fullmatch(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[A-Za-z_][\w./-]*", value, re.A):
        return value
    return '"' + value.encode("unicode_escape").decode().replace('"', '\\"') + '"'
