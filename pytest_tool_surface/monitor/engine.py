"""Turns each block of one session into a step. It has no I/O or clock, and keeps no text."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pytest_tool_surface.monitor.interventions import Escalation, EscalationOutcome, Signal
from pytest_tool_surface.monitor.lexicon import Counts, Lexicon
from pytest_tool_surface.monitor.scoring import Reading, Scorer
from pytest_tool_surface.monitor.settings import Settings

# For blocks that carry no time, so that their cooldowns still run out.
_ASSUMED_GAP_MS = 1000


@dataclass(frozen=True, slots=True)
class Block:
    """A piece of reasoning, already reduced to counts."""

    session: str = field(repr=False)
    counts: Counts
    length: int
    sequence: int | None = None  # None is "the next".
    timestamp: float | None = None  # Milliseconds.
    label: str | None = None  # The band that a calibration sample gives it.


class EngineStep(NamedTuple):
    """`reading` is from before any reset that the block caused; `phase` from after the decision."""

    session: str
    sequence: int
    timestamp: float
    markers: tuple[int, int]
    reading: Reading
    decision: EscalationOutcome
    phase: str
    attempts: int

    def as_row(self) -> dict[str, Any]:
        reading, signal = self.reading, self.decision.signal
        return {
            "sessionId": self.session,
            "sequence": self.sequence,
            "blockPositive": self.markers[0],
            "blockNegative": self.markers[1],
            "windowPositive": reading.positive,
            "windowNegative": reading.negative,
            "windowSize": reading.size,
            "personaRatio": reading.ratio,
            "score": reading.score,
            "normalizedScore": reading.normalized,
            "baselineMean": reading.mean,
            "trend": reading.trend,
            "band": reading.band,
            "phase": self.phase,
            "intervention": signal.level if signal else None,
            "hintTemplateId": signal.payload.get("hintTemplateId") if signal else None,
            "suppressed": self.decision.suppressed,
            "l2Attempts": self.attempts,
        }


class Engine:
    def __init__(self, lexicon: Lexicon) -> None:
        self.escalation = Escalation()
        self.sequence: int | None = None
        self.timestamp: float = 0
        self._lexicon = lexicon
        self._scorer = Scorer(lexicon)

    def feed(
        self, block: Block, settings: Settings, *, awaits_reset: bool = False
    ) -> EngineStep | None:
        """None for a block whose sequence does not increase: it was seen before.

        With `awaits_reset` the block is only measured, because the last reset has yet to be tried.
        """
        sequence = (self.sequence or 0) + 1 if block.sequence is None else block.sequence
        if self.sequence is not None and sequence <= self.sequence:
            return None
        now = self.timestamp + _ASSUMED_GAP_MS if block.timestamp is None else block.timestamp
        self.sequence, self.timestamp = sequence, now
        reading = self._scorer.add(block.counts, settings)
        decision = self.escalation.decide(reading, now, settings, awaits_reset=awaits_reset)
        if decision.signal and decision.signal.level == "L2":
            self._scorer = Scorer(self._lexicon)
        markers = self._lexicon.markers(block.counts)
        phase, attempts = self.escalation.phase, self.escalation.attempts
        return EngineStep(block.session, sequence, now, markers, reading, decision, phase, attempts)

    def reset(self, now: float, settings: Settings) -> Signal:
        """An L2 that a user asked for. The switch, the cooldown and the cap do not apply."""
        self._scorer = Scorer(self._lexicon)
        return self.escalation.send("L2", "critical", "manual", now, settings)
