"""Live surfaces in a suite that has the popular pytest plugins, all installed together."""

import os
import re
import subprocess
import sys

import pytest

from tests.builders import tool
from tests.heavy.environments import CHECKOUT, environment

PLUGINS = [
    "pytest-recording",
    "anyio",
    "trio",
    "pytest-django",
    "django",
    "pytest-mock",
    "pytest-socket",
    "pytest-timeout",
    "pytest-randomly",
    "pytest-cov",
    "allure-pytest",
    "pytest-xdist",
]
OUR_DEPENDENCIES = ["jiter", "jsonschema", "PyYAML", "tomlkit"]
VERSIONS = {
    "newest": ("pytest", "pytest-asyncio"),
    "oldest": ("pytest==8.2.*", "pytest-asyncio==0.26.*"),
}
MARKER = "ZqMarker"

INI = """
[pytest]
DJANGO_SETTINGS_MODULE = settings
asyncio_default_fixture_loop_scope = session
asyncio_default_test_loop_scope = session
addopts = --disable-socket --allow-unix-socket --block-network --timeout=300 --strict-markers
"""
SETTINGS = """
SECRET_KEY = "test"
INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth"]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "TEST": {"NAME": "test.db"}}}
"""
CONFTEST = f"""
import asyncio, os, pytest, pytest_asyncio
TOOLS = [{tool()}]
asyncio_fixture = pytest.fixture if os.environ["MODE"] == "auto" else pytest_asyncio.fixture

@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    from django.contrib.auth.models import Group
    with django_db_blocker.unblock():
        Group.objects.create(name="find")

@asyncio_fixture(scope="session", autouse=True)
async def loop():
    yield asyncio.get_running_loop()

@asyncio_fixture(autouse=True)
async def clean(loop):
    yield
    assert asyncio.get_running_loop() is loop

@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def on_module_loop():
    return TOOLS

@asyncio_fixture
async def on_asyncio(loop, mocker):
    assert asyncio.get_running_loop() is loop
    return TOOLS

@pytest.fixture
def from_database(db):
    from django.contrib.auth.models import Group
    return [{{**TOOLS[0], "name": Group.objects.get().name}}]

@pytest.fixture
def flushing(transactional_db):
    return TOOLS

@pytest.fixture
async def plain_async():
    yield TOOLS

@pytest.fixture
def bad_setup():
    raise ValueError({MARKER!r})

@asyncio_fixture
async def bad_teardown():
    yield TOOLS
    raise ValueError({MARKER!r})
"""
TESTS = """
import asyncio, socket, pytest

@pytest.mark.asyncio
async def test_the_sessions_loop(loop):
    assert asyncio.get_running_loop() is loop

def test_the_database(from_database):
    assert from_database[0]["name"] == "find"

def test_sockets_are_still_disabled():
    with pytest.raises(RuntimeError):
        socket.socket()
"""
SERVER = f"""
import json, sys
for asked in map(json.loads, sys.stdin):
    answer = {{
        "initialize": {{"result": {{"protocolVersion": "2025-06-18",
            "capabilities": {{"tools": {{}}}}, "serverInfo": {{"name": "s", "version": "1"}}}}}},
        "tools/list": {{"result": {{"tools": [{tool()}]}}}},
    }}.get(asked["method"], {{"error": {{"code": -32601, "message": "unknown"}}}})
    if "id" in asked:
        print(json.dumps({{"jsonrpc": "2.0", "id": asked["id"], **answer}}), flush=True)
"""
AGENT = """
import json, os, urllib.request
body = {"model": "m", "messages": [], "tools": [{"type": "function", "function": {"name": "find"}}]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(),
    {"content-type": "application/json"}))
"""


@pytest.fixture(params=VERSIONS)
def run(request, project):
    python = environment(*VERSIONS[request.param], *PLUGINS, *OUR_DEPENDENCIES) / "python"
    files = {"pytest.ini": INI, "settings.py": SETTINGS, "conftest.py": CONFTEST}
    for name, text in {
        **files,
        "test_own.py": TESTS,
        "server.py": SERVER,
        "agent.py": AGENT,
    }.items():
        project.write(name, text)
    ours = {"PYTHONPATH": str(CHECKOUT), "PYTEST_PLUGINS": "pytest_tool_surface.plugin"}

    def run(mode, *arguments, module="pytest"):
        command = [python, "-m", module, *arguments]
        variables = {**os.environ, **ours, "MODE": mode, "PYTEST_ADDOPTS": f"--asyncio-mode={mode}"}
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        print(done.stdout, done.stderr, file=sys.stderr)
        return done.stdout

    return run


def plan(project, *fixtures, **sources):
    sources |= {name: {"fixture": name} for name in fixtures}
    project.plan(
        {name.replace("_", "-"): {"source": each} for name, each in sources.items()}, jobs=2
    )


def outcomes(output):
    found = re.findall(r"(\d+) (passed|failed|error|skipped)", output.splitlines()[-1])
    return {name: int(count) for count, name in found}


def test_every_kind_of_source(project, run):
    fixtures = ("on_module_loop", "on_asyncio", "from_database", "flushing", "plain_async")
    plan(
        project,
        *fixtures,
        server={"mcp": ["python", "server.py"]},
        agent={"command": ["python", "agent.py"]},
    )
    approved = run("strict", "--surface-approve", "--alluredir=allure", "--cov=.")
    assert outcomes(approved) == {"passed": 10}
    assert len(list(project.path.glob("allure/*-result.json"))) == 10
    assert [path.name for path in project.path.glob(".coverage*")] == [".coverage"]
    assert outcomes(run("auto")) == {"passed": 10}


def test_the_commands_use_the_suites_plugins_but_not_their_reports(project, run):
    plan(project, "from_database", "on_asyncio")
    project.write("pytest.ini", f"{INI}  --cov=. --cov-fail-under=100 --alluredir=allure -n2")
    for command in ("approve", "check"):
        output = run("strict", command, module="pytest_tool_surface")
        assert outcomes(output) == {"passed": 2} and "coverage" not in output
    assert not [*project.path.glob(".coverage*"), *project.path.glob("allure")]


def test_allure_gets_no_text_of_a_fixtures_exception(project, run):
    plan(project, "bad_setup", "bad_teardown")
    output = run("strict", "--surface-approve", "--alluredir=allure", "-l", "--full-trace")
    assert outcomes(output) == {"passed": 3, "failed": 2, "error": 1}
    results = "".join(path.read_text() for path in project.path.glob("allure/*"))
    assert "setup raised ValueError" in results and "teardown raised ValueError" in results
    assert MARKER not in output + results
