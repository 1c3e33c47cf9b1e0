"""Each provider's real client against the stand-in."""

import json
from textwrap import dedent

import pytest

from pytest_tool_surface.core.errors import SourceError
from tests.heavy.agents import LITELLM
from tests.heavy.environments import environment
from tests.sources.commands import observe_command
from tests.sources.programs import MARKER, fault_of, names
from tests.sources.web import scripted_server

SCHEMA = {"type": "object", "properties": {"number": {"type": "string"}}}

# Each client defines `turn(name, stream)`, which offers one tool and returns the reply's text or
# its call. CONVERSATION checks both kinds of reply, streamed or not.
CONVERSATION = """
    for stream in (False, True):
        assert turn("unused", stream) == "OK"
        assert turn("wanted", stream) == ("wanted", {"number": "7"})
    turn("last", False)
"""
STEPS = [{"call": "wanted", "with": {"number": "7"}}] * 2

PREAMBLE = """
    import json
    messages = [{"role": "user", "content": "Hi"}]
    def chat(name, model="m"):
        tool = {"type": "function", "function": {"name": name, "parameters": SCHEMA}}
        return dict(model=model, messages=messages, tools=[tool])
    def flat(name):
        return dict(model="m", input="Hi",
            tools=[{"type": "function", **chat(name)["tools"][0]["function"]}])
    def outcome(message):
        if not message.tool_calls:
            return message.content
        call = message.tool_calls[0].function
        return call.name, json.loads(call.arguments)
"""
OPENAI = """
    import openai
    client = openai.OpenAI(_strict_response_validation=True, max_retries=0)
    assert list(client.models.list()) and client.models.retrieve("m").id == "m"
    assert client.responses.input_tokens.count(**flat("wanted")).input_tokens == 1
"""
CHAT = """
    def turn(name, stream):
        reply = client.chat.completions.create(**chat(name), stream=stream)
        return outcome(list(reply)[0].choices[0].delta if stream else reply.choices[0].message)
"""
RESPONSES = """
    def turn(name, stream):
        if stream:
            with client.responses.stream(**flat(name)) as events:
                reply = events.get_final_response()
        else:
            reply = client.responses.create(**flat(name))
        return reply.output_text or (reply.output[0].name, json.loads(reply.output[0].arguments))
"""
MESSAGES = """
    import anthropic
    client = anthropic.%s
    def turn(name, stream):
        tools = [{"name": name, "input_schema": SCHEMA}]
        request = dict(model="m", messages=messages, tools=tools, max_tokens=9)
        if stream:
            with client.messages.stream(**request) as events:
                [block] = events.get_final_message().content
        else:
            [block] = client.messages.create(**request).content
        return block.text if block.type == "text" else (block.name, block.input)
"""
ANTHROPIC_MODELS = """
    assert list(client.models.list()) and client.models.retrieve("m").id == "m"
"""
ANTHROPIC_COUNT = """
    assert client.messages.count_tokens(model="m", messages=messages).input_tokens == 1
"""
GEMINI = """
    from google import genai
    client = genai.Client(%s)
    assert client.models.count_tokens(model="m", contents="Hi").total_tokens == 1
    def turn(name, stream):
        tool = {"function_declarations": [{"name": name, "parameters_json_schema": SCHEMA}]}
        request = dict(model="m", contents="Hi", config={"tools": [tool]})
        if stream:
            [reply] = client.models.generate_content_stream(**request)
        else:
            reply = client.models.generate_content(**request)
        calls = reply.function_calls
        return (calls[0].name, calls[0].args) if calls else reply.text
"""
GEMINI_MODELS = """
    assert list(client.models.list()) and client.models.get(model="m").name == "models/m"
"""
INTERACTIONS = """
    from google import genai
    client = genai.Client()
    def turn(name, stream):
        reply = client.interactions.create(**flat(name), stream=stream)
        if stream:
            _, start, change, _, _ = reply
            delta = change.delta
            return delta.text if delta.type == "text" else (start.step.name,
                json.loads(delta.arguments))
        return reply.output_text or (reply.steps[0].name, reply.steps[0].arguments)
"""
BEDROCK = """
    import boto3
    client = boto3.client("bedrock-runtime")
    messages = [{"role": "user", "content": [{"text": "Hi"}]}]
    count = client.count_tokens(modelId="m", input={"converse": {"messages": messages}})
    assert count["inputTokens"] == 1
    def turn(name, stream):
        tools = [{"toolSpec": {"name": name, "inputSchema": {"json": SCHEMA}}}]
        request = dict(modelId="us.maker/m:0", messages=messages, toolConfig={"tools": tools})
        if not stream:
            [block] = client.converse(**request)["output"]["message"]["content"]
            return block.get("text") or (block["toolUse"]["name"], block["toolUse"]["input"])
        events = {k: v for e in client.converse_stream(**request)["stream"] for k, v in e.items()}
        delta = events["contentBlockDelta"]["delta"]
        if events["messageStop"]["stopReason"] == "end_turn":
            return delta["text"]
        name = events["contentBlockStart"]["start"]["toolUse"]["name"]
        return name, json.loads(delta["toolUse"]["input"])
"""
OLLAMA = """
    import ollama
    assert ollama.list().models and "tools" in ollama.show("m").capabilities
    def turn(name, stream):
        reply = ollama.chat(**chat(name), stream=stream)
        message = (list(reply)[0] if stream else reply).message
        call = message.tool_calls and message.tool_calls[0].function
        return (call.name, call.arguments) if call else message.content
"""
COHERE = """
    import cohere
    client = cohere.ClientV2()
    def turn(name, stream):
        if not stream:
            message = client.chat(**chat(name)).message
            return outcome(message) if message.tool_calls else message.content[0].text
        _, start, change, _, _ = client.chat_stream(**chat(name))
        if change.type == "content-delta":
            return change.delta.message.content.text
        name, arguments = (event.delta.message.tool_calls.function for event in (start, change))
        return name.name, json.loads(arguments.arguments)
"""
GROQ = """
    import groq
    client = groq.Groq(max_retries=0)
"""
VERTEX = "project='p', location='us-central1'"
OTHERS = ("ollama", "cohere", "groq")
CLIENT_PROGRAMS = {
    "chat": (OPENAI + CHAT, ()),
    "responses": (OPENAI + RESPONSES, ()),
    "messages": (MESSAGES % "Anthropic()" + ANTHROPIC_MODELS + ANTHROPIC_COUNT, ()),
    "messages-on-bedrock": (MESSAGES % "AnthropicBedrock()", ()),
    "messages-on-vertex": (
        MESSAGES % "AnthropicVertex(project_id='p', region='us-east5')" + ANTHROPIC_COUNT,
        (),
    ),
    "gemini": (GEMINI % "" + GEMINI_MODELS, ()),
    "vertex-with-key": (GEMINI % "vertexai=True", ()),
    "vertex-with-login": (GEMINI % f"vertexai=True, {VERTEX}", ()),
    "interactions": (INTERACTIONS, ()),
    "converse": (BEDROCK, ()),
    "ollama": (OLLAMA, OTHERS),
    "cohere": (COHERE, OTHERS),
    "groq": (GROQ + CHAT, OTHERS),
}


