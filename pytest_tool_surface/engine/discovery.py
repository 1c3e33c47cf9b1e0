"""Folders of harness logs, each read once in a run."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pytest_tool_surface.core.canonical import utf8
from pytest_tool_surface.core.errors import SourceError, SurfaceError
from pytest_tool_surface.core.surface.digests import sha256
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.system.files import replace_file, writing
from pytest_tool_surface.system.state import file_mutex

Logged = dict[str, list[Observation]]  # The log segments of each surface.


class _Reading(NamedTuple):
    logged: Logged
    error: str | None = None


class LogCache:
    """Processes that share a private `scratch` folder all see what the first of them read, and so
    agree on the surfaces even while the logs grow."""

    def __init__(
        self, scratch: Path | None = None, progress: Callable[[str], None] | None = None
    ) -> None:
        self._scratch = scratch
        self._progress = progress
        self._found: dict[Path, _Reading] = {}

    def read(self, folder: Path) -> Logged:
        """Raises `SourceError`."""
        folder = folder.resolve()
        if folder not in self._found:
            self._found[folder] = self._share(folder)
        logged, error = self._found[folder]
        if error:
            raise SourceError(error)
        return logged

    def _share(self, folder: Path) -> _Reading:
        if self._scratch is None:
            return self._observe(folder)
        import pickle  # Unlike JSON, it keeps the one tool list that many segments share.

        what, copy = "the list of discovered surfaces", self._scratch / sha256(utf8(str(folder)))
        with writing(what):
            self._scratch.mkdir(0o700, exist_ok=True)
            with file_mutex(copy.with_suffix(".lock")):
                if not copy.exists():
                    replace_file(copy, pickle.dumps(self._observe(folder)), what, private=True)
            found: _Reading = pickle.loads(copy.read_bytes())
        return found

    def _observe(self, folder: Path) -> _Reading:
        from pytest_tool_surface.sources.dsh import observe_folder

        try:
            return _Reading(observe_folder(folder, self._progress))
        except SurfaceError as error:
            return _Reading({}, error.message)
