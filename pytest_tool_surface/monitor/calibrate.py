"""Searching window, weights and thresholds on labelled blocks. Pure."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from pytest_tool_surface.monitor.engine import Block
from pytest_tool_surface.monitor.replay import replay
from pytest_tool_surface.monitor.settings import Settings, complete, merge

ANSWER_WITHIN = 30  # Blocks, the first react one included.


class Choice(NamedTuple):
    window: int
    bands: tuple[float, float]
    gamma: float
    sigma: float | None  # The k of a sigma trigger, beside the two band triggers.

    def applied_to(self, own: Settings) -> Settings:
        """Everything that the figures depend on, other than defaults."""
        triggers: list[Settings] = [
            {"type": "mixed_band", "severity": "warning"},
            {"type": "react_band", "severity": "critical"},
        ]
        if self.sigma is not None:
            triggers.append({"type": "sigma", "k": self.sigma, "severity": "warning"})
        changes = {
            "window": {"size": self.window},
            "bands": {"spec_max": self.bands[0], "react_min": self.bands[1]},
            "scoring": {"weights": {"gamma": self.gamma}},
            "threshold": {"trigger": triggers},
            "intervention": {"enabled": True},
        }
        return merge(own, changes)


class Figures(NamedTuple):
    onsets: int  # Places where a session's labels turn to react.
    answered: int
    false_alarms: int  # Interventions on blocks labelled spec.
    agreement: float  # The share of labelled blocks whose band is their label.

    @property
    def objective(self) -> float:
        return 2 * self.answered / self.onsets - self.false_alarms


Trial = tuple[Choice, Figures]


def choices(own: Settings) -> list[Choice]:
    """The settings in force come first, so that only a better figure displaces them."""
    now = complete(own)
    edges = (now["bands"]["spec_max"], now["bands"]["react_min"])
    axes: list[list[Any]] = [
        [now["window"]["size"], 10, 20, 30],
        [edges, (0.1, 0.4), (0.2, 0.4), (0.2, 0.5), (0.3, 0.5), (0.3, 0.6)],
        [now["scoring"]["weights"]["gamma"], 1, 1.5, 2.5],
        [None, 1, 1.5, 2],
    ]
    return [Choice(*values) for values in product(*map(dict.fromkeys, axes))]


def measure(blocks: Sequence[Block], settings: Settings) -> Figures:
    onsets = answered = false_alarms = labelled = agreed = 0
    labels: dict[str, str] = {}
    waiting: dict[str, list[int]] = {}  # For each open onset, the blocks left to answer it in.
    for block, step in replay(blocks, settings):
        if step is None:
            continue
        left = [count - 1 for count in waiting.get(block.session, ()) if count > 1]
        if block.label:
            if block.label == "react" and labels.get(block.session) != "react":
                onsets += 1
                left.append(ANSWER_WITHIN)
            labels[block.session] = block.label
            labelled += 1
            if block.label == step.reading.band:
                agreed += 1
        if step.decision.signal:
            if block.label == "spec":
                false_alarms += 1
            answered, left = answered + len(left), []
        waiting[block.session] = left
    return Figures(onsets, answered, false_alarms, agreed / max(1, labelled))


def ranked(trials: Sequence[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: (-trial[1].objective, -trial[1].agreement))


def undecided(ranking: Sequence[Trial]) -> Iterator[str]:
    """The parts of the best choice that gave the same figures whatever their value."""
    best, figures = ranking[0]
    for name, value in best._asdict().items():
        if all(
            other == figures
            for choice, other in ranking
            if choice._replace(**{name: value}) == best
        ):
            yield name
