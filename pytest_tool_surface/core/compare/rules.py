"""The table of rules. A new rule is a row here, and its key in the plan and manifest schemas."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from pytest_tool_surface.core.surface.model import Surface
from pytest_tool_surface.core.surface.observation import Observation, Tool

# Given a sibling surface's id and a tool, whether that surface has a tool of the same name.
InSibling = Callable[[str, Tool], bool]


class Subject(NamedTuple):
    """What a rule is checked on."""

    observation: Observation  # As the model reads it, before `normalize`.
    surface: Surface
    in_sibling: InSibling


class Breach(NamedTuple):
    tool_names: Sequence[str | None]  # None stands for the whole surface. Empty if the rule holds.
    detail: str = ""  # It holds no tool text.


class Rule(NamedTuple):
    key: str
    check: Callable[[Any, Subject], Breach]  # Given the rule's value.
    normalize: Callable[[Any], Any] = lambda value: value  # Values that mean the same become equal.


def matches(tool: Tool, patterns: Iterable[str]) -> bool:
    """Whether a glob pattern matches the name, in any case, with or without its namespace."""
    name = tool["name"]
    names = {name, name.removeprefix(f"{tool.get('namespace')}."), name.strip("<>")}
    return any(fnmatchcase(form.lower(), pattern.lower()) for form in names for pattern in patterns)


def can_write(tool: Tool, read_only_tools: Iterable[str] = ()) -> bool:
    """The tool's own hints decide. Only if they say nothing do the patterns of `readOnlyTools`."""
    annotations = tool.get("annotations")
    hints = annotations if isinstance(annotations, dict) else {}
    for key in ("readOnlyHint", "read_only_hint"):  # The Python SDK dumps either spelling.
        if hints.get(key) is not None:
            return hints[key] is not True
    if hints.get("destructiveHint") or hints.get("destructive_hint"):
        return True
    # A match loosens the check, so unlike in `deny`, the case and the namespace must agree.
    return not any(fnmatchcase(tool["name"], pattern) for pattern in read_only_tools)


def _is_read_only(_: bool, tool: Tool, subject: Subject) -> bool:
    return not can_write(tool, subject.surface.policy.read_only_tools)


def _every_tool(holds: Callable[[Any, Tool, Subject], bool]) -> Callable[[Any, Subject], Breach]:
    return lambda value, subject: Breach(
        [tool["name"] for tool in subject.observation.tools if not holds(value, tool, subject)]
    )


def _works_with(wanted: Sequence[str], subject: Subject) -> Breach:
    # A check without this rule has no use for the table.
    from pytest_tool_surface.core.compare import hosts

    seen = subject.observation
    lists = [[seen.tools[index] for index in indexes] for indexes in seen.toolsets]
    names: list[str | None] = []
    causes: dict[str, dict[str, None]] = {}
    for flaw in hosts.find_flaws(lists or [seen.tools], seen.instructions, wanted):
        if harmed := hosts.affected(flaw, wanted):
            names.append(flaw.tool_name)
            causes.setdefault(flaw.code, {}).update(dict.fromkeys(harmed))
    return Breach(names, "; ".join(f"{code} in {', '.join(causes[code])}" for code in causes))


def _max_bytes(limit: int, subject: Subject) -> Breach:
    size = sum(len(entry.json) for entry in subject.surface.tools)
    return Breach([None] if size > limit else [], f"the tools have {size:,} bytes, over {limit:,}")


def _as_set(values: Iterable[str]) -> list[str]:
    return sorted(set(values))


RULES = {
    rule.key: rule
    for rule in (
        Rule("subsetOf", _every_tool(lambda other, tool, subject: subject.in_sibling(other, tool))),
        Rule("readOnly", _every_tool(_is_read_only)),
        Rule("deny", _every_tool(lambda patterns, tool, _: not matches(tool, patterns)), _as_set),
        Rule("worksWith", _works_with, _as_set),
        Rule("maxBytes", _max_bytes),
    )
}


def normalize_rules(rules: Mapping[str, Any]) -> dict[str, Any]:
    """Raises `KeyError` for a rule that is not in the table, which must never pass unchecked."""
    normalized = {key: RULES[key].normalize(value) for key, value in rules.items()}
    return {key: normalized[key] for key in RULES if normalized.get(key)}