def observe(folder, program, packages=(), **options):
    python = str(environment(*packages) / "python") if packages else "python"
    text = f"SCHEMA, MARKER = {SCHEMA}, {MARKER!r}\n{dedent(program)}"
    return observe_command(folder, [python, "-c", text], timeout=300, **options)


def observe_or_explain(*arguments, **options):
    try:
        return observe(*arguments, **options)
    except SourceError as error:
        pytest.fail(f"{error}\n{error.output}")


@pytest.mark.parametrize(("client", "packages"), CLIENT_PROGRAMS.values(), ids=CLIENT_PROGRAMS)
def test_the_client_accepts_text_and_calls(tmp_path, monkeypatch, client, packages):
    # Each of these breaks or diverts a client that inherits it.
    monkeypatch.setenv("AWS_PROFILE", "production")
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1")
    seen = observe_or_explain(tmp_path, PREAMBLE + client + CONVERSATION, packages, via=STEPS)
    assert [(tool["name"], tool["inputSchema"]) for tool in seen.tools] == [("last", SCHEMA)]


def test_litellm_needs_no_settings(tmp_path):
    models = [
        "openai/gpt-4.1",
        "anthropic/claude-sonnet-4-5",
        "gemini/gemini-2.5-flash",
        "deepseek/deepseek-chat",
        "groq/llama-3.3-70b-versatile",
        "ollama_chat/llama3.1",
        "cohere_chat/v2/command-a-03-2025",
        "bedrock/converse/amazon.nova-pro-v1:0",
        "mistral/mistral-large-latest",
        "xai/grok-4",
        "openrouter/openai/gpt-4.1",
    ]
    program = f"""
    import litellm
    for number, model in enumerate({models}):
        reply = litellm.completion(**chat(f"tool{{number}}", model))
        assert reply.choices[0].message.content == "OK", model
    """
    keys = dict.fromkeys(["MISTRAL_API_KEY", "XAI_API_KEY", "OPENROUTER_API_KEY"], "any")
    seen = observe_or_explain(tmp_path, PREAMBLE + program, LITELLM, env=keys)
    assert names(seen) == [f"tool{number}" for number in range(len(models))]


