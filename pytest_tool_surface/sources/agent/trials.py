"""Exploratory runs of a program, and the search for replies that get past its guardrails."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.sources.agent.arguments import properties_of
from pytest_tool_surface.sources.agent.command import run_program
from pytest_tool_surface.sources.agent.model import PARALLEL_REQUEST_SECONDS, Model
from pytest_tool_surface.sources.agent.route import AgentRequest, Route
from pytest_tool_surface.sources.agent.structured import best_fit, choices, reply_value
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.process import Output

_MOST_ATTEMPTS = 16  # For one path.
_MOST_REQUESTS = 50  # In one run, because a program may ask again for ever.
_PACE_SECONDS = 0.5


class OutOfRunsError(Exception):
    pass


class Trial(NamedTuple):
    via: list[Any]
    route: Route
    requests: list[AgentRequest]
    status: int | None
    fault: SourceError | None
    parallel: list[AgentRequest]  # In a paced run, those that were open at the same time.

    @property
    def replies(self) -> list[Any]:
        return list(self.route.replies)

    @property
    def arrived(self) -> bool:
        """Whether it reached an agent with tools, and no guardrail seems to have stopped it."""
        if self.via:
            end = self.route.end(allow_empty=False)
            skipped_one = end is not self.route.end(allow_empty=True)
            return bool(end and end.tools and not (skipped_one and self.route.has_reached(end)))
        return any(request.tools for request in self.requests) and not self.status

    @property
    def deciding(self) -> list[AgentRequest]:
        """The requests whose replies may decide whether it arrives."""
        return self.route.before_return if self.route.after else self.requests

    @property
    def progress(self) -> tuple[int, ...]:
        seen = {request.signature for request in self.requests}
        with_tools = {request.signature for request in self.requests if request.tools}
        return self.arrived, len(self.route.answered), len(with_tools), len(seen)


class Trials:
    """Runs a source whose placeholders are expanded, at most `most_runs` times."""

    def __init__(
        self, source: Source, context: Context, most_runs: int, show: Callable[[str], None]
    ) -> None:
        self.runs = 0
        self.most_runs = most_runs
        self._source = source
        self._context = context
        self._show = show
        self._has_guardrails = False

    def run(self, via: list[Any], replies: list[Any], purpose: str, pace: bool = False) -> Trial:
        """With `pace`, each reply after the steps is delayed, to see which requests wait for it."""
        if self.runs == self.most_runs:
            raise OutOfRunsError
        self.runs += 1
        self._show(f"Run {self.runs} of at most {self.most_runs}: {purpose}")
        route, requests, parallel = Route(via, replies), list[AgentRequest](), list[AgentRequest]()
        waiting: list[AgentRequest] = []

        def pause(request: AgentRequest) -> float:
            if not pace or len(route.answered) < len(route.steps):
                return route.guardrail_pause(request) if self._has_guardrails else 0
            if not route.is_passed_over(request):
                parallel.extend([*waiting, request] if waiting else [])
                waiting.append(request)
            # A check holds such a request at a reply step, where a slower one can overtake it.
            is_held = bool(via and request.tools)
            return _PACE_SECONDS + (PARALLEL_REQUEST_SECONDS + _PACE_SECONDS if is_held else 0)

        def record(request: AgentRequest) -> bool:
            requests.append(request)
            if request in waiting:
                waiting.remove(request)
            return route.is_over or len(requests) == _MOST_REQUESTS

        output = Output()
        model = Model(record, route, output, close_on_fault=True, pause=pause)
        status, _ = run_program(
            self._source, self._context, model, output, lambda: bool(route.after) and model.is_quiet
        )
        if not via:
            self._has_guardrails |= bool(parallel) or any(choices(r.schema) for r in requests)
        return Trial(via, route, requests, status, model.fault, parallel)

    def search(self, via: list[Any], replies: list[Any], purpose: str) -> Trial:
        """The run that got furthest. Each attempt changes one value of the best run so far."""
        trials, tried = [self.run(via, replies, purpose)], set[str]()
        while not trials[-1].arrived and len(trials) < _MOST_ATTEMPTS:
            latest = trials[-1]
            tried.add(spelled(settled(latest.replies, latest.deciding)))
            candidates = (
                other
                for trial in sorted(trials, key=lambda trial: trial.progress, reverse=True)
                for _, other in variations(trial.replies, trial.deciding)
                if spelled(other) not in tried
            )
            if (other := next(candidates, None)) is None:
                break
            tried.add(spelled(other))
            trials.append(self.run(via, other, f"{purpose}, with other replies"))
        if via and not trials[-1].arrived:
            return trials[0]  # What seemed a guardrail may be an agent without tools.
        return max(trials, key=lambda trial: trial.progress)


def settled(replies: list[Any], requests: Sequence[AgentRequest]) -> list[Any]:
    """`replies`, with the answers that the requests for structured output got by default."""
    replies = list(replies)
    for request in requests:
        schema = request.schema
        fields = list(choices(schema)) or ([] if request.tools else [*properties_of(schema)][:1])
        if fields and best_fit(replies, schema) is None:
            value = reply_value(replies, schema)
            if reply := {name: value[name] for name in fields if name in value}:
                replies.append(reply)
    return replies


def variations(
    replies: list[Any], requests: Sequence[AgentRequest]
) -> Iterator[tuple[str, list[Any]]]:
    """The replies with one boolean or enumerated value changed, each with a name for the change."""
    replies = settled(replies, requests)
    for schema in (request.schema for request in requests):
        current = reply_value(replies, schema)
        fields = choices(schema)
        for name, values in fields.items():
            reply = {field: current[field] for field in fields}
            kept = [other for other in replies if other != reply]
            for value in values:
                if value != reply[name]:
                    yield value if isinstance(value, str) else name, [*kept, reply | {name: value}]


def spelled(replies: list[Any]) -> str:
    return repr(sorted(json.dumps(reply, sort_keys=True) for reply in replies))
