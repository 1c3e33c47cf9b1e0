"""How each host starts a configured server: its keys, variables, environment and folder."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from pytest_tool_surface.core.errors import SourceError, as_source_error
from pytest_tool_surface.core.formats.jsontext import decode
from pytest_tool_surface.core.placeholders import escape, expand
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.system.files import read_file
from pytest_tool_surface.system.paths import expand_user, is_folder, typed_path

_REFERENCE = re.compile(r"\$\{([^{}]*)\}")
_BARE_REFERENCE = re.compile(r"\$([A-Za-z_]\w*)", re.ASCII)
_SHELL_VARIABLE = re.compile(r"([A-Za-z_]\w*)(?::-(.*))?", re.ASCII | re.DOTALL)
_ENV_VARIABLE = re.compile(r"env:([A-Za-z_]\w*)", re.ASCII)
_EDITOR_ONLY = ("command:", "config:", "workspaceFolder:", "env:")
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\n]*))""",
    re.MULTILINE | re.DOTALL,
)

# Patterns of the names that a server inherits from its host.
_FEW_VARIABLES = (
    r"HOME|LOGNAME|PATH|SHELL|USER|LANG|LC_ALL|TERM|TMPDIR|TZ|__CF_USER_TEXT_ENCODING"
    r"|SSL_CERT_FILE|(CURL|REQUESTS)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    # Programs on Windows do not start without these.
    r"|PATHEXT|COMSPEC|SYSTEM(ROOT|DRIVE)|WINDIR|USER(NAME|DOMAIN|PROFILE)|HOME(DRIVE|PATH)"
    r"|PROGRAM(FILES.*|W6432|DATA)|(LOCAL)?APPDATA" + ("|TE?MP" if os.name == "nt" else "")
)
_NOT_SENSITIVE = (
    r"(?!.*(TOKEN|SECRET|PASSWORD|PASSWD|KEY|AUTH|CREDENTIAL|CREDS|PRIVATE|CERT)"
    r"|((AZURE_)?CLIENT_ID|AZURE_TENANT_ID|DB_URI|DATABASE_URL|CONNECTION_STRING|AWS_DEFAULT_REGION"
    r"|SLACK_WEBHOOK_URL|TWILIO_ACCOUNT_SID|GOOGLE_CLOUD_(PROJECT|ACCOUNT)|FIREBASE_PROJECT_ID)$).*"
)
_COMMON_KEYS = ("type", "command", "args", "env", "url", "headers")


class Host(NamedTuple):
    table: str = "mcpServers"  # Where its file has the servers.
    keys: Collection[str] = (*_COMMON_KEYS, "cwd", "envFile", "serverUrl")  # Those that it obeys.
    ignored_keys: Collection[str] = ()  # Those of other hosts that it is known to ignore.
    editor_variables: bool = False  # ${env:NAME}, ${input:id}, ${workspaceFolder} and the like.
    shell_variables: bool = False  # ${NAME} and ${NAME:-default}.
    inherits: str = ".*"
    sets: Mapping[str, str] = {}


CLAUDE_CODE = Host(
    keys=_COMMON_KEYS,
    ignored_keys=("cwd", "envFile"),
    shell_variables=True,
    sets={"CLAUDECODE": "1"},
)
CLAUDE_DESKTOP = Host(inherits=_FEW_VARIABLES)
VS_CODE = Host("servers", (*Host().keys, "sandboxEnabled"), editor_variables=True)
CURSOR = Host(editor_variables=True)
CODEX = Host(
    "mcp_servers",
    (
        *("command", "args", "env", "env_vars", "cwd", "startup_timeout_sec"),
        *("url", "http_headers", "env_http_headers", "bearer_token_env_var"),
        *("enabled", "enabled_tools", "disabled_tools"),
    ),
    ignored_keys=("type",),
    inherits=_FEW_VARIABLES,
)
GEMINI_CLI = Host(
    keys=(*_COMMON_KEYS, "cwd", "httpUrl", "includeTools", "excludeTools"),
    shell_variables=True,
    inherits=_NOT_SENSITIVE,
    sets={"GEMINI_CLI": "1"},
)
OTHER = Host(keys=(*Host().keys, "disabled"), editor_variables=True, shell_variables=True)


