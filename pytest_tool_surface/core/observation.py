"""What a source saw."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

# A whole definition in MCP's field names. `name` is text and identifies the tool in its surface.
Tool = dict[str, Any]

RUN_CODE = "run_code"  # The one tool of a code presentation.
DIMENSION_KEYS = ("agentScope", "permissionMode", "presentationMode")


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
    # When a stretch of a harness log last gained something, which tells the stretches since an
    # approval from those before it.
    began_at: int | None = None
    sequence: int = 0
    # Set where one stretch of a log cannot be judged, so that the others still can.
    unstable: bool = False
