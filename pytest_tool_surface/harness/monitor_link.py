"""The process between the harness bundle and the monitor. It runs as long as the harness does.

It reads JSON Lines of `{kind: reasoning | text | end | ack, sessionId, ...}`. It writes `{page}`
once, and `{address}`, the whole `{pending}` list and `{problem}` whenever they change.
All waiting happens here, so that the harness never waits. A monitor that this process starts is a
thread, so it cannot outlive the harness.
"""

import json
import os
import sys
import threading
import time
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from itertools import groupby
from pathlib import Path
from queue import Empty, Full, Queue
from typing import Any
from urllib.parse import quote

from pytest_tool_surface.core.errors import InvalidInputError, SurfaceError, import_extra
from pytest_tool_surface.gate.model import Sentence
from pytest_tool_surface.monitor.page import render_page
from pytest_tool_surface.monitor.saved import saved_path
from pytest_tool_surface.monitor.settings import Settings, complete, find_settings, read_own
from pytest_tool_surface.system.state import state_folder

Event = dict[str, Any]

_TIMEOUT_SECONDS = 3
_POLL_SECONDS = 0.5  # For a reset or a switch on the page; a push is followed by a poll at once.
_RETRY_SECONDS = 2
_GATHER_SECONDS = 0.02  # Deltas are single tokens.
_MAX_QUEUED = 20_000
_MAX_PUSH = 50_000  # Characters, which JSON's escapes cannot take past the body limit.
_CONTINUE = "The task stands as it was, and can continue from here."


class _UnreachableError(Exception):
    pass


class Link:
    def __init__(self, settings_file: Path | None) -> None:
        """Without a file, it uses the one in the working directory, if there is one."""
        self._settings_file = settings_file
        self._settings: Settings = {}
        self._http = HTTPConnection("")  # Replaced when the settings have been read.
        self._connected = False
        self._problem: str | None = None  # Why there is no monitor.
        self._retry_at = 0.0
        self._sessions: set[str] = set()
        self._midway: set[str] = set()
        self._pending: list[Event] = []
        self._announced = False

    def serve(self, events: list[Event]) -> None:
        """Forward the events and report what is pending. Without a monitor they are dropped."""
        pending: list[Event] = []
        try:
            if self._connected or self._connect():
                for (kind, name), run in groupby(events, lambda e: (e["kind"], e["sessionId"])):
                    self._forward(kind, name, list(run))
                pending = self._poll()
        except _UnreachableError:
            self._connected = False
        if self._connected != self._announced:
            self._announced = self._connected
            address = {"host": self._http.host, "port": self._http.port}
            _write(address=address if self._connected else None)
        if pending != self._pending:
            self._pending = pending
            _write(pending=pending)

    def _connect(self) -> bool:
        if time.monotonic() < self._retry_at:
            return False
        problem = None
        try:
            self._find_or_start()
        except SurfaceError as error:
            problem = error.message
        self._connected = problem is None
        self._retry_at = time.monotonic() + _RETRY_SECONDS
        if problem != self._problem:
            self._problem = problem
            _write(problem=problem)
        return self._connected

    def _find_or_start(self) -> None:
        """The settings are read at each attempt, so that correcting them needs no restart."""
        file = find_settings(self._settings_file)
        own = read_own(file)
        self._settings = complete(own)
        dashboard = self._settings["dashboard"]
        self._http.close()
        self._http = HTTPConnection(dashboard["host"], dashboard["port"], timeout=_TIMEOUT_SECONDS)
        if not self._answers() and self._settings["autoStart"]:
            home = file.parent if file else Path.cwd()
            # A desktop application may start in a folder where the event log cannot be written.
            home = home if file or os.access(home, os.W_OK) else state_folder()
            module = import_extra("pytest_tool_surface.monitor.server", "monitor", "it")
            try:
                server = module.Server(own, home, by_hand=False, saved=saved_path(file))
            except SurfaceError:
                if not self._answers():  # Another harness may have just won the port.
                    raise
            else:
                threading.Thread(target=server.run, daemon=True).start()
        if not self._answers():
            raise InvalidInputError(
                "NOT_RUNNING",
                "no monitor answers at its port; start one with 'tool-surface monitor'",
            )

    def _answers(self) -> bool:
        """Reasoning must not be sent to another program that happens to have the port."""
        try:
            return self._call("GET", "health").get("name") == "tool-surface monitor"
        except _UnreachableError:
            return False

    def _forward(self, kind: str, name: str, events: list[Event]) -> None:
        if kind == "ack":
            for event in events:
                self._acknowledge(event, "executed")
            return
        if kind != "reasoning" and name in self._midway:
            self._call("POST", "push", {"sessionId": name, "text": "", "partial": False})
            self._midway.remove(name)
        text = "".join(event.get("text", "") for event in events)
        for start in range(0, len(text), _MAX_PUSH):
            self._sessions.add(name)
            body = {"sessionId": name, "text": text[start : start + _MAX_PUSH]}
            if kind == "reasoning":
                self._midway.add(name)
                self._call("POST", "push", body | {"partial": True})
            else:
                self._call("POST", "push-text", body)

    def _poll(self) -> list[Event]:
        answer, pending = self._call("GET", "pending"), []
        wanted = answer.get("chosen") or self._settings["intervention"]["enabled"]
        for signal in answer.get("signals", ()):
            if signal["sessionId"] not in self._sessions:
                continue
            if wanted or signal["reason"] == "manual":
                pending.append(_action(signal))
            else:  # Another project's harness started this monitor, and only that one opted in.
                self._acknowledge(signal, "failed")
        return pending

    def _acknowledge(self, signal: Event, status: str) -> None:
        body = {"id": signal["id"], "level": signal["level"], "status": status}
        self._call("POST", f"sessions/{quote(signal['sessionId'], safe='')}/ack", body)

    def _call(self, method: str, path: str, body: Event | None = None) -> Event:
        with suppress(OSError, HTTPException, ValueError):
            self._http.request(method, f"/api/{path}", json.dumps(body).encode() if body else None)
            if isinstance(answer := json.loads(self._http.getresponse().read()), dict):
                return answer
        self._http.close()
        raise _UnreachableError


