"""The kinds of drift, in the order in which they are listed."""

from collections.abc import Mapping

LIST = ("tool-added", "tool-removed", "order-changed", "instructions-changed")
TOOL = (
    "schema-changed",
    "unlocked-fields",
    "description-changed",
    "schema-labels-changed",
    "input-schema-changed",
    "output-schema-changed",
    "annotations-changed",
    "other-fields-changed",
    "parameter-order-changed",
)
MISMATCHES = ("scope-mismatch", "permission-mismatch", "presentation-mismatch")
SURFACE = ("missing-surface", "unexpected-surface", *MISMATCHES, "policy-changed")
EVIDENCE = ("revision-mismatch", "stale-observation", "future-observation")
FAULTS = (
    "duplicate-tool",
    "secret-material",
    "rule-violated",
    "unstable-observation",
    "source-failed",
    "invalid-observation",
)

ALL = LIST + TOOL + SURFACE + EVIDENCE + FAULTS
APPROVABLE = LIST + TOOL + SURFACE
EXCUSED_BY_DEFAULT = LIST + TOOL


def listing(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{category} {counts[category]}" for category in ALL if category in counts)
