"""Recognizing an agent in another run. A request does not name its agent, and prompts get edited.

An agent's marks are the pairs of adjacent words that only its prompt has. Whatever agents share,
such as a preamble, a date or the user's question, is thus no part of them.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

_STORED_MARKS = 8
_MARK_DIGITS = 8


class Agent(NamedTuple):
    marks: frozenset[str]  # Text in an observation, and short digests in a surface.
    # The indexes of the lists that it shows at each turn of a conversation, if it shows any.
    turns: tuple[tuple[int, ...], ...]

    @property
    def lists(self) -> tuple[int, ...]:
        return tuple(sorted(set(chain(*self.turns))))

    @property
    def stored_marks(self) -> list[str]:
        """The lowest digests, which are a sample that an edit mostly leaves as it is."""
        return sorted(self.marks)[:_STORED_MARKS]

    def hashed(self, digest: Callable[[str, bytes], str]) -> "Agent":
        marks = (digest("agent", mark.encode())[-_MARK_DIGITS:] for mark in self.marks)
        return self._replace(marks=frozenset(marks))

    def renumbered(self, places: Callable[[int], Iterable[int]]) -> "Agent":
        turns = (sorted(set(chain(*map(places, turn)))) for turn in self.turns)
        return self._replace(turns=tuple(map(tuple, turns)))


def find_marks(prompts: Sequence[str]) -> list[frozenset[str]]:
    """The prompts must be distinct. The whole of each is a mark too, so that it has one."""
    pairs = [
        {*map(" ".join, pairwise(["", *re.findall(r"\w+", prompt), ""])), prompt}
        for prompt in prompts
    ]
    users = Counter(chain(*pairs))
    return [frozenset(pair for pair in own if users[pair] == 1) for own in pairs]


def match_agents(old: Sequence[Agent], new: Sequence[Agent]) -> dict[int, int]:
    """The index of the new agent that each old one became, if they have a mark in common."""
    owners = {mark: index for index, agent in enumerate(new) for mark in agent.marks}
    shared = Counter(
        (index, owners[mark])
        for index, agent in enumerate(old)
        for mark in sorted(agent.marks & owners.keys())
    )
    matches: dict[int, int] = {}
    for (before, after), _ in shared.most_common():
        if before not in matches and after not in matches.values():
            matches[before] = after
    return matches


def steady_agents(first: Sequence[Agent], second: Sequence[Agent]) -> Iterator[Agent]:
    """With only the marks that two runs have. The others would never be seen again."""
    for one, other in match_agents(first, second).items():
        yield first[one]._replace(marks=first[one].marks & second[other].marks)


def records_all(old: Sequence[Agent], new: Sequence[Agent]) -> bool:
    """Whether the old agents include each of the new ones, with all of its turns."""
    matches = match_agents(old, new).items()
    return sum(len(old[one].turns) >= len(new[other].turns) for one, other in matches) == len(new)
