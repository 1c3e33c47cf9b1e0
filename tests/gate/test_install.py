"""`tool-surface install`, in a scratch home."""

import json
import subprocess
import sys
from unittest.mock import ANY

import pytest
import tomlkit
import yaml

from pytest_tool_surface.cli import main
from pytest_tool_surface.gate import install
from pytest_tool_surface.gate.commands import powershell_line
from pytest_tool_surface.gate.hook import STARTS, STOPS
from tests.gate.project import CLI

HOOK_FILES = {"claude-code": ".claude/settings.local.json", "codex": ".codex/hooks.json"}
THEIR_HOOK = {"type": "command", "command": "say done"}


def contents(*folders):
    return {
        path: path.read_bytes() for each in folders for path in each.rglob("*") if path.is_file()
    }


@pytest.mark.parametrize("host", HOOK_FILES)
def test_hooks_are_added_once_and_removed_and_the_rest_is_kept(project, host, capsys):
    theirs = {"model": "é", "ratio": 1.0, "hooks": {"Stop": [{"hooks": [THEIR_HOOK]}], "Other": []}}
    path = project.write(HOOK_FILES[host], json.dumps(theirs, indent=4, ensure_ascii=False) + "\n")
    original = path.read_bytes()
    assert main(["install", host]) == 0
    assert "Checks here: app" in capsys.readouterr().out
    hooks = json.loads(path.read_bytes())["hooks"]
    assert hooks.keys() == {*STARTS, *STOPS, "Other"}
    first, (ours,) = (group["hooks"] for group in hooks["Stop"])
    assert first == [THEIR_HOOK]
    assert ours["command"].endswith(f" hook --host-timeout {ours['timeout']}")
    installed = contents(project.root)
    assert main(["install", host]) == 0
    assert contents(project.root) == installed
    assert main(["install", host, "--remove"]) == 0
    assert path.read_bytes() == original
    assert not any(b"tool-surface" in data for data in contents(project.root).values())


def stop_hooks(*hooks):
    return json.dumps({"hooks": {"Stop": [{"hooks": list(hooks)}]}})


def status(project):
    command = ["git", "status", "--short", "--untracked-files=all"]
    return subprocess.check_output(command, cwd=project.root, text=True)


@pytest.mark.parametrize("words", [[], ["--remove"]])
@pytest.mark.parametrize(
    "program",
    [
        "'/old place/bin/tool-surface'",
        "/old/python -m pytest_tool_surface",
        "C:/old/tool-surface.exe",
    ],
)
def test_our_hooks_leave_the_file_that_teams_commit(project, program, words):
    old = {"type": "command", "command": f"{program} hook --config /a.yaml --host-timeout 3660"}
    shared = project.write(".claude/settings.json", stop_hooks(old, THEIR_HOOK))
    assert main(["install", "claude-code", *words]) == 0
    assert json.loads(shared.read_text()) == json.loads(stop_hooks(THEIR_HOOK))
    assert (project.root / HOOK_FILES["claude-code"]).exists() == (not words)


def test_a_moved_installation_s_hook_is_updated_and_keeps_the_user_s_keys(project):
    old = {"type": "command", "command": "/old/tool-surface hook", "statusMessage": "Checking"}
    path = project.write(".codex/hooks.json", stop_hooks(old, THEIR_HOOK, old))
    main(["install", "codex"])
    ((ours, theirs),) = (group["hooks"] for group in json.loads(path.read_text())["hooks"]["Stop"])
    assert "/old/" not in ours["command"]
    assert (ours["statusMessage"], theirs) == ("Checking", THEIR_HOOK)


