"""The servers in a host's configuration file, as `mcp` sources. Reading it starts nothing."""

import hashlib
import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_tool_surface.core.errors import InvalidInputError, SourceError
from pytest_tool_surface.core.formats.jsontext import decode, parse_json
from pytest_tool_surface.core.placeholders import escape, map_strings
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.sources.mcp import hosts
from pytest_tool_surface.sources.registry import SOURCE_TYPES
from pytest_tool_surface.sources.saved.shapes import objects
from pytest_tool_surface.system.files import read_file

_WHAT = "the MCP configuration"
_STRING = r'("(?:[^"\\]+|\\.?)*"?)'  # Matched first, so that its contents are left alone.
_COMMENT = re.compile(_STRING + r"|//[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[\]}])", re.DOTALL)
_KINDS: dict[type, str] = {str: "text", list: "a list", dict: "an object"}
_DEFAULT_TIMEOUT, _LONGEST_TIMEOUT = 60, 3600


def read_host_config(path: Path, plan_folder: Path) -> dict[str, Source]:
    """Each enabled server's source, by surface id. Raises `SourceError` if the file is unusable.

    A problem with one server is raised when that server is observed, so it fails no other.
    """
    path, plan_folder = path.parent.resolve() / path.name, plan_folder.resolve()
    document = _load(path)
    host, workspace = hosts.identify(path, document), hosts.workspace_of(path, plan_folder)
    section = document["mcp"] if isinstance(document.get("mcp"), dict) else document
    variables = hosts.Variables(host, workspace, objects(section.get("inputs")))
    sources: dict[str, Source] = {}
    for name, entry in _servers(section, host, plan_folder).items():
        if host.off_switch and isinstance(entry, dict):
            key, off = host.off_switch
            if entry.get(key) is off:
                continue
        surface_id = _surface_id(name)
        if surface_id in sources:
            raise SourceError(f"two servers in {_WHAT} get the id {surface_id}; rename one")
        try:
            sources[surface_id] = _read_server(entry, host, workspace, variables)
        except SourceError as error:
            problem = f"the server's entry in {_WHAT} {error.message}; change the entry"
            sources[surface_id] = hosts.HostSource(SOURCE_TYPES["mcp"], "", problem=problem)
    return sources


def _load(path: Path) -> dict[str, Any]:
    try:
        text = decode(read_file(path, _WHAT), "INVALID", _WHAT)
        document = (
            _parse_toml(text) if path.suffix.lower() == ".toml" else _parse_commented_json(text)
        )
    except InvalidInputError as error:
        raise SourceError(error.message) from None
    if not isinstance(document, dict):
        raise SourceError(f"{_WHAT} is not a JSON object; name a file such as .mcp.json")
    return document


def _parse_commented_json(text: str) -> Any:
    def blank(match: re.Match[str]) -> str:  # With spaces, so that an error's position is right.
        return match[1] or re.sub(r"[^\r\n]", " ", match[0])

    return parse_json(_TRAILING_COMMA.sub(blank, _COMMENT.sub(blank, text)), "INVALID", _WHAT)


def _parse_toml(text: str) -> Any:
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    try:
        return tomlkit.parse(text).unwrap()
    except (TOMLKitError, ValueError, RecursionError) as error:
        line = getattr(error, "line", None)
    raise SourceError(f"{_WHAT} is not valid TOML{f' at line {line}' if line else ''}; fix it")


def _servers(document: dict[str, Any], host: hosts.Host, plan_folder: Path) -> dict[str, Any]:
    tables = list(_server_tables(document, plan_folder))
    if not (tables or host is hosts.CODEX) or not all(isinstance(table, dict) for table in tables):
        raise SourceError(
            f"{_WHAT} has no object of servers under mcpServers, servers or mcp_servers; "
            "name a file such as .mcp.json"
        )
    return {name: entry for table in tables for name, entry in table.items()}