@pytest.mark.parametrize(
    "call",
    [
        "import openai; openai.OpenAI(base_url=URL).responses.create(model='m', input='Hi')",
        "import requests; requests.post(URL)",
        "import boto3; boto3.client('bedrock-runtime', endpoint_url=URL).converse(modelId='m')",
    ],
    ids=["openai", "requests", "boto3"],
)
def test_a_second_model_on_loopback_is_caught(tmp_path, call):
    with scripted_server() as provider:
        program = f"URL = 'http://127.0.0.1:{provider.server_port}/v1'; {call}"
        assert "another host" in fault_of(observe, tmp_path, program).message
    assert provider.seen == []


OPENAI_ELSEWHERE = """
    import openai
    client = openai.OpenAI(max_retries=0)
    def function(name):
        return {"type": "function", "name": name, "parameters": SCHEMA}
    secret = {"domain": "example.com", "name": "KEY", "value": MARKER}
    policy = {"type": "allowlist", "allowed_domains": ["example.com"], "domain_secrets": [secret]}
    first = client.responses.create(model="m", input="Hi", tools=[
        function("deferred"),
        {"type": "shell", "environment": {"type": "container_auto", "network_policy": policy}},
        {"type": "code_interpreter", "container": {"type": "auto", "network_policy": policy}},
    ])
    client.beta.responses.create(
        model="m",
        previous_response_id=first.id,
        multi_agent={"enabled": True},
        tools=[function("deferred")],
        input=[
            {"type": "item_reference", "id": first.output[0].id},
            {"type": "tool_search_output", "tools": [function("deferred")]},
            {"type": "configuration_update", "tools": {"add": [{"definition": function("added")}]}},
            {"type": "mcp_list_tools", "id": "l", "server_label": "shop",
             "tools": [{"name": "listed", "input_schema": SCHEMA}]},
        ],
    )
"""
ANTHROPIC_ELSEWHERE = """
    import anthropic
    messages = anthropic.Anthropic(max_retries=0).beta.messages
    def tool(name):
        return {"name": name, "input_schema": SCHEMA}
    hello = {"role": "user", "content": "Hi"}
    request = dict(model="m", max_tokens=9)

    runner = messages.tool_runner(**request, messages=[hello], tools=[tool("declared")])
    runner.add_tools(tool("added"))
    runner.until_done()
    first = messages.create(**request, messages=[hello], thread={"type": "create"})
    listing = {"type": "mcp_tool_listing", "mcp_server_name": "shop", "tools": [tool("listed")]}
    messages.create(
        **request,
        messages=[{"role": "assistant", "content": [listing]}, hello],
        thread={"type": "continue", "previous_message_id": first.id},
        container={"skills": [{"type": "anthropic", "skill_id": "xlsx"}]},
    )
"""
GEMINI_ELSEWHERE = """
    from google import genai
    client, vertex = genai.Client(), genai.Client(vertexai=True)
    maps = {"google_maps": {"auth_config": {"api_key": MARKER}}}
    client.models.generate_content(model="m", contents="Hi", config={"tools": [maps]})
    auth = {
        "api_key_config": {"api_key_string": MARKER},
        "oauth_config": {"access_token": MARKER},
        "oidc_config": {"id_token": MARKER},
    }
    tools = [
        {"retrieval": {"external_api": {"auth_config": auth}}},
        {"exa_ai_search": {"api_key": MARKER}},
        {"parallel_ai_search": {"api_key": MARKER}},
    ]
    config = {"tools": tools, "labels": {"tools": "search"}}
    vertex.models.generate_content(model="m", contents="Hi", config=config)
"""


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        pytest.param(
            OPENAI_ELSEWHERE,
            "deferred <shell> <code_interpreter> added shop.listed <multi_agent>",
            id="openai",
        ),
        pytest.param(ANTHROPIC_ELSEWHERE, "declared added shop.listed <container>", id="anthropic"),
        pytest.param(
            GEMINI_ELSEWHERE,
            "<googleMaps> <retrieval> <exaAiSearch> <parallelAiSearch>",
            id="google-genai",
        ),
    ],
)
def test_tools_outside_the_list_are_seen_and_credentials_are_not(tmp_path, program, expected):
    seen = observe(tmp_path, program)
    assert (names(seen), seen.unstable) == (expected.split(), False)
    assert MARKER not in json.dumps(seen.tools)


