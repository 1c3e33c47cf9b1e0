"""A server from a host's configuration, with the settings for which a plan has no key."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_tool_surface.core.errors import InvalidInputError, SourceError
from pytest_tool_surface.core.formats.jsontext import decode
from pytest_tool_surface.core.placeholders import expand
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.system.files import read_file, typed_path

_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\n]*))""",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True, repr=False)
class HostSource(Source):
    """These fields are not options, because a lock keeps options, and these are this machine's."""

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
