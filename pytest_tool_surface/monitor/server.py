"""The live monitor as a process: a loopback socket, the API, and the background tasks."""

import asyncio
import json
import logging
import socket
import sys
from contextlib import ExitStack, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.monitor.api import Api
from pytest_tool_surface.monitor.demo import SECONDS_PER_BLOCK, Demo
from pytest_tool_surface.monitor.follow import Follower
from pytest_tool_surface.monitor.live import Monitor
from pytest_tool_surface.monitor.protection import no_route
from pytest_tool_surface.monitor.saved import load_changes
from pytest_tool_surface.monitor.settings import Settings, with_interventions
from pytest_tool_surface.system import clock
from pytest_tool_surface.system.files import make_ignored_folder, writing
from pytest_tool_surface.system.paths import typed_path

_OLD_FILES = 3
_TICK_SECONDS = 0.1


class EventLog(RotatingFileHandler):
    """The monitor's events as JSON Lines, in a file that rotates."""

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


class Server:
    """Listens as soon as it is created, so a caller may connect before `run` is called.

    Relative paths in `own` start from `home`. `by_hand` is false when a harness starts it.
    `saved` is the file that keeps changed settings across restarts.
    """

    def __init__(
        self,
        own: Settings,
        home: Path,
        *,
        port: int | None = None,
        by_hand: bool = True,
        saved: Path | None = None,
    ) -> None:
        self._monitor = Monitor(own, clock.now)
        self._follower = Follower(self._monitor, home)
        self._api = Api(self._monitor, self._follower, saved, by_hand=by_hand)
        dashboard, log = (self._monitor.settings[key] for key in ("dashboard", "experiment_log"))
        with ExitStack() as opened:
            self._socket = _listen(dashboard["host"], dashboard["port"] if port is None else port)
            opened.enter_context(self._socket)
            if log["path"] is not None:
                events = EventLog(home / typed_path(log["path"]), log)
                opened.callback(_close, events)
                self._monitor.listeners.append(events.write)
            self._opened = opened.pop_all()
        host = f"[{dashboard['host']}]" if ":" in dashboard["host"] else dashboard["host"]
        self.url = f"http://{host}:{self._socket.getsockname()[1]}"
        self._restore(saved)

    @property
    def has_saved_changes(self) -> bool:
        return bool(self._monitor.changes)

    def _restore(self, saved: Path | None) -> None:
        try:
            self._monitor.configure(load_changes(saved) if saved else {})
        except InvalidInputError:
            # The file may have turned interventions off, so they must not come back on.
            self._monitor.configure(with_interventions({}, False))
            self._api.saved_settings_ignored = True

    def run(self, *, with_demo: bool = False) -> None:
        """Serve until `stop`, a request to shut down, or a signal."""
        if with_demo:
            self._api.demo = Demo(self._monitor)
        with self._opened:
            asyncio.run(self._serve())

    def stop(self) -> None:
        self._api.stopping = True

    async def _serve(self) -> None:
        app = Starlette(
            routes=self._api.routes(), exception_handlers={404: no_route, 405: no_route}
        )
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="error",
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        web = uvicorn.Server(config)
        tasks = [asyncio.create_task(self._tick(web)), asyncio.create_task(self._follow())]
        if self._api.demo:
            tasks.append(asyncio.create_task(_advance(self._api.demo)))
        try:
            await web.serve([self._socket])
        finally:
            for task in tasks:
                task.cancel()

    async def _tick(self, web: uvicorn.Server) -> None:
        while not (self._api.stopping or web.should_exit):
            self._monitor.tick()
            await asyncio.sleep(_TICK_SECONDS)
        self._api.stopping = web.should_exit = True

    async def _follow(self) -> None:
        while True:
            await self._follower.poll()
            await asyncio.sleep(self._monitor.settings["event_source"]["poll_interval_ms"] / 1000)


async def _advance(demo: Demo) -> None:
    while True:
        await asyncio.sleep(SECONDS_PER_BLOCK)
        demo.advance()


def _close(events: EventLog) -> None:
    with suppress(OSError):  # A full disk, of which the log has warned already.
        events.close()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InvalidInputError(
            "PORT_UNAVAILABLE",
            f"the monitor cannot listen on port {port} ({cause}); if it is not running already, "
            "choose another with --port or dashboard.port",
        ) from None
    # Accepted connections inherit it. Without it, each reply waits 40 ms between head and body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
