"""Each host's file, through to what the server really receives."""

import json
import os

import pytest

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.engine.observe import observe
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.mcp.host_config import read_host_config
from tests.sources.programs import MARKER, names, write_server
from tests.sources.web import scripted_server

REPORT = """
    env = {name: value for name, value in os.environ.items() if name.startswith("X_")}
    page = lambda _: {"tools": [tool("a", args=sys.argv[1:], cwd=os.getcwd(), env=env), tool("b"), tool("c")]}
"""


class Workspace:
    """A project whose plan is in its tests folder."""

    def __init__(self, root):
        self.root, self.plan_folder = root, root / "tests"
        self.plan_folder.mkdir(parents=True)
        write_server(root, REPORT)

    def entry(self, *args, **fields):
        return {"command": "python", "args": ["-S", str(self.root / "server.py"), *args], **fields}

    def read(self, name, content, **encoding):
        path = self.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), **encoding)
        return read_host_config(self.plan_folder / ".." / name, self.plan_folder)

    def observe(self, source):
        return observe(source, Context(self.plan_folder))[0]

    def received(self, name, entry, key="mcpServers", **rest):
        return self.observe(self.read(name, {key: {"s": entry}, **rest})["s"]).tools[0]


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("SET", "value")
    return Workspace(tmp_path / "project")


def problem(function, *args):
    with pytest.raises(SourceError) as caught:
        function(*args)
    assert MARKER not in caught.value.message
    return caught.value.message


def test_claude_code(workspace):
    args = ["${SET}", "${UNSET:-default}", "$SET", "${", "${CLAUDE_PROJECT_DIR:-.}", 7]
    seen = workspace.received(".mcp.json", workspace.entry(*args, env={"X_TOKEN": "a ${SET}"}))
    assert seen["args"] == ["value", "default", "$SET", "${", str(workspace.root), "7"]
    assert (seen["cwd"], seen["env"]) == (str(workspace.root), {"X_TOKEN": "a value"})


def test_claude_desktop_has_no_variables(workspace):
    seen = workspace.received("claude_desktop_config.json", workspace.entry("${SET}", "${env:SET}"))
    assert (seen["args"], seen["cwd"]) == (["${SET}", "${env:SET}"], str(workspace.plan_folder))


@pytest.mark.parametrize(
    ("name", "key"), [(".vscode/mcp.json", "servers"), (".cursor/mcp.json", "mcpServers")]
)
def test_the_editors_variables(workspace, name, key):
    args = [
        "${env:SET}",
        "${SET}",
        "${workspaceFolder}${/}${workspaceFolderBasename}",
        "${userHome}",
    ]
    seen = workspace.received(name, workspace.entry(*args), key)
    assert seen["args"] == ["value", "${SET}", str(workspace.root / "project"), os.environ["HOME"]]
    assert seen["cwd"] == str(workspace.root)


def test_a_users_own_file_applies_to_the_plans_folder(workspace):
    seen = workspace.received("../.cursor/mcp.json", workspace.entry("${workspaceFolder}"))
    assert [*seen["args"], seen["cwd"]] == [str(workspace.plan_folder)] * 2


def test_claude_codes_own_file_has_servers_for_this_project(workspace):
    projects = {
        str(workspace.root): {"mcpServers": {"ours": {}}},
        "/other": {"mcpServers": {"theirs": {}}},
    }
    assert list(
        workspace.read("../.claude.json", {"mcpServers": {"all": {}}, "projects": projects})
    ) == ["all", "ours"]


def test_cursor_takes_a_whole_command_line(workspace):
    assert workspace.received(".cursor/mcp.json", {"command": "python -S server.py 'a b'"})[
        "args"
    ] == ["a b"]


def test_an_input_comes_from_a_variable_or_its_default(workspace, monkeypatch):
    entry, inputs = (
        workspace.entry("${input:api-key}", "${input:mode}"),
        [{"id": "mode", "default": "ro"}],
    )
    source = workspace.read(".vscode/mcp.json", {"servers": {"s": entry}, "inputs": inputs})["s"]
    assert "MCP_INPUT_API_KEY" in problem(workspace.observe, source)
    monkeypatch.setenv("MCP_INPUT_API_KEY", "typed")
    assert workspace.observe(source).tools[0]["args"] == ["typed", "ro"]


def test_env_file_and_cwd(workspace):
    lines = [
        "X_A=plain # note",
        "# X_NO=1",
        'export X_B="two\\nlines #"',
        "X_KEY='${SET}'",
        "X_C=file",
        "X_D=",
    ]
    (workspace.root / ".env").write_text("\r\n".join(lines), encoding="utf-8-sig")
    entry = workspace.entry(
        envFile="${workspaceFolder}/.env", cwd="tests", env={"X_C": 1, "X_E": None}
    )
    seen = workspace.received(".vscode/mcp.json", entry, "servers")
    assert seen["env"] == {
        "X_A": "plain",
        "X_B": "two\nlines #",
        "X_KEY": "${SET}",
        "X_C": "1",
        "X_D": "",
    }
    assert seen["cwd"] == str(workspace.plan_folder)


