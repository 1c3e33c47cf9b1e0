"""A surface's `matrix`, expanded into one entry for each combination of values."""

import math
import re
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from pytest_tool_surface.core.formats.validation import problems
from pytest_tool_surface.core.formats.yamltext import Document
from pytest_tool_surface.core.limits import MAX_MATRIX
from pytest_tool_surface.core.placeholders import escape, substitute
from pytest_tool_surface.core.surface.observation import DIMENSION_KEYS

_ID_KEYS = ("subsetOf", *DIMENSION_KEYS)
_NON_TEXT_KEYS = (
    "readOnly",
    "allowEmpty",
    "dedent",
    "sortLists",
    "allowPresets",
    "parallel",
    "timeout",
    "maxBytes",
    "stopAfter",
    "waitForChanges",
)


class Variant(NamedTuple):
    """One surface of an entry in the plan. An entry with no matrix has exactly one."""

    surface_id: str
    key: str  # The entry's, in the file.
    texts: dict[str, str]  # Each variable's value as it was typed.
    values: dict[str, Any]  # The same as YAML reads it, for a key that takes a boolean or a number.

    def fill(self, value: Any, key: str = "", *, in_source: bool = False) -> Any:
        if not self.texts:
            return value
        if isinstance(value, dict):
            return {
                name: self.fill(member, name, in_source=in_source or name == "source")
                for name, member in value.items()
            }
        if isinstance(value, list):
            return [self.fill(item, in_source=in_source) for item in value]
        if not isinstance(value, str):
            return value
        if key in _NON_TEXT_KEYS:
            return next((v for name, v in self.values.items() if value == f"${{{name}}}"), value)
        # A source's strings are expanded once more when it runs.
        spell = _id_part if key in _ID_KEYS else escape if in_source else str
        return substitute(value, {name: spell(text) for name, text in self.texts.items()})


def variants(document: Document, surfaces: dict[str, Any]) -> dict[str, Variant]:
    found: dict[str, Variant] = {}
    for key, entry in surfaces.items():
        for variant in _variants(document, key, entry):
            if found.setdefault(variant.surface_id, variant) is not variant:
                raise document.error(
                    ("surfaces", key),
                    "a matrix gives two surfaces the same id; rename one, or remove a value",
                )
    return found


def _variants(document: Document, key: str, entry: Any) -> Iterator[Variant]:
    if not isinstance(entry, dict) or "matrix" not in entry:
        yield Variant(key, key, {}, {})
        return
    at, matrix = ("surfaces", key, "matrix"), entry["matrix"]
    for problem in problems(matrix, "plan", "matrix", "matrix"):
        raise document.error((*at, *problem.location), problem.message)
    if math.prod(map(len, matrix.values())) > MAX_MATRIX:
        raise document.error(at, f"the matrix has over {MAX_MATRIX} combinations; remove values")
    pairs = zip(product(*document.as_typed(at).values()), product(*matrix.values()), strict=True)
    for texts, values in pairs:
        yield Variant(
            ".".join([key, *map(_id_part, texts)]),
            key,
            dict(zip(matrix, texts, strict=True)),
            dict(zip(matrix, values, strict=True)),
        )


def _id_part(text: str) -> str:
    return re.sub("[^a-z0-9._-]+", "-", text.lower()) or "empty"
