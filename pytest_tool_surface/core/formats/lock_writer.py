"""Writing lock files and recordings."""

from collections.abc import Collection, Mapping
from typing import Any

from pytest_tool_surface.core.formats.definitions import DefinitionWriter, can_be_written
from pytest_tool_surface.core.surface.digests import Digests
from pytest_tool_surface.core.surface.model import LockFile, Surface
from pytest_tool_surface.core.surface.observation import DIMENSION_KEYS, Dimensions, Observation
from pytest_tool_surface.core.times import format_time

Members = dict[str, Any]


def lock_document(
    old: LockFile,
    digests: Digests,
    locks: Mapping[str, Surface],
    sourced: Collection[str] = (),
    *,
    readable: bool = False,
) -> Members:
    """The old file with these locks, in the oldest version that can hold them.

    `digests` has the salt for a version that needs one. The stored observations of the `sourced`
    surfaces are dropped, since nothing reads them.
    """
    if not (old.digests.covers_all or any(lock.digests.covers_all for lock in locks.values())):
        return _v1_document(old, locks)
    stored = old.document.get("observations", ())
    kept = [entry for entry in stored if entry["surfaceId"] not in sourced]
    return salted_document(old, digests, locks, kept, readable=readable)


def salted_document(
    old: LockFile,
    digests: Digests,
    locks: Mapping[str, Surface],
    observations: list[Members],
    *,
    readable: bool = False,
) -> Members:
    """Version 3 if it is `readable`, and otherwise version 2."""
    definitions, entries = DefinitionWriter(), []
    for surface_id in _in_order(old, locks):
        lock = locks[surface_id]
        if readable and can_be_written(lock):
            version, tools = None, definitions.add(surface_id, lock)
        elif lock.digests.covers_all:
            version, tools = 2 if readable else None, _digest_members(lock)
        else:
            version, tools = 1, {"tools": _v1_rows(lock)}
        header = _header(surface_id, lock.dimensions) | _stated(lockVersion=version)
        entries.append(header | _policy_members(lock) | tools)
    return {
        **{key: value for key, value in old.document.items() if key == "$schema"},
        "schemaVersion": 3 if readable else 2,
        # The prefixes of the salt and of the digests keep secret scanners from flagging them.
        "salt": f"random:{digests.salt.hex()}",
        "approvedSurfaces": entries,
        **(definitions.members(old.document) if readable else {}),
        **_stated(observations=observations),
    }


def describe_conversion(old: LockFile, document: Members) -> list[str]:
    """What a user should know about the version of a file that replaces `old`."""
    version, remarks = document["schemaVersion"], []
    if old.document and version != old.document["schemaVersion"]:
        holds = "the approved text" if version == 3 else "only digests"
        remarks.append(f"now version {version}, which holds {holds}")
    unknown = [
        entry["surfaceId"] for entry in document["approvedSurfaces"] if "lockVersion" in entry
    ]
    if version == 3 and unknown:
        remarks.append(f"kept the digests of {', '.join(unknown)}, whose text is not known")
    return remarks


def observation_entry(surface_id: str, observation: Observation, dimensions: Dimensions) -> Members:
    return {
        **_header(surface_id, dimensions),
        **_stated(
            deploymentRevision=observation.revision,
            recordedAt=format_time(observation.recorded_at),
            beganAt=format_time(observation.began_at),
            source=observation.source,
        ),
        **observation.texts,
        "tools": list(observation.tools),
        **_stated(toolsets=observation.toolsets),
    }


def text_document(surface: Surface) -> Members:
    """What is known of a surface's text, for the private copy that goes with a private lock."""
    return {**surface.text_values, "tools": surface.definitions}


def _v1_document(old: LockFile, locks: Mapping[str, Surface]) -> Members:
    """A lock that has not changed keeps its spelling."""
    written = {entry["surfaceId"]: entry for entry in old.document["approvedSurfaces"]}
    entries = []
    for surface_id in _in_order(old, locks):
        lock, before = locks[surface_id], old.locks.get(surface_id)
        if before and before.digest == lock.digest:
            entries.append(written[surface_id])
        else:
            entries.append({**_header(surface_id, lock.dimensions), "tools": _v1_rows(lock)})
    return {**old.document, "approvedSurfaces": entries}


def _in_order(old: LockFile, surface_ids: Collection[str]) -> list[str]:
    """Old surfaces keep their places, and new ones do not depend on the order of the tests."""
    kept = [surface_id for surface_id in old.locks if surface_id in surface_ids]
    return kept + sorted(set(surface_ids) - set(kept))


def _policy_members(lock: Surface) -> Members:
    agents = (
        (" ".join(agent.stored_marks), list(map(list, agent.turns)))
        for agent in lock.agents
        if agent.marks
    )
    return _stated(
        policy=dict(sorted(lock.policy.settings.items())),
        rules=dict(lock.policy.rules),
        allowExamples=list(lock.policy.allow_examples),
        readOnlyTools=list(lock.policy.read_only_tools),
        normalize=dict(lock.policy.normalize),
        source=dict(lock.policy.source),
        lateTools=lock.late_tools,
        checkedProtocol=lock.checked_protocol,
        agents=dict(sorted(agents)),
        beganAt=format_time(lock.began_at),
        approvedThrough=format_time(lock.seen_through),
    )


def _digest_members(lock: Surface) -> Members:
    instructions = lock.texts.get("instructions")
    return {
        **{f"{key}Hash": text.digest for key, text in lock.texts.items()},
        **_stated(instructionParts=instructions and list(instructions.parts)),
        # With no positions, so that inserting a tool changes no other row.
        "tools": [entry.full_row for entry in lock.tools],
        **_stated(toolsets=list(map(list, lock.toolsets))),
    }


def _v1_rows(lock: Surface) -> list[Members]:
    return [
        {"nameHash": entry.name_hash, "schemaHash": entry.row["schemaHash"], "position": position}
        for position, entry in enumerate(lock.tools)
    ]


def _header(surface_id: str, dimensions: Dimensions) -> Members:
    return {"surfaceId": surface_id, **dict(zip(DIMENSION_KEYS, dimensions, strict=True))}


def _stated(**members: Any) -> Members:
    return {key: value for key, value in members.items() if value}
