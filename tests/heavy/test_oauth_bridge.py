"""A server that demands OAuth, locked through the bridge of docs/guides/host-servers.md."""

import base64
import json
from urllib.parse import parse_qs

import pytest

from tests.heavy.environments import npm_programs
from tests.sources.web import Handler, scripted_server

SECRET, TOKEN = "made-up-secret", "made-up-token"


@pytest.fixture
def crm(monkeypatch):
    """It is its own authorization server, and grants a token to one client."""
    tools = ["find_contact"]

    def answer(request, value, **options):
        request.send(json.dumps(value).encode(), **options)

    def metadata(request):
        origin = request.server.url.removesuffix("/mcp")
        if "oauth-protected-resource" in request.path:
            answer(request, {"resource": request.server.url, "authorization_servers": [origin]})
        elif "oauth-authorization-server" in request.path:
            endpoints = {
                f"{name}_endpoint": f"{origin}/{name}" for name in ("token", "authorization")
            }
            answer(request, {"issuer": origin, "response_types_supported": ["code"], **endpoints})
        else:
            request.send(b"", status=405)

    def post(request, serve=Handler.do_POST):
        given = request.headers.get("authorization", "")
        if given == f"Bearer {TOKEN}":
            return serve(request)
        form = parse_qs(request.rfile.read(int(request.headers["content-length"])).decode())
        basic = base64.b64encode(f"ci:{SECRET}".encode()).decode()
        if request.path == "/token" and (basic in given or form.get("client_secret") == [SECRET]):
            return answer(request, {"access_token": TOKEN, "token_type": "Bearer"})
        return answer(request, {"error": "invalid_client"}, status=401)

    def listing(request):
        listed = [{"name": name, "inputSchema": {"type": "object"}} for name in tools]
        request.send(request.result({"tools": listed}))

    monkeypatch.setattr(Handler, "do_POST", post)
    with scripted_server({"GET": metadata, "tools/list": listing}) as server:
        yield server.url, tools


def test_a_bridge_signs_in_with_client_credentials(project, crm, monkeypatch, tmp_path):
    url, tools = crm
    monkeypatch.setenv("CRM_SECRET", SECRET)
    monkeypatch.setenv("MCP_REMOTE_CONFIG_DIR", str(tmp_path))
    project.write(".mcp.json", {"mcpServers": {"crm": {"type": "http", "url": url, "oauth": {}}}})
    plan = {"discover": {"mcpConfig": ".mcp.json"}}
    project.write("agent.surface.yaml", plan)
    project.approve().stdout.fnmatch_lines(["*the host signs in to this server*"])

    bridge = str(npm_programs("mcp-remote@0.18.3") / "mcp-remote")
    client = '{"client_id": "ci", "client_secret": "$${CRM_SECRET}"}'
    command = [bridge, url, "--client-credentials", "--static-oauth-client-info", client]
    source = {"mcp": command, "env": {"CRM_SECRET": "${CRM_SECRET}"}}
    project.write("agent.surface.yaml", plan | {"surfaces": {"crm": {"source": source}}})
    project.approve().assert_outcomes(passed=1)
    tools.append("delete_contact")
    result = project.run()
    assert project.failures() == {"crm": "surface drift: tool-added 1"}
    assert SECRET not in result.stdout.str() + project.manifest.read_text()
