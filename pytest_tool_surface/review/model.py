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

NOTE_ROWS = 6  # The other rows of a note are shortened or folded.
_LONG_LIST = 4


def has_no_lock(change: Change) -> bool:
    """Whether it is part of a surface that a run has no lock to compare with."""
    return change.categories == ("unexpected-surface",) and change.renamed_from is None


class Size(NamedTuple):
    """Sets, so that a tool that several surfaces show counts once."""

    names: frozenset[str] = frozenset()
    definitions: frozenset[bytes] = frozenset()  # As compact JSON, which is empty if not known.

    @property
    def bytes(self) -> int | None:
        return sum(map(len, self.definitions)) if all(self.definitions) else None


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
    places: tuple[tuple[str, str], ...] = ()  # More tools, each with a place in it or "".

    @property
    def by_tool(self) -> dict[str, tuple[str, ...]]:
        found: dict[str, list[str]] = {tool: [] for tool in self.tools}
        for tool, place in self.places:
            found.setdefault(tool, []).extend([place] if place else [])
        return {tool: tuple(places) for tool, places in found.items()}

    @property
    def rows(self) -> list[tuple[list[str], tuple[str, ...]]]:
        """Tools, and the places that they all have."""
        alike: dict[tuple[str, ...], list[str]] = {}
        for tool, places in self.by_tool.items():
            alike.setdefault(places, []).append(tool)
        return [(tools, places) for places, tools in alike.items()]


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
    unusable: Mapping[str, str] = field(default_factory=dict)  # The error of each such lock file.
    compared: str = ""  # The revisions or the sources, as typed, if this is a review of two.
    sides: tuple[str, str] = ("the lock files", "what the sources show now")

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
        found = {impact for change, _ in self.changes for impact in change.impacts}
        return found | {"unknown"} if self.problems or self.unusable else found

    def label(self, surface: SurfaceReview) -> str:
        """The id, after the lock file's name wherever a reader could mistake the file."""
        is_ambiguous = self._has_several_manifests or self._id_counts[surface.surface_id] > 1
        return f"{surface.manifest}::{surface.surface_id}" if is_ambiguous else surface.surface_id

    def where(self, surfaces: Sequence[SurfaceReview]) -> list[str]:
        """Their labels, or one phrase for a long list that leaves no surface out."""
        marks = self._marks
        labels = [self.label(s) + marks.get(s.status, "") for s in surfaces if s.manifest]
        if len(labels) < _LONG_LIST or any(surface.status in marks for surface in surfaces):
            return labels
        if len(surfaces) == len(self.surfaces):
            return [f"all {len(surfaces)}"]
        manifest = surfaces[0].manifest
        if Counter(s.manifest for s in surfaces) == {manifest: self._manifest_counts[manifest]}:
            return [f"all {len(surfaces)} of {manifest}"]
        return labels

    @cached_property
    def _marks(self) -> dict[str, str]:
        marks = {"xfailed": " xfailed", "approved": " approved"}
        if len({surface.status for surface in self.surfaces} - {"unchanged"}) == 1:
            del marks["approved"]  # The title says so.
        return marks

    @cached_property
    def _manifest_counts(self) -> Counter[str]:
        return Counter(surface.manifest for surface in self.surfaces)

    @cached_property
    def _id_counts(self) -> Counter[str]:
        return Counter(surface.surface_id for surface in self.surfaces)

    @cached_property
    def _has_several_manifests(self) -> bool:
        shown = (s for s in self.surfaces if s.changes or s.problems or s.notes)
        return len({surface.manifest for surface in shown} | set(self.unusable)) > 1
