"""Which API a URL belongs to, and how that API would answer."""

import re
from collections.abc import Callable
from urllib.parse import parse_qs, unquote, urlsplit

from pytest_tool_surface.sources.agent.replies import anthropic, gemini, openai
from pytest_tool_surface.sources.agent.replies.wire import MODEL, Json, ModelTurn, Response, as_json

Api = Callable[[Json, ModelTurn], Response]

TOKEN_PATH = "/stand-in/token"

_BY_SUFFIX: dict[str, Api] = {
    "/chat/completions": openai.chat,
    "/responses": openai.responses,
    "/messages": anthropic.messages,
    ":generateContent": gemini.generate,
    ":streamGenerateContent": gemini.generate_array,
    "/interactions": gemini.interactions,
    "/converse": anthropic.converse,
    "/converse-stream": anthropic.converse_stream,
    "/api/chat": openai.ollama_chat,
    "/v2/chat": openai.cohere_chat,
}
# These carry each model maker's own body, and Anthropic's is the one that we know.
_RAW_BY_SUFFIX: dict[str, Api] = {
    "/invoke": anthropic.messages,
    "/invoke-with-response-stream": anthropic.invoke_stream,
    ":rawPredict": anthropic.messages,
    ":streamRawPredict": anthropic.messages,
}
_TOKEN_COUNTS = ("/count_tokens", "/input_tokens", ":countTokens", "/count-tokens")


def may_generate(target: str) -> bool:
    """Whether a POST to this URL can ask a model for output."""
    path = _path(target)
    return path.endswith((*_BY_SUFFIX, *_RAW_BY_SUFFIX)) and "/threads/" not in path


def api_for(target: str, body: Json) -> Api | None:
    path = _path(target)
    if path.endswith(":streamGenerateContent") and "sse" in _query(target).get("alt", ()):
        return gemini.generate_events
    apis = _BY_SUFFIX | _RAW_BY_SUFFIX if "anthropic_version" in body else _BY_SUFFIX
    return next((api for suffix, api in apis.items() if path.endswith(suffix)), None)


def preliminary(method: str, target: str) -> Response | None:
    """The answer to a login, a token count or a question about models; None for anything else."""
    path = _path(target)
    if path == TOKEN_PATH:
        return as_json({"access_token": MODEL, "token_type": "Bearer", "expires_in": 3600})
    if path.removesuffix(":rawPredict").endswith(_TOKEN_COUNTS):
        counts = dict.fromkeys(["input_tokens", "inputTokens", "totalTokens"], 1)
        return as_json({"object": "response.input_tokens", **counts})
    if path.endswith("/api/show"):
        return as_json(openai.OLLAMA_MODEL_DETAILS)
    if method == "GET" and path.endswith(("/models", "/api/tags")):
        models = [_model(MODEL)]
        return as_json({"object": "list", "data": models, "models": models, "has_more": False})
    if method == "GET" and (named := re.search("/models/(.+)", path)):
        return as_json(_model(named[1]))
    return None


def _model(name: str) -> Json:
    for_openai = {"id": name, "object": "model", "created": 0, "owned_by": MODEL}
    for_anthropic = {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    for_gemini = {"name": f"models/{name}", "supportedGenerationMethods": ["generateContent"]}
    return {**for_openai, **for_anthropic, **for_gemini, "model": name}


def _path(target: str) -> str:
    return unquote(urlsplit(target).path).rstrip("/")


def _query(target: str) -> dict[str, list[str]]:
    return parse_qs(urlsplit(target).query)
