import sys

import pytest
import yaml

from pytest_tool_surface.cli import main
from pytest_tool_surface.core.placeholders import expand
from tests.builders import read_plan, tool

FIND, SEND = tool(), tool("send")
AGENT = f"""
import json, os, urllib.request
body = json.dumps({{"model": "m", "messages": [], "tools": {[FIND]}}}).encode()
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
"""


def plan_of(project, name="shop"):
    return yaml.safe_load((project.path / f"{name}.surface.yaml").read_bytes())


@pytest.mark.parametrize(
    "source", [["--file", "a.json"], ["--command", "python", "-B", "my agent.py"]]
)
def test_init_writes_a_plan_that_plain_pytest_finds(project, capsys, source):
    project.write("pyproject.toml", '[tool.pytest.ini_options]\ntestpaths = ["none", "tests"]')
    project.write("tests/conftest.py", "")
    project.write("my agent.py", AGENT)
    project.show(a=[FIND])
    assert main(["init", "shop", *source]) == 0
    assert "pytest tests/shop.surface.yaml --surface-approve" in capsys.readouterr().out
    project.approve().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("words", "source"),
    [
        (["--mcp", "http://localhost/mcp"], {"mcp": "http://localhost/mcp"}),
        (
            ["--mcp", "python", "-m", "x", "--port", "80"],
            {"mcp": ["python", "-m", "x", "--port", "80"]},
        ),
        (["--mcp", "python x.py"], {"mcp": ["python", "x.py"]}),
        (
            ["--mcp", "x", "a,b", "yes", "", "1\n2", "é'"],
            {"mcp": ["x", "a,b", "yes", "", "1\n2", "é'"]},
        ),
        (["--command", "a: b", "#c"], {"command": ["a: b", "#c"]}),
        (["--fixture", "tools"], {"fixture": "tools"}),
    ],
)
def test_init_keeps_the_words_as_typed(project, words, source):
    assert main(["init", "shop.surface.yaml", *words]) == 0
    assert plan_of(project)["surfaces"] == {"default": {"source": source}}


@pytest.mark.parametrize(
    ("ini", "name", "cause"),
    [
        ("", ".claude/shop", "folders named .claude"),
        ("", "a/build/b/shop", "folders named build"),
        ("norecursedirs = a/b*", "a/big/shop", "folders named big"),
        ("", "env1/shop", "env1 is a virtual environment"),
        ("addopts = --ignore=slow --unknown", "slow/shop", "addopts"),
        ("addopts = --ignore-glob=*.yaml", "shop", "addopts"),
        ("testpaths = tests", "other/shop", "outside testpaths"),
        ("testpaths = tests/conftest.py", "shop", "outside testpaths"),
        ("", "../shop", "outside this project"),
    ],
)
def test_init_refuses_a_place_that_pytest_does_not_look_in(project, capsys, ini, name, cause):
    project.write("pytest.ini", f"[pytest]\n{ini}")
    project.write("tests/conftest.py", "raise SystemExit('imported')")
    project.write("env1/pyvenv.cfg", "")
    assert main(["init", name, "--fixture", "tools"]) == 2
    assert cause in capsys.readouterr().err
    assert not list(project.path.rglob("*.yaml"))


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("ini", "name"),
    [
        ("testpaths = .claude", "shop"),
        ("norecursedirs = other", ".claude/shop"),
        ("testpaths = shop.surface.yaml", "shop"),
        ("testpaths = .c*", ".claude/sub/shop"),
    ],
)
def test_init_accepts_a_place_that_the_configuration_opens(project, ini, name):
    project.write("pytest.ini", f"[pytest]\n{ini}")
    project.write(".claude/a.json", [FIND])
    assert main(["init", name, "--file", ".claude/a.json"]) == 0
    project.approve().assert_outcomes(passed=1)


def test_init_commits_tool_text_unless_it_is_private(project, capsys):
    assert main(["init", "open", "--fixture", "tools"]) == 0
    assert "holds the tool text" in capsys.readouterr().out
    assert plan_of(project, "open")["approvedText"] is True
    assert main(["init", "closed", "--private", "--mcp", "server", "--private"]) == 0
    assert "tool text" not in capsys.readouterr().out
    assert plan_of(project, "closed") == {
        "surfaces": {"default": {"source": {"mcp": ["server", "--private"]}}},
        "normalize": {"dedent": True},
    }


