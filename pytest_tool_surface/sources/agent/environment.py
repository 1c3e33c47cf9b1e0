"""An environment in which a program's model clients find the stand-in, and no real key."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.sources.agent.replies import TOKEN_PATH
from pytest_tool_surface.sources.environment import (
    SHORTEST_KEY,
    is_named_credential,
    source_environment,
)
from pytest_tool_surface.sources.process import OBSERVING

# Stands for the stand-in's URL in a plan's arguments and variables, since the port varies.
URL_MARK = "{standIn}"
# Stands for an empty folder in a plan's variables, such as a home for a coding agent.
FOLDER_MARK = "{tempDir}"
DUMMY_KEY = "stand-in-key"

# By the path that their clients expect. The `*_API_BASE` names are mostly LiteLLM's.
_REDIRECTS = {
    "": """
        ANTHROPIC_BASE_URL ANTHROPIC_API_URL ANTHROPIC_API_BASE ANTHROPIC_BEDROCK_BASE_URL
        GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL GEMINI_API_BASE
        AWS_ENDPOINT_URL_BEDROCK_RUNTIME AWS_BEDROCK_RUNTIME_ENDPOINT
        DEEPSEEK_BASE_URL DEEPSEEK_API_BASE GROQ_BASE_URL GROQ_API_BASE
        OLLAMA_HOST OLLAMA_API_BASE CO_API_URL CO_BASE_URL
    """,
    "/v1": """
        OPENAI_BASE_URL OPENAI_API_BASE ANTHROPIC_VERTEX_BASE_URL OLLAMA_BASE_URL
        MISTRAL_API_BASE MISTRAL_AZURE_API_BASE OPENROUTER_API_BASE XAI_API_BASE
    """,
    "/v2/chat": "COHERE_API_BASE",
}
# Some frameworks choose their provider by whether one of these is set.
_REDIRECTS_IF_SET = ("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE")
# Clients refuse to start without these, and the stand-in needs no real one.
_MODEL_KEYS = (
    *("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "GEMINI_API_KEY"),
    *("DEEPSEEK_API_KEY", "GROQ_API_KEY", "CO_API_KEY"),
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
)
# Routes to real credentials, or around the stand-in.
_DROPPED = re.compile(
    r"(HTTPS?|ALL|NO|FTP|WSS?|SOCKS|OPENAI|ANTHROPIC|NPM_CONFIG(_HTTPS)?)_PROXY"
    r"|(OPENAI|ANTHROPIC|GROQ)_CUSTOM_HEADERS|GOOGLE_GENAI_DEFAULT_HEADERS"
    r"|OPENAI_WEBSOCKET_BASE_URL"
    r"|AWS_((DEFAULT_)?PROFILE|ROLE_ARN|WEB_IDENTITY_.*|CONTAINER_.*|IGNORE_CONFIGURED_.*)",
    re.IGNORECASE,
)
# These move the saved logins of az, azd, gcloud, gh, databricks and hf out of reach.
_LOGINS = (
    *("AZURE_CONFIG_DIR", "AZD_CONFIG_DIR", "CLOUDSDK_CONFIG", "GH_CONFIG_DIR"),
    *("DATABRICKS_CONFIG_FILE", "HF_TOKEN_PATH"),
)
NO_SIDE_TRAFFIC = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "DO_NOT_TRACK": "1",
    "DSH_TELEMETRY_DISABLED": "1",
    "LANGSMITH_TRACING_V2": "false",  # The one spelling that outranks all the others.
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
}
# Claude Code would leave out MCP tools until the model searches for them, and slow servers' too.
_SHOW_ALL_TOOLS = {"ENABLE_TOOL_SEARCH": "false", "MCP_CONNECTION_NONBLOCKING": "false"}
_HOST = re.compile(r"[a-z0-9_]([a-z0-9_.-]*[a-z0-9])?(:[0-9]{1,5})?|::1", re.IGNORECASE)


def client_settings(current: Mapping[str, str], url: str, scratch: Path) -> dict[str, str]:
    """The variables that send model clients to `url`, with keys that are good for nothing else."""
    region = current.get("AWS_REGION") or current.get("AWS_DEFAULT_REGION") or "us-east-1"
    return {
        **{name: url + path for path, names in _REDIRECTS.items() for name in names.split()},
        **{name: url for name in _REDIRECTS_IF_SET if name in current},
        **dict.fromkeys(_MODEL_KEYS, DUMMY_KEY),
        **{name: current.get(name) or region for name in ("AWS_REGION", "AWS_DEFAULT_REGION")},
        "GOOGLE_APPLICATION_CREDENTIALS": _write_google_login(url, scratch),
        **_SHOW_ALL_TOOLS,
    }


def agent_environment(
    env: Mapping[str, str], url: str, allow_hosts: Sequence[str], scratch: Path
) -> tuple[dict[str, str], list[str]]:
    """A program's variables, and the names of those held back that the plan could pass.

    The plan's `env` can switch side traffic on again, but it cannot undo the redirection.
    """
    (empty := scratch / "empty").mkdir()
    named = {
        name: _filled(value, env, url).replace(FOLDER_MARK, str(empty))
        for name, value in env.items()
    }
    inherited, held_back = source_environment(named)
    variables = {
        # DeepSeek Harness needs a home, and its usual one holds keys and real sessions' logs.
        "DSH_HOME": str(scratch),
        **inherited,
        # Replaced rather than removed: programs often offer a tool only if its key is set.
        **{
            name: DUMMY_KEY
            for name in held_back
            if is_named_credential(name, os.environ.get(name, ""))
        },
        **{name: str(scratch / name.lower()) for name in _LOGINS},
        **NO_SIDE_TRAFFIC,
        OBSERVING: "1",
        "PYTHONUNBUFFERED": "1",  # Otherwise a program that is killed loses its last output.
        **named,
    }
    kept = {name: value for name, value in variables.items() if not _DROPPED.fullmatch(name)}
    fixed = {
        **client_settings(kept, url, scratch),
        **{name: named[name] for name in _SHOW_ALL_TOOLS if name in named},
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        **_proxies(url, allow_hosts),
    }
    passable = [name for name in held_back if not (name in fixed or _DROPPED.fullmatch(name))]
    return kept | fixed, passable


def agent_command(command: Sequence[str], env: Mapping[str, str], url: str) -> list[str]:
    return [_filled(argument, env, url) for argument in command]


def _filled(text: str, env: Mapping[str, str], url: str) -> str:
    """Model keys are replaced by value, because `${OPENAI_API_KEY}` can be given any name."""
    for variables in (os.environ, env):
        for name in _MODEL_KEYS:
            if len(key := variables.get(name, "").strip()) >= SHORTEST_KEY:
                text = text.replace(key, DUMMY_KEY)
    return text.replace(URL_MARK, url)


def _write_google_login(url: str, scratch: Path) -> str:
    """Vertex clients need default credentials. This kind lets the stand-in issue the token."""
    login = {
        "type": "external_account_authorized_user",
        "token_url": url + TOKEN_PATH,
        **dict.fromkeys(["audience", "refresh_token", "client_id", "client_secret"], DUMMY_KEY),
    }
    path = scratch / "google-login.json"
    path.write_text(json.dumps(login), encoding="utf-8")
    return str(path)


def _proxies(url: str, allow_hosts: Sequence[str]) -> dict[str, str]:
    """The stand-in poses as the proxy, to learn of any other host. It forwards nothing."""
    for number, host in enumerate(allow_hosts, 1):
        if not _HOST.fullmatch(host):
            raise SourceError(
                f"entry {number} of allowHosts is not a host; "
                "write it as in mcp.example.com, with no scheme, path or wildcard"
            )
    # With its port, so that a second model on this machine counts as another host.
    direct = ",".join([url.removeprefix("http://"), *allow_hosts])
    proxies = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": direct}
    # Windows has one spelling of each name.
    lower = {} if os.name == "nt" else {name.lower(): value for name, value in proxies.items()}
    return {**proxies, **lower, "NODE_USE_ENV_PROXY": "1"}
