"""Match, compare and generate strings for `pattern`, with an automaton that never backtracks.

A schema's pattern is never given to `re`, which can take exponential time and cannot be stopped.
"""

import string
from collections import deque
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from pytest_tool_surface.core.impact import regex
from pytest_tool_surface.core.impact.budget import Budget, Undecidable

_STEPS = 60_000  # For one question.
# The order is one of preference.
_ALPHABET = (
    string.ascii_lowercase
    + "1023456789"
    + string.ascii_uppercase
    + "-_. "
    + "".join(map(chr, [*range(33, 127), *range(32), 127]))
    + "\u20ac"
)

# A state is a set of threads. A thread is an instruction and the lookaheads that it waits for,
# each of which is a pair: whether it is negated, and a state of its own.
_State = frozenset[tuple[int, frozenset[Any]]]
_ACCEPT = 0
_DONE: tuple[int, frozenset[Any]] = (_ACCEPT, frozenset())
_MATCHED: _State = frozenset([_DONE])
_END = ""  # Stands for the character after the last.
_Answer = TypeVar("_Answer")


def matches(pattern: str, text: str, budget: Budget) -> bool:
    return _ask(budget, _matches, pattern, text)


def find_string(
    matching: Sequence[str], failing: str | None, shortest: int, longest: float, budget: Budget
) -> str | None:
    """A shortest string that matches all of `matching` but not `failing`. None if there is none."""
    return _ask(budget, _find_string, tuple(matching), failing, shortest, longest)


def _ask(budget: Budget, question: Callable[..., _Answer], *arguments: Any) -> _Answer:
    budget.spend()
    answer: _Answer
    answer, problem, steps = _answer(min(_STEPS, budget.left), question, *arguments)
    budget.spend(steps)  # Also for a cached answer, so that the cache never changes a result.
    if problem:
        raise Undecidable(problem)
    return answer


@lru_cache(maxsize=1024)
def _answer(
    limit: int, question: Callable[..., Any], *arguments: Any
) -> tuple[Any, str | None, int]:
    budget = Budget(limit)
    try:
        return question(_Automaton(budget), *arguments), None, limit - budget.left
    except Undecidable as error:
        return None, str(error), limit - budget.left


