"""What a source saw."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pytest_tool_surface.core.surface.agents import Agent

# A whole definition in MCP's field names. `name` is text and identifies the tool in its surface.
Tool = dict[str, Any]

RUN_CODE = "run_code"  # The one tool of a code presentation.
_SEPARATOR = "\n\n=== separate instructions ===\n\n"
TEXT_KEYS = ("instructions", "prompts", "resources")
DIMENSION_KEYS = ("agentScope", "permissionMode", "presentationMode")


def join_instructions(texts: Iterable[str | None]) -> str | None:
    """The distinct texts, sorted because agents that run in parallel send them in any order."""
    return _SEPARATOR.join(sorted(set(filter(None, texts)))) or None


def split_instructions(instructions: str | None) -> list[str]:
    return instructions.split(_SEPARATOR) if instructions else []


class Dimensions(NamedTuple):
    agent_scope: str = "default"
    permission_mode: str = "default"
    presentation_mode: str = "native"


@dataclass(frozen=True)
class Observation:
    """The tools of one surface, and as much about them as the evidence itself says.

    Times are milliseconds since the epoch.
    """

    tools: tuple[Tool, ...] = field(repr=False)
    # Tool text outside the list: a server's instructions, a code presentation's declarations.
    instructions: str | None = field(default=None, repr=False)
    dimensions: Dimensions | None = None
    revision: str | None = field(default=None, repr=False)
    recorded_at: int | None = None
    # For a log: when the evidence last gained something, and the time of the log's last request.
    began_at: int | None = None
    seen_through: int | None = None
    sequence: int = 0
    unstable: bool = False  # One conversation had two definitions of a tool.
    # Each list as indexes into `tools`, if there was more than one. A list is repeated if several
    # agents show it. Two lists may define one name differently, and `tools` then holds both.
    toolsets: tuple[tuple[int, ...], ...] = ()
    agents: tuple[Agent, ...] = field(default=(), repr=False)  # If the source can tell.
    # An MCP server's other lists, if the plan includes them. Templates follow the resources.
    prompts: tuple[dict[str, Any], ...] = field(default=(), repr=False)
    resources: tuple[dict[str, Any], ...] = field(default=(), repr=False)
    # An MCP server changed its list after it had first answered.
    arrived_late: bool = False
    # The names of tools that were shown for a while, and are not any more.
    transient_tools: tuple[str, ...] = field(default=(), repr=False)
    # In a recording, the `Source.policy` under which it was made.
    source: Mapping[str, Any] | None = field(default=None, repr=False)
    checked_protocol: str | None = None  # A version of MCP that shows all that the others do.
    from_stand_in: bool = False  # A program sent it to the stand-in, so it may delegate.
    # Sentences for explain and approval about what was not observed. They hold no tool text.
    notes: tuple[str, ...] = ()
    # What this was combined from, oldest first, if each of its lists must match the lock alone.
    parts: tuple["Observation", ...] = field(default=(), repr=False)

    @property
    def latest(self) -> "Observation":
        """What approval locks."""
        return self.parts[-1] if self.parts else self

    @property
    def texts(self) -> dict[str, Any]:
        """What is locked besides the tools, under its key in the files. Empty ones are left out."""
        return {key: value for key in TEXT_KEYS if (value := getattr(self, key))}
