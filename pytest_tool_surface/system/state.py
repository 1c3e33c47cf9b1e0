"""The user's own folder for our state, outside every source tree, and the mutex that guards it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def file_mutex(path: Path) -> Iterator[None]:
    """Between processes and threads; it is released when its holder dies. Raises `OSError`."""
    with path.open("ab") as file:
        if sys.platform == "win32":
            from pytest_tool_surface.system.windows import exclusive_lock

            with exclusive_lock(file.fileno()):
                yield
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
            yield
