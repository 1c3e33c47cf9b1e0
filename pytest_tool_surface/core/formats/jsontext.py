"""Strict JSON: text that two readers could understand differently is refused.

jiter reads the usual file. The standard library reads what jiter cannot, such as UTF-16, JSON Lines
and unpaired surrogates, and finds the cause in a file that is refused.
"""

import json
import math
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import count, islice
from typing import Any

import jiter

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.core.limits import MAX_BYTES, MAX_DEPTH

# Parsed values take up to 25 times the memory of their text, so its size alone is no bound.
MAX_OBJECTS = 600_000  # In one top-level value.
MAX_VALUES = 3_000_000

_TOO_DEEP = f"is nested more than {MAX_DEPTH} deep; flatten it"
# Files joined by `cat` may each begin with a byte order mark.
_NOT_SPACE = re.compile("[^ \t\r\n\ufeff]")
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_BRACE_OR_KEY = re.compile(rf"[{{}}]|({_STRING})(\s*:)?")
_STRING_OR_SEPARATOR = re.compile(rf"{_STRING}?|([,\[])")
_INSPECTED = {dict, list, float}


class _RefusedError(Exception):
    pass


class _RepeatedKeyError(Exception):
    pass


class _TooLargeError(Exception):
    pass


def decode(data: bytes, code: str, what: str) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        position = error.start
    raise InvalidInputError(
        code, f"{what} is not valid Unicode at byte {position}; save it as UTF-8"
    )


def parse_json(data: bytes | str, code: str, what: str) -> Any:
    """The value in `data`, with every whole number below 1e21 as an `int`.

    Raises `InvalidInputError` with `code`, in a sentence about `what` ("the lock file").
    """
    for value in _parse_usual(data):
        return value
    text = _bounded_text(data, code, what)
    return _parse(text, None, _may_have_too_many_objects(text), code, what)[0]


def parse_json_sequence(data: bytes | str, code: str, what: str) -> Iterator[Any]:
    """Each value of a file that holds one or more, as JSON Lines does, one at a time."""
    if usual := _parse_usual(data):
        yield usual.pop()
        return
    text, end = _bounded_text(data, code, what), 0
    counting = _may_have_too_many_objects(text)
    while start := _NOT_SPACE.search(text, end):
        value, end = _parse(text, start.start(), counting, code, what)
        yield value
    if not end:
        _parse(text, None, False, code, what)  # Raises the error for empty text.


def _parse_usual(data: bytes | str) -> list[Any]:
    """The value, or nothing if the text may be past a limit or needs the other reader."""
    raw = data if isinstance(data, bytes) else data.encode(errors="surrogatepass")
    if len(raw) > min(MAX_OBJECTS, MAX_VALUES) and (
        len(raw) > MAX_BYTES
        or raw.count(b"{") > MAX_OBJECTS
        or raw.count(b",") + raw.count(b"[") > MAX_VALUES
    ):
        return []
    try:
        value = jiter.from_json(raw, allow_inf_nan=False, catch_duplicate_keys=True)
        floats = _floats_in(value)
    except (ValueError, _RefusedError):
        return []
    return [] if any(math.isinf(number) or number.is_integer() for number in floats) else [value]


def _floats_in(value: Any) -> list[float]:
    """Raises `_RefusedError` if the value is nested too deeply."""
    level: list[Any] = [[value]]
    floats: list[float] = []
    for _ in range(MAX_DEPTH + 1):
        members = [
            member
            for holder in level
            for member in (holder.values() if type(holder) is dict else holder)
            if type(member) in _INSPECTED
        ]
        level = [member for member in members if type(member) is not float]
        if len(level) < len(members):
            floats += [member for member in members if type(member) is float]
        if not level:
            return floats
    raise _RefusedError(_TOO_DEEP)


