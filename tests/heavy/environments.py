"""Virtual environments for third-party programs, each with its own pins."""

import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from pytest_tool_surface.system.state import file_mutex

CHECKOUT = Path(__file__).parents[2]
_AT_START = dict(os.environ)  # Tests set proxies and homes that are not meant for the installer.


def uv(*arguments):
    command = [sys.executable, "-m", "uv", "--quiet", *map(str, arguments)]
    subprocess.run(command, check=True, env=_AT_START, stdin=subprocess.DEVNULL)


def find_python(version):
    """The interpreter of a version such as "3.10". `.ci/run` puts each on the PATH."""
    installed = sorted(
        Path(os.environ.get("PYENV_ROOT", "~/.pyenv"))
        .expanduser()
        .glob(f"versions/{version}.*/bin/python")
    )
    return installed[-1] if installed else f"python{version}"


def environment(*requirements, python=None):
    """The `bin` folder of an environment with these packages. It is kept for later runs."""
    key = hashlib.sha256(repr((python or sys.version, requirements)).encode()).hexdigest()[:16]
    folder = Path(tempfile.gettempdir(), f"tool-surface-test-environments-{os.getuid()}", key)
    folder.parent.mkdir(0o700, exist_ok=True)
    with file_mutex(folder.with_suffix(".lock")):
        if not (folder / "ready").exists():
            uv(
                "venv",
                "--clear",
                "--python",
                find_python(python) if python else sys.executable,
                folder,
            )
            uv("pip", "install", "--compile-bytecode", "--python", folder, *requirements)
            (folder / "ready").touch()
    return folder / "bin"


# Google's libraries would look for a cloud machine's credentials.
NO_CLOUD_LOOKUP = {"METADATA_SERVER_DETECTION": "none", "NO_GCE_CHECK": "true"}
CODING_AGENTS = {
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.4",
    "gemini": "@google/gemini-cli@0.72.0",
}


def npm_programs(*packages):
    """The folder with the programs of these npm packages. It is kept for later runs."""
    key = hashlib.sha256(repr(packages).encode()).hexdigest()[:16]
    folder = Path(tempfile.gettempdir(), f"tool-surface-test-environments-{os.getuid()}", key)
    folder.parent.mkdir(0o700, exist_ok=True)
    with file_mutex(folder.with_suffix(".lock")):
        if not (folder / "ready").exists():
            command = ["npm", "install", "--silent", "--no-audit", "--no-fund", "--prefix", folder]
            subprocess.run(
                [*command, *packages], check=True, env=_AT_START, stdin=subprocess.DEVNULL
            )
            (folder / "ready").touch()
    return folder / "node_modules/.bin"


def coding_agent(name):
    """The path of the real `claude`, `codex` or `gemini`."""
    return npm_programs(CODING_AGENTS[name]) / name


def codex_settings(port):
    """The start of a config.toml for a scripted model on that port, with telemetry off."""
    return f"""model_provider = "scripted"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features.plugins = false
        [model_providers.scripted]
        name = "scripted"
        base_url = "http://127.0.0.1:{port}/v1"
        """
