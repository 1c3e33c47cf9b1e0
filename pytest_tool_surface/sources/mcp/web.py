"""HTTP requests to one origin. A redirect is followed only within it, so headers go nowhere else.

Requests are written to the socket directly. Libraries such as VCR.py replace the connection
classes of `http.client`, and a check that replayed a recording would always pass.
"""

import base64
import re
import socket
import ssl
import threading
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from functools import cached_property
from http.client import HTTPException, HTTPResponse
from typing import NamedTuple
from urllib.parse import SplitResult, quote, unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.sources.mcp.inbox import Inbox
from pytest_tool_surface.system.process import CHUNK_BYTES

_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
HEADER_VALUE = re.compile(r"[\t -~]*")
_PORTS = {"http": 80, "https": 443}
_LOOPBACK = re.compile(r"(.*\.)?localhost|127(\.\d+){3}|::1|0\.0\.0\.0")
_MAX_REDIRECTS = 10
_SHORTEST_RETRY_SECONDS = 0.1


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> "Origin | None":
        with suppress(ValueError):
            parts = urlsplit(url)
            host = (parts.hostname or "").encode("idna").decode()
            if parts.scheme in _PORTS and re.fullmatch(r"[\w.:%-]+", host):
                return cls(parts.scheme, host, parts.port or _PORTS[parts.scheme])
        return None

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class WebResponse(NamedTuple):
    url: str  # After redirects.
    raw: HTTPResponse
    chunks: Iterator[bytes]  # Decompressed, and counted against the limit.

    @property
    def status(self) -> int:
        return self.raw.status

    @property
    def media_type(self) -> str:
        return self.raw.headers.get_content_type()

    def header(self, name: str) -> str:
        return self.raw.getheader(name, "").strip()


class WebClient:
    def __init__(self, url: str, headers: Mapping[str, str], inbox: Inbox) -> None:
        origin = Origin.of(url)
        if origin is None:
            raise SourceError(
                "the server's address is not an http:// or https:// URL; "
                "to start a server, give its command as a list, as in [python, server.py]"
            )
        self.closed = threading.Event()
        self._origin = origin
        self._inbox = inbox
        self._headers = {
            "user-agent": "pytest-tool-surface",
            **_basic_credentials("authorization", urlsplit(url)),
            **_checked(headers),
        }
        self._cookies: dict[str, str] = {}  # A load balancer finds the session's server by them.
        self._sockets: set[socket.socket] = set()
        # A socket is not closed while it is being shut down, since its number could be reused.
        self._mutex = threading.Lock()

    def resolve(self, base: str, reference: str) -> str | None:
        """The absolute URL, if it is in our origin or is that origin's upgrade to HTTPS."""
        with suppress(ValueError):
            url, ours = urljoin(base, reference), self._origin
            upgraded = Origin("https", ours.host, 443) if ours.port == 80 else ours
            if Origin.of(url) in (ours, upgraded):
                return url
        return None

    @contextmanager
    def request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes = b""
    ) -> Iterator[WebResponse]:
        """Follows redirects and Retry-After. A network failure is a `SourceError`."""
        # The other redirects would turn a POST into a GET.
        followed = (301, 302, 303, 307, 308) if method == "GET" else (307, 308)
        redirects = 0
        while True:
            with self._exchange(method, url, headers, body) as response:
                target = self.resolve(url, response.header("location"))
                if response.status in followed and target and redirects < _MAX_REDIRECTS:
                    url, redirects = target, redirects + 1
                    continue
                delay = _retry_delay(response)
                if delay is None or delay >= self._inbox.deadline.remaining():
                    yield response
                    return
            self.closed.wait(delay)

    def close(self) -> None:
        """Wake every thread that is waiting for the server."""
        self.closed.set()
        for connection in self._sockets.copy():
            with self._mutex, suppress(OSError):
                if connection in self._sockets:
                    connection.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def _exchange(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes
    ) -> Iterator[WebResponse]:
        connected = False
        try:
            with ExitStack() as stack:
                origin = Origin.of(url) or self._origin
                proxy = _proxy_for(origin)
                connection = self._connect(origin, proxy, stack)
                connected = True
                head = self._head(method, url, origin, proxy, headers, len(body))
                connection.sendall(head + body)
                raw = stack.enter_context(HTTPResponse(connection, method=method))
                raw.begin()
                for cookie in raw.headers.get_all("set-cookie", []):
                    pair = cookie.partition(";")[0].strip()
                    if HEADER_VALUE.fullmatch(pair):
                        self._cookies[pair.partition("=")[0]] = pair
                yield WebResponse(url, raw, self._chunks(raw))
        except (OSError, HTTPException, zlib.error, RuntimeError) as error:
            self._inbox.output.add_line(f"{type(error).__name__}: {error}")
            raise SourceError(_network_problem(error, connected)) from None

    def _connect(
        self, origin: Origin, proxy: SplitResult | None, stack: ExitStack
    ) -> socket.socket:
        def forget(connection: socket.socket) -> None:
            with self._mutex:
                self._sockets.discard(connection)

        def track(connection: socket.socket) -> socket.socket:
            stack.enter_context(connection)
            stack.callback(forget, connection)
            self._sockets.add(connection)
            if self.closed.is_set():
                raise ConnectionAbortedError
            return connection

        address = (proxy.hostname, proxy.port or 80) if proxy else (origin.host, origin.port)
        # The session's own timeout comes first, and has the better message.
        connection = track(socket.create_connection(address, self._inbox.deadline.remaining() + 5))
        if origin.scheme == "https":
            if proxy:
                _open_tunnel(connection, origin, proxy)
            connection = track(self._tls.wrap_socket(connection, server_hostname=origin.host))
        connection.settimeout(None)  # From here on, `close` ends any wait.
        return connection

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    def _head(
        self,
        method: str,
        url: str,
        origin: Origin,
        proxy: SplitResult | None,
        headers: Mapping[str, str],
        length: int,
    ) -> bytes:
        parts = urlsplit(url)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        target = quote(target, safe="%/:?@!$&'()*+,;=[]", errors="replace")
        host = origin.authority.removesuffix(f":{_PORTS[origin.scheme]}")
        fields = {"host": host, **self._headers, **headers, "connection": "close"}
        if method == "POST":
            fields["content-length"] = str(length)
        if self._cookies:
            fields.setdefault("cookie", "; ".join(self._cookies.copy().values()))
        if proxy and origin.scheme == "http":
            target = f"http://{host}{target}"
            fields |= _basic_credentials("proxy-authorization", proxy)
        return _format_head(method, target, fields)

    def _chunks(self, raw: HTTPResponse) -> Iterator[bytes]:
        compressed = raw.getheader("content-encoding", "").lower() in ("gzip", "deflate")
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # Either of the two.
        while data := raw.read1(CHUNK_BYTES):
            while data:
                chunk = inflater.decompress(data, CHUNK_BYTES) if compressed else data
                self._inbox.count(max(len(chunk), len(data) - len(inflater.unconsumed_tail)))
                yield chunk
                data = inflater.unconsumed_tail
        yield inflater.flush()


