"""What `inspect`, `verify` and a pytest run report. Equal inputs give equal bytes."""

from collections.abc import Iterable, Sequence
from typing import Any

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.compare import categories
from pytest_tool_surface.core.compare.diff import lock_hash
from pytest_tool_surface.core.compare.verdict import Verdict
from pytest_tool_surface.core.plan import Manifest
from pytest_tool_surface.core.surface.digests import sha256
from pytest_tool_surface.core.times import format_time

Report = dict[str, Any]

_PROMISES = dict.fromkeys(
    ("returnsToolSchemas", "returnsToolDescriptions", "executesExternalCommands"), False
)


def artifact_bytes(report: Report) -> bytes:
    return canonical(report) + b"\n"  # A report's keys sort alike in version 1's order.


def inspection(manifest: Manifest) -> Report:
    observations = [each for listed in manifest.observations.values() for each in listed]
    return {
        "schemaVersion": manifest.version,
        **(_v1_ids(manifest) if manifest.version == 1 else _lock_hashes(manifest)),
        "approvedSurfaceCount": len(manifest.locks),
        "observationCount": len(observations),
        "approvedToolLockCount": sum(len(lock.rows) for lock in manifest.locks.values()),
        "observedToolCount": sum(len(each.tools) for each in observations),
        **_PROMISES,
    }


def proof(manifest: Manifest, verdicts: Sequence[Verdict]) -> Report:
    """The report of `verify`, in the manifest's own version."""
    verdict = "drift" if any(each.findings for each in verdicts) else "conformant"
    if manifest.version == 2:
        rows = [surface_row(each) for each in sorted(verdicts, key=lambda each: each.surface_id)]
        return {"schemaVersion": 2, "verdict": verdict, "surfaces": rows}
    missing, unexpected = (
        sorted(_id_hash(each.surface_id) for each in verdicts if category in each.categories)
        for category in ("missing-surface", "unexpected-surface")
    )
    rows = [
        _v1_row(manifest, each)
        for each in verdicts
        if each.surface_id in manifest.locks and each.surface_id in manifest.observations
    ]
    return {
        "schemaVersion": 1,
        "verdict": verdict,
        **_v1_ids(manifest),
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
    """One manifest in a run's report: the surfaces that were checked, and those that were not."""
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


def session(entries: Sequence[Report], version: str) -> Report:
    return {
        "schemaVersion": 2,
        "verdict": _overall([entry["verdict"] for entry in entries]),
        "pluginVersion": version,
        "coverage": "listed-manifests-only",
        "manifests": sorted(entries, key=lambda entry: (entry["manifest"], canonical(entry))),
    }


def _overall(outcomes: list[str]) -> str:
    if "drift" in outcomes or "fault" in outcomes:
        return "drift"
    if set(outcomes) - {"conformant", "approved"}:
        return "incomplete"
    return "approved" if "approved" in outcomes else "conformant"


def _v1_row(manifest: Manifest, verdict: Verdict) -> Report:
    return {
        "surfaceIdHash": _id_hash(verdict.surface_id),
        "metadataMatched": verdict.categories.keys().isdisjoint(categories.MISMATCHES),
        "fresh": verdict.categories.keys().isdisjoint(categories.EVIDENCE),
        "sequence": manifest.observations[verdict.surface_id][0].sequence,
        "expectedToolCount": verdict.expected_count,
        "observedToolCount": verdict.observed_count,
        "differences": {
            "missingNameHashes": verdict.name_hashes("tool-removed"),
            "addedNameHashes": verdict.name_hashes("tool-added"),
            "changedNameHashes": verdict.name_hashes("schema-changed", "unlocked-fields"),
            "reorderedNameHashes": sorted(verdict.displaced),
        },
        "conformant": not verdict.findings,
    }


def _v1_ids(manifest: Manifest) -> Report:
    return {
        "proofIdHash": _id_hash(manifest.document["proofId"]),
        "deploymentRevisionHash": _id_hash(manifest.document["deployment"]["revision"]),
    }


def _lock_hashes(manifest: Manifest) -> Report:
    return {"lockHashes": {name: lock_hash(lock) for name, lock in manifest.locks.items()}}


def _id_hash(text: str) -> str:
    return sha256(text.encode())
