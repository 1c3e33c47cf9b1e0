"""The servers in a host's configuration file, as `mcp` sources. Reading it starts nothing."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pytest_tool_surface.core.errors import SourceError, as_source_error
from pytest_tool_surface.core.formats.jsontext import decode, parse_json
from pytest_tool_surface.core.placeholders import escape, map_strings
from pytest_tool_surface.core.surface.secrets import holds_secret
from pytest_tool_surface.sources.mcp import hosts
from pytest_tool_surface.sources.registry import SOURCE_TYPES
from pytest_tool_surface.sources.saved.shapes import objects
from pytest_tool_surface.system import git
from pytest_tool_surface.system.files import read_file

_WHAT = "the MCP configuration"
_STRING = r'("(?:[^"\\]+|\\.?)*"?)'  # Matched first, so that its contents are left alone.
_COMMENT = re.compile(_STRING + r"|//[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[\]}])", re.DOTALL)
_KINDS: dict[type, str] = {str: "text", list: "a list", dict: "an object"}
_DEFAULT_TIMEOUT, _LONGEST_TIMEOUT = 60, 3600
_URL_TYPES = ("http", "sse", "streamable-http", "streamable_http", "streamableHttp", "remote")
_COMMAND_TYPES = ("", "stdio", "local")
# Keys that cannot add a tool or change one. Where we do not know that a host obeys a switch or a
# filter, the whole server is locked.
_HARMLESS_KEYS = {
    *("name", "displayName", "title", "description", "icon", "iconPath", "version", "gallery"),
    *("comment", "comments", "note", "notes", "metadata", "tags", "source", "dev", "watchPaths"),
    *("autoApprove", "alwaysAllow", "trust", "default_tools_approval_mode"),
    *("timeout", "tool_timeout_sec", "startup_timeout_ms", "startup_readiness", "required"),
    *("autoStart", "alwaysLoad", "omit_tools_from", "supports_parallel_tool_calls"),
    *("transport", "transportType", "tool_input_schema_max_bytes"),
    *("enabled", "disabled", "isActive", "tools", "disabledTools"),
}
_COMMENT_KEY = re.compile(r"_|//|\$comment|\$schema")
_SIGN_IN_KEYS = {
    *("oauth", "auth", "scopes", "oauth_resource"),
    *("authProviderType", "targetAudience", "targetServiceAccount"),
}


def read_host_config(
    path: Path, plan_folder: Path, exclude: Sequence[str] = ()
) -> dict[str, hosts.HostSource]:
    """Each enabled server's source, by surface id. Raises `SourceError` if the file is unusable.

    A problem with one server is raised when that server is observed, so it fails no other.
    """
    path, plan_folder = path.parent.resolve() / path.name, plan_folder.resolve()
    document = _load(path, _WHAT)
    if isinstance(section := document.get("mcp"), dict) and "servers" in section:
        document = document if "mcpServers" in document else section  # VS Code's settings.json.
    host, workspace = hosts.identify(path, document), hosts.workspace_of(path, plan_folder)
    try:
        servers, env = _servers(path, document, host, workspace)
    except _EntryError as error:
        raise SourceError(f"the host's configuration {error.message}; fix it") from None
    variables = hosts.Variables(host, workspace, objects(document.get("inputs")), env)
    sources = {}
    for name, entry in servers.items():
        surface_id = _surface_id(name)
        if _is_off(entry, host) or any(fnmatchcase(surface_id, pattern) for pattern in exclude):
            continue
        if surface_id in sources:
            raise SourceError(f"two servers in {_WHAT} get the id {surface_id}; rename one")
        try:
            sources[surface_id] = _read_server(entry, host, workspace, variables)
        except SourceError as error:
            problem = (
                f"the server's entry in {_WHAT} {error.message}; change the entry, or in the plan "
                "give the server a source of its own, or list it under exclude"
            )
            sources[surface_id] = hosts.HostSource(SOURCE_TYPES["mcp"], "", problem=problem)
    return sources


class _EntryError(SourceError):
    """Its message lacks a subject, which the caller adds."""


def _load(path: Path, what: str) -> dict[str, Any]:
    with as_source_error():
        text = decode(read_file(path, what), "INVALID", what)
        is_toml = path.suffix.lower() == ".toml"
        document = _parse_toml(text) if is_toml else _parse_commented_json(text, what)
    if not isinstance(document, dict):
        raise SourceError(f"{what} is not a JSON object; name a file such as .mcp.json")
    return document


def _parse_commented_json(text: str, what: str) -> Any:
    def blank(match: re.Match[str]) -> str:  # With spaces, so that an error's position is right.
        return match[1] or re.sub(r"[^\r\n]", " ", match[0])

    return parse_json(_TRAILING_COMMA.sub(blank, _COMMENT.sub(blank, text)), "INVALID", what)


def _parse_toml(text: str) -> Any:
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    try:
        return tomlkit.parse(text).unwrap()
    except (TOMLKitError, ValueError, RecursionError) as error:
        line = getattr(error, "line", None)
    raise SourceError(f"{_WHAT} is not valid TOML{f' at line {line}' if line else ''}; fix it")


def _servers(
    path: Path, document: dict[str, Any], host: hosts.Host, workspace: Path
) -> tuple[dict[str, Any], dict[str, str]]:
    """The entries that the host's settings allow, and the variables that those settings add."""
    is_claudes_own = path.name == ".claude.json"
    servers = document.get(host.table, {} if host is hosts.CODEX or is_claudes_own else None)
    if not isinstance(servers, dict):
        raise SourceError(
            f"{_WHAT} has no object of servers under {host.table}; name a file such as .mcp.json"
        )
    if host is hosts.VS_CODE and "mcpServers" in document and path.parent.name != ".vscode":
        raise _EntryError("has both servers and mcpServers, and we cannot tell which is used")
    blocked, env = [], {}
    if host is hosts.GEMINI_CLI:
        settings = _field(document, "mcp", dict)
        if settings.get("serverCommand"):
            raise _EntryError("has mcp.serverCommand, whose server must be under mcpServers")
        allowed = _field(settings, "allowed", list) or servers
        blocked = [*_field(settings, "excluded", list), *(n for n in servers if n not in allowed)]
    elif host is hosts.CLAUDE_CODE:
        shared = workspace / ".claude" / "settings.json"
        settings = _load(shared, ".claude/settings.json") if os.path.lexists(shared) else {}
        env = _texts(settings, "env")
        if is_claudes_own:
            project = _claude_project(_field(document, "projects", dict), workspace)
            servers = servers | _field(project, "mcpServers", dict)
            blocked = _field(project, "disabledMcpServers", list)
        else:
            blocked = _field(settings, "disabledMcpjsonServers", list)
    return {name: entry for name, entry in servers.items() if name not in blocked}, env


