"""Running recorded blocks through the engine, in memory that does not grow with their number."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.monitor import views
from pytest_tool_surface.monitor.engine import Block, Engine, EngineStep
from pytest_tool_surface.monitor.lexicon import Lexicon
from pytest_tool_surface.monitor.scoring import BANDS
from pytest_tool_surface.monitor.settings import Settings

MAX_SESSIONS = 5000
_MAX_POINTS = 1024
_MAX_LISTED = 500
_SEVERITY = {band: rank for rank, band in enumerate(("unknown", *BANDS))}


def replay(
    blocks: Iterable[Block], settings: Settings
) -> Iterator[tuple[Block, EngineStep | None]]:
    """Each block with its step, or None if it was dropped. Sessions are measured separately."""
    lexicon = Lexicon(settings["features"])
    engines: dict[str, Engine] = {}
    for block in blocks:
        if block.session not in engines:
            if len(engines) == MAX_SESSIONS:
                raise InvalidInputError(
                    "TOO_MANY_SESSIONS", f"the file has over {MAX_SESSIONS:,} sessions; split it"
                )
            engines[block.session] = Engine(lexicon)
        yield block, engines[block.session].feed(block, settings)


def worst(points: Iterable[views.Point]) -> views.Point:
    """The one to show for several, so that thinning a timeline hides no drift."""
    return max(points, key=lambda point: (_SEVERITY[point.band], point.ratio or 0))


class Summary:
    """One replayed session. It begins with a step, as only a later block can be dropped."""

    def __init__(self, first: EngineStep) -> None:
        self.last = first
        self.blocks = self.dropped = self.positive = self.negative = 0
        self.bands: Counter[str] = Counter()
        self.levels: Counter[str] = Counter()
        self.interventions: list[dict[str, Any]] = []  # The first few hundred.
        self.points: list[views.Point] = []
        self.stride = 1  # Blocks to a point.

    def add(self, step: EngineStep | None) -> None:
        if step is None:
            self.dropped += 1
            return
        point = views.Point.of(step)
        if self.blocks == _MAX_POINTS * self.stride:
            self.points = [worst(self.points[at : at + 2]) for at in range(0, _MAX_POINTS, 2)]
            self.stride *= 2
        if self.blocks % self.stride:
            point = worst((self.points.pop(), point))
        self.points.append(point)
        self.last, self.blocks = step, self.blocks + 1
        self.positive += step.markers[0]
        self.negative += step.markers[1]
        self.bands[step.reading.band] += 1
        if signal := step.decision.signal:
            self.levels[signal.level] += 1
            if len(self.interventions) < _MAX_LISTED:
                when = {"sequence": step.sequence, "timestamp": step.timestamp}
                self.interventions.append(
                    {"level": signal.level, "reason": signal.reason, "status": "replayed", **when}
                )

    def snapshot(self, lexicon: Lexicon, settings: Settings) -> dict[str, Any]:
        return {
            "sessionId": self.last.session,
            "phase": self.last.phase,
            "blockCount": self.blocks,
            "dropped": self.dropped,
            "lastSequence": self.last.sequence,
            "bandCounts": self.bands,
            "levelCounts": self.levels,
            "interventions": self.interventions,
            "history": [point.as_json() for point in self.points],
            **views.latest(self.last, lexicon, settings),
        }
