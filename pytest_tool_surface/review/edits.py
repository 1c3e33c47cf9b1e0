"""The places in which two definitions differ."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.impact.change import Change
from pytest_tool_surface.core.pointers import Path
from pytest_tool_surface.core.surface import facets
from pytest_tool_surface.core.surface.observation import Tool
from pytest_tool_surface.review.words import Segment, spell_blanks, word_diff

_ABSENT: Any = object()
_PROSE = ("description", "title", "instructions", "$schema")
_VALUES = {"default", "const", "enum", "example", "examples"}  # What they hold is not a schema.
_OPENED = {*facets.SCHEMAS, "annotations", "properties", "$defs", "prompts", "resources"}
_REORDERED = "parameter-order-changed"
_LONG_LIST = 8
_PLAIN_KEY = re.compile(r"(?![\d$-]*\Z)[\w$-]+", re.ASCII)
_DIALECT = re.compile(r"https?://json-schema\.org/draft[-/][\d-]{2,7}/schema#?")
_TITLE_ENDINGS = ("", "args", "arguments", "input", "output", "params", "result")
_NO_SEPARATORS = str.maketrans("", "", "-_ ")

_json = json.JSONEncoder(ensure_ascii=False).encode


class Edit(NamedTuple):
    """`old` and `new` are prose or JSON, and None where there is nothing."""

    path: str
    old: str | None
    new: str | None
    # "items": they are the values that left and joined a list. "current": the old text is unknown.
    form: Literal["text", "items", "current"] = "text"
    is_minor: bool = False  # Indentation, or a label that was removed or only repeats a name.
    at: Path = ()  # The place that `path` spells. Empty for a change to the order of parameters.

    @property
    def label(self) -> str:
        return f"{self.path} (now)" if self.form == "current" else self.path

    def segments(self) -> list[Segment]:
        if self.form == "current":
            return [("same", self.new or "")]
        if self.form == "text" and self.old is not None and self.new is not None:
            return list(map(spell_blanks, word_diff(self.old, self.new)))
        sides = [("old", self.old), ("new", self.new)]
        return [(kind, text) for kind, text in sides if text is not None]


def edits_of(change: Change) -> list[Edit]:
    old, new = change.old, change.new
    if change.kind == "policy":
        # A key of the settings is a whole path, and its value is short.
        values = {
            key: [_json(s[key]) if key in s else None for s in (old, new)] for key in old | new
        }
        return [Edit(key, was, now, at=(key,)) for key, (was, now) in values.items()]
    if change.lacks_text:
        return [edit._replace(form="current") for edit in _current_text(change)] if new else []
    if change.kind == "removed" and "tool-removed" in change.categories:
        return []  # Its name says enough.
    if change.kind == "changed" and not (old and new):  # Only the digests were needed.
        return list(_orders(None, new)) if new and _REORDERED in change.categories else []
    old, new = ({k: v for k, v in (side or {}).items() if k != "name"} for side in (old, new))
    edits = list(_differences((), old, new, change.tool or ""))
    if change.normalized_by:
        edits = [edit._replace(is_minor=True) for edit in edits]
    if _REORDERED in change.categories:
        edits += _orders(old if change.knows_order else None, new)
    return edits


def spell(path: Path) -> str:
    return "".join(map(_step, path)).lstrip(".")


@lru_cache(4096)
def _step(key: str | int) -> str:
    return f".{key}" if isinstance(key, str) and _PLAIN_KEY.fullmatch(key) else f"[{_json(key)}]"


def _current_text(change: Change) -> Iterator[Edit]:
    """The facets that changed, as they are now."""
    if "name" not in change.new or "schema-changed" in change.categories:
        yield from _differences((), {}, change.new, "")
        return
    parts = facets.split(change.new)
    for facet, category in facets.CATEGORIES.items():
        for path, value in parts.get(facet, {}).items() if category in change.categories else ():
            yield from _differences(path, _ABSENT, value, change.tool or "")
    if _REORDERED in change.categories:
        yield from _orders(None, change.new)


def _orders(old: Tool | None, new: Tool) -> Iterator[Edit]:
    before = facets.normalize_required(old or {})[1]
    for path, order in facets.normalize_required(new)[1].items():
        where, earlier = spell((*path, "properties")), before.get(path, order)
        if old is None:
            yield Edit(where, None, ", ".join(order), "current")
        elif earlier != order and sorted(earlier) == sorted(order):
            yield Edit(where, ", ".join(earlier), ", ".join(order))


def _differences(path: Path, old: Any, new: Any, tool: str) -> Iterator[Edit]:
    if old is _ABSENT and type(new) is dict and new and path[-1] in _OPENED:
        old = {}  # Member by member, which is easier to read and lets tools share an edit.
    if type(old) is dict and type(new) is dict:
        for key in {**new, **old}:
            was, now = old.get(key, _ABSENT), new.get(key, _ABSENT)
            if type(was) is not str or was != now:
                yield from _differences((*path, key), was, now, tool)
    elif type(old) is list and type(new) is list:
        yield from _list_differences(path, old, new, tool)
    elif old != new or (type(old) is bool) != (type(new) is bool):
        is_prose = path[-1] in _PROSE and all(
            side is _ABSENT or (type(side) is str and side) for side in (old, new)
        )
        was, now = (None if s is _ABSENT else s if is_prose else _json(s) for s in (old, new))
        yield Edit(
            spell(path), was, now, "text", is_prose and _is_plain_label(path, now, tool), path
        )


def _list_differences(path: Path, old: list[Any], new: list[Any], tool: str) -> Iterator[Edit]:
    if len(old) == len(new) and all(type(item) is dict for item in old + new):
        for index, (was, now) in enumerate(zip(old, new, strict=True)):
            yield from _differences((*path, index), was, now, tool)
        return
    if old == new and repr(old) == repr(new):
        return
    before, after = ({_item_key(item): item for item in side} for side in (old, new))
    left = [item for key, item in before.items() if key not in after]
    joined = [item for key, item in after.items() if key not in before]
    is_short = max(len(old), len(new)) <= _LONG_LIST and dict not in map(type, old + new)
    if not (left or joined):
        if path[-1] == "required" or canonical(old) == canonical(new):
            return
        if not is_short:
            yield Edit(
                spell(path),
                None,
                f"(the same {len(after)} values in another order)",
                "current",
                at=path,
            )
            return
    if is_short or len(left) + len(joined) == len(before) + len(after):
        yield Edit(spell(path), _json(old), _json(new), at=path)
    else:
        removed, added = (_json(items)[1:-1] or None for items in (left, joined))
        yield Edit(spell(path) + "[]", removed, added, "items", at=path)


def _item_key(item: Any) -> str | bytes:
    return item if type(item) is str else canonical(item)


def _is_plain_label(path: Path, label: str | None, tool: str) -> bool:
    """Any other title could carry an instruction, so it has to be read."""
    if path[-1] not in ("title", "$schema") or path[0] not in facets.SCHEMAS:
        return False
    if not _VALUES.isdisjoint(path):
        return False
    if label is None or _DIALECT.fullmatch(label):
        return True
    title, *names = (
        str(text).translate(_NO_SEPARATORS).lower() for text in (label, path[-2], tool)
    )
    return any(title == name + ending for name in names for ending in _TITLE_ENDINGS)
