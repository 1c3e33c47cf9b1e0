"""Canonical JSON: RFC 8785, except that integers keep all their digits."""

import json
import re
from decimal import Decimal
from typing import Any

from pytest_tool_surface.core.invisible import reveal

_sorted = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), check_circular=False, sort_keys=True
).encode
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
# What Python prints of a float wherever ECMAScript prints something else: 1.0, 1e-07, 1e+16.
_PYTHON_FLOAT = re.compile(r"0(?:(?<=\.0)[,\]}]|(?<=e-0))")


def canonical(value: Any) -> bytes:
    text = _sorted(value)
    # Code points and UTF-16 units sort alike until there is a character beyond U+FFFF.
    if _may_hold_python_float(text) or (not text.isascii() and _ASTRAL.search(text)):
        text = _write(value)
    return utf8(text)


def readable(value: Any) -> bytes:
    """The form of the files that people review, in which no character is invisible."""
    text = json.dumps(value, ensure_ascii=False, indent=2)
    return utf8(reveal(text, lambda char: json.dumps(char)[1:-1]) + "\n")


def utf8(text: str) -> bytes:
    """An unpaired surrogate becomes its JSON escape."""
    return text.encode("utf-8", "backslashreplace")


def _may_hold_python_float(text: str) -> bool:
    return (
        ("+" in text and "e+" in text)
        or text.endswith(".0")
        or _PYTHON_FLOAT.search(text) is not None
    )


def _write(value: Any) -> str:
    if isinstance(value, dict):
        keys = sorted(value, key=_utf16)
        return "{" + ",".join(f"{_sorted(k)}:{_write(value[k])}" for k in keys) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(_write(item) for item in value) + "]"
    return ecmascript(value) if isinstance(value, float) else _sorted(value)


def _utf16(key: str) -> bytes:
    return key.encode("utf-16-be", "surrogatepass")


def ecmascript(number: float) -> str:
    if number == 0:
        return "0"
    digits = Decimal(repr(number))
    if 1e-6 <= abs(number) < 1e21:
        return f"{digits:f}".removesuffix(".0")
    return f"{digits:e}"
