"""Approval: decided surface by surface in memory, and then written once."""

from collections import ChainMap, Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from pytest_tool_surface.core.compare.categories import Finding, listing
from pytest_tool_surface.core.compare.diff import identity
from pytest_tool_surface.core.compare.judge import Judgement, judge
from pytest_tool_surface.core.compare.verdict import Comparison, Verdict
from pytest_tool_surface.core.errors import SurfaceError
from pytest_tool_surface.core.impact.provider_limits import provider_warnings
from pytest_tool_surface.core.locking import merge_locks
from pytest_tool_surface.core.plan import Lock, Manifest
from pytest_tool_surface.core.surface.digests import short
from pytest_tool_surface.core.surface.observation import Observation, Tool
from pytest_tool_surface.engine import refusals
from pytest_tool_surface.engine.candidate import AGE, candidate_lock, v2_lock
from pytest_tool_surface.engine.lock_file import write_lock_file
from pytest_tool_surface.engine.results import Capture, Commit, Decision, Result
from pytest_tool_surface.engine.selection import Selection, findings_about, matching_tools
from pytest_tool_surface.engine.surface_set import SurfaceSet
from pytest_tool_surface.engine.texts import Texts, assemble_text, matches_lock


class _Approved(NamedTuple):
    accepted: Verdict
    text: Observation | None  # None drops the surface.
    result: Result | None = None  # Kept only while the manifest may have to move to version 2.


