import gzip
import http.client
import json
import logging
import socket
import threading

import pytest

from pytest_tool_surface.sources.mcp.remote import read_events
from tests.sources.programs import MARKER, fault_of, names, observe_mcp
from tests.sources.web import HELLO, Handler, scripted_server, sdk_server

SECRET = {"Authorization": f"Bearer {MARKER}"}
either_body = pytest.mark.parametrize("send", [Handler.send, Handler.send_event])


def observe(url, headers=SECRET, **options):
    return observe_mcp(url, headers=headers, **options)


def listing(script, **options):
    with scripted_server({"tools/list": script}) as server:
        return observe(server.url, **options)


def test_an_sdk_server_even_by_way_of_its_trailing_slash_redirect():
    from mcp.server import MCPServer

    server = MCPServer("shop", instructions="Be brief.")
    server.add_tool(lambda order: "", name="refund", description="Refund an order.")
    with sdk_server(server) as url:
        seen = observe(url + "/")
    assert (names(seen), seen.instructions) == (["refund"], "Be brief.")


@either_body
def test_tools_arrive_as_sent_even_where_the_sdk_would_reject_them(send):
    schema = {"properties": {"z": {"const": 2**80 + 1}, "a": {}}}
    # Over the 1 MiB that the SDK allows an event.
    tools = [{"name": "é", "inputSchema": schema, "x-new": "\ud83d" + "x" * (1 << 20)}]
    seen = listing(lambda h: send(h, h.result({"tools": tools})))
    assert json.dumps(seen.tools) == json.dumps(tools)


@either_body
@pytest.mark.parametrize(
    ("result", "cause"),
    [(b'{"tools": [], "tools": []}', "repeats a key"), (b'{"tools": ["\xff"]}', "UTF-8")],
)
def test_ambiguous_text_is_refused(send, result, cause):
    fault = fault_of(listing, lambda h: send(h, h.result(result)))
    assert (fault.code, cause in fault.message) == ("invalid-observation", True)


def test_a_reply_that_comes_on_a_resumed_stream():
    def interrupt(handler):
        handler.server.reply = handler.result({"tools": [{"name": "late", "inputSchema": {}}]})
        handler.send(b"id: 7\nretry: 1\ndata:\n\n", "text/event-stream")

    def resume(handler):
        if handler.headers["last-event-id"] == "7":
            handler.send_event(handler.server.reply)
        else:
            handler.send(b"", status=405)

    with scripted_server({"tools/list": interrupt, "GET": resume}) as server:
        assert names(observe(server.url)) == ["late"]


