"""Making the lock of one surface, from all of an observation or from some of its tools."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from pytest_tool_surface.core.compare.diff import extra_hashes, identity, instruction_parts
from pytest_tool_surface.core.plan import Lock, Policy
from pytest_tool_surface.core.surface.digests import Digests, Row, V2Digests
from pytest_tool_surface.core.surface.normalize import normalize
from pytest_tool_surface.core.surface.observation import EXTRA_KEYS, Dimensions, Observation


def make_lock(
    observation: Observation, dimensions: Dimensions, policy: Policy, digests: Digests
) -> Lock:
    observation = normalize(observation, policy.normalize, digests.memo)
    hashed = [digests.hash(tool) for tool in observation.tools]
    if not isinstance(digests, V2Digests):
        return Lock(digests, dimensions, policy, [each.row for each in hashed])
    return Lock(
        digests,
        dimensions,
        policy,
        [digests.lock_row(each) for each in hashed],
        extra_hashes(digests, observation),
        observation.toolsets,
        observation.arrived_late,
        observation.began_at,
        instruction_parts=instruction_parts(digests, observation),
    )


def merge_locks(old: Lock, new: Lock, accepted: Collection[str]) -> Lock | None:
    """`old` with the `accepted` tools, given by name hash, as they are in `new`.

    `<instructions>`, `<prompts>` and `<resources>` count as tools. The result is None if the two
    were hashed differently, or if we cannot tell which list became which.
    """
    comparable = old.digests == new.digests and old.policy.normalize == new.policy.normalize
    pairs = _pair_lists(old, new) if comparable and old.digests.version == 2 else None
    if pairs is None:
        return None
    lists = [_merge_rows(before, after, accepted) for before, after in pairs]
    rows = {identity(row): row for each in lists for row in each}
    indexes = {key: index for index, key in enumerate(rows)}
    toolsets = tuple(
        dict.fromkeys(tuple(indexes[identity(row)] for row in each) for each in lists if each)
    )
    origins = {key: new if new.digests.name(f"<{key}>") in accepted else old for key in EXTRA_KEYS}
    return replace(
        old,
        rows=list(rows.values()),
        extra_hashes={
            key: lock.extra_hashes[key] for key, lock in origins.items() if key in lock.extra_hashes
        },
        toolsets=toolsets if len(toolsets) > 1 else (),
        instruction_parts=origins["instructions"].instruction_parts,
        late_tools=old.late_tools or new.late_tools,
    )


def _pair_lists(old: Lock, new: Lock) -> list[tuple[list[Row], list[Row]]] | None:
    """Each old list with the one new list that is nearest to it, wherever that now stands."""
    before, after = ([[lock.rows[i] for i in each] for each in lock.lists] for lock in (old, new))
    known = {row["nameHash"] for row in old.rows} & {row["nameHash"] for row in new.rows}
    names = [{row["nameHash"] for row in rows} & known for rows in after]
    nearest = []
    for rows in before:
        own = {row["nameHash"] for row in rows} & known
        distances = [len(own ^ other) for other in names]
        if distances.count(min(distances)) > 1:
            return None
        nearest.append(distances.index(min(distances)))
    if sorted(nearest) != list(range(len(after))):
        return None
    return [(rows, after[index]) for rows, index in zip(before, nearest, strict=True)]


def _merge_rows(old: Sequence[Row], new: Sequence[Row], accepted: Collection[str]) -> list[Row]:
    """An accepted tool goes after the nearest kept tool that precedes it in the new list."""
    kept = [row for row in old if row["nameHash"] not in accepted]
    following: dict[str | None, list[Row]] = {None: [], **{row["nameHash"]: [] for row in kept}}
    previous = None
    for row in new:
        if row["nameHash"] in accepted:
            following[previous].append(row)
        elif row["nameHash"] in following:
            previous = row["nameHash"]
    return following[None] + [each for row in kept for each in (row, *following[row["nameHash"]])]
