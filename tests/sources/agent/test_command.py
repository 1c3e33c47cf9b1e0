import json
import os
from pathlib import Path

import pytest

from tests.sources.commands import observe_command
from tests.sources.programs import (
    MARKER,
    SPAWN,
    fault_of,
    names,
    needs_proc,
    spawned,
    survivors,
    write_agent,
)
from tests.sources.web import scripted_server


@pytest.fixture
def observe(tmp_path):
    def run(*parts, args=(), **options):
        return observe_command(tmp_path, [*write_agent(tmp_path, *parts), *args], **options)

    return run


def test_the_tools_of_every_generation_request_are_observed(observe):
    seen = observe("""
        assert sys.stdin.read() == ""
        assert b"stand-in" in send(b"GET /v1/models HTTP/1.1\\r\\n\\r\\n").makefile("rb").read()
        assert b"input_tokens" in post({"tools": [tool("counted")]}, "/v1/messages/count_tokens")
        assert b" 404 " in post({"input": "text"}, "/v1/embeddings")
        ask(); ask("classify"); ask("b", "a"); ask("a")
    """)
    assert (names(seen), seen.unstable, seen.instructions) == (["classify", "b", "a"], False, None)


def test_two_lists_may_define_one_name_differently(observe):
    seen = observe("ask('a'); post({'tools': [tool('a', description='New.')]})")
    assert (names(seen), len(seen.toolsets), seen.unstable) == (["a", "a"], 2, False)


@pytest.mark.parametrize(
    ("prompts", "lists"),
    [(["Tier 1.", "Tier 2."], 2), (["At 9:59 for a1b2c3.", "At 10:00 for 4d5e6f."], 1)],
)
def test_a_list_is_locked_once_for_each_agent(observe, prompts, lists):
    seen = observe(f"for text in {prompts} * 2: post({{'system': text, 'tools': [tool('a')]}})")
    assert len(seen.toolsets or [seen.tools]) == lists


def test_a_retry_that_adds_a_system_message_is_from_the_same_agent(observe):
    seen = observe("""
        retry = [{"role": "assistant", "content": "OK"}, {"role": "system", "content": "Again."}]
        for messages in [], retry:
            post({"messages": messages, "tools": [tool("a")]})
    """)
    assert (names(seen), seen.toolsets) == (["a"], ())


def test_the_system_prompt_is_observed_on_request(observe):
    agent = "post({'system': 'Be brief.', 'tools': [tool('a')]})"
    assert observe(agent).instructions is None
    assert observe(agent, include=["systemPrompt"]).instructions == "Be brief."


def test_allow_empty_needs_a_request_but_no_tools(observe):
    assert observe("ask()", allow_empty=True).tools == ()
    assert observe("ask(); ask('later')", allow_empty=True, stopAfter=1).tools == ()
    assert "no request" in fault_of(observe, "pass", allow_empty=True).message
    assert "set stopAfter: 1" in fault_of(observe, "ask(); 1 / 0", allow_empty=True).message


def test_a_preset_fails_unless_the_plan_allows_it(observe):
    agent = "ask('a'); post({'model': '@preset/staff'})"
    assert "allowPresets" in fault_of(observe, agent).message
    assert names(observe(agent, allowPresets=True)) == ["a"]


def test_a_chunked_request_and_one_whose_reply_is_not_awaited(observe):
    seen = observe("""
        body = json.dumps({"tools": [tool("chunked")]}).encode()
        chunks = b"".join(b"%x\\r\\n%s\\r\\n" % (len(p), p) for p in (body[:9], body[9:], b""))
        head = b"POST /v1/messages HTTP/1.1\\r\\nTransfer-Encoding: chunked\\r\\n\\r\\n"
        assert b" 200 " in send(head + chunks).makefile("rb").read()
        begin({"tools": [tool("last")]})
        os._exit(0)
    """)
    assert names(seen) == ["chunked", "last"]


def test_the_declarations_of_code_presentation_are_the_instructions(observe):
    agent = """
        def show(block, folder):
            text = f"In {folder}.\\n## Writing code for run_code\\n```ts\\n{block}\\n}}\\n```\\n"
            post({"system": [{"type": "text", "text": text}], "tools": [tool("run_code")]})
    """
    seen = observe(agent, "show('read()', 'a'); show('read()\\nwrite()', 'b'); show('read()', 'c')")
    assert (seen.instructions, seen.unstable) == ("read()\nwrite()\n}\n", False)
    assert observe(agent, "show('read()', 'a'); show('read(all)', 'a')").unstable


