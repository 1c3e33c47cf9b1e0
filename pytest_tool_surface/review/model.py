"""What a reviewer is shown. It is plain data, which an xdist worker can send to its controller."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from pytest_tool_surface.core.impact.change import Change

Status = Literal[
    "failed", "changed", "partly approved", "approved", "xfailed", "not checked", "unchanged"
]


def has_no_lock(change: Change) -> bool:
    """Whether it is part of a surface that a run has no lock to compare with."""
    return change.categories == ("unexpected-surface",) and change.renamed_from is None


class Size(NamedTuple):
    tools: int = 0
    bytes: int | None = 0  # Of the definitions as compact JSON. None if some text is missing.


class Problem(NamedTuple):
    """Something wrong that is not a change, such as a failed source or stale text."""

    category: str
    headline: str  # It follows the tool's name, if there is one.
    tool: str | None = None
    details: tuple[str, ...] = ()


class Note(NamedTuple):
    text: str
    tools: tuple[str, ...] = ()
    block: str = ""  # Printable ASCII to paste into a plan, so it is never wrapped or indented.


@dataclass(frozen=True, repr=False, eq=False)
class SurfaceReview:
    manifest: str
    surface_id: str
    status: Status
    changes: Sequence[Change] = ()
    problems: Sequence[Problem] = ()
    notes: Sequence[Note] = ()
    tools: Sequence[str] = ()  # The names that it has now.
    sizes: tuple[Size, Size] = (Size(), Size())  # Before and after.
    categories: Mapping[str, int] = field(default_factory=dict)
    remark: str = ""  # Such as the reason of an xfail.
    is_host_server: bool = False  # It is one of the servers in a host's MCP configuration.


@dataclass(frozen=True, repr=False)
class Review:
    surfaces: Sequence[SurfaceReview]
    unusable: Mapping[str, str] = field(default_factory=dict)  # The error of each such manifest.
    compared: str = ""  # The revisions, if this is a review of two.

    @cached_property
    def changes(self) -> list[tuple[Change, tuple[SurfaceReview, ...]]]:
        """Each change once, with the surfaces that have it."""
        shared: dict[object, tuple[Change, dict[SurfaceReview, None]]] = {}
        for surface in self.surfaces:
            for change in surface.changes:
                shared.setdefault(change.key, (change, {}))[1][surface] = None
        return [(change, tuple(surfaces)) for change, surfaces in shared.values()]

    @cached_property
    def problems(self) -> dict[Problem, list[SurfaceReview]]:
        problems: dict[Problem, list[SurfaceReview]] = {}
        for surface in self.surfaces:
            for problem in dict.fromkeys(surface.problems):
                problems.setdefault(problem, []).append(surface)
        return problems

    def is_listing(self, change: Change) -> bool:
        """Between two revisions, a new surface is a change like any other."""
        return not self.compared and has_no_lock(change)

    @property
    def impacts(self) -> set[str]:
        """A problem can hide any change, so it counts as `unknown`."""
        found = {change.impact for change, _ in self.changes}
        return found | {"unknown"} if self.problems or self.unusable else found

    def label(self, surface: SurfaceReview) -> str:
        """The id, after the lock file's name wherever a reader could mistake the file."""
        is_ambiguous = self._has_several_manifests or self._id_counts[surface.surface_id] > 1
        return f"{surface.manifest}::" * is_ambiguous + surface.surface_id

    @cached_property
    def _id_counts(self) -> Counter[str]:
        return Counter(each.surface_id for each in self.surfaces)

    @cached_property
    def _has_several_manifests(self) -> bool:
        shown = (each for each in self.surfaces if each.changes or each.problems or each.notes)
        return len({each.manifest for each in shown} | set(self.unusable)) > 1