class Approval:
    """The approval of one manifest."""

    def __init__(self, surfaces: SurfaceSet, texts: Texts, selection: Selection) -> None:
        self._surfaces, self._texts, self._selection = surfaces, texts, selection
        self._locks = dict(surfaces.manifest.locks)
        self._approved: dict[str, _Approved] = {}
        self._repaired: dict[str, Observation] = {}
        self._tools: dict[object, Tool] = {}
        # As it would be written now, which is what a sibling's `subsetOf` must be held to.
        self.manifest: Manifest = replace(surfaces.manifest, locks=self._locks)

    def decide(
        self, result: Result, second: Capture | None, tools: Collection[str] | None
    ) -> Decision:
        """`tools` limits the approval to those name hashes, as the selection's patterns do."""
        verdict = result.verdict
        if result.capture.error:
            return Decision(verdict, "the source gave nothing to approve")
        if tools is None and self._selection.tools is not None:
            tools = matching_tools(self._selection.tools, result, self._old_texts(result))
        accepted = verdict if tools is None else findings_about(result, tools)
        if reason := self._selection.refusal(result, accepted.categories):
            return Decision(verdict, reason)
        if verdict.findings and not accepted.findings:
            return Decision(verdict, "the accepted tools do not cover any change here")
        if not result.comparisons:
            return self._drop(result)
        if second and second.error:
            failed = verdict.plus([Finding(second.error.code)], second.error.message)
            return Decision(failed, "the second capture failed")
        return self._lock(result, second, accepted, tools or ())

    def repair_text(self, result: Result) -> bool:
        """Rewrite the text of a lock that stays as it is, if all of that text is at hand."""
        lock = result.lock
        seen = [each.normalized for each in result.comparisons]
        text = assemble_text(lock, [*self._old_texts(result), *seen]) if lock else None
        if (
            not (lock and text and matches_lock(text, lock))
            or "secret-material" in result.verdict.categories
        ):
            return False
        self._repaired[result.surface_id] = text
        return True

    def withdraw(self, surface_id: str) -> None:
        self._approved.pop(surface_id, None)
        if old := self._surfaces.manifest.locks.get(surface_id):
            self._locks[surface_id] = old
        else:
            self._locks.pop(surface_id, None)

    def commit(self) -> Commit:
        """Raises `SurfaceError` if the lock file could not be written."""
        summary, accepted = self._write_locks(), Counter[str]()
        for approved in self._approved.values():
            accepted.update(approved.accepted.categories)
        # The text comes second, so that a run killed between the two has lost no old text.
        try:
            if self._write_texts() and self._texts.is_committed:
                summary = summary or "approved text updated"
        except SurfaceError as error:
            return Commit(summary or "unchanged", dict(accepted), error.message)
        return Commit(summary or "unchanged", dict(accepted))

    def _lock(
        self, result: Result, second: Capture | None, accepted: Verdict, tools: Collection[str]
    ) -> Decision:
        verdict, upgrade = result.verdict, not self._selection.is_limited
        lock = candidate_lock(result, len(self._locks), upgrade=upgrade)
        if lock is result.lock and not verdict.findings:
            first = Judgement(verdict, result.policy, result.comparisons)
        else:
            first = self._recheck(result, lock, [result.comparisons[-1].observation])
        again = self._recheck(result, lock, second.observations[-1:]).verdict if second else None
        skipped = set(verdict.name_hashes("tool-added")) - set(accepted.name_hashes("tool-added"))
        if decision := refusals.refusal(result, first.verdict, again, tools, skipped):
            return decision
        if lock.digests.version > self.manifest.version and self._bad_evidence:
            return Decision(
                verdict,
                "it needs version 2, which could not show the bad evidence of "
                f"{', '.join(self._bad_evidence)}; record that again first",
            )
        text, reason = self._shared_text(first.comparisons[-1]), None
        if rest := verdict.findings - accepted.findings:
            merged = result.lock and merge_locks(result.lock, lock, tools)
            if merged is None:
                return Decision(
                    verdict, "this change cannot be approved tool by tool; use --surface-approve"
                )
            lock, text = merged, assemble_text(merged, [*self._old_texts(result), text])
            verdict = replace(verdict, findings=rest)
            reason = f"the rest, after accepting {listing(accepted.categories)}"
        self._locks[result.surface_id] = lock
        kept = result if self.manifest.version == 1 else None
        self._approved[result.surface_id] = _Approved(accepted, text, kept)
        return Decision(
            verdict, reason, accepted, _warnings(lock, text) if accepted.findings else ()
        )

    def _shared_text(self, comparison: Comparison) -> Observation:
        """All text is held until the commit, so surfaces share one copy of each definition."""
        if self.manifest.version == 1:  # Its digests do not cover a whole definition.
            return comparison.normalized
        tools = (self._tools.setdefault(identity(row), tool) for tool, row, _ in comparison.hashed)
        return replace(comparison.normalized, tools=tuple(tools))

    def _recheck(
        self, result: Result, lock: Lock, observations: Sequence[Observation]
    ) -> Judgement:
        manifest = replace(self.manifest, locks=ChainMap({result.surface_id: lock}, self._locks))
        return judge(manifest, result.surface_id, result.planned, observations, result.options)

    def _old_texts(self, result: Result) -> list[Observation]:
        return list(self._texts.candidates(result.surface_id, result.lock)) if result.lock else []

    def _drop(self, result: Result) -> Decision:
        plan, lock, verdict = self._surfaces.plan, result.lock, result.verdict
        if lock is None:
            return Decision(
                verdict, "there is nothing to approve; give the surface a source, or remove it"
            )
        unnamed = result.surface_id not in plan.surfaces and result.planned.source is None
        if self._selection.only is None and not (
            plan.observes and unnamed and lock.digests.version == 2
        ):
            return Decision(
                verdict,
                "it was not observed; to drop it, use --surface-approve-only=missing-surface",
            )
        del self._locks[result.surface_id]
        self._approved[result.surface_id] = _Approved(verdict, None)
        return Decision(verdict, None, verdict)

    def _write_locks(self) -> str | None:
        surfaces, old = self._surfaces, self._surfaces.manifest
        changed = [
            each for each in self._approved if self._locks.get(each) is not old.locks.get(each)
        ]
        if not changed:
            return None
        summary = f"{len(changed)} of {len(surfaces.surface_ids)} surfaces written"
        if dropped := sorted(set(changed) - set(self._locks)):
            summary += f"; dropped {', '.join(dropped)}"
        if old.version == 1 and any(lock.digests.version == 2 for lock in self._locks.values()):
            summary += "; now version 2"
            for surface_id, approved in self._approved.items():
                if approved.result:  # The others keep their version 1 rows and policy.
                    self._locks[surface_id] = v2_lock(approved.result)
        if any(map(self._loses_age, changed)):
            summary += f"; to keep {AGE}, set it in the plan"
        sourced = {each for each in self._approved if surfaces.planned(each).source}
        write_lock_file(surfaces, self._locks, sourced)
        return summary

    def _write_texts(self) -> int:
        written = sum(
            self._texts.save(each, self._locks[each], text) for each, text in self._repaired.items()
        )
        for surface_id, (accepted, text, _) in self._approved.items():
            if text:
                reordered = "parameter-order-changed" in accepted.categories
                written += self._texts.save(
                    surface_id, self._locks[surface_id], text, force=reordered
                )
        return written + (
            self._texts.remove_others(self._locks, self._surfaces.manifest.locks)
            if self._approved
            else 0
        )

    def _loses_age(self, surface_id: str) -> bool:
        old, new = self._surfaces.manifest.locks.get(surface_id), self._locks.get(surface_id)
        was_limited = old is not None and old.digests.version == 1 and AGE in old.policy.settings
        return was_limited and new is not None and AGE not in new.policy.settings

    @cached_property
    def _bad_evidence(self) -> list[str]:
        return refusals.bad_evidence(self._surfaces)


def _warnings(lock: Lock, text: Observation) -> tuple[str, ...]:
    """What would make a provider reject a request, with tools given by their name digests."""
    tools: dict[str, dict[str, None]] = {}
    for toolset in text.lists:
        for warning in provider_warnings([text.tools[index] for index in toolset]):
            names = tools.setdefault(warning.message, {})
            if warning.tool_name:
                names[short(lock.digests.name(warning.tool_name))] = None
    return tuple(
        message + (f" ({len(names)} of the tools, such as {min(names)})" if names else "")
        for message, names in tools.items()
    )