def _action(signal: Event) -> Event:
    """What the bundle is to do at the agent's next request."""
    payload, action = signal["payload"], {key: signal[key] for key in ("id", "sessionId", "level")}
    if signal["level"] == "L1":
        return action | {"toModel": f"A suggestion, free to ignore: {payload['hintText']}"}
    if signal["level"] == "L2":
        return action | {"toModel": _CONTINUE, "reset": payload["reset"]}
    advice = payload["message"]
    return action | {
        "toModel": f"{advice} {_CONTINUE}",
        "toUser": Sentence(advice, "restart"),
    }


def _write(**update: Any) -> None:
    print(json.dumps(update), flush=True)


def _listen(queue: "Queue[Event | None]") -> None:
    try:
        for line in sys.stdin.buffer:
            with suppress(Full):
                queue.put_nowait(json.loads(line))
    finally:
        queue.put(None)


def main() -> None:
    _write(page=render_page())
    link = Link(Path(sys.argv[1]) if sys.argv[1:] else None)
    queue: Queue[Event | None] = Queue(_MAX_QUEUED)
    threading.Thread(target=_listen, args=(queue,), daemon=True).start()
    batch: list[Event | None] = []
    while True:
        link.serve([event for event in batch if event])
        if None in batch:
            return
        try:
            batch = [queue.get(timeout=_POLL_SECONDS)]
        except Empty:
            batch = []
        if batch and batch[0] and batch[0]["kind"] in ("reasoning", "text"):
            time.sleep(_GATHER_SECONDS)
        batch += [queue.get() for _ in range(queue.qsize())]
