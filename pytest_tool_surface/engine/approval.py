"""Approval: decided surface by surface in memory, and then written once."""

from collections import ChainMap, Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from pytest_tool_surface.core.compare import categories
from pytest_tool_surface.core.compare.categories import Finding, listing
from pytest_tool_surface.core.compare.diff import Diff
from pytest_tool_surface.core.compare.hosts import surface_warnings
from pytest_tool_surface.core.compare.judge import AGE, CheckOptions, judge
from pytest_tool_surface.core.compare.verdict import Verdict
from pytest_tool_surface.core.errors import SurfaceError
from pytest_tool_surface.core.formats import v1
from pytest_tool_surface.core.formats.definitions import can_be_written
from pytest_tool_surface.core.formats.lock_writer import describe_conversion, lock_document
from pytest_tool_surface.core.plan import planned_dimensions, planned_policy
from pytest_tool_surface.core.plurals import plural
from pytest_tool_surface.core.surface.agents import records_all, steady_agents
from pytest_tool_surface.core.surface.digests import short
from pytest_tool_surface.core.surface.disclosure import TextPool, with_text
from pytest_tool_surface.core.surface.model import SharedEntries, Surface, make_surface
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.engine import texts
from pytest_tool_surface.engine.results import Capture, Commit, Decision, Result
from pytest_tool_surface.engine.selection import Selection, matching_tools
from pytest_tool_surface.engine.surface_set import SurfaceSet, write_lock_file
from pytest_tool_surface.sources.agent.delegation import unfollowed

_UNSTABLE = Finding("unstable-observation")


class _Approved(NamedTuple):
    accepted: Verdict
    upgraded: Surface | None = None  # Its lock, if another surface makes the file change version.


