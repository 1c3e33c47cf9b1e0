"""How live surfaces use the suite's fixtures. Other makers' plugins are in heavy/test_suites.py."""

import sys

import pytest

from tests.builders import heavy, tool

FIND = tool()
HEAD = f"import os, pytest\nFIND = {FIND}\n"
TOOLS = "@pytest.fixture\ndef tools():"


def with_fixture(project, body, head=TOOLS):
    project.plan_fixture(f"{HEAD}{head}\n    {body}\n")


@pytest.fixture
def locked(project):
    """The surface `a` is locked with the tool FIND."""
    project.lock(a=[FIND])
    return project


def test_a_fixture_has_the_suites_other_fixtures(project):
    project.lock(a=[tool("owner")])
    head = (
        "@pytest.fixture(autouse=True)\n"
        "def role(monkeypatch): monkeypatch.setenv('ROLE', 'owner')\n"
        "@pytest.fixture\n"
        "def tools(tmp_path, caplog):"
    )
    with_fixture(project, "yield [{**FIND, 'name': os.environ['ROLE']}]", head)
    project.run("--surface-revision=any").assert_outcomes(passed=1)


@pytest.mark.parametrize("scope", ["function", "class", "module", "package", "session"])
def test_every_scope(locked, scope):
    head = (
        f"@pytest.fixture(scope='{scope}', autouse=True)\n"
        "def place(request): return request.node.path\n"
        f"@pytest.fixture(scope='{scope}')\ndef tools(place):"
    )
    with_fixture(locked, "yield [FIND]", head)
    locked.write("test_other.py", "def test_other(tools): assert tools")
    locked.run().assert_outcomes(passed=2)
    locked.run("agent.surface.yaml::a").assert_outcomes(passed=1)


def test_the_sdks_objects_are_locked_as_on_the_wire(locked):
    for value in ("[Tool(**FIND)]", "ListToolsResult(tools=[Tool(**FIND)])", "iter([FIND])"):
        with_fixture(locked, f"from mcp.types import ListToolsResult, Tool; return {value}")
        locked.run().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("body", "category", "cause"),
    [
        ("pytest.skip()", "source-failed", "raised Skipped at conftest.py:5"),
        ("pytest.xfail()", "source-failed", "raised XFailed"),
        ("raise SystemExit", "source-failed", "raised SystemExit"),
        ("import json; json.loads('')", "source-failed", "raised JSONDecodeError at conftest.py:5"),
        ("yield [FIND]; 1 / 0", "source-failed", "teardown raised ZeroDivisionError"),
        ("return None", "invalid-observation", "found no tools"),
        ("return [{**FIND, 'x': {1, 2}}]", "invalid-observation", "must be made of JSON values"),
        ("return [{**FIND, 'x': float('nan')}]", "invalid-observation", "NaN"),
    ],
)
def test_a_fixture_that_fails_or_skips_is_no_pass(locked, body, category, cause):
    with_fixture(locked, body)
    result = locked.run()
    assert result.ret == pytest.ExitCode.TESTS_FAILED and cause in result.stdout.str()
    assert locked.rows()["a"]["categories"] == {category: 1}


def test_a_models_defaults_are_locked(project):
    project.lock(a=[tool("find", "One.", inputSchema={})])
    head = (
        "import pydantic\nclass Find(pydantic.BaseModel):\n    name: str = 'find'\n"
        f"    inputSchema: dict = {{}}\n    description: str = 'Any at all.'\n{TOOLS}"
    )
    with_fixture(project, "return [Find()]", head)
    project.run()
    assert project.failures() == {"a": "surface drift: description-changed 1"}


def test_a_missing_fixture(locked):
    locked.plan_fixture("")
    assert "there is no such fixture" in locked.run().stdout.str()


@pytest.mark.parametrize(
    "head",
    [
        "@pytest.fixture(params=[1, 2])\ndef tools():",
        "@pytest.fixture(params=[1, 2])\ndef role(): pass\n@pytest.fixture\ndef tools(role):",
    ],
)
def test_a_source_that_is_parametrized_is_refused(locked, head):
    with_fixture(locked, "return [FIND]", head)
    for run in (locked.run, locked.approve):
        assert "cannot use a parametrized fixture" in run().stdout.str()


def test_a_parametrized_autouse_fixture_takes_its_first_value(locked):
    head = (
        "SKIPPED = pytest.param('x', marks=pytest.mark.skip)\n"
        "@pytest.fixture(autouse=True, scope='session', params=[SKIPPED, 'find', 'y'])\n"
        "def name(request): return request.param\n"
        "@pytest.fixture\ndef tools(name):"
    )
    with_fixture(locked, "return [{**FIND, 'name': name}]", head)
    locked.write("test_other.py", "def test_other(): pass")
    result = locked.run("-v", "-o", "python_functions=test_other")
    result.assert_outcomes(passed=3, skipped=1)
    result.stdout.fnmatch_lines(["agent.surface.json::a PASSED*"])


def test_a_hook_that_expects_only_the_suites_tests(locked):
    head = f"def pytest_generate_tests(metafunc): metafunc.module.CASES\n{TOOLS}"
    with_fixture(locked, "return [FIND]", head)
    locked.run().assert_outcomes(passed=1)


ASYNC_TEST = "import pytest\n@pytest.mark.anyio\nasync def test_other(tools): assert tools"


