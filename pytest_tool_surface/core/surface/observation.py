"""What a source saw."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

# A whole definition in MCP's field names. `name` is text and identifies the tool in its surface.
Tool = dict[str, Any]

RUN_CODE = "run_code"  # The one tool of a code presentation.
_SEPARATOR = "\n\n=== separate instructions ===\n\n"
EXTRA_KEYS = ("instructions", "prompts", "resources")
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
    # When a log segment last gained something. The segment with the latest is the newest.
    began_at: int | None = None
    sequence: int = 0
    # Set where one log segment cannot be judged, so that the others still can.
    unstable: bool = False
    # Each distinct list as indexes into `tools`, if there was more than one. Two lists may define
    # one name differently, and `tools` then holds both definitions.
    toolsets: tuple[tuple[int, ...], ...] = ()
    # An MCP server's other lists, if the plan includes them. Templates follow the resources.
    prompts: tuple[dict[str, Any], ...] = field(default=(), repr=False)
    resources: tuple[dict[str, Any], ...] = field(default=(), repr=False)
    # An MCP server changed its list after it had first answered.
    arrived_late: bool = False
    # The names of tools that a log segment gained and then lost again.
    transient_tools: tuple[str, ...] = field(default=(), repr=False)
    # In a recording, the `Source.policy` under which it was made.
    source: Mapping[str, Any] | None = field(default=None, repr=False)

    @property
    def lists(self) -> tuple[tuple[int, ...], ...]:
        return self.toolsets or (tuple(range(len(self.tools))),)

    @property
    def extras(self) -> dict[str, Any]:
        """What is locked besides the tools, under its key in the files. Empty ones are left out."""
        return {key: value for key in EXTRA_KEYS if (value := getattr(self, key))}
