"""What a change to a tool means for the agents that call it. See docs/reference/impacts.md."""

from pytest_tool_surface.core.compare.rules import can_write
from pytest_tool_surface.core.impact.model import IMPACTS, Assessment, Reason
from pytest_tool_surface.core.impact.renames import find_renames
from pytest_tool_surface.core.impact.tools import assess, assess_text

__all__ = [
    "IMPACTS",
    "Assessment",
    "Reason",
    "assess",
    "assess_text",
    "can_write",
    "find_renames",
]
