"""Finding every agent of a program, by taking each delegation in a run of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.surface.observation import Tool
from pytest_tool_surface.core.surface.secrets import holds_secret
from pytest_tool_surface.sources.agent.entries import literal_glob, new_id
from pytest_tool_surface.sources.agent.handoffs import (
    Delegation,
    delegates,
    delegations,
    is_same_name,
    may_do_more,
)
from pytest_tool_surface.sources.agent.route import AgentRequest
from pytest_tool_surface.sources.agent.structured import reply_value
from pytest_tool_surface.sources.agent.trials import (
    OutOfRunsError,
    Trial,
    Trials,
    settled,
    signature,
    spelled,
    variations,
)
from pytest_tool_surface.sources.saved.requests import system_prompt, texts_in
from pytest_tool_surface.system.process import describe_exit

_UNNAMED = "main"
_DEEPEST = 64  # The most steps that a plan's `via` may have.
_IF_NO_AGENT = "if it leads to no other agent, list it under unfollowed"
_UNREACHABLE = (
    "another agent or a guardrail ran beside or after it, and no steps lead there; add a surface "
    "whose command runs that one alone"
)


class _CrashError(SourceError):
    pass


@dataclass(eq=False)
class Found:
    """One surface. Without `via`, it has every agent that runs before any delegation."""

    id: str
    trial: Trial
    requests: list[AgentRequest]  # Those that it locks.
    replies: list[Any]
    parent: "Found | None" = None
    unfollowed: list[str] = field(default_factory=list)

    @property
    def stop_after(self) -> int | None:
        """For a program that does not exit by itself: the last request that shows a new agent."""
        if self.trial.via or self.trial.status == 0:
            return None
        shown = [(request.tools, request.schema) for request in self.requests]
        return max(shown.index(agent) for agent in shown) + 1

    @property
    def allow_empty(self) -> bool:
        # `stopAfter` must count a guardrail too, or one that runs beside its agent could be missed.
        counted = self.requests[: self.stop_after] if self.stop_after else []
        has_tools = any(request.tools for request in self.requests)
        return not has_tools or not all(request.tools for request in counted)

    @property
    def options(self) -> dict[str, Any]:
        """What its source adds to the program's."""
        options = {
            "replies": self.replies,
            "via": self.trial.via,
            "stopAfter": self.stop_after,
            "unfollowed": self.unfollowed,
        }
        return {key: value for key, value in options.items() if value}

    @property
    def lineage(self) -> list["Found"]:
        return [self, *(self.parent.lineage if self.parent else ())]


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
        self._reached: set[tuple[str, str]] = set()  # Each label, with the agent behind it.
        self._tried_replies: set[str] = set()
        self._unreachable: set[str] = set()  # The likeness of each agent that no steps lead to.

    @property
    def problems(self) -> list[str]:
        """What could not be followed, and what to do about it."""
        return [f"{surface.id}: {problem}" for surface, problem in self._problems]

    @property
    def agents(self) -> list[AgentRequest]:
        """One request of each agent."""
        first = [surface for surface in self.surfaces if not surface.trial.via]
        distinct = {signature(request): request for start in first for request in start.requests}
        later = [surface.requests[0] for surface in self.surfaces if surface.trial.via]
        return [*distinct.values(), *later]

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
            if not surface.trial.via:
                self._try_other_routes(surface)

    def _delegations(self, surface: Found) -> Iterator[Delegation]:
        for request in surface.requests:
            prompt = "\n".join(
                [system_prompt(request.body), *texts_in(request.body.get("messages"))]
            )
            for tool in request.tools:
                if delegates(tool) or self._is_named(tool):
                    yield from delegations(tool, prompt)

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
        via, name = [*surface.trial.via, *first, delegation.step], delegation.agent_name
        if holds_secret(delegation.step) or len(via) > _DEEPEST:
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
                if end.tools and signature(end) in map(signature, earlier.requests):
                    return earlier
            if end.tools or signature(end) in map(signature, surface.trial.requests):
                raise SourceError(
                    f"the call led to nothing that was not seen before; {_IF_NO_AGENT}"
                )
        if (delegation.label, signature(end)) not in self._reached:
            self._reached.add((delegation.label, signature(end)))
            found = self._add(name, trial, end, surface)
            self._add_successors(found, f"after-{found.id}")
        return None

    def _returning_steps(self, parent: Found) -> list[Any]:
        """The calls of those of its agents that hand back, and may leave state for a sibling."""
        return [
            found.trial.via[-1]
            for found in self.surfaces
            if found.parent is parent and found.trial.route.has_reached(found.trial.requests[-1])
        ]

    def _add_successors(self, surface: Found, name: str) -> None:
        """Other agents may run after this one has answered, as in a pipeline."""
        route, answers = surface.trial.route, list[Any]()
        later = [request for request in route.after if not route.is_passed_over(request)]
        own_place = later.index(surface.requests[0])
        known = set(map(_likeness, self.agents))
        for place, request in enumerate(later):
            if place > own_place and _likeness(request) not in known | self._unreachable:
                via = [*surface.trial.via, *answers]
                trial = self._trials.run(via, surface.trial.replies, self._new_id(name))
                end = trial.route.end(allow_empty=not request.tools)
                is_same = end and (end.tools, end.schema) == (request.tools, request.schema)
                if end and is_same and len(via) <= _DEEPEST:
                    self._add_successors(self._add(name, trial, end, surface), name)
                    return
                self._unreachable.add(_likeness(request))
                self._problems.append((surface, _UNREACHABLE))
            schema = request.schema
            answers.append({"reply": reply_value(surface.replies, schema) if schema else "OK"})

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
            known = [(request.tools, request.schema) for request in self.agents]
            shown = [(r.tools, r.schema) for r in trial.requests if r.tools or r.schema]
            if trial.fault is not None:
                problem = f"after another answer to a guardrail or router, {trial.fault.message}"
                self._problems.append((start, problem))
            elif any(agent not in known for agent in shown):
                self._add_start(name, trial)

    def _add_start(self, name: str, trial: Trial) -> Found:
        replies = settled(trial.replies, trial.requests)
        self.surfaces.append(Found(self._new_id(name), trial, trial.requests, replies))
        return self.surfaces[-1]

    def _add(self, name: str, trial: Trial, end: AgentRequest, parent: Found) -> Found:
        # Written down, so that a path through this agent does not end at one of its guardrails.
        guardrails = [request for request in trial.route.after if end.tools and not request.tools]
        replies = settled(trial.replies, guardrails)
        self.surfaces.append(Found(self._new_id(name), trial, [end], replies, parent))
        return self.surfaces[-1]

    def _new_id(self, name: str) -> str:
        return new_id(
            "agent" if holds_secret(name) else name, [found.id for found in self.surfaces]
        )

    def _report(self, surface: Found, delegation: Delegation, problem: str) -> None:
        name = "agent" if holds_secret(delegation.label) else delegation.agent_name
        self._problems.append((surface, f"its delegation to {new_id(name, ())}: {problem}"))


def _likeness(request: AgentRequest) -> str:
    """An agent is known by its tools, whatever its prompt says at that point, if it has any."""
    return repr(request.tools) if request.tools else signature(request)