@needs_proc
def test_stop_after_kills_the_program_before_it_has_any_reply(observe, tmp_path):
    agent = """
        ask(); ask("a")
        try:
            ask("b")
        finally:
            open("acted", "w")
    """
    assert names(observe(SPAWN, agent, stopAfter=2)) == ["a", "b"]
    assert survivors(spawned(tmp_path)) == []
    assert not (tmp_path / "acted").exists()


@pytest.mark.heavy
@needs_proc
def test_a_program_that_never_exits_is_ended_and_told_of_stop_after(observe, tmp_path):
    message = fault_of(observe, SPAWN, "ask('a'); time.sleep(60)", timeout=2).message
    assert "still running after 2 s" in message and "set stopAfter: 1" in message
    assert survivors(spawned(tmp_path)) == []


@needs_proc
def test_ctrl_c_ends_the_program(observe, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        observe(SPAWN, "ask('a'); os.kill(os.getppid(), 2); time.sleep(60)")
    assert survivors(spawned(tmp_path)) == []


def test_fewer_requests_than_stop_after_is_no_pass(observe):
    assert "stopAfter is 2" in fault_of(observe, "ask('a')", stopAfter=2).message


FAULTS = {
    "no request": ("pass", "sent the model no request"),
    "no tools": ("ask()", "0 of its 1 requests"),
    "crash": (f"ask('a'); raise KeyError('{MARKER}')", "exited with status 1"),
    "unknown API": (f"post({{}}, '/{MARKER}')", "1 went to APIs"),
    "tools to an unknown API": (
        f"ask('a'); post({{'tools': []}}, '/{MARKER}')",
        "sent tools to an API",
    ),
    "an added tool to an unknown API": (
        "ask('a'); post({'requests': [{'type': 'tool_definition'}]}, '/v1/messages/batches')",
        "sent tools to an API",
    ),
    "not JSON": (f"ask('a'); post(b'{MARKER}')", "is not JSON"),
    "not an object": ("ask('a'); post([])", "not a JSON object"),
    "repeated key": ("""ask('a'); post(b'{"tools": [], "tools": []}')""", "repeats a key"),
    "deep": ("ask('a'); post(b'[' * 99999)", "nested"),
    "nameless tool": (f"post({{'tools': [{{'description': '{MARKER}'}}]}})", "has no name"),
    "endless tools": ("for n in range(9): ask(*[f'{n}.{m}' for m in range(999)])", "4096 tools"),
    "compressed": ("ask('a'); post({}, headers='Content-Encoding: gzip\\r\\n')", "compressed"),
    "WebSocket": ("ask('a'); post({}, headers='Upgrade: websocket\\r\\n')", "WebSocket"),
    "huge": (
        "send(b'POST / HTTP/1.1\\r\\nContent-Length: 9999999999\\r\\n\\r\\n').recv(1)",
        "over 64 MiB",
    ),
    "cut short": (
        "ask('a'); send(b'POST /messages HTTP/1.1\\r\\nContent-Length: 9\\r\\n\\r\\n{}').close()",
        "cut short",
    ),
    "not HTTP": (f"ask('a'); send(b'{MARKER}\\r\\n').recv(1)", "speaks HTTP/1.1"),
}


@pytest.mark.parametrize(("agent", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_named_without_the_programs_words(observe, agent, cause, capfd):
    fault = fault_of(observe, f"print('{MARKER}')", agent)
    assert cause in fault.message
    assert MARKER in fault.output
    assert capfd.readouterr() == ("", "")


REACH = """
    import urllib.request
    ask("a")
    try:
        urllib.request.urlopen(sys.argv[1], b'{"method": "notifications/x"}')
    except OSError:
        pass
"""


@pytest.mark.parametrize("name", ["localhost", "127.0.0.1"])
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_reaching_for_another_host_fails_the_surface(observe, scheme, name, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with scripted_server() as other:
        host = f"{name}:{other.server_port}"
        fault = fault_of(observe, REACH, args=[f"{scheme}://{host}/"])
    assert "allowHosts" in fault.message and name not in fault.message
    assert (host in fault.output, other.seen) == (True, [])


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "127.0.0.1:{}"])
def test_an_allowed_host_is_reached(observe, host):
    with scripted_server() as other:
        url = f"http://{host.partition(':')[0]}:{other.server_port}/"
        seen = observe(REACH, args=[url], allowHosts=[host.format(other.server_port)])
    assert (names(seen), len(other.seen)) == (["a"], 1)


def test_a_client_may_reach_the_stand_in_through_the_proxy(observe):
    agent = """
        import http.client
        host = URL.removeprefix("http://")
        for name, target in [("tunneled", "/v1/messages"), ("proxied", URL + "/v1/messages")]:
            connection = http.client.HTTPConnection(host)
            if name == "tunneled":
                connection.set_tunnel(host)
            connection.request("POST", target, json.dumps({"tools": [tool(name)]}))
            assert connection.getresponse().status == 200
    """
    assert names(observe(agent)) == ["tunneled", "proxied"]


@pytest.mark.parametrize("host", ["*", "a,*", "https://a.example", "*.example", ""])
def test_allow_hosts_takes_hosts_only(observe, host):
    assert "entry 1 of allowHosts" in fault_of(observe, "ask('a')", allowHosts=[host]).message


@pytest.fixture
def environment(observe, tmp_path):
    def run(**options):
        observe(
            "json.dump({**os.environ, 'argv': sys.argv}, open('env', 'w')); ask('a')", **options
        )
        return json.loads((tmp_path / "env").read_text())

    return run


def test_no_real_key_or_proxy_reaches_the_program(environment, monkeypatch):
    inherited = """
        OPENAI_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_CUSTOM_HEADERS GEMINI_API_KEY HF_TOKEN
        AWS_SESSION_TOKEN AWS_BEARER_TOKEN_BEDROCK AWS_PROFILE GOOGLE_APPLICATION_CREDENTIALS
        CLAUDE_CODE_OAUTH_TOKEN AZURE_OPENAI_AD_TOKEN STAGING_OPENAI_KEY NEWCOMER_API_KEY
        ALL_PROXY all_proxy https_proxy OPENAI_API_BASE AZURE_OPENAI_ENDPOINT ANTHROPIC_API_BASE
        WATSONX_APIKEY DATABRICKS_TOKEN SNOWFLAKE_JWT HEROKU_INFERENCE_KEY AZURE_PASSWORD
        GIGACHAT_CREDENTIALS AZURE_CONFIG_DIR CLOUDSDK_CONFIG
    """
    for name in inherited.split():
        monkeypatch.setenv(name, f"{MARKER}-{name}")
    key = os.environ["OPENAI_API_KEY"]
    given = dict.fromkeys(["GROQ_API_KEY", "ANTHROPIC_API_KEY", "HTTP_PROXY"], MARKER)
    seen = environment(env={**given, "ALIAS": f"Bearer {key}"}, args=[f"--key={key}"])
    assert {name for name, value in seen.items() if MARKER in str(value)} == set()
    assert seen["NEWCOMER_API_KEY"] == "stand-in-key"
    assert not Path(seen["AZURE_CONFIG_DIR"]).exists()


def test_a_failure_says_that_credentials_were_held_back(observe, monkeypatch):
    monkeypatch.setenv("DATABRICKS_TOKEN", MARKER)
    monkeypatch.setenv("OPENAI_API_KEY", MARKER)  # The plan could not pass this one.
    agent = f"assert os.environ['DATABRICKS_TOKEN'] == '{MARKER}'; ask('a')"
    fault = fault_of(observe, agent)
    assert "held back" in fault.message and "DATABRICKS_TOKEN" not in fault.message
    listed = fault.output.splitlines()[-1]
    assert "DATABRICKS_TOKEN" in listed and "OPENAI_API_KEY" not in listed
    assert names(observe(agent, env={"DATABRICKS_TOKEN": MARKER})) == ["a"]


def test_the_plan_sets_what_the_program_needs(environment, monkeypatch):
    monkeypatch.delenv("DSH_HOME", raising=False)
    seen = environment(env={"SEARCH_API_KEY": "k", "LLM": "{standIn}/v1"}, args=["{standIn}/v1"])
    assert seen["SEARCH_API_KEY"] == "k"
    assert seen["LLM"] == seen["argv"][1] == seen["OPENAI_BASE_URL"]
    assert not Path(seen["DSH_HOME"]).exists()
    assert environment(env={"DSH_HOME": "deployment"})["DSH_HOME"] == "deployment"


def test_claude_code_is_told_to_show_its_tools_unless_the_plan_says_otherwise(observe, monkeypatch):
    monkeypatch.setenv("ENABLE_TOOL_SEARCH", "true")
    agent = "ask(os.environ['ENABLE_TOOL_SEARCH'])"
    assert names(observe(agent)) == ["false"]
    assert names(observe(agent, env={"ENABLE_TOOL_SEARCH": "auto"})) == ["auto"]


def test_a_variable_can_name_an_empty_folder(observe):
    agent = "assert os.listdir(os.environ['APP_HOME']) == []; ask('a')"
    assert names(observe(agent, env={"APP_HOME": "{tempDir}"})) == ["a"]


def test_a_note_says_that_headless_gemini_cli_leaves_tools_out(observe):
    agent = "post({{'system': 'You are a non-interactive CLI agent', 'tools': [tool({!r})]}})"
    assert "--approval-mode yolo" in observe(agent.format("read_file")).notes[0]
    assert observe(agent.format("run_shell_command")).notes == ()
