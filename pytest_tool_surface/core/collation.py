"""Version 1's key order: array indexes by number, then CLDR root collation, whatever the locale."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from pytest_tool_surface.core.errors import import_extra

_ASCII_ORDER = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz"
_IGNORED = bytes([*range(0x09), *range(0x0E, 0x20), 0x7F])
_LETTERS = bytes(_ASCII_ORDER.find(chr(code).lower()) + 1 for code in range(128)).ljust(256)
_CASES = bytes(chr(code).isupper() for code in range(128)).ljust(256)
_INDEX = re.compile("0|[1-9][0-9]{0,9}")
_LARGEST_INDEX = 2**32 - 2


@lru_cache(maxsize=4096)
def collated(keys: tuple[str, ...]) -> list[str]:
    """Keys that compare equal keep their order. Raises without ICU if the order depends on it."""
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
