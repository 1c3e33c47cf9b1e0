"""Whether a plan follows the tools that hand the conversation to another agent.

An agent's tools are sent to the model only after such a tool is called, so they are locked only
if some surface calls it, in a run of the same program with the same settings.
"""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from pytest_tool_surface.core.placeholders import escape, map_strings
from pytest_tool_surface.core.plan import Plan, Source
from pytest_tool_surface.core.surface.observation import Observation, Tool
from pytest_tool_surface.sources.agent.arguments import required_by
from pytest_tool_surface.sources.agent.entries import (
    entry_lines,
    flow,
    key_lines,
    literal_glob,
    new_id,
)
from pytest_tool_surface.sources.agent.handoffs import (
    Delegation,
    delegates,
    delegations,
    enumerated_targets,
    is_same_name,
)
from pytest_tool_surface.sources.agent.route import Call, read_steps

_UNKNOWN_TARGET = "AGENT-NAME"


def unfollowed(surface_id: str, observation: Observation, plan: Plan) -> list[Tool]:
    """The delegation tools that lead to an agent which the plan neither locks nor excuses."""
    missing = _missing(surface_id, observation, plan)
    return list({delegation.tool["name"]: delegation.tool for delegation in missing}.values())


def plan_entries(surface_id: str, observation: Observation, plan: Plan) -> str:
    """YAML to paste under `surfaces`, which follows every unfollowed tool. It holds tool text."""
    missing = _missing(surface_id, observation, plan)
    source = plan.surfaces[surface_id].source if missing else None
    if source is None:
        return ""
    suggest = _command_entries if source.kind == "command" else _fixture_advice
    excuses = [literal_glob(escape(delegation.label)) for delegation in missing]
    lines = [
        *suggest(surface_id, source, missing, plan),
        "# The tools in via really run. If one hands back to an earlier agent, leave its surface",
        "# out, and rename the earlier surface after that agent: triage for transfer_to_triage.",
        f"# If one leads to no agent, list it in the source of {surface_id} instead:",
        f"#   unfollowed: {flow([*source.options.get('unfollowed', ()), *excuses])}",
    ]
    return "".join(f"  {line}\n" for line in lines)


def open_ended_notes(tools: Sequence[Tool], source: Source) -> list[str]:
    """Nothing tells how many surfaces such a tool needs, so the user is asked to judge."""
    names = {
        delegation.label
        for delegation in _delegations(tools)
        if delegation.is_open_ended and not _is_excused(delegation, source)
    }
    if not names:
        return []
    return [
        f"{len(names)} of the tools can delegate to an agent that is named in free text, so there "
        "may be more agents than the plan follows. Check that each has a surface."
    ]


def _missing(surface_id: str, observation: Observation, plan: Plan) -> list[Delegation]:
    source = plan.entry(surface_id).source
    if source is None or not (source.kind == "command" or observation.from_stand_in):
        return []
    peers = {
        other_id: other.source
        for other_id, other in plan.surfaces.items()
        if other.source is not None and other.source.kind == source.kind
    }
    is_locked = _a_command_follows if source.kind == "command" else _a_fixture_follows
    by_label = {delegation.label: delegation for delegation in _delegations(observation.tools)}
    return [
        delegation
        for delegation in by_label.values()
        if not (_is_excused(delegation, source) or is_locked(delegation, surface_id, peers))
    ]


def _delegations(tools: Sequence[Tool]) -> list[Delegation]:
    return [delegation for tool in filter(delegates, tools) for delegation in delegations(tool)]


def _is_excused(delegation: Delegation, source: Source) -> bool:
    spellings = escape(delegation.tool["name"]), escape(delegation.label)
    globs = source.options.get("unfollowed", ())
    return any(fnmatchcase(text, glob) for glob in globs for text in spellings)


def _a_command_follows(delegation: Delegation, surface_id: str, peers: dict[str, Source]) -> bool:
    source = peers[surface_id]
    own = read_steps(source.options.get("via", ()))
    for other_id, other in peers.items():
        path = read_steps(other.options.get("via", ()))
        calls_it = any(isinstance(step, Call) and _takes(step, delegation) for step in path)
        # A handoff back to an earlier agent cannot be followed. Its surface's id tells which it is.
        is_earlier = len(path) < len(own) and path == own[: len(path)]
        is_back = is_earlier and is_same_name(_entry_key(other_id, other), delegation.agent_name)
        if (calls_it or is_back) and _is_same_program(source, other):
            return True
    return False