def _claude_project(projects: dict[str, Any], folder: Path) -> dict[str, Any]:
    """That of the repository's main work tree, or outside a repository that of the folder."""
    if paths := git.output(folder, "rev-parse", "--git-common-dir", "--show-toplevel"):
        common, top = ((folder / line).resolve() for line in paths.split("\n")[:2])
        folder = common.parent if common.name == ".git" else top
    project = projects.get(folder.as_posix(), projects.get(str(folder)))  # Windows has both.
    return project if isinstance(project, dict) else {}


def _is_off(entry: Any, host: hosts.Host) -> bool:
    switches = (("enabled", False), ("disabled", True)) if isinstance(entry, dict) else ()
    return any(key in host.keys and entry.get(key) is off for key, off in switches)


def _surface_id(name: str) -> str:
    spelled = re.sub(r"[^a-z0-9._-]+", "-", name.lower()).lstrip("._-").rstrip("-")[:128]
    return spelled or f"server-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


def _read_server(
    entry: Any, host: hosts.Host, workspace: Path, variables: hosts.Variables
) -> hosts.HostSource:
    if not isinstance(entry, dict):
        raise _EntryError("is not an object")
    signs_in = any(entry.get(key) not in (None, False, {"enabled": False}) for key in _SIGN_IN_KEYS)
    entry = _obeyed(entry, host)
    url = _field(entry, "httpUrl", str) or _field(entry, "url", str)
    url = url or _field(entry, "serverUrl", str)
    if (kind := _field(entry, "type", str)) not in (*_URL_TYPES, *_COMMAND_TYPES):
        raise _EntryError(f"has the type {_shown(kind)}, which we cannot connect to")
    target: str | tuple[str, ...]
    if entry.get("command") and not (url and (kind in _URL_TYPES or host is hosts.GEMINI_CLI)):
        options = {"cwd": _field(entry, "cwd", str) or ".", "env": _texts(entry, "env")}
        target, options = map_strings((_command(entry, host), options), variables.translate)
        added = {**variables.env, **host.sets}
        if host is hosts.CLAUDE_CODE:
            added["CLAUDE_PROJECT_DIR"] = str(workspace)
        options["env"] = map_strings(added, escape) | options["env"]
    elif url:
        options = {"headers": _texts(entry, "headers") | _texts(entry, "http_headers")}
        target, options = map_strings((url, options), variables.translate)
        if token := _field(entry, "bearer_token_env_var", str):
            options["headers"]["Authorization"] = f"Bearer ${{{token}}}"
    else:
        raise _EntryError("has neither a command nor a url")
    seconds = entry.get("startup_timeout_sec")
    if isinstance(seconds, int | float) and seconds > _DEFAULT_TIMEOUT:
        options["timeout"] = min(seconds, _LONGEST_TIMEOUT)
    enabled = entry.get(key := "enabled_tools" if host is hosts.CODEX else "includeTools")
    if enabled is not None:
        enabled = [_text(name, key) for name in _field(entry, key, list)]
        if host is hosts.GEMINI_CLI:  # It also takes `name(arguments)`.
            enabled += [
                name[: found.start()] for name in enabled for found in re.finditer("[(]", name)
            ]
    return hosts.HostSource(
        SOURCE_TYPES["mcp"],
        target,
        options,
        host=host,
        signs_in=signs_in,
        workspace=workspace,
        env_file=variables.translate(_field(entry, "envFile", str)),
        env_vars=[
            _text(variable.get("name") if isinstance(variable, dict) else variable, "env_vars")
            for variable in _field(entry, "env_vars", list)
        ],
        env_http_headers=_texts(entry, "env_http_headers"),
        enabled_tools=enabled,
        disabled_tools=_field(entry, "disabled_tools", list) + _field(entry, "excludeTools", list),
    )


