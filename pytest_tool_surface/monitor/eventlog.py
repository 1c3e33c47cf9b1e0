"""The monitor's events as JSON Lines, in a file that rotates."""

import json
import logging
import sys
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from pytest_tool_surface.monitor.settings import Settings
from pytest_tool_surface.system.files import make_ignored_folder, writing

_OLD_FILES = 3


class EventLog(RotatingFileHandler):
    def __init__(self, path: Path, settings: Settings) -> None:
        """`settings` is the `experiment_log` section."""
        limit = int(settings["max_file_size_mb"] * 2**20) if settings["rotate"] else 0
        if path.parent.name == ".tool-surface":
            make_ignored_folder(path.parent, private=True)
        with writing("the event log (experiment_log.path)"):
            path.parent.mkdir(parents=True, exist_ok=True)
            super().__init__(path, maxBytes=limit, backupCount=_OLD_FILES, encoding="utf-8")
        self._warned = False

    def write(self, row: dict[str, Any]) -> None:
        self.emit(logging.makeLogRecord({"msg": json.dumps(row)}))

    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk costs rows of the log, and nothing else."""
        if not self._warned:
            cause = getattr(sys.exc_info()[1], "strerror", None)
            print(f"tool-surface: the event log is losing rows ({cause})", file=sys.stderr)
        self._warned = True
