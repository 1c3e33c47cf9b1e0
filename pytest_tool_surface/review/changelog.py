"""A review as short release notes. They are for a server's users, so they leave the plan out."""

from collections import defaultdict

from pytest_tool_surface.core.impact.change import Change
from pytest_tool_surface.core.impact.model import Reason
from pytest_tool_surface.core.impact.prose import BRINGS_TEXT
from pytest_tool_surface.review import markdown
from pytest_tool_surface.review.model import Review

_SECTIONS = ("Breaking", "Added", "Changed", "Removed")
_SENTENCES = 3


def render(review: Review) -> str:
    changes = [change for change, _ in review.changes if change.tool]
    # By section and tool. A tool that changed in several surfaces has one line.
    said = {name: defaultdict[str, dict[str, None]](dict) for name in _SECTIONS}
    for change in changes:
        for section, sentence in _sentences(change):
            said[section][change.tool or ""][sentence] = None
    lines = [_next_version(review, changes), *markdown.problems(review)]
    for section, tools in said.items():
        alike = defaultdict(list)
        for tool, sentences in tools.items():
            alike[tuple(filter(None, sentences))].append(tool)
        lines += [f"\n### {section}\n"] if alike else []
        for shared, names in alike.items():
            text = markdown.some_sentences(
                shared, len(shared) if section == "Breaking" else _SENTENCES
            )
            lines.append(f"- {', '.join(map(markdown.code, names))}{f': {text}' if text else ''}")
    return "\n".join(lines) + "\n"


def _sentences(change: Change) -> list[tuple[str, str]]:
    """Each with its section. An empty sentence means that the name says enough."""
    reasons = change.assessment.reasons
    if change.kind == "removed":
        return [("Removed", "")]
    if change.kind == "added":
        warnings = (reason for reason in reasons if reason.impact in ("escalation", "unknown"))
        return [("Added", ""), *(("Added", reason.text) for reason in warnings if reason.at)]
    if change.impact == "cosmetic":
        return [("Changed", "Only the form of the definition changed.")]
    # Only a few sentences are printed, and a new parameter matters more than new words.
    return [
        (
            "Breaking" if reason.impact == "breaking" else "Changed",
            reason.text.replace(BRINGS_TEXT, "."),
        )
        for reason in sorted(reasons, key=_is_rewording)
        if reason.impact != "cosmetic"
    ]


def _is_rewording(reason: Reason) -> bool:
    return reason.impact == "wording" and not reason.text.endswith(BRINGS_TEXT)


def _next_version(review: Review, changes: list[Change]) -> str:
    impacts = {impact for change in changes for impact in change.assessment.impacts}
    # A new salt can hide every tool, and is then a change to the whole surface.
    is_hidden = any(change.lacks_text and not change.tool for change, _ in review.changes)
    if "breaking" in impacts or any(change.kind == "removed" for change in changes):
        return "Next version: **major**, because something that worked no longer does."
    if "unknown" in impacts or is_hidden or review.problems or review.unusable:
        return "Next version: **major**, unless you know that the unknown changes break nothing."
    if impacts & {"escalation", "compatible"} or any(map(_offers_more, changes)):
        return "Next version: **minor**, because something was added or does more."
    if changes:
        return "Next version: **patch**, because only wording or form changed."
    return "Next version: **patch**, because no tool changed."


def _offers_more(change: Change) -> bool:
    """An addition that brings prose has the impact `wording`."""
    reasons = change.assessment.reasons
    return change.kind == "added" or any(reason.text.endswith(BRINGS_TEXT) for reason in reasons)
