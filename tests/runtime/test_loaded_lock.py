"""`load_lock`, as a service uses it."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import anyio
import httpx2
import pytest

from pytest_tool_surface import DriftError, InvalidInputError, SurfaceError, load_lock
from pytest_tool_surface.cli import main
from tests.builders import Project, tool

FIND, REFUND, SEND = tool(), tool("refund"), tool("send")


def request(*tools, prompt="Be brief."):
    listed = [
        {"name": t["name"], "description": t["description"], "input_schema": t["inputSchema"]}
        for t in tools
    ]
    return {"model": "m", "system": prompt, "messages": [], "tools": listed}


@pytest.fixture(scope="module")
def lock(tmp_path_factory):
    project = Project(SimpleNamespace(path=tmp_path_factory.mktemp("service")))
    project.show(
        one=request(FIND, REFUND),
        two=[request(FIND, SEND), request(FIND, REFUND)],
        prompted=request(FIND),
    )
    surfaces = {
        "one": {
            "agentScope": "owner",
            "rules": {"deny": ["drop_*"]},
            "normalize": {"replace": {r"\d+": "N"}},
        },
        "two": {},
        "prompted": {"source": {"file": "prompted.json", "include": ["systemPrompt"]}},
    }
    project.plan(surfaces)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.path)
        assert main(["approve"]) == 0
    loaded = load_lock(project.manifest)
    project.manifest.unlink()
    return loaded


@pytest.mark.parametrize(
    ("surface", "body", "whole", "partial"),
    [
        ("one", request(FIND, REFUND), {}, {}),
        ("one", json.dumps(request(FIND, REFUND)).encode(), {}, {}),
        ("one", request(REFUND), {"tool-removed": 1}, {}),
        ("one", request(), {"tool-removed": 2}, {}),
        ("one", request(REFUND, FIND), {"order-changed": 1}, {"order-changed": 1}),
        (
            "one",
            request(FIND, REFUND, tool("drop_db")),
            *[{"tool-added": 1, "rule-violated": 1}] * 2,
        ),
        ("one", request(FIND, tool("refund", "Other.")), *[{"description-changed": 1}] * 2),
        ("one", b"{", *[{"invalid-observation": 1}] * 2),
        ("two", request(FIND, SEND), {}, {}),
        ("two", request(FIND, REFUND), {}, {}),
        ("two", request(SEND), {"tool-removed": 1}, {}),
        ("two", request(FIND, SEND, REFUND), *[{"toolset-changed": 1}] * 2),
        ("prompted", request(FIND), {}, {}),
        ("prompted", request(FIND, prompt="Other."), *[{"instructions-changed": 1}] * 2),
        ("prompted", request(FIND, prompt=None), *[{"instructions-changed": 1}] * 2),
        ("one", {"model": "m", "messages": []}, {"tool-removed": 2}, {}),
        (
            "one",
            request(FIND, REFUND)
            | {"messages": [{"image": b"PNG"}], "top_p": type("Omit", (), {})()},
            {},
            {},
        ),
        ("one", request() | {"tools": iter([FIND])}, *[{"invalid-observation": 1}] * 2),
        ("absent", request(FIND), *[{"unexpected-surface": 1}] * 2),
    ],
)
def test_a_request_against_a_locked_surface(lock, surface, body, whole, partial):
    results = [lock.check(surface, body), lock.check(surface, body, partial=True)]
    assert [result.categories for result in results] == [whole, partial]
    assert (
        [result.conformant for result in results]
        == [bool(result) for result in results]
        == [not whole, not partial]
    )


def test_a_result_is_safe_to_log(lock):
    lock.check("one", request(FIND, REFUND)).raise_for_drift()
    result = lock.check("one", request(FIND, REFUND, tool("marker", "Marker.")))
    with pytest.raises(DriftError, match="tool-added 1") as caught:
        result.raise_for_drift()
    assert "arker" not in f"{result} {result!r} {vars(result)} {caught.value} {lock!r}"
    with pytest.raises(SurfaceError) as fault:
        lock.check("one", request(tool("drop_db"))).raise_for_drift()
    assert not isinstance(fault.value, DriftError)


def test_threads_share_a_lock(lock):
    bodies = [request(FIND, REFUND), request(FIND)] * 100
    with ThreadPoolExecutor(8) as pool:
        assert (
            list(pool.map(lambda body: lock.check("one", body).conformant, bodies))
            == [True, False] * 100
        )


@pytest.mark.heavy
def test_it_needs_no_pytest_and_opens_no_file_after_loading(project):
    project.lock(a=request(FIND))
    program = f"""
import sys, pytest_tool_surface
lock = pytest_tool_surface.load_lock("agent.surface.json")
opened = []
sys.addaudithook(lambda event, arguments: event == "open" and opened.append(arguments[0]))
print(lock.check("a", {request(FIND)}).conformant, lock.check("a", {request(SEND)}).conformant,
    opened, "pytest" in sys.modules)
