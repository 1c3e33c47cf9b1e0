"""`lock.attach` in the providers' real SDKs, and in an application of openai-agents."""

import asyncio
import inspect
import io
import subprocess
import sys
from pathlib import Path

import anthropic
import httpx2
import openai
import pytest
from google import genai

from pytest_tool_surface import load_lock
from tests.pages import fenced

SCHEMA = {"type": "object", "properties": {"number": {"type": "string"}}}
MESSAGES = [{"role": "user", "content": "Hi"}]


def flat(names):
    tools = [{"type": "function", "name": name, "parameters": SCHEMA} for name in names]
    return {"model": "m", "input": "Hi", "tools": tools}


def chat(attach, is_async, names, stream):
    client = openai_client(attach, is_async)
    tools = [{"type": "function", "function": {"name": n, "parameters": SCHEMA}} for n in names]
    return client.chat.completions.create(model="m", messages=MESSAGES, tools=tools, stream=stream)


def responses(attach, is_async, names, stream):
    return openai_client(attach, is_async).responses.create(**flat(names), stream=stream)


def openai_client(attach, is_async):
    if is_async:
        return openai.AsyncOpenAI(http_client=attach(openai.DefaultAsyncHttpxClient()))
    return openai.OpenAI(http_client=attach(openai.DefaultHttpxClient()))


def messages(attach, is_async, names, stream):
    if is_async:
        client = anthropic.AsyncAnthropic(http_client=attach(anthropic.DefaultAsyncHttpxClient()))
    else:
        client = anthropic.Anthropic(http_client=attach(anthropic.DefaultHttpxClient()))
    tools = [{"name": name, "input_schema": SCHEMA} for name in names]
    return client.messages.create(
        model="m", messages=MESSAGES, tools=tools, max_tokens=9, stream=stream
    )


_google_clients = []  # One that is collected closes its connections.


def google_client(attach, is_async, **options):
    clients = {
        "httpx_client": attach(httpx2.Client(**options)),
        "httpx_async_client": attach(httpx2.AsyncClient(**options)),
    }
    _google_clients.append(genai.Client(http_options={**clients, "retry_options": {"attempts": 3}}))
    return _google_clients[-1].aio if is_async else _google_clients[-1]


def gemini(attach, is_async, names, stream):
    models = google_client(attach, is_async).models
    declarations = [{"name": name, "parameters": SCHEMA} for name in names]
    generate = models.generate_content_stream if stream else models.generate_content
    return generate(
        model="m", contents="Hi", config={"tools": [{"function_declarations": declarations}]}
    )


def interactions(attach, is_async, names, stream):
    return google_client(attach, is_async).interactions.create(**flat(names), stream=stream)


def finish(reply, stream):
    async def awaited():
        result = await reply
        return [event async for event in result] if stream else result

    if inspect.isawaitable(reply):
        return asyncio.run(awaited())
    return list(reply) if stream else reply


@pytest.mark.parametrize("api", [chat, responses, messages, gemini, interactions])
def test_an_sdk_reports_drift_or_is_stopped_once_with_a_clear_error(api, project, stand_in_model):
    finish(api(lambda client: client, False, ["find"], False), False)
    project.lock(shop=stand_in_model.requests[0])
    lock = load_lock(project.manifest)

    def send(is_async, stream, names, block):
        def attach(client):
            return lock.attach(client, block=block, on_drift=drift.append)

        return finish(api(attach, is_async, names, stream), stream)

    for way in ((False, False), (False, True), (True, False), (True, True)):
        drift, before = [], len(stand_in_model.requests)
        assert send(*way, ["find"], True) and not drift
        assert send(*way, ["find", "wipe"], False)
        with pytest.raises(Exception, match=r"tool-surface blocked a request.*tool-added 1"):
            send(*way, ["find", "wipe"], True)
        assert [result.categories for result in drift] == [{"tool-added": 1}] * 2  # No retry.
        assert len(stand_in_model.requests) == before + 2


def test_what_is_not_a_request_to_a_model_is_sent(project, stand_in_model):
    project.lock(shop=flat(["find"]))
    lock, paths = load_lock(project.manifest), []

    def provider(request):
        paths.append(request.url.path)
        headers = {"x-goog-upload-url": str(request.url), "x-goog-upload-status": "final"}
        return httpx2.Response(200, json={"data": [], "file": {}}, headers=headers)

    transport = httpx2.MockTransport(provider)
    client = openai.OpenAI(http_client=lock.attach(httpx2.Client(transport=transport), block=True))
    client.models.list()
    client.files.create(file=b"\xff", purpose="user_data")
    client.vector_stores.create(name="manuals", description="Ours.")
    client.conversations.create()
    google = google_client(lambda http: lock.attach(http, block=True), False, transport=transport)
    google.files.upload(file=io.BytesIO(b"\xff"), config={"mime_type": "image/png"})
    assert len(paths) == 6


def test_an_application_with_a_handoff_runs_under_its_lock_and_one_added_tool_stops_it(
    project, stand_in_model
):
    (attaching,) = [
        text for text in fenced("docs/guides/production.md", "python") if "agents" in text
    ]
    application = (Path(__file__).parent / "agents/with_openai_agents.py").read_text()
    program = project.write("app.py", application)
    source = {"command": [sys.executable, "app.py"]}
    via = {**source, "via": ["transfer_to_billing"]}
    surfaces = {"triage": {"source": source}, "billing": {"source": via}}
    project.write("agent.surface.yaml", {"surfaces": surfaces})
    project.approve().assert_outcomes(passed=2)

    def run(text):
        program.write_text(attaching + text)
        stand_in_model.via("transfer_to_billing")
        before = len(stand_in_model.requests)
        done = subprocess.run(
            [sys.executable, program], capture_output=True, text=True, timeout=200
        )
        return done, len(stand_in_model.requests) - before

    done, sent = run(application)
    assert (done.returncode, done.stdout, sent) == (0, "OK\n", 2), done.stderr
    done, sent = run(application.replace("tools=[refund]", "tools=[refund, find_order]"))
    assert (done.returncode, sent) == (1, 1)
    error = done.stderr.splitlines()[-1]
    assert "BadRequestError" in error and "surface drift: tool-added 1;" in error
    assert "The nearest surface is billing." in error