def test_codex(workspace, monkeypatch):
    monkeypatch.setenv("X_TOKEN", "forwarded")
    monkeypatch.setenv("X_SECRET", "not named")
    with scripted_server() as server:
        sources = workspace.read(
            ".codex/config.toml",
            f"""
            model = "any"
            [mcp_servers.local]
            command = "python"
            args = ["-S", "server.py", "${{SET}}"]
            env = {{X_MODE = "ro"}}
            env_vars = ["X_TOKEN", {{name = "X_UNSET"}}]
            enabled_tools = ["a", "b"]
            disabled_tools = ["b"]
            startup_timeout_sec = 90
            [mcp_servers.remote]
            url = "{server.url}"
            bearer_token_env_var = "X_TOKEN"
            http_headers = {{A = "fixed"}}
            env_http_headers = {{B = "SET", C = "UNSET"}}
            [mcp_servers.off]
            command = "python"
            enabled = false
            """,
        )
        local, _ = map(workspace.observe, sources.values())
    assert (names(local), local.tools[0]["args"], sources["local"].timeout) == (
        ["a"],
        ["${SET}"],
        90,
    )
    assert local.tools[0]["env"] == {"X_MODE": "ro", "X_TOKEN": "forwarded"}
    sent = [server.seen[0].headers[name] for name in ("authorization", "a", "b", "c")]
    assert sent == ["Bearer forwarded", "fixed", "value", None]


def test_a_remote_server_with_headers(workspace):
    with scripted_server() as server:
        entry = {"type": "http", "url": server.url, "headers": {"X-Key": "${SET}"}}
        assert workspace.received(".mcp.json", entry)["name"] == "a"
    assert server.seen[0].headers["x-key"] == "value"


@pytest.mark.parametrize(
    ("name", "listed"), [(".mcp.json", ["s"]), ("cline_mcp_settings.json", [])]
)
def test_disabled_counts_only_where_the_host_obeys_it(workspace, name, listed):
    assert (
        list(workspace.read(name, {"mcpServers": {"s": workspace.entry(disabled=True)}})) == listed
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_comments_and_trailing_commas(workspace, encoding):
    text = '// "a\n{"mcp": {"servers": {/* b,\n */ "s": {"url": "http://h/*,]\\"",}, // c\n}}}'
    sources = workspace.read(".vscode/settings.json", text, encoding=encoding, newline="\r\n")
    assert sources["s"].target == 'http://h/*,]"'


def test_ids_are_made_from_names(workspace):
    servers = {
        name: {} for name in ("GitHub", "@acme/db tools", "awslabs.iam_server", "天気", "x" * 200)
    }
    first, second, third, fourth, fifth = workspace.read(".mcp.json", {"mcpServers": servers})
    assert (first, second, third, fifth) == (
        "github",
        "acme-db-tools",
        "awslabs.iam_server",
        "x" * 128,
    )
    assert fourth.startswith("server-")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (MARKER, "is not an object"),
        ({"type": "stdio"}, "neither a command nor a url"),
        ({"command": [MARKER]}, "text under command"),
        ({"command": "python", "args": MARKER}, "a list under args"),
        ({"command": "python", "env": {"A": [MARKER]}}, "under env that is not text"),
        ({"command": "${command:%s}" % MARKER}, "${command:...}"),  # noqa: UP031
        ({"command": "${env:UNSET}"}, "variable UNSET"),
        ({"command": "python", "envFile": MARKER}, "envFile"),
        ({"command": "python", "sandboxEnabled": True}, "sandbox"),
    ],
)
def test_a_bad_entry_fails_only_its_own_server(workspace, entry, cause):
    sources = workspace.read(".vscode/mcp.json", {"servers": {"bad": entry, "good": {"url": "u"}}})
    assert cause in problem(workspace.observe, sources["bad"])
    assert sources["good"].target == "u"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (".mcp.json", f'/*\n*/{{"a":\n {MARKER}}}', "line 3"),
        (".mcp.json", '"' + "a\\" * 50_000, "not JSON"),
        (".mcp.json", "[]", "not a JSON object"),
        (".mcp.json", {MARKER: {}}, "no object of servers"),
        (".mcp.json", {"mcpServers": []}, "no object of servers"),
        (".mcp.json", {"mcpServers": {"A b": {}, "a-B": {}}}, "get the id a-b"),
        (".codex/config.toml", f"a = 1\nb = {MARKER}", "TOML at line 2"),
    ],
    ids=range(7),
)
def test_an_unusable_file(workspace, name, content, cause):
    assert cause in problem(workspace.read, name, content)


def test_a_missing_file(tmp_path):
    assert "the MCP configuration" in problem(read_host_config, tmp_path / MARKER, tmp_path)


def test_a_lock_survives_a_move_and_the_plan_can_add_rules(pytester):
    folder = pytester.mkdir("first")
    command, *args = write_server(folder)
    servers = {"shop": {"command": command, "args": args}}
    (folder / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
    plan = {
        "discover": {"mcpConfig": ".mcp.json"},
        "surfaces": {"shop": {"rules": {"deny": ["b"]}}},
    }
    (folder / "host.surface.yaml").write_text(json.dumps(plan))
    pytester.runpytest("--surface-approve").assert_outcomes(passed=1)
    folder = folder.rename(pytester.path / "second")
    pytester.runpytest().assert_outcomes(passed=1)
    write_server(folder, "page = lambda _: {'tools': [tool('b')]}")
    pytester.runpytest().stdout.fnmatch_lines(["*rule-violated*"])
