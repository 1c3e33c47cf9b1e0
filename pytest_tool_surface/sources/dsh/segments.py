"""Log segments: the requests that share one start of the harness and one set of dimensions.

A tool seen in any request of a segment counts. A request that shows only some of the tools, as one
does after a reset, changes neither the tools, their order nor the presentation. A request that
redefines a tool begins a new segment, so that the new definition can be reviewed and approved.
"""

from collections.abc import Iterable, Iterator
from copy import copy

from pytest_tool_surface.core.limits import MAX_TOOLS
from pytest_tool_surface.core.surface.observation import RUN_CODE, Observation, Tool
from pytest_tool_surface.core.surface.union import ToolUnion
from pytest_tool_surface.sources.dsh.names import name_dimensions, presentation_of
from pytest_tool_surface.sources.dsh.requests import Request
from pytest_tool_surface.sources.saved.declarations import Declarations
from pytest_tool_surface.sources.saved.shapes import invalid


def segments_of(requests: Iterable[Request], *, is_subagent: bool) -> Iterator[Observation]:
    segment = None
    for request in requests:
        if segment is not None and not segment.continues_with(request):
            yield segment.observation(is_subagent)
            segment = None
        elif segment is not None and segment.is_redefined_by(request):
            yield segment.observation(is_subagent)
            segment = _Segment(request, segment.first_names)
        segment = segment or _Segment(request)
        segment.add(request)
    if segment is not None:
        yield segment.observation(is_subagent)


class _Segment:
    def __init__(self, first: Request, first_names: set[str] | None = None) -> None:
        """`first_names` outlasts a redefinition, which must not hide that a tool came and went."""
        self._last = first._replace(tools=[], prompt="")
        self._began_at = first.time
        self._union = ToolUnion()
        self._declarations = Declarations()
        self.first_names = _names(first.tools) if first_names is None else first_names
        self._current = first  # The latest request that was not a reset.

    def continues_with(self, request: Request) -> bool:
        last = self._last
        if (request.start, request.preset, request.permission) != (
            last.start,
            last.preset,
            last.permission,
        ):
            return False
        if request.tools is last.tools:
            return True
        held, shown = _names(self._union.tools), _names(request.tools)
        return shown <= held or held <= shown or presentation_of(shown) == presentation_of(held)

    def is_redefined_by(self, request: Request) -> bool:
        if self._repeats(request):
            return False
        union, declarations = ToolUnion(), copy(self._declarations)
        union.add(self._union.tools)
        union.add(request.tools)
        if RUN_CODE in _names(request.tools):
            declarations.add(request.prompt)
        return union.unstable or (declarations.has_block and declarations.unstable)

    def add(self, request: Request) -> None:
        if not self._repeats(request):
            before = self._extent()
            self._add_tools(request.tools)
            if not _is_reset(request, self._current):
                self._current = request
            if RUN_CODE in _names(request.tools):
                self._declarations.add(request.prompt)
            if self._extent() != before:
                # A session that was left open and then gained a tool is the newest evidence.
                self._began_at = request.time
        self._last = request

    def observation(self, is_subagent: bool) -> Observation:
        last, tools = self._last, self._union.tools
        presentation = presentation_of(_names(tools))
        _, instructions, unstable = self._extent()
        lasting = self.first_names | _names(self._current.tools)
        return Observation(
            tools=tuple(tools),
            instructions=instructions,
            dimensions=name_dimensions(is_subagent, last.preset, last.permission, presentation),
            began_at=self._began_at,
            recorded_at=last.time,
            unstable=unstable,
            transient_tools=tuple(tool["name"] for tool in tools if tool["name"] not in lasting),
        )

    def _repeats(self, request: Request) -> bool:
        return request.tools is self._last.tools and request.prompt == self._last.prompt

    def _extent(self) -> tuple[int, str | None, bool]:
        """How many tools, which instructions, and whether a prompt with no block changed."""
        return len(self._union.tools), self._declarations.text, self._declarations.unstable

    def _add_tools(self, tools: list[Tool]) -> None:
        if _holds_in_order(tools, self._union.tools):
            # Every earlier request showed a part of this list, so this list sets the order.
            self._union = ToolUnion()
        self._union.add(tools)
        if len(self._union.tools) > MAX_TOOLS:
            raise invalid(f"a session showed more than {MAX_TOOLS} tools; move its log away")


def _names(tools: list[Tool]) -> set[str]:
    return {tool["name"] for tool in tools}


def _is_reset(request: Request, before: Request) -> bool:
    """A reset hides tools and rewrites the persona. A server that leaves only takes text away."""
    if not _names(request.tools) < _names(before.tools):
        return False
    new_lines = set(request.prompt.splitlines()) - set(before.prompt.splitlines())
    return bool(new_lines) or not request.tools


def _holds_in_order(whole: list[Tool], part: list[Tool]) -> bool:
    remaining = map(repr, whole)
    return len(whole) > len(part) and all(repr(tool) in remaining for tool in part)
