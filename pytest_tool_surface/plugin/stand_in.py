"""The `stand_in_model` fixture: sending this process's model requests to the stand-in.

Variables redirect a client that is created during the test. Most providers' clients are built on
httpx, whose network transports are patched as well. That covers a client created at import time,
a URL in the code, and a suite that blocks sockets.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytest

from pytest_tool_surface.sources.agent.environment import NO_SIDE_TRAFFIC, client_settings
from pytest_tool_surface.sources.agent.in_process import StandInModel
from pytest_tool_surface.sources.agent.replies import may_generate

# Every request to one of these is answered here, so that none is made with a real key.
_PROVIDER_HOST = re.compile(
    r"api\.(openai|anthropic|deepseek|groq|cohere)\.com|api\.(mistral|x)\.ai|openrouter\.ai"
    r"|(generativelanguage|([\w-]+-)?aiplatform)\.googleapis\.com"
    r"|[\w-]+\.openai\.azure\.com|bedrock-runtime\.[\w-]+\.amazonaws\.com"
)
# Other services have a path such as /messages too.
_MODEL_FIELD = re.compile(rb'"(model|contents|anthropic_version|tools|toolConfig)"\s*:')


@contextmanager
def redirect_clients() -> Iterator[StandInModel]:
    model = StandInModel()
    with (
        TemporaryDirectory(prefix="tool-surface-") as scratch,
        model.serving(),
        pytest.MonkeyPatch.context() as patch,
    ):
        settings = NO_SIDE_TRAFFIC | client_settings(os.environ, model.url, Path(scratch))
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        if direct != "*":
            hosts = f"{direct},127.0.0.1" if direct else "127.0.0.1"
            settings |= {"NO_PROXY": hosts, "no_proxy": hosts}
        for name, value in settings.items():
            patch.setenv(name, value)
        for library in ("httpx", "httpx2"):
            if find_spec(library) is not None:
                _patch_transports(import_module(library), model, patch)
        yield model


def _patch_transports(httpx: Any, model: StandInModel, patch: pytest.MonkeyPatch) -> None:
    """A test client has a transport of its own, so requests to the application are untouched."""
    send = httpx.HTTPTransport.handle_request
    send_async = httpx.AsyncHTTPTransport.handle_async_request

    def is_provider(url: Any) -> bool:
        return str(url).startswith(f"{model.url}/") or bool(_PROVIDER_HOST.fullmatch(url.host))

    def may_be_ours(request: Any) -> bool:
        """Decided without the body, because reading one would consume an upload's stream."""
        url = request.url
        return is_provider(url) or (request.method == "POST" and may_generate(str(url)))

    def is_ours(request: Any, content: bytes) -> bool:
        return is_provider(request.url) or bool(_MODEL_FIELD.search(content))

    def respond(request: Any) -> Any:
        reply = model.answer(request.method, str(request.url), request.content)
        headers = {"content-type": reply.content_type}
        return httpx.Response(reply.status, headers=headers, stream=httpx.ByteStream(reply.content))

    def handle(transport: Any, request: Any) -> Any:
        if may_be_ours(request) and is_ours(request, request.read()):
            return respond(request)
        return send(transport, request)

    async def handle_async(transport: Any, request: Any) -> Any:
        if may_be_ours(request) and is_ours(request, await request.aread()):
            # In a thread, because the model may wait for a request that runs beside this one.
            return await import_module("anyio.to_thread").run_sync(respond, request)
        return await send_async(transport, request)

    patch.setattr(httpx.HTTPTransport, "handle_request", handle)
    patch.setattr(httpx.AsyncHTTPTransport, "handle_async_request", handle_async)
