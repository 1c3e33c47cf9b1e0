"""The real SDKs as peers: every transport, and the server object, must give the same lists."""

import shutil
from dataclasses import replace

import pytest
import yaml

from tests.heavy.environments import CHECKOUT, environment
from tests.heavy.mcp_peers import FOLDER, OFFLINE, install_everything, run, served, succeed
from tests.sources.programs import names, observe_mcp
from tests.sources.web import scripted_server

EVERYTHING = ["prompts", "resources"]
SDKS = {
    # An unknown method or a DELETE kills this release's HTTP session manager, for every client.
    "mcp==1.8.1 pydantic<2.12": "mcp.server.fastmcp.FastMCP",
    "mcp==1.30.0": "mcp.server.fastmcp.FastMCP",
    "mcp==2.4.1": "mcp.server.MCPServer",
    "fastmcp==2.14.7": "fastmcp.FastMCP",
    "fastmcp==3.4.18": "fastmcp.FastMCP",
    "fastmcp==4.2.12": "fastmcp.FastMCP",
}
FIXTURES = """
import asyncio, pytest, shop

@pytest.fixture
def server():
    return shop.server

@pytest.fixture
def tools():
    listed = getattr(shop.server, "get_tools", None) or shop.server.list_tools
    return asyncio.run(listed())
"""
CASSETTE = """
import pytest, vcr

@pytest.fixture(autouse=True)
def cassette():
    with vcr.use_cassette("cassette.yaml"):
        yield
"""
# What a server object shows must be what the same server shows over stdio.
COMPARISON = """
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.sources import fixture, mcp
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.registry import SOURCE_TYPES

def test_same(request):
    context = Context(request.config.rootpath, request.getfixturevalue)
    options = {"include": ["prompts", "resources"]}
    [over_stdio] = mcp.observe(Source(SOURCE_TYPES["mcp"], ("python", "shop.py"), options), context)
    source = Source(SOURCE_TYPES["fixture"], "server", options)
    assert fixture.observe(source, context) == [over_stdio]
    [listed] = fixture.observe(Source(SOURCE_TYPES["fixture"], "tools"), context)
    assert listed.tools == over_stdio.tools
"""


@pytest.fixture(params=SDKS)
def sdk(request):
    programs = environment(*request.param.split(), "--editable", str(CHECKOUT))
    return programs, {"SERVER_CLASS": SDKS[request.param], **OFFLINE}


def test_a_python_sdk_over_every_transport(sdk):
    programs, env = sdk
    command = [str(programs / "python"), str(FOLDER / "shop.py")]
    seen = observe_mcp(command, env=env, include=EVERYTHING, timeout=120)
    assert (names(seen), seen.instructions) == (["find_order"], "Be brief.")
    assert [entry["name"] for entry in seen.prompts + seen.resources] == ["greet", "hours", "order"]
    for transport in ("streamable-http", "sse"):
        with served(command, transport, env) as url:
            for _ in range(2):  # The first listing must leave the server in working order.
                remote = observe_mcp(url, include=EVERYTHING, timeout=120)
                if transport == "sse":  # It has no stateless era.
                    remote = replace(remote, checked_protocol=seen.checked_protocol)
                assert remote == seen


def test_a_python_sdks_server_object(sdk, tmp_path):
    programs, env = sdk
    shutil.copy(FOLDER / "shop.py", tmp_path)
    (tmp_path / "conftest.py").write_text(FIXTURES)
    (tmp_path / "test_same.py").write_text(COMPARISON)
    plan = {"surfaces": {"shop": {"source": {"fixture": "server", "include": EVERYTHING}}}}
    (tmp_path / "shop.surface.yaml").write_text(yaml.safe_dump(plan))
    assert "2 passed" in succeed(programs, tmp_path, "pytest", "--surface-approve", **env)


def test_the_typescript_sdk_over_every_transport(tmp_path):
    command = install_everything(tmp_path)
    seen = observe_mcp(command, include=EVERYTHING)
    assert seen.prompts and seen.resources and seen.instructions
    gated = set(names(seen)) - set(names(observe_mcp(command, capabilities=[])))
    assert gated >= {"get-roots-list", "trigger-sampling-request", "trigger-url-elicitation"}
    for transport in ("streamable-http", "sse"):
        with served(["node", tmp_path / "everything.mjs"], transport) as url:
            assert observe_mcp(url, include=EVERYTHING) == seen


def test_a_suite_that_blocks_and_records_the_network(tmp_path):
    programs = environment("pytest-socket", "pytest-recording", "--editable", str(CHECKOUT))
    (tmp_path / "conftest.py").write_text(CASSETTE)
    with scripted_server() as server:
        plan = {"surfaces": {"shop": {"source": {"mcp": server.url}}}}
        (tmp_path / "shop.surface.yaml").write_text(yaml.safe_dump(plan))
        succeed(programs, tmp_path, "pytest", "--surface-approve")
        for blocking, allowing in [
            ("--disable-socket", "--allow-hosts"),
            ("--block-network", "--allowed-hosts"),
        ]:
            assert f"{allowing} (pytest-" in run(programs, tmp_path, "pytest", blocking)[1]
            succeed(programs, tmp_path, "pytest", blocking, f"{allowing}=127.0.0.1")
    assert not (tmp_path / "cassette.yaml").exists()
