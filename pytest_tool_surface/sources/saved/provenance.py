"""What saved evidence says about itself: its dimensions, its revision and when it was recorded."""

from dataclasses import replace
from typing import Any

from pytest_tool_surface.core.formats.validation import problems
from pytest_tool_surface.core.surface.observation import (
    DIMENSION_KEYS,
    Dimensions,
    Observation,
    Tool,
)
from pytest_tool_surface.core.times import TIME_FORM, parse_time
from pytest_tool_surface.sources.saved.shapes import invalid

_LABEL_KEYS = (*DIMENSION_KEYS, "deploymentRevision")
_MAX_SECONDS = 10**11  # Later than this, the number is not in seconds.


def time_of(message: dict[str, Any]) -> int | None:
    if "recordedAt" in message:
        if (time := parse_time(message["recordedAt"])) is None:
            raise invalid(f"recordedAt must be {TIME_FORM}")
        return time
    # LiteLLM logs seconds since the epoch, and its proxy exports a time as text.
    started = message.get("startTime")
    if isinstance(started, int | float) and 1 < started < _MAX_SECONDS:
        return int(started * 1000)
    return parse_time(started)


class Provenance:
    def __init__(self) -> None:
        self._labels: dict[str, Any] | None = None
        self._last_seen: dict[str, int] = {}  # For each distinct list.
        self._has_undated_list = False

    def add_labels(self, message: dict[str, Any]) -> None:
        labels = {key: message[key] for key in _LABEL_KEYS if key in message}
        if self._labels not in (None, labels):
            raise invalid(
                "the observations differ in dimensions or revision; give each its own surface"
            )
        self._labels = labels

    def add_time(self, tools: list[Tool], time: int | None) -> None:
        if time is None:
            self._has_undated_list = True
        else:
            key = repr(tools)
            self._last_seen[key] = max(time, self._last_seen.get(key, time))

    def apply(self, observation: Observation) -> Observation:
        """Evidence is as old as the list that has gone unseen for longest."""
        labels, dimensions = self._labels or {}, None
        if not (labels or self._last_seen):
            return observation
        if labels.keys() & DIMENSION_KEYS:
            for problem in problems(labels, "manifest", "dimensions"):
                raise invalid(f"in the observation, {problem.message}")
            dimensions = Dimensions(*(labels[key] for key in DIMENSION_KEYS))
        if not isinstance(revision := labels.get("deploymentRevision"), str | None):
            raise invalid("deploymentRevision must be text")
        time = None if self._has_undated_list else min(self._last_seen.values(), default=None)
        return replace(observation, dimensions=dimensions, revision=revision, recorded_at=time)
