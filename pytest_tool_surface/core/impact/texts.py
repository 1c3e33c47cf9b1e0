"""Changes to what is locked besides the tools: instructions, prompts and resources."""

from collections.abc import Iterable, Iterator
from typing import Any

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.compare.diff import Diff, Difference
from pytest_tool_surface.core.impact.change import WITHHELD, Change, no_text
from pytest_tool_surface.core.impact.model import Assessment, Reason, same_value
from pytest_tool_surface.core.impact.prose import is_label
from pytest_tool_surface.core.impact.tools import assess_text, conclude
from pytest_tool_surface.core.pointers import Path
from pytest_tool_surface.core.surface.normalize import normalize_text

_PROSE = ("description", "title")

_Items = dict[str, dict[str, Any]]
_Arguments = dict[str, tuple[int, dict[str, Any]]]  # By name, each with its index.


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
        reasons = list(_compare_items(key, was or {}, now or {}))
        assessment = conclude(reasons, {key: was or {}}, {key: now or {}})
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
        subject, at = f"{key.removesuffix('s')} `{name}`", (key, name)
        if name not in new:
            yield Reason("breaking", key, f"The {subject} was removed.", (at,))
        elif name not in old:
            yield Reason("compatible", key, f"The {subject} is new.", (at,))
        else:
            was, now = dict(old[name]), dict(new[name])
            before, after = _arguments(was), _arguments(now)
            if before is not None and after is not None:
                was["arguments"] = now["arguments"] = None
                yield from _compare_arguments(subject, (*at, "arguments"), before, after)
            yield from _compare_fields(subject, [at], was, now)


def _arguments(prompt: dict[str, Any]) -> _Arguments | None:
    """None if they are not a list of objects with distinct names."""
    listed = prompt.get("arguments") or []
    if not isinstance(listed, list) or not all(isinstance(item, dict) for item in listed):
        return None
    named = {str(item.get("name")): (index, item) for index, item in enumerate(listed)}
    return named if len(named) == len(listed) else None


def _compare_arguments(prompt: str, at: Path, old: _Arguments, new: _Arguments) -> Iterator[Reason]:
    key = str(at[0])
    for name in old | new:
        subject = f"argument `{name}` of the {prompt}"
        paths = [(*at, side[name][0]) for side in (old, new) if name in side]
        was, now = (dict(side[name][1]) if name in side else {} for side in (old, new))
        was_required, is_required = (bool(side.pop("required", False)) for side in (was, now))
        if name not in new:
            yield Reason("breaking", key, f"The {subject} was removed.", (*paths,))
        elif name not in old:
            impact, rest = ("breaking", " and is required") if is_required else ("compatible", "")
            yield Reason(impact, key, f"The {subject} was added{rest}.", (*paths,))
        else:
            if was_required != is_required:
                impact, when = ("breaking", "now") if is_required else ("compatible", "no longer")
                flags = tuple((*path, "required") for path in paths)
                yield Reason(impact, key, f"The {subject} is {when} required.", flags)
            yield from _compare_fields(subject, paths, was, now)


def _compare_fields(
    subject: str, paths: list[Path], old: dict[str, Any], new: dict[str, Any]
) -> Iterator[Reason]:
    key = str(paths[0][0])
    for field in old | new:
        was, now, at = old.get(field), new.get(field), tuple((*path, field) for path in paths)
        if field in _PROSE and isinstance(was, str | None) and isinstance(now, str | None):
            is_title = field == "title" and is_label(now or "", str(new.get("name")))
            if (was or "").split() != (now or "").split() and not is_title:
                yield Reason("wording", key, f"The {subject} was reworded.", at)
        elif not same_value(was, now):
            yield Reason("unknown", key, f"The {subject} changed in more than its wording.", at)
