"""What `inspect`, `verify` and a pytest run report. Equal inputs give equal bytes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.compare import categories
from pytest_tool_surface.core.compare.verdict import Verdict
from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.core.formats.lock_reader import secret_error
from pytest_tool_surface.core.surface.digests import sha256
from pytest_tool_surface.core.surface.model import LockFile, Surface
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.core.surface.secrets import holds_secret, may_hold_secret
from pytest_tool_surface.core.times import format_time

Report = dict[str, Any]

_PROMISES = dict.fromkeys(
    ("returnsToolSchemas", "returnsToolDescriptions", "executesExternalCommands"), False
)


def artifact_bytes(report: Report) -> bytes:
    return canonical(report) + b"\n"  # A report's keys sort alike in version 1's order.


def inspection(lock_file: LockFile) -> Report:
    """Raises `InvalidInputError`."""
    observations = [seen for listed in lock_file.observations.values() for seen in listed]
    if _is_v1(lock_file):
        _refuse_v1_faults(lock_file)
    digests = {key: lock_file.hash_of(key, lock) for key, lock in lock_file.locks.items()}
    return {
        "schemaVersion": lock_file.document["schemaVersion"],
        **(_v1_ids(lock_file) if _is_v1(lock_file) else {"lockHashes": digests}),
        "approvedSurfaceCount": len(lock_file.locks),
        "observationCount": len(observations),
        "approvedToolLockCount": sum(len(lock.tools) for lock in lock_file.locks.values()),
        "observedToolCount": sum(len(seen.tools) for seen in observations),
        **_PROMISES,
    }


def proof(lock_file: LockFile, verdicts: Sequence[Verdict]) -> Report:
    """The report of `verify`. A version 1 file has its own. Raises `InvalidInputError`."""
    outcome = "drift" if any(verdict.findings for verdict in verdicts) else "conformant"
    if not _is_v1(lock_file):
        rows = sorted(map(surface_row, verdicts), key=lambda row: row["surfaceId"])
        return {"schemaVersion": 2, "verdict": outcome, "surfaces": rows}
    if any(verdict.outcome == "fault" for verdict in verdicts):
        _refuse_v1_faults(lock_file)
    missing, unexpected = (
        sorted(
            _id_hash(verdict.surface_id) for verdict in verdicts if category in verdict.categories
        )
        for category in ("missing-surface", "unexpected-surface")
    )
    rows = [
        _v1_row(lock_file, verdict)
        for verdict in verdicts
        if verdict.surface_id in lock_file.locks and verdict.surface_id in lock_file.observations
    ]
    return {
        "schemaVersion": 1,
        "verdict": outcome,
        **_v1_ids(lock_file),
        "checks": {
            "exactSurfaceSet": not missing and not unexpected,
            "allSurfacesConformant": all(row["conformant"] for row in rows),
        },
        "disclosures": {"missingSurfaceHashes": missing, "unexpectedSurfaceHashes": unexpected},
        "surfaces": sorted(rows, key=lambda row: row["surfaceIdHash"]),
        **_PROMISES,
        "destructiveActions": False,
    }


def surface_row(verdict: Verdict) -> Report:
    names = {category: verdict.name_hashes(category) for category in verdict.categories}
    return {
        "surfaceId": verdict.surface_id,
        "outcome": verdict.outcome,
        **({"source": verdict.source} if verdict.source else {}),
        "categories": verdict.categories,
        "nameHashes": {category: hashes for category, hashes in names.items() if hashes},
        "expectedToolCount": verdict.expected_count,
        "observedToolCount": verdict.observed_count,
        "lockHash": verdict.lock_hash,
        "observationHash": verdict.observation_hash,
        "policyHash": verdict.policy_hash,
        "revisionHash": verdict.revision_hash,
        "recordedAt": format_time(verdict.recorded_at),
        "evaluationTime": format_time(verdict.evaluation_time),
    }


def manifest_entry(
    name: str,
    surface_ids: Iterable[str],
    rows: Sequence[Report],
    error: str | None,
    *,
    plan_hash: str | None = None,
    approving: bool = False,
) -> Report:
    """One lock file in a run's report: the surfaces that were checked, and those that were not."""
    unchecked = sorted(set(surface_ids) - {row["surfaceId"] for row in rows})
    outcomes = [row["outcome"] for row in rows] + (["incomplete"] if unchecked or error else [])
    outcomes += ["approved"] if approving else []  # Such a run proves nothing, whatever it found.
    return {
        "manifest": name,
        **({"planHash": plan_hash} if plan_hash else {}),
        "verdict": _overall(outcomes),
        **({"error": error} if error else {}),
        "unchecked": unchecked,
        "surfaces": sorted(rows, key=lambda row: row["surfaceId"]),
    }


