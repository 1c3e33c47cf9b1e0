"""The `stand_in_model` fixture, in ordinary tests and as a surface's source."""

import asyncio
import json
import os
import urllib.request

import httpx2
import pytest

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.sources.context import Context
from tests.builders import source
from tests.sources.plans import approve, assert_fails, write_plan
from tests.sources.web import scripted_server

BODY = {"model": "m", "tools": [{"name": "find", "input_schema": {"type": "object"}}]}
CONFTEST = """
import os, httpx2, pytest

def ask(*names, **body):
    body["tools"] = [{"name": name, "input_schema": {"type": "object"}} for name in names]
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    return httpx2.post(url, json=body).json()["content"][0]

@pytest.fixture
def service(stand_in_model):
    %s
    return stand_in_model
"""


def test_any_client_is_redirected_by_its_variables(stand_in_model):
    assert os.environ["OPENAI_API_KEY"] == "stand-in-key"
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urllib.request.build_opener().open(url, json.dumps(BODY).encode()) as response:
        assert json.load(response)["choices"][0]["message"]["content"] == "OK"
    assert url.startswith(stand_in_model.url)
    assert stand_in_model.requests == [BODY]


def test_an_httpx_client_with_its_own_url_is_redirected_for_model_requests_only(stand_in_model):
    async def post(url):
        async with httpx2.AsyncClient() as client:
            return await client.post(url, json=BODY)

    with scripted_server() as other:
        url = f"http://127.0.0.1:{other.server_port}/v1/messages"
        for response in (httpx2.post(url, json=BODY), asyncio.run(post(url))):
            assert response.json()["content"][0]["text"] == "OK"
        assert other.seen == []
        httpx2.post(url, json={"method": "notifications/x"})
    assert (len(other.seen), len(stand_in_model.requests)) == (1, 2)


def test_a_malformed_step_is_refused(stand_in_model):
    with pytest.raises(ValueError, match="write each as"):
        stand_in_model.via({"cal": "find"})


@pytest.mark.heavy
def test_the_process_is_left_as_it_was_and_other_suites_load_nothing(pytester):
    pytester.makepyfile("""
        import os, sys, threading, httpx2

        def state():
            variables = {**os.environ, "PYTEST_CURRENT_TEST": ""}
            return variables, httpx2.HTTPTransport.handle_request, threading.active_count()

        BEFORE = state()

        def test_before():
            assert not [name for name in sys.modules if "standin" in name or "stand_in" in name]

        def test_during(stand_in_model):
            assert state() != BEFORE

        def test_after():
            assert state() == BEFORE
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=3)


@pytest.mark.heavy
def test_the_requests_are_the_observation(pytester):
    write_plan(pytester, fixture="service", include=["systemPrompt"])
    pytester.makeconftest(CONFTEST % "ask('find', system='Be brief.')")
    approve(pytester)
    pytester.runpytest().assert_outcomes(passed=1)
    pytester.makeconftest(CONFTEST % "ask('find', 'refund', system='Be generous.')")
    assert_fails(pytester.runpytest(), "tool-added 1", "instructions-changed")


@pytest.mark.heavy
@pytest.mark.parametrize("arguments", [(), ("-n1",)])
def test_an_application_that_caches_its_settings_keeps_the_suites_own(pytester, arguments):
    write_plan(pytester, fixture="service")
    pytester.makepyfile(
        app="import functools, os\n"
        "settings = functools.cache(lambda: os.environ.get('ANTHROPIC_BASE_URL'))",
        test_app="import app\n"
        "def test_url(monkeypatch):\n"
        "    monkeypatch.setenv('ANTHROPIC_BASE_URL', 'own')\n"
        "    assert app.settings() == 'own'",
    )
    pytester.makeconftest(CONFTEST % "import app; app.settings(); ask('find')")
    pytester.runpytest("--surface-approve", "-m", "tool_surface").assert_outcomes(passed=1)
    pytester.runpytest(*arguments).assert_outcomes(passed=2)


@pytest.mark.heavy
def test_via_locks_the_requests_after_the_last_step(pytester):
    write_plan(pytester, fixture="service")
    steps = "stand_in_model.via('handoff'); assert ask('handoff')['name'] == 'handoff'"
    pytester.makeconftest(CONFTEST % f"{steps}; ask('refund'); ask('later'); ask('handoff')")
    approve(pytester)
    pytester.makeconftest(CONFTEST % "ask('later'); ask('refund')")
    pytester.runpytest().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("steps", "bodies", "cause"),
    [
        ((), [], "received no request"),
        ((), [{"tools": []}], "none of the 1 requests"),
        ((), [BODY, BODY | {"previous_response_id": "resp_1"}], "an earlier conversation"),
        ((), [BODY | {"model": "@preset/staff"}], "allowPresets"),
        (("handoff",), [BODY], "step 1 of via was never offered"),
    ],
)
def test_an_incomplete_observation_is_no_pass(stand_in_model, tmp_path, steps, bodies, cause):
    if steps:
        stand_in_model.via(*steps)
    for body in bodies:
        assert (
            stand_in_model.answer("POST", "/v1/messages", json.dumps(body).encode()).status == 200
        )
    with pytest.raises(SourceError, match=cause):
        stand_in_model.observe(source("fixture", "service"), Context(tmp_path))


@pytest.mark.heavy
def test_a_fault_of_the_stand_in_fails_the_surface(pytester):
    write_plan(pytester, fixture="service")
    pytester.makeconftest(CONFTEST % "pass")
    assert_fails(pytester.runpytest("--surface-approve"), "received no request")