class _Automaton:
    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.sets: dict[regex.Characters, None] = {}
        # An instruction is a test, and the instructions that follow if it passes.
        self._program: list[tuple[Any, list[int]]] = [(None, [])]
        self._transitions: dict[tuple[_State, str, bool], _State] = {}

    def start(self, pattern: str) -> _State:
        """A pattern may match anywhere in the string."""
        self.budget.spend(len(pattern))
        skip = regex.Repeat(regex.Characters(negated=True), 0, None)
        first = self._compile(skip, self._compile(regex.parse(pattern), _ACCEPT))
        return frozenset([(first, frozenset())])

    def accepts(self, state: _State, at_start: bool) -> bool:
        return self.advance(state, _END, at_start) == _MATCHED

    def advance(self, state: _State, char: str, at_start: bool) -> _State:
        self.budget.spend()
        key = state, char, at_start
        if key not in self._transitions:
            self._transitions[key] = self._advance(*key)
        return self._transitions[key]

    def _advance(self, state: _State, char: str, at_start: bool) -> _State:
        pending, seen, advanced = list(state), set(state), set()
        for address, lookaheads in pending:
            self.budget.spend(1 + len(lookaheads))
            test, following = self._program[address]
            if address == _ACCEPT or isinstance(test, regex.Characters):
                self.budget.spend(len(test.ranges) // 8 if address != _ACCEPT else 0)
                if address == _ACCEPT or (char != _END and test.has(char)):
                    waiting = self._advance_lookaheads(lookaheads, char, at_start)
                    if waiting is not None:
                        advanced.add((following[0] if following else _ACCEPT, waiting))
                continue
            if (test == "^" and not at_start) or (test == "$" and char != _END):
                continue
            if isinstance(test, tuple):
                lookaheads |= {test}
            threads = {(successor, lookaheads) for successor in following} - seen
            seen |= threads
            pending += threads
        return _MATCHED if _DONE in advanced else frozenset(advanced)

    def _advance_lookaheads(
        self, lookaheads: frozenset[Any], char: str, at_start: bool
    ) -> frozenset[Any] | None:
        """Those that are still open, or None if one has failed."""
        advanced = [(negated, self.advance(state, char, at_start)) for negated, state in lookaheads]
        if any(state == _MATCHED if negated else not state for negated, state in advanced):
            return None
        return frozenset(
            (negated, state) for negated, state in advanced if state and state != _MATCHED
        )

    def _compile(self, expression: regex.Expression, then: int) -> int:
        if isinstance(expression, regex.Choice):
            starts = []
            for branch in expression.branches:
                address = then
                for part in reversed(branch):
                    address = self._compile(part, address)
                starts.append(address)
            return self._emit(None, starts)
        if isinstance(expression, regex.Repeat):
            return self._compile_repeat(expression, then)
        if isinstance(expression, regex.Lookahead):
            state: _State = frozenset([(self._compile(expression.body, _ACCEPT), frozenset())])
            return self._emit((expression.negated, state), [then])
        if isinstance(expression, regex.Characters):
            self.budget.spend(len(expression.ranges))
            self.sets[expression] = None
        return self._emit(expression, [then])

    def _compile_repeat(self, repeat: regex.Repeat, then: int) -> int:
        address = then
        if repeat.most is None:
            exits = [then]
            address = self._emit(None, exits)
            exits.append(self._compile(repeat.body, address))
        else:
            for _ in range(repeat.most - repeat.least):
                address = self._emit(None, [self._compile(repeat.body, address), then])
        for _ in range(repeat.least):
            address = self._compile(repeat.body, address)
        return address

    def _emit(self, test: Any, following: list[int]) -> int:
        self.budget.spend(len(following))
        self._program.append((test, following))
        return len(self._program) - 1


def _matches(automaton: _Automaton, pattern: str, text: str) -> bool:
    state = automaton.start(pattern)
    for index, char in enumerate(text):
        state = automaton.advance(state, char, index == 0)
    return automaton.accepts(state, not text)


def _find_string(
    automaton: _Automaton,
    matching: tuple[str, ...],
    failing: str | None,
    shortest: int,
    longest: float,
) -> str | None:
    """Search breadth first, running all the patterns side by side."""
    patterns = matching if failing is None else (*matching, failing)
    wanted = [index < len(matching) for index in range(len(patterns))]
    start = tuple(map(automaton.start, patterns))
    alphabet = _alphabet(automaton)
    pending, seen = deque([("", start)]), set()
    while pending:
        text, states = pending.popleft()
        automaton.budget.spend(len(alphabet))
        if len(text) >= shortest and [automaton.accepts(s, not text) for s in states] == wanted:
            return text
        for char in alphabet if len(text) < longest else ():
            following = tuple(automaton.advance(state, char, not text) for state in states)
            key = following, min(len(text) + 1, shortest)
            if key not in seen and (failing is None or following[-1] != _MATCHED):
                seen.add(key)
                pending.append((text + char, following))
    return None


def _alphabet(automaton: _Automaton) -> list[str]:
    """A character from each group that the patterns treat alike."""
    sets = automaton.sets
    edges = {ord(edge) for chars in sets for pair in chars.ranges for edge in pair if edge > "\x7f"}
    nearby = sorted({min(edge + offset, 0x10FFFF) for edge in edges for offset in (-1, 0, 1)})
    candidates = dict.fromkeys([*_ALPHABET, *map(chr, nearby)])
    automaton.budget.spend(len(candidates) * sum(1 + len(chars.ranges) for chars in sets) // 4)
    groups: dict[tuple[bool, ...], str] = {}
    for char in candidates:
        groups.setdefault(tuple(chars.has(char) for chars in sets), char)
    return list(groups.values())
