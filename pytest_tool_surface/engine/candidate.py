"""The lock that approving a result would write, in the oldest version that can hold it."""

from dataclasses import replace

from pytest_tool_surface.core.compare.policy import planned_policy
from pytest_tool_surface.core.locking import make_lock
from pytest_tool_surface.core.plan import Lock, Policy
from pytest_tool_surface.engine.results import Result

AGE = "maxObservationAgeMs"
_MAX_V1_SURFACES = 64


def candidate_lock(result: Result, lock_count: int, *, upgrade: bool) -> Lock:
    """The surface's own lock if nothing changed. `upgrade` brings even that one up to date."""
    manifest, planned, lock = result.surfaces.manifest, result.planned, result.lock
    newest = result.comparisons[-1]
    drifted = result.verdict.categories.keys() - {"approved-text-stale"}
    if lock and not drifted and _is_current(result, lock, upgrade):
        return lock
    if manifest.version == 1 and planned.source is None and not result.policy.normalize:
        policy = Policy(manifest.document["policy"])
        v1 = make_lock(newest.observation, newest.dimensions, policy, manifest.digests)
        covered = not any("unlocked" in row for row in v1.rows)
        fits = lock is not None or lock_count < _MAX_V1_SURFACES
        if covered and fits and planned.policy.items() <= policy.settings.items():
            return v1 if lock is None or drifted else lock
    return v2_lock(result)


def v2_lock(result: Result) -> Lock:
    planned, newest, digests = result.planned, result.comparisons[-1], result.surfaces.v2_digests
    old = None if planned.source else result.lock
    if old and old.digests.version == 1:
        # Its age limit was measured from an evaluation time, which version 2 does not have.
        settings = {
            k: v for k, v in old.policy.settings.items() if k != AGE or result.options.by_clock
        }
        old = replace(old, policy=Policy(settings, old.policy.rules))
    policy = planned_policy(old, planned, digests)
    if planned.source is None:
        policy = policy._replace(source=newest.observation.source or {})
    lock = make_lock(newest.observation, newest.dimensions, policy, digests)
    if lock.began_at is None:
        return lock
    last_request = max(each.recorded_at or 0 for each in result.capture.observations)
    return replace(lock, approved_through=max(last_request, lock.began_at))


def _is_current(result: Result, lock: Lock, upgrade: bool) -> bool:
    """Whether a lock that conforms also records all that approving it again would."""
    if lock.digests.version == 1:
        return not upgrade
    if upgrade and result.planned.source and not lock.policy.source:
        return False
    newest = result.comparisons[-1]
    # An ignored facet may have changed, and the approved text has to match the lock exactly.
    same = {row["schemaHash"] for row in lock.rows} == {
        each.row["schemaHash"] for each in newest.hashed
    }
    return same and (lock.late_tools or not newest.observation.arrived_late)
