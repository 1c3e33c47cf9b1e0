"""How each host starts a configured server: variables, working folder and hidden tools."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from pytest_tool_surface.core.errors import InvalidInputError, SourceError
from pytest_tool_surface.core.formats.jsontext import decode
from pytest_tool_surface.core.placeholders import escape, expand
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.system.files import read_file, typed_path

_REFERENCE = re.compile(r"\$\{([^{}]*)\}")
_SHELL_VARIABLE = re.compile(r"[A-Za-z_]\w*(:-.*)?", re.ASCII | re.DOTALL)
_ENV_VARIABLE = re.compile(r"env:([A-Za-z_]\w*)", re.ASCII)
_EDITOR_ONLY = ("command:", "config:", "workspaceFolder:", "env:")
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\n]*))""",
    re.MULTILINE | re.DOTALL,
)


class Host(NamedTuple):
    editor_variables: bool = False  # ${env:NAME}, ${input:id}, ${workspaceFolder} and the like.
    shell_variables: bool = False  # ${NAME} and ${NAME:-default}.
    # The entry that turns a server off. A host that has none starts the server regardless.
    off_switch: tuple[str, bool] | None = None
    splits_command: bool = False


CLAUDE_CODE = Host(editor_variables=True, shell_variables=True)
CLAUDE_DESKTOP = Host()
VS_CODE = Host(editor_variables=True)
CURSOR = Host(editor_variables=True, splits_command=True)
CODEX = Host(off_switch=("enabled", False))
OTHER = CLAUDE_CODE._replace(off_switch=("disabled", True))


def identify(path: Path, document: Mapping[str, Any]) -> Host:
    if path.suffix.lower() == ".toml":
        return CODEX
    if "servers" in document or "mcp" in document:
        return VS_CODE
    if path.parent.name == ".cursor":
        return CURSOR
    if path.name == "claude_desktop_config.json":
        return CLAUDE_DESKTOP
    return CLAUDE_CODE if path.name in (".mcp.json", ".claude.json") else OTHER


def workspace_of(path: Path, plan_folder: Path) -> Path:
    """The project that a file belongs to. A user's own file applies to the plan's."""
    if path.name == ".mcp.json":
        return path.parent
    in_project = path.parent.name in (".vscode", ".cursor", ".codex")
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path's can raise)
    return path.parent.parent if in_project and path.parent.parent != home else plan_folder


class Variables:
    """Rewrites a host's variables as a plan's placeholders, which are expanded later."""

    def __init__(self, host: Host, workspace: Path, inputs: list[dict[str, Any]]) -> None:
        self._host = host
        self._defaults = {str(entry.get("id")): entry.get("default") for entry in inputs}
        self._fixed = {
            "workspaceFolder": str(workspace),
            "workspaceRoot": str(workspace),
            "workspaceFolderBasename": workspace.name,
            "userHome": os.path.expanduser("~"),  # noqa: PTH111
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        if host.shell_variables:
            self._fixed |= dict.fromkeys(
                ("CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT"), str(workspace)
            )

    def translate(self, text: str) -> str:
        """Raises `SourceError` for a variable that only the host can resolve."""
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
        if self._host.shell_variables and _SHELL_VARIABLE.fullmatch(reference):
            return f"${{{reference}}}"
        if self._host.editor_variables and reference.startswith(_EDITOR_ONLY):
            kind = reference.partition(":")[0]
            raise SourceError(f"uses a ${{{kind}:...}} variable that only the editor can resolve")
        # The host passes it on as text, and programs such as mcp-remote expand it themselves.
        return escape(f"${{{reference}}}")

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
    workspace: Path = Path()
    env_file: str = ""  # It may hold placeholders.
    env_vars: Sequence[str] = ()  # Passed on if they are set.
    env_http_headers: Mapping[str, str] = field(default_factory=dict)  # Likewise.
    enabled_tools: Sequence[str] | None = None
    disabled_tools: Sequence[str] = ()

    def resolved(self) -> Source:
        """With the variables and headers that the host would add. Raises `SourceError`."""
        if self.problem:
            raise SourceError(self.problem)
        options = dict(self.options)
        if isinstance(self.target, str):
            named = self.env_http_headers.items()
            present = {header: value for header, name in named if (value := os.environ.get(name))}
            options["headers"] = options["headers"] | present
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
    try:
        text = decode(read_file(path, what), "INVALID", what)
    except InvalidInputError as error:
        raise SourceError(error.message) from None
    variables = {}
    for name, double, single, bare in _ASSIGNMENT.findall(re.sub(r"\r\n?", "\n", text)):
        unescaped = double.replace("\\n", "\n").replace('\\"', '"')
        variables[name] = unescaped or single or re.split(r"(?:^|\s)#", bare)[0].strip()
    return variables
