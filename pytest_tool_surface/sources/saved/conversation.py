"""The turns of a conversation that define, offer or remove tools."""

from collections.abc import Iterator
from typing import Any

from pytest_tool_surface.core.surface.observation import Tool
from pytest_tool_surface.sources.saved.places import is_content
from pytest_tool_surface.sources.saved.restrictions import EVERY_TOOL, TurnChange, reference_to
from pytest_tool_surface.sources.saved.shapes import invalid, objects, read_tools, within


class Conversation:
    """Reads the messages in the parts of one request. Raises `SourceError`."""

    def __init__(self, parts: list[dict[str, Any]]) -> None:
        self.lists: list[list[Tool]] = []  # Each group of definitions.
        self.changes: list[TurnChange] = []
        self.read: list[Any] = []  # The values that these came from.
        for part in parts:
            for key in ("input", "messages"):
                for number, item in enumerate(objects(part.get(key)), 1):
                    for entry in _entries(item):
                        self._add(entry, f"item {number} of `{key}`")

    def _add(self, entry: dict[str, Any], where: str) -> None:
        kind, tools = entry.get("type"), entry.get("tools")
        if kind == "mcp_list_tools":
            self.lists.append(within(entry.get("server_label"), tools or []))
        elif kind == "mcp_tool_listing":
            self.lists.append(within(entry.get("mcp_server_name"), tools))
        elif kind == "configuration_update" and isinstance(tools, dict):
            self._update(tools, where)
        elif kind == "tool_addition":
            self._offer(tools := entry.get("tool"), where)
        elif kind == "tool_removal":
            self.changes.append(TurnChange(reference_to(entry.get("tool")), removes=True))
        elif tools is not None:  # `additional_tools`, `tool_search_output`, Kimi's system message.
            self._define(tools)
        elif "tool" in str(kind) and kind != "additional_tools" and not is_content(entry):
            raise _unknown_change(where)
        if tools is not None:
            self.read.append(tools)

    def _update(self, update: dict[str, Any], where: str) -> None:
        given = {key: entries for key, entries in update.items() if entries is not None}
        is_known = given.keys() <= {"replace", "remove", "add"}
        if not is_known or not all(isinstance(entries, list) for entries in given.values()):
            raise _unknown_change(where)
        removed = [EVERY_TOOL] if "replace" in given else given.get("remove", [])
        self.changes += (TurnChange(reference_to(entry), removes=True) for entry in removed)
        for entry in [*given.get("replace", []), *given.get("add", [])]:
            self._offer(entry, where)

    def _offer(self, entry: Any, where: str) -> None:
        if not isinstance(entry, dict):
            raise _unknown_change(where)
        if entry.get("definition") is not None:
            self._define([entry["definition"]])
        elif "reference" in entry or str(entry.get("type")).endswith("_reference"):
            self.changes.append(TurnChange(reference_to(entry.get("reference", entry))))
        else:
            raise _unknown_change(where)

    def _define(self, entries: Any) -> None:
        self.lists.append(tools := read_tools(entries))
        self.changes += (TurnChange(tool["name"]) for tool in tools)


def _entries(item: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield item
    if not is_content(item):
        for block in objects(item.get("content")):
            yield block
            # A compaction block carries the changes of the turns that it replaced.
            yield from objects(block.get("tool_changes"))


def _unknown_change(where: str) -> Exception:
    return invalid(
        f"{where} changes the tools in a way that we cannot read; "
        "define them in the request's own list"
    )
