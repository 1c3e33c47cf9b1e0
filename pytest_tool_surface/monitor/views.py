"""A session as JSON, in the shapes that the HTTP API and the page share."""

from typing import Any, NamedTuple

from pytest_tool_surface.monitor.engine import EngineStep
from pytest_tool_surface.monitor.lexicon import Lexicon, Sums
from pytest_tool_surface.monitor.settings import Settings


class Point(NamedTuple):
    """What a history keeps of a step. The fields are named as they are served."""

    sequence: int
    timestamp: float
    score: float
    normalizedScore: float
    band: str
    trend: str
    phase: str
    ratio: float | None
    windowAggregate: Sums

    @classmethod
    def of(cls, step: EngineStep) -> "Point":
        now = step.reading
        scores = now.score, now.normalized, now.band, now.trend
        return cls(step.sequence, step.timestamp, *scores, step.phase, now.ratio, now.sums)

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"windowAggregate": self.windowAggregate._asdict()}


def latest(step: EngineStep | None, lexicon: Lexicon, settings: Settings) -> dict[str, Any]:
    """The `window`, `latest` and `baseline` of a snapshot."""
    if step is None:
        return {
            "window": None,
            "latest": None,
            "baseline": {"mean": None, "std": None, "samples": 0},
        }
    reading = step.reading
    baseline_fill = min(1, reading.samples / settings["threshold"]["baseline_min_samples"])
    return {
        "window": {
            "windowId": step.sequence,
            "size": reading.size,
            "aggregate": reading.sums._asdict(),
            "features": lexicon.by_name(reading.counts),
            "markers": {"positive": reading.positive, "negative": reading.negative},
        },
        "latest": {
            "score": reading.score,
            "normalizedScore": reading.normalized,
            "ratio": reading.ratio,
            "band": reading.band,
            "confidence": baseline_fill * min(1, reading.size / settings["window"]["size"]),
            "components": reading.sums._asdict(),
            "trend": reading.trend,
            "percentile": reading.percentile,
        },
        "baseline": {"mean": reading.mean, "std": reading.deviation, "samples": reading.samples},
    }


def rules(settings: Settings) -> dict[str, Any]:
    """The part of an overview that comes from the settings."""
    threshold, intervention = settings["threshold"], settings["intervention"]
    return {
        "bands": settings["bands"],
        "windowSize": settings["window"]["size"],
        "thresholds": {key: value for key, value in threshold.items() if key != "trigger"},
        "triggers": threshold["trigger"],
        "cooldowns": intervention["cooldowns"],
        "maxL2Attempts": intervention["max_L2_attempts"],
        "maxResets": intervention["max_resets"],
        "bootstrapTools": intervention["bootstrap_tools"],
        "guards": settings["guards"],
        "interventionsEnabled": intervention["enabled"],
    }
