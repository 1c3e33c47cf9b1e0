"""`inspect` and `verify`: a manifest's own observations, with no plan, process or socket."""

from dataclasses import replace
from pathlib import Path

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.compare.faults import faults
from pytest_tool_surface.core.compare.judge import judge
from pytest_tool_surface.core.compare.verdict import CheckOptions, Verdict
from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.core.formats import reports
from pytest_tool_surface.core.formats.manifest import read_manifest, secret_error
from pytest_tool_surface.core.formats.reports import Report
from pytest_tool_surface.core.plan import Manifest, SurfacePlan
from pytest_tool_surface.core.surface.digests import Hashed, sha256
from pytest_tool_surface.engine import clock
from pytest_tool_surface.system.artifacts import write_artifact
from pytest_tool_surface.system.workspace import Workspace


def inspect_json(data: bytes | str) -> Report:
    manifest = read_manifest(data, strict=True)
    if manifest.version == 1:
        found = {}
        for surface_id, (observation,) in manifest.observations.items():
            # Unhashed, so that counting never needs ICU.
            tools = [
                Hashed(tool, {"nameHash": tool["name"]}, canonical(tool))
                for tool in observation.tools
            ]
            found[surface_id] = {
                each.category
                for each in faults(observation, observation, tools, (), manifest.digests)
            }
        _refuse_v1_faults(found)
    return reports.inspection(manifest)


def verify_json(data: bytes | str, *, at: int | None = None, revision: str | None = None) -> Report:
    return reports.proof(*_judge_manifest(data, at, revision, None))


def _judge_manifest(
    data: bytes | str, at: int | None, revision: str | None, lock: bytes | None
) -> tuple[Manifest, list[Verdict]]:
    """Judge at the instant `at`: by default the clock's, or a version 1 manifest's own.

    `lock` is a lock file to judge by, in place of the locks that the manifest holds.
    """
    manifest = read_manifest(data, strict=True)
    _check_verifiable(manifest, revision)
    if lock is not None:
        manifest = _with_locks_of(read_manifest(lock), manifest)
    options = CheckOptions(clock.now() if at is None else at, revision, by_clock=at is not None)
    observed = manifest.observations

    def sibling_names(sibling: str) -> set[str]:
        return {tool["name"] for each in observed.get(sibling, ())[-1:] for tool in each.tools}

    verdicts = [
        judge(manifest, each, SurfacePlan(), observed.get(each, ()), options, sibling_names).verdict
        for each in manifest.surface_ids
    ]
    if manifest.version == 1:
        _refuse_v1_faults({each.surface_id: set(each.categories) for each in verdicts})
    return manifest, verdicts


def verify_file(workspace_root: Path, manifest: str, artifact_dir: str) -> Report:
    return prove(workspace_root, manifest, artifact_dir)[0]


def prove(
    workspace_root: Path,
    manifest: str,
    artifact_dir: str,
    *,
    at: int | None = None,
    revision: str | None = None,
    lock: str | None = None,
) -> tuple[Report, list[Verdict]]:
    workspace = Workspace(workspace_root)
    data, folder = workspace.read_manifest(manifest), workspace.artifact_folder(artifact_dir)
    trusted = None if lock is None else workspace.read_manifest(lock)
    judged, verdicts = _judge_manifest(data, at, revision, trusted)
    report = reports.proof(judged, verdicts)
    content = reports.artifact_bytes(report)
    path = write_artifact(folder, "tool-surface-proof", content).relative_to(workspace.root)
    artifact = {"path": path.as_posix(), "sha256": sha256(content), "verifiedByReadBack": True}
    return {**report, "artifact": artifact}, verdicts


def _with_locks_of(trusted: Manifest, recording: Manifest) -> Manifest:
    locks = dict(trusted.locks)
    for surface_id, lock in trusted.locks.items():
        # A version 1 lock file cannot hold the plan's rules, so the recording brings them along.
        if lock.digests.version == 1 and (recorded := recording.locks.get(surface_id)):
            rules = {**recorded.policy.rules, **lock.policy.rules}
            locks[surface_id] = replace(lock, policy=lock.policy._replace(rules=rules))
    digests = trusted.digests if trusted.version == recording.version else recording.digests
    return replace(recording, digests=digests, locks=locks)


def _check_verifiable(manifest: Manifest, revision: str | None) -> None:
    if not manifest.observations:
        raise InvalidInputError(
            "NO_OBSERVATIONS",
            "the manifest is a lock with no observations; run pytest, or verify the output of "
            "'tool-surface record'",
        )
    if manifest.version == 1 and revision not in (None, manifest.revision):
        raise InvalidInputError("REVISION_MISMATCH", "the manifest is of another revision")


def _refuse_v1_faults(found: dict[str, set[str]]) -> None:
    """A version 1 report has no place for these, so they are errors."""
    for surface_id, categories in found.items():
        if "secret-material" in categories:
            raise secret_error(f"a tool of the surface {surface_id}")
    for surface_id, categories in found.items():
        if "duplicate-tool" in categories:
            raise InvalidInputError(
                "INVALID_OBSERVATION", f"two tools of the surface {surface_id} share a name"
            )
