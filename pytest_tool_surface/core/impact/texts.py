"""Changes to what is locked besides the tools: instructions, prompts and resources."""

from collections.abc import Iterable, Iterator
from typing import Any

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.compare.diff import Diff, Difference
from pytest_tool_surface.core.impact.change import WITHHELD, Change, no_text
from pytest_tool_surface.core.impact.characters import compare_characters
from pytest_tool_surface.core.impact.model import Assessment, Reason
from pytest_tool_surface.core.impact.tools import assess_text
from pytest_tool_surface.core.surface.normalize import normalize_text

_PROSE = ("description", "title")

_Items = dict[str, dict[str, Any]]


def text_change(diff: Diff, found: Difference) -> Change:
    key = found.categories[0].removesuffix("-changed")
    old, new = (side.texts.get(key) if side else None for side in (diff.old, diff.new))
    present = [text for text in (old, new) if text]
    was, now = old.value if old else None, new.value if new else None
    if key != "instructions":
        was, now = was and _by_name(was), now and _by_name(now)
    lacks_text = only_indented = False
    if any(text.withheld for text in present):
        assessment, was, now = Assessment([Reason("unknown", key, WITHHELD)]), None, None
    elif lacks_text := not all(text.value for text in present):
        sentence = no_text(old.digest if old else None, new.digest if new else None)
        assessment = Assessment([Reason("unknown", key, sentence)])
    elif key == "instructions":
        assessment, dedent = assess_text(was, now), {"dedent": True}
        only_indented = normalize_text(was or "", dedent) == normalize_text(now or "", dedent)
    else:
        assessment = Assessment(_compare_items(key, was or {}, now or {}))
    return Change(
        "changed" if old and new else "added" if new else "removed",
        f"<{key}>",
        found.categories,
        assessment,
        old={key: was} if was else None,
        new={key: now} if now else None,
        content=canonical([was, now]),
        name_hashes=(found.name_hash or "",),
        lacks_text=lacks_text,
        normalized_by=("dedent",) if only_indented else (),
    )


def _by_name(items: Iterable[dict[str, Any]]) -> _Items:
    named = _Items()
    for item in sorted(items, key=canonical):
        name = str(item.get("uri") or item.get("uriTemplate") or item.get("name"))
        named[f"{name} ({len(named) + 1})" if name in named else name] = item
    return named


def _compare_items(key: str, old: _Items, new: _Items) -> Iterator[Reason]:
    for name in old | new:
        subject = f"The {key.removesuffix('s')} `{name}`"
        if name not in new:
            yield Reason("breaking", key, f"{subject} was removed.")
        elif name not in old:
            yield Reason("compatible", key, f"{subject} is new.")
        elif canonical(_without_prose(old[name])) != canonical(_without_prose(new[name])):
            yield Reason("unknown", key, f"{subject} changed in more than its wording.")
        elif canonical(old[name]) != canonical(new[name]):
            yield Reason("wording", key, f"{subject} was reworded.")
    yield from compare_characters(key, old, new)


def _without_prose(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: _without_prose(member)
            for key, member in value.items()
            if not (key in _PROSE and isinstance(member, str))
        }
    return list(map(_without_prose, value)) if isinstance(value, list) else value