def test_geminis_prompt_is_locked_where_it_holds_the_tools(tmp_path):
    program = """
        from google import genai
        client = genai.Client()
        tools = [{"function_declarations": [{"name": "run_code"}]}]
        config = {"tools": tools, "system_instruction": "find()"}
        client.models.generate_content(model="m", contents="Hi", config=config)
    """
    assert observe(tmp_path, program).instructions == "find()"


CLIENTS = {
    "openai": "import openai; client = openai.OpenAI()",
    "anthropic": "import anthropic; client = anthropic.Anthropic()",
    "gemini": "from google import genai; client = genai.Client()",
    "bedrock": "import boto3; client = boto3.client('bedrock-runtime')",
}
HELD = [
    ("openai", "responses.create(prompt={'id': MARKER})", "a stored prompt"),
    ("openai", "responses.create(previous_response_id=MARKER)", "an earlier conversation"),
    ("openai", "responses.create(conversation=MARKER)", "an earlier conversation"),
    ("openai", "responses.create(input=[{'id': MARKER}])", "an earlier conversation"),
    (
        "anthropic",
        "beta.messages.create(model='m', max_tokens=9, messages=[], "
        "thread={'type': 'continue', 'previous_message_id': MARKER})",
        "an earlier conversation",
    ),
    ("anthropic", "beta.sessions.create(agent=MARKER, environment_id='e')", "a hosted agent"),
    (
        "gemini",
        "models.generate_content(model='m', contents='Hi', config={'cached_content': MARKER})",
        "cached content",
    ),
    (
        "bedrock",
        "converse(modelId='arn:aws:bedrock:us-east-1:123456789012:prompt/ABCDEFGHIJ:1')",
        "a stored prompt",
    ),
]


@pytest.mark.parametrize(("client", "call", "what"), HELD)
def test_tools_that_the_provider_holds_are_no_pass(tmp_path, client, call, what):
    fault = fault_of(observe, tmp_path, f"{CLIENTS[client]}; client.{call}")
    assert f"refers to {what}" in fault.message
