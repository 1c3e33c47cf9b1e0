"""The plugin that `tool-surface check` and `approve` add to their pytest session."""

import re
from collections.abc import Generator

import pytest

from pytest_tool_surface.core.errors import SurfaceError
from pytest_tool_surface.plugin import compat
from pytest_tool_surface.plugin.reporter import REPORTER

_COMMANDS = {
    "require": "check",
    "explain": "check --explain",
    "approve": "approve",
    "approve-only": "approve --only",
    "approve-tool": "approve --tool",
    "review": "approve --review",
}
_HINT = re.compile(r"""(?:pytest( '[^']+'| "[^"]+"| \S+\.json)? )?--surface-([a-z]+(?:-[a-z]+)*)""")


def as_commands(message: str) -> str:
    """Every message is written in terms of pytest's options, and is reworded only here."""

    def reworded(hint: re.Match[str]) -> str:
        path, option = hint.groups("")
        return f"tool-surface {_COMMANDS[option]}{path}" if option in _COMMANDS else f"--{option}"

    return _HINT.sub(reworded, message)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    compat.disable_coverage(early_config)  # The surfaces alone would miss its threshold.
    return (yield)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    """Fixtures may depend on addopts, so it loses only what selects tests or writes a file."""
    typed = compat.typed_options(config)
    compat.disable_side_effects(config)
    for name in ("keyword", "markexpr", "deselect", "xmlpath", *compat.DRY_RUN_OPTIONS):
        setattr(config.option, name, getattr(typed, name, None))
    config.args[:] = typed.file_or_dir
    try:
        return (yield)
    except pytest.UsageError as error:
        # An option in addopts has to be named as it stands there.
        error.args = tuple(text if "addopts" in text else as_commands(text) for text in error.args)
        raise


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    reporter = config.stash[REPORTER]
    reporter.reword = as_commands
    reporter.writes_report = config.getoption("surface_artifact_dir") is not None


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> None:
    if call.excinfo and isinstance(error := call.excinfo.value, SurfaceError):
        error.message = as_commands(error.message)