class Approval:
    """The approval of one lock file."""

    def __init__(self, surfaces: SurfaceSet, selection: Selection) -> None:
        self._surfaces, self._selection = surfaces, selection
        self._old = surfaces.lock_file
        self._locks = dict(self._old.locks)
        self._approved: dict[str, _Approved] = {}
        self._known: dict[str, Surface] = {}  # Old locks, with the text that this run found.
        # As it would be written now, which is what a sibling's `subsetOf` must be held to.
        self.lock_file = replace(self._old, locks=self._locks)

    def withdraw(self, surface_id: str) -> None:
        """Forget what was decided about a surface, because it runs again or its test failed."""
        self._approved.pop(surface_id, None)
        if old := self._old.locks.get(surface_id):
            self._locks[surface_id] = old
        else:
            self._locks.pop(surface_id, None)

    def keep_text(self, result: Result) -> None:
        """The text is written for a surface that stays as it is too, such as one with an xfail."""
        old, new = result.diff.old, result.diff.new
        if old and new and not can_be_written(old):
            old = with_text(old, [TextPool([self._shared(new)])])
        if old:
            self._known[result.surface_id] = old

    def decide(
        self, result: Result, second: Capture | None, tools: Collection[str] | None
    ) -> Decision:
        """`tools` limits the approval to those name hashes, as the selection's patterns do."""
        verdict, diff, observation = result.verdict, result.diff, result.capture.observation
        if result.capture.error:
            return Decision(verdict, "the source gave nothing to approve")
        if tools is None and self._selection.tools is not None:
            tools = matching_tools(self._selection.tools, diff)
        accepted = (
            verdict if tools is None else replace(verdict, findings=diff.findings_about(tools))
        )
        if diff.old is None and accepted.findings:
            accepted = verdict
        if reason := self._selection.refusal(diff, accepted.categories, tools):
            return Decision(verdict, reason)
        if verdict.findings and not accepted.findings:
            return Decision(verdict, "the accepted tools do not cover any change here")
        if observation is None:
            return self._drop(result)
        if second and second.error:
            failed = verdict.plus([Finding(second.error.code)], second.error.message)
            return Decision(failed, "the second capture failed")
        return self._lock(result, observation, second, accepted, tools or ())

    def commit(self) -> Commit:
        """Raises `SurfaceError` if the lock file could not be written."""
        surfaces, accepted = self._surfaces, Counter[str]()
        for approved in self._approved.values():
            accepted.update(approved.accepted.categories)
        changed = [s for s in self._approved if self._locks.get(s) is not self._old.locks.get(s)]
        locks = self._final_locks()
        sourced = {
            surface_id for surface_id in self._approved if surfaces.planned(surface_id).source
        }
        document = lock_document(
            self._old, surfaces.new_digests, locks, sourced, readable=surfaces.commits_text
        )
        is_converted = surfaces.has_conflicts or (
            (surfaces.commits_text or self._old.is_readable) and document != self._old.document
        )
        remarks = []
        if changed or (is_converted and self._known):
            write_lock_file(surfaces, document)
            remarks = self._remarks(changed, locks) + describe_conversion(self._old, document)
        # The text comes second, so that a run killed between the two has lost no old text.
        try:
            remarks += self._settle_text(locks, is_written=bool(remarks))
        except SurfaceError as error:
            return Commit("; ".join(remarks) or "unchanged", dict(accepted), error.message)
        return Commit("; ".join(remarks) or "unchanged", dict(accepted))

    def _lock(
        self,
        result: Result,
        observation: Observation,
        second: Capture | None,
        accepted: Verdict,
        tools: Collection[str],
    ) -> Decision:
        verdict, surface_id, latest = result.verdict, result.surface_id, observation.latest
        upgraded = self._new_lock(result, latest)
        if second and second.observation:
            repeated = [agent.hashed(upgraded.digests.of) for agent in second.observation.agents]
            upgraded = replace(upgraded, agents=tuple(steady_agents(upgraded.agents, repeated)))
        held = None
        if not self._surfaces.commits_text or self._old.digests.covers_all:
            held = v1.in_own_version(self.lock_file, surface_id, upgraded, result.planned)
        lock, first = held or upgraded, verdict
        if result.lock and not verdict.findings and self._is_current(result, result.lock, lock):
            lock = result.lock
        else:
            first = self._recheck(result, lock, latest)[0]
        again = None
        if second and second.observation:
            again = self._recheck(result, lock, second.observation.latest)[0]
        skipped = set(verdict.name_hashes("tool-added")) - set(accepted.name_hashes("tool-added"))
        if decision := _refusal(result, observation, first, again, tools, skipped):
            return decision
        if lock.digests.covers_all and not self._old.digests.covers_all and self._bad_evidence:
            return Decision(
                verdict,
                "it needs a later version of the lock file, which could not show the bad evidence "
                f"of {', '.join(self._bad_evidence)}; record that again first",
            )
        reason = None
        if rest := verdict.findings - accepted.findings:
            old = result.diff.old
            diff = (
                self._recheck(result, old, latest)[1] if old and observation.parts else result.diff
            )
            if (merged := diff.apply(tools)) is None:
                return Decision(
                    verdict, "this change cannot be approved tool by tool; use --surface-approve"
                )
            lock, verdict = merged, replace(verdict, findings=rest)
            reason = f"the rest, after accepting {listing(accepted.categories)}"
        self._locks[surface_id] = lock
        self._approved[surface_id] = _Approved(
            accepted, None if self._old.digests.covers_all else upgraded
        )
        warnings = (*_warnings(lock, result.diff.old), *latest.notes) if accepted.findings else ()
        return Decision(verdict, reason, accepted, warnings)

    def _new_lock(self, result: Result, observation: Observation) -> Surface:
        planned, digests = result.planned, self._surfaces.new_digests
        old = (
            None if planned.source else v1.inherited(result.lock, by_clock=result.options.by_clock)
        )
        policy = planned_policy(old, planned, digests)
        if planned.source is None:
            policy = policy._replace(source=observation.source or {})
        dimensions = planned_dimensions(observation, planned)
        # What the check has already normalized and searched is used again, if it was done alike.
        seen, locked = result.diff.new, result.lock
        is_alike = (
            seen and seen.digests == digests and (locked or seen).policy == seen.policy == policy
        )
        return self._shared(
            make_surface(observation, digests, dimensions, policy, seen if is_alike else None)
        )

    def _is_current(self, result: Result, old: Surface, new: Surface) -> bool:
        """Whether a lock that conforms also records all that approving it again would."""
        # A limited approval accepts only what it names, and never brings a lock up to date.
        if old.digests != new.digests or (new.policy.source and not old.policy.source):
            return self._selection.is_limited
        if old.checked_protocol != new.checked_protocol or not records_all(old.agents, new.agents):
            return self._selection.is_limited
        sides = (old, new) if old.lists != new.lists else ()
        hashes = {frozenset(entry.row["schemaHash"] for entry in side.tools) for side in sides}
        # They differ if an ignored facet has changed.
        return len(hashes) < 2 and (old.late_tools or not new.late_tools)

    def _shared(self, surface: Surface) -> Surface:
        """With one copy of each definition, so that one that is approved keeps its layout."""
        return surface.map_tools(lambda tool: tool if tool.stored else self._entries.add(tool))

    @cached_property
    def _entries(self) -> SharedEntries:
        tools = (entry for lock in self._old.locks.values() for entry in lock.tools)
        return SharedEntries(entry for entry in tools if not entry.stored)

    def _recheck(self, result: Result, lock: Surface, seen: Observation) -> tuple[Verdict, Diff]:
        lock_file = replace(self._old, locks=ChainMap({result.surface_id: lock}, self._locks))
        return judge(lock_file, result.surface_id, result.planned, seen, result.options)

    def _drop(self, result: Result) -> Decision:
        plan, lock, verdict = self._surfaces.plan, result.lock, result.verdict
        if lock is None:
            return Decision(
                verdict, "there is nothing to approve; give the surface a source, or remove it"
            )
        unnamed = result.surface_id not in plan.surfaces and result.planned.source is None
        if self._selection.only is None and not (
            plan.observes and unnamed and lock.digests.covers_all
        ):
            return Decision(
                verdict,
                "it was not observed; to drop it, use --surface-approve-only=missing-surface",
            )
        del self._locks[result.surface_id]
        self._approved[result.surface_id] = _Approved(verdict)
        return Decision(verdict, None, verdict)

    def _final_locks(self) -> dict[str, Surface]:
        """With all the text that is known. If one needs a later version, all approved ones move."""
        is_upgrade = any(lock.digests.covers_all for lock in self._locks.values())
        locks = {}
        for surface_id, lock in self._locks.items():
            approved = self._approved.get(surface_id)
            if is_upgrade and approved and approved.upgraded:
                lock = approved.upgraded
            elif lock is self._old.locks.get(surface_id):
                lock = self._known.get(surface_id, lock)
            if self._surfaces.commits_text and not can_be_written(lock):
                lock = with_text(lock, texts.private_text(self._surfaces.path, surface_id, lock))
            locks[surface_id] = lock
        return locks

    def _remarks(self, changed: Collection[str], locks: dict[str, Surface]) -> list[str]:
        remarks = [f"{len(changed)} of {len(self._surfaces.surface_ids)} surfaces written"]
        if not changed:
            remarks = ["no surface changed"]
        if dropped := sorted(set(changed) - set(locks)):
            remarks.append(f"dropped {', '.join(dropped)}")
        if self._surfaces.has_conflicts:
            remarks.append("the merge conflicts are resolved")
        if v1.loses_age_limit(self._old.locks, locks):
            remarks.append(f"to keep {AGE}, set it in the plan")
        return remarks

    def _settle_text(self, locks: dict[str, Surface], *, is_written: bool) -> list[str]:
        """Keep the private copies of a private lock, or remove the files that moved into a lock."""
        if not self._surfaces.commits_text:
            for surface_id in self._approved.keys() & locks.keys():
                texts.save_private_text(locks[surface_id])
            return []
        taken = [
            path
            for surface_id, path in self._surfaces.text_files.items()
            if is_written and (surface_id not in locks or can_be_written(locks[surface_id]))
        ]
        if not taken:
            return []
        texts.remove_folder_files(taken)
        return [f"removed {plural(len(taken), 'file')} from the approvedText folder"]

    @cached_property
    def _bad_evidence(self) -> list[str]:
        """The stored observations that fail by the lock file's own time or revision."""
        verdicts = (
            judge(self._old, surface_id, planned, observations[-1], CheckOptions(0))[0]
            for surface_id, observations in self._old.observations.items()
            if (planned := self._surfaces.planned(surface_id)).source is None
        )
        return [v.surface_id for v in verdicts if v.categories.keys() & categories.EVIDENCE]


