"""JSON Pointers (RFC 6901), and the `$ref`s that point into their own schema."""

from typing import Any
from urllib.parse import unquote

Path = tuple[str | int, ...]  # Keys and indexes, from the root of a JSON value.


def pointer(path: Path) -> str:
    return "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in path)


def follow_pointer(value: Any, text: str) -> tuple[Path, Any]:
    """Raises `LookupError` with the number of the step that leads nowhere."""
    path: list[str | int] = []
    for number, step in enumerate(text.split("/")[1:], 1):
        key = step.replace("~1", "/").replace("~0", "~")
        if isinstance(value, dict) and key in value:
            path.append(key)
        elif isinstance(value, list) and key in map(str, range(len(value))):
            path.append(int(key))
        else:
            raise LookupError(number)
        value = value[path[-1]]
    return tuple(path), value


def follow_reference(schema: Any, uri: Any) -> tuple[Path, Any] | None:
    """Where a reference such as `#/$defs/Point` leads and what is there, if anything is."""
    if uri != "#" and not (isinstance(uri, str) and uri.startswith("#/")):
        return None
    try:
        return follow_pointer(schema, unquote(uri))
    except LookupError:
        return None