@pytest.mark.parametrize("body", ["return [FIND]", "yield [FIND]"])
@pytest.mark.parametrize(
    "backend", ["", "@pytest.fixture\ndef anyio_backend(): return 'asyncio'\n"]
)
def test_async_fixtures_run_under_anyio(locked, backend, body):
    head = (
        f"{backend}@pytest.fixture(autouse=True)\nasync def database(): yield\n"
        "@pytest.fixture\nasync def tools():"
    )
    with_fixture(locked, body, head)
    locked.write("test_other.py", ASYNC_TEST)
    locked.run("-k", "not trio", "-W", "error", "-pno:asyncio").assert_outcomes(passed=2)


def test_an_async_fixture_that_outlives_anyios_backend(locked):
    head = "@pytest.fixture(scope='session')\nasync def tools():"
    with_fixture(locked, "yield [FIND]", head)
    assert "define anyio_backend with that scope" in locked.run().stdout.str()
    backend = "@pytest.fixture(scope='session')\ndef anyio_backend(): return 'asyncio'\n"
    with_fixture(locked, "yield [FIND]", backend + head)
    locked.write("test_other.py", ASYNC_TEST)
    locked.run().assert_outcomes(passed=2)


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("@pytest.fixture\nasync def tools():", "return [FIND]"),
        ("@pytest.fixture\nasync def tools():", "yield [FIND]"),
        (f"async def listed(): return [FIND]\n{TOOLS}", "return listed()"),
    ],
)
def test_a_fixture_that_nothing_awaits_is_named_as_the_cause(locked, head, body):
    with_fixture(locked, body, head)
    assert "nothing awaits this fixture" in locked.run("-p", "no:anyio").stdout.str()


def test_asyncio_run_leaves_the_suites_tests_their_event_loop(locked):
    head = (
        "import asyncio\n@pytest.fixture(scope='session', autouse=True)\ndef loop():\n"
        "    asyncio.set_event_loop(loop := asyncio.new_event_loop())\n"
        f"    yield loop\n    loop.close()\n{TOOLS}"
    )
    with_fixture(locked, "return asyncio.run(asyncio.sleep(0, [FIND]))", head)
    test = "import asyncio\ndef test_other(loop): assert asyncio.get_event_loop() is loop"
    locked.write("test_other.py", test)
    locked.run().assert_outcomes(passed=2)
    if sys.version_info < (3, 14):  # Until then, a loop is created on first use.
        with_fixture(locked, "import asyncio; return asyncio.run(asyncio.sleep(0, [FIND]))")
        locked.write(
            "test_other.py", "import asyncio\ndef test_it(): asyncio.get_event_loop().close()"
        )
        locked.run().assert_outcomes(passed=2)


def test_a_failed_setup_is_not_handed_to_the_suites_tests(locked):
    head = "@pytest.fixture(scope='session')\ndef tools():"
    with_fixture(locked, "assert 'surface' not in os.environ['PYTEST_CURRENT_TEST']", head)
    locked.write("test_other.py", "def test_other(tools): pass")
    locked.run().assert_outcomes(passed=1, failed=1)
    assert list(locked.failures()) == ["a"]


@pytest.mark.parametrize("more", [(), heavy(("-n1",))])
def test_a_late_teardown_fails_the_run_and_none_of_the_suites_tests(locked, more):
    with_fixture(locked, "yield [FIND]; 1 / 0", "@pytest.fixture(scope='session')\ndef tools():")
    locked.write("test_other.py", "def test_other(): pass")
    result = locked.run(*more)
    result.assert_outcomes(passed=2)
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(
        ["1 fault*", "*::a: a fixture's teardown raised ZeroDivisionError*"]
    )


def test_a_fixture_that_the_suite_shares_ends_as_it_would_without_us(locked):
    head = "@pytest.fixture(scope='session', autouse=True)\ndef tools():"
    with_fixture(locked, "yield [FIND]; 1 / 0", head)
    locked.write("test_other.py", "def test_other(): pass")
    result = locked.run()
    result.assert_outcomes(passed=2, errors=1)
    assert "ZeroDivisionError: division by zero" in result.stdout.str()


REVERSING = "def pytest_collection_modifyitems(items): items.sort(key=lambda i: i.name == 'a')\n"


@pytest.mark.parametrize("more", [(), ("--ff",), ("--nf",), heavy(("-n1", "--dist=loadfile"))])
def test_an_ordinary_test_cannot_hide_a_tool(locked, more):
    head = f"{REVERSING}@pytest.fixture(scope='session')\ndef tools():"
    with_fixture(locked, "return [FIND, {**FIND, 'name': 'wipe'}]", head)
    locked.write("test_other.py", "def test_1(tools): del tools[1:]\ndef test_2(): assert 0")
    locked.run("test_other.py")
    locked.run("test_other.py", "agent.surface.json", *more)
    assert locked.failures()["a"] == "surface drift: tool-added 1"


def test_a_manifest_with_no_live_source_loads_no_fixture_code(locked):
    locked.write(
        "test_other.py",
        "import sys\ndef test_other():\n"
        "    assert not {'pytest_tool_surface.plugin.live', 'concurrent.futures'} & "
        "set(sys.modules)",
    )
    importers = ("anyio", "asyncio", "hypothesispytest", "debugging")  # pdb, since Python 3.14.
    locked.spawn(*(f"-pno:{name}" for name in importers)).assert_outcomes(passed=2)
