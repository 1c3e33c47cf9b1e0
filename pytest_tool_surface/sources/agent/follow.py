"""Finding every agent of a program, by taking each delegation in a run of its own."""

from collections.abc import Hashable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.surface.observation import Tool
from pytest_tool_surface.core.surface.secrets import holds_secret
from pytest_tool_surface.sources.agent.entries import literal_glob, new_id
from pytest_tool_surface.sources.agent.found import (
    MOST_STEPS,
    Found,
    agent_of,
    count_lists,
    likeness,
    split_pipeline,
)
from pytest_tool_surface.sources.agent.handoffs import (
    Delegation,
    delegates,
    delegations,
    is_same_name,
    may_do_more,
)
from pytest_tool_surface.sources.agent.route import AgentRequest, Route
from pytest_tool_surface.sources.agent.structured import is_output_tool
from pytest_tool_surface.sources.agent.trials import (
    OutOfRunsError,
    Trial,
    Trials,
    settled,
    spelled,
    variations,
)
from pytest_tool_surface.sources.saved.requests import system_prompt, texts_in
from pytest_tool_surface.system.process import describe_exit

_UNNAMED = "main"
_IF_NO_AGENT = "if it leads to no other agent, list it under unfollowed"
_STOPS_EARLY = (
    "the surface has stopAfter and will not see an agent that runs later; to cover those, use a "
    "program that sends one prompt and exits with status 0"
)
_WANTS_OUTPUT_TOOL = (
    "an agent takes its structured output through a tool, which was not called; to reach the "
    "agents after it, add --follow-tool 'final_result*', which also runs any output function"
)


class _CrashError(SourceError):
    pass


