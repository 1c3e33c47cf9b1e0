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
    parts: list[str] = []
    _write(value, parts, lost)
    return utf8("".join(parts))


def _write(node: Any, parts: list[str], lost: list[int]) -> None:
    kind = type(node)
    if kind is dict:
        for key, lead in layout(tuple(node)):
            parts.append(lead)
            member = node[key]
            if type(member) is str:  # Most are, and this spares each a call.
                parts.append(_quote(member))
            else:
                _write(member, parts, lost)
        parts.append("}" if node else "{}")
    elif kind is list:
        lead = "["
        for item in node:
            parts.append(lead)
            _write(item, parts, lost)
            lead = ","
        parts.append("]" if node else "[]")
    elif kind is str:
        parts.append(_quote(node))
    elif kind is int:
        parts.append(str(node) if abs(node) <= 2**53 else _as_double(node, lost))
    else:
        parts.append(ecmascript(node) if kind is float else _LITERALS[node])


def _as_double(integer: int, lost: list[int]) -> str:
    double = float(Decimal(integer))  # Which, unlike `float`, overflows to infinity.
    if Decimal(repr(double)) != integer:
        lost.append(integer)
    return ecmascript(double)


@lru_cache(maxsize=512)
def layout(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    """An object's keys in order, each with the text that leads to its value. Few are distinct."""
    return [
        (key, f"{',' if index else '{'}{_quote(key)}:") for index, key in enumerate(collated(keys))
    ]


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