def session(
    entries: Sequence[Report], version: str, left_out: Mapping[str, list[str]] | None = None
) -> Report:
    """`left_out` has the ids that a run omitted on purpose, or none for a whole lock file."""
    omitted = [
        {"manifest": name, **({"surfaceIds": ids} if ids else {})}
        for name, ids in sorted((left_out or {}).items())
    ]
    return {
        "schemaVersion": 2,
        "verdict": _overall([entry["verdict"] for entry in entries]),
        "pluginVersion": version,
        "coverage": "listed-manifests-only",
        "manifests": sorted(entries, key=lambda entry: (entry["manifest"], canonical(entry))),
        **({"leftOut": omitted} if omitted else {}),
    }


def _overall(outcomes: list[str]) -> str:
    if "drift" in outcomes or "fault" in outcomes:
        return "drift"
    if set(outcomes) - {"conformant", "approved"}:
        return "incomplete"
    return "approved" if "approved" in outcomes else "conformant"


def _is_v1(lock_file: LockFile) -> bool:
    return not lock_file.digests.covers_all


def _refuse_v1_faults(lock_file: LockFile) -> None:
    """A version 1 report has no place for these, so they are errors."""
    tools = {surface_id: seen.tools for surface_id, (seen,) in lock_file.observations.items()}
    for surface_id, listed in tools.items():
        if any(may_hold_secret(canonical(tool)) and holds_secret(tool) for tool in listed):
            raise secret_error(f"a tool of the surface {surface_id}")
    for surface_id, listed in tools.items():
        if len({tool["name"] for tool in listed}) < len(listed):
            raise InvalidInputError(
                "INVALID_OBSERVATION", f"two tools of the surface {surface_id} share a name"
            )


def _displaced(lock: Surface, observation: Observation) -> list[str]:
    """Version 1's own idea of reordering: every tool at another index than its lock's."""
    place = {entry.name_hash: index for index, entry in enumerate(lock.tools)}
    names = (lock.digests.name(tool["name"]) for tool in observation.tools)
    return sorted(name for index, name in enumerate(names) if place.get(name, index) != index)


def _v1_row(lock_file: LockFile, verdict: Verdict) -> Report:
    lock, (observation,) = (
        lock_file.locks[verdict.surface_id],
        lock_file.observations[verdict.surface_id],
    )
    return {
        "surfaceIdHash": _id_hash(verdict.surface_id),
        "metadataMatched": verdict.categories.keys().isdisjoint(categories.MISMATCHES),
        "fresh": verdict.categories.keys().isdisjoint(categories.EVIDENCE),
        "sequence": observation.sequence,
        "expectedToolCount": verdict.expected_count,
        "observedToolCount": verdict.observed_count,
        "differences": {
            "missingNameHashes": verdict.name_hashes("tool-removed"),
            "addedNameHashes": verdict.name_hashes("tool-added"),
            "changedNameHashes": verdict.name_hashes("schema-changed", "unlocked-fields"),
            "reorderedNameHashes": _displaced(lock, observation) if lock.policy.is_ordered else [],
        },
        "conformant": not verdict.findings,
    }


def _v1_ids(lock_file: LockFile) -> Report:
    return {
        "proofIdHash": _id_hash(lock_file.document["proofId"]),
        "deploymentRevisionHash": _id_hash(lock_file.document["deployment"]["revision"]),
    }


def _id_hash(text: str) -> str:
    return sha256(text.encode())
