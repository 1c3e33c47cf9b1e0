"""Tools that arrive as data: a saved file, what a fixture returns, or a request in production."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any

from pytest_tool_surface.core.errors import SourceError, as_source_error
from pytest_tool_surface.core.formats.validation import problems
from pytest_tool_surface.core.limits import MAX_TOOLS
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.observation import (
    DIMENSION_KEYS,
    Dimensions,
    Observation,
    Tool,
    join_instructions,
)
from pytest_tool_surface.core.times import TIME_FORM, parse_time
from pytest_tool_surface.sources.saved import layouts
from pytest_tool_surface.sources.saved.request_tools import (
    refuse_earlier_turns,
    refuse_preset,
    tools_in_request,
)
from pytest_tool_surface.sources.saved.requests import Requests
from pytest_tool_surface.sources.saved.shapes import invalid, read_tools, too_many_tools
from pytest_tool_surface.sources.saved.values import as_json

# A request may have no tools, and an MCP exchange has other messages than its listing.
_TOOLLESS_KEYS = layouts.REQUEST_KEYS | {
    "capabilities",
    "instructions",
    "method",
    "protocolVersion",
}
_LABEL_KEYS = (*DIMENSION_KEYS, "deploymentRevision")
_MAX_SECONDS = 10**11  # Later than this, the number is not in seconds.


def reading_options(source: Source) -> dict[str, bool]:
    """The keyword options of `SavedReader` and the functions below, from a plan's source."""
    return {
        "include_prompt": "systemPrompt" in source.options.get("include", ()),
        "allow_presets": source.options.get("allowPresets", False),
    }


def observe_object(value: object, **options: bool) -> Observation:
    """As if `value` had been saved as JSON, so that a fixture and a file agree."""
    with as_invalid_observation():
        is_live = options.get("is_live", False)
        return observe_values([as_json(value, "the value", leave_unchanged=is_live)], **options)


def observe_text(data: bytes | str, **options: bool) -> Observation:
    with as_invalid_observation():
        return observe_values(layouts.json_values(data, "the text"), **options)


def observe_values(values: Iterable[Any], **options: bool) -> Observation:
    reader = SavedReader(**options)
    for value in values:
        reader.add(value)
    return reader.observation()


class SavedReader:
    """Gathers saved values into one observation. Every method raises `SourceError`.

    The pages of a listing are joined into one list, and so are definitions that stand alone. Each
    other listing or request is a list of its own.

    `is_live` is for one request that a running program is about to send. It may have no tools, and
    since that program checks each turn as it comes, it may continue a conversation.
    """

    def __init__(
        self,
        *,
        include_prompt: bool = False,
        allow_presets: bool = False,
        is_live: bool = False,
    ) -> None:
        self._allow_presets = allow_presets
        self._requests = Requests(include_prompt)
        self._provenance = _Provenance()
        self._instructions: set[str] = set()
        self._single_tools: list[Tool] = []
        self._pages: list[Tool] | None = None  # Of a listing whose last page is still to come.
        self._has_list = self._is_live = is_live
        self._answers: list[Callable[[], str]] = []  # Of the requests so far. Few are ever needed.

    def add(self, value: Any) -> None:
        if layouts.is_lock_file(value):
            raise layouts.not_an_observation("a lock file")
        if (exchanges := _exchanges(value)) is not None:
            self._add_traffic(exchanges)
        elif layouts.is_one_tool(value):
            self._single_tools += read_tools([value])
            if len(self._single_tools) > MAX_TOOLS:
                raise too_many_tools()
        else:
            for message in map(layouts.with_parsed_body, layouts.messages_in(value)):
                found = self._add_message(message, _time_of(message))
                if "response" in message:
                    self._answers.append(partial(str, message["response"]))
                # Beside values that hold lists, one that we do not recognize would pass unread.
                if not found and _TOOLLESS_KEYS.isdisjoint(message):
                    raise layouts.no_tools()

    def observation(self) -> Observation:
        if self._single_tools:
            self._add_list(self._single_tools, None, None)
        if not self._has_list:
            raise layouts.no_tools()
        if self._pages is not None:
            raise SourceError(
                "the listing ends with a cursor, so a page is unread; save every page"
            )
        seen = self._requests.observation()
        if self._instructions:
            texts = [*self._instructions, seen.instructions]
            seen = replace(seen, instructions=join_instructions(texts))
        return self._provenance.apply(seen)

    def _add_traffic(self, exchanges: list[Any]) -> None:
        from pytest_tool_surface.sources.saved.traffic import answer_to, bodies_in

        for number, exchange in enumerate(exchanges, 1):
            try:
                with as_invalid_observation():
                    for body, time in bodies_in(exchange):
                        self._add_recorded(layouts.with_parsed_body(body), time)
                self._answers.append(partial(answer_to, exchange))
            except SourceError as error:
                message = f"recorded request {number}: {error.message}"
                raise SourceError(message, category=error.code) from None

    def _add_recorded(self, body: dict[str, Any], time: int | None) -> None:
        if "jsonrpc" in body:
            for message in layouts.messages_in(body):
                self._add_message(message, time)
        # Another service's body may have `instructions` or `recordedAt` with any meaning.
        elif (tools := self._tools_in(body)) is not None:
            self._add_list(tools, body, time)
        elif not layouts.REQUEST_KEYS.isdisjoint(body):
            self._requests.add([], body)

    def _add_message(self, message: dict[str, Any], time: int | None) -> bool:
        """Whether the message has a list of tools."""
        tools = self._tools_in(message)
        self._provenance.add_labels(message)
        if instructions := layouts.server_instructions(message):
            self._instructions.add(instructions)
            message = {**message, "instructions": None}  # They are not a system prompt too.
        if tools is None:
            self._requests.add([], message)
            return False
        self._has_list = True
        self._pages = (self._pages or []) + tools
        if len(self._pages) > MAX_TOOLS:
            raise too_many_tools()
        # Servers that cannot leave a field out end their listing with an empty cursor.
        if message.get("nextCursor", message.get("next_cursor")) in (None, ""):
            self._add_list(self._pages, message, time)
            self._pages = None
        return True

    def _tools_in(self, message: dict[str, Any]) -> list[Tool] | None:
        if not self._allow_presets:
            refuse_preset(message)
        if not self._is_live:
            refuse_earlier_turns(message, self._was_answered)
        return tools_in_request(message)

    def _was_answered(self, turn_id: str) -> bool:
        quoted = (f'"{turn_id}"', f"'{turn_id}'")
        texts = (answer() for answer in reversed(self._answers))
        return any(form in text for text in texts for form in quoted)

    def _add_list(self, tools: list[Tool], request: Any, time: int | None) -> None:
        self._has_list = True
        self._requests.add(tools, request)
        self._provenance.add_time(tools, time)


