"""What is wrong with an observation whatever its lock says: no xfail or approval excuses these."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import cache
from itertools import filterfalse

from pytest_tool_surface.core.compare.categories import Finding
from pytest_tool_surface.core.compare.rules import RULES, Subject
from pytest_tool_surface.core.surface.disclosure import secret_texts
from pytest_tool_surface.core.surface.model import Entry, LockFile, Surface
from pytest_tool_surface.core.surface.normalize import replace_all
from pytest_tool_surface.core.surface.observation import RUN_CODE, Observation, Tool

# The names that a sibling surface shows now. It is asked only about a tool that neither lock has.
SiblingNames = Callable[[str], Collection[str]]

_CODE_PRESENTATIONS = ("ptc", "code")


def duplicates(surface: Surface) -> Iterator[Finding]:
    for tools in surface.lists:
        counts = Counter([entry.name or "" for entry in tools])
        for name in counts if len(counts) < len(tools) else ():
            if counts[name] > 1:
                yield Finding("duplicate-tool", surface.digests.name(name))


def credentials(
    observation: Observation, surface: Surface, lock: Surface | None, *, trust_lock: bool
) -> Iterator[Finding]:
    """With `trust_lock`, the definitions that approval has already searched are skipped."""
    digests, allowed, entries = surface.digests, surface.policy.allow_examples, surface.tools
    if (lock or surface).policy.normalize.get("replace"):  # It could mask a credential.
        entries = tuple(Entry(digests, tool) for tool in observation.tools)
    if trust_lock and lock and digests.covers_all and lock.policy.allow_examples == allowed:
        entries = tuple(filterfalse(set(lock.tools).__contains__, entries))
        searched = {entry.stored["schemaHash"] for entry in lock.tools if entry.stored}
        entries = tuple(entry for entry in entries if entry.row["schemaHash"] not in searched)
    for entry in entries:
        if entry.has_secret and entry.name_hash not in allowed:
            yield Finding("secret-material", entry.name_hash)
    if secret_texts(observation.texts, allowed, digests):
        yield Finding("secret-material")


def broken_rules(
    lock_file: LockFile,
    surface_id: str,
    observation: Observation,
    surface: Surface,
    sibling_names: SiblingNames,
) -> Iterator[tuple[Finding, str]]:
    """Each with a note. Until a change of rules is approved, the old and the new ones hold."""
    lock, wanted = lock_file.locks.get(surface_id), surface.policy.rules
    approved = lock.policy.rules if lock else {}
    rules = [*approved.items(), *(rule for rule in wanted.items() if rule not in approved.items())]
    if not rules:
        return
    names = {tool["name"] for tool in observation.tools}
    if surface.dimensions.presentation_mode in _CODE_PRESENTATIONS or names == {RUN_CODE}:
        note = "rules cannot see the tools of a code presentation; remove them"
        yield Finding("rule-violated"), note
        return
    in_sibling = _sibling_test(lock_file, surface_id, cache(sibling_names))
    subject = Subject(observation, surface, in_sibling)
    for key, value in rules:
        if key == "subsetOf" and value not in lock_file.locks:
            if lock:  # A new surface fails anyway, and its sibling may be new too.
                note = f"subsetOf needs the lock of {value}; approve that one too"
                yield Finding("rule-violated", None, key), note
            continue
        tool_names, detail = RULES[key].check(value, subject)
        note = f"the rule {key} is broken" + (f": {detail}" if detail else "")
        for name in tool_names:
            yield Finding("rule-violated", name and surface.digests.name(name), key), note


def _sibling_test(
    lock_file: LockFile, own_id: str, sibling_names: SiblingNames
) -> Callable[[str, Tool], bool]:
    @cache
    def locked_names(surface_id: str) -> set[str]:
        return {entry.name_hash for entry in lock_file.locks[surface_id].tools}

    def is_locked(surface_id: str, tool: Tool) -> bool:
        if (lock := lock_file.locks.get(surface_id)) is None:
            return False
        name = replace_all(tool["name"], lock.policy.normalize)
        return lock.digests.name(name) in locked_names(surface_id)

    # A tool that both surfaces gained is drift on both, and approval checks the rule again.
    return lambda sibling, tool: (
        is_locked(sibling, tool)
        or (not is_locked(own_id, tool) and tool["name"] in sibling_names(sibling))
    )
