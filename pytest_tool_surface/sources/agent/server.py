"""The stand-in's HTTP server. It is also the program's proxy, and refuses every other host."""

import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer
from typing import Any
from urllib.parse import urlsplit

from pytest_tool_surface.core.errors import SourceError, describe_foreign
from pytest_tool_surface.core.limits import MAX_BYTES
from pytest_tool_surface.sources.agent.model import Model
from pytest_tool_surface.sources.agent.replies.wire import Response

_POLL_SECONDS = 0.01
_DRAIN_SECONDS = 5.0
_LONGEST_LINE = 1024


class StandIn(TCPServer):
    """Serves while its owner calls `handle_request`, which returns every few milliseconds."""

    timeout = _POLL_SECONDS
    request_queue_size = 128

    def __init__(self, model: Model) -> None:
        self.model = model
        self.released = threading.Event()
        self._connections: dict[threading.Thread, socket.socket] = {}
        # A socket is not closed while it is being shut down, since its number could be reused.
        self._mutex = threading.Lock()
        self._idle = False
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_address[1]}"
        self.url = f"http://{self.host}"

    def process_request(self, request: Any, client_address: Any) -> None:
        thread = threading.Thread(target=self._serve, args=(request, client_address), daemon=True)
        self._connections = {t: s for t, s in self._connections.items() if t.is_alive()}
        self._connections[thread] = request
        thread.start()

    def handle_timeout(self) -> None:
        self._idle = True

    def drain(self) -> None:
        """Once the program has ended, read the requests that it sent without waiting."""
        deadline, self._idle = time.monotonic() + _DRAIN_SECONDS, False
        while not self.model.closed and not (self._idle and self._all_served()):
            if time.monotonic() > deadline:
                problem = "a process that the program left behind is still talking to the model"
                self.model.fail(SourceError(f"{problem}; make the program wait for it"))
            self._idle = False
            self.handle_request()

    def server_close(self) -> None:
        super().server_close()
        self.released.set()
        for thread, connection in self._connections.items():
            with self._mutex, suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            thread.join(_DRAIN_SECONDS)

    def _all_served(self) -> bool:
        return not any(thread.is_alive() for thread in self._connections)

    def _serve(self, request: socket.socket, client_address: Any) -> None:
        try:
            self.finish_request(request, client_address)
        except ConnectionError:
            pass  # The program did not wait for its reply, or never made a request.
        except Exception as error:
            problem = f"the stand-in could not read a request ({describe_foreign(error)})"
            self.model.fail(SourceError(f"{problem}; check that the program speaks HTTP/1.1"))
        finally:
            with self._mutex:
                self.shutdown_request(request)


class _Handler(BaseHTTPRequestHandler):
    server: StandIn
    protocol_version = "HTTP/1.1"

    def _respond(self) -> None:
        # A client that ignores the port in NO_PROXY asks us for a tunnel to ourselves.
        if self.command == "CONNECT" and self.path == self.server.host:
            self.close_connection = False
            self.send_response(200)
            self.end_headers()
            return
        self.close_connection = True
        model = self.server.model
        try:
            self._check_request()
            reply = model.answer(self.command, self.path, self._content())
        except SourceError as error:
            reply = model.fail(error)
        if reply is None:
            # Any reply, even a closed connection, is something that the program could act on.
            self.server.released.wait()
        else:
            self._send(reply)

    do_CONNECT = do_DELETE = do_GET = do_HEAD = do_OPTIONS = do_PATCH = do_POST = do_PUT = _respond

    def _check_request(self) -> None:
        tunnel = self.command == "CONNECT"
        host = self.path if tunnel else urlsplit(self.path).netloc.rpartition("@")[2]
        if "upgrade" in self.headers and self.headers["upgrade"].lower() == "websocket":
            raise SourceError(
                "the program opened a WebSocket, which the stand-in does not serve; "
                "switch its client to HTTP for this run"
            )
        if host and (tunnel or host != self.server.host):
            raise SourceError(
                "the program tried to reach another host or local port; if that is its model, let "
                "it take the base URL from the environment, and otherwise add the host's name or "
                "address to allowHosts (--surface-explain shows it)",
                output=f"the program tried to reach {host}",
            )
        if self.headers.get("content-encoding", "identity").lower() != "identity":
            raise SourceError("the program compressed a request; switch that off for this run")

    def _content(self) -> bytes:
        content = bytearray()
        try:
            if "chunked" in self.headers.get("transfer-encoding", "").lower():
                while size := int(self.rfile.readline(_LONGEST_LINE).partition(b";")[0], 16):
                    self._read(size, content)
                    self.rfile.readline(_LONGEST_LINE)
                self.rfile.readline(_LONGEST_LINE)
            else:
                self._read(int(self.headers.get("content-length", 0)), content)
        except (ValueError, ConnectionError):
            raise SourceError(
                "a request to the model was cut short or misstated its length; "
                "make the program finish its requests before it exits"
            ) from None
        return bytes(content)

    def _read(self, size: int, content: bytearray) -> None:
        expected = len(content) + size
        if expected > MAX_BYTES:
            raise SourceError(f"a request to the model is over {MAX_BYTES >> 20} MiB; send less")
        content += self.rfile.read(max(size, 0))
        if len(content) != expected:
            raise ConnectionAbortedError

    def _send(self, reply: Response) -> None:
        self.send_response(reply.status)
        self.send_header("content-type", reply.content_type)
        self.send_header("content-length", str(len(reply.content)))
        self.send_header("connection", "close")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.content)

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """Called for a request that is not HTTP, which may still have held tools."""
        raise ValueError

    def log_message(self, format: str, *args: Any) -> None:
        """The default prints each request line to our own stderr."""
