"""No tool text in the terminal, JUnit, the report or the lock, however much pytest is asked for."""

import json
import sys

import pytest

from tests.builders import heavy, tool, v1_manifest, v2_manifest

MARKER = "ZqMarker"
LOUD = ("-l", "--full-trace", "-vv", "-rA", "-o", "junit_logging=all", "--log-cli-level=DEBUG")


def marked(suffix=""):
    text = MARKER + suffix
    return tool(text, text, inputSchema={"properties": {text: {"default": text}}})


def assert_no_leak(project, result):
    files = [project.path / "junit.xml", *project.path.glob("tool-surface-reports/*")]
    for text in (result.stdout.str(), result.stderr.str(), *(path.read_text() for path in files)):
        assert MARKER.lower() not in text.lower()


@pytest.mark.parametrize("more", ["--tb=auto", "--tb=native", heavy("-n2")])
def test_drift_and_invalid_files(project, more):
    before, after = {"a": [marked(), marked("1")]}, {"a": [marked("2"), marked() | {MARKER: 1}]}
    good = json.dumps(v1_manifest(before))
    manifests = [
        v1_manifest(before, after),
        v2_manifest(before, after, rules={"readOnly": True}),
        v2_manifest(before, {"a": [marked(), marked(), marked("1") | {"password": MARKER}]}),
        v1_manifest(before) | {MARKER: MARKER},
        v1_manifest(before) | {"proofId": MARKER},
        v1_manifest(before) | {"evaluationTime": MARKER},
        v1_manifest(before) | {"policy": {MARKER: MARKER}},
        v1_manifest(before, {"a": [{"name": MARKER, "inputSchema": MARKER}]}),
        v1_manifest(before, {MARKER: []}),
        good[:-9],
        f'{{"{MARKER}": 1, "{MARKER}": 2}}',
        f'["{MARKER}",' * 2000,
        f'["{MARKER}"]',
    ]
    plans = [
        f"{MARKER}: 1",
        f"surfaces: {{{MARKER}: {{}}}}",
        f"surfaces: {{a: {{{MARKER}: 1, xfail: {{reason: r, categories: [{MARKER}]}}}}}}",
        f"surfaces: {{a: {{xfail: {{reason: r, until: {MARKER}}}}}}}",
        f"surfaces: {{a: {{source: {{mcp: [x], env: {{{MARKER}: []}}}}}}}}",
        *(f"a: {bad}{MARKER}" for bad in ("*", "!", "[", "'", "!!int ", "\0")),
        f"{MARKER}: 1\n{MARKER}: 2",
    ]
    captures = [
        [marked()],
        f'["{MARKER}',
        [MARKER],
        {"error": MARKER},
        {"tools": [], "recordedAt": MARKER},
    ]
    project.lock(**{f"s{n}": [tool()] for n in range(len(captures))})
    project.show(**{f"s{n}": capture for n, capture in enumerate(captures)})
    for number, manifest in enumerate(manifests):
        project.write(f"m{number}.surface.json", manifest)
    for number, plan in enumerate(plans):
        project.write(f"p{number}.surface.yaml", plan)
    (project.path / "bytes.surface.json").write_bytes(good.encode() + b"\xff")
    result = project.run(*LOUD, more)
    result.assert_outcomes(failed=len(manifests) + len(plans) + len(captures) + 1)
    assert_no_leak(project, result)


@pytest.mark.heavy
@pytest.mark.parametrize("error", ["KeyError", "KeyboardInterrupt"])
@pytest.mark.parametrize(
    "where", ["core.formats.lock_reader._read_v1", "core.formats.v1.v1_canonical"]
)
def test_an_internal_error(project, where, error):
    module, _, name = f"pytest_tool_surface.{where}".rpartition(".")
    project.write("agent.surface.json", v1_manifest({"a": [marked()]}))
    project.write(
        "conftest.py",
        f"import {module} as module\nworking = module.{name}\n"
        f"def broken(value, *_):\n    module.{name} = working\n    raise {error}(value)\n"
        f"module.{name} = broken",
    )
    result = project.spawn(*LOUD)
    assert ("INTERNAL_ERROR: KeyError" if error == "KeyError" else error) in result.stdout.str()
    assert_no_leak(project, result)