"""
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True).strip()
        == "True False [] False"
    )


def test_a_missing_lock_file(tmp_path):
    with pytest.raises(InvalidInputError, match="does not exist"):
        load_lock(tmp_path / "agent.surface.json")


def test_a_plan_is_not_a_lock_file():
    with pytest.raises(InvalidInputError, match=r"load its lock file, agent\.surface\.json"):
        load_lock("agent.surface.yaml")


def test_each_of_several_system_prompts_is_normalized_and_checked_alone(project):
    project.show(a=[request(FIND, prompt="1 A\n    x"), request(SEND, prompt="2 B")])
    project.plan(
        {"a": {"source": {"file": "a.json", "include": ["systemPrompt"]}}},
        normalize={"dedent": True, "replace": {r"\d": "N"}},
        approvedText="text",
    )
    project.approve()
    project.show(a=[request(FIND, prompt="9 A\nx"), request(SEND, prompt="2 B")])
    project.run().assert_outcomes(passed=1)
    lock = load_lock(project.manifest)
    assert [
        lock.check("a", request(SEND, prompt=text)).conformant for text in ("5 B", "5 C", None)
    ] == [True, False, False]


@pytest.mark.parametrize(
    ("body", "options", "surface", "categories"),
    [
        (request(FIND, SEND), {}, "two", {}),
        (json.dumps(request(FIND)), {}, "prompted", {}),
        (request(FIND, SEND, tool("new")), {}, "two", {"tool-added": 1}),
        (request(FIND, tool("send", "Other.")), {}, "two", {"description-changed": 1}),
        (request(SEND, tool("x"), tool("y")), {}, "two", {"tool-added": 2, "tool-removed": 1}),
        (request(FIND, prompt="Other."), {}, "prompted", {"instructions-changed": 1}),
        (request(FIND, prompt="Other."), {"partial": True}, "one", {}),
        (request(SEND), {"partial": True}, "two", {}),
        (request(FIND, SEND), {"surfaces": ["prompted"]}, "prompted", {"tool-added": 1}),
        (request(FIND, REFUND), {"surfaces": "two"}, "two", {}),
        (request(FIND, SEND), {"surfaces": ["two", "absent"]}, "absent", {"unexpected-surface": 1}),
        (request(FIND, SEND), {"surfaces": []}, None, {"unexpected-surface": 1}),
        (request(prompt="Other."), {}, None, {}),
        ({"model": "m", "input": "Embed this."}, {}, None, {}),
        ({"model": "m", "prompt": {"id": "stored"}}, {}, None, {"source-failed": 1}),
        ({"model": "@preset/mine", "messages": []}, {}, None, {"source-failed": 1}),
        (b"{", {}, None, {"invalid-observation": 1}),
    ],
)
def test_a_request_finds_its_surface_or_the_nearest(lock, body, options, surface, categories):
    result = lock.match(body, **options)
    assert (result.surface_id, result.categories) == (surface, categories)


def test_surfaces_with_the_same_names_are_told_apart_by_their_definitions(project):
    other = tool("find", "Other.")
    project.lock(a=request(FIND, SEND), b=request(other, SEND))
    lock = load_lock(project.manifest)
    assert lock.match(request(other, SEND)).conformant
    result = lock.match(request(other, tool("send", "Changed.")))
    assert (result.surface_id, result.categories) == ("b", {"description-changed": 1})


@pytest.fixture(params=[httpx2.Client, httpx2.AsyncClient])
def post(request, lock):
    """Sends one request from an attached client. Gives the response, and what the provider got."""

    def post(attaching, **content):
        received = []
        transport = httpx2.MockTransport(lambda sent: received.append(sent) or httpx2.Response(200))
        client = lock.attach(request.param(transport=transport), **attaching)
        response = client.post("http://127.0.0.1/v1/messages", **content)
        if not isinstance(response, httpx2.Response):
            response = anyio.run(lambda: response)
        return response, [sent.content for sent in received]

    return post


def test_an_attached_client_sends_what_conforms_unchanged(post, caplog):
    body = json.dumps(request(FIND, SEND), indent=3).encode()
    assert post({"block": True}, content=body)[1] == [body]
    assert post({"block": True})[1] == [b""]
    assert post({"block": True}, files={"file": b"\xff"})[0].status_code == 200
    assert caplog.text == ""


@pytest.mark.parametrize("block", [False, True])
def test_an_attached_client_reports_drift_and_may_block_it(post, caplog, block):
    def on_drift(result):
        results.append(result)
        raise ValueError("The application's own fault.")

    results = []
    body = request(FIND, SEND, tool("marker", "Marker."))
    response, received = post({"block": block, "on_drift": on_drift}, json=body)
    assert (response.status_code, len(received)) == ((400, 0) if block else (200, 1))
    assert [(result.surface_id, result.categories) for result in results] == [
        ("two", {"tool-added": 1})
    ]
    assert "tool-added 1" in caplog.text and "on_drift raised ValueError" in caplog.text
    assert "arker" not in caplog.text + response.text


@pytest.mark.parametrize(
    "content",
    [
        {"content": b"\x1f\x8b"},
        {"json": {"requests": [{"params": request(tool("new"))}]}},
        {"json": request(FIND, SEND)},
    ],
    ids=["unreadable", "batch", "another role"],
)
def test_an_attached_client_blocks_what_its_surfaces_do_not_approve(post, content):
    response, received = post({"block": True, "surfaces": ["one"]}, **content)
    assert (response.json()["error"]["code"], received) == ("tool_surface_blocked", [])


def test_a_mistake_in_attaching_is_reported_at_once(lock):
    async def on_drift(result):
        pass

    for client, options, problem in (
        (object(), {}, "takes an httpx or httpx2 client"),
        (httpx2.MockTransport(print), {}, "takes an httpx or httpx2 client"),
        (object(), {"surfaces": ["absent"]}, "the locked surfaces are: "),
        (object(), {"on_drift": on_drift}, "never awaited"),
    ):
        with pytest.raises(InvalidInputError, match=problem):
            lock.attach(client, **options)
