"""The user's own folder for our state, outside every source tree."""

import os
import sys
from pathlib import Path

from pytest_tool_surface.core.errors import InvalidInputError


def state_home() -> Path:
    # platformdirs would do this, but it is itself a pytest plugin, which every run would load.
    base = Path(os.environ.get("XDG_STATE_HOME", ""))
    if base.is_absolute():
        return base
    return Path("~", "AppData/Local" if sys.platform == "win32" else ".local/state").expanduser()


def state_folder() -> Path:
    return state_home() / "pytest-tool-surface"


def make_state_folder(name: str) -> Path:
    """A subfolder that only its owner can enter."""
    folder = state_folder() / name
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidInputError(
            "WRITE_FAILED",
            f"the folder {folder} could not be created ({error.strerror}); set XDG_STATE_HOME to "
            "a writable folder, and run again",
        ) from None
    return folder
