"""The Python API: `tool-surface inspect` and `verify`, as functions."""

from dataclasses import dataclass
from datetime import datetime
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.core.formats.reports import surface_row
from pytest_tool_surface.core.times import TIME_FORM, parse_time
from pytest_tool_surface.engine.evidence import describe_evidence
from pytest_tool_surface.engine.offline import inspect_json, prove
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

    `lock` names the lock file to judge by, in place of the copy inside a recording.
    Drift is a result. `InvalidInputError` means that nothing could be judged.
    """
    instant = None if at is None else parse_time(at if isinstance(at, str) else at.isoformat())
    if at is not None and instant is None:
        raise InvalidInputError("INVALID_TIME", f"the time to judge at must be {TIME_FORM}")
    root = Path(workspace_root)
    report, verdicts = prove(
        root,
        fspath(manifest),
        fspath(artifact_dir),
        at=instant,
        revision=revision,
        lock=None if lock is None else fspath(lock),
    )
    notes = describe_evidence(map(surface_row, verdicts), "--at now") if at is None else []
    if lock is None and report["schemaVersion"] == 2:
        notes.append(
            "this was judged by the recording's own copy of the lock; give --lock FILE to use "
            "the approved one"
        )
    return Verification(
        report["verdict"] == "conformant", report, root / report["artifact"]["path"], tuple(notes)
    )
