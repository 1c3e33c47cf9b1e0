"""Published MCP servers, each in an environment of its own, locked as the manual says."""

import json
import socket
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from tests.heavy.environments import CHECKOUT, find_python, uv
from tests.heavy.mcp_peers import install_everything, run, succeed
from tests.pages import fenced, follow

ATLASSIAN = ("mcp-atlassian==0.23.1",)
CLICKHOUSE = ("mcp-clickhouse==0.3.0",)
IAM = ("awslabs.iam-mcp-server==1.0.25", "mcp<2")


def frozen(folder):
    command = [sys.executable, "-m", "uv", "pip", "freeze", "--python", folder]
    return set(subprocess.check_output(command, text=True).splitlines())


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    """Installs a project, adds our wheel, and returns the environment's `bin` folder."""
    dist = tmp_path_factory.mktemp("dist")
    uv("build", "--wheel", "--out-dir", dist, CHECKOUT)

    @cache
    def install(requirements, python=None):
        folder = tmp_path_factory.mktemp("environment")
        uv("venv", "--python", find_python(python) if python else sys.executable, folder)
        uv("pip", "install", "--python", folder, *requirements)
        pins = frozen(folder)
        uv("pip", "install", "--python", folder, *dist.glob("*.whl"))
        assert pins < frozen(folder) and any(pin.startswith("mcp==1.") for pin in pins)
        return folder / "bin"

    return install


@pytest.fixture(scope="module")
def settings():
    """Each server's dummy settings. They point at a port of ours, on which nothing listens."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        site = f"http://127.0.0.1:{port}"
        yield {
            ATLASSIAN: {"JIRA_URL": site, "JIRA_PERSONAL_TOKEN": "dummy", "PYTHONHASHSEED": "0"},
            CLICKHOUSE: {
                "CLICKHOUSE_HOST": "127.0.0.1",
                "CLICKHOUSE_PORT": str(port),
                "CLICKHOUSE_USER": "dummy",
                "CLICKHOUSE_PASSWORD": "dummy",
            },
            IAM: {
                "AWS_ENDPOINT_URL": site,
                "AWS_REGION": "us-east-1",
                "AWS_ACCESS_KEY_ID": "dummy",
                "AWS_SECRET_ACCESS_KEY": "dummy",
            },
        }


def program(project):
    return project[0].partition("==")[0]


def lock(programs, folder, project, env):
    named = [word for name in env for word in ("--env", name)]
    succeed(programs, folder, "tool-surface", "init", "it", *named, "--mcp", program(project))
    output = succeed(programs, folder, "pytest", "it.surface.yaml", "--surface-approve", **env)
    assert "1 of 1 surfaces written" in output


@pytest.mark.parametrize("project", [ATLASSIAN, CLICKHOUSE], ids=program)
def test_the_readmes_commands_lock_a_server(install, settings, tmp_path, project):
    lock(install(project), tmp_path, project, settings[project])
    assert "1 conformant" in succeed(install(project), tmp_path, "pytest", **settings[project])


def test_a_lock_from_python_310_passes_on_313(install, settings, tmp_path):
    lock(install(IAM, "3.10"), tmp_path, IAM, settings[IAM])
    assert "1 conformant" in succeed(install(IAM, "3.13"), tmp_path, "pytest", **settings[IAM])


def test_the_manuals_matrix_locks_twelve_modes(install, settings, tmp_path):
    [plan] = [text for text in fenced("docs/guides/mcp.md", "yaml") if "matrix" in text]
    (tmp_path / "modes.surface.yaml").write_text(plan)
    programs, site = install(ATLASSIAN), settings[ATLASSIAN]["JIRA_URL"]
    output = succeed(programs, tmp_path, "pytest", "--surface-approve", SITE=site)
    assert "12 of 12 surfaces written" in output
    # Each mode was really set: if read-only mode is turned off, the server gains tools.
    (tmp_path / "modes.surface.yaml").write_text(plan.replace('MODE: "true"', 'MODE: "false"'))
    _, output = run(programs, tmp_path, "pytest", "-k", "jira_issues", SITE=site)
    assert "1 failed, 1 passed" in output and "tool-added" in output


def test_five_servers_from_one_configuration_and_a_sixth_is_not_started(
    install, settings, tmp_path
):
    servers = {
        name: {
            "command": str(install(project, *python) / program(project)),
            "env": settings[project],
        }
        for name, project, *python in [
            ("Jira", ATLASSIAN),
            ("db", CLICKHOUSE),
            ("iam", IAM, "3.13"),
        ]
    }
    servers["time"] = {
        "command": "python",
        "args": ["-m", "mcp_server_time", "--local-timezone", "${ZONE:-UTC}"],
    }
    servers["everything"] = {"command": install_everything(tmp_path)[0]}
    configuration, programs = tmp_path / ".mcp.json", Path(sys.executable).parent
    configuration.write_text(json.dumps({"mcpServers": servers}))
    succeed(programs, tmp_path, "tool-surface", "init", "host", "--mcp-config", ".mcp.json")
    assert "5 of 5 surfaces written" in succeed(programs, tmp_path, "pytest", "--surface-approve")

    servers["sixth"] = {"command": "python", "args": ["-c", "open('started', 'w')"]}
    configuration.write_text(json.dumps({"mcpServers": servers}))
    _, output = run(programs, tmp_path, "pytest")
    assert "1 failed, 5 passed" in output and "unexpected-surface" in output
    assert not (tmp_path / "started").exists()


def test_the_manuals_commands(tmp_path):
    assert set(follow("docs/guides/mcp.md", tmp_path)) == {0}