def test_headers_go_with_every_request_and_the_session_is_ended(monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    with scripted_server() as server, scripted_server() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/mcp"))
        monkeypatch.setenv("NO_PROXY", "")
        observe(f"{server.url}?key={MARKER}", {"Authorization": "Bearer token\r\n"})
    assert {request.headers["authorization"] for request in server.seen} == {"Bearer token"}
    assert (server.seen[-2].command, proxy.seen, caplog.text) == ("DELETE", [], "")


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_carries_nothing_to_another_origin(status):
    with scripted_server() as other:
        moved = {"/mcp": lambda h: h.send(b"", status=status, location=f"{other.url}?{MARKER}")}
        with scripted_server(moved) as server:
            assert f"HTTP {status}, a redirect" in fault_of(observe, server.url).message
    assert other.seen == []


@pytest.mark.parametrize(
    ("status", "cause"),
    [(401, "credentials"), (404, "ends in /mcp"), (503, "its log"), (200, "neither JSON")],
)
def test_an_http_failure_is_named(status, cause):
    with scripted_server(
        {"/mcp": lambda h: h.send(MARKER.encode(), "text/html", status)}
    ) as server:
        message = fault_of(observe, server.url.replace("//", f"//me:{MARKER}@")).message
    assert f"HTTP {status}" in message and cause in message


def test_a_compression_bomb_is_a_flood():
    bomb = gzip.compress(bytes(65 << 20), 1)
    fault = fault_of(listing, lambda h: h.send(bomb, **{"content-encoding": "gzip"}))
    assert "over 64 MiB" in fault.message


def test_a_compressed_reply_is_read():
    def compressed(handler):
        reply = handler.result({"tools": [{"name": "small", "inputSchema": {}}]})
        handler.send(gzip.compress(reply), **{"content-encoding": "gzip"})

    assert names(listing(compressed)) == ["small"]


def test_a_hang_ends_at_the_timeout():
    assert (
        "within 0.3 s" in fault_of(listing, lambda h: h.server.closing.wait(), timeout=0.3).message
    )


def test_a_dropped_connection():
    assert "connection to the server broke" in fault_of(listing, lambda _: None).message


def test_a_server_that_is_not_listening():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/{MARKER}"
        assert "start it, or check the URL" in fault_of(observe, url).message


@pytest.mark.parametrize(
    "headers",
    [{"A": f"{MARKER}\r\nB: c"}, {"A": f"{MARKER}\0"}, {"A": f"{MARKER}é"}, {f"{MARKER}:": "a"}],
)
def test_a_malformed_header_is_never_sent(headers):
    with scripted_server() as server:
        assert "of header 2" in fault_of(observe, server.url, {"Fine": "a", **headers}).message
    assert server.seen == []


@pytest.mark.parametrize("url", [f"python {MARKER}.py", "http://", f"http://a:{MARKER}", ""])
def test_text_that_is_no_url(url):
    assert "give its command as a list" in fault_of(observe, url).message


def test_an_sdk_server_on_the_older_sse_transport():
    from mcp.server import MCPServer

    server = MCPServer("shop")
    server.add_tool(lambda order: "", name="refund")
    with sdk_server(server, sse=True) as url:
        assert names(observe(url)) == ["refund"]


def test_an_sse_endpoint_in_another_origin_gets_nothing():
    with scripted_server() as other:
        event = f"event: endpoint\ndata: {other.url}\n\n".encode()
        scripts = {
            "initialize": lambda h: h.send(b"", status=405),
            "GET": lambda h: h.send(event, "text/event-stream"),
        }
        with scripted_server(scripts) as server:
            assert "another origin" in fault_of(observe, server.url).message
    assert other.seen == []


def test_only_the_handshake_and_the_listing_are_sent_with_the_session_and_its_cookie():
    session = {"mcp-session-id": "s1", "set-cookie": "route=2; Path=/"}
    with scripted_server({"initialize": lambda h: h.send(h.result(HELLO), **session)}) as server:
        observe(server.url.replace("//", "//me:p%40ss@"), {})
    *posts, _, discover = server.seen
    assert discover.message["method"] == "server/discover" and "cookie" not in discover.headers
    methods = [request.message["method"] for request in posts]
    assert methods == ["initialize", "notifications/initialized", "tools/list"]
    sent = ["mcp-session-id", "mcp-protocol-version", "cookie", "authorization"]
    assert [posts[-1].headers[name] for name in sent] == [
        "s1",
        "2025-11-25",
        "route=2",
        "Basic bWU6cEBzcw==",
    ]


def test_an_sdk_server_that_has_only_the_stateless_revision(monkeypatch):
    from mcp.server import MCPServer

    from pytest_tool_surface.sources.mcp import session

    def refused(self, pinned):
        raise session.RequestError("initialize", {"code": -32022})

    monkeypatch.setattr(session.McpSession, "_initialize", refused)
    server = MCPServer("shop", instructions="Be brief.")
    server.add_tool(lambda order: "", name="refund")
    with sdk_server(server) as url:
        seen = observe(url, waitForChanges=0.2)
    assert (names(seen), seen.instructions) == (["refund"], "Be brief.")


def error(code, status):
    body = json.dumps({"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": MARKER}})
    return lambda handler: handler.send(body.encode(), status=status)


def test_a_refused_handshake_leads_to_the_stateless_revision():
    found = {"supportedVersions": ["2026-07-28"], "capabilities": {}}
    scripts = {
        "initialize": error(-32022, 400),
        "server/discover": lambda h: h.send(h.result(found)),
    }
    with scripted_server(scripts) as server:
        assert names(observe(server.url)) == ["a"]
    assert server.seen[-1].headers["mcp-method"] == "tools/list"


@pytest.mark.parametrize("method", ["initialize", "tools/list"])
def test_a_400_names_its_json_rpc_error(method):
    with scripted_server({method: error(-32602, 400)}) as server:
        fault = fault_of(observe, server.url)
    assert f"{method} with error -32602" in fault.message and MARKER in fault.output


def test_an_oauth_challenge_is_named():
    challenge = {"www-authenticate": f'Bearer resource_metadata="{MARKER}"'}
    message = fault_of(listing, lambda h: h.send(b"", status=401, **challenge)).message
    assert "OAuth" in message and "Bearer ${TOKEN}" in message


def at_first(script):
    """Follow `script` once, and behave normally from then on."""

    def once(handler):
        handler.server.scripts.clear()
        script(handler)

    return once


