"""The HTTP API under /api, and the page at /."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any

import yaml
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Route

from pytest_tool_surface import __version__
from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.monitor import blocks, views
from pytest_tool_surface.monitor.demo import Demo
from pytest_tool_surface.monitor.follow import Follower
from pytest_tool_surface.monitor.interventions import LEVELS
from pytest_tool_surface.monitor.live import Monitor, NotFoundError, Row, concerns
from pytest_tool_surface.monitor.page import render_page
from pytest_tool_surface.monitor.protection import as_endpoint, read_body
from pytest_tool_surface.monitor.saved import save_changes
from pytest_tool_surface.monitor.session import HISTORY, MAX_EVENTS, LiveSession
from pytest_tool_surface.monitor.settings import config_hash

_BODY = "the body"
_DONE = ("executed", "acked", "applied", "ok")
_MAX_UNREAD_ROWS = 2000


class Api:
    """`stopping` is set to end the server, by a request or from outside.

    Changes to the settings are written to `saved`, if there is one.
    """

    def __init__(
        self, monitor: Monitor, follower: Follower, saved: Path | None, *, by_hand: bool
    ) -> None:
        self.stopping = False
        self.demo: Demo | None = None
        self.saved_settings_ignored = False
        self._saved = saved
        self._monitor, self._follower, self._by_hand = monitor, follower, by_hand
        self._started_at = monitor.clock()

    def routes(self) -> list[Route]:
        session = "/api/sessions/{id:path}"
        table: list[tuple[str, str, Callable[[Request], Awaitable[Any]]]] = [
            ("GET", "/", self._page),
            ("GET", "/api/health", self._health),
            ("GET", "/api/overview", self._overview),
            ("GET", "/api/sessions", self._sessions),
            ("GET", "/api/events", self._events),
            ("GET", "/api/stream", self._stream),
            ("GET", "/api/pending", self._pending),
            ("POST", "/api/push", self._push),
            ("POST", "/api/push-text", self._push_text),
            ("POST", "/api/reset", self._reset),
            ("POST", f"{session}/ack", self._ack),
            ("POST", f"{session}/reset", self._reset),
            ("POST", f"{session}/register", self._register),
            ("GET", session, self._snapshot),
            ("GET POST", "/api/intervention", self._intervention),
            ("GET", "/api/config", self._config),
            ("GET PUT POST", "/api/config/changes", self._changes),
            ("POST", "/api/demo", self._play_demo),
            ("POST", "/api/shutdown", self._shutdown),
        ]
        return [Route(path, as_endpoint(run), methods=verbs.split()) for verbs, path, run in table]

    async def _page(self, _: Request) -> Response:
        return HTMLResponse(render_page())

    async def _health(self, _: Request) -> Row:
        return {
            "ok": True,
            "name": "tool-surface monitor",
            "uptimeMs": self._monitor.clock() - self._started_at,
            "version": __version__,
            "sessions": len(self._monitor.sessions),
        }

    async def _overview(self, request: Request) -> Row:
        monitor, name = self._monitor, request.query_params.get("sessionId")
        session = monitor.sessions.get(name) if name else next(iter(self._newest_first()), None)
        points = _count(request, "history", HISTORY, HISTORY)
        return {
            "ok": True,
            "monitorOnline": True,
            "version": __version__,
            "configHash": config_hash(monitor.settings),
            **views.rules(monitor.settings),
            "sessions": await self._sessions(request),
            "selected": session and session.name,
            "snapshot": session and session.snapshot(monitor.clock(), monitor.settings, points),
            "events": self._recent(request, session.name if session else None),
            "unreadable": self._follower.problems(),
            "savedSettingsIgnored": self.saved_settings_ignored,
            "demo": self.demo and self.demo.state,
        }

    async def _sessions(self, _: Request) -> list[Row]:
        return [session.summary() for session in self._newest_first()]

    def _newest_first(self) -> list[LiveSession]:
        return sorted(self._monitor.sessions.values(), key=attrgetter("ran_at"))[::-1]

    async def _snapshot(self, request: Request) -> Row:
        session = self._monitor.find(request.path_params["id"])
        return session.snapshot(self._monitor.clock(), self._monitor.settings)

    async def _events(self, request: Request) -> list[Row]:
        return self._recent(request, request.query_params.get("sessionId"))

    def _recent(self, request: Request, name: str | None) -> list[Row]:
        return self._monitor.events(name)[-_count(request, "limit", 50, MAX_EVENTS) :]

    async def _stream(self, request: Request) -> Response:
        rows = self._rows(request.query_params.get("sessionId"))
        return StreamingResponse(rows, media_type="text/event-stream")

    async def _rows(self, name: str | None) -> AsyncIterator[str]:
        unread: asyncio.Queue[Row] = asyncio.Queue(_MAX_UNREAD_ROWS)
        behind = False

        def listen(row: Row) -> None:
            nonlocal behind
            behind = behind or unread.full()
            if not behind and concerns(row, name):
                unread.put_nowait(row)

        self._monitor.listeners.append(listen)
        try:
            yield "retry: 1000\n\n"
            # A reader that falls behind is cut off, so that it sees the gap and costs no memory.
            while not self.stopping and not (behind and unread.empty()):
                with suppress(asyncio.TimeoutError):
                    row = await asyncio.wait_for(unread.get(), 0.25)
                    yield f"data: {json.dumps(row)}\n\n"
        finally:
            self._monitor.listeners.remove(listen)

    async def _pending(self, _: Request) -> Row:
        sessions = self._monitor.sessions.values()
        return {
            "ok": True,
            "signals": [signal for session in sessions for signal in session.unanswered()],
            # If false, the switch comes from one harness's settings and does not apply to others.
            "chosen": self._by_hand or self._monitor.switched,
        }

    async def _push(self, request: Request) -> Row:
        body = await read_body(request)
        name, text, sequence = _pushed(body)
        timestamp, partial = blocks.timestamp(body.get("timestamp"), _BODY), body.get("partial")
        if partial is None and not self._monitor.is_streaming(name):
            self._monitor.push(name, text, sequence, timestamp)
        elif not isinstance(partial, bool | None) or (partial and sequence is not None):
            raise _bad("'partial' is true or false, and a partial push has no 'sequence'")
        else:
            self._monitor.stream(name, text, timestamp, last=not partial)
        return {"ok": True, "sessionId": name}

    async def _push_text(self, request: Request) -> Row:
        name, text, sequence = _pushed(await read_body(request))
        self._monitor.push_text(name, text, sequence)
        return {"ok": True, "sessionId": name}

    async def _ack(self, request: Request) -> Row:
        body = await read_body(request)
        if body.get("level") not in LEVELS:
            raise _bad("the body needs a 'level' of L1, L2 or L3")
        done = body.get("status", "executed") in _DONE
        self._monitor.acknowledge(
            request.path_params["id"], body["level"], body.get("id"), done=done
        )
        return {"ok": True}

    async def _reset(self, request: Request) -> Row:
        given = request.path_params.get("id") or (await read_body(request)).get("sessionId")
        return {"ok": True, "signal": self._monitor.reset(blocks.session_id(given, _BODY))}

    async def _register(self, request: Request) -> Row:
        name = blocks.session_id(request.path_params["id"], "the path")
        following = self._follower.register(name, (await read_body(request)).get("logPath"))
        return {"ok": True, "sessionId": name, "following": following}

    async def _intervention(self, request: Request) -> Row:
        if request.method == "POST":
            enabled = (await read_body(request)).get("enabled")
            if not isinstance(enabled, bool):
                raise _bad("the body needs 'enabled' as true or false")
            self._monitor.switch(enabled)
            self._save()
        return {"ok": True, "enabled": self._monitor.settings["intervention"]["enabled"]}

    async def _config(self, _: Request) -> Row:
        return self._monitor.settings

    async def _changes(self, request: Request) -> Row:
        if request.method in ("PUT", "POST"):
            self._monitor.configure(await read_body(request))
            self._save()
        changes = self._monitor.changes
        as_yaml = yaml.safe_dump({"monitor": changes}, sort_keys=False) if changes else ""
        return {"ok": True, "changes": changes, "yaml": as_yaml}

    def _save(self) -> None:
        if self._saved:
            save_changes(self._saved, self._monitor.changes)
            self.saved_settings_ignored = False

    async def _play_demo(self, _: Request) -> Row:
        if self.demo is None:
            raise NotFoundError("this monitor was not started with --demo")
        self.demo.play()
        return {"ok": True}

    async def _shutdown(self, _: Request) -> Row:
        self.stopping = True
        return {"ok": True}


def _pushed(body: Row) -> tuple[str, str, int | None]:
    name = blocks.session_id(body.get("sessionId"), _BODY)
    if not isinstance(body.get("text"), str):
        raise _bad("the body needs 'text' as a string")
    return name, body["text"], blocks.sequence(body.get("sequence"), _BODY)


def _count(request: Request, key: str, usual: int, most: int) -> int:
    with suppress(ValueError):
        if (count := int(request.query_params.get(key, usual))) > 0:
            return min(count, most)
    raise _bad(f"'{key}' must be a whole number from 1")


def _bad(message: str) -> InvalidInputError:
    return InvalidInputError("BAD_REQUEST", message)
