"""The table of drift categories, in the order in which they are listed.

A new category is a row here, and its name in the plan and report schemas.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

EXPLAIN = "pytest --surface-explain"


class Category(NamedTuple):
    name: str
    group: Literal["list", "text", "tool", "surface", "evidence", "fault"]
    next_step: str = ""  # If it is anything other than to review and approve.


class Finding(NamedTuple):
    """One difference or fault. It holds no tool text, so it is safe to print."""

    category: str
    name_hash: str | None = None  # Of the tool that it is about, if it is about one.
    rule: str | None = None  # The key of the rule that is broken.


_RECORD_AGAIN = "record the surface again, on the deployment under test"

TABLE = (
    Category("tool-added", "list"),
    Category("tool-removed", "list"),
    Category("toolset-changed", "list"),
    Category("order-changed", "list"),
    Category("instructions-changed", "text"),
    Category("prompts-changed", "text"),
    Category("resources-changed", "text"),
    Category("schema-changed", "tool"),
    Category("unlocked-fields", "tool"),
    Category("description-changed", "tool"),
    Category("schema-labels-changed", "tool"),
    Category("input-schema-changed", "tool"),
    Category("output-schema-changed", "tool"),
    Category("annotations-changed", "tool"),
    Category("other-fields-changed", "tool"),
    Category("parameter-order-changed", "tool"),
    Category(
        "missing-surface",
        "surface",
        "give it a source, or drop it with --surface-approve-only=missing-surface",
    ),
    Category("unexpected-surface", "surface"),
    Category("scope-mismatch", "surface"),
    Category("permission-mismatch", "surface"),
    Category("presentation-mismatch", "surface"),
    Category("policy-changed", "surface"),
    Category("approved-text-stale", "surface"),
    Category("revision-mismatch", "evidence", _RECORD_AGAIN),
    Category("stale-observation", "evidence", _RECORD_AGAIN),
    Category("future-observation", "evidence", _RECORD_AGAIN),
    Category("duplicate-tool", "fault", f"{EXPLAIN} shows which; give each tool its own name"),
    Category(
        "secret-material",
        "fault",
        f"{EXPLAIN} shows where; remove the credential, or if it is a harmless example, list the "
        "tool (or <instructions>) under allowExamples in the plan",
    ),
    Category(
        "rule-violated",
        "fault",
        f"{EXPLAIN} shows why; change the tools, or change the rule and approve",
    ),
    Category(
        "unstable-observation",
        "fault",
        "make the source show the same tools every time, or normalize what varies in the plan; "
        "for a harness log, start a new session",
    ),
    Category("source-failed", "fault", f"fix the source; {EXPLAIN} shows its output"),
    Category("invalid-observation", "fault", "fix the source so that it gives a list of tools"),
)


def _names(*groups: str) -> tuple[str, ...]:
    return tuple(row.name for row in TABLE if row.group in groups)


ALL = tuple(row.name for row in TABLE)
SURFACE = _names("surface")
EVIDENCE = _names("evidence")
FAULTS = _names("fault")
ABOUT_TOOLS = _names("list", "tool")
EXCUSED_BY_DEFAULT = _names("list", "text", "tool")
APPROVABLE = EXCUSED_BY_DEFAULT + SURFACE
MISMATCHES = ("scope-mismatch", "permission-mismatch", "presentation-mismatch")


def listing(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{category} {counts[category]}" for category in ALL if category in counts)
