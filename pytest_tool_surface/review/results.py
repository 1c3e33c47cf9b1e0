"""The review of a pytest run, made from its frozen results."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pytest_tool_surface.core.compare import categories
from pytest_tool_surface.core.compare.diff import Diff, compare
from pytest_tool_surface.core.compare.rules import can_write
from pytest_tool_surface.core.impact.assessor import Assessor
from pytest_tool_surface.core.impact.change import Change, surface_change
from pytest_tool_surface.core.impact.policy import policy_changes, policy_settings
from pytest_tool_surface.core.surface.digests import short
from pytest_tool_surface.core.surface.disclosure import TextPool, secret_texts, with_text
from pytest_tool_surface.core.surface.model import Surface
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.core.surface.secrets import holds_secret, mask_credentials, secret_paths
from pytest_tool_surface.engine.results import Decision, Result
from pytest_tool_surface.review.edits import spell
from pytest_tool_surface.review.model import Note, Problem, Status, SurfaceReview
from pytest_tool_surface.review.surfaces import (
    Key,
    find_renamed_surfaces,
    stale_text,
    surface_review,
    tool_changes,
)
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
    "approved-text-stale": "The lock file has to be written again",
}
_NEXT_STEPS = {
    row.name: row.next_step for row in categories.TABLE if categories.EXPLAIN not in row.next_step
}

_SAYS_IT_WRITES = ": its annotations say that it can write, which readOnlyTools does not override"
_HAS_NO_HINT = ": if it only reads, give it readOnlyHint or list it under readOnlyTools"


def review_results(
    checked: Mapping[Key, tuple[Result, Decision | None]], assessor: Assessor
) -> list[SurfaceReview]:
    diffs = {key: result.diff for key, (result, _) in checked.items()}
    # A sibling often still shows the old text.
    siblings = TextPool(diff.new for diff in diffs.values() if diff.new)
    removed, added = {}, {}
    for key, (result, _) in checked.items():
        diff, found = result.diff, result.verdict.categories
        if found and diff.old and not diff.old.has_text:
            old = with_text(diff.old, [siblings])
            diff = diffs[key] = compare(old, diff.new, diff.extent)
        if diff.old and "missing-surface" in found:
            removed[key] = diff.old
        elif diff.new and diff.new.has_text and "unexpected-surface" in found:
            added[key] = diff.new
    renames = find_renamed_surfaces(removed, added)
    new_ids = {old_key: key[1] for key, old_key in renames.items()}
    reviews = []
    for key, (result, decision) in checked.items():
        diff = diffs[key]
        if key in renames:
            diff = Diff(removed[renames[key]], added[key])
            changes = _renamed(renames[key][1], removed[renames[key]], added[key], assessor)
        else:
            changes = assessor.run_changes(diff)
        review = _review(key, result, decision, diff, changes)
        if key in new_ids:
            review = replace(review, problems=(), remark=f"renamed to {new_ids[key]}")
        reviews.append(review)
    return reviews


def _review(
    key: Key, result: Result, decision: Decision | None, diff: Diff, changes: Sequence[Change]
) -> SurfaceReview:
    verdict, observation = result.verdict, result.capture.observation
    if decision:
        verdict = verdict.plus(decision.verdict.findings, *decision.verdict.notes)
    review = surface_review(key, _status(result, decision), diff.old, diff.new, changes)
    problems, notes = list[Problem](), list(review.notes)
    if diff.new and observation:
        problems += _specific_problems(result, diff.new, observation)
        notes += _notes(result, diff.new, observation, changes)
    explained = {category for change in changes for category in change.categories}
    explained.update(problem.category for problem in problems)
    for category in verdict.categories.keys() - explained:
        details = tuple(filter(None, [*verdict.notes, _NEXT_STEPS.get(category)]))
        problems.append(Problem(category, _HEADLINES.get(category, category), None, details))
    remark = result.xfail.why if result.xfail else ""
    if decision and decision.refusal:
        remark = f"not approved: {decision.refusal}"
    return replace(
        review,
        problems=sorted(problems, key=lambda problem: categories.ALL.index(problem.category)),
        notes=notes,
        categories=verdict.categories,
        remark=remark,
        is_host_server=result.surface_id in result.surfaces.discovered.servers,
    )


def _status(result: Result, decision: Decision | None) -> Status:
    verdict = decision.verdict if decision else result.verdict
    if decision and decision.accepted and decision.accepted.findings:
        return "partly approved" if decision.refusal else "approved"
    if not verdict.findings:
        return "failed" if decision and decision.refusal else "unchanged"
    return "changed" if verdict.outcome == "drift" else "failed"


def _renamed(old_id: str, old: Surface, new: Surface, assessor: Assessor) -> list[Change]:
    names = {entry.name_hash: entry.label for entry in (*old.tools, *new.tools)}
    text = f"The surface was renamed from `{old_id}`."
    return [
        surface_change("unexpected-surface", "cosmetic", text, old_id),
        *policy_changes(
            policy_settings(old, names), policy_settings(new, names), ("policy-changed",)
        ),
        *tool_changes(old, new.with_digests(old.digests), assessor),
    ]


def _specific_problems(result: Result, surface: Surface, seen: Observation) -> Iterator[Problem]:
    faults = [found for found in result.verdict.findings if found.category in categories.FAULTS]
    labels = {entry.name_hash: entry.label for entry in surface.tools} if faults else {}
    writers = (tool for tool in seen.tools if can_write(tool, ["*"])) if faults else ()
    hinted = {surface.digests.name(tool["name"]) for tool in writers}
    for category, name_hash, rule in sorted(faults, key=repr):
        if name_hash and category in ("duplicate-tool", "rule-violated"):
            headline = f"breaks the rule {rule}" if rule else "is listed twice"
            if rule == "readOnly":
                headline += _SAYS_IT_WRITES if name_hash in hinted else _HAS_NO_HINT
            yield Problem(category, headline, labels.get(name_hash) or f"#{short(name_hash)}")
    if "secret-material" in result.verdict.categories:
        yield from _credentials(result.verdict.name_hashes("secret-material"), surface, seen)
    path = result.surfaces.stale_files.get(result.surface_id)
    if path and "approved-text-stale" in result.verdict.categories:
        yield stale_text(f"{path.parent.name}/{path.name}")


def _credentials(names: Sequence[str], surface: Surface, seen: Observation) -> Iterator[Problem]:
    """Where each is, in the text as it was before `normalize`."""
    for tool in seen.tools:
        if (name_hash := surface.digests.name(tool["name"])) in names and holds_secret(tool):
            name = f"#{short(name_hash)}" if holds_secret(tool["name"]) else tool["name"]
            places = ", ".join(spell(path) or "a key" for path in secret_paths(tool))
            yield Problem("secret-material", f"holds a credential (not shown) at {places}", name)
    for key in secret_texts(seen.texts, surface.policy.allow_examples, surface.digests):
        if key == "instructions":
            lines = enumerate((seen.instructions or "").split("\n"), 1)
            places = "".join(f", on line {number}" for number, line in lines if holds_secret(line))
        else:
            paths = secret_paths(list(seen.texts[key]))
            places = "".join(f", at {spell((key, *path))}" for path in paths)
        yield Problem("secret-material", f"The {key} hold a credential (not shown){places}")


def _notes(
    result: Result, surface: Surface, seen: Observation, changes: Sequence[Change]
) -> Iterator[Note]:
    noise = defaultdict(list)
    for change in changes:
        keys = [key for key in change.normalized_by if not surface.policy.normalize.get(key)]
        if keys and change.tool:
            noise[", ".join(f"{key}: true" for key in keys)].append(change.tool)
    for options, names in noise.items():
        text = "To stop such differences from failing, add this line to the plan and approve."
        yield Note(text, tuple(names), f"normalize: {{{options}}}\n")
    added = {change.tool for change in changes if change.kind == "added"}
    if transient := tuple(name for name in seen.transient_tools if name in added):
        yield Note("These tools came and went, or only an older session shows them.", transient)
    yield from map(Note, seen.notes)
    shown = replace(seen, tools=tuple(surface.definitions), toolsets=())
    if entries := plan_entries(result.surface_id, shown, result.surfaces.plan):
        text = "Add these under `surfaces` in the plan, to lock the agents that it delegates to."
        yield Note(text, (), mask_credentials(entries))
