"""The running monitor's sessions and events. It has no I/O of its own: rows go to listeners."""

import uuid
from collections import deque
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.monitor.engine import Block, EngineStep
from pytest_tool_surface.monitor.guards import Alert
from pytest_tool_surface.monitor.interventions import Signal
from pytest_tool_surface.monitor.lexicon import Cutter, Lexicon
from pytest_tool_surface.monitor.session import FOLLOWED, MAX_EVENTS, PUSHED, LiveSession
from pytest_tool_surface.monitor.settings import (
    Settings,
    complete,
    config_hash,
    merge,
    with_interventions,
)

Row = dict[str, Any]

_RECENT_ROWS = 2000
# What may change while the monitor runs. It includes no text, so that a request to the port cannot
# choose the words that a model is given, a pattern to run or a file to write.
_ADJUSTABLE = {"window", "bands", "scoring", "threshold", "guards", "intervention"}
_FIXED = {"hint_templates", "bootstrap_system_prompt", "bootstrap_tools"}


class NotFoundError(InvalidInputError):
    def __init__(self, message: str) -> None:
        super().__init__("NOT_FOUND", message)


class Monitor:
    """`own` is what the settings file says; `clock` gives milliseconds."""

    def __init__(self, own: Settings, clock: Callable[[], float]) -> None:
        self.settings, self.clock = complete(own), clock
        self.changes: Settings = {}  # Made while running, the master switch included.
        self.sessions: dict[str, LiveSession] = {}  # The least recently active comes first.
        self.listeners: list[Callable[[Row], None]] = []
        self.recent: deque[Row] = deque(maxlen=_RECENT_ROWS)
        self.lexicon = Lexicon(self.settings["features"])
        self._own = own
        self._general: deque[Row] = deque(maxlen=MAX_EVENTS)  # Rows about no one session.

    @property
    def switched(self) -> bool:
        """Whether a user has set the master switch."""
        return "enabled" in self.changes.get("intervention", {})

    def push(self, name: str, text: str, sequence: int | None, timestamp: float | None) -> None:
        """One whole block."""
        session, now = self.open(name, PUSHED, timestamp), self.clock()
        session.guards.reasoning(now, midway=False)
        moment = now if timestamp is None else timestamp
        self._feed(session, Block(name, self.lexicon.count(text), len(text), sequence, moment))

    def stream(self, name: str, chunk: str, timestamp: float | None, *, last: bool) -> None:
        """Part of a longer text, which may begin or end in the middle of a word."""
        session = self.open(name, PUSHED)
        cutter = session.stream or Cutter()
        session.stream, session.is_streamed = None if last else cutter, True
        for text in cutter.feed(chunk, last=last):
            self.push(name, text, None, timestamp)
        session.guards.reasoning(self.clock(), midway=not last)

    def is_streaming(self, name: str) -> bool:
        return name in self.sessions and self.sessions[name].stream is not None

    def push_text(self, name: str, text: str, sequence: int | None) -> None:
        session = self.open(name, PUSHED)
        self.emit("text_chunk_received", name, sequence=sequence, textLength=len(text))
        self._alert(name, session.guards.text(text, self.clock(), self.settings["guards"]["cot"]))

    def take_logged(self, block: Block) -> None:
        """A session that is pushed has been counted already by the time its log is written."""
        known = self.sessions.get(block.session)
        if known is None or known.source == FOLLOWED:
            session = self.open(block.session, FOLLOWED, block.timestamp)
            session.has_log = True
            self._feed(session, block)

    def forget(self, name: str, reason: str) -> None:
        del self.sessions[name]
        self.emit("session_end", name, reason=reason)

    def forget_logged(self, name: str) -> None:
        """Drop what was read from a log that has gone, or that will be read again."""
        if name in self.sessions and self.sessions[name].source == FOLLOWED:
            self.forget(name, "log_closed")

    def open(self, name: str, source: str, began: float | None = None) -> LiveSession:
        session = self.sessions.pop(name, None)
        # A session known from its log starts again when it goes live, so that old reasoning
        # causes no intervention now.
        if session is None or (session.source, source) == (FOLLOWED, PUSHED):
            while len(self.sessions) >= self.settings["sessions"]["max"]:
                self.forget(next(iter(self.sessions)), "too_many")
            began = self.clock() if began is None else began
            self.sessions[name] = session = LiveSession(
                name, source, self.lexicon, self.clock(), began
            )
            self.emit("session_start", name, timestamp=began, configHash=config_hash(self.settings))
        self.sessions[name], session.active_at = session, self.clock()
        return session

    def find(self, name: str) -> LiveSession:
        if name not in self.sessions:
            raise NotFoundError("there is no such session; it may have been idle for too long")
        return self.sessions[name]

    def acknowledge(self, name: str, level: str, signal_id: object, *, done: bool) -> None:
        for record in reversed(self.find(name).interventions):
            # An id also matches one that was withdrawn while the agent was already acting on it.
            meant = record["id"] == signal_id if signal_id else record["status"] == "sent"
            if meant and record["level"] == level:
                record.update(status="acked" if done else "failed", ackedAt=self.clock())
                self.emit(
                    "ack_received", name, level=level, status="executed" if done else "failed"
                )
                return
        raise NotFoundError("no intervention of that level awaits an acknowledgement")

    def reset(self, name: str) -> Row:
        session = self.find(name)
        if not session.deliverable:
            raise InvalidInputError(
                "NOT_DELIVERABLE",
                "this session is only followed from its log, so a reset cannot reach its agent; "
                "run 'tool-surface install dsh --monitor' to connect the harness",
            )
        if pending := session.pending_reset():  # One request can only be reset once.
            return {key: pending[key] for key in pending if key not in ("status", "ackedAt")}
        moment = session.clock(self.clock())
        return self._send(session, session.engine.reset(moment, self.settings), moment)

    def switch(self, enabled: bool) -> None:
        self._apply(with_interventions(self.changes, enabled), withdraw=not enabled)
        self.emit("intervention_toggle", enabled=enabled)

    def configure(self, changes: Settings) -> None:
        """Override the file's settings with `changes`, in place of any earlier ones.

        The master switch stays as it is unless `changes` sets it. Empty `changes` restore every
        default, the switch's too.
        """
        if changes and self.switched:
            enabled = self.changes["intervention"]["enabled"]
            changes = merge(with_interventions({}, enabled), changes)
        self._apply(changes)
        self.emit("config_loaded", configHash=config_hash(self.settings), profile="default")

    def _apply(self, changes: Settings, *, withdraw: bool = False) -> None:
        settings = complete(merge(self._own, changes))
        if changes.keys() - _ADJUSTABLE or changes.get("intervention", {}).keys() & _FIXED:
            raise InvalidInputError(
                "INVALID_CONFIG", "that setting can be changed in tool-surface.yaml only"
            )
        was_on = self.settings["intervention"]["enabled"]
        self.settings, self.changes = settings, changes
        if not (withdraw or (was_on and not settings["intervention"]["enabled"])):
            return
        for session in self.sessions.values():
            session.engine.escalation.clear()
            for record in session.unanswered():
                record["status"] = "withdrawn"

    def tick(self) -> None:
        now = self.clock()
        for name, session in list(self.sessions.items()):
            idle = now - session.active_at > self.settings["sessions"]["idle_ms"]
            if idle and not session.has_log:
                self.forget(name, "idle")
            else:
                self._alert(name, session.guards.tick(now, self.settings["guards"]["cot"]))

    def emit(self, kind: str, name: str | None = None, **fields: Any) -> None:
        about = {} if name is None else {"sessionId": name}
        row = {"type": kind, "timestamp": self.clock(), **about, **fields}
        self.recent.append(row)
        if name is None:
            self._general.append(row)
        elif name in self.sessions:
            self.sessions[name].events.append(row)
        for listener in self.listeners:
            listener(row)

    def events(self, name: str | None) -> list[Row]:
        """Recent rows, oldest first. A session keeps its own, so busy ones cannot displace them."""
        if name in self.sessions:
            rows = [*self._general, *self.sessions[name].events]
        else:
            rows = [row for row in self.recent if concerns(row, name)]
        return sorted(rows, key=itemgetter("timestamp"))

    def _feed(self, session: LiveSession, block: Block) -> None:
        phase_before = session.engine.escalation.phase
        # A reset that nobody carries out would clear the window and hide the real wording.
        settings = (
            self.settings if session.deliverable else with_interventions(self.settings, False)
        )
        # Streamed reasoning belongs to a request that was sent before the pending reset. A caller
        # that pushes whole blocks may never acknowledge anything.
        awaits_reset = session.is_streamed and session.pending_reset() is not None
        if step := session.engine.feed(block, settings, awaits_reset=awaits_reset):
            session.record(step, self.clock())
            self._report(step, block.length, phase_before)
            if step.decision.signal:
                self._send(session, step.decision.signal, step.timestamp)
        else:
            session.dropped += 1

    def _report(self, step: EngineStep, length: int, phase: str) -> None:
        def emit(kind: str, **fields: Any) -> None:
            self.emit(
                kind, step.session, timestamp=step.timestamp, sequence=step.sequence, **fields
            )

        reading, decision = step.reading, step.decision
        window = {"windowSize": reading.size, "features": self.lexicon.by_name(reading.counts)}
        emit("block_received", textLength=length)
        emit("window_updated", windowId=step.sequence, **window)
        emit(
            "score_computed",
            **window,
            score=reading.score,
            normalizedScore=reading.normalized,
            ratio=reading.ratio,
            band=reading.band,
            trend=reading.trend,
            baselineMean=reading.mean,
            baselineStd=reading.deviation,
            phase=phase,
            percentile=reading.percentile,
        )
        emit("threshold_check", triggered=bool(decision.matched), matched=decision.matched)
        if decision.suppressed:
            emit("intervention_executed", level=decision.suppressed, status="cooldown")

    def _send(self, session: LiveSession, signal: Signal, moment: float) -> Row:
        sent = {
            "id": uuid.uuid4().hex,
            "sessionId": session.name,
            "timestamp": moment,
            "sequence": session.engine.sequence or 0,
            **signal._asdict(),
        }
        session.interventions.append(sent | {"status": "sent", "ackedAt": None})
        session.levels[signal.level] += 1
        self.emit("intervention_triggered", session.name, **sent)
        return sent

    def _alert(self, name: str, alerts: list[Alert]) -> None:
        for alert in alerts:
            self.emit("guard_triggered", name, **alert._asdict())
            session = self.sessions[name]
            session.alerts.append({**self.recent[-1], "sequence": session.engine.sequence or 0})


def concerns(row: Row, name: str | None) -> bool:
    """Whether a row belongs among the events of that session, or of all if there is no name."""
    return not name or row.get("sessionId", name) == name
