"""The review of a pytest run, made from its frozen results."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pytest_tool_surface.core.changes.locks import compare_sides, find_renamed_surfaces
from pytest_tool_surface.core.changes.model import Change, surface_change
from pytest_tool_surface.core.changes.policy import policy_changes, policy_settings
from pytest_tool_surface.core.changes.sides import Size, TextPool
from pytest_tool_surface.core.compare import categories
from pytest_tool_surface.core.compare.faults import secret_extras
from pytest_tool_surface.core.compare.verdict import Comparison
from pytest_tool_surface.core.surface.digests import short
from pytest_tool_surface.core.surface.secrets import holds_secret, secret_paths
from pytest_tool_surface.engine.changes import ChangeFinder, Drift, observed_side
from pytest_tool_surface.engine.results import Decision, Result
from pytest_tool_surface.engine.texts import Texts
from pytest_tool_surface.review import notices
from pytest_tool_surface.review.edits import spell
from pytest_tool_surface.review.model import Note, Problem, Status, SurfaceReview
from pytest_tool_surface.sources.agent.delegation import plan_entries

_HEADLINES = {
    "source-failed": "The source failed",
    "invalid-observation": "The source gave no usable list of tools",
    "unstable-observation": "The source does not show the same tools every time",
    "missing-surface": "The surface is locked, but was not observed",
    "unexpected-surface": "The surface has no lock",
    "rule-violated": "A rule is broken",
    "revision-mismatch": "The evidence is of another revision",
    "stale-observation": "The evidence is too old",
    "future-observation": "The evidence is dated in the future",
}
_NEXT_STEPS = {
    each.name: each.next_step
    for each in categories.TABLE
    if categories.EXPLAIN not in each.next_step
}


class Checked(NamedTuple):
    manifest: str  # As it is shown.
    result: Result
    decision: Decision | None = None


def review_results(checked: Sequence[Checked], finder: ChangeFinder) -> list[SurfaceReview]:
    """It reads the old text, so it has to run before an approval replaces that."""
    others = TextPool(seen.normalized for each in checked for seen in each.result.comparisons)
    drifts = {
        (each.manifest, each.result.surface_id): _drift(each.result, finder, others)
        for each in checked
    }
    renames = _renames(checked, drifts)
    for key, old_key in renames.items():
        drifts[key] = _renamed(old_key[1], drifts[old_key], drifts[key], finder)
    new_ids = {old_key: key[1] for key, old_key in renames.items()}
    reviews = []
    for each, (key, drift) in zip(checked, drifts.items(), strict=True):
        review = review_result(each, drift)
        if key in new_ids:
            review = replace(review, problems=(), remark=f"renamed to {new_ids[key]}")
        reviews.append(review)
    return reviews


def review_result(checked: Checked, drift: Drift) -> SurfaceReview:
    manifest, result, decision = checked
    verdict = (
        result.verdict.plus(decision.verdict.findings, *decision.verdict.notes)
        if decision
        else result.verdict
    )
    problems = list(_specific_problems(result, drift))
    explained = {category for each in drift.changes for category in each.categories}
    explained.update(each.category for each in problems)
    if result.comparisons:  # Drift that is not shown is in a tool that holds a credential.
        explained.update(categories.EXCUSED_BY_DEFAULT, ["unexpected-surface"])
    for category in verdict.categories.keys() - explained:
        details = tuple(filter(None, [*verdict.notes, _NEXT_STEPS.get(category)]))
        problems.append(Problem(category, _HEADLINES.get(category, category), None, details))
    remark = result.xfail.why if result.xfail else ""
    if decision and decision.refusal:
        remark = f"not approved: {decision.refusal}"
    return SurfaceReview(
        manifest,
        result.surface_id,
        _status(result, decision),
        drift.changes,
        sorted(problems, key=lambda each: categories.ALL.index(each.category)),
        list(_notes(result, drift)),
        [drift.new.name(row["nameHash"]) for row in drift.new.lock.rows] if drift.new else (),
        (drift.old.size if drift.old else Size(), drift.new.size if drift.new else Size()),
        verdict.categories,
        remark,
        result.surface_id in result.surfaces.discovered.servers,
    )


def _drift(result: Result, finder: ChangeFinder, others: TextPool) -> Drift:
    if result.verdict.findings:
        return finder.find(result, others)
    return Drift(None, observed_side(result, result.comparisons[-1]))


def _status(result: Result, decision: Decision | None) -> Status:
    verdict = decision.verdict if decision else result.verdict
    if decision and decision.accepted and decision.accepted.findings:
        return "partly approved" if decision.refusal else "approved"
    if not verdict.findings:
        return "failed" if decision and decision.refusal else "unchanged"
    return "changed" if verdict.outcome == "drift" else "failed"


def _renames(
    checked: Sequence[Checked], drifts: dict[tuple[str, str], Drift]
) -> dict[tuple[str, str], tuple[str, str]]:
    removed, added = {}, {}
    for each, (key, drift) in zip(checked, drifts.items(), strict=True):
        found = each.result.verdict.categories
        if drift.old and "missing-surface" in found:
            removed[key] = drift.old
        elif drift.new and drift.new.is_complete and "unexpected-surface" in found:
            added[key] = drift.new
    return find_renamed_surfaces(removed, added)


def _renamed(old_id: str, gone: Drift, came: Drift, finder: ChangeFinder) -> Drift:
    old, new = gone.old, came.new
    assert old and new
    new = new.rehashed(old.lock.digests)
    was, now = (policy_settings(each, each.lock.policy, new.names) for each in (old, new))
    changes: list[Change] = [
        surface_change(
            "unexpected-surface", "cosmetic", f"The surface was renamed from `{old_id}`.", old_id
        ),
        *policy_changes(was, now, ("policy-changed",)),
        *compare_sides(old, new, finder.assessor),
    ]
    return Drift(old, new, tuple(changes))


def _specific_problems(result: Result, drift: Drift) -> Iterator[Problem]:
    for seen in result.comparisons:
        faults = [each for each in seen.findings if each.category in categories.FAULTS]
        if not faults:
            continue
        side = observed_side(result, seen)
        for category, name_hash, rule in sorted(faults, key=repr):
            if name_hash and category in ("duplicate-tool", "rule-violated"):
                headline = f"breaks the rule {rule}" if rule else "is listed twice"
                yield Problem(category, headline, side.name(name_hash))
        yield from _credentials(result, seen)
    if result.lock and drift.old and "approved-text-stale" in result.verdict.categories:
        texts = Texts(result.surfaces.path, result.surfaces.plan.approved_text)
        path, text = texts.committed_path(result.surface_id), texts.committed(result.surface_id)
        yield notices.stale_text(f"{path.parent.name}/{path.name}", text, result.lock, drift.old)


def _credentials(result: Result, seen: Comparison) -> Iterator[Problem]:
    """Where each is, in the text as it was before `normalize`."""
    found = {each.name_hash for each in seen.findings if each.category == "secret-material"}
    digests, text = result.surfaces.manifest.digests_of(result.surface_id), seen.observation
    for tool in text.tools if found else ():
        if (name_hash := digests.name(tool["name"])) in found:
            name = f"#{short(name_hash)}" if holds_secret(tool["name"]) else tool["name"]
            places = ", ".join(spell(path) or "a key" for path in secret_paths(tool))
            yield Problem("secret-material", f"holds a credential (not shown) at {places}", name)
    for key in secret_extras(text, result.policy.allow_examples, digests) if None in found else ():
        if key == "instructions":
            lines = enumerate((text.instructions or "").split("\n"), 1)
            places = "".join(f", on line {number}" for number, line in lines if holds_secret(line))
        else:
            places = "".join(
                f", at {spell((key, *at))}" for at in secret_paths(list(text.extras[key]))
            )
        yield Problem("secret-material", f"The {key} hold a credential (not shown){places}")


def _notes(result: Result, drift: Drift) -> Iterator[Note]:
    if drift.new is None:
        return
    yield from notices.provider_notes(drift.new)
    yield from _normalize_notes(result, drift)
    yield from _transient_notes(result, drift)
    shown = [each.tool for each in drift.new.tools if each]
    if entries := plan_entries(result.surface_id, shown, result.surfaces.plan):
        text = "Add these under `surfaces` in the plan, to lock the agents that it delegates to."
        yield Note(text, (), notices.mask_credentials(entries))


def _normalize_notes(result: Result, drift: Drift) -> Iterator[Note]:
    tools = defaultdict(list)
    for change in drift.changes:
        keys = [key for key in change.normalized_by if not result.policy.normalize.get(key)]
        if keys and change.tool:
            tools[", ".join(f"{key}: true" for key in keys)].append(change.tool)
    for options, names in tools.items():
        text = "To stop such differences from failing, add this line to the plan and approve."
        yield Note(text, tuple(names), f"normalize: {{{options}}}\n")


def _transient_notes(result: Result, drift: Drift) -> Iterator[Note]:
    assert drift.new
    transient = {name for seen in result.comparisons for name in seen.observation.transient_tools}
    current = set(drift.new.names.values()) - transient
    added = (each for each in drift.changes if each.kind == "added" and "name" in (each.new or ()))
    if names := tuple(each.tool for each in added if each.tool and each.tool not in current):
        text = "These tools came and went, or only an older session shows them."
        yield Note(text, names)
