"""Checking what an SDK's HTTP client sends. It imports no SDK and no HTTP library.

A refusal is a response, never an exception: SDKs take an exception for a failed connection, and
retry it. Each of them reports a 400 at once, with its message.
"""

import sys
from collections.abc import Callable
from typing import Any

from pytest_tool_surface.core.errors import usage_error

# Given a request's body, the message to refuse it with, or None to send it.
Refusal = Callable[[bytes], str | None]

_LIBRARIES = ("httpx", "httpx2")


def intercept(client: Any, refusal: Refusal) -> None:
    """Every request of an httpx client, streamed or not, goes through its public `send`."""
    packages = (kind.__module__.partition(".")[0] for kind in type(client).__mro__)
    library = next((sys.modules[name] for name in packages if name in _LIBRARIES), None)
    if library is None or not isinstance(client, library.Client | library.AsyncClient):
        raise usage_error(
            f"attach takes an httpx or httpx2 client, not {type(client).__name__}; pass its result "
            "to the SDK, as in OpenAI(http_client=lock.attach(openai.DefaultHttpxClient()))",
        )
    send = client.send

    def refuse(request: Any, message: str) -> Any:
        error = {
            "type": "invalid_request_error",
            "code": "tool_surface_blocked",
            "message": message,
        }
        body = {"type": "error", "error": error}
        return library.Response(
            400, json=body, headers={"x-should-retry": "false"}, request=request
        )

    def checked_send(request: Any, **options: Any) -> Any:
        if _may_show_tools(request) and (message := refusal(request.read())):
            return refuse(request, message)
        return send(request, **options)

    async def checked_async_send(request: Any, **options: Any) -> Any:
        if _may_show_tools(request) and (message := refusal(await request.aread())):
            return refuse(request, message)
        return await send(request, **options)

    client.send = checked_async_send if isinstance(client, library.AsyncClient) else checked_send


def _may_show_tools(request: Any) -> bool:
    """The rest upload files. Google's SDK labels the chunks of one as JSON."""
    headers = request.headers
    is_json = "json" in headers.get("content-type", "json").lower()
    return is_json and "x-goog-upload-offset" not in headers
