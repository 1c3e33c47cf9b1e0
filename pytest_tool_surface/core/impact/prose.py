"""The rule that a safe change gives the model no new prose, and no old prose in a new place.

It looks at every key and every string, whatever the rest of the analysis makes of them.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pytest_tool_surface.core.impact import keywords
from pytest_tool_surface.core.impact.model import (
    MISSING,
    PlacedText,
    Reason,
    place,
    shorten,
    subject,
    texts,
    value_at,
)
from pytest_tool_surface.core.impact.places import Place
from pytest_tool_surface.core.pointers import Path, follow_reference

_IDENTIFIER = re.compile(r"[$@]?[\w.:+-]*(/[\w.+-]+)?|[^A-Za-z]*", re.ASCII)
_ADDRESS = re.compile("(https?://|data:)[!-~]*")
_WORD = re.compile("[A-Za-z][a-z]+|[A-Z]{2,}(?![a-z])")
_LETTER = re.compile("[A-Za-z]")
_PUNCTUATION = re.compile(r"[ _.:/()\[\]-]+")
_MAX_WORDS, _MAX_LETTERS, _MAX_LENGTH = 5, 40, 100
_TITLES: tuple[Path, ...] = (("title",), ("annotations", "title"))
BRINGS_TEXT = ", which brings new text."  # It ends a reason that would otherwise be safe.
_SAFE = ("compatible", "cosmetic")


def collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def is_label(title: str, tool_name: str, where: Place | None = None) -> bool:
    """Whether a title only repeats a name, as those that SDKs generate do."""
    if where is None:  # A tool's title often leaves out a prefix, such as the server's name.
        names = [tool_name, _PUNCTUATION.split(tool_name, maxsplit=1)[-1]]
    elif not where.label and all(len(node.at) == 1 for node in where.after[:1]):
        # The title of a whole schema is the name of a function or a class.
        names = [tool_name]
        if _is_identifier(title.removeprefix(tool_name)):
            return True
    else:
        names = [where.name, *(node.name for node in where.after)]
        names += [str(*node["enum"].values()) for node in where.after if _is_constant(node)]
    return _letters(title) in map(_letters, names)


def has_prose(tool: dict[str, Any]) -> bool:
    return any(_new_prose({}, tool, (), str(tool.get("name"))))


def apply_prose_rule(
    reasons: Sequence[Reason], old: Any, new: Any, places: Sequence[Place] = (), name: str = ""
) -> list[Reason]:
    """The reasons, with one that is not safe for each piece of new prose."""
    found = list(reasons)
    owners = defaultdict[Path, list[int]](list)
    for index, reason in enumerate(reasons):
        for path in reason.at:
            owners[path].append(index)
    brought = defaultdict[int, list[Path]](list)
    for at, where in _new_prose(old, new, places, name):
        site = where.added_at if where and where.added_at else at
        indexes = [i for end in range(len(site), 0, -1) for i in owners.get(site[:end], ())]
        if any(reasons[index].impact not in (*_SAFE, "breaking") for index in indexes):
            continue
        if indexes and reasons[indexes[0]].impact in _SAFE:
            brought[indexes[0]].append(at)
            continue
        field, what = str(at[0]), f"`{shorten(str(at[0]))}`"
        if where:
            is_output, label = field == "outputSchema", where.added_label or where.label
            field, what = place(label, is_output), subject(label, is_output)
        found.append(Reason("wording", field, f"There is new text in {what}.", (site, at)))
    for index, paths in brought.items():
        text = reasons[index].text.removesuffix(".") + BRINGS_TEXT
        at_all = (*reasons[index].at, *paths)
        found[index] = replace(reasons[index], impact="wording", text=text, at=at_all)
    return found


def _new_prose(
    old: Any, new: Any, places: Sequence[Place], tool_name: str
) -> Iterator[tuple[Path, Place | None]]:
    uses = defaultdict[Path, list[Place]](list)  # A `$ref` can put a node in several places.
    for paired in places:
        for node in paired.after:
            uses[node.at].append(paired)
    for text in texts(new):
        if not _is_prose(text, new):
            continue
        at, is_title = text.at, text.at[-1] == "title" and not text.is_key
        end = next((end for end in range(len(at), 0, -1) if at[:end] in uses), 0)
        if not end:
            is_own_title = is_title and at in _TITLES
            paths = list(_TITLES) if is_own_title else [_counterpart(old, new, at)]
            name = tool_name if is_own_title else _name_of(new, at[:-1])
            if not _was_at(old, paths, text) and not (is_title and is_label(text.value, name)):
                yield at, None
            continue
        for where in uses[at[:end]]:
            paths = [(*node.at, *at[end:]) for node in where.before if node.at]
            if not _was_at(old, paths, text) and not (
                is_title and is_label(text.value, tool_name, where)
            ):
                yield at, where


def _counterpart(old: Any, new: Any, at: Path) -> Path:
    """The same path, except that an item with a name, such as an argument, is found by its name."""
    path: Path = ()
    for key in at:
        new, items = value_at(new, (key,)), value_at(old, path)
        if isinstance(items, list) and (name := value_at(new, ("name",))) is not MISSING:
            names = [value_at(item, ("name",)) for item in items]
            key = names.index(name) if name in names else len(items)
        path += (key,)
    return path


def _name_of(root: Any, at: Path) -> str:
    """An object's own name, or else the key that it stands under."""
    held = value_at(root, (*at, "name"))
    return held if isinstance(held, str) else str(at[-1] if at else "")


def _was_at(old: Any, paths: list[Path], text: PlacedText) -> bool:
    for path in paths:
        if text.is_key:
            if path[-1] == text.value and value_at(old, path) is not MISSING:
                return True
            continue
        # The order of these lists means nothing.
        is_item = len(path) > 1 and path[-2] in ("enum", "required", "tags")
        held = value_at(old, path[:-1] if is_item else path)
        if isinstance(held, list) and is_item and text.value in held:
            return True
        if isinstance(held, str) and held.split() == text.value.split():
            return True
    return False


def _is_prose(text: PlacedText, root: Any) -> bool:
    keyword, value = None if text.is_key else text.at[-1], text.value
    if keyword in ("description", "title", "instructions"):
        return bool(value.strip())
    if keyword == "$schema":
        return keywords.draft_of({keyword: value}) is None
    if value.startswith("#") and follow_reference(root[text.at[0]], value):
        return False  # A reference is made of keys, which are judged where they stand.
    if keyword == "src" and text.at[0] == "icons":
        return not _ADDRESS.fullmatch(value)
    return not (_is_short(value) if keyword == "pattern" else _is_identifier(value))


def _is_identifier(text: str) -> bool:
    return _is_short(text) and _IDENTIFIER.fullmatch(text) is not None


def _is_short(text: str) -> bool:
    """Too short to hold a sentence. Some scripts need no spaces, so it must be ASCII."""
    if len(text) > _MAX_LENGTH or not text.isascii():
        return False
    words = len(_WORD.findall(text))
    return words <= (0 if " " in text else _MAX_WORDS) and (
        len(text) <= _MAX_LETTERS or len(_LETTER.findall(text)) <= _MAX_LETTERS
    )


def _is_constant(node: dict[str, Any]) -> bool:
    return len(node.get("enum", ())) == 1


def _letters(text: str) -> str:
    return _PUNCTUATION.sub("", text).lower()
