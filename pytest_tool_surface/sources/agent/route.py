"""Taking the steps of `via`. No other tool is called, because a tool really runs."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.surface.observation import Tool
from pytest_tool_surface.sources.agent.arguments import complete
from pytest_tool_surface.sources.agent.delegation import Call, Reply, read_steps
from pytest_tool_surface.sources.agent.replies.wire import ModelTurn, ToolCall

# Where each API takes the schema of a structured reply.
_OUTPUT_SCHEMAS = (
    "response_format json_schema schema",
    "response_format json_schema",
    "response_format schema",
    "text format schema",
    "output_config format schema",
    "output_format schema",
    "generationConfig responseJsonSchema",
    "generationConfig responseSchema",
    "format",
)


class AgentRequest(NamedTuple):
    """A request for model output."""

    body: dict[str, Any]
    tools: list[Tool]


class Route:
    """With no steps, or after the last one, every request gets the default text."""

    def __init__(self, via: Sequence[Any] = ()) -> None:
        self.steps = read_steps(via)
        self.end: AgentRequest | None = None  # The first request after the last step.
        self._answered: list[AgentRequest] = []  # One for each step taken.
        self._offered: dict[str, None] = {}  # The tools seen since the latest step.

    def expects_another(self, request: AgentRequest) -> bool:
        """Whether the next step is a reply that is probably meant for a different request.

        A guardrail may run beside its agent, and either request can arrive first.
        """
        step = self._next_step()
        if not (isinstance(step, Reply) and request.tools):
            return False
        fields = _output_schema(request.body).get("properties")
        fits = isinstance(step.value, dict) and isinstance(fields, dict)
        return not (fits and all(key in (fields or ()) for key in step.value))

    def answer(self, request: AgentRequest, number: int) -> ModelTurn:
        step = self._next_step()
        if step is None:
            if self.steps and self.end is None:
                self.end = request
            return ModelTurn(number)
        if isinstance(step, Reply):
            turn = ModelTurn(number, text=_reply_text(step, request))
        elif call := _tool_call(step, request.tools):
            turn = ModelTurn(number, call=call)
        else:
            self._offered.update(dict.fromkeys(tool["name"] for tool in request.tools))
            return ModelTurn(number)
        self._answered.append(request)
        self._offered.clear()
        return turn

    def destination(self, ending: str, allow_empty: bool) -> AgentRequest:
        """The request to lock. Raises `SourceError`; `ending` says how the program ended."""
        taken, step = len(self._answered), self._next_step()
        if isinstance(step, Call):
            raise SourceError(
                f"step {taken + 1} of via was never offered, and {ending}; check the tool's name "
                "(--surface-explain lists those offered), and add a reply step before it if a "
                "guardrail or router runs first",
                output=f"via calls {step.name}; offered: {', '.join(self._offered) or 'none'}",
            )
        if step is not None:
            raise SourceError(
                f"no request arrived for step {taken + 1} of via, and {ending}; "
                "check the steps before it, and that the program sends a prompt"
            )
        if self.end is None:
            raise SourceError(
                f"no request followed step {taken} of via, and {ending}; "
                "check that step's values, and that it leads to another agent"
            )
        if not (self.end.tools or allow_empty):
            raise SourceError(
                f"the request after step {taken} of via has no tools; add a reply step if it is a "
                "guardrail's, or set allowEmpty: true if this agent has none"
            )
        if self.end.tools and any(self.end.tools == answered.tools for answered in self._answered):
            raise SourceError(
                f"step {taken} of via led back to a tool list that the path had already reached; "
                "check that it delegates and that its arguments name an agent, or, if it hands "
                "back to an earlier agent, remove this surface and list the tool under unfollowed"
            )
        return self.end

    def _next_step(self) -> Call | Reply | None:
        taken = len(self._answered)
        return self.steps[taken] if taken < len(self.steps) else None


def _tool_call(step: Call, tools: Sequence[Tool]) -> ToolCall | None:
    for tool in tools:
        if tool["name"] == step.name:
            space = tool.get("namespace")
            name = step.name.removeprefix(f"{space}.") if space else step.name
            return ToolCall(name, complete(step.arguments, tool.get("inputSchema")), space)
    return None


def _reply_text(step: Reply, request: AgentRequest) -> str:
    value = step.value
    if isinstance(value, dict):
        value = complete(value, _output_schema(request.body))
    return value if isinstance(value, str) else json.dumps(value)


def _output_schema(body: dict[str, Any]) -> dict[str, Any]:
    for path in _OUTPUT_SCHEMAS:
        found: Any = body
        for key in path.split():
            found = found.get(key) if isinstance(found, dict) else None
        if isinstance(found, dict):
            return found
    return {}
