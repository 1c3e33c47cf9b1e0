"""The copy of our bundle in DeepSeek Harness's home, and the row that loads it.

The harness runs without a plugin that it cannot load. So it gets a copy, which outlasts the Python
environment and can stop requests or tell the user when that has gone.
"""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pytest_tool_surface.gate import hostfiles
from pytest_tool_surface.gate.commands import NAME
from pytest_tool_surface.gate.install import Installation, host_home
from pytest_tool_surface.harness.tools import BUNDLE
from pytest_tool_surface.system.files import replace_file, writing


class Parts(NamedTuple):
    """What the bundle is to do. Paths are absolute."""

    gate: bool = True
    monitor: bool = False
    lock: Path | None = None
    enforce: bool = False
    settings_file: Path | None = None

    def describe(self) -> str:
        action = "stops" if self.enforce else "reports"
        names = [
            self.gate and "the gate",
            self.monitor and "the monitor",
            self.lock and f"the live lock, which {action} requests that differ from {self.lock}",
        ]
        return "; ".join(name for name in names if name)


def for_dsh(parts: Parts | None) -> Installation:
    """None removes the bundle."""
    # The home's own patch layer applies to every profile.
    path = _home() / "cordis.patch.yml"
    if parts is None:
        return Installation({path: hostfiles.with_patch(path, None)}, [])
    config: dict[str, Any] = {"python": sys.executable, "copiedFrom": str(BUNDLE)}
    if parts.settings_file:
        config["settings"] = str(parts.settings_file)
    if not parts.gate:
        config["gate"] = False
    if parts.monitor:
        config["monitor"] = True
    if parts.lock:
        config |= {"lock": str(parts.lock), "enforce": parts.enforce}
    # Relative to the patch file, so that the home can move too.
    row = {"id": NAME, "name": f"./{NAME}/index.mjs", "config": config}
    steps = [f"Installed parts: {parts.describe()}.", "Restart the harness."]
    return Installation({path: hostfiles.with_patch(path, row)}, steps)


def copy_bundle() -> Path | None:
    """Returns the folder of the copy, unless that was up to date."""
    folder, changed = _home() / NAME, False
    for source in BUNDLE.iterdir():
        target, content = folder / source.name, source.read_bytes()
        with suppress(OSError):
            if target.read_bytes() == content:
                continue
        replace_file(target, content, str(target))
        changed = True
    return folder if changed else None


def remove_bundle() -> None:
    """Any file that the user has put into the folder stays."""
    folder = _home() / NAME
    with writing(str(folder)):
        for source in BUNDLE.iterdir():
            (folder / source.name).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


def _home() -> Path:
    return host_home("DSH_HOME", ".dsh")
