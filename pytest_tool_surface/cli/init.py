"""`tool-surface init`"""

import argparse
import importlib.util
import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from pytest_tool_surface.cli import following
from pytest_tool_surface.cli.placement import (
    Settings,
    fixture_folders,
    place_plan,
    read_settings,
    sees_fixture,
    uses_pytest,
)
from pytest_tool_surface.core import placeholders
from pytest_tool_surface.core.errors import InvalidInputError, SourceError, usage_error
from pytest_tool_surface.core.formats.plan import read_plan, split_command
from pytest_tool_surface.core.surface.secret_settings import credential_positions
from pytest_tool_surface.core.surface.secrets import holds_secret
from pytest_tool_surface.sources.mcp.host_config import read_host_config
from pytest_tool_surface.sources.registry import SOURCE_TYPES
from pytest_tool_surface.sources.saved.file import find_files
from pytest_tool_surface.system.files import replace_file
from pytest_tool_surface.system.paths import absolute, plan_paths
from pytest_tool_surface.system.process import child_environment, shell_line

_HEADER = "# Where each surface is observed. Paths and each cwd are relative to this file."
_MAX_LOG_AGE_MS = 30 * 24 * 60 * 60 * 1000
_ENV_EXAMPLE = ["# env:", "#   LOG_LEVEL: error", "#   API_KEY: ${API_KEY}"]
_HEADERS_EXAMPLE = ["# headers:", "#   Authorization: Bearer ${TOKEN}"]
_URL = re.compile("(?i)https?://")
# What is kept as the plan's own syntax: an escape, or a variable in capitals. Any other `${` was
# typed for the program, as in a shell script or a JavaScript template.
_PLAN_SYNTAX = re.compile(r"(\$\$\{|\$\{[A-Z_][A-Z0-9_]*(?::-(?:(?!\$\{)[^}])*)?\})")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s NAME [--private] [--env VAR[=VALUE]] [--follow] (--mcp ... | "
        "--mcp-config PATH | --command ... | --file PATH | --fixture NAME | --dsh PATH)"
    )
    parser.add_argument("name", metavar="NAME", help="the plan will be NAME.surface.yaml")
    parser.add_argument("--private", action="store_true", help="commit digests, but no tool text")
    parser.add_argument(
        "--env",
        action="append",
        default=[],
        metavar="VAR[=VALUE]",
        help="pass one of your variables to the command, or set one; may be repeated",
    )
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--mcp", nargs=argparse.REMAINDER, help="a server's command or URL; put this option last")
    add("--mcp-config", metavar="PATH", help="a host's list of servers, such as .mcp.json")
    add("--command", nargs=argparse.REMAINDER, help="an agent's command; put this option last")
    add("--file", nargs="+", metavar="PATH", help="saved tools: a file, a folder or a quoted glob")
    add("--fixture", metavar="NAME", help="a pytest fixture that returns tools or a server")
    add("--dsh", metavar="PATH", help="a DeepSeek Harness log, or a folder of them")
    following.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.file and len(arguments.file) > 1:
        raise usage_error(
            "--file takes one path; put a pattern in quotes, as in --file 'tools/*.json'"
        )
    following.check_arguments(arguments)
    command = arguments.mcp or arguments.command
    if arguments.env and (not command or _URL.match(command[0])):
        raise usage_error("--env is for a command that --mcp or --command starts; remove it")
    name = re.sub(r"\.surface(\.(json|ya?ml))?$", "", arguments.name)
    if (named := Path(name + ".surface.yaml")).name == ".surface.yaml":
        raise usage_error("give the plan a name, as in: tool-surface init agent ...")
    settings, has_folder = read_settings(), "/" in name.replace(os.sep, "/")
    path = place_plan(named, settings, has_folder=has_folder, fixture=arguments.fixture)
    if plan_paths(path):
        raise usage_error(
            f"{path} exists; edit it, delete it to start again, or choose another name"
        )
    data = _plan_text(_source_lines(arguments, path.parent), arguments)
    plan, follower = read_plan(data, path.name, SOURCE_TYPES), None
    if arguments.follow and (source := plan.surfaces["default"].source):
        follower = following.find_agents(arguments, source, path.parent)
        program = _program_lines(arguments, path.parent)
        data = _plan_text(following.surface_lines(follower, program), arguments)
        read_plan(data, path.name, SOURCE_TYPES)
    replace_file(path, data, "the plan")
    _print_next_steps(arguments, path, settings)
    if follower:
        following.print_summary(follower)
    sys.stdout.flush()
    for warning in _warnings(arguments, path, settings):
        print(f"tool-surface: warning: {warning}", file=sys.stderr)
    return 0


def _plan_text(surfaces: list[str], arguments: argparse.Namespace) -> bytes:
    return "".join(
        f"{line}\n" for line in [_HEADER, *surfaces, *_setting_lines(arguments)]
    ).encode()


def _warnings(arguments: argparse.Namespace, path: Path, settings: Settings) -> Iterator[str]:
    """Likely mistakes. The plan is still written, because each can be what the user meant."""
    if (fixture := arguments.fixture) and not sees_fixture(path.parent, fixture, settings):
        advice = "unless a plugin provides it, define it in one"
        if folders := fixture_folders([settings.root], fixture, settings):
            advice = f"move the plan to {os.path.relpath(folders[0])}{os.sep}, which has it"
        yield f"no conftest.py beside or above {path} defines the fixture {fixture!a}; {advice}"
    typed = arguments.mcp or arguments.command
    if not typed or _URL.match(typed[0]):
        return
    program = _command_words(typed)[0]
    sets_path = any(setting.upper().startswith("PATH=") for setting in arguments.env)
    search_path = child_environment({})["PATH"]
    if not (sets_path or "${" in program or shutil.which(program, path=search_path)):
        yield (
            f"{program!a} is not a program on PATH or an executable file; install it, or correct "
            f"the command in {path} (a script needs its interpreter first, as in: python x.py)"
        )
    if not arguments.env and any(word.partition("=")[0] == "--env" for word in typed):
        yield (
            "--env comes after the command, so the program gets it as an argument; if it was meant "
            f"for init, delete {path} and run init again with --env before the command"
        )


def _source_lines(arguments: argparse.Namespace, folder: Path) -> list[str]:
    if arguments.mcp_config is not None:
        line = _entry("mcpConfig", _path(arguments.mcp_config, folder))
        # This starts no server, and reports a wrong file now rather than at the first run.
        read_host_config(Path(arguments.mcp_config).expanduser(), folder)
        return ["discover:", "  " + line]
    if arguments.dsh is not None:
        source = [_entry("dsh", _path(arguments.dsh, folder))]
        if Path(arguments.dsh).expanduser().is_dir():
            return ["discover:", "  " + source[0]]
    elif arguments.fixture is not None:
        source = [_entry("fixture", arguments.fixture)]
    elif arguments.file is not None:
        source = [_entry("file", _path(arguments.file[0], folder, may_be_pattern=True))]
    else:
        source = _program_lines(arguments, folder)
    return ["surfaces:", "  default:", "    source:", *(" " * 6 + line for line in source)]


def _setting_lines(arguments: argparse.Namespace) -> list[str]:
    lines = ["", "# Python 3.13 removes the indentation of docstrings, so do not lock it."]
    lines += ["normalize:", "  dedent: true"]
    if arguments.dsh is not None:
        lines += ["", "# A surface fails when its newest log is more than 30 days old."]
        lines += ["policy:", f"  maxObservationAgeMs: {_MAX_LOG_AGE_MS}"]
    if not arguments.private:
        lines += [
            "",
            "# The lock file holds the tool text, so that a pull request shows each change.",
        ]
        lines += ["approvedText: true"]
    return lines


def _program_lines(arguments: argparse.Namespace, folder: Path) -> list[str]:
    kind = "mcp" if arguments.mcp is not None else "command"
    words: list[str] = getattr(arguments, kind)
    if "--private" in words and not arguments.private:
        raise usage_error(
            f"every word after --{kind} belongs to the command; put --private before --{kind}, "
            "or put the whole command in quotes if the option is the program's own"
        )
    if not words:
        raise usage_error(f"--{kind} needs a command, such as: --{kind} python x.py")
    if kind == "mcp" and _URL.match(words[0]):
        if len(words) > 1:
            raise usage_error("--mcp takes a URL by itself; add any headers to the plan afterwards")
        _refuse_credentials(words, "the URL")
        return [_entry(kind, _keep_as_typed(words[0])), *_HEADERS_EXAMPLE]
    words = _command_words(words)
    _refuse_credentials(words, "word {} of the command")
    here = _path(".", folder)
    lines = [_entry(kind, list(map(_keep_as_typed, words)))]
    if here != ".":
        lines.append(_entry("cwd", here))
    if arguments.timeout:
        lines.append(f"timeout: {arguments.timeout}")
    if arguments.allow_host:
        lines.append(_entry("allowHosts", arguments.allow_host))
    return [*lines, *_env_lines(arguments.env)]


def _env_lines(settings: list[str]) -> list[str]:
    _refuse_credentials(settings, "--env option number {}")
    variables = {}
    for setting in settings:
        name, has_value, value = setting.partition("=")
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise usage_error("--env takes a variable's name, or NAME=VALUE")
        variables[_scalar(name)] = _keep_as_typed(value) if has_value else f"${{{name}}}"
    lines = ["  " + _entry(name, value) for name, value in variables.items()]
    return ["env:", *lines] if lines else _ENV_EXAMPLE


def _command_words(typed: list[str]) -> list[str]:
    """One word with spaces is a whole command in quotes, unless it is a program's path."""
    is_quoted = len(typed) == 1 and " " in typed[0] and not os.path.lexists(typed[0])
    if not (words := split_command(typed[0]) if is_quoted else typed):
        raise usage_error(
            "this command cannot be split into words; type it without the outer quotes"
        )
    return words


def _refuse_credentials(words: list[str], where: str) -> None:
    for index in credential_positions(words, os.environ):
        raise InvalidInputError(
            "SECRET_MATERIAL",
            f"{where.format(index + 1)} holds a credential or a long random value, and plans are "
            "committed; put the value in an environment variable, and type '${NAME}' in its "
            "place, in single quotes",
        )


def _keep_as_typed(word: str) -> str:
    parts = _PLAN_SYNTAX.split(word)
    parts[::2] = map(placeholders.escape, parts[::2])
    return "".join(parts)


def _path(typed: str, folder: Path, *, may_be_pattern: bool = False) -> str:
    """The path as the plan must spell it to mean the same on a colleague's machine."""
    expanded = Path(typed).expanduser()
    path = absolute(expanded)
    try:
        exists = (find_files(Path(), typed)[0] if may_be_pattern else path).exists()
    except SourceError as error:
        raise usage_error(error.message) from None
    if not exists:
        raise usage_error(f"{typed} does not exist; check the path")
    spelled = Path(os.path.relpath(path, folder)).as_posix()
    if expanded.is_absolute() and not path.is_relative_to(Path.cwd()):
        at_home = path.is_relative_to(Path.home())
        spelled = f"~/{path.relative_to(Path.home()).as_posix()}" if at_home else path.as_posix()
    return placeholders.escape(spelled)


def _entry(key: str, value: Any) -> str:
    """One line of YAML, so that a command reads as it was typed."""
    if holds_secret(value):
        raise InvalidInputError(
            "SECRET_MATERIAL", "the source holds a credential, and plans are committed; remove it"
        )
    if isinstance(value, list):
        return f"{key}: [{', '.join(map(_scalar, value))}]"
    return f"{key}: {_scalar(value)}"


def _scalar(text: str) -> str:
    style = None if text.isprintable() else '"'
    options: dict[str, Any] = {"default_flow_style": True, "allow_unicode": True, "width": 1 << 30}
    return str(yaml.safe_dump([text], default_style=style, **options)).strip()[1:-1]


def _print_next_steps(arguments: argparse.Namespace, path: Path, settings: Settings) -> None:
    print(f"Wrote {path}. Next:")
    if arguments.dsh and importlib.util.find_spec("zstandard") is None:
        print("  install the 'dsh' extra of pytest-tool-surface")
    # Forward slashes also work in Git Bash on Windows.
    plan = shell_line([path.as_posix()])
    if arguments.fixture or uses_pytest(settings):
        # One plan cannot reach a coverage threshold that is meant for the whole suite.
        no_cov = " --no-cov" if settings.measures_coverage else ""
        explain, approve = (
            f"pytest {plan} --surface-{step}{no_cov}" for step in ("explain", "approve")
        )
        check = "plain pytest"
    else:
        explain, approve = "tool-surface check --explain", "tool-surface approve"
        check = "tool-surface check"
    print(f"  {explain}   # read the tools; it fails until you lock them")
    print(f"  {approve}   # lock them")
    print(f"Then commit it with {path.with_suffix('.json')}, and {check} checks them.")
    if not arguments.private:
        print(
            "The lock file holds the tool text, so that reviewers can read each change. To keep\n"
            "the text private, delete the plan's approvedText line before you approve."
        )
