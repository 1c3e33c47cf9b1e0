"""The running monitor's sessions and events. It has no I/O of its own: rows go to listeners."""

import uuid
from collections import deque
from collections.abc import Callable
from typing import Any

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.monitor.engine import Block, Step
from pytest_tool_surface.monitor.guards import Alert
from pytest_tool_surface.monitor.interventions import Signal
from pytest_tool_surface.monitor.lexicon import Cutter, Lexicon
from pytest_tool_surface.monitor.session import Session
from pytest_tool_surface.monitor.settings import (
    Settings,
    complete,
    config_hash,
    merge,
    with_interventions,
)

Row = dict[str, Any]
PUSHED, FOLLOWED = "ipc_push", "log_tail"

_RECENT_ROWS = 2000
# What may change while the monitor runs. No text among it: nothing sent to the port can choose
# the words that a model is given, a pattern to run or a file to write.
_ADJUSTABLE = {"window", "bands", "scoring", "threshold", "guards", "intervention"}
_FIXED = {"hint_templates", "bootstrap_system_prompt", "bootstrap_tools", "enabled"}


class NotFoundError(InvalidInputError):
    def __init__(self, message: str) -> None:
        super().__init__("NOT_FOUND", message)


class Monitor:
    """`own` is what the settings file says; `clock` gives milliseconds."""

    def __init__(self, own: Settings, clock: Callable[[], float]) -> None:
        self.settings, self.clock = complete(own), clock
        self.changes: Settings = {}
        self.switched = False  # Whether a person has used the master switch.
        self.sessions: dict[str, Session] = {}  # The one silent for longest comes first.
        self.listeners: list[Callable[[Row], None]] = []
        self.recent: deque[Row] = deque(maxlen=_RECENT_ROWS)
        self.lexicon = Lexicon(self.settings["features"])
        self._own = own

    def push(self, name: str, text: str, sequence: int | None, timestamp: float | None) -> None:
        """One whole block."""
        session, now = self.open(name, PUSHED), self.clock()
        session.guards.reasoning(now, midway=False)
        moment = now if timestamp is None else timestamp
        self._feed(session, Block(name, self.lexicon.count(text), len(text), sequence, moment))

    def stream(self, name: str, chunk: str, timestamp: float | None, *, last: bool) -> None:
        """Part of a longer text, which may begin or end in the middle of a word."""
        session = self.open(name, PUSHED)
        cutter = session.stream or Cutter()
        session.stream = None if last else cutter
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
            self._feed(self.open(block.session, FOLLOWED), block)

    def open(self, name: str, source: str) -> Session:
        session = self.sessions.pop(name, None)
        # A session known from its log starts afresh when it goes live: signals raised by old
        # reasoning must not reach the agent now.
        if session is None or (session.source, source) == (FOLLOWED, PUSHED):
            while len(self.sessions) >= self.settings["sessions"]["max"]:
                self._evict(next(iter(self.sessions)), "too_many")
            session = Session(name, source, self.lexicon, self.clock())
            self.emit("session_start", name, configHash=config_hash(self.settings))
        self.sessions[name], session.active_at = session, self.clock()
        return session

    def find(self, name: str) -> Session:
        if name not in self.sessions:
            raise NotFoundError("there is no such session; it may have been idle for too long")
        return self.sessions[name]

    def acknowledge(self, name: str, level: str, signal_id: object, *, done: bool) -> None:
        for record in reversed(self.find(name).interventions):
            # By its id, also one that was withdrawn while the agent was already acting on it.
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
        moment = session.clock(self.clock())
        return self._send(session, session.engine.reset(moment, self.settings), moment)

    def switch(self, enabled: bool) -> None:
        self.settings, self.switched = with_interventions(self.settings, enabled), True
        for session in () if enabled else self.sessions.values():
            session.engine.escalation.stand_down()
            for record in session.unanswered():
                record["status"] = "withdrawn"
        self.emit("intervention_toggle", enabled=enabled)

    def configure(self, changes: Settings) -> None:
        """Put `changes` over the file's settings, in place of any earlier ones."""
        settings = complete(merge(self._own, changes))
        if changes.keys() - _ADJUSTABLE or changes.get("intervention", {}).keys() & _FIXED:
            raise InvalidInputError(
                "INVALID_CONFIG", "that setting can be changed in tool-surface.yaml only"
            )
        self.settings = with_interventions(settings, self.settings["intervention"]["enabled"])
        self.changes = changes
        self.emit("config_loaded", configHash=config_hash(self.settings), profile="default")

    def tick(self) -> None:
        now = self.clock()
        for name, session in list(self.sessions.items()):
            if now - session.active_at > self.settings["sessions"]["idle_ms"]:
                self._evict(name, "idle")
            else:
                self._alert(name, session.guards.tick(now, self.settings["guards"]["cot"]))

    def emit(self, kind: str, name: str | None = None, **fields: Any) -> None:
        about = {} if name is None else {"sessionId": name}
        row = {"type": kind, "timestamp": self.clock(), **about, **fields}
        self.recent.append(row)
        for listener in self.listeners:
            listener(row)

    def _feed(self, session: Session, block: Block) -> None:
        phase_before = session.engine.escalation.phase
        if step := session.engine.feed(block, self.settings):
            session.record(step, self.clock())
            self._report(step, block.length, phase_before)
            if step.decision.signal:
                self._send(session, step.decision.signal, step.timestamp)

    def _report(self, step: Step, length: int, phase: str) -> None:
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

    def _send(self, session: Session, signal: Signal, moment: float) -> Row:
        sent = {
            "id": uuid.uuid4().hex,
            "sessionId": session.name,
            "timestamp": moment,
            "sequence": session.engine.sequence or 0,
            **signal._asdict(),
        }
        session.interventions.append(sent | {"status": "sent", "ackedAt": None})
        session.levels[signal.level] += 1
        self.emit("intervention_triggered", **sent)
        return sent

    def _alert(self, name: str, alerts: list[Alert]) -> None:
        for alert in alerts:
            self.emit("guard_triggered", name, **alert._asdict())
            session = self.sessions[name]
            session.alerts.append({**self.recent[-1], "sequence": session.engine.sequence or 0})

    def _evict(self, name: str, reason: str) -> None:
        del self.sessions[name]
        self.emit("session_end", name, reason=reason)
