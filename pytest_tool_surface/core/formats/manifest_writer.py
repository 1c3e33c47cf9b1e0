"""Writing manifests."""

from collections.abc import Collection, Mapping
from typing import Any

from pytest_tool_surface.core.plan import Lock, Manifest
from pytest_tool_surface.core.surface.digests import V2Digests
from pytest_tool_surface.core.surface.observation import (
    DIMENSION_KEYS,
    EXTRA_KEYS,
    Dimensions,
    Observation,
)
from pytest_tool_surface.core.times import format_time

Entry = dict[str, Any]


def v1_document(manifest: Manifest, locks: Mapping[str, Lock]) -> dict[str, Any]:
    """The manifest with these locks, in which one that has not changed keeps its spelling."""
    old = {entry["surfaceId"]: entry for entry in manifest.document["approvedSurfaces"]}
    entries = [
        old[surface_id]
        if locks[surface_id] is manifest.locks.get(surface_id)
        else {
            **_header(surface_id, locks[surface_id].dimensions),
            "tools": _v1_rows(locks[surface_id]),
        }
        for surface_id in _in_order(manifest, locks)
    ]
    return {**manifest.document, "approvedSurfaces": entries}


def v2_document(
    manifest: Manifest, digests: V2Digests, locks: Mapping[str, Lock], observations: list[Entry]
) -> dict[str, Any]:
    return {
        **{key: value for key, value in manifest.document.items() if key == "$schema"},
        "schemaVersion": 2,
        # The prefixes of the salt and of the digests keep secret scanners from flagging them.
        "salt": f"random:{digests.salt.hex()}",
        "approvedSurfaces": [_v2_entry(each, locks[each]) for each in _in_order(manifest, locks)],
        **({"observations": observations} if observations else {}),
    }


def observation_entry(surface_id: str, observation: Observation, dimensions: Dimensions) -> Entry:
    return {
        **_header(surface_id, dimensions),
        **_stated(
            deploymentRevision=observation.revision,
            recordedAt=format_time(observation.recorded_at),
            beganAt=format_time(observation.began_at),
            source=observation.source,
        ),
        **text_entry(observation),
    }


def text_entry(observation: Observation) -> Entry:
    """The tool text of an observation, which is also the form of approved text."""
    return {
        **observation.extras,
        "tools": list(observation.tools),
        **_stated(toolsets=observation.toolsets),
    }


def _in_order(manifest: Manifest, surface_ids: Collection[str]) -> list[str]:
    """Old surfaces keep their places, and new ones do not depend on the order of the tests."""
    kept = [each for each in manifest.locks if each in surface_ids]
    return kept + sorted(set(surface_ids) - set(kept))


def _v2_entry(surface_id: str, lock: Lock) -> Entry:
    carried = lock.digests.version == 1
    return {
        **_header(surface_id, lock.dimensions),
        **_stated(
            lockVersion=1 if carried else None,
            policy=dict(sorted(lock.policy.settings.items())),
            rules=dict(lock.policy.rules),
            allowExamples=list(lock.policy.allow_examples),
            normalize=dict(lock.policy.normalize),
            source=dict(lock.policy.source),
            lateTools=lock.late_tools,
            beganAt=format_time(lock.began_at),
            approvedThrough=format_time(lock.approved_through),
            **{f"{key}Hash": lock.extra_hashes.get(key) for key in EXTRA_KEYS},
            instructionParts=list(lock.instruction_parts),
        ),
        # With no positions, so that inserting a tool changes no other row.
        "tools": _v1_rows(lock) if carried else lock.rows,
        **_stated(toolsets=list(map(list, lock.toolsets))),
    }


def _v1_rows(lock: Lock) -> list[Entry]:
    return [
        {"nameHash": row["nameHash"], "schemaHash": row["schemaHash"], "position": position}
        for position, row in enumerate(lock.rows)
    ]


def _header(surface_id: str, dimensions: Dimensions) -> Entry:
    return {"surfaceId": surface_id, **dict(zip(DIMENSION_KEYS, dimensions, strict=True))}


def _stated(**members: Any) -> Entry:
    return {key: value for key, value in members.items() if value}
