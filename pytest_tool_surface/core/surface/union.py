"""Combining the tool lists of several requests."""

from collections.abc import Hashable, Iterable

from pytest_tool_surface.core.surface.digests import Digests
from pytest_tool_surface.core.surface.observation import Tool

_DIGESTS = Digests(b"")


class ToolUnion:
    """Every tool, in order of first appearance: a tool seen in any request counts."""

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


class Toolsets:
    """Each distinct list, in order of first appearance, and each distinct definition in them.

    A list is repeated for each agent that shows it, if the caller can tell agents apart.
    """

    def __init__(self) -> None:
        self.definitions: list[Tool] = []
        self._indexes: dict[str, list[int]] = {}
        self._lists: dict[tuple[tuple[int, ...], Hashable], int] = {}

    def __len__(self) -> int:
        return len(self._lists)

    def add(self, tools: Iterable[Tool], agent: Hashable = None) -> bool:
        """Whether the list is a new one. An empty list is ignored."""
        toolset = tuple(map(self._index, tools))
        if not toolset or (toolset, agent) in self._lists:
            return False
        self._lists[toolset, agent] = len(self._lists)
        return True

    def position(self, tools: Iterable[Tool], agent: Hashable) -> int:
        """That of a list which has been added."""
        return self._lists[tuple(map(self._index, tools)), agent]

    def fields(self) -> tuple[tuple[Tool, ...], tuple[tuple[int, ...], ...]]:
        """The `tools` and `toolsets` of an observation."""
        lists = tuple(toolset for toolset, _ in self._lists)
        if len(lists) > 1:
            return tuple(self.definitions), lists
        return tuple(self.definitions[index] for only in lists for index in only), ()

    def _index(self, tool: Tool) -> int:
        indexes = self._indexes.setdefault(tool["name"], [])
        for index in indexes:
            if _same(tool, self.definitions[index]):
                return index
        indexes.append(len(self.definitions))
        self.definitions.append(tool)
        return indexes[-1]


def _same(one: Tool, other: Tool) -> bool:
    """As a lock would see it. `==` would take true for 1 and overlook the order of parameters."""
    return repr(one) == repr(other) or _DIGESTS.hash(one)[0] == _DIGESTS.hash(other)[0]
