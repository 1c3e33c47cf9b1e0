"""The result of comparing two definitions."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.pointers import Path

IMPACTS = ("escalation", "breaking", "unknown", "wording", "compatible", "cosmetic")  # Worst first.

MISSING: Any = object()
Arguments = dict[str, Any]
Example = Arguments | Callable[[], Arguments | None] | None


@dataclass(frozen=True)
class Reason:
    """One difference. `path` and `text` may hold tool text, so they are not for default output."""

    impact: str
    path: str  # A parameter such as `filter.tags[]`, a field of the tool, or "" for the whole tool.
    text: str  # A sentence that can be read without the path.
    # Places in the old or the new definition. An edit at or below one belongs to this reason.
    at: tuple[Path, ...] = ()
    # The example, or a function that searches for it when it is first read.
    proof: Example = field(default=None, compare=False, repr=False)

    @cached_property
    def example(self) -> Arguments | None:
        """Arguments that were valid and that this reason rejects. They may be empty."""
        return self.proof() if callable(self.proof) else self.proof

    def __reduce__(self) -> tuple[Any, ...]:
        return Reason, (self.impact, self.path, self.text, self.at, self.example)


@dataclass(frozen=True, init=False)
class Assessment:
    reasons: tuple[Reason, ...]  # Worst first.

    def __init__(self, reasons: Iterable[Reason] = ()) -> None:
        """Reasons that read alike become one, which is about all of their places."""
        alike: dict[tuple[str, str, str], list[Reason]] = {}
        for reason in reasons:
            alike.setdefault((reason.impact, reason.path, reason.text), []).append(reason)
        merged = sorted(map(_merge, alike.values()), key=lambda one: IMPACTS.index(one.impact))
        object.__setattr__(self, "reasons", tuple(merged))

    @property
    def example(self) -> Arguments | None:
        """Arguments that the old schema accepts and the new one rejects."""
        return _first_example(self.reasons)

    @property
    def impacts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(reason.impact for reason in self.reasons))

    @property
    def worst(self) -> str:
        """An assessment of two identical definitions has no reasons, and counts as cosmetic."""
        return self.reasons[0].impact if self.reasons else IMPACTS[-1]


def _merge(reasons: list[Reason]) -> Reason:
    if len(reasons) == 1:
        return reasons[0]
    at = tuple(dict.fromkeys(path for reason in reasons for path in reason.at))
    return replace(reasons[0], at=at, proof=partial(_first_example, reasons))


def _first_example(reasons: Iterable[Reason]) -> Arguments | None:
    return next((reason.example for reason in reasons if reason.example is not None), None)


def identical(old: Any, new: Any) -> bool:
    """Equality that also tells `true` from `1`, and notices the order of keys."""
    return bool(old == new) and (type(old) is str or repr(old) == repr(new))


def same_value(old: Any, new: Any) -> bool:
    """Equality as JSON defines it."""
    return bool(old == new) and (type(old) is str or canonical(old) == canonical(new))


class PlacedText(NamedTuple):
    at: Path  # For a key, the path of its value.
    value: str
    is_key: bool


def texts(value: Any) -> Iterator[PlacedText]:
    """Every key and every string in a JSON value."""
    pending: list[tuple[Path, Any]] = [((), value)]
    for at, item in pending:
        if isinstance(item, str):
            yield PlacedText(at, item, False)
        elif isinstance(item, dict):
            for key, member in item.items():
                path = (*at, key)
                yield PlacedText(path, key, True)
                pending.append((path, member))
        elif isinstance(item, list):
            pending += [((*at, index), member) for index, member in enumerate(item)]


def value_at(value: Any, path: Path) -> Any:
    """MISSING if there is nothing at the path."""
    for key in path:
        has_item = isinstance(value, list) and isinstance(key, int) and key < len(value)
        if not (has_item or (isinstance(value, dict) and key in value)):
            return MISSING
        value = value[key]
    return value


def locate(reason: Reason, old: Any, new: Any) -> Reason:
    """The reason, with only those of its paths at which the two definitions differ."""
    paths = dict.fromkeys(reason.at)
    while paths:
        if at := [p for p in paths if not identical(value_at(old, p), value_at(new, p))]:
            return replace(reason, at=tuple(at))
        # The text stayed where it was, and something around it changed.
        paths = {path[:-1]: None for path in paths if len(path) > 1}
    return replace(reason, at=())


def show(value: Any, limit: int = 80) -> str:
    """A value as short JSON, for use in a sentence."""
    return shorten(json.dumps(value, ensure_ascii=False), limit)


def list_values(values: Collection[Any]) -> str:
    shown = [show(value, 40) for value in islice(values, 8)]
    if len(values) > len(shown):
        shown.append(f"one of {len(values) - len(shown)} other values")
    return " or ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def subject(path: str, is_output: bool) -> str:
    """How a sentence names a place in a schema, such as "parameter `filter.tags[]`"."""
    if not path:
        return "the result" if is_output else "the input"
    return f"{'output field' if is_output else 'parameter'} `{shorten(path, 120)}`"


def place(path: str, is_output: bool) -> str:
    """The `path` of a reason about a place in a schema."""
    if is_output:
        return f"outputSchema.{path}" if path else "outputSchema"
    return path or "inputSchema"


def shorten(text: str, limit: int = 80) -> str:
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def verb(was_present: bool, is_present: bool) -> str:
    return "changed" if was_present and is_present else "was added" if is_present else "was removed"
