"""A surface that `init --follow` has found, and dividing a pipeline's steps among surfaces."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from pytest_tool_surface.sources.agent.replies.wire import DEFAULT_TEXT
from pytest_tool_surface.sources.agent.route import AgentRequest
from pytest_tool_surface.sources.agent.structured import reply_value
from pytest_tool_surface.sources.agent.trials import Trial

MOST_STEPS = 64  # That a plan's `via` may have.


@dataclass(eq=False)
class Found:
    """One surface. It has every agent that runs after its steps, without another delegation."""

    id: str
    via: list[Any]
    trial: Trial
    requests: list[AgentRequest]  # Those that it locks.
    replies: list[Any]
    parent: "Found | None" = None
    stop_after: int | None = None
    counts_toolless: bool = False  # As its first agent, or towards `stop_after`.
    is_parallel: bool = False  # Its lists come in no fixed order.
    unfollowed: list[str] = field(default_factory=list)

    def stop_at(self, counted: Sequence[AgentRequest]) -> None:
        """End it with the last of these requests."""
        self.stop_after = len(counted)
        self.counts_toolless = not all(request.tools for request in counted)

    @property
    def allow_empty(self) -> bool:
        return self.counts_toolless or not any(request.tools for request in self.requests)

    @property
    def options(self) -> dict[str, Any]:
        """What its source adds to the program's."""
        options = {
            "replies": self.replies,
            "via": self.via,
            "stopAfter": self.stop_after,
            "parallel": any(found.is_parallel for found in self.lineage),
            "unfollowed": self.unfollowed,
        }
        return {key: value for key, value in options.items() if value}

    @property
    def lineage(self) -> list["Found"]:
        return [self, *(self.parent.lineage if self.parent else ())]


def split_pipeline(first: Found, paced: Trial, known: set[Hashable]) -> Iterator[Found]:
    """A surface, with no id yet, for each later step whose `likeness` is not known.

    Each surface is cut where the next begins. The last is not cut, so it sees any agent that is
    added later. It also keeps steps that run side by side, because `via` cannot tell them apart.
    """
    route = paced.route
    requests, steps = route.covered, route.counted(route.before_return, allow_empty=True)
    found, start, via, known = first, 0, first.via, set(known)
    for place, (previous, request) in enumerate(pairwise(steps), 1):
        known.add(likeness(previous))
        answer = reply_value(first.replies, previous.schema) if previous.schema else DEFAULT_TEXT
        via = [*via, {"reply": answer}]
        if previous in paced.parallel or len(via) > MOST_STEPS:
            return
        if likeness(request) not in known:
            cut = requests.index(request)
            found.requests, requests = requests[:cut], requests[cut:]
            found.stop_at(steps[start:place])
            found, start = Found("", via, paced, requests, first.replies, found), place
            found.counts_toolless = not request.tools
            yield found


def likeness(request: AgentRequest) -> Hashable:
    """An agent is known by its tools, whatever its prompt says at that point, if it has any."""
    return repr(request.tools) if request.tools else request.identity


def agent_of(request: AgentRequest) -> Hashable:
    """An agent with tools is the same one in each of its conversations."""
    return request.signature if request.tools else request.identity


def count_lists(requests: Sequence[AgentRequest]) -> int:
    return len({repr(request.tools) for request in requests if request.tools})
