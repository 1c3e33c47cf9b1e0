"""Version 1's canonical form: numbers as doubles; keys that are array indexes by number, then the
rest in CLDR root collation, whatever the locale."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import cache, lru_cache
from json.encoder import encode_basestring as _quote
from typing import Any

from pytest_tool_surface.core.canonical import ecmascript, utf8
from pytest_tool_surface.core.errors import import_extra

_ASCII_ORDER = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz"
_IGNORED = bytes([*range(0x09), *range(0x0E, 0x20), 0x7F])
_LETTERS = bytes(_ASCII_ORDER.find(chr(code).lower()) + 1 for code in range(128)).ljust(256)
_CASES = bytes(chr(code).isupper() for code in range(128)).ljust(256)
_INDEX = re.compile("0|[1-9][0-9]{0,9}")
_LARGEST_INDEX = 2**32 - 2
_LITERALS = {True: "true", False: "false", None: "null"}
_SNAKE_CASE = re.compile("[a-z_]*")


def v1_canonical(value: Any, lost: list[int]) -> bytes:
    """`lost` receives each integer whose digits a double cannot hold."""
    return utf8(_write(value, lost))


def _write(node: Any, lost: list[int]) -> str:
    kind = type(node)
    if kind is dict:
        keys, template = layout(tuple(node))
        members = []
        for key in keys:
            member = node[key]
            members.append(_quote(member) if type(member) is str else _write(member, lost))
        return template % tuple(members)
    if kind is list:
        return f"[{','.join([_write(item, lost) for item in node])}]"
    if kind is str:
        return _quote(node)
    if kind is int and abs(node) > 2**53:
        double = float(Decimal(node))  # Which, unlike `float`, overflows to infinity.
        if Decimal(repr(double)) != node:
            lost.append(node)
        return ecmascript(double)
    if kind is int:
        return str(node)
    return ecmascript(node) if kind is float else _LITERALS[node]


@lru_cache(maxsize=512)
def layout(keys: tuple[str, ...]) -> tuple[list[str], str]:
    """The order of an object's keys, and its text with a place for each value. Few are distinct."""
    ordered = collated(keys)
    members = [_quote(key).replace("%", "%%") + ":%s" for key in ordered]
    return ordered, f"{{{','.join(members)}}}"


def collated(keys: tuple[str, ...]) -> list[str]:
    """Keys that compare equal keep their order. Raises without ICU if the order depends on it."""
    if _SNAKE_CASE.fullmatch("".join(keys)):  # The usual parameters, which code points put right.
        return sorted(keys)
    indexes, words = [], list(keys)
    if any(map(str.isdigit, keys)):
        indexes = sorted(filter(_is_index, keys), key=int)
        words = [key for key in keys if not _is_index(key)]
    if len(words) > 1:
        words.sort(key=_ascii_key if "".join(words).isascii() else _icu_key())
    return indexes + words


def _is_index(key: str) -> bool:
    return _INDEX.fullmatch(key) is not None and int(key) <= _LARGEST_INDEX


def _ascii_key(key: str) -> bytes:
    raw = key.encode()
    return raw.translate(_LETTERS, _IGNORED) + b"\0" + raw.translate(_CASES, _IGNORED)


@cache
def _icu_key() -> Callable[[str], Any]:
    icu = import_extra("icu", "icu", "Hashing non-ASCII keys for a version 1 lock")
    collator = icu.Collator.createInstance(icu.Locale.getRoot())
    collator.setAttribute(icu.UCollAttribute.NORMALIZATION_MODE, icu.UCollAttributeValue.ON)
    sort_key: Callable[[str], Any] = collator.getSortKey
    return sort_key
