"""How each lock version hashes a tool, and what it can tell of a change.

Changing any byte that is hashed here breaks every lock that users hold.
"""

import hashlib
import hmac
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from json.encoder import encode_basestring as quote
from typing import NamedTuple

from pytest_tool_surface.core.canonical import canonical, utf8
from pytest_tool_surface.core.canonical_v1 import v1_canonical
from pytest_tool_surface.core.surface import facets
from pytest_tool_surface.core.surface.memo import Memo
from pytest_tool_surface.core.surface.observation import Tool

Row = dict[str, str]

V1_FIELDS = {"description", "inputSchema", "name", "outputSchema"}


class Hashed(NamedTuple):
    """An observed tool with the digests that tell whether it changed at all."""

    tool: Tool
    row: Row
    text: bytes  # Every string of the tool, as JSON.


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def short(digest: str | None) -> str:
    return digest.rpartition(":")[2][:12] if digest else "none"


@dataclass(frozen=True)
class V1Digests:
    """Plain SHA-256 of four fields."""

    memo: Memo = field(default_factory=Memo, compare=False, repr=False)
    version = 1

    def of(self, purpose: str, data: bytes) -> str:
        return sha256(data)

    def name(self, name: str) -> str:
        return sha256(utf8(name))

    def hash(self, tool: Tool) -> Hashed:
        lost: list[int] = []
        description = tool.get("description")
        covered = {
            "description": "" if description is None else description,
            "inputSchema": tool.get("inputSchema"),
            "name": tool["name"],
            "outputSchema": tool.get("outputSchema"),
        }
        text = v1_canonical(covered, lost)
        row = {"nameHash": self.name(tool["name"]), "schemaHash": sha256(text)}
        if lost or not V1_FIELDS.issuperset(tool):
            text = canonical(tool)
            row["unlocked"] = sha256(text)
        return Hashed(tool, row, text)

    def changes(self, locked: Row, observed: Hashed) -> list[str]:
        changed = ["schema-changed"] if locked["schemaHash"] != observed.row["schemaHash"] else []
        return [*changed, "unlocked-fields"] if "unlocked" in observed.row else changed


@dataclass(frozen=True, repr=False)
class V2Digests:
    """HMAC of the whole definition and of each facet, so that output confirms no guess.

    A facet is hashed with the tool's name, so that a lock does not show which tools share one.
    """

    salt: bytes
    memo: Memo = field(default_factory=Memo, compare=False)
    version = 2

    def of(self, purpose: str, data: bytes) -> str:
        digest = self._keyed.copy()
        digest.update(b"%s\0%s" % (purpose.encode(), data))
        return "hmac-sha256:" + digest.hexdigest()

    @cached_property
    def _keyed(self) -> hmac.HMAC:
        return hmac.new(self.salt, digestmod="sha256")

    def name(self, name: str) -> str:
        return self.of("name", name.encode("utf-8", "surrogatepass"))

    def hash(self, tool: Tool) -> Hashed:
        return Hashed(tool, *self.memo.by_value("hash", self._hash, tool))

    def lock_row(self, observed: Hashed) -> Row:
        """With a digest of each facet, which a check needs only for a tool that changed."""
        key = "facets", observed.row["schemaHash"]  # The order of parameters affects no facet.
        return observed.row | self.memo.by_key(key, self._facet_digests, observed.tool)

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

    def changes(self, locked: Row, observed: Hashed) -> list[str]:
        same = locked["schemaHash"] == observed.row["schemaHash"]
        return self.row_changes(locked, observed.row if same else self.lock_row(observed))

    def row_changes(self, locked: Row, row: Row) -> list[str]:
        """The same for two whole rows, as of two versions of one lock."""
        reordered = locked.get("parameterOrder") != row.get("parameterOrder")
        if locked["schemaHash"] == row["schemaHash"]:
            return ["parameter-order-changed"] if reordered else []
        changed = [
            category
            for facet, category in facets.CATEGORIES.items()
            if locked.get(facet) != row.get(facet)
        ] or ["other-fields-changed"]
        # Adding or removing a parameter changes the list too, but moves nothing.
        if reordered and locked.get("parameterNames") == row.get("parameterNames"):
            changed.append("parameter-order-changed")
        return changed


def _lines(tool: Tool, lists: Iterable[list[str]]) -> bytes:
    return utf8("\n".join([",".join(map(quote, names)) for names in ([tool["name"]], *lists)]))


Digests = V1Digests | V2Digests