def identify(path: Path, document: Mapping[str, Any]) -> Host:
    if path.suffix.lower() == ".toml":
        return CODEX
    if by_folder := {".cursor": CURSOR, ".gemini": GEMINI_CLI}.get(path.parent.name):
        return by_folder
    if path.name == "claude_desktop_config.json":
        return CLAUDE_DESKTOP
    if path.name == ".claude.json" or (path.name == ".mcp.json" and "mcpServers" in document):
        return CLAUDE_CODE
    return VS_CODE if "servers" in document else OTHER


def workspace_of(path: Path, plan_folder: Path) -> Path:
    """The project that a file belongs to. A user's own file applies to the plan's."""
    if path.name == ".mcp.json":
        return path.parent
    in_project = path.parent.name in (".vscode", ".cursor", ".codex", ".gemini")
    home = Path(expand_user("~"))
    return path.parent.parent if in_project and path.parent.parent != home else plan_folder


class Variables:
    """Rewrites a host's variables as a plan's placeholders, which are expanded later."""

    def __init__(
        self, host: Host, workspace: Path, inputs: list[dict[str, Any]], env: Mapping[str, str]
    ) -> None:
        """`env` is what the project's settings add to the host's own environment."""
        self._host, self._workspace, self.env = host, workspace, env
        self._defaults = {str(entry.get("id")): entry.get("default") for entry in inputs}
        self._fixed = {
            "workspaceFolder": str(workspace),
            "workspaceRoot": str(workspace),
            "workspaceFolderBasename": workspace.name,
            "userHome": expand_user("~"),
            "pathSeparator": os.sep,
            "/": os.sep,
        }

    def translate(self, text: str) -> str:
        """Raises `SourceError` for a variable that only the host can resolve."""
        if self._host is GEMINI_CLI:
            text = _BARE_REFERENCE.sub(r"${\1}", text)
        pieces = _REFERENCE.split(text)
        pieces[::2] = map(escape, pieces[::2])
        pieces[1::2] = map(self._translate_reference, pieces[1::2])
        return "".join(pieces)

    def _translate_reference(self, reference: str) -> str:
        if self._host.editor_variables:
            if (fixed := self._fixed.get(reference.partition(":-")[0])) is not None:
                return escape(fixed)
            if variable := _ENV_VARIABLE.fullmatch(reference):
                return f"${{{variable[1]}}}"
            if reference.startswith("input:"):
                return self._input(reference.removeprefix("input:"))
        if self._host.shell_variables and (variable := _SHELL_VARIABLE.fullmatch(reference)):
            value = self._known_value(variable[1], variable[2])
            return f"${{{reference}}}" if value is None else escape(value)
        if self._host.editor_variables and reference.startswith(_EDITOR_ONLY):
            kind = reference.partition(":")[0]
            raise SourceError(f"uses a ${{{kind}:...}} variable that only the editor can resolve")
        # The host passes it on as text, and programs such as mcp-remote expand it themselves.
        return escape(f"${{{reference}}}")

    def _known_value(self, name: str, default: str | None) -> str | None:
        """None if a plan's placeholder does what the host does, or fails for want of a value."""
        is_plugin = is_folder(self._workspace / ".claude-plugin")
        if name == "CLAUDE_PLUGIN_ROOT" or (
            name == "CLAUDE_PROJECT_DIR" and (is_plugin or self._host is OTHER)
        ):
            return str(self._workspace)
        if self._host is not CLAUDE_CODE:
            return None
        if name in self.env:
            return self.env[name]
        # Claude Code sets these for the server, and not for its own expansion.
        if name == "CLAUDE_PROJECT_DIR" or name in self._fixed:
            return f"${{{name}}}" if default is None else default
        return "" if default is not None and os.environ.get(name) == "" else None

    def _input(self, name: str) -> str:
        """The editor would prompt for it."""
        variable = "MCP_INPUT_" + re.sub(r"\W", "_", name, flags=re.ASCII).upper()
        default = self._defaults.get(name)
        if isinstance(default, str) and "}" not in default and "${" not in default:
            return f"${{{variable}:-{default}}}"
        return f"${{{variable}}}"


