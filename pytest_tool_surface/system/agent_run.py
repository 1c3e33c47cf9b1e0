"""How a program tells the pytest that it starts that an agent will read the output.

Such a run shows no tool text and approves nothing, whatever the project's settings say.
"""

import os

# The two processes may be of different releases, so the name and its values must never change.
_VARIABLE, _FILES_LISTED = "TOOL_SURFACE_GATE", "surfaces"


def agent_variables(*, files_listed: bool) -> dict[str, str]:
    """With `files_listed`, the command names every lock file, also those the project ignores."""
    return {_VARIABLE: _FILES_LISTED if files_listed else "1"}


def is_for_agent() -> bool:
    return bool(os.environ.get(_VARIABLE))


def are_files_listed() -> bool:
    return os.environ.get(_VARIABLE) == _FILES_LISTED