NOISY = f"""
import gc, logging, os, subprocess, sys, threading, warnings, pytest
TEXT, TOOLS = {MARKER!r}, {[marked()]!r}

EARLY = sys.stderr

class Dying:
    def __del__(self):
        raise ValueError(TEXT)

def noise():
    print(TEXT)
    print(TEXT, file=sys.__stdout__)
    print(TEXT, file=EARLY)
    os.write(2, TEXT.encode())
    logging.getLogger(TEXT).error("%s", TEXT, exc_info=ValueError(TEXT))
    warnings.warn(TEXT)
    subprocess.run("echo " + TEXT, shell=True)
    thread = threading.Thread(target=lambda: {{}}[TEXT])
    thread.start()
    thread.join()
    Dying()

def make(name, scope, fails):
    def fixture():
        noise()
        if fails == "setup":
            raise ValueError(TOOLS)
        if fails == "skip":
            pytest.skip(TEXT)
        yield TOOLS
        noise()
        assert fails != "teardown", TOOLS
    globals()[name] = pytest.fixture(fixture, name=name, scope=scope)

for scope in ("function", "session"):
    for fails in ("never", "setup", "skip", "teardown"):
        make(f"{{scope}}_{{fails}}", scope, fails)
"""


@pytest.fixture
def noisy(project):
    names = [
        f"{s}_{f}" for s in ("function", "session") for f in ("never", "setup", "skip", "teardown")
    ]
    project.write("conftest.py", NOISY)
    project.write("test_last.py", "def test_last(): print('shown')")
    project.plan({name: {"source": {"fixture": name}} for name in names})
    return project


@pytest.mark.heavy
@pytest.mark.parametrize("capture", ["fd", "no", "tee-sys"])
def test_a_fixtures_output_and_the_lock(noisy, capture):
    result = noisy.spawn(*LOUD, "-p", "no:randomly", f"--capture={capture}", "--surface-approve")
    result.assert_outcomes(passed=3, failed=6, errors=1)
    assert_no_leak(noisy, result)
    assert "shown" in result.stdout.str()
    assert MARKER not in noisy.manifest.read_text()


@pytest.mark.heavy
def test_an_autouse_fixture_that_fails(noisy):
    noisy.write(
        "conftest.py", NOISY + "@pytest.fixture(autouse=True)\ndef first(function_setup): pass"
    )
    result = noisy.run(*LOUD, "--surface-approve", "agent.surface.yaml::function_never")
    assert "source-failed 1" in result.stdout.str()
    assert_no_leak(noisy, result)


@pytest.mark.heavy
@pytest.mark.parametrize("capturing", ["capsys", "capfd"])
def test_the_suites_other_tests_are_left_as_they_were(project, capturing):
    project.lock(a=[tool()])
    project.plan_fixture(
        f"""
import logging, pytest

@pytest.fixture(scope="session", autouse=True)
def logs():
    make = logging.getLogRecordFactory()
    logging.setLogRecordFactory(lambda *a,
        **k: logging.LogRecord.__setattr__(r := make(*a, **k), "job", 7) or r)
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("job %(job)s: %(message)s"))
    logging.getLogger().addHandler(handler)

@pytest.fixture
def tools({capturing}):
    logging.error({MARKER!r})
    return [{tool()}]
""",
    )
    project.write(
        "test_last.py", "import logging\ndef test_last(): logging.error('logged'); print('printed')"
    )
    result = project.spawn("-s", "-p", "no:randomly")
    result.assert_outcomes(passed=2)
    assert "job 7: logged" in result.stderr.str() and "printed" in result.stdout.str()
    assert_no_leak(project, result)


