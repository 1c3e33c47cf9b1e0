"""Output capture: keeping what a source prints, logs and warns out of pytest's output.

A fixture may keep or wrap one of our replacements for the rest of the run. So each replacement
passes everything through while no source is running, and one that a fixture replaced is not undone.
"""

import io
import logging
import os
import sys
import tempfile
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from pytest_tool_surface.plugin import compat
from pytest_tool_surface.system.process import TAIL_BYTES


class Sink:
    """Open for the whole run: a child that a fixture started may write to it later."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self.stream = io.TextIOWrapper(self._file, "utf-8", "replace", write_through=True)
        self.active: list[ExitStack] = []
        self._taken = 0

    def take(self) -> str:
        """The end of what has arrived since the last call."""
        size = self._file.seek(0, os.SEEK_END)
        self._file.seek(max(self._taken, size - TAIL_BYTES))
        self._taken = size
        return (self._file.read() or b"").decode(errors="replace")

    def release(self) -> None:
        """Stop capturing early."""
        while self.active:
            self.active[-1].close()

    @contextmanager
    def capturing(self) -> Iterator[None]:
        with ExitStack() as stack:
            self.active.append(stack)
            stack.callback(self.active.remove, stack)
            stack.enter_context(restoring_descriptors())
            for descriptor in (1, 2):
                os.dup2(self._file.fileno(), descriptor)
            for name in ("stdout", "stderr"):
                if not isinstance(getattr(sys, name), _SwitchingStream):
                    stack.enter_context(
                        _replacing(sys, name, _SwitchingStream(self, getattr(sys, name)))
                    )
            stack.enter_context(warnings.catch_warnings())
            warnings.showwarning = self._warn
            stack.enter_context(self._capturing_logs())
            stack.enter_context(_replacing(sys, "unraisablehook", self._print_unhandled))
            stack.enter_context(_replacing(threading, "excepthook", self._print_unhandled))
            yield

    @contextmanager
    def _capturing_logs(self) -> Iterator[None]:
        make = logging.getLogRecordFactory()

        def divert(*arguments: Any, **named: Any) -> logging.LogRecord:
            record = make(*arguments, **named)
            if self.active and compat.mute_log_record(record):
                logging.StreamHandler(self.stream).emit(record)
            return record

        logging.setLogRecordFactory(divert)
        try:
            yield
        finally:
            if logging.getLogRecordFactory() is divert:
                logging.setLogRecordFactory(make)

    def _warn(self, message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        self.stream.write(f"{category.__name__}: {message}\n")

    def _print_unhandled(self, unhandled: Any) -> None:
        traceback.print_exception(
            unhandled.exc_type, unhandled.exc_value, unhandled.exc_traceback, file=self.stream
        )


class _SwitchingStream:
    """A standard stream, or the sink while a source runs."""

    def __init__(self, sink: Sink, usual: Any) -> None:
        self._sink, self._usual = sink, usual

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sink.stream if self._sink.active else self._usual, name)


@contextmanager
def restoring_descriptors() -> Iterator[None]:
    """Restore file descriptors 1 and 2 afterwards."""
    _flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        yield
    finally:
        _flush()
        for descriptor, copy in saved.items():
            os.dup2(copy, descriptor)
            os.close(copy)


@contextmanager
def _replacing(owner: object, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if getattr(owner, name) is value:
            setattr(owner, name, before)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        if stream is not None and not stream.closed:
            stream.flush()
