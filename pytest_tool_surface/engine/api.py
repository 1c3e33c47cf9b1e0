"""`inspect` and `verify`: a file's own observations, judged with no plan, process or socket."""

from dataclasses import dataclass
from datetime import datetime
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from pytest_tool_surface.core.compare.judge import CheckOptions, judge
from pytest_tool_surface.core.compare.verdict import Verdict
from pytest_tool_surface.core.errors import InvalidInputError, usage_error
from pytest_tool_surface.core.formats import reports
from pytest_tool_surface.core.formats.lock_reader import read_lock_file
from pytest_tool_surface.core.formats.reports import Report
from pytest_tool_surface.core.formats.v1 import with_locks_of
from pytest_tool_surface.core.plan import SurfacePlan
from pytest_tool_surface.core.surface.digests import sha256
from pytest_tool_surface.core.surface.model import LockFile
from pytest_tool_surface.core.times import TIME_FORM, parse_time
from pytest_tool_surface.engine.evidence import describe_evidence
from pytest_tool_surface.engine.observe import as_one
from pytest_tool_surface.system import clock
from pytest_tool_surface.system.artifacts import write_artifact
from pytest_tool_surface.system.files import read_file
from pytest_tool_surface.system.surface_files import walk
from pytest_tool_surface.system.workspace import Workspace


@dataclass(frozen=True)
class Verification:
    conformant: bool
    report: dict[str, Any]  # As the command prints it.
    artifact: Path
    notes: tuple[str, ...] = ()  # On the evidence. They depend on today, so the report has none.


def inspect(
    manifest: str | PathLike[str], *, workspace_root: str | PathLike[str] = "."
) -> dict[str, Any]:
    """A manifest's counts and digests. Raises `InvalidInputError`."""
    return inspect_json(Workspace(Path(workspace_root)).read_manifest(fspath(manifest)))


def verify(
    manifest: str | PathLike[str],
    *,
    artifact_dir: str | PathLike[str],
    workspace_root: str | PathLike[str] = ".",
    at: datetime | str | None = None,
    revision: str | None = None,
    lock: str | PathLike[str] | None = None,
) -> Verification:
    """Judge a manifest's own observations and store the report.

    `lock` names the lock file to judge by. The default is the workspace's one with the same salt,
    or else the copy inside the recording.
    Drift is a result. `InvalidInputError` means that nothing could be judged.
    """
    instant = None if at is None else parse_time(at if isinstance(at, str) else at.isoformat())
    if at is not None and instant is None:
        raise InvalidInputError("INVALID_TIME", f"the time to judge at must be {TIME_FORM}")
    workspace = Workspace(Path(workspace_root))
    data = workspace.read_manifest(fspath(manifest))
    folder = workspace.artifact_folder(fspath(artifact_dir))
    recording = read_lock_file(data, strict=True)
    name = _lock_of(recording, workspace, fspath(manifest)) if lock is None else fspath(lock)
    trusted = None if name is None else workspace.read_manifest(name)
    report, verdicts = _prove(recording, instant, revision, trusted)
    content = reports.artifact_bytes(report)
    path = write_artifact(folder, "tool-surface-proof", content).relative_to(workspace.root)
    artifact = {"path": path.as_posix(), "sha256": sha256(content), "verifiedByReadBack": True}
    notes = describe_evidence(map(reports.surface_row, verdicts), "--at now") if at is None else []
    if name and not lock:
        notes.append(f"this was judged by {name!a}, the lock file that it was recorded with")
    elif not name and recording.digests.salt:
        notes.append(
            "the workspace has no lock file of this recording, so it was judged by its own copy; "
            "give --lock FILE to use the approved one"
        )
    return Verification(
        report["verdict"] == "conformant",
        {**report, "artifact": artifact},
        Path(workspace_root) / path,
        tuple(notes),
    )


def inspect_json(data: bytes | str) -> Report:
    return reports.inspection(read_lock_file(data, strict=True))


def verify_json(data: bytes | str, *, at: int | None = None, revision: str | None = None) -> Report:
    return _prove(read_lock_file(data, strict=True), at, revision, None)[0]


def _lock_of(recording: LockFile, workspace: Workspace, own_name: str) -> str | None:
    """The name of the workspace's lock file with the recording's salt. Git is not asked, because
    verifying starts no process."""
    salt, found = recording.digests.salt.hex(), dict[bytes, str]()
    for path in walk(workspace.root) if salt else ():
        is_lock_file = path.suffix == ".json" and path.is_file()
        if is_lock_file and not path.samefile(workspace.root / own_name):
            data = read_file(path, "a lock file")
            # Without its zero bytes, UTF-16 reads as UTF-8 does.
            if salt.encode() in data.replace(b"\0", b""):
                found.setdefault(data, path.relative_to(workspace.root).as_posix())
    if len(found) > 1:
        names = list(map(ascii, found.values()))
        raise usage_error(
            f"{' and '.join(names)} have this recording's salt; choose one with --lock"
        )
    return next(iter(found.values()), None)


def _prove(
    lock_file: LockFile, at: int | None, revision: str | None, trusted: bytes | None
) -> tuple[Report, list[Verdict]]:
    """Judge at the instant `at`: by default the one that the file states, or else the clock's."""
    observed = lock_file.observations
    if not observed:
        raise InvalidInputError(
            "NO_OBSERVATIONS",
            "the manifest is a lock with no observations; run pytest, or verify the output of "
            "'tool-surface record'",
        )
    if lock_file.revision and revision not in (None, lock_file.revision):
        raise InvalidInputError("REVISION_MISMATCH", "the manifest is of another revision")
    if trusted is not None:
        lock_file = with_locks_of(read_lock_file(trusted), lock_file)
    options = CheckOptions(clock.now() if at is None else at, revision, by_clock=at is not None)

    def sibling_names(sibling: str) -> set[str]:
        return {tool["name"] for seen in observed.get(sibling, ())[-1:] for tool in seen.tools}

    def verdict_on(surface_id: str) -> Verdict:
        seen = as_one(observed.get(surface_id, ()), lock_file.locks.get(surface_id))
        return judge(lock_file, surface_id, SurfacePlan(), seen, options, sibling_names)[0]

    verdicts = list(map(verdict_on, lock_file.surface_ids))
    return reports.proof(lock_file, verdicts), verdicts
