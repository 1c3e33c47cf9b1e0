"""Following logs as they grow: every one in a folder, and those of registered sessions."""

import asyncio
import glob
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from pytest_tool_surface.core.errors import InvalidInputError, SurfaceError
from pytest_tool_surface.monitor.blocks import BlockReader
from pytest_tool_surface.monitor.engine import Block
from pytest_tool_surface.monitor.live import Monitor
from pytest_tool_surface.monitor.session import FOLLOWED
from pytest_tool_surface.sources.dsh.log import find_logs
from pytest_tool_surface.system.paths import typed_path

_BATCH = 200  # Blocks between two turns of the event loop.


@dataclass
class _Log:
    size: int = 0
    reader: BlockReader | None = None
    problem: str | None = None  # Why it is no longer read.
    # The name under which each of its session ids is shown.
    names: dict[str, str] = field(default_factory=dict)
    blocks_read: int = 0
    blocks_skipped: int = 0  # Those that were there at the start, with `start_from: end`.


class Follower:
    """Files are only ever read. `home` is the folder that relative settings start from."""

    def __init__(self, monitor: Monitor, home: Path) -> None:
        self._monitor, self._source = monitor, monitor.settings["event_source"]
        folder = self._source["folder"]
        self.folder = None if folder is None else home / typed_path(folder)
        if self.folder and self._source["type"] != FOLLOWED:
            raise _refused("event_source.type is ipc_push, which follows no folder; use log_tail")
        if self.folder and not self.folder.is_dir():
            raise _refused("the folder of logs to follow does not exist; check the path")
        pattern = typed_path(monitor.settings["session_id_pattern"])
        self._pattern = str(Path(glob.escape(str(home))) / pattern)
        self._registered: dict[Path, str] = {}
        self._logs: dict[Path, _Log] = {}
        self._first_poll = True

    def register(self, name: str, log_path: object) -> bool:
        """Follow a session's log, if there is one where the settings say that logs are."""
        found: list[Path] = []
        if self._source["type"] == FOLLOWED:
            ordinary = name.strip(".") and not set(name) & set("/\\\0")
            pattern = self._pattern.replace("{sessionId}", glob.escape(name))
            found = sorted(map(Path, glob.glob(pattern))) if ordinary else []  # noqa: PTH207
            if log_path is not None:
                found = [self._permitted(log_path, found)]
            if found:
                self._registered[found[-1].resolve()] = name
        self._monitor.open(name, FOLLOWED)
        return bool(found)

    def problems(self) -> list[str]:
        return [log.problem for log in self._logs.values() if log.problem]

    async def poll(self) -> None:
        found = await asyncio.to_thread(self._stat_logs, list(self._registered))
        first, self._first_poll = self._first_poll, False
        for path in self._logs.keys() - found.keys():
            self._forget(self._logs[path])
        self._logs = {path: self._logs.get(path) or _Log() for path in found}
        # Sessions past the limit would be evicted at once, so their logs wait until they grow.
        too_old = len(found) - self._monitor.settings["sessions"]["max"] if first else 0
        skip = first and self._source["start_from"] == "end"
        for age, (path, status) in enumerate(found.items()):
            log = self._logs[path]
            changed, log.size = status.st_size != log.size, status.st_size
            if not changed or log.problem or not (skip or age >= too_old):
                continue
            if any(name not in self._monitor.sessions for name in log.names.values()):
                self._forget(log)  # Its session was evicted, so it is counted from the start.
            await self._read(path, log, status.st_mtime * 1000, skip=skip)

    def _forget(self, log: _Log) -> None:
        for name in log.names.values():
            self._monitor.forget_logged(name)
        log.reader, log.blocks_read = None, 0

    async def _read(self, path: Path, log: _Log, modified: float, *, skip: bool) -> None:
        what = f"{path.parent.name}/{path.name}"
        log.reader = log.reader or BlockReader(path, what, self._monitor.settings, growing=True)
        blocks = log.reader.blocks()

        while not log.problem:
            batch: list[Block] = []
            try:
                await asyncio.to_thread(batch.extend, islice(blocks, _BATCH))
            except SurfaceError as error:
                log.problem = error.message
                self._monitor.emit("log_unreadable", message=error.message)
            for block in batch:
                log.blocks_read += 1
                log.blocks_skipped += skip
                if log.blocks_read > log.blocks_skipped:
                    name = self._name(path, log, block.session)
                    time = modified if block.timestamp is None else block.timestamp
                    self._monitor.take_logged(replace(block, session=name, timestamp=time))
            if len(batch) < _BATCH:
                return

    def _name(self, path: Path, log: _Log, session_id: str) -> str:
        """The session's id, followed by its folder if another log has the same id."""
        if path in self._registered:
            return log.names.setdefault(self._registered[path], self._registered[path])
        if session_id not in log.names:
            taken = {name for other in self._logs.values() for name in other.names.values()}
            folder = path.parent.parent if path.parent.name == session_id else path.parent
            names = (session_id, f"{session_id} ({folder.name})", f"{session_id} ({path.parent})")
            name = next((option for option in names if option not in taken), names[-1])
            log.names[session_id] = name.encode("utf-8", "replace").decode()
        return log.names[session_id]

    def _stat_logs(self, registered: list[Path]) -> dict[Path, os.stat_result]:
        """Of the logs that exist now, oldest first."""
        paths, found = registered, {}
        with suppress(SurfaceError):  # The folder has gone, and may come back.
            paths = [*registered, *(find_logs(self.folder.resolve()) if self.folder else ())]
        for path in paths:
            with suppress(OSError):
                found[path] = path.stat()
        return dict(sorted(found.items(), key=lambda item: item[1].st_mtime))

    def _permitted(self, log_path: object, by_pattern: list[Path]) -> Path:
        if isinstance(log_path, str):
            with suppress(ValueError, OSError, RuntimeError):
                path = typed_path(log_path).resolve()
                inside = self.folder is not None and path.is_relative_to(self.folder.resolve())
                if (inside or path in map(Path.resolve, by_pattern)) and path.is_file():
                    return path
        raise _refused(
            "logPath must be an existing file in the followed folder, or where "
            "session_id_pattern puts this session's log"
        )


def _refused(message: str) -> InvalidInputError:
    return InvalidInputError("INVALID_LOG_PATH", message)
