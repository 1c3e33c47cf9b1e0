"""A pass covers what a server shows to any current host, and at any moment of its start."""

import json

import pytest
from mcp.server import Server
from mcp.types import ListToolsResult, Tool

from pytest_tool_surface.engine.parallel import capture_together
from pytest_tool_surface.engine.session import Session
from tests.builders import heavy, source
from tests.sources.programs import names, observe_mcp, write_server
from tests.sources.web import HELLO, scripted_server, sdk_server

# The file `shown` has the tools of each era. A server without the key "new" is an older one.
SERVER = """
shown = json.load(open("shown"))
print("start", file=open("starts", "a"))
hello["protocolVersion"] = shown.get("revision", "2025-11-25")
is_new = False
def unknown():
    global is_new
    if "new" in shown and request["method"] == "server/discover":
        is_new = True
        send(id=request["id"], result={"supportedVersions": ["2026-07-28"],
            "capabilities": {"tools": {}}})
    elif shown.get("unknown") == "exit":
        sys.exit(1)
    elif shown.get("unknown") != "silent":
        send(id=request["id"], error={"code": -32601, "message": "unknown"})
def initialize():
    global is_new
    if is_new and not shown.get("switches"):
        send(id=request["id"], error={"code": -32022, "message": "no"})
    else:
        is_new = False
        send(id=request["id"], result=hello)
page = lambda _: {"tools": list(map(tool, shown["new" if is_new else "old"]))}
"""


@pytest.fixture
def serve(project):
    command = write_server(project.path, SERVER)

    def show(source=(), **shown):
        project.write("shown", json.dumps(shown))
        project.plan({"a": {"source": {"mcp": command, **dict(source)}}}, approvedText=True)

    return show


def check(project):
    """The failure, and how often the server was started."""
    starts = project.write("starts", "")
    project.run()
    return project.failures().get("a"), len(starts.read_text().split())


@pytest.mark.parametrize("before", [{}, {"new": "r"}])
@pytest.mark.parametrize("switches", [False, heavy(True)])
def test_a_tool_that_only_the_newest_era_shows_is_drift(project, serve, before, switches):
    serve(old="r", switches=switches, **before)
    project.approve()
    assert check(project) == (None, 1)
    serve(old="r", new="rd", switches=switches)
    assert check(project)[0] == "surface drift: tool-added 1"


def test_eras_that_differ_are_both_locked_and_checked(project, serve):
    serve(old="r", new="rd")
    assert "both are locked" in project.approve().stdout.str()
    (entry,) = json.loads(project.manifest.read_bytes())["approvedSurfaces"]
    assert entry["toolsets"] == [["r"], ["r", "d"]] and check(project) == (None, 2)
    serve(old="rd", new="rd")
    assert check(project)[0] == "surface drift: toolset-changed 1"


def test_explain_and_approval_see_an_older_era_that_began_to_differ(project, serve):
    serve(old="r", new="r")
    project.approve()
    serve(old="rx", new="r")
    assert "x is new" in project.explain()


@pytest.mark.parametrize(("before", "after"), [({}, {"new": "r"}), ({"new": "r"}, {})])
def test_gaining_or_losing_an_era_with_the_same_tools_passes(project, serve, before, after):
    serve(old="r", **before)
    project.approve()
    serve(old="r", **after)
    assert check(project)[0] is None


@pytest.mark.parametrize(
    ("quirk", "starts"),
    [
        ({"unknown": "silent"}, 1),
        ({"unknown": "exit"}, 2),
        ({"unknown": "exit", "revision": "2025-03-26"}, 1),
    ],
)
def test_a_server_that_cannot_take_discover_is_still_listed(project, serve, quirk, starts):
    serve(old="r", **quirk)
    project.approve().assert_outcomes(passed=1)
    assert check(project) == (None, starts)


def test_a_lock_that_names_no_protocol_passes_or_says_why_not(project, serve):
    serve(old="r")
    project.approve()
    project.write(
        project.manifest.name,
        project.manifest.read_text().replace('"checkedProtocol": "2025-11-25",', ""),
    )
    assert check(project)[0] is None
    serve(old="r", new="rd")
    output = project.run("--surface-explain").stdout.str()
    assert "a client that saw less" in output and "protocol 2026-07-28 than in 2025-11-25" in output


@pytest.mark.parametrize(("protocol", "tools"), [("2025-11-25", ["r"]), ("2026-07-28", ["r", "d"])])
def test_a_plan_can_pin_one_protocol(project, serve, protocol, tools):
    serve({"protocol": protocol}, old="r", new="rd")
    project.approve()
    assert json.loads(project.manifest.read_bytes())["approvedSurfaces"][0]["tools"] == tools
    serve({"protocol": "2025-06-18"}, old="r")
    assert check(project)[0] == "surface fault: source-failed 1"