def _obeyed(entry: dict[str, Any], host: hosts.Host) -> dict[str, Any]:
    """The keys that the host obeys. One that we do not know could change what the server lists."""
    known = {*host.keys, *host.ignored_keys, *_HARMLESS_KEYS, *_SIGN_IN_KEYS}
    for key, value in entry.items():
        if key not in known and value is not None and not _COMMENT_KEY.match(key):
            raise _EntryError(f"has the key {_shown(key)}, which we do not follow for this host")
    return {key: value for key, value in entry.items() if key in host.keys}


def _shown(word: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_-]{1,40}[0-9]?", word) and not holds_secret(word)
    return word if is_plain else "(not shown)"


def _command(entry: dict[str, Any], host: hosts.Host) -> tuple[str, ...]:
    if entry.get("sandboxEnabled") is True:
        raise _EntryError("asks for the editor's sandbox, and would run here without it")
    command = [_field(entry, "command", str)]
    if host is hosts.CURSOR and re.match(r"[\w.-]+ ", command[0]):
        with suppress(ValueError):
            command = shlex.split(command[0])
    return (*command, *(_text(argument, "args") for argument in _field(entry, "args", list)))


def _field(entry: dict[str, Any], key: str, kind: type) -> Any:
    value = kind() if entry.get(key) is None else entry[key]
    if not isinstance(value, kind):
        raise _EntryError(f"must have {_KINDS[kind]} under {key}")
    return value


def _texts(entry: dict[str, Any], key: str) -> dict[str, str]:
    table = _field(entry, key, dict)
    return {name: _text(value, key) for name, value in table.items() if value is not None}


def _text(value: Any, key: str) -> str:
    if not isinstance(value, str | int | float):
        raise _EntryError(f"has a value under {key} that is not text")
    return value if isinstance(value, str) else json.dumps(value)
