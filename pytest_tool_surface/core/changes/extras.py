"""Changes to what is locked besides the tools: instructions, prompts and resources."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.changes.model import Change
from pytest_tool_surface.core.changes.sides import Side
from pytest_tool_surface.core.impact import Assessment, Reason, assess_text
from pytest_tool_surface.core.impact.characters import compare_characters
from pytest_tool_surface.core.surface.digests import short
from pytest_tool_surface.core.surface.normalize import normalize_text
from pytest_tool_surface.core.surface.observation import EXTRA_KEYS

_PROSE = ("description", "title")

_Items = dict[str, dict[str, Any]]


def extra_changes(old: Side, new: Side, found: Collection[str]) -> Iterator[Change]:
    """`found` is the categories of the findings."""
    for key in EXTRA_KEYS:
        if f"{key}-changed" not in found:
            continue
        hashes = [side.lock.extra_hashes.get(key) for side in (old, new)]
        was, now = (side.extras.get(key) for side in (old, new))
        if key != "instructions":
            was, now = (each and _by_name(each) for each in (was, now))
        lacks_text = any(
            digest and not text for digest, text in zip(hashes, (was, now), strict=True)
        )
        only_indented = False
        if lacks_text:
            digests = " to ".join(map(short, hashes))
            text = f"The digest changed from {digests}, and there is no text to compare."
            assessment = Assessment([Reason("unknown", key, text)])
        elif key == "instructions":
            assessment = assess_text(was, now)
            only_indented = (
                len({normalize_text(each or "", {"dedent": True}) for each in (was, now)}) == 1
            )
        else:
            assessment = Assessment(_compare_items(key, was or {}, now or {}))
        yield Change(
            "changed" if all(hashes) else "added" if hashes[1] else "removed",
            f"<{key}>",
            (f"{key}-changed",),
            assessment,
            {key: was} if was else None,
            {key: now} if now else None,
            canonical([was, now]),
            (new.lock.digests.name(f"<{key}>"),),
            lacks_text=lacks_text,
            normalized_by=("dedent",) * only_indented,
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
            key: _without_prose(each)
            for key, each in value.items()
            if not (key in _PROSE and isinstance(each, str))
        }
    return list(map(_without_prose, value)) if isinstance(value, list) else value
