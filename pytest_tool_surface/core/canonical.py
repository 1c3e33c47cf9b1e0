"""Canonical JSON: RFC 8785, except that integers keep all their digits."""

import json
import re
from decimal import Decimal
from typing import Any, NamedTuple

from pytest_tool_surface.core.invisible import reveal

_sorted = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), check_circular=False, sort_keys=True
).encode
_unsorted = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode
_ASCII = bytes(range(127))
_INDENT = re.compile(rb'\n([ \t]+)"')
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
# What Python prints of a float wherever ECMAScript prints something else: 1.0, 1e-07, 1e+16.
_PYTHON_FLOAT = re.compile(r"0(?:(?<=\.0)[,\]}]|(?<=e-0))")


def canonical(value: Any) -> bytes:
    text = _sorted(value)
    # Code points and UTF-16 units sort alike until there is a character beyond U+FFFF.
    if _may_hold_python_float(text) or (not text.isascii() and _ASTRAL.search(text)):
        text = _write(value)
    return utf8(text)


def compact(value: Any) -> bytes:
    """The quicker form, for a search. Equal values need not give equal bytes."""
    return utf8(_unsorted(value))


class Style(NamedTuple):
    """How a project's formatter lays a JSON file out."""

    indent: str = "  "
    sort_keys: bool = False


def style_of(data: bytes, value: Any) -> Style:
    """The style of a file, given with its top-level object. We never write that one sorted."""
    indented = _INDENT.search(data, 0, 200)
    return Style(indented[1].decode() if indented else Style().indent, list(value) == sorted(value))


def readable(value: Any, style: Style = Style()) -> bytes:  # noqa: B008 (it is immutable)
    """The form of the files that people review, in which no character is invisible."""
    layout: dict[str, Any] = {"indent": style.indent, "sort_keys": style.sort_keys}
    text = json.dumps(value, ensure_ascii=False, check_circular=False, **layout) + "\n"
    data = utf8(text)
    # JSON has escaped the control characters, and what lies beyond ASCII is little to search.
    if (rest := data.translate(None, _ASCII).decode()) == reveal(rest, _escape):
        return data
    return utf8(reveal(text, _escape))


def _escape(char: str) -> str:
    return char if char == "\t" else json.dumps(char)[1:-1]  # A tab can only be indentation here.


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