@pytest.mark.parametrize(
    ("words", "key"), [(["server"], "env"), (["http://localhost/mcp"], "headers")]
)
def test_the_commented_example_is_valid_once_uncommented(project, words, key):
    assert main(["init", "shop", "--mcp", *words]) == 0
    text = (project.path / "shop.surface.yaml").read_text().replace("      # ", "      ")
    assert key in read_plan(text.encode()).surfaces["default"].source.options


def test_a_placeholder_that_is_meant_for_the_program_reaches_it(project):
    script = "x=${1%.js} ${x} `${a.b}` ${"
    assert main(["init", "shop", "--command", "sh", script, "${KEY:-a}", "$${HOME}"]) == 0
    words = plan_of(project)["surfaces"]["default"]["source"]["command"]
    assert [expand(word, {}) for word in words] == ["sh", script, "a", "${HOME}"]


@pytest.mark.heavy
@pytest.mark.parametrize("typed", ["snaps", "snaps/*.snap"])
def test_init_takes_a_folder_or_a_pattern(project, typed):
    project.write("snaps/find.snap", FIND)
    assert main(["init", "sub/shop", "--file", typed]) == 0
    assert plan_of(project, "sub/shop")["surfaces"]["default"]["source"] == {"file": f"../{typed}"}
    project.approve().assert_outcomes(passed=1)


def test_init_passes_and_sets_variables(project):
    options = ["--env", "TOKEN", "--env", "ON=1.10", "--env=API_KEY=dummy", "--env", "EMPTY="]
    assert main(["init", "shop", *options, "--mcp", "server", "--env", "its own"]) == 0
    assert plan_of(project)["surfaces"]["default"]["source"] == {
        "mcp": ["server", "--env", "its own"],
        "env": {"TOKEN": "${TOKEN}", "ON": "1.10", "API_KEY": "dummy", "EMPTY": ""},
    }


def test_init_names_a_hosts_configuration(project):
    project.write(".mcp.json", {"mcpServers": {"shop": {"command": "server"}}})
    assert main(["init", "sub/shop", "--mcp-config", ".mcp.json"]) == 0
    assert plan_of(project, "sub/shop")["discover"] == {"mcpConfig": "../.mcp.json"}


@pytest.mark.heavy
def test_a_commands_program_may_be_a_variable(project, monkeypatch):
    monkeypatch.setenv("INTERPRETER", sys.executable)
    assert main(["init", "shop", "--command", "${INTERPRETER}", "-c", AGENT]) == 0
    project.approve().assert_outcomes(passed=1)


def test_init_discovers_a_folder_of_logs(project, monkeypatch, tmp_path):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    (tmp_path / "logs").mkdir()
    assert main(["init", "sub/shop", "--dsh", str(tmp_path / "logs")]) == 0
    plan = plan_of(project, "sub/shop")
    assert plan["discover"] == {"dsh": "~/logs"}
    assert plan["policy"] == {"maxObservationAgeMs": 30 * 86_400_000}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["agent", "--fixture", "x"], "exists; edit it"),
        (["new", "--file", "none.json"], "does not exist"),
        (["", "--fixture", "x"], "give the plan a name"),
        (["new", "--mcp"], "needs a command"),
        (["new", "--mcp", "server", "--key", "ghp_" + "a1" * 9], "holds a credential"),
        (["new", "--mcp", "server --api-key hunter2"], "word 3 of the command holds a credential"),
        (["new", "--mcp", "http://localhost/mcp?api_key=hunter2"], "the URL holds a credential"),
        (["new", "--mcp", "server", "--private"], "put --private before --mcp"),
        (["new", "--mcp", "http://localhost/mcp", "--header", "a"], "a URL by itself"),
        (["new", "--mcp", "server 'a"], "cannot be split"),
        (["new", "--file", "a.json", "b.json"], "put a pattern in quotes"),
        (["new", "--env", "API_KEY=hunter2", "--mcp", "x"], "holds a credential"),
        (["new", "--env", "a b", "--mcp", "x"], "a variable's name"),
        (["new", "--env", "A", "--fixture", "x"], "--env is for a command"),
        (["new", "--mcp-config", "agent.surface.yaml"], "not JSON"),
        (["new", "--file", "*.none"], "has no files"),
        (["new", "--mcp-config", "none.json"], "does not exist"),
    ],
)
def test_init_refusals(project, capsys, words, cause):
    plan = project.write("agent.surface.yaml", "# mine")
    assert main(["init", *words]) == 2
    assert cause in capsys.readouterr().err
    assert list(project.path.glob("*.yaml")) == [plan] and plan.read_text() == "# mine"


