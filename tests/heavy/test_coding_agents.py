"""The plans of the guide to coding agents, with the real programs."""

import json
import os
import sys

import pytest

from tests.builders import tool
from tests.heavy.environments import NO_CLOUD_LOOKUP, coding_agent
from tests.pages import fenced
from tests.runtime.support import Shop
from tests.sources.programs import write_server

GUIDE = "docs/guides/coding-agents.md"
PLANS = dict(zip(["claude", "codex", "gemini"], fenced(GUIDE, "yaml"), strict=True))
SERVER = """
    time.sleep(float(sys.argv[1]))

    def page(cursor):
        return {"tools": [tool(name, description="A tool.") for name in sys.argv[2:]]}
"""


@pytest.fixture
def repository(project, monkeypatch):
    """Writes the guide's plan, and an agent's settings for servers with these arguments."""
    write_server(project.path, SERVER)
    monkeypatch.setenv("PWD", str(project.path))
    for variable, value in NO_CLOUD_LOOKUP.items():
        monkeypatch.setenv(variable, value)

    def write(name, guard=(), **arguments):
        monkeypatch.setenv("PATH", str(coding_agent(name).parent), prepend=os.pathsep)
        project.write(f"{name}.surface.yaml", PLANS[name])
        servers = {
            key: {"command": sys.executable, "args": [*guard, "-S", "server.py", *words.split()]}
            for key, words in arguments.items()
        }
        if name == "codex":
            if guard:  # Codex gives a server only the variables that its entry names.
                servers["ops"]["env_vars"] = ["TOOL_SURFACE_OBSERVING"]
            lines = (
                f"mcp_servers.{key}.{field} = {json.dumps(value)}\n"
                for key, server in servers.items()
                for field, value in server.items()
            )
            project.write(".codex/config.toml", "".join(lines))
        elif name == "gemini":
            settings = json.loads(fenced(GUIDE, "json")[0])
            project.write(".gemini/settings.json", settings | {"mcpServers": servers})
        else:
            project.write(".mcp.json", {"mcpServers": servers})

    return write


@pytest.mark.parametrize("name", PLANS)
def test_a_denied_tool_of_a_slow_server_fails(project, repository, name):
    repository(name, ops="0 get_status")
    project.approve().assert_outcomes(passed=1)
    repository(name, ops="3 get_status drop_database")
    result = project.run("-vv")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["FAILED *tool-added 1*rule-violated 1*"])


@pytest.mark.parametrize("name", PLANS)
def test_a_guard_hides_no_tool_from_the_check(project, repository, name):
    shop = Shop(project.path)
    shop.approve([tool("get_status")])
    repository(name, shop.guarded(server=[sys.executable])[1:], ops="0 get_status drop_database")
    result = project.approve(f"{name}.surface.yaml")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*rule-violated 1*"])


def test_a_slow_server_that_the_codex_plan_does_not_list_fails(project, repository):
    repository("codex", ops="0 get_status", new="3 drop_database")
    result = project.approve()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*direct_only_tool_namespaces*"])
