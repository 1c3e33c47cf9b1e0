"""The digests of a tool, and what two sets of them can tell of a change.

Changing any byte that is hashed here breaks every lock that users hold.
"""

import hashlib
import hmac
import marshal
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from json.encoder import encode_basestring as quote
from typing import Any, ClassVar, TypeVar

from pytest_tool_surface.core.canonical import canonical, utf8
from pytest_tool_surface.core.surface import facets
from pytest_tool_surface.core.surface.observation import Tool

Row = dict[str, str]  # A tool's digests, under their keys in a private lock file.
_T = TypeVar("_T")

_MAX_ENTRIES = 2048
_MAX_VALUE_BYTES = 32_768


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def short(digest: str | None) -> str:
    return digest.rpartition(":")[2][:12] if digest else "none"


def exact_bytes(value: Any) -> bytes:
    """The quickest serialization of a JSON value. Unlike `==`, it tells true from 1 and sees the
    order of keys. Version 2 of marshal does not depend on which objects are shared."""
    return marshal.dumps(value, 2)


class Memo:
    """A bounded cache of pure functions, because many surfaces show the same definition.

    Threads may share it, and nobody may change a result.
    """

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}

    def by_key(self, key: Hashable, compute: Callable[[Any], _T], argument: Any) -> _T:
        result: _T | None = self._results.get(key)
        if result is None:
            if len(self._results) >= _MAX_ENTRIES:
                self._results.clear()
            result = self._results[key] = compute(argument)
        return result

    def by_value(self, purpose: str, compute: Callable[[Any], _T], value: Any) -> _T:
        """`value` is a JSON value, and `purpose` stands for `compute`."""
        data = exact_bytes(value)
        if len(data) > _MAX_VALUE_BYTES:
            return compute(value)
        return self.by_key((purpose, data), compute, value)


@dataclass(frozen=True, repr=False)
class Digests:
    """HMAC of the whole definition and of each facet, so that output confirms no guess.

    A facet is hashed with the tool's name, so that a lock does not show which tools share one.
    """

    salt: bytes
    memo: Memo = field(default_factory=Memo, compare=False)
    # Whether a lock with these digests covers every field of a tool, and all of its policy.
    covers_all: ClassVar[bool] = True

    def of(self, purpose: str, data: bytes) -> str:
        digest = self._keyed.copy()
        digest.update(b"%s\0%s" % (purpose.encode(), data))
        return "hmac-sha256:" + digest.hexdigest()

    def name(self, name: str) -> str:
        return self.of("name", name.encode("utf-8", "surrogatepass"))

    def hash(self, tool: Tool) -> tuple[Row, bytes]:
        """The digests that tell whether the tool changed at all, and the tool as compact JSON."""
        return self.memo.by_value("hash", self._hash, tool)

    def covered(self, tool: Tool) -> Tool:
        """The part of a definition that its digests vouch for."""
        return tool

    def with_facets(self, row: Row, tool: Tool) -> Row:
        """Adds a digest of each facet, which a check needs only for a tool that changed."""
        key = "facets", row["schemaHash"]  # The order of parameters affects no facet.
        return row | self.memo.by_key(key, self._facet_digests, tool)

    def changes(self, old: Row, new: Row) -> list[str]:
        """The categories. If the definitions differ, the rows must have their facets."""
        reordered = old.get("parameterOrder") != new.get("parameterOrder")
        if old["schemaHash"] == new["schemaHash"]:
            return ["parameter-order-changed"] if reordered else []
        changed = [
            category
            for facet, category in facets.CATEGORIES.items()
            if old.get(facet) != new.get(facet)
        ] or ["other-fields-changed"]
        # Adding or removing a parameter changes the list too, but moves nothing.
        if reordered and old.get("parameterNames") == new.get("parameterNames"):
            changed.append("parameter-order-changed")
        return changed

    @cached_property
    def _keyed(self) -> hmac.HMAC:
        return hmac.new(self.salt, digestmod="sha256")

    def _hash(self, tool: Tool) -> tuple[Row, bytes]:
        normalized, orders = facets.normalize_required(tool)
        text = canonical(normalized)
        row = {"nameHash": self.name(tool["name"]), "schemaHash": self.of("definition", text)}
        if orders:
            row["parameterOrder"] = self.of("parameterOrder", _lines(tool, orders.values()))
        return row, text

    def _facet_digests(self, tool: Tool) -> Row:
        row = Row()
        normalized, orders = facets.normalize_required(tool)
        if orders:
            names = map(sorted, orders.values())
            row["parameterNames"] = self.of("parameterNames", _lines(tool, names))
        parts = facets.split(normalized)
        for facet in facets.CATEGORIES:
            if facet in parts:
                by_path = {canonical(path).decode(): part for path, part in parts[facet].items()}
                row[facet] = self.of(facet, canonical([tool["name"], by_path]))
        return row


def _lines(tool: Tool, lists: Iterable[list[str]]) -> bytes:
    return utf8("\n".join([",".join(map(quote, names)) for names in ([tool["name"]], *lists)]))
