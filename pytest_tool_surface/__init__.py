"""Prove that the tools a model is shown are still those that were approved."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_tool_surface.core.errors import DriftError, InvalidInputError, SurfaceError
    from pytest_tool_surface.engine.api import Verification, inspect, verify
    from pytest_tool_surface.runtime.lock import CheckResult, LoadedLock, load_lock

__version__ = "0.3.0"
__all__ = [
    "CheckResult",
    "DriftError",
    "InvalidInputError",
    "LoadedLock",
    "SurfaceError",
    "Verification",
    "inspect",
    "load_lock",
    "verify",
]

_MODULES = {
    "core.errors": ("DriftError", "InvalidInputError", "SurfaceError"),
    "engine.api": ("Verification", "inspect", "verify"),
    "runtime.lock": ("CheckResult", "LoadedLock", "load_lock"),
}


def __getattr__(name: str) -> Any:
    # Every pytest run imports this package, and most have no use for the rest of it.
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
