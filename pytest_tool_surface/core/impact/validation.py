"""jsonschema's verdict on a value, with bounded work and without the network."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pytest_tool_surface.core.impact import keywords, patterns
from pytest_tool_surface.core.impact.budget import Budget, Undecidable
from pytest_tool_surface.core.pointers import Path

_Keyword = Callable[[Any, Any, Any, Any], Any]
_STEPS_PER_KEYWORD = 10


class Validator:
    def __init__(self, schema: Any, budget: Budget) -> None:
        import jsonschema
        import referencing  # jsonschema's own dependency. An empty registry retrieves nothing.

        self._budget = budget
        stock = {
            4: jsonschema.Draft4Validator,
            6: jsonschema.Draft6Validator,
            7: jsonschema.Draft7Validator,
            2019: jsonschema.Draft201909Validator,
        }.get(keywords.draft_of(schema) or keywords.LATEST, jsonschema.Draft202012Validator)
        checks = {**stock.VALIDATORS, "pattern": self._pattern}
        guarded = {keyword: self._guard(keyword, check) for keyword, check in checks.items()}
        extend: Callable[..., Any] = jsonschema.validators.extend
        self._create = partial(extend(stock, guarded), registry=referencing.Registry())
        self._schema = _prepare(schema)

    def errors(self, value: Any) -> list[tuple[Path, str | None]] | None:
        """Where the value fails and by which keyword, also within alternatives.

        None if the schema is malformed, or if a pattern cannot be run safely.
        """
        try:
            errors = list(self._create(self._schema).iter_errors(value))
        except Exception:  # jsonschema raises anything at all for a malformed schema.
            return None
        for error in errors:
            errors += error.context
        return [(tuple(error.absolute_path), error.validator) for error in errors]

    def _guard(self, keyword: str, check: _Keyword) -> _Keyword:
        def guarded(validator: Any, rule: Any, value: Any, schema: Any) -> Any:
            self._budget.spend(_STEPS_PER_KEYWORD)
            if keyword.endswith(("$ref", "Ref")) and not rule.startswith("#"):
                raise Undecidable("it refers to another document")
            return check(validator, rule, value, schema)

        return guarded

    def _pattern(self, validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[Any]:
        from jsonschema import ValidationError

        if isinstance(value, str) and not patterns.matches(pattern, value, self._budget):
            yield ValidationError("The pattern does not match.")


def _prepare(schema: Any) -> Any:
    """A copy in standard spelling that gives jsonschema no way around the guards."""
    copy = json.loads(json.dumps(schema))
    for subschema in list(keywords.subschemas(copy)):
        respelled = keywords.respell(subschema)
        subschema.clear()
        subschema.update(respelled)
    pending = [copy]
    for value in pending:  # A `$ref` can make a schema of any object, so look at them all.
        if isinstance(value, dict):
            if isinstance(value.get("$schema"), str):
                del value["$schema"]  # It would select a stock validator.
            if value.get("patternProperties"):  # Several keywords give these to `re`.
                raise Undecidable("it has `patternProperties`")
            pending += value.values()
        elif isinstance(value, list):
            pending += value
    return copy
