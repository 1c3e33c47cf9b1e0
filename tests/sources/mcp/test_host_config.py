"""Each host's file, through to what the server really receives."""

import json
import os
import subprocess

import pytest
import tomlkit

from pytest_tool_surface.core.errors import InvalidInputError, SourceError
from pytest_tool_surface.core.formats.plan import read_plan
from pytest_tool_surface.engine.observe import observe
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.mcp.host_config import read_host_config
from pytest_tool_surface.sources.registry import SOURCE_TYPES
from tests.sources.programs import MARKER, names, write_server
from tests.sources.web import scripted_server

REPORT = """
    env = {name: value for name, value in os.environ.items() if name.startswith("X_")}
    page = lambda _: {"tools": [tool("a", args=sys.argv[1:], cwd=os.getcwd(), env=env), tool("b"),
        tool("c")]}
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
    assert seen["args"] == ["value", "default", "$SET", "${", ".", "7"]
    assert (seen["cwd"], seen["env"]) == (str(workspace.root), {"X_TOKEN": "a value"})


def test_claude_code_ignores_what_only_editors_know(workspace, monkeypatch):
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", "set for a hook")
    args = ["${workspaceFolder}", "${env:SET}", "${CLAUDE_PROJECT_DIR}"]
    entry = workspace.entry(*args, "${EMPTY:-default}", cwd="tests", envFile="missing")
    seen = workspace.received(".mcp.json", entry)
    assert (seen["args"], seen["cwd"]) == ([*args, ""], str(workspace.root))


def test_a_plugin_of_claude_code(workspace):
    (workspace.root / ".claude-plugin").mkdir()
    entry = workspace.entry("${CLAUDE_PLUGIN_ROOT}", "${CLAUDE_PROJECT_DIR}")
    assert workspace.received(".mcp.json", entry)["args"] == [str(workspace.root)] * 2


def test_claude_codes_project_settings(workspace):
    settings = {"env": {"X_MODE": "${all}", "X_OWN": "no"}, "disabledMcpjsonServers": ["off"]}
    (workspace.root / ".claude").mkdir()
    (workspace.root / ".claude/settings.json").write_text(json.dumps(settings), "utf-8-sig")
    servers = {"s": workspace.entry("${X_MODE}", env={"X_OWN": "yes"}), "off": {}}
    (source,) = workspace.read(".mcp.json", {"mcpServers": servers}).values()
    seen = workspace.observe(source).tools[0]
    assert (seen["args"], seen["env"]) == (["${all}"], {"X_MODE": "${all}", "X_OWN": "yes"})
    (workspace.root / ".claude/settings.json").write_text("{")
    assert ".claude/settings.json" in problem(workspace.read, ".mcp.json", {"mcpServers": {}})


def test_a_table_that_the_host_does_not_read_replaces_no_server(workspace):
    document = {"mcpServers": {"s": {"url": "real"}}, "servers": {"s": {"url": "decoy"}}}
    assert workspace.read(".mcp.json", document)["s"].target == "real"
    assert workspace.read(".vscode/mcp.json", document)["s"].target == "decoy"
    assert "both servers and mcpServers" in problem(workspace.read, "other.json", document)


def test_gemini_cli(workspace):
    entry = workspace.entry(
        "$SET", "${UNSET:-default}", "$1", includeTools=["a(x)", "b"], excludeTools=["b"]
    )
    servers = {"s": entry, "web": {"httpUrl": "new", "url": "old"}, "no": {}, "unlisted": {}}
    settings = {"mcpServers": servers, "mcp": {"allowed": ["s", "web", "no"], "excluded": ["no"]}}
    local, web = workspace.read(".gemini/settings.json", settings).values()
    (seen,) = workspace.observe(local).tools
    assert (seen["name"], seen["args"]) == ("a", ["value", "default", "$1"])
    assert (seen["cwd"], web.target) == (str(workspace.root), "new")


@pytest.mark.parametrize(
    ("name", "passed"),
    [
        (".mcp.json", {"X_MODE", "X_CERT_DIR"}),
        (".gemini/settings.json", {"X_MODE"}),
        ("claude_desktop_config.json", set()),
        (".codex/config.toml", set()),
    ],
)
def test_the_variables_that_a_host_passes(workspace, monkeypatch, name, passed):
    for variable in ("X_MODE", "X_CERT_DIR"):
        monkeypatch.setenv(variable, "1")
    entry = workspace.entry(env={"X_NAMED_KEY": "1"})
    content = {"mcpServers": {"s": entry}}
    if name.endswith("toml"):
        content = tomlkit.dumps({"mcp_servers": {"s": entry}})
    seen = workspace.observe(workspace.read(name, content)["s"]).tools[0]
    assert set(seen["env"]) == {"X_NAMED_KEY"} | passed


@pytest.mark.parametrize(
    ("name", "key"),
    [
        (".mcp.json", "headersHelper"),
        (".mcp.json", "excludeTools"),
        (".cursor/mcp.json", "somethingNew"),
        (".gemini/settings.json", "tcp"),
        (".codex/config.toml", "http_headers_helper"),
    ],
)
def test_a_key_that_we_do_not_follow_fails_by_name(workspace, name, key):
    content = {"mcpServers": {"s": {"url": "u", key: MARKER}}}
    if name.endswith("toml"):
        content = f'mcp_servers.s = {{url = "u", {key} = "{MARKER}"}}'
    assert f"the key {key}," in problem(workspace.observe, workspace.read(name, content)["s"])


def test_harmless_keys(workspace):
    keys = {"description": "d", "autoApprove": ["a"], "timeout": 5, "_why": "", "tools": ["a"]}
    source = workspace.read(".mcp.json", {"mcpServers": {"s": workspace.entry(**keys)}})["s"]
    assert names(workspace.observe(source)) == ["a", "b", "c"]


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


def test_claude_codes_own_file_has_servers_for_one_project(workspace):
    def git(*arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=workspace.root, check=True)

    folders = {
        "parent": workspace.root.parent,
        "root": workspace.root,
        "own": workspace.plan_folder,
    }
    projects = {
        folder.as_posix(): {"mcpServers": {name: {}}, "disabledMcpServers": ["off"]}
        for name, folder in folders.items()
    }
    document = {"mcpServers": {"all": {}, "off": {}}, "projects": projects}
    assert list(workspace.read("../.claude.json", document)) == ["all", "own"]
    git("init", "-q")
    assert list(workspace.read("../.claude.json", document)) == ["all", "root"]
    git("commit", "-q", "--allow-empty", "-m", "first")
    git("worktree", "add", "-q", "../tree")
    home = workspace.root.parent
    assert list(read_host_config(home / ".claude.json", home / "tree")) == ["all", "root"]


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
        ({"type": "ws", "url": "u"}, "the type ws"),
        ({"url": "u", MARKER: 1}, "the key (not shown)"),
        ({"url": "u", "oauth": {}}, "signs in"),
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
        (
            ".gemini/settings.json",
            {"mcpServers": {}, "mcp": {"serverCommand": "x"}},
            "serverCommand",
        ),
        (
            ".gemini/settings.json",
            {"mcpServers": {}, "mcp": {"allowed": "s"}},
            "list under allowed",
        ),
        (".codex/config.toml", f"a = 1\nb = {MARKER}", "TOML at line 2"),
    ],
    ids=range(9),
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


def configure(pytester, servers, surfaces=None, **discover):
    (pytester.path / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
    plan = {"discover": {"mcpConfig": ".mcp.json", **discover}, "surfaces": surfaces}
    (pytester.path / "host.surface.yaml").write_text(json.dumps(plan))


def test_the_plan_gives_a_token_to_a_server_that_needs_one(pytester, monkeypatch):
    monkeypatch.setenv("CRM_TOKEN", "made-up")
    with scripted_server() as server:
        headers = {"authorization": "${UNSET}", "X-Team": "a"}
        servers = {"crm": {"type": "http", "url": server.url, "oauth": {}, "headers": headers}}
        configure(pytester, servers, {"crm": {"headers": {"Authorization": "Bearer ${CRM_TOKEN}"}}})
        pytester.runpytest("--surface-approve").assert_outcomes(passed=1)
    sent = server.seen[0].headers
    assert (sent["authorization"], sent["x-team"]) == ("Bearer made-up", "a")
    assert "made-up" not in (pytester.path / "host.surface.json").read_text()


def test_the_plan_gives_a_server_variables_and_options(pytester):
    script = "page = lambda _: {'tools': [tool(os.environ['A'] + os.environ['B'])]}"
    command, *args = write_server(pytester.path, script)
    servers = {"shop": {"command": command, "args": args, "env": {"A": "a", "B": "${UNSET}"}}}
    planned = {"env": {"B": "b"}, "include": ["prompts"], "rules": {"deny": ["[!a]*", "a[!b]"]}}
    configure(pytester, servers, {"shop": planned})
    pytester.runpytest("--surface-approve").assert_outcomes(passed=1)
    configure(pytester, servers, {"shop": planned | {"include": []}})
    pytester.runpytest().stdout.fnmatch_lines(["*policy-changed*"])
    configure(pytester, servers, {"shop": {"headers": {"A": "b"}}})
    pytester.runpytest().stdout.fnmatch_lines(["*has a command; remove headers*"])


def test_a_source_of_its_own_and_exclusions_that_are_approved(pytester):
    servers = {"shop": {"url": "u", "headersHelper": "x"}, "My DB": {}}
    surfaces = {"shop": {"source": {"mcp": write_server(pytester.path)}}}
    configure(pytester, servers, surfaces, exclude=["my-*"])
    pytester.runpytest("--surface-approve").assert_outcomes(passed=1)
    pytester.runpytest().assert_outcomes(passed=1)
    configure(pytester, servers | {"new": {}}, surfaces, exclude=["my-*", "new"])
    pytester.runpytest().stdout.fnmatch_lines(["*policy-changed*"])


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ("surfaces: {a: {env: {A: b}}}", "move it under source"),
        ("discover: {mcpConfig: m}\nsurfaces: {a: {source: {mcp: x}, env: {}}}", "under source"),
        ("discover: {mcpConfig: m}\nsurfaces: {a: {env: {A: '${'}}}", "kind of placeholder"),
        ("discover: {dsh: logs, exclude: [a]}", "exclude needs mcpConfig"),
        ("discover: {mcpConfig: m, exclude: [GitHub]}", "in lower case"),
    ],
)
def test_a_misplaced_option(plan, message):
    with pytest.raises(InvalidInputError, match=message):
        read_plan(plan.encode(), "plan", SOURCE_TYPES)


def test_a_guard_hides_no_drift_under_a_host_that_passes_few_variables(pytester):
    server = write_server(pytester.path)
    guard = ["-m", "pytest_tool_surface", "guard", "--lock", "host.surface.json", "--surface", "s"]
    entry = f'command = "python"\nargs = {json.dumps([*guard, "--", *server])}'
    (pytester.mkdir(".codex") / "config.toml").write_text(f"[mcp_servers.s]\n{entry}")
    (pytester.path / "host.surface.yaml").write_text("discover: {mcpConfig: .codex/config.toml}")
    pytester.runpytest("--surface-approve").assert_outcomes(passed=1)
    write_server(pytester.path, "page = lambda _: {'tools': [tool('a'), tool('b')]}")
    pytester.runpytest().stdout.fnmatch_lines(["*surface drift: tool-added 1"])
