"""Turning the requests that the stand-in received into an observation."""

from collections import defaultdict
from dataclasses import replace

from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.agents import Agent, find_marks
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.sources.agent.delegation import open_ended_notes
from pytest_tool_surface.sources.agent.route import AgentRequest, Route
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.saved.reader import reading_options
from pytest_tool_surface.sources.saved.request_tools import refuse_preset
from pytest_tool_surface.sources.saved.requests import Requests, system_prompt

_HEADLESS_GEMINI = "You are a non-interactive CLI agent"
_GEMINI_NOTE = (
    "Without a terminal, Gemini CLI leaves out the tools that need approval, including those of "
    "MCP servers. Add --approval-mode yolo to the command to lock those too."
)


class RequestRecorder:
    """Only requests with tools count, unless the surface may be empty."""

    def __init__(self, source: Source, context: Context, route: Route) -> None:
        self.counted = 0
        self.last_new = 0  # The count at the latest request that showed something new.
        self._source = source
        self._route = route
        self._added: list[AgentRequest] = []
        self._notes: set[str] = set()
        self._allow_empty = context.allow_empty
        options = reading_options(source)
        self._allow_presets = options["allow_presets"]
        self._shown = Requests(include_prompt=options["include_prompt"])

    def add(self, request: AgentRequest) -> None:
        """Raises `SourceError`."""
        if not self._allow_presets:
            refuse_preset(request.body)
        is_new = self._shown.add(request.tools, request.body, request.role)
        self._added.append(request)
        names = {tool["name"] for tool in request.tools}
        if "run_shell_command" not in names and _HEADLESS_GEMINI in system_prompt(request.body):
            self._notes.add(_GEMINI_NOTE)
        if request.tools or self._allow_empty:
            self.counted += 1
            if is_new or self.counted == 1:
                self.last_new = self.counted

    def observation(self) -> Observation:
        shown, with_tools = self._shown.observation(), [r for r in self._added if r.tools]
        # After `via`, a guardrail may run beside the sub-agent at any time.
        if self._route.steps or self._source.options.get("parallel"):
            with_tools.sort(key=_sort_key)
        order: dict[int, int] = {}  # Each list's index, by its position among the arrivals.
        # By agent, and then by the length of the conversation, since steps may share one prompt.
        turns = defaultdict[str, dict[int, set[int]]](dict)
        for request in [*with_tools, *self._added, *self._route.covered]:
            turn = turns[request.identity].setdefault(len(request.conversation), set())
            if request.tools:
                position = self._shown.toolsets.position(request.tools, request.role)
                turn.add(order.setdefault(position, len(order)))
        agents = tuple(
            Agent(marks, tuple(tuple(sorted(own[length])) for length in sorted(own)))
            for marks, own in zip(
                find_marks(list(turns), repr(shown.tools)), turns.values(), strict=True
            )
        )
        return replace(
            shown,
            toolsets=shown.toolsets and tuple(shown.toolsets[position] for position in order),
            agents=agents,
            from_stand_in=True,
            notes=(*shown.notes, *self._notes, *open_ended_notes(shown.tools, self._source)),
        )


def _sort_key(request: AgentRequest) -> tuple[list[str], tuple[str, str]]:
    """Names come first, so that an edited description does not move a list."""
    return [tool["name"] for tool in request.tools], request.signature