def _exchanges(value: Any) -> list[Any] | None:
    """The requests and responses of a VCR cassette or a HAR file."""
    if not isinstance(value, dict) or "tools" in value:
        return None
    log = value.get("log")
    entries = log.get("entries") if isinstance(log, dict) else None
    places = (value.get("interactions"), value.get("http_interactions"), entries)
    return next((place for place in places if isinstance(place, list)), None)


def as_invalid_observation() -> AbstractContextManager[None]:
    return as_source_error("invalid-observation")


def _time_of(message: dict[str, Any]) -> int | None:
    if "recordedAt" in message:
        if (time := parse_time(message["recordedAt"])) is None:
            raise invalid(f"recordedAt must be {TIME_FORM}")
        return time
    # LiteLLM logs seconds since the epoch, and its proxy exports a time as text.
    started = message.get("startTime")
    if isinstance(started, int | float) and 1 < started < _MAX_SECONDS:
        return int(started * 1000)
    return parse_time(started)


class _Provenance:
    """What saved values say about themselves: dimensions, revision and time of recording."""

    def __init__(self) -> None:
        self._labels: dict[str, Any] | None = None
        self._last_seen: dict[str, int] = {}  # For each distinct list.
        self._has_undated_list = False

    def add_labels(self, message: dict[str, Any]) -> None:
        labels = {key: message[key] for key in _LABEL_KEYS if key in message}
        if self._labels not in (None, labels):
            raise invalid(
                "the observations differ in dimensions or revision; give each its own surface"
            )
        self._labels = labels

    def add_time(self, tools: list[Tool], time: int | None) -> None:
        if time is None:
            self._has_undated_list = True
        else:
            key = repr(tools)
            self._last_seen[key] = max(time, self._last_seen.get(key, time))

    def apply(self, observation: Observation) -> Observation:
        """Evidence is as old as the list that has gone unseen for longest."""
        labels, dimensions = self._labels or {}, None
        if not (labels or self._last_seen):
            return observation
        if labels.keys() & DIMENSION_KEYS:
            for problem in problems(labels, "manifest", "dimensions"):
                raise invalid(f"in the observation, {problem.message}")
            dimensions = Dimensions(*(labels[key] for key in DIMENSION_KEYS))
        if not isinstance(revision := labels.get("deploymentRevision"), str | None):
            raise invalid("deploymentRevision must be text")
        time = None if self._has_undated_list else min(self._last_seen.values(), default=None)
        return replace(observation, dimensions=dimensions, revision=revision, recorded_at=time)
