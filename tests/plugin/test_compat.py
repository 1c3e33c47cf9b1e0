"""Each undocumented interface in `plugin/compat.py`, against the installed version of its owner.

tests/heavy/test_compat.py covers pytest-asyncio and pytest-socket, which are not installed here.
"""

import logging
import sys

import pytest

from pytest_tool_surface.plugin import compat

HEAD = "import sys, pytest\nfrom pytest_tool_surface.plugin import compat\n"


def run(pytester, conftest="", tests="", *arguments):
    pytester.makeconftest(HEAD + conftest)
    pytester.makepyfile(test_it=HEAD + tests)
    return pytester.runpytest(*arguments)


def test_both_kinds_of_finalizer_are_wrapped(pytester):
    conftest = """
@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef):
    def wrap(finalizer):
        return lambda: (print("before"), finalizer())
    with compat.wrapping_finalizers(fixturedef, wrap):
        return (yield)
"""
    tests = """
@pytest.fixture
def resource(request):
    request.addfinalizer(lambda: print("added"))
    yield
    print("yielded")
def test_it(resource): print()
"""
    result = run(pytester, conftest, tests, "-s")
    result.stdout.fnmatch_lines(["*before", "yielded", "before", "added"], consecutive=True)


def test_a_forgotten_fixture_is_torn_down_and_set_up_again(pytester):
    conftest = """
@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_fixture_setup(fixturedef, request):
    try:
        return (yield)
    except ValueError:
        compat.forget_fixture(fixturedef, request)
        raise
"""
    tests = """
events = []
@pytest.fixture(scope="session")
def resource(request):
    request.addfinalizer(lambda: events.append("closed"))
    if not events:
        raise ValueError
def test_first(resource): pass
def test_second(resource): assert events == ["closed"]
"""
    run(pytester, conftest, tests).assert_outcomes(errors=1, passed=1)


def test_a_module_without_python_gives_a_test_its_first_parameter(pytester):
    conftest = """
started = []
def pytest_collectstart(collector): started.append(collector)

@pytest.fixture(params=[pytest.param(1, marks=pytest.mark.skip), 2, 3])
def number(request): return request.param

def pytest_collection_modifyitems(session, items):
    module = pytest.Module.from_parent(items[0].parent.parent, path=session.path / "no.json")
    compat.collect_as_empty(module)
    assert module in started
    def function(number): assert number == 2
    callspec = compat.first_callspec(module, function)
    assert compat.parameter_names(callspec) == {"number"}
    items[:] = [pytest.Function.from_parent(module, name="made", callobj=function)]
    compat.set_callspec(items[0], callspec)
"""
    pytester.makefile(".json", no="{}")
    result = run(pytester, conftest, "def test_it(): pass", "-v")
    result.stdout.fnmatch_lines(["no.json::made PASSED*"])


def test_the_default_norecursedirs_are_pytests_and_can_be_left_out(pytester):
    config, build = pytester.parseconfigure(), pytester.mkdir("build")
    assert set(config.getini("norecursedirs")) == compat.DEFAULT_NORECURSEDIRS
    with compat.without_default_norecursedirs(config):
        assert not config.hook.pytest_ignore_collect(collection_path=build, config=config)
    assert config.hook.pytest_ignore_collect(collection_path=build, config=config)


def test_an_xfail_mark_is_read_as_pytest_reads_it(pytester):
    conftest = "def pytest_markeval_namespace(): return {'extra': 1}"
    tests = """
xfail = pytest.mark.xfail(reason="")
MARKS = [xfail, xfail(True), xfail(False, "extra"), xfail("config and os and sys and platform"),
         xfail(False), xfail(condition=False), xfail("extra == 2")]
@pytest.mark.parametrize("_", [pytest.param(0, marks=mark) for mark in MARKS])
def test_it(_, request): assert not compat.is_marked_xfail(request.node)
"""
    run(pytester, conftest, tests).assert_outcomes(xfailed=4, passed=3)


@pytest.mark.heavy
def test_suspending_the_capture_gives_input_and_output_back(pytester):
    tests = """
def test_it(pytestconfig):
    with compat.suspend_capture(pytestconfig):
        print("got", input())
    print("hidden")
"""
    pytester.makepyfile(test_it=HEAD + tests)
    result = pytester.run(sys.executable, "-m", "pytest", stdin=b"yes\n")
    result.assert_outcomes(passed=1)
    assert "got yes" in result.stdout.str() and "hidden" not in result.stdout.str()


def test_the_crash_line_is_replaced(pytester):
    conftest = """
def pytest_runtest_logreport(report):
    if report.failed:
        compat.set_crash_line(report.longrepr, "lock.json", "drift")
"""
    result = run(pytester, conftest, "def test_it(): 1 / 0", "--tb=line")
    result.stdout.fnmatch_lines(["lock.json:1: drift", "FAILED *test_it - drift"])


def test_a_muted_log_record_reaches_no_handler(caplog):
    caplog.set_level(logging.NOTSET)
    muted, heard = (logging.makeLogRecord({"msg": text, "levelno": 40}) for text in "ab")
    assert [compat.mute_log_record(muted), compat.mute_log_record(muted)] == [True, False]
    logging.getLogger().handle(muted)
    logging.getLogger().handle(heard)
    assert caplog.messages == ["b"]


def test_options_with_side_effects_are_disabled(pytester):
    options = ["--junitxml=a.xml", "--pastebin=all", "--pdb", "--trace", "--lf", "--sw", "-x"]
    options += [
        "--sw-skip",
        "--log-file=a.log",
        "--debug=a.txt",
        "-n2",
        "--dist=each",
        "--tx=popen",
    ]
    usual, config = vars(pytester.parseconfig().option), pytester.parseconfig(*options)
    compat.disable_side_effects(config)
    left = {name for name, value in vars(config.option).items() if value and value != usual[name]}
    assert left == {"log_file"} and config.option.log_file != "a.log"


def test_the_event_loop_is_read_and_reset(pytester):
    program = """
import asyncio
assert compat.current_event_loop() is None
asyncio.set_event_loop(loop := asyncio.new_event_loop())
assert compat.current_event_loop() is loop
asyncio.run(asyncio.sleep(0))
assert compat.current_event_loop() is None
compat.reset_event_loop()
if sys.version_info < (3, 14):  # Later versions never create one.
    assert asyncio.get_event_loop() is not loop
"""
    assert pytester.runpython_c(HEAD + program).ret == 0


@pytest.mark.heavy
def test_an_idle_run_does_not_import_it(pytester):
    pytester.makepyfile(f"import sys\ndef test_it(): assert {compat.__name__!r} not in sys.modules")
    pytester.runpytest_subprocess().assert_outcomes(passed=1)
