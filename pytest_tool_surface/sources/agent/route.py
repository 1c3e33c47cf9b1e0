"""Taking the steps of `via`. No other tool is called, because a tool really runs."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse, takewhile
from typing import Any, NamedTuple

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.surface.observation import Tool
from pytest_tool_surface.sources.agent.arguments import complete
from pytest_tool_surface.sources.agent.replies.wire import DEFAULT_TEXT, ModelTurn, ToolCall
from pytest_tool_surface.sources.agent.structured import (
    best_fit,
    fits,
    is_output_tool,
    likeliest_values,
    output_schema,
    reply_value,
    step_text,
)
from pytest_tool_surface.sources.saved.requests import system_prompt, texts_in

_GUARDRAIL_SECONDS = 0.5
_MOST_REPEATS = 50  # Of one agent's request, because a program may ask again for ever.


class Call(NamedTuple):
    """A step of `via` that calls a tool."""

    name: str
    arguments: Mapping[str, Any]


class Reply(NamedTuple):
    """A step of `via` that answers with text, or with a JSON value as text."""

    value: Any


@dataclass(frozen=True, repr=False)
class AgentRequest:
    """A request for model output."""

    body: dict[str, Any]
    tools: list[Tool]

    @cached_property
    def schema(self) -> dict[str, Any]:
        """That of the output which it asks for, or an empty one."""
        return output_schema(self.body)

    @cached_property
    def role(self) -> str:
        """What tells apart agents with the same tools."""
        return repr((self.schema, stable_words(system_prompt(self.body, opening_only=True))))

    @cached_property
    def identity(self) -> str:
        """Its role. A step that has none has its instructions in the first message."""
        if self.schema or system_prompt(self.body, opening_only=True):
            return self.role
        return repr(stable_words(next(texts_in(self.conversation), "")))

    @property
    def conversation(self) -> list[Any]:
        messages = self.body.get("messages") or self.body.get("input") or self.body.get("contents")
        return messages if isinstance(messages, list) else [messages]

    @cached_property
    def signature(self) -> tuple[str, str]:
        """The same for all the requests of one agent."""
        return repr(self.tools), self.role


def stable_words(text: str) -> str:
    """Without our own replies, and words of three digits or more, such as times and ids."""
    words = [word for word in text.split() if word != DEFAULT_TEXT]
    return " ".join(word for word in words if sum(map(str.isdigit, word)) < 3)


def read_steps(via: Sequence[Any]) -> list[Call | Reply]:
    """The steps of a `via` that the plan's schema accepts."""
    entries: list[Any] = [{"call": step} if isinstance(step, str) else step for step in via]
    return [
        Call(entry["call"], entry.get("with", {})) if "call" in entry else Reply(entry["reply"])
        for entry in entries
    ]


