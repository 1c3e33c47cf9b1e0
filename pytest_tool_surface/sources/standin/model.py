"""What the stand-in makes of each request. It answers with text, so no tool is ever called."""

import re
import threading
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from pytest_tool_surface.core.errors import InvalidInputError, SourceError
from pytest_tool_surface.core.jsontext import parse_json
from pytest_tool_surface.core.limits import MAX_TOOLS
from pytest_tool_surface.core.observation import Observation
from pytest_tool_surface.core.union import ToolUnion
from pytest_tool_surface.sources.dsh.declarations import RUN_CODE, Declarations
from pytest_tool_surface.sources.process import Output
from pytest_tool_surface.sources.shapes import invalid, tools_in_request
from pytest_tool_surface.sources.standin.replies import Reply, generation, preliminary, refusal

_MENTIONS_TOOLS = re.compile(rb'"(tools|functions|toolConfig)"\s*:')


class Model:
    """Safe to use from many threads. Once `over`, it takes note of nothing more."""

    def __init__(self, stop_after: int | None, output: Output) -> None:
        self.fault: SourceError | None = None
        self.requests = 0
        self.requests_with_tools = 0
        self.unknown_requests = 0
        # Which request with tools was the last to show a new one: the `stopAfter` to suggest.
        self.last_news = 0
        self._stop_after = stop_after
        self._closed = False
        self._output = output
        self._union = ToolUnion()
        self._declarations = Declarations()
        self._lock = threading.RLock()

    @property
    def over(self) -> bool:
        stopped = self.requests_with_tools == self._stop_after
        return stopped or self._closed or self.fault is not None

    def close(self) -> None:
        with self._lock:
            self._closed = True

    def observation(self) -> Observation:
        unstable = self._union.unstable or self._declarations.unstable
        return Observation(tuple(self._union.tools), self._declarations.text, unstable=unstable)

    def fail(self, fault: SourceError) -> None:
        with self._lock:
            if not self.over:
                self.fault = fault
                self._output.add_line(fault.withheld)

    def answer(self, method: str, target: str, content: bytes) -> Reply | None:
        """The reply; None once the run is over. Raises `SourceError`."""
        with self._lock:
            if self.over:
                return None
            reply = self._answer(method, target, content)
            return None if self.over else reply

    def _answer(self, method: str, target: str, content: bytes) -> Reply:
        if reply := preliminary(method, target):
            return reply
        is_model_call = generation(target, {}) is not None or "/invoke" in target
        body = _parse(content) if method == "POST" and is_model_call else None
        if body is not None and (reply := generation(target, body)):
            self._note(body)
            return reply
        line = f"the stand-in does not serve {method} {urlsplit(target).path}"
        if _MENTIONS_TOOLS.search(content):
            raise SourceError(
                "the program sent tools to an API that the stand-in does not serve; "
                "save that request and lock it with a file source",
                withheld=line,
            )
        self.unknown_requests += 1
        self._output.add_line(line)
        return refusal(404, line)

    def _note(self, body: dict[str, Any]) -> None:
        self.requests += 1
        if tools := tools_in_request(body):
            known = len(self._union.tools)
            self._union.add(tools)
            if len(self._union.tools) > known:
                self.last_news = self.requests_with_tools + 1
            if len(self._union.tools) > MAX_TOOLS:
                raise invalid(f"more than {MAX_TOOLS} tools; split the surface")
            if any(tool["name"] == RUN_CODE for tool in tools):
                self._declarations.add("\n".join(_system_texts(body)))
            self.requests_with_tools += 1  # Last, because it can end the run.


def _system_texts(body: dict[str, Any]) -> Iterator[str]:
    prompts = [body.get("system"), body.get("instructions")]
    prompts += [
        message.get("content")
        for message in _objects(body.get("messages")) + _objects(body.get("input"))
        if message.get("role") in ("system", "developer")
    ]
    for prompt in prompts:
        texts = [prompt, *(part.get("text") for part in _objects(prompt))]
        yield from (text for text in texts if isinstance(text, str))


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _parse(content: bytes) -> dict[str, Any]:
    try:
        body = parse_json(content, "INVALID_REQUEST", "a request to the model")
    except InvalidInputError as error:
        raise SourceError(error.message) from None
    if not isinstance(body, dict):
        raise SourceError("a request to the model is not a JSON object; mend the program")
    return body
