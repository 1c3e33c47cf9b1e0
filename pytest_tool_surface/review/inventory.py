"""What lock files hold, as a table or a reference page. Tool text stays text in every format."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from pytest_tool_surface.core.impact import can_write
from pytest_tool_surface.core.invisible import one_line
from pytest_tool_surface.core.plurals import plural
from pytest_tool_surface.core.surface.model import LockFile
from pytest_tool_surface.core.surface.observation import Tool

# A spreadsheet may also split cells at a semicolon, and accepts the full-width signs.
_FORMULA = re.compile('(^|;)(?=[ "]*[-=+@\uff0d\uff1d\uff0b\uff20])')
# What Markdown, its extensions or a site generator would act on. An entity is text to them all.
_MARKUP = re.compile(
    r"[\\`*\[\]<>&|~#${}@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=:!]|(?<=\d)[.)](?= |$)",
    re.IGNORECASE,
)
_NESTING = 4  # Levels of parameters on the reference page.


class ListedTool(NamedTuple):
    name: str
    can_write: bool
    size: int  # Of the definition as compact JSON.
    definition: Tool


class ListedSurface(NamedTuple):
    lock_file: str
    surface_id: str
    tools: Sequence[ListedTool]
    private_count: int  # Of the tools that the lock file knows only by their digests.


def list_surfaces(name: str, lock_file: LockFile) -> list[ListedSurface]:
    surfaces = []
    for surface_id, lock in lock_file.locks.items():
        tools = [
            ListedTool(
                entry.label, can_write(tool, lock.policy.read_only_tools), len(entry.json), tool
            )
            for entry in lock.tools
            if (tool := entry.definition)
        ]
        surfaces.append(ListedSurface(name, surface_id, tools, len(lock.tools) - len(tools)))
    return surfaces


def only_writers(surfaces: Sequence[ListedSurface]) -> list[ListedSurface]:
    """Private tools stay, since nothing says that they cannot write."""
    narrowed = (
        surface._replace(tools=[tool for tool in surface.tools if tool.can_write])
        for surface in surfaces
    )
    return [surface for surface in narrowed if surface.tools or surface.private_count]


def _title(surface: ListedSurface) -> str:
    return f"{surface.surface_id} ({surface.lock_file})"


def _totals(surface: ListedSurface) -> str:
    tools, parts = surface.tools, []
    if tools or not surface.private_count:
        writers, size = sum(tool.can_write for tool in tools), sum(tool.size for tool in tools)
        parts.append(f"{plural(len(tools), 'tool')}, {writers} can write, {size:,} bytes")
    if surface.private_count:
        parts.append(f"{plural(surface.private_count, 'private tool')}, which may write")
    return "; ".join(parts)


def _text(surfaces: Sequence[ListedSurface]) -> str:
    lines = []
    for surface in surfaces:
        lines.append(f"{one_line(_title(surface))}: {_totals(surface)}")
        for tool in surface.tools:
            access = "can write" if tool.can_write else "read-only"
            lines.append(f"  {access}  {tool.size:>7,} B  {one_line(tool.name)}")
    return "\n".join(lines or ["no tools"]) + "\n"


def _json(surfaces: Sequence[ListedSurface]) -> str:
    rows = [
        {
            "lockFile": surface.lock_file,
            "surfaceId": surface.surface_id,
            "tools": [
                {"name": tool.name, "canWrite": tool.can_write, "bytes": tool.size}
                for tool in surface.tools
            ],
            "privateToolCount": surface.private_count,
        }
        for surface in surfaces
    ]
    return json.dumps({"surfaces": rows}, indent=2) + "\n"


def _csv(surfaces: Sequence[ListedSurface]) -> str:
    table = io.StringIO()
    write = csv.writer(table).writerow
    write(["lock_file", "surface", "tool", "can_write", "bytes", "count"])
    for surface in surfaces:
        place = _cell(surface.lock_file), _cell(surface.surface_id)
        for tool in surface.tools:
            write([*place, _cell(tool.name), "yes" if tool.can_write else "no", tool.size, 1])
        if surface.private_count:
            write([*place, "", "unknown", "", surface.private_count])
    return table.getvalue()


def _cell(text: str) -> str:
    return _FORMULA.sub(r"\1'", one_line(text))


def _markdown(surfaces: Sequence[ListedSurface]) -> str:
    blocks = ["# Tools"]
    for surface in surfaces:
        blocks += [f"## {_escaped(_title(surface))}", f"{_totals(surface)}."]
        for tool in surface.tools:
            access = "Can write" if tool.can_write else "Read-only"
            blocks += [f"### {_escaped(tool.name)}", f"{access}, {tool.size:,} bytes."]
            if lines := _description(tool.definition):
                blocks.append("  \n".join(f"> {line}" for line in lines))
            if rows := list(_parameter_rows(tool.definition.get("inputSchema"))):
                head = ["| Parameter | Type | Required | Description |", "|---|---|---|---|"]
                blocks.append("\n".join(head + rows))
    return "\n\n".join(blocks) + "\n"


def _description(holder: Any) -> list[str]:
    """A VS Code extension's tools have a `modelDescription` instead."""
    text = (_member(holder, "description", str) or _member(holder, "modelDescription", str)).strip()
    return [_escaped(line) for line in re.split(r"\r?\n", text)] if text else []


def _parameter_rows(schema: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """A referenced object is named but not opened, so no schema can make the page explode."""
    required = _member(schema, "required", list)
    for name, parameter in _member(schema, "properties", dict).items():
        cells = [
            _escaped(".".join([*path, name])),
            _escaped(_type(parameter)),
            "yes" if name in required else "no",
            " ".join(_description(parameter)),
        ]
        yield f"| {' | '.join(cells)} |"
        if len(path) + 1 < _NESTING:
            yield from _parameter_rows(parameter, (*path, name))
            yield from _parameter_rows(_member(parameter, "items", dict), (*path, f"{name}[]"))


def _type(schema: Any) -> str:
    if values := _member(schema, "enum", list):
        return " or ".join(json.dumps(value, ensure_ascii=False) for value in values)
    if choices := _member(schema, "anyOf", list) or _member(schema, "oneOf", list):
        return " or ".join(dict.fromkeys(map(_type, choices)))
    if reference := _member(schema, "$ref", str):
        return str(reference.rpartition("/")[2])
    if items := _member(schema, "items", dict):
        return f"array of ({inner})" if " or " in (inner := _type(items)) else f"array of {inner}"
    kinds = _member(schema, "type", list) or [_member(schema, "type", str) or "any"]
    return " or ".join(map(str, kinds))


def _member(holder: Any, key: str, kind: type) -> Any:
    """A server may put anything anywhere, so a value of another type counts as empty."""
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if isinstance(value, kind) else kind()


def _escaped(text: str) -> str:
    line = one_line(text.replace("\t", " ")).strip()
    return _MARKUP.sub(lambda sign: f"&#{ord(sign[0])};", line)


FORMATS: dict[str, Callable[[Sequence[ListedSurface]], str]] = {
    "text": _text,
    "markdown": _markdown,
    "json": _json,
    "csv": _csv,
}
