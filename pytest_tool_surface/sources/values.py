"""Picking JSON values apart, whatever their shape turns out to be."""

from collections.abc import Iterable
from typing import Any


def objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def without(entry: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in keys}
