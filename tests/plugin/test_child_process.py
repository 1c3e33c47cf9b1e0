"""Fixtures that run in another pytest process: the second capture, and a matrix."""

import json
import os
import subprocess
import sys

import pytest

from tests.builders import tool
from tests.plugin.test_fixtures import HEAD, TOOLS, with_fixture

pytestmark = pytest.mark.heavy

UNSTABLE = {"a": "surface fault: unexpected-surface 1, unstable-observation 1"}
SESSION_TOOLS = "@pytest.fixture(scope='session')\ndef tools():"


@pytest.fixture(autouse=True)
def _light_children(monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_tool_surface.plugin")


@pytest.mark.parametrize(
    ("head", "value"),
    [(SESSION_TOOLS, "os.urandom(4).hex()"), (TOOLS, "list(set('abcdefghijklmnop'))")],
)
def test_a_value_that_differs_between_processes_is_not_approved(project, head, value):
    with_fixture(project, f"return [{{**FIND, 'x': {value}}}]", head)
    project.approve()
    assert project.failures() == UNSTABLE
    assert not project.manifest.exists()


def test_a_pinned_hash_seed_is_kept(project, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "7")
    with_fixture(project, "return [{**FIND, 'x': list(set('abcdefghijklmnop'))}]")
    project.spawn("--surface-approve").assert_outcomes(passed=1)


def test_a_small_set_that_approval_missed_fails_a_later_run(project, monkeypatch):
    def order(seed):
        command = [sys.executable, "-Sc", "print(*{'on', 'off'})"]
        return subprocess.check_output(command, env={**os.environ, "PYTHONHASHSEED": str(seed)})

    other = next(seed for seed in range(2, 99) if order(seed) != order(1))
    with_fixture(project, "return [{**FIND, 'inputSchema': {'enum': list({'on', 'off'})}}]")
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    project.spawn("--surface-approve").assert_outcomes(passed=1)
    monkeypatch.setenv("PYTHONHASHSEED", str(other))
    result = project.spawn()
    result.assert_outcomes(failed=1)
    assert "use sorted() and approve again" in result.stdout.str()


def test_a_short_list_costs_no_further_process(project):
    body = "open('runs', 'a').write('x'); return [{**FIND, 'enum': ['on', 'off']}]"
    with_fixture(project, body)
    project.approve().assert_outcomes(passed=1)
    assert (project.path / "runs").read_text() == "xx"


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_lets_the_child_tear_its_fixtures_down(project):
    body = (
        "request.addfinalizer(lambda: open('closed', 'w').close()); os.kill(os.getppid(), 2); "
        "time.sleep(60)"
    )
    with_fixture(project, body, "import time\n@pytest.fixture\ndef tools(request):")
    assert project.spawn("--surface-approve").ret == pytest.ExitCode.INTERRUPTED
    assert (project.path / "closed").exists()
    assert not project.manifest.exists()


def test_one_child_runs_first_with_the_users_options_and_leaves_no_trace(project):
    project.write(
        "conftest.py",
        f"""{HEAD}
def note(text):
    with open("events", "a") as file:
        print(text, file=file)

def pytest_addoption(parser):
    parser.addoption("--role")

def pytest_sessionstart():
    note("start")

def pytest_runtest_setup(item):
    note(item.name)

@pytest.fixture(scope="session")
def tools(request):
    others = ("junit.xml", ".pytest_cache")
    note(f"open {{[name for name in os.listdir() if 'report' in name or name in others]}}")
    yield [{{**FIND, "name": request.config.getoption("role")}}]
    note("close")
""",
    )
    project.write("test_other.py", "open('events', 'a').write('import\\n')")
    project.plan({name: {"source": {"fixture": "tools"}} for name in "abc"})
    project.spawn(
        "--surface-approve", "--role=owner", "--deselect=agent.surface.json::c", "--", "."
    ).assert_outcomes(passed=2, deselected=1)
    run = ["a", "open []", "b", "close"]
    events = (project.path / "events").read_text().splitlines()
    assert events == ["start", "import", "start", *run, *run]


def test_a_child_that_cannot_run_approves_nothing(project):
    head = f"import pathlib\npathlib.Path('port').touch(exist_ok=False)\n{TOOLS}"
    with_fixture(project, "return [FIND]", head)
    result = project.approve("--surface-explain")
    result.stdout.fnmatch_lines(
        ["*in a separate pytest process: it ended with code 4*", "*the second capture failed*"]
    )
    assert "FileExistsError" in result.stdout.str().partition("::a said")[2]
    assert not project.manifest.exists()


def test_an_odd_folder_and_strict_options(project, monkeypatch):
    project.write("ö [1]/conftest.py", f"{HEAD}{TOOLS} return [FIND]")
    project.write("ö [1]/a.surface.yaml", "surfaces: {a: {source: {fixture: tools}}}")
    monkeypatch.chdir("ö [1]")
    options = ("-p", "no:cacheprovider", "--strict-config", "-W", "error")
    project.spawn("--surface-approve", *options, ".").assert_outcomes(passed=1)


def test_plugins_given_to_pytest_main(project):
    project.write("supplier.py", f"{HEAD}{TOOLS} return [FIND]")
    project.plan({"a": {"source": {"fixture": "tools"}}})
    main = "import pytest, supplier; pytest.main(['--surface-approve'], plugins=[%s])"
    by_object = project.pytester.run(sys.executable, "-c", main % "supplier")
    assert "separate pytest process: there is no such fixture" in by_object.stdout.str()
    project.pytester.run(sys.executable, "-c", main % "'supplier'").assert_outcomes(passed=1)


def test_a_failed_teardown_takes_the_approval_back(project):
    with_fixture(project, "yield [FIND]; 1 / 0", SESSION_TOOLS)
    project.write("test_other.py", "def test_other(): pass")
    assert project.approve().ret == pytest.ExitCode.TESTS_FAILED
    assert not project.manifest.exists()


@pytest.mark.parametrize(
    ("head", "mode"),
    [
        (SESSION_TOOLS, "os.environ['MODE']"),
        (f"MODE = os.environ.get('MODE')\n{TOOLS}", "MODE"),
        (
            "@pytest.fixture(autouse=True)\n"
            f"def clean(monkeypatch): monkeypatch.delenv('MODE', False)\n{TOOLS}",
            "os.environ['MODE']",
        ),
    ],
)
def test_each_combination_of_a_matrix_has_its_own_tools(project, head, mode):
    project.write("conftest.py", f"{HEAD}{head} return [{{**FIND, 'name': {mode}}}]")
    project.write("test_other.py", "import os\ndef test_other(): assert 'MODE' not in os.environ")
    surface = {"source": {"fixture": "tools"}, "matrix": {"MODE": ["read", "write"]}}
    project.plan({"a": surface})
    result = project.run("--surface-explain")
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(["*(a.read)", "read *", "*(a.write)", "write *"])


def test_a_matrix_overrides_a_plugin_that_sets_variables(project):
    project.write(
        "settings.py",
        "import os, pytest\n@pytest.hookimpl(tryfirst=True)\n"
        "def pytest_load_initial_conftests(): os.environ['MODE'] = 'usual'",
    )
    body = "return [{**FIND, 'name': MODE}]"
    project.write("conftest.py", f"{HEAD}MODE = os.environ['MODE']\n{TOOLS} {body}")
    project.plan({"a": {"source": {"fixture": "tools"}, "matrix": {"MODE": ["read"]}}})
    assert "read  (can write)" in project.spawn("-p", "settings", "--surface-explain").stdout.str()


def test_a_matrix_is_approved_and_checked_also_under_xdist(project):
    project.write("names.json", {"x": "find", "y": "send"})
    body = "return [{**FIND, 'name': json.load(open('names.json'))[os.environ['MODE']]}]"
    project.write("conftest.py", f"import json\n{HEAD}{SESSION_TOOLS} {body}")
    project.plan({"a": {"source": {"fixture": "tools"}, "matrix": {"MODE": ["x", "y"]}}})
    project.approve().assert_outcomes(passed=2)
    project.write("names.json", json.dumps({"x": "find", "y": "find"}))
    project.run("-p", "xdist.plugin", "-n1")
    assert project.failures() == {"a.y": "surface drift: tool-added 1, tool-removed 1"}


def test_a_rerun_starts_a_new_child(project):
    # The first child gets --reruns too, so it fails twice.
    body = "open('runs', 'a').write('x'); assert os.path.getsize('runs') > 2; return [FIND]"
    project.write("conftest.py", f"{HEAD}{TOOLS} {body}")
    project.plan({"a": {"source": {"fixture": "tools"}, "matrix": {"MODE": ["x"]}}})
    result = project.approve("-p", "pytest_rerunfailures", "--reruns=1")
    result.assert_outcomes(passed=1)
    assert result.parseoutcomes()["rerun"] == 1


@pytest.mark.parametrize("closing", ["pytest_sessionfinish", "pytest_unconfigure"])
@pytest.mark.parametrize("place", ["conftest.py", "database.py"])
def test_the_child_opens_the_suites_session_and_only_the_parent_closes_it(project, closing, place):
    hooks = f"""{HEAD}
def pytest_sessionstart():
    FIND["name"] = os.environ.get("MODE")
    open("database", "w").close()

def {closing}():
    os.remove("database")

{TOOLS} return [FIND]
"""
    project.write("conftest.py", "pytest_plugins = ['database']")
    project.write(place, hooks)
    project.write("test_other.py", "def test_other(): open('database').close()")
    project.plan({"a": {"source": {"fixture": "tools"}, "matrix": {"MODE": ["read"]}}})
    result = project.spawn("--surface-explain")
    result.assert_outcomes(passed=1, failed=1)
    assert "read  (can write)" in result.stdout.str()
    assert not (project.path / "database").exists()


@pytest.mark.parametrize(
    ("superset", "subset"),
    [
        ({"matrix": {"M": ["a"]}}, {"matrix": {"M": ["a"]}}),
        ({"matrix": {"M": ["a"]}}, {"source": {"file": "reader.json"}}),
    ],
)
def test_subset_of_does_not_depend_on_where_its_sibling_runs(project, superset, subset):
    project.write("conftest.py", f"import json\n{HEAD}{TOOLS} return json.load(open('full.json'))")
    source, rules = {"fixture": "tools"}, {"subsetOf": "full.a" if superset else "full"}
    project.plan(
        {
            "full": {"source": source, **superset},
            "reader": {"source": source, "rules": rules, **subset},
        }
    )
    project.show(full=[tool()], reader=[tool()])
    project.approve().assert_outcomes(passed=2)
    project.show(full=[tool(), tool("search")], reader=[tool(), tool("search")])
    for arguments in ((), ("-k", "reader"), ("-p", "xdist.plugin", "-n2")):
        project.run(*arguments)
        assert set(project.failures().values()) == {"surface drift: tool-added 1"}, arguments