class Follower:
    """Breadth first, so each agent gets its shortest path.

    `named_tools` is glob patterns of tools to call besides those that are recognized.
    """

    def __init__(self, trials: Trials, named_tools: Sequence[str]) -> None:
        self.surfaces: list[Found] = []
        self._trials = trials
        self._named_tools = named_tools
        self._problems: list[tuple[Found, str]] = []
        self._taken: dict[str, Found | None] = {}  # For a way back, the surface that it leads to.
        self._reached: set[tuple[str, Hashable]] = set()  # Each label, with the agent behind it.
        self._tried_replies: set[str] = set()

    @property
    def problems(self) -> list[str]:
        """What could not be followed, and what to do about it."""
        return [f"{surface.id}: {problem}" for surface, problem in self._problems]

    @property
    def agents(self) -> list[AgentRequest]:
        """One request of each agent."""
        return list({agent_of(r): r for found in self.surfaces for r in found.requests}.values())

    def follow(self) -> None:
        """Raises `SourceError` if the program shows no agent at all."""
        try:
            trial = self._trials.search([], [], "the first agent")
        except OutOfRunsError:
            raise SourceError("no run got past the guardrails; raise --max-runs") from None
        if trial.fault is not None:
            raise trial.fault
        if not trial.requests:
            ending = "timed out" if trial.status is None else describe_exit(trial.status)
            raise SourceError(f"the program {ending}, and sent the model no request")
        start = self._add_start(_UNNAMED, trial)
        if not any(request.tools for request in trial.requests):
            advice = "if a guardrail or router stopped the program, answer it with a reply step"
            self._problems.append((start, f"no request held tools; {advice}"))
        for surface in self.surfaces:  # It grows as agents are found.
            crashed = [d for d in self._delegations(surface) if not self._visit(surface, d)]
            for delegation in crashed:
                self._visit(surface, delegation, after_siblings=True)
            self._note_output_tool(surface)
            if not surface.via:
                self._try_other_routes(surface)

    def _delegations(self, surface: Found) -> Iterator[Delegation]:
        for request in surface.requests:
            prompt = "\n".join(
                [system_prompt(request.body), *texts_in(request.body.get("messages"))]
            )
            for tool in request.tools:
                if delegates(tool) or self._is_named(tool):
                    yield from delegations(tool, prompt)

    def _note_output_tool(self, surface: Found) -> None:
        tools = (tool for request in surface.requests for tool in request.tools)
        if surface.trial.status and any(is_output_tool(t) and not self._is_named(t) for t in tools):
            self._problems.append((surface, _WANTS_OUTPUT_TOOL))

    def _is_named(self, tool: Tool) -> bool:
        return any(fnmatchcase(tool["name"], glob) for glob in self._named_tools)

    def _visit(self, surface: Found, delegation: Delegation, after_siblings: bool = False) -> bool:
        """False if the program crashed, which it may not do once the agent's siblings have run."""
        # Two agents may each have a tool of one name, with different agents behind them.
        key = delegation.label if delegation.target else repr(delegation.tool)
        if after_siblings or key not in self._taken:
            self._taken[key] = None
            try:
                self._taken[key] = self._take(surface, delegation, after_siblings)
            except OutOfRunsError:
                self._report(surface, delegation, "no runs were left; raise --max-runs")
            except SourceError as error:
                if isinstance(error, _CrashError) and not after_siblings:
                    return False
                self._report(surface, delegation, error.message)
        if earlier := self._taken[key]:
            self._note_way_back(surface, delegation, earlier)
        return True

    def _note_way_back(self, surface: Found, delegation: Delegation, earlier: Found) -> None:
        """Approval must be able to tell, by the earlier surface's id or else by `unfollowed`."""
        if earlier.id == _UNNAMED:
            earlier.id = self._new_id(delegation.agent_name)
        is_understood = earlier in surface.lineage[1:] and is_same_name(
            earlier.id, delegation.agent_name
        )
        if not is_understood and (glob := literal_glob(delegation.label)) not in surface.unfollowed:
            surface.unfollowed.append(glob)

    def _take(self, surface: Found, delegation: Delegation, after_siblings: bool) -> Found | None:
        """Add the agents behind it, or else return the surface that it leads back to."""
        if delegation.is_open_ended:
            raise SourceError("nothing lists the agents that it can reach; add a surface for each")
        if may_do_more(delegation) and not self._is_named(delegation.tool):
            raise SourceError(
                "it may do more than delegate, so it was not called; name it with --follow-tool, "
                f"or {_IF_NO_AGENT}"
            )
        first = self._returning_steps(surface) if after_siblings else []
        via, name = [*surface.via, *first, delegation.step], delegation.agent_name
        if holds_secret(delegation.step) or len(via) > MOST_STEPS:
            raise SourceError(
                "its name looks like a credential, or its path is too long for a plan"
            )
        trial = self._trials.search(via, surface.replies, self._new_id(name))
        end = trial.route.end(allow_empty=not trial.arrived)
        if end is None and trial.status and trial.fault is None:
            raise _CrashError(
                f"the program {describe_exit(trial.status)} before that agent sent a request; "
                "give it the state or settings that the agent needs. To see the program's output, "
                "add a surface with this step, and run it with --surface-explain"
            )
        if end is None:
            raise trial.fault or SourceError(
                f"no agent's request followed the call; {_IF_NO_AGENT}"
            )
        if trial.route.has_reached(end) or not end.tools:
            for earlier in surface.lineage[1:]:
                if end.tools and end.signature in (r.signature for r in earlier.requests):
                    return earlier
            if end.tools or end.signature in (r.signature for r in surface.trial.requests):
                raise SourceError(
                    f"the call led to nothing that was not seen before; {_IF_NO_AGENT}"
                )
        if (delegation.label, end.signature) not in self._reached:
            self._reached.add((delegation.label, end.signature))
            self._add_sub_agent(name, trial, end, surface)
        return None

    def _returning_steps(self, parent: Found) -> list[Any]:
        """The calls of those of its agents that hand back, and may leave state for a sibling."""
        return [
            found.via[-1]
            for found in self.surfaces
            if found.parent is parent and found.trial.route.covered != found.trial.route.after
        ]

    def _try_other_routes(self, start: Found) -> None:
        """A router's other answers can lead to other agents."""
        routers = [request for request in start.requests if not request.tools]
        self._tried_replies.add(spelled(start.replies))
        for name, replies in variations(start.replies, routers):
            if spelled(replies) in self._tried_replies:
                continue
            self._tried_replies.add(spelled(replies))
            try:
                trial = self._trials.run([], replies, "another answer to a guardrail or router")
            except OutOfRunsError:
                problem = "no runs were left for a router's other answers; raise --max-runs"
                self._problems.append((start, problem))
                return
            if trial.fault is not None:
                problem = f"after another answer to a guardrail or router, {trial.fault.message}"
                self._problems.append((start, problem))
            elif set(map(agent_of, trial.requests)) - set(map(agent_of, self.agents)):
                self._add_start(name, trial)

    def _add_start(self, name: str, trial: Trial) -> Found:
        replies = settled(trial.replies, trial.requests)
        found = Found(self._new_id(name), [], trial, trial.requests, replies)
        self.surfaces.append(found)
        if trial.status != 0:
            # Guardrails count too, or one that runs beside its agent could be missed.
            shown = [request.signature for request in trial.requests]
            found.stop_at(trial.requests[: max(map(shown.index, shown)) + 1])
            ending = "did not exit" if trial.status is None else describe_exit(trial.status)
            self._problems.append((found, f"the program {ending}, so {_STOPS_EARLY}"))
        if count_lists(trial.requests) > 1 and (paced := self._pace(found)):
            found.is_parallel = count_lists(paced.parallel) > 1
        return found

    def _add_sub_agent(self, name: str, trial: Trial, end: AgentRequest, parent: Found) -> None:
        # Written down, so that a path through this agent does not end at one of its guardrails.
        guardrails = [request for request in trial.deciding if end.tools and not request.tools]
        replies, known = settled(trial.replies, guardrails), set(map(likeness, self.agents))
        found = Found(self._new_id(name), trial.via, trial, trial.route.covered, replies, parent)
        found.counts_toolless = not end.tools
        self.surfaces.append(found)
        steps = Route(replies=replies).counted(trial.deciding, allow_empty=True)
        if trial.fault is not None:
            self._problems.append((found, f"after that agent's reply, {trial.fault.message}"))
        elif set(map(likeness, steps)) - known - {likeness(end)} and (paced := self._pace(found)):
            for step in split_pipeline(found, paced, known):
                step.id = self._new_id(f"after-{found.id}")
                self.surfaces.append(step)

    def _pace(self, surface: Found) -> Trial | None:
        purpose = f"the order of the agents in {surface.id}"
        try:
            trial = self._trials.run(surface.via, surface.replies, purpose, pace=True)
        except OutOfRunsError:
            return None  # The surface still covers all of them.
        return None if trial.fault else trial

    def _new_id(self, name: str) -> str:
        return new_id(
            "agent" if holds_secret(name) else name, [found.id for found in self.surfaces]
        )

    def _report(self, surface: Found, delegation: Delegation, problem: str) -> None:
        name = "agent" if holds_secret(delegation.label) else delegation.agent_name
        self._problems.append((surface, f"its delegation to {new_id(name, ())}: {problem}"))
