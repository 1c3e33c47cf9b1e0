"""The reasons for which approval refuses a surface."""

from collections.abc import Collection
from dataclasses import replace

from pytest_tool_surface.core.compare import categories
from pytest_tool_surface.core.compare.categories import Finding
from pytest_tool_surface.core.compare.judge import judge
from pytest_tool_surface.core.compare.verdict import CheckOptions, Verdict
from pytest_tool_surface.engine.results import Decision, Result
from pytest_tool_surface.engine.surface_set import SurfaceSet
from pytest_tool_surface.sources.agent.delegation import unfollowed

_UNSTABLE = Finding("unstable-observation")


def refusal(
    result: Result,
    first: Verdict,
    second: Verdict | None,
    named: Collection[str],
    skipped: Collection[str],
) -> Decision | None:
    """`first` and `second` are the verdicts of the two captures against the new lock.

    `named` is the name hashes of the tools that the user accepted one by one, and `skipped` those
    of the new tools that were not accepted.
    """
    verdict, newest = result.verdict, result.comparisons[-1].observation
    # A tool that stays out of the lock need not be in the sibling's lock yet.
    pending = {Finding("rule-violated", name, "subsetOf") for name in skipped}
    first = replace(first, findings=first.findings - pending)
    if verdict.findings and not newest.tools and not result.planned.allow_empty:
        return Decision(
            verdict, "the list is empty; if that is intended, set allowEmpty: true in the plan"
        )
    if first.findings:  # Approving and then checking must pass.
        reason = f"approval cannot fix {', '.join(first.categories)}"
        return Decision(verdict.plus(first.findings, *first.notes), reason)
    rerun = _UNSTABLE in verdict.findings and not any(
        _UNSTABLE in each.findings for each in result.comparisons
    )
    if rerun or (second and second.findings - pending):
        reason = "two captures differ; look for a set, a time or a random value in the tools"
        return Decision(verdict.plus([_UNSTABLE]), reason)
    digests = result.surfaces.manifest.digests_of(result.surface_id)
    locked = {row["nameHash"] for row in result.lock.rows} if result.lock else set()
    if transient := set(map(digests.name, newest.transient_tools)) - locked - set(named):
        return Decision(
            verdict,
            f"{len(transient)} of the tools in the newest log segment came and went; start a new "
            "session and approve that, or accept them with --surface-approve-tool=GLOB",
        )
    if delegating := unfollowed(result.surface_id, newest.tools, result.surfaces.plan):
        return Decision(
            verdict,
            f"no surface follows {len(delegating)} of its tools that delegate to another agent; "
            "--surface-explain prints the surfaces to add, or list the tools under unfollowed",
        )
    return None


def bad_evidence(surfaces: SurfaceSet) -> list[str]:
    """Stored observations that fail by a version 1 manifest's own time or revision."""
    manifest = surfaces.manifest
    verdicts = (
        judge(manifest, surface_id, planned, observations, CheckOptions(0)).verdict
        for surface_id, observations in manifest.observations.items()
        if (planned := surfaces.planned(surface_id)).source is None
    )
    return [each.surface_id for each in verdicts if each.categories.keys() & categories.EVIDENCE]
