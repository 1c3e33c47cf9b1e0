"""Every credential here is made up, and assembled so that scanners leave this file alone."""

import base64

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.surface.secrets import (
    has_credential_shape,
    holds_secret,
    may_hold_secret,
    secret_paths,
)
from tests.builders import drift, tool

RANDOM = "x7Kq2" * 8
PREFIXES = (
    "sk- sk_ SK- sk-proj- sk_live_ rk_test_ ghp_ gho_ github_pat_ glpat- xoxb- hf_ npm_ gsk_ xai- "
    "AIza"
)
SHAPED = [
    *(prefix + RANDOM for prefix in PREFIXES.split()),
    *(f"{scheme}{RANDOM}" for scheme in ("Bearer ", "bearer\t", "BEARER\n ")),
    "Bearer " + "abcdefghijklmnopqrstuvwxyz",
    "ghp_" + "FAKE" * 4,
    "sk-" + "FAKE" * 3,
    *(f"https://host/mcp?a=1&{name}={RANDOM}" for name in ("api_key", "exaApiKey", "token")),
    "AKIA" + "Q7" * 8,
    "ASIA" + "Q7" * 8,
    "Basic " + base64.b64encode(b"ada:pw").decode(),
    f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
    "-----BEGIN RSA " + "PRIVATE KEY-----",
    "-----begin " + "private key-----",
    "postgres://ada:" + "s3cret@db/shop",
]
NAMES = [
    "password",
    "db_passwd",
    "dbpassword",
    "passphrase",
    "clientSecret",
    "apiKey",
    "X-API-Key",
    "private_key",
    "secret_key",
    "access_token",
    "token",
    "csrfToken",
    "auth",
    "Authorization",
    "cookie",
    "credential",
    "credentials",
]
ORDINARY = [
    *["ask_user_question", "ask_followup_question", "task_management_system", "disk_usage_percent"],
    *["risk_assessment_id", "sk-learn-compatible", "npm_install_package", "hf_model_search_v2"],
    "https://host/?api_key=YOUR_API_KEY_GOES_HERE&token=abc123&key=reports/2026/summary.pdf",
    "task-0123456789abcdef",
    "Uses bearer authentication",
    "Send Bearer authentication_token",
    "Bearer YOUR_ACCESS_TOKEN",
    "bearer OAuth2-compatible",
    "Bearer xxxxxxxxxxxxxxxx",
    "ghp_xxxxxxxxxxxxxxxxxxxx",
    "AKIA" + "Q7Q7Q7Q7Q" + "EXAMPLE",
    "sk-proj-your-key-goes-here",
    "Basic authentication or basic arithmetic",
    "postgres://user:password@host/db or https://u:${TOKEN}@host or https://host:80/@ada",
    "postgresql://[user[:password]@][host][:port] or scheme://user[:pass]@host",
    "http://localhost:3000?email=a@b.com or docker://node:20@sha256:abc",
    "https://x-access-token:TOKEN@host or db://user:yourpassword@h or db://postgres:postgres@h",
    "Bearer REPLACE_WITH_CREDENTIAL or ghp_YourTokenGoesHere",
    {
        "credentials": "credentials.json",
        "private_key": "~/.ssh/id_rsa",
        "api_key": "OPENAI_API_KEY",
    },
    {"require_password": "never", "is_secret": "false", "max_session_token": 4096},
    {"default": {"auth": "none"}},
    {"x-oauth": "optional"},
    {"default": {"password": ""}},
    {"examples": [{"cookie": "chocolate"}]},
    {"credentials": {"default": "same-origin"}},
    {"auth": {"default": "clientCredentials"}},
    {"properties": {"password": {"type": "string", "description": "Yours.", "minLength": 8}}},
    {"properties": {"password": {"default": None, "examples": ["<password>", "****"]}}},
    {"properties": {"api_key": {"default": "${API_KEY}"}, "is_secret": {"default": True}}},
    {"properties": {"token": {"default": "USDC"}, "max_token": {"default": 4096}}},
    {"properties": {"page_token": {"examples": [RANDOM]}}},
    {"dependentRequired": {"password": ["username"]}},
]


def is_refused(value):
    found = holds_secret(value)
    definition = tool(inputSchema={"x": value})
    assert drift([definition], [definition]) == ({"secret-material": 1} if found else {})
    return found


@pytest.mark.parametrize("text", SHAPED)
def test_a_credential_is_found_wherever_it_stands(text):
    for value in (text, f"Use {text}.", f"a\n{text}", f"a\x1f{text}", [text], {text: 1}):
        assert is_refused(value)


@pytest.mark.parametrize("name", NAMES)
def test_a_value_under_a_credentials_name(name):
    value = "FAKE-hunter2"
    for member in (value, [value], {"default": value}, {"anyOf": [{"examples": [value]}]}):
        assert is_refused({"properties": {name: member}})


def test_any_password_counts():
    assert is_refused({"password": ["word"]}) and is_refused({"password": {"const": 1000}})


@pytest.mark.parametrize("value", ORDINARY, ids=str)
def test_ordinary_text_is_accepted(value):
    assert not is_refused(value)


@pytest.mark.parametrize(
    "unit", ["_", "a_", "a1_", "-Abc", "Abc", "x", " ", "://a:", "eyJ-", "sk-"]
)
def test_repetitive_text_is_searched_to_its_end(unit):
    """With an ambiguous pattern, this would not finish."""
    for text in (unit * 45 + "1!", unit * 20_000 + "1!"):
        value = [f"ghp_{text}", f"Bearer {text}", {"password": text, "auth": text}, SHAPED[0]]
        assert list(secret_paths(value))[-1] == (3,)


def test_a_path_stops_short_of_a_key_that_is_a_credential():
    value = {"a": [0, {SHAPED[0]: {"password": "x"}}], "b": {"password": "x"}, "c": SHAPED[0]}
    assert list(secret_paths(value)) == [("a", 1), ("b", "password"), ("c",)]


@given(st.text(max_size=2), st.sampled_from(SHAPED + NAMES), st.text(max_size=2))
@example("", "password", "\n")
def test_the_quick_search_misses_nothing(before, text, after):
    for value in (before + text + after, {before + text + after: RANDOM}):
        assert may_hold_secret(canonical(value)) or not holds_secret(value)
    assert holds_secret(before + text + after) == has_credential_shape(before + text + after)
