"""One live session: its engine and guards, and what the API reports about it."""

from collections import Counter, deque
from typing import Any

from pytest_tool_surface.monitor import views
from pytest_tool_surface.monitor.engine import Engine, EngineStep
from pytest_tool_surface.monitor.guards import Guards
from pytest_tool_surface.monitor.interventions import LEVELS
from pytest_tool_surface.monitor.lexicon import Cutter, Lexicon
from pytest_tool_surface.monitor.settings import Settings

HISTORY = 5000
_LISTED = 200
MAX_EVENTS = 200
PUSHED, FOLLOWED = "ipc_push", "log_tail"


class LiveSession:
    def __init__(self, name: str, source: str, lexicon: Lexicon, now: float, began: float) -> None:
        """`now` is the monitor's time, and `began` the time of the session's first block."""
        self.name, self.source = name, source
        self.has_log = False  # While its log is followed, a session is not evicted as idle.
        self.dropped = 0
        self.events: deque[dict[str, Any]] = deque(maxlen=MAX_EVENTS)
        self.engine, self.guards = Engine(lexicon), Guards(lexicon)
        self.stream: Cutter | None = None  # While reasoning arrives in chunks.
        self.is_streamed = False  # Whether it ever has.
        self.active_at = self._stepped_at = now
        self._started_at = began
        self.interventions: deque[dict[str, Any]] = deque(maxlen=_LISTED)
        self.alerts: deque[dict[str, Any]] = deque(maxlen=_LISTED)
        self.levels: Counter[str] = Counter()
        self._lexicon = lexicon
        self._last: EngineStep | None = None
        self._bands: Counter[str] = Counter()
        self._history: deque[views.Point] = deque(maxlen=HISTORY)

    @property
    def deliverable(self) -> bool:
        """Whether an intervention can reach the agent. A log is only read."""
        return self.source == PUSHED

    @property
    def ran_at(self) -> float:
        """When the session last reasoned, which for a log may be long before it was read."""
        return self._last.timestamp if self._last and self.source == FOLLOWED else self.active_at

    def record(self, step: EngineStep, now: float) -> None:
        self._last, self._stepped_at = step, now
        self._bands[step.reading.band] += 1
        self._history.append(views.Point.of(step))

    def clock(self, now: float) -> float:
        """The time according to this session's blocks, which cooldowns are measured in."""
        return now if self._last is None else self._last.timestamp + now - self._stepped_at

    def unanswered(self) -> list[dict[str, Any]]:
        return [record for record in self.interventions if record["status"] == "sent"]

    def pending_reset(self) -> dict[str, Any] | None:
        return next((record for record in self.unanswered() if record["level"] == "L2"), None)

    def summary(self) -> dict[str, Any]:
        reading = self._last.reading if self._last else None
        return {
            **self._basics(),
            "normalizedScore": reading.normalized if reading else None,
            "ratio": reading.ratio if reading else None,
            "band": reading.band if reading else "unknown",
            "interventions": self.levels.total(),
        }

    def snapshot(self, now: float, settings: Settings, points: int = HISTORY) -> dict[str, Any]:
        escalation, clock = self.engine.escalation, self.clock(now)
        return {
            **self._basics(),
            **views.latest(self._last, self._lexicon, settings),
            "startedAt": self._started_at,
            "l2Attempts": escalation.attempts,
            "cooldowns": {level: escalation.cooldown(level, clock, settings) for level in LEVELS},
            "bandCounts": self._bands,
            "levelCounts": self.levels,
            "interventions": list(self.interventions),
            "alerts": list(self.alerts),
            "history": [point.as_json() for point in list(self._history)[-points:]],
        }

    def _basics(self) -> dict[str, Any]:
        return {
            "sessionId": self.name,
            "phase": self.engine.escalation.phase,
            "blockCount": self._bands.total(),
            "lastSequence": self.engine.sequence or 0,
            "lastActivityAt": self.ran_at,
            "dropped": self.dropped,
            "deliverable": self.deliverable,
            "source": self.source,
            "cot": self.guards.as_json(),
        }