@dataclass(frozen=True, repr=False)
class HostSource(Source):
    """A host's server, with the settings for which a plan has no key.

    They are not options, because a lock file keeps options and these belong to one machine.
    """

    problem: str | None = None  # Why the entry cannot be used.
    host: Host = OTHER
    signs_in: bool = False  # The host gets a token for it, which can decide what it lists.
    workspace: Path = Path()
    env_file: str = ""  # It may hold placeholders.
    env_vars: Sequence[str] = ()  # Passed on if they are set.
    env_http_headers: Mapping[str, str] = field(default_factory=dict)  # Likewise.
    enabled_tools: Sequence[str] | None = None
    disabled_tools: Sequence[str] = ()

    def with_options(self, planned: Mapping[str, Any]) -> "HostSource":
        """The plan's variables and headers are added to the host's, and replace those so named."""
        if self.problem:
            return self
        is_url = isinstance(self.target, str)
        key, other_key = ("headers", "env") if is_url else ("env", "headers")
        if other_key in planned:
            kind = "URL" if is_url else "command"
            problem = f"the server has a {kind}; remove {other_key} from its entry in the plan"
            return HostSource(self.type, "", problem=problem)
        added = planned.get(key, {})
        replaced = set(map(str.lower, added)) if is_url else set()

        def kept(values: Mapping[str, str]) -> dict[str, str]:
            return {name: value for name, value in values.items() if name.lower() not in replaced}

        options = {**self.options, **planned, key: kept(self.options[key]) | added}
        return replace(self, options=options, env_http_headers=kept(self.env_http_headers))

    def passes(self, variable: str) -> bool:
        """Whether a variable of our environment would reach the server under its host."""
        named = map(str.upper, self.options["env"]) if os.name == "nt" else self.options["env"]
        return (
            variable in named
            or re.fullmatch(self.host.inherits, variable, re.IGNORECASE) is not None
        )

    def resolved(self) -> "HostSource":
        """With the variables and headers that the host would add. Raises `SourceError`."""
        if self.problem:
            raise SourceError(self.problem)
        options = dict(self.options)
        if isinstance(self.target, str):
            named = self.env_http_headers.items()
            present = {header: value for header, name in named if (value := os.environ.get(name))}
            options["headers"] = options["headers"] | present
            if self.signs_in and "authorization" not in map(str.lower, options["headers"]):
                raise SourceError(
                    "the host signs in to this server; under its id in the plan, add headers: "
                    '{Authorization: "Bearer ${TOKEN}"}, or a source that runs an OAuth bridge'
                )
        else:
            env = {name: os.environ[name] for name in self.env_vars if name in os.environ}
            if self.env_file:
                env |= _read_env_file(
                    self.workspace / typed_path(expand(self.env_file, os.environ))
                )
            options["env"] = env | options["env"]
            options["cwd"] = str(self.workspace / typed_path(options["cwd"]))
        return replace(self, options=options)

    def filter_tools(self, observation: Observation) -> Observation:
        """Without the tools that the host hides from the model."""
        shown = [
            tool
            for tool in observation.tools
            if (self.enabled_tools is None or tool["name"] in self.enabled_tools)
            and tool["name"] not in self.disabled_tools
        ]
        return replace(observation, tools=tuple(shown))


def _read_env_file(path: Path) -> dict[str, str]:
    what = "the server's envFile"
    with as_source_error():
        text = decode(read_file(path, what), "INVALID", what)
    variables = {}
    for name, double, single, bare in _ASSIGNMENT.findall(re.sub(r"\r\n?", "\n", text)):
        unescaped = double.replace("\\n", "\n").replace('\\"', '"')
        variables[name] = unescaped or single or re.split(r"(?:^|\s)#", bare)[0].strip()
    return variables
