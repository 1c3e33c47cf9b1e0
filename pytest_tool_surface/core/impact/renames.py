"""Which removed tool became which added tool."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_tool_surface.core.surface.observation import Tool

_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W_]+")
_WORD = re.compile(r"\w+")
_DESCRIPTION_LENGTH = 600  # The opening says what a tool is for.
# A word that many added tools share identifies none of them. Skipping it keeps the search linear.
_COMMON = 16
_CANDIDATES = 6
_THRESHOLD = 0.6


class _Profile(NamedTuple):
    name: frozenset[str]
    description: frozenset[str]
    parameters: frozenset[str]
    name_parts: tuple[str, ...]

    def features(self) -> Iterator[object]:
        yield self.description, self.parameters
        for number, words in enumerate((self.name, self.description, self.parameters)):
            yield number, words
            yield from ((number, word) for word in sorted(words))
        # These still match when a name gains or loses a prefix or a suffix.
        for count in range(2, min(len(self.name_parts), 12) + 1):
            yield from (self.name_parts[:count], self.name_parts[-count:])


def find_renames(removed: Sequence[Tool], added: Sequence[Tool]) -> list[tuple[Tool, Tool]]:
    """Pairs of an old and a new tool, in the order of `removed`. No tool is in two pairs."""
    if not removed or not added:
        return []
    profiles = [_profile(tool) for tool in added]
    index = defaultdict[object, list[int]](list)
    for position, profile in enumerate(profiles):
        for key in profile.features():
            index[key].append(position)

    scored = []
    for old, profile in enumerate(map(_profile, removed)):
        matches = (index.get(key, ()) for key in profile.features())
        votes = Counter(new for found in matches if len(found) <= _COMMON for new in found)
        for new, _ in votes.most_common(_CANDIDATES):
            if (score := _similarity(profile, profiles[new])) >= _THRESHOLD:
                scored.append((-score, old, new))

    pairs, taken = dict[int, int](), set[int]()
    for _, old, new in sorted(scored):
        if old not in pairs and new not in taken:
            pairs[old] = new
            taken.add(new)
    return [(removed[old], added[new]) for old, new in sorted(pairs.items())]


def _profile(tool: Tool) -> _Profile:
    description, schema = tool.get("description"), tool.get("inputSchema")
    parameters = schema.get("properties") if isinstance(schema, dict) else None
    opening = description[:_DESCRIPTION_LENGTH] if isinstance(description, str) else ""
    name_parts = tuple(map(str.lower, _NAME_WORD.findall(tool["name"])))
    return _Profile(
        frozenset(name_parts),
        frozenset(_WORD.findall(opening.lower())),
        frozenset(parameters if isinstance(parameters, dict) else ()),
        name_parts,
    )


def _similarity(old: _Profile, new: _Profile) -> float:
    name = _overlap(old.name, new.name)
    description = _overlap(old.description, new.description)
    parameters = _overlap(old.parameters, new.parameters)
    if not old.parameters and not new.parameters:
        parameters = description
    # `get_issue` and `delete_issue` share much, but each has a word that the other lacks. Such
    # names need nearly the same description, while a name that only gained or lost words does not.
    if old.name <= new.name or new.name <= old.name:
        return 0.25 + 0.2 * name + 0.3 * description + 0.25 * parameters
    if description < 0.85 or (_does_more(old, new) and _does_more(new, old)):
        return 0
    return 0.2 * name + 0.5 * description + 0.3 * parameters


def _does_more(one: _Profile, other: _Profile) -> bool:
    """Whether a name and its description share a word that the other tool never uses."""
    return bool((one.name & one.description) - other.name - other.description)


def _overlap(old: frozenset[str], new: frozenset[str]) -> float:
    return 2 * len(old & new) / (len(old) + len(new)) if old or new else 0
