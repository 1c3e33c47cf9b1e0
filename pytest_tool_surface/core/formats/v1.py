"""Version 1 of the lock file: its digests, what it can hold, and the move to a later version."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pytest_tool_surface.core.canonical import canonical, utf8
from pytest_tool_surface.core.compare.judge import AGE
from pytest_tool_surface.core.formats.canonical_v1 import v1_canonical
from pytest_tool_surface.core.plan import SurfacePlan
from pytest_tool_surface.core.surface.digests import Digests, Row, sha256
from pytest_tool_surface.core.surface.model import LockFile, Policy, Surface
from pytest_tool_surface.core.surface.observation import Tool

_FIELDS = {"description", "inputSchema", "name", "outputSchema"}
_MAX_SURFACES = 64


@dataclass(frozen=True, repr=False)
class V1Digests(Digests):
    """Plain SHA-256 of four fields. A row's `unlocked` says that the tool has more than that."""

    salt: bytes = b""
    covers_all = False

    def of(self, purpose: str, data: bytes) -> str:
        return sha256(data)

    def name(self, name: str) -> str:
        return sha256(utf8(name))

    def hash(self, tool: Tool) -> tuple[Row, bytes]:
        lost: list[int] = []
        description = tool.get("description")
        covered = {
            "description": "" if description is None else description,
            "inputSchema": tool.get("inputSchema"),
            "name": tool["name"],
            "outputSchema": tool.get("outputSchema"),
        }
        text = v1_canonical(covered, lost)
        row = {"nameHash": self.name(tool["name"]), "schemaHash": sha256(text)}
        if lost or not _FIELDS.issuperset(tool):
            text = canonical(tool)
            row["unlocked"] = sha256(text)
        return row, text

    def covered(self, tool: Tool) -> Tool:
        return {key: value for key, value in tool.items() if key in _FIELDS}

    def with_facets(self, row: Row, tool: Tool) -> Row:
        return row

    def changes(self, old: Row, new: Row) -> list[str]:
        changed = ["schema-changed"] if old["schemaHash"] != new["schemaHash"] else []
        return [*changed, "unlocked-fields"] if "unlocked" in new else changed


def in_own_version(
    lock_file: LockFile, surface_id: str, surface: Surface, planned: SurfacePlan
) -> Surface | None:
    """A newly approved surface as the lock file can hold it, or None if it has to be upgraded."""
    if lock_file.digests.covers_all:
        return surface
    policy = Policy(lock_file.document["policy"])
    if (
        planned.source
        or surface.policy.normalize
        or surface.policy.read_only_tools
        or planned.policy.items() - policy.settings.items()
    ):
        return None
    if len({*lock_file.locks, surface_id}) > _MAX_SURFACES:
        return None
    held = replace(surface.with_digests(lock_file.digests), policy=policy)
    return None if any("unlocked" in entry.row for entry in held.tools) else held


def inherited(lock: Surface | None, *, by_clock: bool) -> Surface | None:
    """The lock whose policy a new approval keeps, where the plan states none."""
    if lock is None or lock.digests.covers_all:
        return lock
    # The age limit was measured from an evaluation time, which later versions do not have.
    settings = {key: value for key, value in lock.policy.settings.items() if key != AGE or by_clock}
    return replace(lock, policy=Policy(settings, lock.policy.rules))


def loses_age_limit(old: Mapping[str, Surface], new: Mapping[str, Surface]) -> bool:
    return any(
        not lock.digests.covers_all and AGE in lock.policy.settings
        for surface_id, lock in old.items()
        if surface_id in new and AGE not in new[surface_id].policy.settings
    )


def with_locks_of(trusted: LockFile, recording: LockFile) -> LockFile:
    """A recording's observations, to be judged by the locks of another file."""
    locks = dict(trusted.locks)
    for surface_id, lock in trusted.locks.items():
        # A version 1 lock file cannot hold the plan's rules, so the recording brings them along.
        if not lock.digests.covers_all and (recorded := recording.locks.get(surface_id)):
            rules = {**recorded.policy.rules, **lock.policy.rules}
            locks[surface_id] = replace(lock, policy=lock.policy._replace(rules=rules))
    is_alike = type(trusted.digests) is type(recording.digests)
    return replace(recording, digests=(trusted if is_alike else recording).digests, locks=locks)