@pytest.mark.parametrize("name", [".claude/settings.json", ".claude/settings.local.json"])
@pytest.mark.parametrize(
    "fields",
    [
        {"command": "tool-surface hook && ./notify.sh"},
        {"command": "/env/bin/tool-surface hook --host-timeout 3660;./notify.sh"},
        {"command": "/env/bin/tool-surface hook --config $(./pick.sh)"},
        {"command": "/env/bin/tool-surface hook # Why."},
        {"command": "uv run tool-surface hook"},
        {"command": "tool-surface hook"},
        {"command": "/env/bin/tool-surface hook", "commandWindows": "notify"},
    ],
)
def test_a_hook_that_the_user_wrote_is_kept_and_not_doubled(project, capsys, name, fields):
    theirs = {"type": "command", **fields}
    project.write(name, stop_hooks(theirs))
    for words in ([], ["--remove"]):
        assert main(["install", "claude-code", *words]) == 0
        files = [json.loads(data) for data in contents(project.root / ".claude").values()]
        stops = [group for each in files for group in each.get("hooks", {}).get("Stop", [])]
        assert stops == [{"hooks": [theirs]}]
    assert "Your own Stop hook" in capsys.readouterr().out


@pytest.mark.parametrize("folder", [".", "packages/[a]"])
def test_no_personal_path_can_be_committed(project, monkeypatch, folder):
    project.git("init", "-q")
    monkeypatch.chdir(project.write(f"{folder}/app.txt", "good").parent)
    project.commit()
    exclude = project.root / ".git/info/exclude"
    original = exclude.read_bytes()
    for host in HOOK_FILES:
        assert main(["install", host]) == 0
    assert status(project) == ""
    main(["install", "codex", "--remove"])
    assert ".claude" not in status(project)
    main(["install", "claude-code", "--remove"])
    assert exclude.read_bytes() == original


def test_codex_files_that_git_tracks_get_no_personal_path(project, capsys):
    project.git("init", "-q")
    project.write(".codex/config.toml", 'model = "m"\n')
    project.write(".codex/hooks.json", stop_hooks(THEIR_HOOK))
    project.commit()
    assert main(["install", "codex"]) == 2
    assert "install codex --user" in capsys.readouterr().err
    project.git("rm", ".codex/hooks.json")
    project.commit()
    assert main(["install", "codex"]) == 0
    assert "codex mcp add tool-surface -- " in capsys.readouterr().out
    assert status(project) == ""


def test_hooks_that_were_already_committed_are_updated_with_a_warning(project, capsys):
    main(["install", "codex"])
    project.git("init", "-q")
    project.commit()
    assert main(["install", "codex"]) == 0
    assert "Do not commit" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "line"),
    [
        (["C:/env/tool-surface.exe", "hook"], "C:/env/tool-surface.exe hook"),
        (["C:/my env/t.exe", "--config", "it's $x"], "& 'C:/my env/t.exe' --config 'it''s $x'"),
    ],
)
def test_powershell_quoting(words, line):
    assert powershell_line(words) == line


def test_the_command_runs_in_a_shell_whatever_the_paths_and_the_project_hold(project):
    odd = project.root.parent / "it's $(odd) `é`.yaml"
    (project.root / "tool-surface.yaml").rename(odd)
    project.write("json.py", "raise SystemExit(2)")
    main(["install", "codex", "--config", str(odd)])
    (group,) = json.loads((project.root / ".codex/hooks.json").read_bytes())["hooks"][
        "SessionStart"
    ]
    payload = {"session_id": "s", "cwd": str(project.root), "hook_event_name": "SessionStart"}
    reply = subprocess.check_output(
        group["hooks"][0]["command"], shell=True, input=json.dumps(payload), text=True
    )
    assert "- app: " in reply


@pytest.mark.parametrize("host", HOOK_FILES)
def test_the_user_s_own_settings_are_written_only_on_request(project, home, host):
    main(["install", host])
    assert not contents(home)
    main(["install", host, "--user"])
    assert (home / HOOK_FILES[host].replace(".local", "")).is_file()


def test_claude_code_s_server_is_left_to_its_own_command(project, capsys):
    main(["install", "claude-code"])
    assert not (project.root / ".mcp.json").exists()
    line = capsys.readouterr().out.splitlines()[-1]
    assert "claude mcp add --scope local tool-surface -- " in line and line.endswith(" mcp --gate")