def _server_tables(document: dict[str, Any], plan_folder: Path) -> Iterator[Any]:
    yield from (document[k] for k in ("mcpServers", "servers", "mcp_servers") if k in document)
    # ~/.claude.json also has servers for single projects.
    projects = document.get("projects")
    for folder in (*reversed(plan_folder.parents), plan_folder):
        for key in dict.fromkeys((str(folder), folder.as_posix())):  # Windows has two spellings.
            project = projects.get(key) if isinstance(projects, dict) else None
            if isinstance(project, dict) and "mcpServers" in project:
                yield project["mcpServers"]


def _surface_id(name: str) -> str:
    spelled = re.sub(r"[^a-z0-9._-]+", "-", name.lower()).lstrip("._-").rstrip("-")[:128]
    return spelled or f"server-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


def _read_server(
    entry: Any, host: hosts.Host, workspace: Path, variables: hosts.Variables
) -> hosts.HostSource:
    if not isinstance(entry, dict):
        raise SourceError("is not an object")
    url = _field(entry, "url", str) or _field(entry, "serverUrl", str)
    target: str | tuple[str, ...]
    if entry.get("command") and not (url and entry.get("type") in ("http", "sse")):
        options = {"cwd": _field(entry, "cwd", str) or ".", "env": _texts(entry, "env")}
        target, options = map_strings((_command(entry, host), options), variables.translate)
        if host is hosts.CLAUDE_CODE:
            options["env"].setdefault("CLAUDE_PROJECT_DIR", escape(str(workspace)))
    elif url:
        options = {"headers": _texts(entry, "headers") | _texts(entry, "http_headers")}
        target, options = map_strings((url, options), variables.translate)
        if token := _field(entry, "bearer_token_env_var", str):
            options["headers"]["Authorization"] = f"Bearer ${{{token}}}"
    else:
        raise SourceError("has neither a command nor a url")
    seconds = entry.get("startup_timeout_sec")
    if isinstance(seconds, int | float) and seconds > _DEFAULT_TIMEOUT:
        options["timeout"] = min(seconds, _LONGEST_TIMEOUT)
    filters = entry if host is hosts.CODEX else {}
    return hosts.HostSource(
        SOURCE_TYPES["mcp"],
        target,
        options,
        workspace=workspace,
        env_file=variables.translate(_field(entry, "envFile", str)),
        env_vars=[
            _text(variable.get("name") if isinstance(variable, dict) else variable, "env_vars")
            for variable in _field(entry, "env_vars", list)
        ],
        env_http_headers=_texts(entry, "env_http_headers"),
        enabled_tools=_field(filters, "enabled_tools", list)
        if "enabled_tools" in filters
        else None,
        disabled_tools=_field(filters, "disabled_tools", list),
    )


def _command(entry: dict[str, Any], host: hosts.Host) -> tuple[str, ...]:
    if entry.get("sandboxEnabled") is True:
        raise SourceError("asks for the editor's sandbox, and would run here without it")
    command = [_field(entry, "command", str)]
    if host.splits_command and re.match(r"[\w.-]+ ", command[0]):
        with suppress(ValueError):
            command = shlex.split(command[0])
    return (*command, *(_text(argument, "args") for argument in _field(entry, "args", list)))


def _field(entry: dict[str, Any], key: str, kind: type) -> Any:
    value = kind() if entry.get(key) is None else entry[key]
    if not isinstance(value, kind):
        raise SourceError(f"must have {_KINDS[kind]} under {key}")
    return value


def _texts(entry: dict[str, Any], key: str) -> dict[str, str]:
    table = _field(entry, key, dict)
    return {name: _text(value, key) for name, value in table.items() if value is not None}


def _text(value: Any, key: str) -> str:
    if not isinstance(value, str | int | float):
        raise SourceError(f"has a value under {key} that is not text")
    return value if isinstance(value, str) else json.dumps(value)
