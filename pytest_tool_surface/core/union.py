"""Several sightings of one surface, as one list."""

from collections.abc import Iterable

from pytest_tool_surface.core.digests import V2Digests
from pytest_tool_surface.core.observation import Tool

_DIGESTS = V2Digests(b"")


class ToolUnion:
    """Every tool seen, in order of first appearance: narrowing is harmless, a visitor is caught."""

    def __init__(self) -> None:
        self.tools: list[Tool] = []
        self.unstable = False  # One name had two definitions.
        self._first: dict[str, Tool] = {}
        self._repeated: set[str] = set()

    def add(self, tools: Iterable[Tool]) -> None:
        listed: set[str] = set()
        for tool in tools:
            name = tool["name"]
            if name not in self._first:
                self._first[name] = tool
                self.tools.append(tool)
            elif name in listed:
                if name not in self._repeated:  # Kept, so that the check finds `duplicate-tool`.
                    self._repeated.add(name)
                    self.tools.append(tool)
            elif not _same(tool, self._first[name]):
                self.unstable = True
            listed.add(name)


def _same(one: Tool, other: Tool) -> bool:
    """As a lock would see it. `==` would take true for 1 and overlook the order of parameters."""
    return repr(one) == repr(other) or _DIGESTS.hash(one).row == _DIGESTS.hash(other).row