def _bounded_text(data: bytes | str, code: str, what: str) -> str:
    if len(data) > MAX_BYTES:
        raise InvalidInputError("FILE_TOO_LARGE", f"{what} is over {MAX_BYTES >> 20} MiB; split it")
    text = decode(data, code, what) if isinstance(data, bytes) else data.removeprefix("\ufeff")
    # The quick count includes punctuation inside strings, so the slow one has the last word.
    if len(text) > MAX_VALUES and text.count(",") + text.count("[") > MAX_VALUES:
        separators = (token for token in _STRING_OR_SEPARATOR.finditer(text) if token[1])
        if any(islice(separators, MAX_VALUES, None)):
            raise InvalidInputError(
                "FILE_TOO_LARGE", f"{what} has more than {MAX_VALUES:,} values; split it"
            )
    return text


def _may_have_too_many_objects(text: str) -> bool:
    """Counting them while parsing costs time, and most text cannot reach the limit."""
    return len(text) > 2 * MAX_OBJECTS and text.count("{") > MAX_OBJECTS


def _parse(text: str, start: int | None, counting: bool, code: str, what: str) -> tuple[Any, int]:
    """The value at `start` and where it ends. With no `start`, it must be the whole text."""
    decoder = _counting_decoder() if counting else _DECODER
    try:
        value, end = (
            (decoder.decode(text), len(text)) if start is None else decoder.raw_decode(text, start)
        )
        _floats_in(value)
    except json.JSONDecodeError as error:
        problem = f"is not JSON at line {error.lineno}, column {error.colno}: {_hint(error)}"
    except _RepeatedKeyError:
        problem = f"repeats a key on line {_line_of_repeat(text)}; keep one of the two"
    except _TooLargeError:
        code, problem = "FILE_TOO_LARGE", f"has more than {MAX_OBJECTS:,} objects; split it"
    except _RefusedError as error:
        problem = str(error)
    except RecursionError:
        problem = _TOO_DEEP
    except ValueError:
        problem = "has an integer of thousands of digits; shorten it"
    else:
        return value, end
    raise InvalidInputError(code, f"{what} {problem}")


def _hint(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos : error.pos + 7]
    if rest == "<<<<<<<":
        return "resolve the merge conflict"
    if rest.startswith(("//", "/*", "#")):
        return "remove the comment"
    if rest.startswith("```"):
        return "remove the Markdown fence"
    if error.doc[: error.pos + 1].rstrip("]} \t\r\n").endswith(",") and rest.startswith(
        tuple(",]}")
    ):
        return "remove the trailing comma"
    if not error.doc.strip():
        return "it is empty"
    return error.msg.removesuffix(" at").removesuffix(" starting").lower()


def _number(text: str) -> int | float:
    number = float(text)
    if math.isinf(number):
        raise _RefusedError("has a number too large for a double; write it as a string")
    if number.is_integer() and abs(number) < 1e21:
        # Past 2**53 a double drops digits, which an integer spelled "….0" must keep.
        return int(Decimal(text if text.endswith(".0") else repr(number)))
    return number


def _constant(_: str) -> None:
    raise _RefusedError("has NaN or Infinity, which JSON does not allow; remove it")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) != len(pairs):
        raise _RepeatedKeyError
    return members


def _decoder(make_object: Callable[[list[tuple[str, Any]]], Any]) -> json.JSONDecoder:
    return json.JSONDecoder(
        object_pairs_hook=make_object, parse_float=_number, parse_constant=_constant
    )


def _counting_decoder() -> json.JSONDecoder:
    numbers = count(1)

    def counted(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if next(numbers) > MAX_OBJECTS:
            raise _TooLargeError
        return _object(pairs)

    return _decoder(counted)


_DECODER = _decoder(_object)


def _line_of_repeat(text: str) -> int:
    keys: list[set[str]] = []
    for token in _BRACE_OR_KEY.finditer(text):
        if token[0] == "{":
            keys.append(set())
        elif token[0] == "}":
            keys.pop()
        elif token[2]:
            if (key := json.loads(token[1])) in keys[-1]:
                break
            keys[-1].add(key)
    return text.count("\n", 0, token.start()) + 1