@pytest.mark.parametrize("host", HOOK_FILES)
def test_the_mcp_extra_is_not_advised_for_the_project_s_environment(
    project, monkeypatch, capsys, host
):
    monkeypatch.setitem(sys.modules, "mcp_types", None)
    assert (main(["install", host]), main(["mcp"])) == (0, 2)
    assert all(install.MCP_EXTRA_ADVICE in text for text in capsys.readouterr())
    assert (project.root / HOOK_FILES[host]).exists()


@pytest.mark.parametrize(
    "text",
    [
        '# Mine.\nmodel = "m"\n',
        '[mcp_servers.other]\r\ncommand = "x"\r\n\r\n# About b.\r\n[b]\r\n',
        'mcp_servers = {other = {command = "x"}}\n',
        'mcp_servers.other.command = "x"\n',
        '[mcp_servers]\nother = {command = "x"}\n',
        'note = """\n[mcp_servers.tool-surface]\n"""\n',
    ],
)
def test_codex_s_server_is_added_and_removed_in_any_layout(project, text):
    config = project.write(".codex/config.toml", "")
    config.write_bytes(text.encode())
    assert main(["install", "codex"]) == 0
    installed = tomlkit.parse(config.read_text()).unwrap()
    assert installed["mcp_servers"].pop("tool-surface")["args"] == ["mcp", "--gate"]
    assert installed == {"mcp_servers": {}} | tomlkit.parse(text).unwrap()
    assert main(["install", "codex", "--remove"]) == 0
    assert config.read_bytes().replace(b" ", b"") == text.encode().replace(b" ", b"")


@pytest.mark.parametrize(
    "text",
    [
        '[mcp_servers.tool-surface]\ncommand = "/old/tool-surface"\nargs = [\n  "mcp",\n'
        '  "--gate",\n]\n# Mine.\n[b]\n',
        "# Mine.\n[ mcp_servers . 'tool-surface' ]\n  command='/old/tool-surface'\n"
        "  args=['mcp','--gate']\n[b]\n[mcp_servers.tool-surface.env]\nA = 'a'\n",
        '[mcp_servers]\n# Mine.\ntool-surface = {command = "/old/tool-surface", args = ["mcp", '
        '"--gate"]}\n[b]\n',
        'mcp_servers.tool-surface.command = "/old/tool-surface"\n# Mine.\n'
        'mcp_servers.tool-surface.args = ["mcp", "--gate"]\n[b]\n',
    ],
)
def test_codex_s_server_is_found_after_it_was_reformatted(project, text):
    config = project.write(".codex/config.toml", text)
    assert main(["install", "codex", "--config", "tool-surface.yaml"]) == 0
    entry = tomlkit.parse(config.read_text())["mcp_servers"]["tool-surface"]
    assert "/old/" not in entry["command"] and "--config" in entry["args"]
    assert main(["install", "codex", "--remove"]) == 0
    assert tomlkit.parse(config.read_text()).unwrap() in ({"b": {}}, {"b": {}, "mcp_servers": {}})
    assert "# Mine." in config.read_text()


def test_what_codex_adds_to_its_settings_is_kept(project):
    config = project.root / ".codex/config.toml"
    main(["install", "codex"])
    ours = 'enabled = true\n\n[mcp_servers.tool-surface.tools.verify]\napproval_mode = "approve"\n'
    theirs = '# Mine.\n[mcp_servers.other]\ncommand = "x"\n'
    config.write_text(config.read_text() + ours + theirs)
    main(["install", "codex", "--config", "tool-surface.yaml"])
    assert '"--config"' in config.read_text() and config.read_text().endswith(ours + theirs)
    main(["install", "codex", "--remove"])
    assert config.read_text().lstrip() == theirs


