"""Keeping what a source prints, logs and warns out of pytest's output."""

import io
import logging
import os
import sys
import tempfile
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any

_MOST_SHOWN = 16_384


class Sink:
    """Open for the whole run: a handler or a child that a fixture made may write to it later."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._stream = io.TextIOWrapper(self._file, "utf-8", "replace", write_through=True)
        self._taken = 0

    def write(self, text: str) -> None:
        self._stream.write(text)

    def take(self) -> str:
        """The end of what has arrived since the last call."""
        size = self._file.seek(0, os.SEEK_END)
        self._file.seek(max(self._taken, size - _MOST_SHOWN))
        self._taken = size
        return (self._file.read() or b"").decode(errors="replace")

    def close(self) -> None:
        self._stream.close()

    @contextmanager
    def withholding(self) -> Iterator[None]:
        with ExitStack() as stack:
            for descriptor in (1, 2):
                stack.enter_context(self._diverting(descriptor))
            stack.enter_context(redirect_stdout(self._stream))
            stack.enter_context(redirect_stderr(self._stream))
            stack.enter_context(warnings.catch_warnings())
            warnings.showwarning = self._warn
            stack.callback(logging.setLogRecordFactory, logging.getLogRecordFactory())
            logging.setLogRecordFactory(self._log)
            stack.callback(setattr, sys, "unraisablehook", sys.unraisablehook)
            stack.callback(setattr, threading, "excepthook", threading.excepthook)
            sys.unraisablehook = threading.excepthook = self._stray_exception
            yield

    @contextmanager
    def _diverting(self, descriptor: int) -> Iterator[None]:
        _flush()
        saved = os.dup(descriptor)
        os.dup2(self._file.fileno(), descriptor)
        try:
            yield
        finally:
            _flush()
            os.dup2(saved, descriptor)
            os.close(saved)

    def _warn(self, message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        self.write(f"{category.__name__}: {message}\n")

    def _log(self, *arguments: Any, **named: Any) -> logging.LogRecord:
        record = logging.LogRecord(*arguments, **named)
        logging.StreamHandler(self._stream).emit(record)
        record.levelno = -1  # Below every handler's level, pytest's among them.
        return record

    def _stray_exception(self, stray: Any) -> None:
        traceback.print_exception(
            stray.exc_type, stray.exc_value, stray.exc_traceback, file=self._stream
        )


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        if stream is not None and not stream.closed:
            stream.flush()
