"""The part of a version 3 lock file that holds the approved text, each definition once.

A definition's key is its name, never its digest, so that an edit changes only the lines that
differ. Parameter order is listed apart, because formatters sort the keys of objects.
"""

from collections.abc import Hashable, Mapping
from itertools import count
from typing import Any

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.core.formats.validation import problems
from pytest_tool_surface.core.pointers import follow_pointer, pointer
from pytest_tool_surface.core.surface import facets
from pytest_tool_surface.core.surface.digests import Digests
from pytest_tool_surface.core.surface.model import (
    Entry,
    SharedEntries,
    Surface,
    Text,
    ToolList,
    hash_texts,
)
from pytest_tool_surface.core.surface.observation import TEXT_KEYS, Tool

_Members = dict[str, Any]


def can_be_written(surface: Surface) -> bool:
    """Whether its text says all that its digests do."""
    knows_order = not surface.policy.is_ordered or all(tool.knows_order for tool in surface.tools)
    return surface.digests.covers_all and surface.has_text and knows_order


class DefinitionWriter:
    def __init__(self) -> None:
        self._keys: dict[Hashable, str] = {}
        self._entries = SharedEntries()
        self._values: _Members = {}
        self._orders: _Members = {}

    def add(self, surface_id: str, surface: Surface) -> _Members:
        """The members of the surface's entry that refer to its text."""
        members: _Members = {
            key: self._key(text.digest, f"<{key}>", surface_id, _as_json(text.value))
            for key, text in surface.texts.items()
        }
        lists = [[self._tool(entry, surface_id) for entry in tools] for tools in surface.lists]
        return members | ({"toolsets": lists} if lists[1:] else {"tools": lists[0]})

    def members(self, old_document: Mapping[str, Any]) -> _Members:
        """Sorted, so that branches which add different tools edit different places."""
        old = old_document.get("definitions", {})
        return {
            "definitions": {
                key: _laid_out_as(old.get(key), new) for key, new in sorted(self._values.items())
            },
            "parameterOrder": dict(sorted(self._orders.items())),
        }

    def _tool(self, entry: Entry, surface_id: str) -> str:
        assert entry.definition
        shared = self._entries.add(entry)
        is_new = shared not in self._keys
        key = self._key(shared, entry.label, surface_id, entry.definition)
        if is_new and (orders := facets.normalize_required(entry.definition)[1]):
            self._orders[key] = {pointer(path): names for path, names in orders.items()}
        return key

    def _key(self, identity: Hashable, name: str, surface_id: str, value: Any) -> str:
        """Another definition of a name is called after the first surface that shows it."""
        if identity not in self._keys:
            key, numbers = name, count(2)
            if key in self._values:
                key = f"{name}@{surface_id}"
            while key in self._values:
                key = f"{name}@{surface_id}#{next(numbers)}"
            self._keys[identity], self._values[key] = key, value
        return self._keys[identity]


class DefinitionReader:
    """Surfaces share the entry of a definition, so that it is hashed once."""

    def __init__(self, document: Mapping[str, Any], digests: Digests) -> None:
        self._values = document.get("definitions", {})
        self._orders = document.get("parameterOrder", {})
        self._digests = digests
        self._entries: dict[str, Entry] = {}

    def lists(self, entry: _Members, where: str) -> tuple[ToolList, ...]:
        if ("tools" in entry) == ("toolsets" in entry):
            raise _invalid(f"{where} needs either 'tools' or 'toolsets'")
        return tuple(
            tuple(self._entries.get(key) or self._tool(key, where) for key in keys)
            for keys in entry.get("toolsets") or [entry["tools"]]
        )

    def texts(self, entry: _Members, where: str) -> dict[str, Text]:
        kinds = {key: "prose" if key == "instructions" else "listed" for key in TEXT_KEYS}
        values = {key: self._value(entry[key], kinds[key], where) for key in kinds if key in entry}
        return hash_texts({key: value for key, value in values.items() if value}, self._digests)

    def _tool(self, key: str, where: str) -> Entry:
        definition = self._value(key, "tool", where)
        for place, names in self._orders.get(key, {}).items():
            _restore_order(definition, place, names)
        self._entries[key] = Entry(self._digests, definition)
        return self._entries[key]

    def _value(self, key: str, kind: str, where: str) -> Any:
        # The key is tool text, so a message gives the surface and never the key.
        if key not in self._values:
            raise _invalid(f"{where} lists a key that is not under 'definitions'")
        for problem in problems(self._values[key], "manifest", kind, "definitions.*"):
            raise _invalid(f"{problem.message}, because {where} uses it")
        return self._values[key]


def _laid_out_as(old: Any, new: Any, key: str = "") -> Any:
    """`new` with its keywords in their old order, so that git shows only the lines that changed."""
    if old is new or type(old) is not type(new):
        return new
    if type(new) is list:
        return [*map(_laid_out_as, old, new), *new[len(old) :]]
    if type(new) is not dict:
        return new
    order = new if key == "properties" else [*(name for name in old if name in new), *new]
    return {name: _laid_out_as(old.get(name), new[name], name) for name in dict.fromkeys(order)}


def _restore_order(definition: Tool, place: str, names: list[str]) -> None:
    """A merge may leave a parameter unlisted. It goes last, and a check notices a wrong order."""
    try:
        schema = follow_pointer(definition, place)[1]
    except LookupError:
        return
    properties = schema.get("properties") if type(schema) is dict else None
    if type(properties) is dict and list(properties) != names:
        order = [*(name for name in names if name in properties), *sorted(properties)]
        schema["properties"] = {name: properties[name] for name in order}


def _as_json(value: Any) -> Any:
    return value if isinstance(value, str) else list(value)


def _invalid(problem: str) -> InvalidInputError:
    return InvalidInputError(
        "INVALID_MANIFEST",
        f"in the lock file, {problem}; correct it, or restore the file from git and approve again",
    )
