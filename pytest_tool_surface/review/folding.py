"""Fewer changes to read: an edit that many tools share, and label noise, each become one."""

from collections import defaultdict
from dataclasses import replace

from pytest_tool_surface.review.changes import Change, summary
from pytest_tool_surface.review.edits import Edit

_SHARED_BY = 3  # Tools, before an edit that they all have is shown on its own.

_Names = tuple[str, ...]


def fold(listed: list[Change]) -> list[Change]:
    owners = _owners(listed)
    folded: list[Change] = []
    shared: dict[_Names, dict[Edit, None]] = defaultdict(dict)
    noise: list[tuple[str, Edit]] = []
    for change in listed:
        if not _edits_a_tool(change) or change.lacks_old:
            folded.append(change)
            continue
        own = []
        for edit in change.edits:
            if edit.is_noise:
                noise.append((change.names[0], edit))
            elif len(owners[edit]) < _SHARED_BY or _escalates(change, edit):
                own.append(edit)
            else:
                shared[owners[edit]][edit] = None
        if change.risk in ("escalation", "unlocked-fields"):  # Their headlines say more than edits.
            folded.append(replace(change, edits=tuple(own)))
        elif own:
            folded.append(_change(change.names, own))
    folded += [_change(names, list(edits)) for names, edits in shared.items()]
    if noise:
        labels = [replace(edit, path=f"{name}: {edit.path}") for name, edit in noise]
        folded.append(_change(tuple(dict(noise)), labels))
    return folded


def _owners(listed: list[Change]) -> dict[Edit, _Names]:
    owners: dict[Edit, dict[str, None]] = defaultdict(dict)
    for change in filter(_edits_a_tool, listed):
        for edit in change.edits:
            owners[edit][change.names[0]] = None
    return {edit: tuple(names) for edit, names in owners.items()}


def _edits_a_tool(change: Change) -> bool:
    return bool(change.names and change.edits) and change.risk != "tool-added"


def _escalates(change: Change, edit: Edit) -> bool:
    """An annotation that made a tool riskier stays beside that tool, however many share it."""
    altered = edit.category == "annotations-changed" and edit.old is not None
    return altered and change.risk == "escalation"


def _change(names: _Names, edits: list[Edit]) -> Change:
    return Change(names, *summary(edits), tuple(edits))
