"""A failure that reads at a glance."""

from pytest_tool_surface.core import categories
from pytest_tool_surface.core.digests import short
from pytest_tool_surface.core.verdict import Verdict

_SHOWN_DIGESTS = 4
_EXPLAIN = "pytest --surface-explain"
_NEXT_STEPS = {
    "source-failed": f"mend the source; {_EXPLAIN} shows what it said",
    "invalid-observation": "mend the observation",
    "secret-material": f"{_EXPLAIN} shows where; remove the credential, or if it is a harmless "
    "example, list the tool (or <instructions>) under allowExamples in the plan",
    "duplicate-tool": f"{_EXPLAIN} shows which; give each tool its own name",
    "rule-violated": f"{_EXPLAIN} shows which tool; remove it, or change the rule and approve",
    "unstable-observation": "make the source show one definition of each tool",
    **dict.fromkeys(categories.EVIDENCE, "record the surface again, on the deployment under test"),
    "missing-surface": "observe it, or drop it with --surface-approve-only=missing-surface",
}


def headline(verdict: Verdict) -> str:
    return f"surface {verdict.outcome}: {categories.listing(verdict.categories)}"


def failure(verdict: Verdict, remark: str | None) -> str:
    """`remark` is from an xfail or an approval, and takes the place of the usual next step."""
    lines = [headline(verdict), *verdict.notes]
    sides = [
        f"{side} {short(digest)} ({count} tool{'s' * (count != 1)})"
        for side, digest, count in (
            ("lock", verdict.lock_hash, verdict.expected_count),
            ("observed", verdict.observation_hash, verdict.observed_count),
        )
        if digest
    ]
    lines += [", ".join(sides)] if sides else []
    for category in verdict.categories:
        if hashes := verdict.name_hashes(category):
            more = " ..." if len(hashes) > _SHOWN_DIGESTS else ""
            lines.append(f"{category}: {' '.join(map(short, hashes[:_SHOWN_DIGESTS]))}{more}")
    steps = [step for category, step in _NEXT_STEPS.items() if category in verdict.findings]
    steps.append(f"{_EXPLAIN} to review, then --surface-approve to accept")
    if remark is None or verdict.outcome == "fault":
        lines.append(f"next: {steps[0]}")
    return "\n  ".join([*lines, *([remark] if remark else [])])
