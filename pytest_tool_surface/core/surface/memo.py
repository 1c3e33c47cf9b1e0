"""Doing the work on a definition once, however many surfaces share it."""

import marshal
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

_T = TypeVar("_T")

_MAX_ENTRIES = 2048
_MAX_VALUE_BYTES = 32_768


class Memo:
    """A bounded cache of pure functions. Threads may share it, and nobody may change a result."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}

    def by_key(self, key: Hashable, compute: Callable[[Any], _T], argument: Any) -> _T:
        result: _T | None = self._results.get(key)
        if result is None:
            if len(self._results) >= _MAX_ENTRIES:
                self._results.clear()
            result = self._results[key] = compute(argument)
        return result

    def by_value(self, purpose: str, compute: Callable[[Any], _T], value: Any) -> _T:
        """`value` is a JSON value, and `purpose` stands for `compute`."""
        # Unlike ==, this tells true from 1 and sees the order of keys, and it is the quickest way
        # to serialize. Version 2 does not depend on which objects are shared.
        data = marshal.dumps(value, 2)
        return (
            self.by_key((purpose, data), compute, value)
            if len(data) <= _MAX_VALUE_BYTES
            else compute(value)
        )
