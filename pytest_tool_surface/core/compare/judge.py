"""Judging one surface. The plugin, the command line and the Python API all end here."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.compare import categories, diff
from pytest_tool_surface.core.compare.categories import Finding
from pytest_tool_surface.core.compare.faults import faults
from pytest_tool_surface.core.compare.policy import dimensions_of, planned_policy, policy_differs
from pytest_tool_surface.core.compare.rules import RULES
from pytest_tool_surface.core.compare.verdict import CheckOptions, Comparison, Verdict
from pytest_tool_surface.core.plan import Lock, Manifest, Policy, SurfacePlan
from pytest_tool_surface.core.surface.normalize import normalize, replace_all
from pytest_tool_surface.core.surface.observation import (
    DIMENSION_KEYS,
    RUN_CODE,
    Dimensions,
    Observation,
    Tool,
)

# The names that a sibling surface shows now. It is asked only about a tool that neither lock has.
SiblingNames = Callable[[str], Collection[str]]

_CODE_PRESENTATIONS = ("ptc", "code")


@dataclass(frozen=True, repr=False)
class Judgement:
    verdict: Verdict
    policy: Policy  # The one that the plan asks for.
    comparisons: tuple[Comparison, ...] = ()  # Oldest first.


def judge(
    manifest: Manifest,
    surface_id: str,
    planned: SurfacePlan,
    observations: Sequence[Observation],
    options: CheckOptions,
    sibling_names: SiblingNames = lambda _: (),
) -> Judgement:
    """`observations` are the surface's, oldest first; none means that it was not observed."""
    if not observations:
        return unobserved(manifest, surface_id, planned, options, "missing-surface")
    lock, newest = manifest.locks.get(surface_id), observations[-1]
    wanted = planned_policy(lock, planned, manifest.digests_of(surface_id))
    if wanted.source and planned.source is None and options.extent == "whole":
        wanted = wanted._replace(source=newest.source or {})  # That of a recording.
    surface = _Surface(manifest, surface_id, planned, wanted, options, sibling_names)
    comparisons = tuple(map(surface.compare, since_approval(lock, observations)))
    findings = set[Finding]().union(*(each.findings for each in comparisons))
    if lock is None:
        findings.add(Finding("unexpected-surface"))
    elif policy_differs(lock, wanted):
        findings.add(Finding("policy-changed"))
    recorded_at = evaluation_time = None
    if options.extent == "whole" and not (planned.source and planned.source.live):
        recorded_at, evaluation_time = newest.recorded_at, surface.evaluation_time(newest)
        findings.update(surface.judge_evidence(newest))
    surface.note_transient_tools(comparisons)
    by_position = lock is not None and manifest.version == 1 and lock.policy.is_ordered
    verdict = replace(
        _bound_verdict(manifest, surface_id, planned, wanted, options),
        findings=frozenset(findings),
        notes=tuple(surface.notes),
        observation_hash=surface.observation_hash(comparisons),
        observed_count=len(comparisons[-1].hashed),
        recorded_at=recorded_at,
        evaluation_time=evaluation_time,
        displaced=tuple(diff.displaced(lock, comparisons[-1].hashed))
        if lock and by_position
        else (),
    )
    return Judgement(verdict, wanted, comparisons)


def unobserved(
    manifest: Manifest,
    surface_id: str,
    planned: SurfacePlan,
    options: CheckOptions,
    category: str,
    *notes: str,
) -> Judgement:
    """The judgement of a surface whose source gave nothing to compare."""
    wanted = planned_policy(
        manifest.locks.get(surface_id), planned, manifest.digests_of(surface_id)
    )
    verdict = _bound_verdict(manifest, surface_id, planned, wanted, options)
    return Judgement(verdict.plus([Finding(category)], *notes), wanted)


def since_approval(lock: Lock | None, observations: Sequence[Observation]) -> list[Observation]:
    """The newest, and every other log segment with a request after the approved one."""
    if lock is None or lock.began_at is None:
        return list(observations[-1:])
    since = lock.began_at if lock.approved_through is None else lock.approved_through + 1
    older = [
        each
        for each in observations[:-1]
        if each.began_at is not None and max(each.began_at, each.recorded_at or 0) >= since
    ]
    return [*older, *observations[-1:]]


def _bound_verdict(
    manifest: Manifest, surface_id: str, planned: SurfacePlan, wanted: Policy, options: CheckOptions
) -> Verdict:
    """A verdict with no findings yet, with the digests of what it is judged against."""
    lock, digests = manifest.locks.get(surface_id), manifest.digests  # Keyed, whatever the lock.
    revision = options.revision or manifest.revision
    policies = [
        each and (each if any(each[3:]) else each[:3]) for each in (lock and lock.policy, wanted)
    ]
    return Verdict(
        surface_id,
        lock_hash=diff.lock_hash(lock) if lock else None,
        policy_hash=digests.of("policy", canonical(policies)),
        revision_hash=revision
        and digests.of("revision", revision.encode(errors="backslashreplace")),
        expected_count=len(lock.rows) if lock else None,
        source=planned.source.kind if planned.source else None,
    )


