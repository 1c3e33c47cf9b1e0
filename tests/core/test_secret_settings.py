"""Every credential here is made up."""

import shlex

import pytest

from pytest_tool_surface.core.surface.secret_settings import credential_positions, mask_url

HEX = "9f8e7d6c" * 4


def positions(command, **environment):
    return list(credential_positions(shlex.split(command), environment))


@pytest.mark.parametrize(
    "arguments",
    [
        "--api-key hunter2",
        "--api-key=hunter2",
        "--db-password hunter2",
        "--token a1b2c3d4",
        "--key a1b2c3d4",
        f"-k {HEX}",
        HEX,
        "-e SHOP_API_KEY=hunter2",
        "--header 'X-API-Key: hunter2'",
        "--header 'Authorization:Bearer a1b2c3d4'",
        """--config '{"shopApiKey": "hunter2"}'""",
        "--api-key '${KEY:-hunter2}'",
        "--url=https://host/mcp?apiKey=hunter2",
        "'https://host/mcp?a=1&key=a1b2c3d4'",
        f"https://host/s/{HEX}/mcp",
        f"https://{HEX}@host/mcp",
        "postgres://ada:" + "hunter2@db/shop",
    ],
)
def test_a_credential_among_the_arguments(arguments):
    assert positions(f"server {arguments}") == [len(shlex.split(arguments))]


@pytest.mark.parametrize(
    "command",
    [
        "npx -y @modelcontextprotocol/server-filesystem@2025.8.21 /srv/data",
        "uvx awslabs.iam-mcp-server==1.0.12 --readonly",
        "python -m mcp_server_time --local-timezone=America/Los_Angeles",
        "docker run -e SHOP_API_KEY -e MODE=read-only registry/shop:1.2",
        f"docker run registry/shop@sha256:{HEX}{HEX}",
        f"uvx --from git+https://host/a/b@{HEX} server",
        f"server --project-id {HEX} --max-tokens 4096 --auth none --sort-key name",
        "python --no-auth server2.py --token-file token.txt --api-key --verbose",
        "server --api-key '${KEY}' --header 'Authorization: Bearer ${TOKEN}'",
        "server 'https://host/mcp?api_key=${KEY}' 'https://ada:${PASSWORD}@host'",
        "server --model claude-sonnet-4-5-20250929 --private-key ~/.ssh/id",
    ],
)
def test_ordinary_commands(command):
    assert positions(command) == []


def test_a_variable_that_the_shell_expanded():
    assert positions("server -x opensesame", SHOP_API_KEY="opensesame") == [2]
    assert positions("server -x opensesame", GREETING="opensesame") == []


@pytest.mark.parametrize(
    "url",
    [
        "https://host:8080/v1/mcp?toolsets=issues,repos&read_only=true#top",
        "https://ada@host/api/2025-06-18/my-long-server-name-for-testing/mcp",
        "https://runtime-1234567890abcdef1234.example.com/mcp",
    ],
)
def test_an_ordinary_url_is_unchanged(url):
    assert mask_url(url) == url
