"""What is wrong with an observation whatever its lock says: no xfail or approval excuses these."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.compare.categories import Finding
from pytest_tool_surface.core.surface.digests import Digests, Hashed
from pytest_tool_surface.core.surface.observation import Observation, Tool
from pytest_tool_surface.core.surface.secrets import holds_secret, may_hold_secret


def faults(
    observation: Observation,
    normalized: Observation,
    hashed: Sequence[Hashed],
    allow_examples: Collection[str],
    digests: Digests,
    searched: Collection[str] = (),
) -> Iterator[Finding]:
    """`hashed` is the normalized tools. Credentials are sought in the text as it was observed,
    except in the definitions whose digests are in `searched`."""
    names = [each.row["nameHash"] for each in hashed]
    for toolset in normalized.lists if len(set(names)) < len(names) or normalized.toolsets else ():
        counts = Counter(names[index] for index in toolset)
        yield from (Finding("duplicate-tool", name) for name, n in counts.items() if n > 1)
    unchanged = {id(each.tool): each for each in hashed}  # Those that `normalize` left alone.
    for tool in observation.tools:
        known = unchanged.get(id(tool))
        if known and known.row.get("schemaHash") in searched:
            continue
        text = known.text if known else canonical(tool)
        found = digests.memo.by_key(("secret", text), _has_secret, (tool, text))
        if found and (name := digests.name(tool["name"])) not in allow_examples:
            yield Finding("secret-material", name)
    if secret_extras(observation, allow_examples, digests):
        yield Finding("secret-material")
    if observation.unstable:
        yield Finding("unstable-observation")


def _has_secret(tool_and_text: tuple[Tool, bytes]) -> bool:
    tool, text = tool_and_text
    return may_hold_secret(text) and holds_secret(tool)


def secret_extras(
    observation: Observation, allow_examples: Collection[str], digests: Digests
) -> list[str]:
    """Which of the instructions, prompts and resources hold a credential."""
    return [
        key
        for key, value in observation.extras.items()
        if holds_secret(value if isinstance(value, str) else list(value))
        and digests.name(f"<{key}>") not in allow_examples
    ]