@pytest.mark.heavy
@pytest.mark.parametrize("option", ["--surface-approve", "--surface-require"])
def test_an_interrupted_fixture(project, option):
    project.lock(a=[tool()])
    project.plan({"a": {"source": {"fixture": "tools"}}})
    fixture = (
        f"@pytest.fixture\ndef tools():\n    tools = {[marked()]}\n    raise KeyboardInterrupt"
    )
    project.write("conftest.py", f"import pytest\n{fixture}")
    result = project.spawn(*LOUD, option)
    assert result.ret == pytest.ExitCode.INTERRUPTED
    assert_no_leak(project, result)


@pytest.mark.heavy
def test_a_breakpoint_in_a_fixture_has_its_prompt(project):
    project.plan_fixture("import pytest\n@pytest.fixture\ndef tools(): breakpoint(); return []")
    command = (sys.executable, "-m", "pytest", "-s", "--surface-explain")
    output = project.pytester.run(*command, stdin=b"p 6 * 7\nc\n").stdout.str()
    assert "(Pdb) 42" in output.partition("= FAILURES =")[0]


def test_explain_shows_it_on_the_terminal_only(noisy):
    result = noisy.run(
        *LOUD, "-Walways::UserWarning", "--surface-explain", "--surface-html=review.html"
    )
    said = result.stdout.str().partition("::function_setup said")[2]
    assert f"| {MARKER}" in said and f"UserWarning: {MARKER}" in said and "ValueError" in said
    assert "UserWarning" not in (noisy.path / "review.html").read_text()
    for path in (noisy.path / "junit.xml", *noisy.path.glob("tool-surface-reports/*")):
        assert MARKER not in path.read_text()


@pytest.mark.heavy
@pytest.mark.parametrize("scope", ["function", "session"])
def test_a_teardown_that_an_interrupted_run_leaves_to_its_end(project, scope):
    project.lock(a=[tool()])
    project.plan_fixture(
        f"""
import pytest

@pytest.fixture(scope="{scope}")
def tools():
    yield [{tool()}]
    print({MARKER!r})
    raise ValueError({MARKER!r})

def pytest_runtest_logreport(report):
    if report.when == "call":
        raise KeyboardInterrupt
""",
    )
    result = project.spawn("-l", "-rA")
    assert "teardown raised ValueError at conftest.py:8" in result.stdout.str()
    assert_no_leak(project, result)


SPY = """
import traceback, pytest

def note(error):
    with open("seen", "a") as file:
        traceback.print_exception(error, file=file)

def watched(finalizer):
    def run():
        try:
            finalizer()
        except BaseException as error:
            note(error)
            raise
    return run

@pytest.hookimpl(hookwrapper=True)
def pytest_fixture_setup(fixturedef):
    note((yield).exception)
    fixturedef._finalizers[:] = map(watched, fixturedef._finalizers)  # As allure-pytest does.

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_teardown():
    note((yield).exception)

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call):
    report = (yield).get_result()
    note(call.excinfo.value if call.excinfo else ValueError(report.sections))
"""


@pytest.mark.heavy
def test_a_plugin_that_wraps_fixtures_sees_no_text(noisy):
    noisy.write("spy.py", SPY)
    noisy.spawn("-p", "spy", "--surface-explain").assert_outcomes(passed=1, failed=8, errors=1)
    seen = (noisy.path / "seen").read_text()
    assert "setup raised ValueError" in seen and "teardown raised AssertionError" in seen
    assert MARKER not in seen


@pytest.mark.heavy
def test_a_fixture_in_a_child_process(noisy):
    matrix = {"matrix": {"MODE": ["x"]}}
    names = ("function_never", "function_setup", "session_teardown")
    noisy.plan({name: {"source": {"fixture": name}, **matrix} for name in names})
    result = noisy.spawn(*LOUD, "-s", "--log-file=log.txt", "--surface-approve")
    result.assert_outcomes(passed=2, failed=2)
    assert_no_leak(noisy, result)
    assert MARKER not in (noisy.path / "log.txt").read_text()