def _checked(headers: Mapping[str, str]) -> dict[str, str]:
    # A token that was read from a file often ends in a line break.
    trimmed = {name.lower(): value.strip() for name, value in headers.items()}
    for number, (name, value) in enumerate(trimmed.items(), 1):
        if not _HEADER_NAME.fullmatch(name):
            raise SourceError(f"the name of header {number} is not valid in HTTP; fix it")
        if not HEADER_VALUE.fullmatch(value):
            raise SourceError(
                f"the value of header {number} holds a line break or another character that is "
                "not printable ASCII; fix it, or the variable that it comes from"
            )
    return trimmed


def _basic_credentials(header: str, url: SplitResult) -> dict[str, str]:
    if url.username is None:
        return {}
    pair = unquote(f"{url.username}:{url.password or ''}").encode(errors="replace")
    return {header: f"Basic {base64.b64encode(pair).decode()}"}


def _format_head(method: str, target: str, fields: Mapping[str, str]) -> bytes:
    lines = [f"{name.title()}: {value}" for name, value in fields.items()]
    return "\r\n".join([f"{method} {target} HTTP/1.1", *lines, "", ""]).encode()


def _proxy_for(origin: Origin) -> SplitResult | None:
    # A proxy could not reach this machine's ports, but it would see the headers.
    if _LOOPBACK.fullmatch(origin.host):
        return None
    proxies = getproxies()
    proxy = proxies.get(origin.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(origin.authority):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not Origin.of(proxy) or urlsplit(proxy).scheme != "http":
        raise SourceError(
            "the proxy in the environment is not an http:// URL; "
            "set HTTPS_PROXY to one, or add the server's host to NO_PROXY"
        )
    return urlsplit(proxy)


def _open_tunnel(connection: socket.socket, origin: Origin, proxy: SplitResult) -> None:
    fields = {"host": origin.authority, **_basic_credentials("proxy-authorization", proxy)}
    connection.sendall(_format_head("CONNECT", origin.authority, fields))
    with HTTPResponse(connection, method="CONNECT") as response:
        response.begin()
    if response.status != 200:
        raise SourceError(
            f"the proxy answered HTTP {response.status}; check HTTPS_PROXY and NO_PROXY"
        )


def _retry_delay(response: WebResponse) -> float | None:
    text = response.header("retry-after")
    if response.status in (429, 503):
        with suppress(ValueError, OverflowError):
            date = parsedate_tz(text)
            seconds = mktime_tz(date) - time.time() if date else float(text)
            return max(_SHORTEST_RETRY_SECONDS, seconds)
    return None


def _network_problem(error: Exception, connected: bool) -> str:
    if isinstance(error, RuntimeError):  # What pytest-socket and pytest-recording raise.
        return (
            "the test suite blocks network access; allow the server's host, as with "
            "--allow-hosts (pytest-socket) or --allowed-hosts (pytest-recording)"
        )
    if isinstance(error, ssl.SSLCertVerificationError):
        return "the server's certificate is not trusted; name its authority in SSL_CERT_FILE"
    if not connected:
        return "no connection to the server could be made; start it, or check the URL"
    return f"the connection to the server broke ({type(error).__name__}); check the server's log"
