"""Several sightings of one surface, as one list."""

from collections.abc import Iterable

from pytest_tool_surface.core.observation import Tool


class ToolUnion:
    """Every tool seen, in order of first appearance: narrowing is harmless, a visitor is caught."""

    def __init__(self) -> None:
        self.tools: list[Tool] = []
        self.unstable = False  # One name had two definitions.
        self._first: dict[str, Tool] = {}

    def add(self, tools: Iterable[Tool]) -> None:
        listed: set[str] = set()
        for tool in tools:
            name = tool["name"]
            if name not in self._first:
                self._first[name] = tool
                self.tools.append(tool)
            elif name in listed:
                self.tools.append(tool)  # Kept, so that the check reports `duplicate-tool`.
            elif repr(tool) != repr(self._first[name]):
                self.unstable = True
            listed.add(name)
