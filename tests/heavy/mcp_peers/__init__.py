"""Servers on the real MCP SDKs, and the means to run them."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from pytest_tool_surface.system.process import process_group

FOLDER = Path(__file__).parent
OFFLINE = {"FASTMCP_CHECK_FOR_UPDATES": "off", "AWS_EC2_METADATA_DISABLED": "true"}


def install_everything(folder):
    """The command that starts the TypeScript SDK's reference server over stdio."""
    packages = ["@modelcontextprotocol/server-everything@2026.8.31", "@modelcontextprotocol/sdk@1"]
    options = ["--silent", "--no-audit", "--no-fund", "--ignore-scripts", "--prefer-offline"]
    subprocess.run(["npm", "install", *options, "--prefix", folder, *packages], check=True)
    shutil.copy(FOLDER / "everything.mjs", folder)
    return [str(folder / "node_modules" / ".bin" / "mcp-server-everything")]


@contextmanager
def served(command, transport, env=()):
    """The URL of a server that is given its transport and a listening socket as arguments."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [*command, transport, str(listener.fileno())]
        environment = {**os.environ, **OFFLINE, **dict(env)}
        with process_group(command, env=environment, pass_fds=[listener.fileno()]):
            path = "sse" if transport == "sse" else "mcp"
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/{path}"


def run(programs, folder, *command, **env):
    """Run a program of the environment whose `bin` folder is `programs`, as if it were active."""
    path = os.pathsep.join([str(programs), os.environ["PATH"]])
    environment = {**os.environ, **OFFLINE, "PATH": path, "COLUMNS": "200", **env}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # Each start would compile everything again.
    done = subprocess.run(
        [programs / command[0], *command[1:]],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return done.returncode, done.stdout


def succeed(*arguments, **env):
    status, output = run(*arguments, **env)
    assert status == 0, output
    return output