class Route:
    """A request that no step answers gets the default text, or a value that fits its schema."""

    def __init__(self, via: Sequence[Any] = (), replies: Sequence[Any] = ()) -> None:
        self.steps = read_steps(via)
        self.replies = replies
        self.answered: list[AgentRequest] = []  # One for each step taken.
        self.after: list[AgentRequest] = []  # The requests after the last step.
        self._offered: dict[str, None] = {}  # The tools seen since the latest step.

    def guardrail_pause(self, request: AgentRequest) -> float:
        """The seconds that a guardrail beside this agent gets to ask and object, before a step."""
        step = self._next_step()
        is_taken = _tool_call(step, request.tools) if isinstance(step, Call) else step
        return _GUARDRAIL_SECONDS if request.tools and is_taken else 0

    def expects_another(self, request: AgentRequest) -> bool:
        """Whether the next step is a reply that is probably meant for a different request.

        A guardrail may run beside its agent, and either request can arrive first.
        """
        step = self._next_step()
        if not (isinstance(step, Reply) and request.tools):
            return False
        return not fits(step.value, request.schema)

    def answer(self, request: AgentRequest, number: int) -> ModelTurn:
        step = self._next_step()
        if isinstance(step, Reply) and (
            fits(step.value, request.schema) or not self.is_passed_over(request)
        ):
            turn = ModelTurn(number, text=step_text(step.value, request.schema))
        elif isinstance(step, Call) and (call := _tool_call(step, request.tools)):
            turn = ModelTurn(number, call=call)
        else:
            if self.steps and step is None:
                self.after.append(request)
            self._offered.update(dict.fromkeys(tool["name"] for tool in request.tools))
            if not request.schema:
                return ModelTurn(number)
            return ModelTurn(number, text=json.dumps(reply_value(self.replies, request.schema)))
        self.answered.append(request)
        self._offered.clear()
        return turn

    def is_passed_over(self, request: AgentRequest) -> bool:
        """Whether `replies` marks it as a guardrail's. A request with tools is never one."""
        return not request.tools and best_fit(self.replies, request.schema) is not None

    def end(self, allow_empty: bool) -> AgentRequest | None:
        """The first request after the last step that is not a guardrail's."""
        for request in self.after:
            may_be_agent = request.tools or allow_empty or not request.schema
            if may_be_agent and not self.is_passed_over(request):
                return request
        return None

    def has_returned(self, request: AgentRequest) -> bool:
        """Whether an agent that delegated sent it. Its prompt may have changed in between."""
        return any(
            isinstance(step, Call) and (at.tools, at.schema) == (request.tools, request.schema)
            for step, at in zip(self.steps, self.answered, strict=False)
        )

    def has_reached(self, request: AgentRequest) -> bool:
        """Whether it is from an agent with tools at which a step was taken."""
        is_answered = request.signature in (earlier.signature for earlier in self.answered)
        return bool(request.tools) and (is_answered or self.has_returned(request))

    @property
    def before_return(self) -> list[AgentRequest]:
        """The requests from the last step until an agent that delegated has its turn again."""
        return list(takewhile(lambda request: not self.has_returned(request), self.after))

    @property
    def covered(self) -> list[AgentRequest]:
        """The requests after the last step. An agent that delegated has a surface of its own."""
        return list(filterfalse(self.has_returned, self.after))

    @property
    def is_over(self) -> bool:
        """Whether the last step led straight back, or the program is going round in circles."""
        if not self.after:
            return False
        latest = self.after[-1]
        if self.has_returned(latest):
            turns = sum(request.tools == latest.tools for request in self.after)
            return turns > 1 or len(self.after) == 1
        return sum(r.signature == latest.signature for r in self.after) >= _MOST_REPEATS

    def counted(self, requests: Sequence[AgentRequest], allow_empty: bool) -> list[AgentRequest]:
        """Those that have tools, or that may lack them and are not a guardrail's."""
        return [
            request
            for request in requests
            if request.tools or (allow_empty and not self.is_passed_over(request))
        ]

    def destination(self, ending: str, allow_empty: bool) -> list[AgentRequest]:
        """The requests to lock. Raises `SourceError`; `ending` says how the program ended."""
        taken, step = len(self.answered), self._next_step()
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
        if not self.after:
            raise SourceError(
                f"no request followed step {taken} of via, and {ending}; "
                "check that step's values, and that it leads to another agent"
            )
        own = self.counted(self.before_return, allow_empty)
        if own and not self.has_reached(own[0]):
            return self.counted(self.covered, allow_empty)
        if not (allow_empty or self.after[0].tools):
            raise SourceError(
                f"the request after step {taken} of via has no tools; add a reply step if it is a "
                "guardrail's, or set allowEmpty: true if this agent has none"
            )
        if not any(request.tools for request in self.after):
            raise SourceError(
                f"only requests that replies answers followed step {taken} of via, and {ending}; "
                "check that those values get past the guardrails, and that none fits this agent"
            )
        raise SourceError(
            f"step {taken} of via led back to a tool list that the path had already reached; "
            "check that it delegates and that its arguments name an agent, or, if it hands "
            "back to an earlier agent, remove this surface and rename the earlier one after "
            "that agent, as in triage for transfer_to_triage"
        )

    def _next_step(self) -> Call | Reply | None:
        taken = len(self.answered)
        return self.steps[taken] if taken < len(self.steps) else None


def _tool_call(step: Call, tools: Sequence[Tool]) -> ToolCall | None:
    for tool in tools:
        if tool["name"] == step.name:
            space = tool.get("namespace")
            name = step.name.removeprefix(f"{space}.") if space else step.name
            schema, given = tool.get("inputSchema"), step.arguments
            if is_output_tool(tool):
                given = {**likeliest_values(schema or {}), **given}
            return ToolCall(name, complete(given, schema), space)
    return None
