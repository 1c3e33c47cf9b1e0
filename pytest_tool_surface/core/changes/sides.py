"""One version of a surface: the digests of its lock, and whatever text matches them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from pytest_tool_surface.core.compare.diff import extra_hashes
from pytest_tool_surface.core.compare.faults import secret_extras
from pytest_tool_surface.core.plan import Lock
from pytest_tool_surface.core.surface.digests import (
    V1_FIELDS,
    Digests,
    Hashed,
    Row,
    V2Digests,
    short,
)
from pytest_tool_surface.core.surface.observation import Observation, Tool
from pytest_tool_surface.core.surface.secrets import holds_secret, may_hold_secret


class Size(NamedTuple):
    tools: int = 0
    bytes: int | None = 0  # Of the definitions as compact JSON. None if some text is missing.


@dataclass(frozen=True, repr=False)
class Side:
    """Text that holds a credential is left out, so all of a side may be shown."""

    lock: Lock
    tools: Sequence[Hashed | None]  # One for each row of the lock.
    names: Mapping[str, str]  # By name hash. A name may be known although its definition is not.
    extras: Mapping[str, Any]  # As in an observation.

    @property
    def is_complete(self) -> bool:
        return all(self.tools) and self.extras.keys() == self.lock.extra_hashes.keys()

    @property
    def size(self) -> Size:
        lengths = [len(each.text) for each in self.tools if each]
        return Size(len(self.tools), sum(lengths) if len(lengths) == len(self.tools) else None)

    def name(self, name_hash: str) -> str:
        return self.names.get(name_hash) or f"#{short(name_hash)}"

    def knows_order(self, index: int) -> bool:
        """Whether that row's text has its parameters in the locked order."""
        text, row = self.tools[index], self.lock.rows[index]
        return text is not None and text.row.get("parameterOrder") == row.get("parameterOrder")

    def rehashed(self, digests: Digests) -> "Side":
        """A complete side as it would be locked with other digests."""
        tools = [digests.hash(each.tool) for each in self.tools if each]
        rows = [digests.lock_row(t) if isinstance(digests, V2Digests) else t.row for t in tools]
        hashes = extra_hashes(digests, Observation((), **self.extras))
        lock = replace(self.lock, digests=digests, rows=rows, extra_hashes=hashes)
        names = {each.row["nameHash"]: each.tool["name"] for each in tools}
        return Side(lock, tools, names, self.extras)


class TextPool:
    """Text that nobody has verified, looked up by digest. It is hashed only when asked for."""

    def __init__(self, texts: Iterable[Observation], hashed: Iterable[Hashed] = ()) -> None:
        """`hashed` is all the tools of `texts`, if they already have the digests to look up."""
        self.texts = list(texts)
        self._ready = {each.row["schemaHash"]: each for each in hashed}
        self._names: dict[Digests, dict[str, str]] = {}
        self._hashed: dict[tuple[Digests, str], list[Hashed]] = {}

    def name(self, digests: Digests, name_hash: str) -> str | None:
        if digests not in self._names:
            self._names[digests] = {digests.name(name): name for name in self._by_name}
        return self._names[digests].get(name_hash)

    def matching(self, digests: Digests, row: Row) -> list[Hashed]:
        """The definitions with this row's digest, whatever the order of their parameters."""
        if self._ready:
            return list(filter(None, [self._ready.get(row["schemaHash"])]))
        name = self.name(digests, row["nameHash"])
        if name is None:
            return []
        if (digests, name) not in self._hashed:
            tools = self._by_name[name]
            distinct = {repr(each): each for each in tools}.values() if tools[1:] else tools
            self._hashed[digests, name] = [digests.hash(each) for each in distinct]
        found = self._hashed[digests, name]
        return [each for each in found if each.row["schemaHash"] == row["schemaHash"]]

    @cached_property
    def _by_name(self) -> dict[str, list[Tool]]:
        tools = defaultdict(list)
        for text in self.texts:
            for tool in text.tools:
                tools[tool["name"]].append(tool)
        return tools


def locked_side(lock: Lock, pools: Sequence[TextPool]) -> Side:
    """A later pool is searched only for what the earlier ones lack."""
    tools, names = [_find_text(lock, row, pools) for row in lock.rows], {}
    for row, text in zip(lock.rows, tools, strict=True):
        found = (pool.name(lock.digests, row["nameHash"]) for pool in pools)
        name = text.tool["name"] if text else next(filter(None, found), None)
        if name and (text or not holds_secret(name)):
            names[row["nameHash"]] = name
    return Side(lock, tools, names, _find_extras(lock, pools))


def _find_text(lock: Lock, row: Row, pools: Sequence[TextPool]) -> Hashed | None:
    best = None
    for each in (each for pool in pools for each in pool.matching(lock.digests, row)):
        best = each
        if each.row.get("parameterOrder") == row.get("parameterOrder"):
            break
    if best and "unlocked" in best.row:  # A version 1 digest vouches for four fields only.
        best = lock.digests.hash({k: v for k, v in best.tool.items() if k in V1_FIELDS})
    if best and may_hold_secret(best.text) and holds_secret(best.tool):
        return best if row["nameHash"] in lock.policy.allow_examples else None
    return best


def _find_extras(lock: Lock, pools: Sequence[TextPool]) -> dict[str, Any]:
    extras: dict[str, Any] = {}
    for text in (text for pool in pools for text in pool.texts):
        if len(extras) == len(lock.extra_hashes):
            break
        for key, digest in extra_hashes(lock.digests, text).items():
            if digest == lock.extra_hashes.get(key) and key not in secret_extras(
                text, lock.policy.allow_examples, lock.digests
            ):
                extras[key] = text.extras[key]
    return extras
