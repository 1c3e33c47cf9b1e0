"""Adding our entries to a host's settings, and removing them, while the rest stays as it is.

Each `with_*` function returns the file's new text and writes nothing.
"""

import copy
import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.core.formats.jsontext import decode, parse_json
from pytest_tool_surface.gate.commands import is_installed_hook
from pytest_tool_surface.system.files import read_file

_CODE = "INVALID_HOST_SETTINGS"
_BEGIN = "# tool-surface: begin (`tool-surface install` rewrites these lines)"
_END = "# tool-surface: end"
_BLOCK = re.compile(rf"(?ms)^[ \t]*# tool-surface: begin\b.*?^[ \t]*{_END}[ \t]*(?:\r?\n|\Z)")
_NO_WRAPPING = 1 << 30


def read_text(path: Path) -> str:
    return decode(read_file(path, str(path)), _CODE, str(path)) if path.exists() else ""


def refusal(path: Path, remedy: str) -> InvalidInputError:
    return InvalidInputError(_CODE, f"{path} was not changed: {remedy}")


def append_lines(text: str, lines: list[str]) -> str:
    """Uses the line endings that `text` has."""
    newline = "\r\n" if "\r\n" in text else "\n"
    gap = newline if text and lines and not text.endswith("\n") else ""
    return text + gap + "".join(line + newline for line in lines)


def read_hooks(path: Path) -> list[tuple[str, Any]]:
    """Each hook in a JSON settings file, with its event."""
    events = _read_json(path, "hooks").get("hooks", {})
    return [
        (event, hook)
        for event in events
        for group in _groups(path, events, event)
        for hook in _hooks_of(group)
    ]


def with_hooks(path: Path, hooks: dict[str, dict[str, Any]]) -> str:
    """`hooks` has our hook for each event. Any other hook that `install` wrote is removed."""

    def edit(events: dict[str, Any]) -> None:
        for event in list(events | hooks):
            groups, wanted = _groups(path, events, event), hooks.get(event)
            for group in list(groups):
                for hook in list(filter(is_installed_hook, _hooks_of(group))):
                    if wanted:  # Updated in place, so that keys which the user added stay.
                        hook.pop("commandWindows", None)
                        hook.update(wanted)
                        wanted = None
                        continue
                    group["hooks"] = [other for other in group["hooks"] if other is not hook]
                    if not group["hooks"]:
                        groups.remove(group)
                    if not groups:
                        del events[event]
            if wanted:
                events[event] = [*groups, {"hooks": [wanted]}]

    return _edit_json(path, "hooks", edit)


def with_excludes(path: Path, add: set[str], remove: set[str]) -> str:
    """Git's `info/exclude`. Our block is shared by all the hosts and projects of a repository."""
    text = read_text(path)
    found = _BLOCK.search(text)
    patterns = set(found[0].splitlines()[1:-1]) if found else set()
    return _with_block(text, sorted(patterns - remove | add))


def with_patch(path: Path, row: dict[str, Any] | None) -> str:
    """The harness's patch list. It may hold comments and `!!js` values, so it is edited as text."""
    text = read_text(path)
    if row is None and not _BLOCK.search(text):
        return text
    rest = _BLOCK.sub("", text)
    theirs, patch = _compose(path, rest), {"insert": [row]}
    if theirs is not None and not isinstance(theirs, yaml.SequenceNode):
        raise refusal(path, "it must be a list of patches")
    if row is None:
        # The harness does not start on a file that holds no list.
        return rest if theirs else append_lines(rest, ["[]"])
    if theirs and theirs.flow_style:
        start, end = theirs.start_mark.index, theirs.end_mark.index
        if _BLOCK.search(text) or rest[start:end] != "[]":
            return _with_flow_item(path, text, end - 1, patch)
        text = text[:start] + text[end:].lstrip()
    indent = " " * theirs.start_mark.column if theirs and not theirs.flow_style else ""
    lines = yaml.safe_dump([patch], sort_keys=False, width=_NO_WRAPPING).splitlines()
    text = _with_block(text, [indent + line for line in lines])
    _compose(path, text)
    return text


def _with_flow_item(path: Path, text: str, closing: int, item: dict[str, Any]) -> str:
    """Add to a `[a, b]` list, whose bracket is at `closing`, without rewriting any of it."""
    found = _BLOCK.search(text)
    start, end = found.span() if found else (closing, closing)
    line = yaml.safe_dump(item, sort_keys=False, default_flow_style=True, width=_NO_WRAPPING)
    # The comma goes inside our block, on the side where the user's list lacks one.
    for ours in (f"  , {line.strip()}", f"  {line.strip()},"):
        result = append_lines(text[:start], [_BEGIN, ours, _END]) + text[end:]
        with suppress(InvalidInputError):
            _compose(path, result)
            return result
    raise refusal(path, "write the list with one '- ' item per patch")


def _compose(path: Path, text: str) -> yaml.Node | None:
    try:
        node: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" (see line {mark.line + 1})" if mark else ""
        raise refusal(path, f"it must be one YAML list that can be added to{where}") from None
    return node


def _with_block(text: str, lines: list[str]) -> str:
    block = [_BEGIN, *lines, _END] if lines else []
    if found := _BLOCK.search(text):  # A later patch may refer to ours, so it keeps its place.
        return append_lines(text[: found.start()], block) + text[found.end() :]
    return append_lines(text, block)


def _read_json(path: Path, key: str) -> dict[str, Any]:
    text = read_text(path)
    if not text.strip():
        return {}
    settings = parse_json(text, _CODE, str(path))
    if not isinstance(settings, dict) or not isinstance(settings.get(key, {}), dict):
        raise refusal(path, f"it must be a JSON object, and so must its '{key}'")
    return dict(json.loads(text))  # Unlike `parse_json`, this keeps 1.0 and large integers.


def _edit_json(path: Path, key: str, edit: Callable[[dict[str, Any]], None]) -> str:
    text, settings = read_text(path), _read_json(path, key)
    before = copy.deepcopy(settings.setdefault(key, {}))
    edit(settings[key])
    if settings[key] == before:
        return text
    if not settings[key]:
        del settings[key]
    indent = re.search(r"(?m)^[ \t]+", text)
    edited = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    return edited.replace("\n", "\r\n") if "\r\n" in text else edited


def _groups(path: Path, events: dict[str, Any], event: str) -> list[Any]:
    groups = events.get(event, [])
    if not isinstance(groups, list):
        raise refusal(path, "each event under 'hooks' must be a list")
    return groups


def _hooks_of(group: Any) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []
