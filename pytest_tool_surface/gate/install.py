"""What Claude Code and Codex need in their settings in order to run the gate.

The settings name this installation by its absolute path, which is of no use to a teammate. So they
go only into files that git does not track, and those files are added to git's local exclude list.
"""

import os
import re
import shlex
import sys
from importlib import util
from pathlib import Path
from typing import Any, NamedTuple

from pytest_tool_surface.gate import hostfiles
from pytest_tool_surface.gate.commands import (
    NAME,
    command_words,
    is_custom_hook,
    is_installed_hook,
    powershell_line,
)
from pytest_tool_surface.gate.hook import STARTS, STOPS
from pytest_tool_surface.gate.worktrees import common_git_folder, top_folder
from pytest_tool_surface.system.git import ls_files
from pytest_tool_surface.system.process import shell_line

# The extra requires MCP SDK 2, so it would replace the SDK of a project that is pinned to 1.x.
MCP_EXTRA_ADVICE = (
    "it requires MCP SDK 2, so install it apart from your project, with `uv tool install` or `pipx "
    'install` and "pytest-tool-surface[mcp] @ URL", where URL is the one that you installed from '
    "(file:///PATH for a checkout)"
)

_START_SECONDS = 60
_STOP_SECONDS = 3660  # The longest timeout that a check may have, plus a margin.
_TIMEOUTS = dict.fromkeys(STARTS, _START_SECONDS) | dict.fromkeys(STOPS, _STOP_SECONDS)


class Options(NamedTuple):
    project: Path
    user: bool = False
    remove: bool = False
    settings_file: Path | None = None


class Installation(NamedTuple):
    files: dict[Path, str]  # The text that each file should have.
    next_steps: list[str]


def for_claude_code(options: Options) -> Installation:
    if options.user:
        personal, shared = host_home("CLAUDE_CONFIG_DIR", ".claude") / "settings.json", []
    else:
        personal = options.project / ".claude/settings.local.json"
        shared = [personal.with_name("settings.json")]
    files, steps = _hooks("claude-code", personal, shared, options)
    if not options.user:
        files |= _excludes([personal], options)
    # Claude Code keeps personal servers in a file that it rewrites while it runs.
    scope = ["--scope", "user" if options.user else "local", NAME]
    if options.remove:
        line = shell_line(["claude", "mcp", "remove", *scope])
        return Installation(files, [*steps, f"If you added the verify tool, run: {line}"])
    steps += ["Restart Claude Code.", _verify_step(["claude", "mcp", "add", *scope], options)]
    return Installation(files, steps)


def for_codex(options: Options) -> Installation:
    from pytest_tool_surface.gate.codex_config import with_server

    folder = host_home("CODEX_HOME", ".codex") if options.user else options.project / ".codex"
    hooks, config = folder / "hooks.json", folder / "config.toml"
    files, steps = _hooks("codex", hooks, [], options)
    personal = [hooks]
    if options.remove:
        files[config] = with_server(config, None)
        personal.append(config)
    else:
        steps.append("Start Codex and trust the new hooks under /hooks. Until then it skips them.")
        tracked = _is_tracked(config, options)
        if tracked:
            files[config] = with_server(config, None)
        if tracked or not _has_mcp_extra():
            steps.append(_verify_step(["codex", "mcp", "add", NAME], options))
        else:
            command, *arguments = _server_words(options)
            server = {"command": command, "args": arguments, "tool_timeout_sec": _STOP_SECONDS}
            files[config] = with_server(config, server)
            personal.append(config)
    return Installation(files | _excludes(personal, options), steps)


def host_home(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable, "").strip() or f"~/{default}").expanduser().absolute()


def _hooks(host: str, personal: Path, shared: list[Path], options: Options) -> Installation:
    """Put our hooks into `personal`, and take them out of `shared`, which a team commits."""
    existing = {path: hostfiles.read_hooks(path) for path in (personal, *shared)}
    # A second hook beside the user's own would run the checks twice.
    custom = {
        event: path for path in existing for event, hook in existing[path] if is_custom_hook(hook)
    }
    steps = [
        f"Your own {event} hook in {path} runs the gate, and was kept."
        for event, path in custom.items()
    ]
    events = [] if options.remove else [event for event in _TIMEOUTS if event not in custom]
    if events and _is_tracked(personal, options):
        remedy = (
            "git tracks it, and the hooks name a path on this machine. Untrack it with `git rm "
            f"--cached`, or run `tool-surface install {host} --user`"
        )
        if not any(is_installed_hook(hook) for _, hook in existing[personal]):
            raise hostfiles.refusal(personal, remedy)
        steps.append(f"Do not commit {personal}: {remedy} after `--remove`.")
    files = {personal: hostfiles.with_hooks(personal, {e: _hook(host, e, options) for e in events})}
    return Installation(files | {path: hostfiles.with_hooks(path, {}) for path in shared}, steps)


def _hook(host: str, event: str, options: Options) -> dict[str, Any]:
    # Forward slashes suit every shell that a host uses on Windows.
    words = [word.replace(os.sep, "/") for word in command_words("hook", options.settings_file)]
    words += ["--host-timeout", str(_TIMEOUTS[event])]
    hook = {"type": "command", "command": shlex.join(words), "timeout": _TIMEOUTS[event]}
    if host == "codex" and sys.platform == "win32":
        hook["commandWindows"] = powershell_line(words)
    return hook


def _has_mcp_extra() -> bool:
    return util.find_spec("mcp_types") is not None  # MCP SDK 1.x lacks this module.


def _server_words(options: Options) -> list[str]:
    return [*command_words("mcp", options.settings_file), "--gate"]


def _verify_step(register: list[str], options: Options) -> str:
    if _has_mcp_extra():
        line = shell_line([*register, "--", *_server_words(options)])
        return f"To give the agent the optional verify tool, run: {line}"
    config = ["--config", str(options.settings_file)] if options.settings_file else []
    line = shell_line([*register, "--", f"PATH/TO/{NAME}", "mcp", *config, "--gate"])
    return (
        "The gate works without the optional verify tool. That tool needs the 'mcp' extra: "
        f"{MCP_EXTRA_ADVICE}. Then run, with the path of that copy: {line}"
    )


def _is_tracked(path: Path, options: Options) -> bool:
    return not options.user and bool(ls_files(path.parent, "--", path.name))


def _excludes(paths: list[Path], options: Options) -> dict[Path, str]:
    project = options.project.resolve()
    top = top_folder(project)
    if options.user or top is None or ls_files(project) is None:  # Git rejects the repository.
        return {}
    names = ((project / path.relative_to(options.project)).relative_to(top) for path in paths)
    patterns = {"/" + re.sub(r"([\\*?[])", r"\\\1", name.as_posix()) for name in names}
    exclude = common_git_folder(top) / "info/exclude"
    add, remove = (set(), patterns) if options.remove else (patterns, set())
    return {exclude: hostfiles.with_excludes(exclude, add, remove)}
