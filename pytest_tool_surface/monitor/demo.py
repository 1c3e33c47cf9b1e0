"""A made-up session that drifts, recovers and drifts again, through all three levels."""

from collections.abc import Iterator
from itertools import cycle, islice

from pytest_tool_surface.monitor.live import Monitor
from pytest_tool_surface.monitor.settings import Settings

NAME = "demo"
SECONDS_PER_BLOCK = 0.35
# Without cooldowns the story depends on the blocks alone, not on how fast they are played.
SETTINGS: Settings = {
    "intervention": {"enabled": True, "cooldowns": {"L1_ms": 0, "L2_ms": 0}},
    "experiment_log": {"path": None},
    "sessions": {"idle_ms": 30 * 24 * 3_600_000},
}

_SPEC = (
    "We need to find where the date is parsed.",
    "Our tests cover only one time zone, so let's check the others.",
    "The parser is small. We can read all of it.",
    "We should keep the old format working.",
)
_MIXED = (
    "We have two failures. Let me see the second.",
    "Let me open the fixture. Is it ours?",
    "We could split the function. Let me think about what we lose.",
)
_REACT = (
    "Let me rerun it. Let me read the error.",
    "That failed too. Let me try another format.",
    "Let me undo that. Let me print the value. Let me see.",
)
_STORY = ((_SPEC, 14), (_MIXED, 12), (_REACT, 6), (_SPEC, 18), (_REACT, 42))


class Demo:
    """It waits to be played, so that nobody misses the beginning."""

    def __init__(self, monitor: Monitor) -> None:
        self.state = "waiting"
        self._monitor = monitor
        self._texts: Iterator[str] = iter(())

    def play(self) -> None:
        """From the beginning, also if it has been played before."""
        if NAME in self._monitor.sessions:
            self._monitor.forget(NAME, "replayed")
        self._texts = (text for texts, count in _STORY for text in islice(cycle(texts), count))
        self.state = "playing"
        self.advance()

    def advance(self) -> None:
        if self.state != "playing":
            return
        if (text := next(self._texts, None)) is None:
            self.state = "ended"
            return
        self._monitor.push(NAME, text, None, None)
        for record in self._monitor.find(NAME).unanswered():
            record["status"] = "replayed"  # There is no agent to carry it out.