def test_a_lost_session_is_started_again_once():
    assert names(listing(at_first(lambda h: h.send(b"", status=404)))) == ["a"]
    assert "lost the session twice" in fault_of(listing, lambda h: h.send(b"", status=404)).message


@pytest.mark.parametrize(("status", "when"), [(429, "0"), (503, "Thu, 01 Jan 2015 00:00:00 GMT")])
def test_retry_after_is_followed(status, when):
    busy = at_first(lambda h: h.send(b"", status=status, **{"retry-after": when}))
    assert names(listing(busy)) == ["a"]


@pytest.mark.parametrize("when", ["3600", "soon", "inf"])
def test_a_retry_beyond_the_timeout_fails_at_once(when):
    fault = fault_of(listing, lambda h: h.send(b"", status=429, **{"retry-after": when}))
    assert "HTTP 429" in fault.message


def test_a_request_on_the_servers_own_stream_is_answered():
    replied = threading.Event()

    def ask(handler):
        handler.send_event(b'{"jsonrpc": "2.0", "id": "r", "method": "roots/list"}')

    def list_when_replied(handler):
        replied.wait(30)
        handler.send(handler.result({"tools": [{"name": "rooted"}]}))

    scripts = {"GET": ask, "reply": lambda h: replied.set() or h.send(b"", status=202)}
    with scripted_server({**scripts, "tools/list": list_when_replied}) as server:
        assert names(observe(server.url)) == ["rooted"]
    assert {"jsonrpc": "2.0", "id": "r", "result": {"roots": []}} in [
        h.message for h in server.seen[:-2]
    ]


@pytest.mark.parametrize(
    ("body", "kind", "cause"),
    [
        (b'{"status": "ok"}', "application/json", "no MCP reply"),
        (b": nothing\n\n", "text/event-stream", "without a reply"),
        (b"event: other\n\n" * 20_000, "text/event-stream", "over 16384 messages"),
    ],
    ids=["JSON", "stream", "flood"],
)
def test_a_response_without_a_reply(body, kind, cause):
    assert cause in fault_of(listing, lambda h: h.send(body, kind)).message


def test_a_redirect_loop_ends():
    assert (
        "a redirect"
        in fault_of(listing, lambda h: h.send(b"", status=307, location="/mcp")).message
    )


def test_another_host_is_reached_through_the_proxy(monkeypatch):
    with scripted_server({"CONNECT": lambda h: h.send(b"", status=407)}) as proxy:
        address = proxy.url.removesuffix("/mcp").replace("//", "//me:pass@")
        for name, value in {"http_proxy": address, "https_proxy": address, "no_proxy": ""}.items():
            monkeypatch.setenv(name, value)
        assert names(observe("http://mcp.invalid/é")) == ["a"]
        assert "proxy answered HTTP 407" in fault_of(observe, "https://mcp.invalid/mcp").message
    first, tunnel = proxy.seen[0], proxy.seen[-1]
    assert (first.path, tunnel.path) == ("http://mcp.invalid/%C3%A9", "mcp.invalid:443")
    assert tunnel.headers["proxy-authorization"] == "Basic bWU6cGFzcw=="
    assert "authorization" not in tunnel.headers


def test_a_recorder_that_replaces_the_connection_classes_is_not_used(monkeypatch):
    monkeypatch.setattr(http.client, "HTTPConnection", None)
    with scripted_server() as server:
        assert names(observe(server.url)) == ["a"]


def test_a_suite_that_blocks_sockets_is_named(monkeypatch):
    def blocked(connection, _):
        connection.close()  # `create_connection` does so only after an OSError.
        raise RuntimeError("Network is disabled")

    with scripted_server() as server:
        monkeypatch.setattr(socket.socket, "connect", blocked)
        assert "blocks network access" in fault_of(observe, server.url).message


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("size", [1, 2, 999])
def test_events_are_the_same_however_they_are_split(line_end, size):
    text = b"\xef\xbb\xbfdata: a\n: comment\ndata:b\nid: 7\n\nevent: e\nretry: 500\n\ndata: cut"
    text = text.replace(b"\n", line_end)
    events = read_events(text[at : at + size] for at in range(0, len(text), size))
    assert list(events) == [(b"message", b"a\nb", b"7", None), (b"e", b"", None, 0.5)]


def test_a_session_of_an_old_revision_is_not_ended():
    hello = {**HELLO, "protocolVersion": "2025-03-26"}
    with scripted_server(
        {"initialize": lambda h: h.send(h.result(hello), **{"mcp-session-id": "s1"})}
    ) as server:
        observe(server.url)
    assert {request.command for request in server.seen} == {"POST"}
