"""What the stand-in does with each request, however that request reached it."""

import re
import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urlsplit

from pytest_tool_surface.core.errors import SourceError, as_source_error
from pytest_tool_surface.core.formats.jsontext import parse_json
from pytest_tool_surface.sources.agent.replies import api_for, may_generate, preliminary
from pytest_tool_surface.sources.agent.replies.wire import ID_MARK, ModelTurn, Response, refusal
from pytest_tool_surface.sources.agent.route import AgentRequest, Route
from pytest_tool_surface.sources.process import Output
from pytest_tool_surface.sources.saved.request_tools import (
    hosted_agent,
    refuse_earlier_turns,
    refuse_stored_prompt,
    tools_in_request,
)

_MENTIONS_TOOLS = re.compile(rb'"(tools|functions|toolConfig|mcp_servers)"\s*:|"tool_definition"')
_MENTIONS_AGENT = re.compile(rb'"(agent|agent_id|assistant_id)"\s*:')
PARALLEL_REQUEST_SECONDS = 3.0
_QUIET_SECONDS = 10.0


class Model:
    """Safe to use from many threads. Once it is closed, it answers and records nothing more.

    `record` is given each request for output, and returns True to close the model before that
    request is answered. With `close_on_fault`, the first fault closes it too. `pause` gives
    the seconds for which a request waits before it is recorded.
    """

    def __init__(
        self,
        record: Callable[[AgentRequest], bool],
        route: Route,
        output: Output,
        close_on_fault: bool,
        pause: Callable[[AgentRequest], float] = lambda request: 0,
    ) -> None:
        self.route = route
        self.fault: SourceError | None = None
        self.closed = False
        self.requests = 0
        self.unknown_requests = 0
        self._record = record
        self._output = output
        self._close_on_fault = close_on_fault
        self._pause = pause
        self._changed = threading.Condition()
        self._latest_at = time.monotonic()

    @property
    def is_quiet(self) -> bool:
        """Whether it has waited so long for another request that none is to be expected."""
        return time.monotonic() - self._latest_at > _QUIET_SECONDS

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def fail(self, fault: SourceError) -> Response | None:
        """Keep the first fault. The result is what `answer` gives for the request at fault."""
        with self._changed:
            if self.fault is None and not self.closed:
                self.fault = fault
                self._output.add_line(fault.output)
            if self._close_on_fault:
                self.close()
            return None if self.closed else refusal(400, fault.message)

    def answer(self, method: str, target: str, content: bytes) -> Response | None:
        """None if the model is closed."""
        with self._changed:
            try:
                response = None if self.closed else self._answer(method, target, content)
            except SourceError as error:
                return self.fail(error)
            return None if self.closed else response

    def _answer(self, method: str, target: str, content: bytes) -> Response:
        if response := preliminary(method, target):
            return response
        refuse_stored_prompt(unquote(target))
        if method == "POST" and may_generate(target):
            body = _parse(content)
            if api := api_for(target, body):
                return api(body, self._take_turn(self._read(body)))
        line = f"the stand-in does not serve {method} {urlsplit(target).path}"
        self._output.add_line(line)
        # A program may carry on after the 404, and would then pass on its other requests.
        if _MENTIONS_TOOLS.search(content):
            raise SourceError(
                "the program sent tools to an API that the stand-in does not serve; "
                "save that request and lock it with a file source"
            )
        if _MENTIONS_AGENT.search(content):
            raise hosted_agent()
        self.unknown_requests += 1
        return refusal(404, line)

    def _read(self, body: dict[str, Any]) -> AgentRequest:
        try:
            refuse_earlier_turns(body, was_seen=lambda turn_id: ID_MARK in turn_id, is_request=True)
            return AgentRequest(body, tools_in_request(body) or [])
        except SourceError as error:
            self.fail(error)  # A test still gets its reply, and then this error from the surface.
            return AgentRequest(body, [])

    def _take_turn(self, request: AgentRequest) -> ModelTurn:
        self._latest_at = time.monotonic()
        self._changed.wait_for(lambda: self.closed, self._pause(request))
        self._changed.wait_for(
            lambda: self.closed or not self.route.expects_another(request),
            PARALLEL_REQUEST_SECONDS,
        )
        if self.closed:
            return ModelTurn(0)  # It is never sent.
        self.requests += 1
        turn = self.route.answer(request, self.requests)
        self.closed = self._record(request)
        self._changed.notify_all()
        return turn


def _parse(content: bytes) -> dict[str, Any]:
    with as_source_error():
        body = parse_json(content, "INVALID_REQUEST", "a request to the model")
    if not isinstance(body, dict):
        raise SourceError("a request to the model is not a JSON object; fix the program's client")
    return body