def _refusal(
    result: Result,
    observation: Observation,
    first: Verdict,
    second: Verdict | None,
    named: Collection[str],
    skipped: Collection[str],
) -> Decision | None:
    """`first` and `second` are the verdicts of the two captures against the new lock.

    `named` is the name hashes of the tools that the user accepted one by one, and `skipped` those
    of the new tools that were not accepted.
    """
    verdict, latest = result.verdict, observation.latest
    # A tool that stays out of the lock need not be in the sibling's lock yet.
    pending = {Finding("rule-violated", name, "subsetOf") for name in skipped}
    first = replace(first, findings=first.findings - pending)
    if verdict.findings and not latest.tools and not result.planned.allow_empty:
        return Decision(
            verdict, "the list is empty; if that is intended, set allowEmpty: true in the plan"
        )
    if first.findings:  # Approving and then checking must pass.
        reason = f"approval cannot fix {', '.join(first.categories)}"
        return Decision(verdict.plus(first.findings, *first.notes), reason)
    rerun_differed = _UNSTABLE in verdict.findings and not observation.unstable
    if rerun_differed or (second and second.findings - pending):
        reason = "two captures differ; look for a set, a time or a random value in the tools"
        return Decision(verdict.plus([_UNSTABLE]), reason)
    digests = result.surfaces.lock_file.digests_of(result.surface_id)
    locked = {entry.name_hash for entry in result.lock.tools} if result.lock else set()
    if transient := set(map(digests.name, latest.transient_tools)) - locked - set(named):
        return Decision(
            verdict,
            f"{len(transient)} of the tools in the newest session came and went; start a new "
            "session and approve that, or accept them with --surface-approve-tool=GLOB",
        )
    if delegating := unfollowed(result.surface_id, latest, result.surfaces.plan):
        return Decision(
            verdict,
            f"no surface follows {len(delegating)} of its tools that delegate to another agent; "
            "--surface-explain prints the surfaces to add, or list the tools under unfollowed",
        )
    return None


def _warnings(lock: Surface, old: Surface | None) -> Iterator[str]:
    """What a host or a provider would not take, with tools given by their name digests."""
    for warning in surface_warnings(lock, old):
        digests = {short(lock.digests.name(name)) for name, _ in warning.places}
        tools = f" ({len(digests)} of the tools, such as {min(digests)})" if digests else ""
        yield warning.message + tools
