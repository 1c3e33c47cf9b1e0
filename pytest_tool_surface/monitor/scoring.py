"""From each block's counts to the window's ratio, band, score, baseline and trend. Pure."""

import math
from bisect import bisect_left, insort
from collections import deque
from operator import add, mul, sub
from typing import NamedTuple

from pytest_tool_surface.monitor.lexicon import Counts, Lexicon, Sums
from pytest_tool_surface.monitor.settings import Settings

BANDS = ("spec", "mixed", "react")  # From best to worst. Without evidence a band is "unknown".

_TREND_HISTORY = 400


class Reading(NamedTuple):
    """The window just after a block entered it."""

    size: int
    counts: Counts
    positive: int
    negative: int
    sums: Sums
    ratio: float | None
    band: str
    score: float
    percentile: float
    normalized: float
    samples: int
    mean: float | None
    deviation: float | None
    trend: str


class Scorer:
    """Settings come with each block, because a live monitor's can change."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._window: deque[Counts] = deque()
        self._totals = lexicon.count("")
        self._scores: deque[float] = deque()
        self._ranked: list[float] = []
        self._percentile = 50.0
        self._normalized: list[float] = []

    def add(self, counts: Counts, settings: Settings) -> Reading:
        self._window.append(counts)
        self._totals = list(map(add, self._totals, counts))
        while len(self._window) > settings["window"]["size"]:
            self._totals = list(map(sub, self._totals, self._window.popleft()))
        positive, negative = self._lexicon.markers(self._totals)
        ratio = negative / (positive + negative) if positive + negative else None

        scoring, threshold = settings["scoring"], settings["threshold"]
        sums, weights = self._lexicon.weigh(self._totals), scoring["weights"]
        score = (weights["alpha"] * sums.positive + weights["beta"] * sums.neutral) / (
            weights["gamma"] * sums.negative + weights["epsilon"]
        )
        self._rank(round(score, 9), scoring["percentile_window"])
        ranked = scoring["normalize"] or scoring["type"] == "percentile"
        normalized = self._percentile if ranked else min(score, 100.0)

        self._normalized.append(normalized)
        del self._normalized[: -max(_TREND_HISTORY, threshold["baseline_window"])]
        recent = self._normalized[-threshold["baseline_window"] :]
        established = len(recent) >= threshold["baseline_min_samples"]
        mean, deviation = _spread(recent) if established else (None, None)
        return Reading(
            size=len(self._window),
            counts=self._totals,
            positive=positive,
            negative=negative,
            sums=sums,
            ratio=ratio,
            band=band_of(ratio if established else None, settings["bands"]),
            score=score,
            percentile=self._percentile,
            normalized=normalized,
            samples=len(recent),
            mean=mean,
            deviation=deviation,
            trend=_trend(self._normalized[-_TREND_HISTORY:], threshold),
        )

    def _rank(self, score: float, memory: int) -> None:
        """The share of earlier scores below this one.

        A score that has not moved keeps its rank: among ever more copies of itself it would sink
        to 0, and steady wording would read as a fall.
        """
        if self._scores and score != self._scores[-1]:
            self._percentile = 100 * bisect_left(self._ranked, score) / len(self._ranked)
        self._scores.append(score)
        insort(self._ranked, score)
        while len(self._scores) > memory:
            del self._ranked[bisect_left(self._ranked, self._scores.popleft())]


def band_of(ratio: float | None, bands: Settings) -> str:
    if ratio is None:
        return "unknown"
    return (
        "spec" if ratio < bands["spec_max"] else "mixed" if ratio < bands["react_min"] else "react"
    )


def _spread(values: list[float]) -> tuple[float, float]:
    """Mean and population deviation. `statistics` is exact, and a hundred times slower."""
    mean = sum(values) / len(values)
    return mean, math.sqrt(max(0.0, sum(map(mul, values, values)) / len(values) - mean * mean))


def _trend(history: list[float], threshold: Settings) -> str:
    span = threshold["trend_window"]
    newer, older = history[-span:], history[-2 * span : -span]
    if not older:
        return "stable"
    slope = (sum(newer) / len(newer) - sum(older) / len(older)) / (_spread(history)[1] + 1e-6)
    if abs(slope) <= threshold["trend_slope_sigma"]:
        return "stable"
    return "rising" if slope > 0 else "falling"
