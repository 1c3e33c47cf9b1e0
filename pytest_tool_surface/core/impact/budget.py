"""Work is bounded by counting steps, so that a result does not depend on the machine."""

from collections.abc import Iterator
from contextlib import contextmanager

_STEPS_PER_QUESTION = 250_000
_STEPS_PER_RUN = 2_000_000


class Undecidable(Exception):
    """The question cannot be answered. The message completes "... because", in fixed words."""


class Budget:
    def __init__(self, limit: int, excuse: str = "it is too complex") -> None:
        self.left = limit
        self._excuse = excuse

    def spend(self, steps: int = 1) -> None:
        self.left -= steps
        if self.left < 0:
            raise Undecidable(self._excuse)


class Reserve:
    """The steps that all the questions of one run share."""

    def __init__(self) -> None:
        self._left = _STEPS_PER_RUN

    @contextmanager
    def budget(self, own_steps: int) -> Iterator[Budget]:
        """A question uses its own steps first, so an easy one is answered after many hard ones."""
        loan = min(self._left, _STEPS_PER_QUESTION)
        if loan == _STEPS_PER_QUESTION:
            budget = Budget(own_steps + loan)
        else:
            budget = Budget(own_steps + loan, "this run has too many complex changes")
        try:
            yield budget
        finally:
            self._left -= loan - min(max(budget.left, 0), loan)


class Work:
    """What one run may spend. Examples are found on demand, and must not change any impact."""

    def __init__(self) -> None:
        self.impacts, self.examples = Reserve(), Reserve()