class _Surface:
    """The steps of one judgement, and the notes that they make."""

    def __init__(
        self,
        manifest: Manifest,
        surface_id: str,
        planned: SurfacePlan,
        wanted: Policy,
        options: CheckOptions,
        sibling_names: SiblingNames,
    ) -> None:
        self.notes: dict[str, None] = {}
        self._manifest, self._id, self._planned = manifest, surface_id, planned
        self._wanted, self._options, self._sibling_names = wanted, options, sibling_names
        self._lock, self._digests = manifest.locks.get(surface_id), manifest.digests_of(surface_id)
        self._approved = self._lock.policy if self._lock else wanted

    def compare(self, observation: Observation) -> Comparison:
        lock, digests = self._lock, self._digests
        normalized = normalize(observation, self._approved.normalize, digests.memo)
        hashed = [digests.hash(tool) for tool in normalized.tools]
        dimensions = dimensions_of(observation, self._planned)
        findings = {
            *faults(
                observation,
                normalized,
                hashed,
                self._wanted.allow_examples,
                digests,
                self._searched(),
            ),
            *self._broken_rules(observation, dimensions),
        }
        if lock is not None:
            findings.update(diff.compare(lock, normalized, hashed, self._options.extent))
            findings.update(self._mismatches(lock.dimensions, dimensions))
        return Comparison(observation, normalized, hashed, dimensions, frozenset(findings))

    def observation_hash(self, comparisons: Sequence[Comparison]) -> str:
        hashes = (
            diff.surface_hash(
                self._digests,
                each.dimensions,
                (tool.row for tool in each.hashed),
                diff.extra_hashes(self._digests, each.normalized),
                each.normalized.toolsets,
            )
            for each in comparisons
        )
        distinct = list(dict.fromkeys(hashes))
        # The purpose is part of the digest, so it keeps its spelling.
        return (
            distinct[0]
            if len(distinct) == 1
            else self._digests.of("stretches", canonical(distinct))
        )

    def evaluation_time(self, newest: Observation) -> int | None:
        if "maxObservationAgeMs" not in self._approved.settings or newest.recorded_at is None:
            return None
        # A version 1 manifest's revision and evaluation time describe its own observations only.
        stated = self._stated_time() if self._planned.source is None else None
        return self._options.now if stated is None else stated

    def judge_evidence(self, newest: Observation) -> Iterator[Finding]:
        own = self._manifest.revision if self._planned.source is None else None
        if {self._options.revision, own} - {None, newest.revision}:
            yield Finding("revision-mismatch")
        limit, at = self._approved.settings.get("maxObservationAgeMs"), self.evaluation_time(newest)
        if limit is None:
            return
        if at is not None and newest.recorded_at is not None:
            if not 0 <= (age := at - newest.recorded_at) <= limit:
                yield Finding("future-observation" if age < 0 else "stale-observation")
        elif self._stated_time() is None or "maxObservationAgeMs" in self._planned.policy:
            self.notes[
                "the policy limits the age of evidence, and this evidence has no recordedAt"
            ] = None
            yield Finding("stale-observation")

    def note_transient_tools(self, comparisons: Sequence[Comparison]) -> None:
        newest = comparisons[-1]
        if len(comparisons) == 1 and not newest.observation.transient_tools:
            return
        current = {each.row["nameHash"] for each in newest.hashed}
        current -= set(map(self._digests.name, newest.observation.transient_tools))
        added = {
            f.name_hash for each in comparisons for f in each.findings if f.category == "tool-added"
        }
        if count := len(added - current):
            self.notes[
                f"{count} of the added tools came and went, or only an older session shows them"
            ] = None

    def _searched(self) -> Collection[str]:
        """The digests of the definitions that approval has searched for credentials."""
        lock = self._lock
        if not (self._options.trust_lock and lock and lock.digests.version == 2):
            return ()
        same_examples = lock.policy.allow_examples == self._wanted.allow_examples
        return {row["schemaHash"] for row in lock.rows} if same_examples else ()

    def _stated_time(self) -> int | None:
        return None if self._options.by_clock else self._manifest.evaluation_time

    def _mismatches(self, locked: Dimensions, observed: Dimensions) -> Iterator[Finding]:
        for key, category, old, new in zip(
            DIMENSION_KEYS, categories.MISMATCHES, locked, observed, strict=True
        ):
            if old != new or self._planned.dimensions.get(key, new) != new:
                yield Finding(category)

    def _broken_rules(self, observation: Observation, dimensions: Dimensions) -> Iterator[Finding]:
        # Until a change of rules is approved, both the old and the new ones hold.
        approved = self._approved.rules
        rules = [
            *approved.items(),
            *(r for r in self._wanted.rules.items() if approved.get(r[0]) != r[1]),
        ]
        if not rules:
            return
        names = [tool["name"] for tool in observation.tools]
        if dimensions.presentation_mode in _CODE_PRESENTATIONS or names == [RUN_CODE]:
            self.notes["rules cannot see the tools of a code presentation; remove them"] = None
            yield Finding("rule-violated")
            return
        in_sibling = self._sibling_test()
        for key, value in rules:
            if key == "subsetOf" and value not in self._manifest.locks:
                if (
                    self._lock is not None
                ):  # A new surface fails anyway, and its sibling may be new.
                    self.notes[f"subsetOf needs the lock of {value}; approve that one too"] = None
                    yield Finding("rule-violated", None, key)
                continue
            for tool in observation.tools:
                if not RULES[key].holds(value, tool, in_sibling):
                    self.notes[f"the rule {key} is broken"] = None
                    yield Finding("rule-violated", self._digests.name(tool["name"]), key)

    def _sibling_test(self) -> Callable[[str, Tool], bool]:
        locks, sibling_names = self._manifest.locks, cache(self._sibling_names)

        @cache
        def locked_names(surface_id: str) -> set[str]:
            return {row["nameHash"] for row in locks[surface_id].rows}

        def is_locked(surface_id: str, tool: Tool) -> bool:
            lock = locks.get(surface_id)
            name = lock and lock.digests.name(replace_all(tool["name"], lock.policy.normalize))
            return lock is not None and name in locked_names(surface_id)

        # A tool that both surfaces gained is drift on both, and approval checks the rule again.
        return lambda sibling, tool: (
            is_locked(sibling, tool)
            or (not is_locked(self._id, tool) and tool["name"] in sibling_names(sibling))
        )
