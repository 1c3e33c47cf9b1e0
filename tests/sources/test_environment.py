"""Which variables a plan's program inherits."""

import pytest

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.sources.environment import note_held_back, source_environment

CREDENTIAL_NAMES = [
    "WATSONX_APIKEY",
    "DATABRICKS_TOKEN",
    "SNOWFLAKE_JWT",
    "HEROKU_INFERENCE_KEY",
    "AZURE_PASSWORD",
    "PGPASSWORD",
    "GIGACHAT_CREDENTIALS",
    "OPENAI_API_KEY",
    "OPENAI_API_KEY_2",
    "OPENAI_API_KEY_STAGING",
    "DEPLOY_TOKEN",
    "AWS_ACCESS_KEY_ID",
    "AWS_BEARER_TOKEN_BEDROCK",
    "GITHUB_PAT",
    "MYSQL_PWD",
    "DB_PASS",
    "SSH_AUTH_SOCK",
    "AZURE_FEDERATED_TOKEN_FILE",
    "SLACK_WEBHOOK_URL",
    "npm_config__authToken",
    "DOCKER_AUTH_CONFIG",
]
CREDENTIAL_VALUES = [
    "postgres://shop:" + "hunter2@db/shop",
    "https://" + "0a1b2c3d" * 4 + "@errors.example.com/7",
    "https://search.example.com/mcp?api_key=" + "abcd1234",
    "Server=db;User=shop;Password=" + "hunter2",
    '{"client_secret": ' + '"abcd1234"}',
    "ghp_" + "a1B2" * 9,
]
ORDINARY = {
    "PWD": "/home/ann/sk-2024a1b2c3d4e5f6",
    "SSL_CERT_FILE": "/etc/ssl/company.pem",
    "PIP_INDEX_URL": "https://packages.example.com:8443/simple",
    "UV_KEYRING_PROVIDER": "subprocess",
    "REPOSITORY": "ssh://git@example.com/shop.git",
    "HTTPS_PROXY": "http://proxy.example.com:3128",
    "TOKENIZERS_PARALLELISM": "false",
    "TIKTOKEN_CACHE_DIR": "cache",
    "MAX_TOKENS": "4096",
    "TOKEN_LIMIT": "4096",
    "REQUIRE_AUTH": "true",
    "AUTH_MODE": "oauth",
    "GIT_AUTHOR_NAME": "Ann",
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "safe.directory",
    "GIT_CONFIG_VALUE_0": "*",
}


@pytest.mark.parametrize(
    ("name", "value"),
    [(name, "made-up") for name in CREDENTIAL_NAMES]
    + [("SETTING", value) for value in CREDENTIAL_VALUES],
)
def test_a_credential_is_passed_only_if_the_plan_names_it(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    env, held_back = source_environment({})
    assert name not in env
    assert name.upper() in map(str.upper, held_back)  # Windows stores names in upper case.
    env, held_back = source_environment({name: value})
    assert value in (env.get(name), env.get(name.upper()))
    assert name not in held_back


def test_ordinary_variables_are_passed(monkeypatch):
    for name, value in ORDINARY.items():
        monkeypatch.setenv(name, value)
    env, _ = source_environment({})
    assert {name: env.get(name) for name in ORDINARY} == ORDINARY


def test_a_copy_of_a_credential_is_held_back_too(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "made-up-and-long-enough")
    monkeypatch.setenv("DEPLOY_FLAGS", "--as made-up-and-long-enough")
    assert "DEPLOY_FLAGS" not in source_environment({})[0]


def test_gits_settings_are_held_back_together(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{CREDENTIAL_VALUES[0]}.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "db:")
    assert [name for name in source_environment({})[0] if name.startswith("GIT_CONFIG_")] == []


def test_a_failure_says_how_to_pass_a_variable_and_names_them_only_in_the_explanation():
    error = SourceError("it failed", output="its output\n")
    noted = note_held_back(error, ["DEPLOY_TOKEN"])
    assert 'env: {NAME: "${NAME}"}' in noted.message
    assert "DEPLOY_TOKEN" not in noted.message
    assert noted.output == "its output\nHeld back from the environment: DEPLOY_TOKEN\n"
    assert note_held_back(error, []) is error
