"""Python objects as the JSON values that a client would send for them."""

import base64
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from pytest_tool_surface.core.formats.jsontext import parse_json
from pytest_tool_surface.sources.saved.shapes import invalid


class _NotJsonError(Exception):
    pass


def as_json(value: object, what: str, *, leave_unchanged: bool = False) -> Any:
    """A copy of `value` as it would be read back from a JSON file.

    Reading an iterator uses it up, so with `leave_unchanged` a value that has one is refused.
    """
    try:
        text = json.dumps(value, default=_to_builtin_unchanged if leave_unchanged else _to_builtin)
    except _NotJsonError as error:
        raise invalid(
            f"{what} must be made of JSON values or objects with model_dump(), and has an object "
            f"of type {error}. To lock a framework's own tool objects, lock the request that it "
            "sends, with a command source or the stand_in_model fixture"
        ) from None
    except (TypeError, ValueError, RecursionError):
        raise invalid(f"{what} must be made of JSON values, with no cycle") from None
    return parse_json(text, "INVALID", what)


def _to_builtin(value: Any) -> Any:
    if hasattr(value, "model_fields_set"):  # Pydantic: as the SDKs send it.
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes | bytearray):  # A request's body, or an image in a message.
        is_json = value.lstrip().startswith(b"{")
        return value.decode(errors="replace") if is_json else base64.b64encode(value).decode()
    if type(value).__name__ in ("Omit", "NotGiven"):  # How SDKs mark an argument that is left out.
        return None
    if isinstance(value, Iterable) and not isinstance(value, set | frozenset):  # It has no order.
        return list(value)
    raise _NotJsonError(type(value).__name__)


def _to_builtin_unchanged(value: Any) -> Any:
    if _has_iterator(value):
        raise invalid("the request has an iterator, which checking would use up; make it a list")
    return _to_builtin(value)


def _has_iterator(value: Any) -> bool:
    if isinstance(value, str | bytes | bytearray) or not isinstance(value, Iterable):
        return False
    if hasattr(value, "model_dump"):  # Dumping a model uses up the iterators in its fields.
        return any(map(_has_iterator, value))
    if isinstance(value, Iterator) or not isinstance(value, Collection):
        return True
    return any(map(_has_iterator, value.values() if isinstance(value, Mapping) else value))
