"""Judging one surface. The plugin, the command line and the Python API all end here."""

from dataclasses import dataclass, field, replace

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.compare import categories, faults
from pytest_tool_surface.core.compare.categories import Finding
from pytest_tool_surface.core.compare.diff import Diff, Extent, compare
from pytest_tool_surface.core.compare.verdict import Verdict
from pytest_tool_surface.core.plan import SurfacePlan, planned_dimensions, planned_policy
from pytest_tool_surface.core.surface.model import LockFile, Policy, make_surface
from pytest_tool_surface.core.surface.observation import DIMENSION_KEYS, Observation

AGE = "maxObservationAgeMs"
_OTHER_AGENTS = (
    "the lists are as approved, but they went to other agents, or prompts were rewritten"
)


@dataclass(frozen=True)
class CheckOptions:
    """What the run asks of the evidence."""

    now: int
    revision: str | None = field(default=None, repr=False)
    by_clock: bool = False  # Judge at `now` even if the lock file states its own time.
    extent: Extent = "whole"
    # Skip the search for credentials in locked tools. Only for a run that shows and keeps no text.
    trust_lock: bool = False


def judge(
    lock_file: LockFile,
    surface_id: str,
    planned: SurfacePlan,
    observation: Observation | None,
    options: CheckOptions,
    sibling_names: faults.SiblingNames = lambda _: (),
) -> tuple[Verdict, Diff]:
    lock, digests = lock_file.locks.get(surface_id), lock_file.digests_of(surface_id)
    if observation is None:
        verdict = unobserved(lock_file, surface_id, planned, options, "missing-surface")
        return verdict, compare(lock, None)
    policy, is_whole = planned_policy(lock, planned, digests), options.extent == "whole"
    if policy.source and planned.source is None and is_whole:
        policy = policy._replace(source=observation.source or {})  # That of a recording.
    dimensions = planned_dimensions(observation, planned)
    surface = make_surface(observation, digests, dimensions, policy, lock)
    diff = compare(lock, surface, "request" if observation.parts else options.extent)
    broken = dict(faults.broken_rules(lock_file, surface_id, observation, surface, sibling_names))
    findings = diff.findings.union(
        broken,
        faults.duplicates(surface),
        faults.credentials(observation, surface, lock, trust_lock=options.trust_lock),
        [Finding("unstable-observation")] if observation.unstable else [],
        (
            Finding(category)
            for key, category, shown in zip(
                DIMENSION_KEYS, categories.MISMATCHES, dimensions, strict=True
            )
            if lock and planned.dimensions.get(key, shown) != shown
        ),
    )
    verdict = replace(
        _empty_verdict(lock_file, surface_id, planned, policy, options),
        findings=findings,
        notes=tuple(dict.fromkeys(broken.values())),
        observation_hash=lock_file.hash_of(surface_id, surface),
        observed_count=len(observation.latest.tools if observation.parts else surface.tools),
    )
    if verdict.lock_hash == verdict.observation_hash and any(d.moves for d in diff.differences):
        verdict = verdict.plus([], _OTHER_AGENTS)
    if is_whole and not (planned.source and planned.source.live):
        limit = (lock or surface).policy.settings.get(AGE)
        verdict = _judge_evidence(verdict, lock_file, planned, observation, limit, options)
    transient = set(map(digests.name, observation.transient_tools))
    if count := transient and len(transient.intersection(verdict.name_hashes("tool-added"))):
        note = f"{count} of the added tools came and went, or only an older session shows them"
        verdict = verdict.plus([], note)
    return verdict, diff


def unobserved(
    lock_file: LockFile,
    surface_id: str,
    planned: SurfacePlan,
    options: CheckOptions,
    category: str,
    *notes: str,
) -> Verdict:
    """The verdict on a surface whose source gave nothing to compare."""
    lock, digests = lock_file.locks.get(surface_id), lock_file.digests_of(surface_id)
    policy = planned_policy(lock, planned, digests)
    verdict = _empty_verdict(lock_file, surface_id, planned, policy, options)
    return verdict.plus([Finding(category)], *notes)


def _empty_verdict(
    lock_file: LockFile,
    surface_id: str,
    planned: SurfacePlan,
    policy: Policy,
    options: CheckOptions,
) -> Verdict:
    """A verdict with no findings yet, with the digests of what it is judged against."""
    lock, digests = lock_file.locks.get(surface_id), lock_file.digests
    revision = options.revision or lock_file.revision
    policies = [_as_hashed(lock.policy) if lock else None, _as_hashed(policy)]
    return Verdict(
        surface_id,
        lock_hash=lock_file.hash_of(surface_id, lock) if lock else None,
        policy_hash=digests.of("policy", canonical(policies)),
        revision_hash=revision
        and digests.of("revision", revision.encode(errors="backslashreplace")),
        expected_count=len(lock.tools) if lock else None,
        source=planned.source.kind if planned.source else None,
    )


def _as_hashed(policy: Policy) -> tuple[object, ...]:
    """A field that a policy does not use leaves the digests of stored reports as they were."""
    if policy.read_only_tools:
        return policy
    return policy[:5] if policy.normalize or policy.source else policy[:3]


def _judge_evidence(
    verdict: Verdict,
    lock_file: LockFile,
    planned: SurfacePlan,
    observation: Observation,
    age_limit: int | None,
    options: CheckOptions,
) -> Verdict:
    """The revision and the time that a lock file states describe its own observations only."""
    is_own, recorded_at = planned.source is None, observation.recorded_at
    verdict = replace(verdict, recorded_at=recorded_at)
    if {options.revision, lock_file.revision if is_own else None} - {None, observation.revision}:
        verdict = verdict.plus([Finding("revision-mismatch")])
    if age_limit is None:
        return verdict
    stated = None if options.by_clock else lock_file.evaluation_time
    if recorded_at is not None:
        judged_at = stated if is_own and stated is not None else options.now
        if not 0 <= (age := judged_at - recorded_at) <= age_limit:
            verdict = verdict.plus(
                [Finding("future-observation" if age < 0 else "stale-observation")]
            )
        return replace(verdict, evaluation_time=judged_at)
    if stated is None or AGE in planned.policy:
        note = "the policy limits the age of evidence, and this evidence has no recordedAt"
        return verdict.plus([Finding("stale-observation")], note)
    return verdict
