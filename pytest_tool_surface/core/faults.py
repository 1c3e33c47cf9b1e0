"""What is wrong with an observation whatever its lock says: no xfail or approval excuses these."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from pytest_tool_surface.core.diff import Finding
from pytest_tool_surface.core.digests import Digests, Hashed
from pytest_tool_surface.core.model import Lock
from pytest_tool_surface.core.observation import RUN_CODE, Observation, Tool
from pytest_tool_surface.core.secrets import holds_secret, may_hold_secret

INSTRUCTIONS = "<instructions>"  # What `allowExamples` calls them.
_CODE_PRESENTATIONS = ("ptc", "code")


def faults(
    observation: Observation,
    observed: Sequence[Hashed],
    allow_examples: Collection[str],
    digests: Digests,
) -> Iterator[Finding]:
    seen = set()
    for tool, row, text in observed:
        name = row["nameHash"]
        if name in seen:
            yield "duplicate-tool", name
        seen.add(name)
        if may_hold_secret(text) and name not in allow_examples and holds_secret(tool):
            yield "secret-material", name
    if holds_secret(observation.instructions) and digests.name(INSTRUCTIONS) not in allow_examples:
        yield "secret-material", None
    if observation.unstable:
        yield "unstable-observation", None


def hides_tools(observation: Observation, presentation_mode: str) -> bool:
    """In code presentation the list is one `run_code`, and the real tools are in a text."""
    names = [tool["name"] for tool in observation.tools]
    return presentation_mode in _CODE_PRESENTATIONS or names == [RUN_CODE]


def broken_rules(
    rules: Mapping[str, Any], tools: Sequence[Tool], locks: Mapping[str, Lock]
) -> Iterator[tuple[str, Tool]]:
    """Each rule's key, with each tool that breaks it."""
    if sibling := locks.get(rules.get("subsetOf", "")):
        names = {row["nameHash"] for row in sibling.rows}
        for tool in tools:
            if sibling.digests.name(tool["name"]) not in names:
                yield "subsetOf", tool
    if "readOnly" in rules:
        yield from (("readOnly", tool) for tool in tools if not _says_read_only(tool))
    if "deny" in rules:
        yield from (("deny", tool) for tool in tools if _is_denied(tool, rules["deny"]))


def _says_read_only(tool: Tool) -> bool:
    annotations = tool.get("annotations")
    return isinstance(annotations, dict) and annotations.get("readOnlyHint") is True


def _is_denied(tool: Tool, patterns: Sequence[str]) -> bool:
    # Neither case, a namespace nor the brackets of a nameless tool get a name past a pattern.
    name = tool["name"]
    names = {name, name.removeprefix(f"{tool.get('namespace')}."), name.strip("<>")}
    return any(fnmatchcase(each.lower(), pattern.lower()) for each in names for pattern in patterns)
