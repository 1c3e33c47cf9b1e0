"""The frozen values that a session passes from one step to the next."""

from dataclasses import dataclass

from pytest_tool_surface.core.compare.diff import Diff
from pytest_tool_surface.core.compare.judge import CheckOptions
from pytest_tool_surface.core.compare.verdict import Ruling, Verdict
from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.plan import SurfacePlan
from pytest_tool_surface.core.surface.model import Surface
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.engine.surface_set import SurfaceSet


@dataclass(frozen=True, repr=False)
class Capture:
    """What one run of a surface's source gave."""

    observation: Observation | None = None
    error: SourceError | None = None
    started: bool = True  # A server that nobody has approved is not started.


@dataclass(frozen=True, repr=False)
class Result:
    """A verdict, with all that review and approval need. Only the verdict is safe to print."""

    surfaces: SurfaceSet
    capture: Capture
    options: CheckOptions
    verdict: Verdict
    diff: Diff  # If the verdict has findings, it has all the text that is known and fit to show.
    xfail: Ruling | None = None

    @property
    def surface_id(self) -> str:
        return self.verdict.surface_id

    @property
    def lock(self) -> Surface | None:
        return self.surfaces.lock_file.locks.get(self.surface_id)

    @property
    def planned(self) -> SurfacePlan:
        return self.surfaces.planned(self.surface_id)


@dataclass(frozen=True)
class Decision:
    """What approval made of a result. Every field is safe to print."""

    verdict: Verdict  # The result's, plus any fault that only approval could find.
    refusal: str | None = None  # Why the surface still fails.
    accepted: Verdict | None = None  # The findings that go into the lock: all, some or none.
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Commit:
    """What was written for one lock file."""

    summary: str  # Such as "1 of 3 surfaces written".
    accepted: dict[str, int]  # By category, over all its surfaces.
    text_error: str | None = None  # The lock was written, and a file of its text could not be.
