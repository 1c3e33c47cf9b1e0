"""`load_lock`: checking a running service's requests against its lock file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from pytest_tool_surface.core.compare.diff import Extent
from pytest_tool_surface.core.compare.judge import CheckOptions, judge, unobserved
from pytest_tool_surface.core.compare.verdict import Verdict
from pytest_tool_surface.core.errors import InvalidInputError, SourceError
from pytest_tool_surface.core.formats.lock_reader import read_lock_file
from pytest_tool_surface.core.plan import SurfacePlan
from pytest_tool_surface.core.surface.model import LockFile
from pytest_tool_surface.core.surface.observation import DIMENSION_KEYS, Observation
from pytest_tool_surface.sources.saved.reader import observe_object, observe_text
from pytest_tool_surface.sources.saved.shapes import invalid
from pytest_tool_surface.system.files import read_file


@dataclass(frozen=True, repr=False)
class CheckResult:
    """The verdict on one request. It holds no tool text, so it is safe to log."""

    _verdict: Verdict

    @property
    def surface_id(self) -> str:
        return self._verdict.surface_id

    @property
    def conformant(self) -> bool:
        return not self._verdict.findings

    @property
    def categories(self) -> dict[str, int]:
        return dict(self._verdict.categories)

    def raise_for_drift(self) -> None:
        """Raises `DriftError` for drift, and another `SurfaceError` for a fault."""
        if not self.conformant:
            raise self._verdict.failure()

    def __bool__(self) -> bool:
        return self.conformant

    def __str__(self) -> str:
        return "; ".join(self._verdict.describe())

    def __repr__(self) -> str:
        return f"CheckResult(conformant={self.conformant}, categories={self.categories})"


@dataclass(frozen=True, repr=False)
class LoadedLock:
    """A lock file in memory. It never changes, so threads can share it."""

    _file: LockFile

    @property
    def surface_ids(self) -> list[str]:
        return list(self._file.locks)

    def check(self, surface_id: str, request: object, *, partial: bool = False) -> CheckResult:
        """Compare a request, as an object or as JSON text, with one locked surface.

        The request must show one of the surface's lists: all of it, or with `partial` any part.
        A request that cannot be read is a result too, with the category of its fault.
        """
        lock = self._file.locks.get(surface_id)
        extent: Extent = "partial" if partial else "request"
        options = CheckOptions(0, extent=extent, trust_lock=True)
        if lock is None:
            note = f"the locked surfaces are: {', '.join(self.surface_ids) or 'none'}"
            return CheckResult(
                unobserved(
                    self._file, surface_id, SurfacePlan(), options, "unexpected-surface", note
                )
            )
        planned = SurfacePlan(dimensions=dict(zip(DIMENSION_KEYS, lock.dimensions, strict=True)))
        try:
            observation = _observe(request, lock.policy.source)
        except SourceError as error:
            verdict = unobserved(
                self._file, surface_id, planned, options, error.code, error.message
            )
        else:
            verdict, _ = judge(self._file, surface_id, planned, observation, options)
        return CheckResult(verdict)


def load_lock(path: str | PathLike[str]) -> LoadedLock:
    """Read a `*.surface.json` file. Raises `InvalidInputError`."""
    path = Path(path)
    if path.suffix in (".yaml", ".yml"):
        raise InvalidInputError(
            "USAGE", f"{path.name} is a plan; load its lock file, {path.with_suffix('.json').name}"
        )
    return LoadedLock(read_lock_file(read_file(path, f"the lock file {path}", kind="MANIFEST")))


def _observe(request: object, source: Mapping[str, Any]) -> Observation:
    options = {
        "include_prompt": "systemPrompt" in source.get("include", ()),
        "allow_presets": bool(source.get("allowPresets")),
    }
    options["allow_toolless"] = True
    parts = request.values() if isinstance(request, Mapping) else ()
    if any(isinstance(part, Iterator) for part in (request, *parts)):
        raise invalid("the request has an iterator, which checking would use up; make it a list")
    if isinstance(request, bytes | bytearray | str):
        return observe_text(request if isinstance(request, str) else bytes(request), **options)
    return observe_object(request, **options)
