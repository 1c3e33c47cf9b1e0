"""When to hint (L1), reset (L2) or advise a restart (L3). Pure: time comes from the blocks.

healthy            a warning trigger   L1, and the phase is warning
healthy, warning   a critical trigger  L2, and the phase is critical
critical           the same again      L2; L3 once attempts or resets are used up
warning, critical  recovery            healthy
restart            anything            nothing more is sent
"""

from typing import Any, NamedTuple

from pytest_tool_surface.monitor.scoring import Reading
from pytest_tool_surface.monitor.settings import Settings

LEVELS = ("L1", "L2", "L3")

_RESTART_ADVICE = (
    "The wording of this session's reasoning has kept drifting. A fresh session may help once the "
    "current task is done."
)


class Signal(NamedTuple):
    level: str
    reason: str  # The type of the trigger, or "manual".
    payload: dict[str, Any]


class EscalationOutcome(NamedTuple):
    matched: list[str]
    signal: Signal | None = None
    suppressed: str | None = None  # The level that a cooldown suppressed.


class Escalation:
    def __init__(self) -> None:
        self.phase = "healthy"
        self.attempts = 0  # Resets since the last recovery.
        self.resets = 0
        self._hints = 0
        self._sent_at: dict[str, float] = {}

    def decide(
        self, reading: Reading, now: float, settings: Settings, *, awaits_reset: bool
    ) -> EscalationOutcome:
        intervention = settings["intervention"]
        hits = [rule for rule in settings["threshold"]["trigger"] if _hit(rule, reading, settings)]
        matched = [trigger["type"] for trigger in hits]
        if not intervention["enabled"] or self._recovered(reading, settings["threshold"]):
            self.clear()
            return EscalationOutcome(matched)
        awaits_evidence = intervention["await_baseline"] and not _has_evidence(
            reading, intervention
        )
        if not hits or awaits_evidence or awaits_reset:
            return EscalationOutcome(matched)

        cause = next((trigger for trigger in hits if _is_critical(trigger)), hits[0])
        falling = reading.trend == "falling"
        due = {
            # Scores are noisy, so a low one counts only in a falling trend. A band always counts.
            "healthy": falling or any(kind.endswith("_band") for kind in matched),
            "warning": _is_critical(cause),
            "critical": _is_critical(cause) or falling,
            "restart": False,
        }
        if not due[self.phase]:
            return EscalationOutcome(matched)
        phase = "critical" if _is_critical(cause) or self.phase == "critical" else "warning"
        level = self._level(phase, reading.trend, intervention)
        if self.cooldown(level, now, settings):
            return EscalationOutcome(matched, suppressed=level)
        return EscalationOutcome(matched, self.send(level, phase, cause["type"], now, settings))

    def send(self, level: str, phase: str, reason: str, now: float, settings: Settings) -> Signal:
        intervention = settings["intervention"]
        self.phase, self._sent_at[level] = "restart" if level == "L3" else phase, now
        if level == "L1":
            index = self._hints % len(intervention["hint_templates"])
            self._hints += 1
            hint = intervention["hint_templates"][index]
            return Signal(level, reason, {"hintTemplateId": index, "hintText": hint})
        if level == "L2":
            self.attempts, self.resets = self.attempts + 1, self.resets + 1
            persona, tools = (
                intervention["bootstrap_system_prompt"],
                intervention["bootstrap_tools"],
            )
            return Signal(level, reason, {"reset": {"systemPrompt": persona, "tools": tools}})
        return Signal(level, reason, {"message": _RESTART_ADVICE})

    def clear(self) -> None:
        self.phase, self.attempts = "healthy", 0

    def cooldown(self, level: str, now: float, settings: Settings) -> float:
        """Milliseconds until that level may be sent again."""
        if level not in self._sent_at:
            return 0
        length: float = settings["intervention"]["cooldowns"][f"{level}_ms"]
        return max(0, length - max(0, now - self._sent_at[level]))

    def _level(self, phase: str, trend: str, intervention: Settings) -> str:
        actions = (
            rule["action"]
            for rule in intervention["rules"]
            if rule["when"] == phase
            and rule.get("trend", trend) == trend
            and rule.get("L2_attempts_gte", 0) <= self.attempts
            and self.attempts < rule.get("L2_attempts_lt", self.attempts + 1)
        )
        level: str = next(actions, "L1" if phase == "warning" else "L2")
        cap = intervention["max_resets"]
        capped = cap is not None and self.resets >= cap
        spent = capped or self.attempts >= intervention["max_L2_attempts"]
        return "L3" if level == "L2" and spent else level

    def _recovered(self, reading: Reading, threshold: Settings) -> bool:
        if self.phase not in ("warning", "critical") or reading.trend == "falling":
            return False
        recovery = threshold["recovery"]
        if recovery["type"] == "spec_band":
            return reading.band == "spec"
        if reading.mean is None:
            return False  # Just after a reset every score is 50, which shows nothing.
        if recovery["type"] == "sigma":
            return not _below_baseline(reading, recovery["k"])
        return bool(reading.normalized >= threshold["safety_floor"])


def _has_evidence(reading: Reading, intervention: Settings) -> bool:
    markers = reading.positive + reading.negative
    return reading.band != "unknown" and markers >= intervention["min_markers"]


def _is_critical(trigger: Settings) -> bool:
    usual = "critical" if trigger["type"] == "react_band" else "warning"
    return bool(trigger.get("severity", usual) == "critical")


def _hit(trigger: Settings, reading: Reading, settings: Settings) -> bool:
    kind = trigger["type"]
    if kind == "sigma":
        return _below_baseline(reading, trigger.get("k", 1.5))
    if kind == "percentile":
        return bool(reading.percentile < trigger.get("p", 5))
    if kind == "safety_floor":
        return bool(reading.normalized < settings["threshold"]["safety_floor"])
    edge = settings["bands"]["spec_max" if kind == "mixed_band" else "react_min"]
    return reading.ratio is not None and reading.ratio >= edge


def _below_baseline(reading: Reading, deviations: float) -> bool:
    if reading.mean is None or reading.deviation is None:
        return False
    return reading.normalized < reading.mean - deviations * reading.deviation - 1e-9
