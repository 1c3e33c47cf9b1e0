"""The table of rules. A new rule is a row here, and its key in the plan and manifest schemas."""

from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from pytest_tool_surface.core.surface.observation import Tool

# Given a sibling surface's id and a tool, whether that surface has a tool of the same name.
InSibling = Callable[[str, Tool], bool]


class Rule(NamedTuple):
    key: str
    holds: Callable[[Any, Tool, InSibling], bool]  # Given the rule's value.
    normalize: Callable[[Any], Any] = lambda value: value  # Values that mean the same become equal.


def matches(tool: Tool, patterns: Iterable[str]) -> bool:
    """Whether a glob pattern matches the name, in any case, with or without its namespace."""
    name = tool["name"]
    names = {name, name.removeprefix(f"{tool.get('namespace')}."), name.strip("<>")}
    return any(fnmatchcase(form.lower(), pattern.lower()) for form in names for pattern in patterns)


def _is_read_only(tool: Tool) -> bool:
    annotations = tool.get("annotations")
    hints = annotations if isinstance(annotations, dict) else {}
    return hints.get("readOnlyHint", hints.get("read_only_hint")) is True


RULES = {
    rule.key: rule
    for rule in (
        Rule("subsetOf", lambda sibling, tool, in_sibling: in_sibling(sibling, tool)),
        Rule("readOnly", lambda _, tool, __: _is_read_only(tool)),
        Rule(
            "deny",
            lambda patterns, tool, _: not matches(tool, patterns),
            lambda patterns: sorted(set(patterns)),
        ),
    )
}


def normalize_rules(rules: Mapping[str, Any]) -> dict[str, Any]:
    """Raises `KeyError` for a rule that is not in the table, which must never pass unchecked."""
    normalized = {key: RULES[key].normalize(value) for key, value in rules.items()}
    return {key: normalized[key] for key in RULES if normalized.get(key)}