@pytest.mark.parametrize(
    ("addopts", "option"),
    [("--cov=src --cov-fail-under=80", " --no-cov"), ("--cov", " --no-cov"), ("-ra", "")],
)
def test_the_next_steps_leave_out_the_projects_coverage(project, capsys, addopts, option):
    project.write("pytest.ini", f"[pytest]\naddopts = {addopts}")
    assert main(["init", "shop", "--fixture", "tools"]) == 0
    commands = [line.partition("#")[0].strip() for line in capsys.readouterr().out.splitlines()]
    assert commands[1:3] == [
        f"pytest shop.surface.yaml --surface-{step}{option}" for step in ("explain", "approve")
    ]


FIXTURE = f"import pytest\n@pytest.fixture\ndef tools():\n    return {[FIND]}\n"


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("ini", "home", "text", "folder"),
    [
        ("", "tests", FIXTURE, "tests"),
        ("", "tests", "\ufeff" + FIXTURE.replace("\n", "\r\n"), "tests"),
        ("", "tests", FIXTURE.replace("\ndef tools", "(name='tools')\ndef _t"), "tests"),
        ("pythonpath = .", "tests", "from shared_fixtures import tools", "tests"),
        ("testpaths = unit tests", "tests/agent", FIXTURE, "tests/agent"),
        ("testpaths = unit tests", ".", FIXTURE, "unit"),
    ],
)
def test_a_plan_goes_where_its_fixture_is_visible(project, capsys, ini, home, text, folder):
    project.write("pytest.ini", f"[pytest]\n{ini}")
    project.write("shared_fixtures.py", FIXTURE)
    project.write("build/conftest.py", FIXTURE)
    project.write("unit/notes.txt", "")
    project.write(f"{home}/conftest.py", text)
    assert main(["init", "shop", "--fixture", "tools"]) == 0
    assert not capsys.readouterr().err
    project.approve(f"{folder}/shop.surface.yaml").assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("words", "warning"),
    [
        (["./shop", "--fixture", "tools"], "move the plan to tests"),
        (["shop", "--fixture", "tols"], "unless a plugin provides it"),
        (["shop", "--mcp", "no-such-server", "-v"], "'no-such-server' is not a program"),
        (["shop", "--command", "no-such-agent -v"], "'no-such-agent' is not a program"),
        (["shop", "--mcp", "tests/conftest.py"], "needs its interpreter first"),
        (["shop", "--mcp", "python", "x.py", "--env", "A=1"], "--env before the command"),
        (["shop", "--command", "python", "--env=A"], "--env before the command"),
        (["shop", "--mcp", "python x.py --env A=1"], None),
        (["shop", "--env", "PATH=bin", "--mcp", "server"], None),
        (["shop", "--mcp", "${SERVER}"], None),
        (["shop", "--mcp", "http://localhost/mcp"], None),
    ],
)
def test_init_warns_of_a_likely_mistake(project, capsys, words, warning):
    project.write("tests/conftest.py", FIXTURE)
    assert main(["init", *words]) == 0 and plan_of(project)
    lines = capsys.readouterr().err.splitlines()
    assert [warning in line for line in lines] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("file", "step"),
    [
        ("package.json", "tool-surface approve"),
        ("node_modules/gyp/test_x.py", "tool-surface approve"),
        ("src/tests/test_x.py", "pytest shop.surface.yaml --surface-approve"),
    ],
)
def test_the_next_steps_name_pytest_only_where_the_project_has_it(
    tmp_path, monkeypatch, capsys, file, step
):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).touch()
    monkeypatch.chdir(tmp_path)
    assert main(["init", "shop", "--mcp", "node", "server.js"]) == 0
    assert f"\n  {step} " in capsys.readouterr().out