def test_the_real_sdk_over_http_and_as_an_object(project):
    async def listed(context, _):
        shown = "rd" if context.protocol_version >= "2026-07-28" else "r"
        return ListToolsResult(tools=[Tool(name=n, input_schema={"type": "object"}) for n in shown])

    from pytest_tool_surface.sources.context import Context
    from pytest_tool_surface.sources.mcp.in_process import observe_server

    server = Server("repos", on_list_tools=listed)
    seen = observe_server(server, source("fixture", "server"), Context(project.path))
    assert (names(seen), seen.toolsets) == (["r", "d"], ((0,), (0, 1)))
    with sdk_server(server) as url:
        assert observe_mcp(url) == seen


def test_an_old_http_server_is_never_sent_discover():
    old = {**HELLO, "protocolVersion": "2025-03-26"}
    with scripted_server({"initialize": lambda h: h.send(h.result(old))}) as server:
        observe_mcp(server.url)
    assert "server/discover" not in [request.message["method"] for request in server.seen]


def test_lists_that_the_plan_leaves_out_are_mentioned(project):
    server = """
    hello["capabilities"] |= {"prompts": {}, "resources": {}}
    def unknown():
        send(id=request["id"], result={"prompts": [{"name": "p"}], "resources": [],
            "resourceTemplates": []})
    """
    project.plan({"a": {"source": {"mcp": write_server(project.path, server)}}})
    for output in (project.explain(), project.approve().stdout.str()):
        assert "has prompts that are not locked" in output and "has resources" not in output


# Each waits for the other to have started, unless the file `exclusive` makes the second one fail.
WAITING = """
hello["capabilities"] = {"tools": {"listChanged": True}}
own, other = sys.argv[1:]
if os.path.exists("exclusive") and os.path.exists(other):
    sys.exit(1)
open(own, "w").close()
import atexit
atexit.register(os.remove, own)
def page(_):
    if os.path.exists(other):
        open("overlapped", "w").close()
    return {"tools": [tool("a")]}
"""


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("top", "exclusive", "overlapped"),
    [({}, False, True), ({"jobs": 1}, False, False), ({}, True, False)],
)
def test_waits_overlap_unless_the_servers_cannot(project, top, exclusive, overlapped):
    command = write_server(project.path, WAITING)
    sources = {a: {"mcp": [*command, a, b], "waitForChanges": 1} for a, b in ("xy", "yx")}
    project.plan({name: {"source": source} for name, source in sources.items()}, **top)
    if exclusive:
        project.write("exclusive", "")
    captures = capture_together(Session.load(project.manifest), ["x", "y"])
    assert all(capture.first.observation for capture in captures.values())
    assert (project.path / "overlapped").exists() == overlapped


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ({"env": {"API_TOKEN": "${SHOP_TOKEN}"}}, "os.environ['API_TOKEN']"),
        ({"env": {"ACCOUNT": "${SHOP_TOKEN}"}}, "os.environ['ACCOUNT']"),
        ({"argument": "--as=${SHOP_TOKEN}"}, "sys.argv[1][5:]"),
        (
            {"env": {"API_TOKEN": "${SHOP_TOKEN}"}},
            "urllib.parse.quote(os.environ['API_TOKEN'], '')",
        ),
    ],
)
@pytest.mark.parametrize(
    "place", ["tool('a', description=f'At /v1/{key}/x.')", heavy("tool('a', **{key: 1})")]
)
def test_a_credential_that_was_passed_is_secret_material(
    project, monkeypatch, source, shown, place
):
    monkeypatch.setenv("SHOP_TOKEN", "9f8e7d6c5b4a3928/706f5e4d3c2b1a0")
    server = f"import urllib.parse\nkey = {shown}\npage = lambda _: {{'tools': [{place}]}}"
    command = [*write_server(project.path, server), source.get("argument", "")]
    source = {"mcp": command, "env": source.get("env", {})}
    project.plan({"a": {"source": source}}, approvedText=True)
    output = project.approve("--surface-explain").stdout.str()
    assert "secret-material 1" in project.failures()["a"] and not project.manifest.exists()
    project.plan({"a": {"source": source, "allowExamples": ["a"]}}, approvedText=True)
    output += project.approve("--surface-explain").stdout.str()
    assert "9f8e7d6c" not in output + project.manifest.read_text()


def test_a_dummy_credential_may_occur_in_tool_text(tmp_path, project):
    command = write_server(
        project.path, "page = lambda _: {'tools': [tool('a', description='A dummy password.')]}"
    )
    project.plan(
        {"a": {"source": {"mcp": command, "env": {"A_TOKEN": "dummy", "B_TOKEN": "password"}}}}
    )
    project.approve().assert_outcomes(passed=1)
