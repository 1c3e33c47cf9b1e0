"""Recognizing an agent in another run. A request does not name its agent, and prompts get edited.

An agent's marks are the words that only its prompt has. Whatever agents share, such as a preamble,
a date or the user's question, is thus no part of them.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

_WORD = re.compile(r"[^\W\u2e80-\ud7ff]+|\w")  # In East Asian scripts, each character is one.
_SAMPLE = 4
_MARK_DIGITS = 8

Link = tuple[int, int]  # The indexes of an old agent and a new one.


class Agent(NamedTuple):
    marks: tuple[str, ...]  # In order. Text in an observation, and short digests in a surface.
    # The indexes of the lists that it shows at each turn of a conversation, if it shows any.
    turns: tuple[tuple[int, ...], ...]

    @property
    def lists(self) -> tuple[int, ...]:
        return tuple(sorted(set(chain(*self.turns))))

    @property
    def stored_marks(self) -> tuple[str, ...]:
        """The first few, which usually name it, and a few from all over the rest."""
        first, rest = self.marks[:_SAMPLE], self.marks[_SAMPLE:]
        return first + rest[:: max(1, len(rest) // _SAMPLE)][:_SAMPLE]

    def hashed(self, digest: Callable[[str, bytes], str]) -> "Agent":
        marks = (digest("agent", mark.encode())[-_MARK_DIGITS:] for mark in self.marks)
        return self._replace(marks=tuple(marks))

    def renumbered(self, places: Callable[[int], Iterable[int]]) -> "Agent":
        turns = (sorted(set(chain(*map(places, turn)))) for turn in self.turns)
        return self._replace(turns=tuple(map(tuple, turns)))


def find_marks(prompts: Sequence[str], tool_text: str) -> list[tuple[str, ...]]:
    """The prompts must be distinct. The whole of each is a mark too, so that it has one.

    A word of the tools is no mark, because a prompt that lists its tools changes with them.
    """
    words = [dict.fromkeys([prompt, *_WORD.findall(prompt.lower())]) for prompt in prompts]
    users = Counter(chain(_WORD.findall(tool_text.lower()), *words))
    return [tuple(word for word in own if users[word] == 1) for own in words]


def link_agents(old: Sequence[Agent], new: Sequence[Agent]) -> list[Link]:
    """The agents that have marks in common, starting with those that have the most."""
    owners = {mark: index for index, agent in enumerate(new) for mark in agent.marks}
    shared = Counter(
        (index, owners[mark])
        for index, agent in enumerate(old)
        for mark in agent.marks
        if mark in owners
    )
    return [link for link, _ in shared.most_common()]


def match_agents(links: Iterable[Link]) -> dict[int, int]:
    """The strongest links, with at most one for each agent."""
    matches: dict[int, int] = {}
    for before, after in links:
        if before not in matches and after not in matches.values():
            matches[before] = after
    return matches


def steady_agents(first: Sequence[Agent], second: Sequence[Agent]) -> Iterator[Agent]:
    """With only the marks that two runs have. The others would never be seen again."""
    for one, other in match_agents(link_agents(first, second)).items():
        repeated = set(second[other].marks)
        yield first[one]._replace(marks=tuple(filter(repeated.__contains__, first[one].marks)))


def records_all(old: Sequence[Agent], new: Sequence[Agent]) -> bool:
    """Whether the old agents include each of the new ones, with all of its turns."""
    matches = match_agents(link_agents(old, new)).items()
    return sum(len(old[one].turns) >= len(new[other].turns) for one, other in matches) == len(new)
