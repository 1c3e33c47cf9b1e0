"""The policy and the dimensions that a plan asks for, given what was approved."""

from pytest_tool_surface.core.plan import DEFAULT_SETTINGS, Lock, Policy, SurfacePlan
from pytest_tool_surface.core.surface.digests import Digests
from pytest_tool_surface.core.surface.observation import DIMENSION_KEYS, Dimensions, Observation


def planned_policy(lock: Lock | None, planned: SurfacePlan, digests: Digests) -> Policy:
    """In a plan that gives a source, omitted keys take their defaults. Otherwise, and over a
    version 1 lock, they keep what was approved."""
    complete = lock is None or (planned.source and lock.digests.version == 2)
    base = Policy() if lock is None or complete else lock.policy
    settings = {**DEFAULT_SETTINGS, **base.settings, **planned.policy}
    normalize = base.normalize if planned.normalize is None else planned.normalize
    source = base.source
    # A lock that does not name its source yet was also hashed with its lists unsorted.
    if planned.source and (lock is None or lock.policy.source):
        source = planned.source.policy
        normalize = {"sortLists": not settings["requireStableOrder"], **normalize}
    names = planned.allow_examples
    return Policy(
        settings,
        base.rules if planned.rules is None else planned.rules,
        base.allow_examples if names is None else tuple(sorted(set(map(digests.name, names)))),
        {key: value for key, value in sorted(normalize.items()) if value},
        source,
    )


def policy_differs(lock: Lock, planned: Policy) -> bool:
    if lock.digests.version == 1:  # It cannot hold rules, so the plan's simply apply.
        return (planned.settings, planned.normalize) != (lock.policy.settings, {})
    return planned != lock.policy


def dimensions_of(observation: Observation, planned: SurfacePlan) -> Dimensions:
    defaults = zip(DIMENSION_KEYS, Dimensions(), strict=True)
    return observation.dimensions or Dimensions(
        *(planned.dimensions.get(key, default) for key, default in defaults)
    )
