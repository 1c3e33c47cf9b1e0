"""The `command` source: the tools that a program sends to a model, for which we stand in."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.sources.agent.environment import agent_command, agent_environment
from pytest_tool_surface.sources.agent.model import Model
from pytest_tool_surface.sources.agent.recorder import RequestRecorder
from pytest_tool_surface.sources.agent.route import AgentRequest, Route
from pytest_tool_surface.sources.agent.server import StandIn
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.environment import note_held_back
from pytest_tool_surface.sources.process import Output, source_process
from pytest_tool_surface.system.process import describe_exit


def observe(source: Source, context: Context) -> list[Observation]:
    """Raises `SourceError`.

    The program is killed at its `stopAfter`th request, which is left unanswered. Otherwise it must
    exit 0 within the timeout. After `via` it may also fail, fall quiet or go round in circles.
    """
    run = _Run(source, context)
    try:
        return [run.observe()]
    except SourceError as error:
        fault = error
    # Raised outside the handler, so that the original's frames are not kept as its context.
    raise run.explained(fault)


def run_program(
    source: Source,
    context: Context,
    model: Model,
    output: Output,
    until: Callable[[], bool] = lambda: False,
) -> tuple[int | None, list[str]]:
    """Its exit status, or None if it had to be killed, and the variables that were held back."""
    options = source.options
    env, deadline = options.get("env", {}), time.monotonic() + source.timeout
    with (
        TemporaryDirectory(prefix="tool-surface-", ignore_cleanup_errors=True) as scratch,
        StandIn(model) as stand_in,
    ):
        variables, held_back = agent_environment(
            env, stand_in.url, options.get("allowHosts", ()), Path(scratch)
        )
        with source_process(
            agent_command(source.target, env, stand_in.url),
            cwd=context.locate(options.get("cwd", ".")),
            env=variables,
            output=output,
            piped=False,
        ) as program:
            while program.poll() is None and time.monotonic() < deadline:
                if model.closed or until():
                    break
                stand_in.handle_request()
            status = program.returncode
        if status is not None:
            stand_in.drain()
        model.close()
        return status, held_back


class _Run:
    def __init__(self, source: Source, context: Context) -> None:
        self._source = source
        self._context = context
        self._stop_after: int | None = source.options.get("stopAfter")
        self._output = Output()
        self._route = Route(source.options.get("via", ()), source.options.get("replies", ()))
        self._capture = RequestRecorder(source, context, self._route)
        self._model = Model(
            self._record, self._route, self._output, close_on_fault=True, pause=self._pause
        )
        self._is_complete = False  # The program was stopped because nothing more was expected.
        self._held_back: list[str] = []

    def observe(self) -> Observation:
        status, self._held_back = run_program(
            self._source, self._context, self._model, self._output, self._has_fallen_quiet
        )
        if self._model.fault is not None:
            raise self._model.fault
        timeout = f"was still running after {self._source.timeout:g} s"
        ending = f"the program {timeout if status is None else describe_exit(status)}"
        if self._route.steps and self._model.requests:
            return self._observe_after_via(status, ending)
        counted = self._capture.counted
        if counted != self._stop_after and not (counted and status == 0 and not self._stop_after):
            raise SourceError(f"{ending}; {self._what_was_sent()}; {self._advice(status)}")
        return self._capture.observation()

    def _observe_after_via(self, status: int | None, ending: str) -> Observation:
        for request in self._route.destination(ending, self._context.allow_empty):
            self._capture.add(request)
        if status is None and not self._is_complete:
            raise SourceError(f"{ending}; raise timeout if it is only slow{self._or_stop_early()}")
        seen = self._capture.observation()
        if not status or self._is_complete:
            return seen
        note = f"After the last step of via, {ending}, so any agent that runs later is not locked."
        return replace(seen, notes=(*seen.notes, note))

    def explained(self, fault: SourceError) -> SourceError:
        """The fault with the program's output, and with credentials as a possible cause."""
        if fault is self._model.fault:
            message = fault.message + self._or_stop_early()
            return self._output.attached_to(SourceError(message, category=fault.code))
        if fault.output:
            self._output.add_line(fault.output)
        return note_held_back(self._output.attached_to(fault), self._held_back)

    def _record(self, request: AgentRequest) -> bool:
        if self._route.steps:
            self._is_complete = self._route.is_over or self._after_via() == self._stop_after
            return self._is_complete
        self._capture.add(request)
        return self._capture.counted == self._stop_after

    def _pause(self, request: AgentRequest) -> float:
        # Without it, a guardrail of an agent on the path sometimes asks after the last step.
        has_guardrails = self._route.replies or self._source.options.get("parallel")
        return self._route.guardrail_pause(request) if has_guardrails else 0

    def _has_fallen_quiet(self) -> bool:
        if self._model.is_quiet and self._after_via():
            self._is_complete = True
        return self._is_complete

    def _after_via(self) -> int:
        return len(self._route.counted(self._route.covered, self._context.allow_empty))

    def _or_stop_early(self) -> str:
        count = self._after_via()
        return f"; or set stopAfter: {count} to lock only what came before" if count else ""

    def _what_was_sent(self) -> str:
        model = self._model
        if not model.requests:
            sent = "it sent the model no request"
        elif self._context.allow_empty:
            sent = f"it sent the model {model.requests} requests"
        else:
            sent = (
                f"{self._capture.counted} of its {model.requests} requests to the model held tools"
            )
        if model.unknown_requests:
            sent += f", and {model.unknown_requests} went to APIs that the stand-in does not serve"
        return sent

    def _advice(self, status: int | None) -> str:
        counted, requests = self._capture.counted, self._model.requests
        if counted and self._stop_after is not None:
            return f"stopAfter is {self._stop_after}, so lower it if that is all of them"
        if counted:
            suggestion = f"set stopAfter: {self._capture.last_new}"
            return f"if it never exits or cannot use a text reply, {suggestion}"
        if status is None:
            return "raise timeout if it is only slow"
        if requests:
            return (
                "if a guardrail or router runs first, answer it with via: [{reply: ...}] or "
                "replies; if this agent has no tools, set allowEmpty: true"
            )
        if status == 0:
            return (
                "give it a prompt as an argument, and let it take the base URL from the environment"
            )
        return "check that it runs with nothing on stdin, and that its paths fit its cwd"
