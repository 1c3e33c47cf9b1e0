"""`tool-surface install HOST`."""

import argparse
from pathlib import Path

from pytest_tool_surface.core.errors import import_extra, usage_error
from pytest_tool_surface.gate.hostfiles import read_text
from pytest_tool_surface.gate.install import Options, for_claude_code, for_codex
from pytest_tool_surface.gate.project import find_root, read_setup
from pytest_tool_surface.harness.install import Parts, copy_bundle, for_dsh, remove_bundle
from pytest_tool_surface.system.files import replace_file
from pytest_tool_surface.system.paths import PLAN_SUFFIXES, typed_path

_HOOK_HOSTS = {"claude-code": for_claude_code, "codex": for_codex}
_DSH_OPTIONS = ("monitor", "lock", "enforce", "no_gate")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("host", choices=["dsh", *_HOOK_HOSTS])
    parser.add_argument(
        "--user", action="store_true", help="install for all your projects (dsh always does)"
    )
    parser.add_argument("--config", type=Path, help="default: each project's tool-surface.yaml")
    parser.add_argument("--remove", action="store_true", help="remove what install added")
    dsh = parser.add_argument_group("parts for dsh; each run replaces the previous choice")
    dsh.add_argument("--monitor", action="store_true", help="add the reasoning monitor")
    dsh.add_argument("--lock", metavar="FILE", help="check each request against this lock file")
    dsh.add_argument("--enforce", action="store_true", help="stop a request that fails --lock")
    dsh.add_argument("--no-gate", action="store_true", help="leave out the gate and its tools")


def run(arguments: argparse.Namespace) -> int:
    project = Path.cwd()
    settings_file = arguments.config and arguments.config.absolute()
    has_gate = not (arguments.remove or arguments.no_gate)
    setup = read_setup(find_root(project), settings_file) if has_gate else None
    # Every file is prepared first, so that one which is refused leaves all unchanged.
    if arguments.host == "dsh":
        installation = for_dsh(None if arguments.remove else _parts(arguments, settings_file))
    else:
        for name in (name for name in _DSH_OPTIONS if getattr(arguments, name)):
            raise usage_error(f"--{name.replace('_', '-')} is for dsh only")
        options = Options(
            project, user=arguments.user, remove=arguments.remove, settings_file=settings_file
        )
        installation = _HOOK_HOSTS[arguments.host](options)
    changed = {path: text for path, text in installation.files.items() if text != read_text(path)}
    # The harness's row must never name a bundle that is not there.
    copied = arguments.host == "dsh" and not arguments.remove and copy_bundle()
    if copied:
        print(f"Wrote {copied}")
    for path, text in changed.items():
        replace_file(path, text.encode("utf-8", "backslashreplace"), str(path))
        print(f"Wrote {path}")
    if arguments.host == "dsh" and arguments.remove:
        remove_bundle()
    if not changed and not copied:
        print("Nothing to change.")
    if setup:
        names = ", ".join(check.name for check in setup.checks)
        found = names or "none; list them under gate.checks in tool-surface.yaml"
        summary = f"Checks here: {found}" if setup.enabled else "The gate is disabled here."
        print("\n".join([summary, *setup.problems]))
    for step in installation.next_steps:
        print(step)
    return 0


def _parts(arguments: argparse.Namespace, settings_file: Path | None) -> Parts:
    if arguments.enforce and arguments.lock is None:
        raise usage_error("--enforce needs a lock to enforce; add --lock FILE")
    if arguments.no_gate and not arguments.monitor and arguments.lock is None:
        raise usage_error("--no-gate leaves nothing to install; add --monitor or --lock FILE")
    if arguments.monitor:
        for module in ("starlette", "uvicorn"):
            import_extra(module, "monitor", "the reasoning monitor")
    if arguments.no_gate and settings_file:  # With the gate, reading its setup has checked this.
        from pytest_tool_surface.monitor.settings import read_own

        read_own(settings_file)
    lock = None if arguments.lock is None else _checked_lock(typed_path(arguments.lock).absolute())
    return Parts(not arguments.no_gate, arguments.monitor, lock, arguments.enforce, settings_file)


def _checked_lock(path: Path) -> Path:
    from pytest_tool_surface.runtime.lock import load_lock

    how = "approve the harness's logs with 'pytest --surface-approve', and name that .surface.json"
    if path.suffix in PLAN_SUFFIXES:
        raise usage_error(f"--lock needs a lock file, not a plan; {how}")
    if not any(name.startswith(("root", "subagent")) for name in load_lock(path).surface_ids):
        raise usage_error(f"{path.name} locks no surface of the harness; {how}")
    return path
