"""A file mutex between processes and threads. The system releases it when its holder dies."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def file_mutex(path: Path) -> Iterator[None]:
    """Wait while another holder has the mutex. Any other failure raises `OSError`."""
    with path.open("ab") as file:
        if sys.platform == "win32":
            from pytest_tool_surface.system.windows import exclusive_lock

            with exclusive_lock(file.fileno()):
                yield
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
            yield
