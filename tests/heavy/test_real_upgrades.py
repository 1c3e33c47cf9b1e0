"""Impacts of the upgrades that real MCP servers have had."""

import json
import re
import subprocess
from itertools import pairwise
from random import Random

import jsonschema
import pytest

from pytest_tool_surface.core.compare.hosts import PROVIDERS, affected, find_flaws
from pytest_tool_surface.core.impact import assess, can_write, find_renames
from pytest_tool_surface.system.process import child_environment
from tests.core.impact.test_prose import assert_no_sentence_is_safe
from tests.heavy.environments import environment

# The servers list their tools without connecting to these addresses.
SETTINGS = {
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "PYTHONHASHSEED": "0",
    "TOOLSETS": "all",
    "JIRA_URL": "http://127.0.0.1:9",
    "JIRA_PERSONAL_TOKEN": "unused",
    "CONFLUENCE_URL": "http://127.0.0.1:9",
    "CONFLUENCE_PERSONAL_TOKEN": "unused",
    "CLICKHOUSE_HOST": "127.0.0.1",
    "CLICKHOUSE_USER": "unused",
    "CLICKHOUSE_PASSWORD": "unused",
}


def by_name(tools):
    return {tool["name"]: tool for tool in tools}


def list_tools(folder, package, version):
    command = environment(f"{package}=={version}") / package
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    client = {"name": "test", "version": "1"}
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    with subprocess.Popen(
        [command], cwd=folder, env=child_environment(SETTINGS), **pipes
    ) as server:

        def send(method, **fields):
            print(json.dumps({"jsonrpc": "2.0", "method": method, **fields}), file=server.stdin)
            server.stdin.flush()

        try:
            send("initialize", id=1, params=greeting)
            server.stdout.readline()
            send("notifications/initialized")
            send("tools/list", id=2)
            return by_name(json.loads(server.stdout.readline())["result"]["tools"])
        finally:
            server.kill()


def assess_upgrade(old, new):
    """The assessment of each changed tool, once its example has been checked."""
    changed = [name for name in old | new if old.get(name) != new.get(name)]
    results = {name: assess(old.get(name), new.get(name)) for name in changed}
    for name, result in results.items():
        if result.example is not None:
            jsonschema.validate(result.example, old[name]["inputSchema"])
            with pytest.raises(jsonschema.ValidationError):
                jsonschema.validate(result.example, new[name]["inputSchema"])
    flaws = find_flaws([list(new.values())], None, PROVIDERS)
    assert not [flaw for flaw in flaws if affected(flaw, PROVIDERS)]
    return results


def share_of_unknown(results):
    return sum("unknown" in result.impacts for result in results) / len(results)


def read(path):
    return by_name(json.loads(path.read_bytes())["result"]["tools"])


def saved_upgrades(folder):
    """The old and the new tools of each pair of consecutive releases, by the later one's name."""

    def release(path):
        server, _, version = path.stem.partition("@")
        return server, tuple(map(int, re.findall(r"\d+", version)))

    return {
        new.stem: (read(old), read(new))
        for old, new in pairwise(sorted(folder.glob("*.json"), key=release))
        if release(old)[0] == release(new)[0]
    }


def test_few_edits_in_real_releases_are_escalations(shared_data):
    edits = [
        assess(old[name], new[name])
        for old, new in saved_upgrades(shared_data / "releases").values()
        for name in old.keys() & new.keys()
        if old[name] != new[name]
    ]
    steered = [
        edit for edit in edits if any("tell the model" in reason.text for reason in edit.reasons)
    ]
    assert len(edits) > 300
    assert len(steered) <= 0.01 * len(edits)
    assert sum(edit.worst == "escalation" for edit in edits) <= 0.02 * len(edits)
    assert all(any(reason.at for reason in edit.reasons) for edit in edits)


def test_a_sentence_is_never_safe_in_a_real_tool(shared_data):
    random = Random(0)
    for path in sorted((shared_data / "releases").glob("*.json")):
        for tool in read(path).values():
            assert_no_sentence_is_safe(tool, random, count=4)


def test_saved_catalogs(shared_data):
    saved = saved_upgrades(shared_data / "catalogs")
    upgrades = {name: assess_upgrade(old, new) for name, (old, new) in saved.items()}
    results = [result for upgrade in upgrades.values() for result in upgrade.values()]
    assert len(results) > 60
    assert share_of_unknown(results) < 0.05
    assert upgrades["server-filesystem@2026.8.31"]["move_file"].worst == "escalation"
    git = upgrades["mcp-server-git@2026.10.19"]
    assert git["git_add"].example["files"] == []
    assert sum(result.worst == "cosmetic" for result in git.values()) == 10


def test_mcp_atlassian(tmp_path):
    old, new = (list_tools(tmp_path, "mcp-atlassian", each) for each in ("0.21.0", "0.23.1"))
    results = assess_upgrade(old, new)
    assert share_of_unknown(list(results.values())) < 0.05
    boards = results["jira_get_agile_boards"]
    assert (boards.worst, boards.reasons[0].path) == ("breaking", "project_key")
    assert "pattern" in boards.reasons[0].text
    assert list(boards.example) == ["project_key"]
    widened = [each for each in results["jira_get_issue"].reasons if "pattern" in each.text]
    assert [(each.impact, each.path) for each in widened] == [("compatible", "issue_key")]
    added = [new[name] for name in new.keys() - old.keys()]
    assert (len(added), sum(map(can_write, added))) == (26, 10)


def test_mcp_clickhouse(tmp_path):
    old, new = (list_tools(tmp_path, "mcp-clickhouse", each) for each in ("0.1.13", "0.3.0"))
    removed = [old[name] for name in old.keys() - new.keys()]
    added = [new[name] for name in new.keys() - old.keys()]
    assert find_renames(removed, added) == [(old["run_select_query"], new["run_query"])]
