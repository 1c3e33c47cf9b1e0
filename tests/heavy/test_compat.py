"""The parts of `plugin/compat.py` that concern plugins which the quick tier does not install."""

import os
import subprocess

import pytest

from tests.heavy.environments import CHECKOUT, environment
from tests.heavy.test_suites import OUR_DEPENDENCIES, PLUGINS, VERSIONS

TESTS = """
import socket, pytest, pytest_asyncio
from pytest_tool_surface.plugin import compat

@pytest_asyncio.fixture
async def theirs(): pass

@pytest.fixture
async def plain(): pass

def test_fixtures_of_pytest_asyncio(request):
    def is_theirs(name):
        [definition] = request.session._fixturemanager.getfixturedefs(name, request.node)
        return compat.is_pytest_asyncio_fixture(definition.func, request.config)
    assert is_theirs("theirs")
    assert is_theirs("plain") == (request.config.getoption("asyncio_mode") == "auto")

def test_pytest_socket_is_undone_for_a_while():
    with compat.real_sockets():
        socket.socket().close()
    with pytest.raises(RuntimeError):
        socket.socket()

def test_allure_is_disabled(pytestconfig):
    compat.disable_side_effects(pytestconfig)
    assert "allure-out" not in vars(pytestconfig.option).values()
"""


@pytest.mark.parametrize("mode", ["strict", "auto"])
@pytest.mark.parametrize("version", VERSIONS)
def test_with_the_real_plugins(tmp_path, version, mode):
    programs = environment(*VERSIONS[version], *PLUGINS, *OUR_DEPENDENCIES)
    (tmp_path / "test_it.py").write_text(TESTS)
    options = [f"--asyncio-mode={mode}", "--disable-socket", "--alluredir=allure-out"]
    done = subprocess.run(
        [programs / "python", "-m", "pytest", *options],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(CHECKOUT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "3 passed" in done.stdout, done.stdout + done.stderr