@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        ("codex", ".codex/config.toml", '[mcp_servers."tool-surface"]\ncommand = "mine"\n'),
        (
            "codex",
            ".codex/config.toml",
            '[mcp_servers.tool-surface]\ncommand = "uv"\n'
            'args = ["run", "tool-surface", "mcp", "--gate"]\n',
        ),
        (
            "claude-code",
            ".mcp.json",
            '{"mcpServers": {"tool-surface": {"command": "tool-surface", "args": ["mcp", '
            '"--gate"]}}}',
        ),
    ],
)
def test_the_user_s_own_entry_for_the_server_is_kept(project, host, name, text):
    config = project.write(name, text)
    for words in ([], ["--remove"]):
        assert main(["install", host, *words]) == 0
        assert config.read_text() == text


@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        ("claude-code", ".claude/settings.json", '{"a": 1, // Why.\n}'),
        ("claude-code", ".claude/settings.json", '{"hooks": {"Stop": {}}}'),
        ("codex", ".codex/config.toml", "mcp_servers = 1"),
        ("codex", ".codex/config.toml", "[unclosed"),
        ("codex", ".codex/config.toml", "[a]\nb = 1\nb = 2"),
        ("dsh", "../home/.dsh/cordis.patch.yml", "id: tools"),
        ("dsh", "../home/.dsh/cordis.patch.yml", "- [unclosed"),
        ("dsh", "../home/.dsh/cordis.patch.yml", "- id: tools\n...\n"),
    ],
)
def test_a_file_that_is_not_understood_stops_everything(project, home, capsys, host, name, text):
    path = project.write(name, text)
    before = contents(project.root, home)
    assert main(["install", host]) == 2
    assert path.name in capsys.readouterr().err
    assert contents(project.root, home) == before


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Mine.\n[]\n",
        "# Mine.\n- id: tools\n  disabled: !!js process.env.X",
        "\ufeff---\r\n  - id: tools\r\n",
        '[\n  {\n    "id": "tools"\n  },\n  {"id": "more"}\n]\n',
        "[\n  {id: a, disabled: true}, # Mine.\n  {id: b}\n]\n",
        "[{id: a}, # Mine.\r\n]",
        "[{id: a} # Mine.\n  ]",
        "[ # Mine.\n]",
        "[] # Mine.",
    ],
)
def test_the_harness_s_patches_are_kept(project, monkeypatch, text):
    def patches():
        return yaml.load(path.read_bytes(), yaml.BaseLoader)

    path = project.write("../harness/cordis.patch.yml", text)
    monkeypatch.setenv("DSH_HOME", str(path.parent))
    theirs = patches() or []
    for words, extra in ((["--monitor"], {"monitor": "true"}), ([], {})):
        assert main(["install", "dsh", *words]) == 0
        *rest, ours = patches()
        assert rest == theirs
        assert ours["insert"][0]["config"] == {"python": sys.executable, "copiedFrom": ANY, **extra}
    installed = path.read_bytes()
    main(["install", "dsh"])
    assert path.read_bytes() == installed
    main(["install", "dsh", "--remove"])
    assert patches() == theirs
    assert all((mark in path.read_text()) == (mark in text) for mark in ("# Mine.", "!!js"))


@pytest.mark.parametrize("host", [*HOOK_FILES, "dsh"])
def test_removing_what_is_not_there_writes_nothing(project, home, host):
    before = contents(project.root, home)
    assert main(["install", host, "--remove"]) == 0
    assert contents(project.root, home) == before


def test_windows_line_ends_and_many_comments_after_our_table(project):
    config = project.root / ".codex/config.toml"
    main(["install", "codex"])
    theirs = b"# Mine.\r\n\r\n" * 60 + b"[other]\r\n"
    config.write_bytes(config.read_bytes().replace(b"\n", b"\r\n") + theirs)
    subprocess.run([*CLI, "install", "codex", "--remove"], check=True, timeout=30)
    assert config.read_bytes() == theirs