def _a_fixture_follows(delegation: Delegation, surface_id: str, peers: dict[str, Source]) -> bool:
    """A fixture's steps and settings are in its code, so only ids can tell what follows what.

    The agents behind `app` are `app-AGENT`, and each of those may delegate to the others.
    """
    source = peers[surface_id]
    own = _entry_key(surface_id, source)
    keys = {_entry_key(other_id, other) for other_id, other in peers.items()}
    lineage = {key for key in keys if f"{own}-".startswith(f"{key}-")}
    for other_id, other in peers.items():
        if other.variables != source.variables or other.target == source.target:
            continue
        key = _entry_key(other_id, other)
        parent, _, agent = key.rpartition("-")
        if lineage & {parent, key} and is_same_name(agent, delegation.agent_name):
            return True
    return False


def _entry_key(surface_id: str, source: Source) -> str:
    """The id without the values that a matrix adds to it."""
    return surface_id.partition(".")[0] if source.variables else surface_id


def _is_same_program(source: Source, other: Source) -> bool:
    """Another role or setting can give the same agent other tools."""
    own, others = _variables(source), _variables(other)
    for name, value in other.variables.items():
        # A matrix may also be a short way to write one path for each agent.
        if name not in own and value and value in repr(other.options.get("via", "")):
            del others[name]
    folders = {os.path.normpath(peer.options.get("cwd", ".")) for peer in (source, other)}
    return source.target == other.target and own == others and len(folders) == 1


def _variables(source: Source) -> dict[str, str]:
    from_matrix = {name: escape(value) for name, value in source.variables.items()}
    return {**from_matrix, **source.options.get("env", {})}


def _takes(call: Call, delegation: Delegation) -> bool:
    tool, parameter, target = delegation
    if call.name != escape(tool["name"]):
        return False
    if parameter is None or target is None:
        return True
    given, enumerated = call.arguments.get(parameter), enumerated_targets(tool, parameter)
    if not enumerated:  # CrewAI, for one, disregards case.
        return str(given).casefold() == escape(target).casefold()
    if given is None and parameter in required_by(tool["inputSchema"]):
        return target == enumerated[0]  # The value that the stand-in makes up.
    return bool(given == escape(target))


def _command_entries(
    surface_id: str, source: Source, missing: Sequence[Delegation], plan: Plan
) -> Iterator[str]:
    # Other surfaces get their suggestions separately, and all of them may be pasted together.
    is_alone = len(plan.surfaces) == 1
    taken = set(plan.surfaces)
    for delegation in missing:
        added_id = new_id(delegation.agent_name, taken, None if is_alone else surface_id)
        taken.add(added_id)
        if delegation.is_open_ended:
            yield f"# Replace {_UNKNOWN_TARGET}, and repeat this for each agent."
        step = delegation._replace(target=delegation.target or _UNKNOWN_TARGET).step
        yield from entry_lines(added_id, key_lines(_extended(source, map_strings(step, escape))))
    yield "# tool-surface init --follow writes a new plan with the agents at every depth."


def _fixture_advice(
    surface_id: str, source: Source, missing: Sequence[Delegation], plan: Plan
) -> Iterator[str]:
    yield "# Give each of these surfaces a fixture that ends stand_in_model.via(...) with its step:"
    for delegation in missing:
        added_id = new_id(delegation.agent_name, (), _entry_key(surface_id, source))
        step = delegation._replace(target=delegation.target or _UNKNOWN_TARGET).step
        yield f"#   {added_id}: {flow(step)}"


def _extended(source: Source, step: Any) -> dict[str, Any]:
    """The source's entry in the plan, with one more step."""
    options = {key: value for key, value in source.options.items() if key != "stopAfter"}
    if variables := _variables(source):
        options["env"] = variables
    via = options.pop("via", ())
    return {"command": list(source.target), **options, "via": [*via, step]}
