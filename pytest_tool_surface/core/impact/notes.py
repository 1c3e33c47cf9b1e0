"""Compare the keywords of two schemas that are not rules, such as descriptions and defaults."""

from collections.abc import Iterator
from typing import Any

from pytest_tool_surface.core.impact import keywords
from pytest_tool_surface.core.impact.model import Reason, identical, place, show, subject, verb
from pytest_tool_surface.core.impact.nodes import Node, value_key
from pytest_tool_surface.core.impact.places import Place
from pytest_tool_surface.core.impact.prose import collapse_whitespace, is_label


def compare_notes(where: Place, tool_name: str, is_output: bool) -> Iterator[Reason]:
    before, after = where.before, where.after
    what, path = subject(where.label, is_output), place(where.label, is_output)
    if where.is_reordered:
        yield Reason("cosmetic", path, f"The order of the members of {what} changed.")
    if len(before) == len(after) == 1 and identical(before[0].source, after[0].source):
        return
    old, new = _notes(before), _notes(after)
    for keyword in old | new:
        was, now = old.get(keyword, {}), new.get(keyword, {})
        is_known = keyword in keywords.PROSE or keyword == "title"
        # What a new member says is left to the rule about new prose.
        if list(was) == list(now) or (is_known and where.added_at):
            continue
        at = tuple((*node.at, keyword) for node in (*before, *after) if keyword in node.notes)
        change = verb(bool(was), bool(now))
        added = [value for key, value in now.items() if key not in was]
        if keyword == "title" and all(is_label(str(text), tool_name, where) for text in added):
            text = f"Titles in {subject('', is_output)} were dropped or only repeat a name."
            yield Reason("cosmetic", place("", is_output), text, at)
        elif keyword == "default":
            yield Reason("wording", path, f"The default of {what} {_default_change(was, now)}", at)
        elif keyword in ("description", "title"):
            yield Reason("wording", path, f"The {keyword} of {what} {change}.", at)
        elif is_known:
            yield Reason("wording", path, f"In {what}, `{keyword}` {change}.", at)
        else:
            text = f"In {what}, `{keyword}` {change}, and its effect is not known."
            yield Reason("unknown", path, text, at)


def _notes(nodes: list[Node]) -> dict[str, dict[str | bytes, Any]]:
    notes: dict[str, dict[str | bytes, Any]] = {}
    for node in nodes:
        for keyword, value in node.notes.items():
            if keyword in ("description", "title") and isinstance(value, str):
                if not (value := collapse_whitespace(value)):
                    continue
            elif "enum" in keyword.lower():  # It describes the values by their position.
                value = [value, node.source.get("enum")]
            notes.setdefault(keyword, {})[value_key(value)] = value
    return notes


def _default_change(old: dict[Any, Any], new: dict[Any, Any]) -> str:
    was, now = (" and ".join(map(show, defaults.values())) for defaults in (old, new))
    if was and now:
        if was.endswith("...") or now.endswith("..."):
            return "changed."  # The shortened values may not show the difference.
        return f"changed from {was} to {now}."
    return f"is now {now}." if now else f"was removed; it was {was}."
