"""The object that the `stand_in_model` fixture gives to a test."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.formats.validation import problems
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.sources.agent import Recording
from pytest_tool_surface.sources.agent.model import Model
from pytest_tool_surface.sources.agent.recorder import RequestRecorder
from pytest_tool_surface.sources.agent.replies.wire import Response, refusal
from pytest_tool_surface.sources.agent.route import AgentRequest, Route
from pytest_tool_surface.sources.agent.server import StandIn
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.process import Output

# Where a suite forbids sockets. Nothing listens here, and httpx requests never leave the process.
_URL_WITHOUT_SERVER = "http://127.0.0.1:0"


class StandInModel(Recording):
    """Answers every request with `OK` or a value that fits its schema, unless `via` has a step.

    `url` is its base URL, and `requests` holds the bodies that it received, oldest first.
    """

    def __init__(self) -> None:
        self.url = _URL_WITHOUT_SERVER
        self._received: list[AgentRequest] = []
        self._output = Output()
        self._model = Model(self._record, Route(), self._output, close_on_fault=False)

    @property
    def requests(self) -> list[dict[str, Any]]:
        return [request.body for request in self._received]

    def via(self, *steps: Any) -> None:
        """Take these steps, written as in a plan. The surface is the requests after them."""
        plan = {"surfaces": {"any": {"source": {"command": ["any"], "via": list(steps)}}}}
        if next(iter(problems(plan, "plan")), None) is not None:
            raise ValueError(
                "via takes one or more steps; write each as a tool's name, "
                '{"call": NAME, "with": {...}} or {"reply": VALUE}'
            )
        self._model.route = Route(steps)

    def answer(self, method: str, target: str, content: bytes) -> Response:
        return self._model.answer(method, target, content) or refusal(400, "the test has ended")

    @contextmanager
    def serving(self) -> Iterator[None]:
        try:
            server = StandIn(self._model)
        except (OSError, RuntimeError):  # pytest-socket raises a RuntimeError.
            server = None
        if server is None:
            yield
            return
        self.url = server.url
        with server:
            thread = threading.Thread(target=server.serve_forever, args=[0.01], daemon=True)
            thread.start()
            try:
                yield
            finally:
                self._model.close()
                server.shutdown()

    def observe(self, source: Source, context: Context) -> Observation:
        model, capture = self._model, RequestRecorder(source, context, self._model.route)
        if model.fault is not None:
            raise self._output.attached_to(model.fault)
        if not self._received:
            raise self._output.attached_to(SourceError(self._why_no_request()))
        received = list(self._received)
        if model.route.steps:
            received = model.route.destination("the fixture returned", context.allow_empty)
        for request in received:
            capture.add(request)
        if not capture.counted:
            raise SourceError(
                f"none of the {len(received)} requests to stand_in_model held tools; if a "
                'guardrail runs first, answer it with stand_in_model.via({"reply": ...}); '
                "if this agent has no tools, set allowEmpty: true"
            )
        return capture.observation()

    def _record(self, request: AgentRequest) -> bool:
        self._received.append(request)
        return False

    def _why_no_request(self) -> str:
        if self.url == _URL_WITHOUT_SERVER:
            advice = (
                "this suite blocks sockets, so allow 127.0.0.1 if the client does not use httpx"
            )
        else:
            advice = (
                "check that no mock, cassette or network block stops it, and create a client "
                "that does not use httpx inside the fixture"
            )
        problem = "stand_in_model received no request"
        return f"{problem}; call the agent before the fixture returns; {advice}"
