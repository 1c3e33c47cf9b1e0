"""The FastAPI service of docs/guides/agents.md, locked through its test client."""

import subprocess

import pytest

from tests.heavy.environments import CHECKOUT, environment
from tests.pages import fences
from tests.sources.web import scripted_server

PACKAGES = ("-e", str(CHECKOUT), "fastapi", "openai", "pytest-socket", "pytest-recording")
FILES = ("service.py", "conftest.py", "service.surface.yaml")
CHECK = """\
    lock.check("service", request).raise_for_drift()
    return client"""
PRODUCTION = """
import pytest, service
from fastapi.testclient import TestClient
from pytest_tool_surface import DriftError

def test_the_service_checks_its_own_requests(stand_in_model):
    client = TestClient(service.app)
    assert client.post("/ask?question=Hi").json() == "OK"
    service.TOOLS.append({"type": "function", "name": "wipe_database"})
    with pytest.raises(DriftError, match="tool-added"):
        client.post("/ask?question=Hi")
    assert len(stand_in_model.requests) == 1
"""


@pytest.fixture
def run(tmp_path):
    for _, text in fences("docs/guides/agents.md"):
        if (name := text.partition("\n")[0].removeprefix("# ")) in FILES:
            (tmp_path / name).write_text(text)
    command = [environment(*PACKAGES) / "python", "-B", "-m", "pytest"]

    def run_pytest(*arguments, status=0):
        done = subprocess.run([*command, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    return run_pytest


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_it_is_locked_in_under_ten_lines_and_checks_itself_against_that_lock(
    run, tmp_path, monkeypatch
):
    lines = "".join((tmp_path / name).read_text() for name in FILES[1:]).splitlines()
    assert len([line for line in lines if line and not line.startswith("#")]) < 10
    run("--surface-approve")
    service = tmp_path / "service.py"
    edit(service, "find_order", "find_orders")
    assert "surface drift" in run(status=1)
    edit(service, "find_orders", "find_order")
    load = (
        "import pytest_tool_surface\nlock = pytest_tool_surface.load_lock('service.surface.json')"
    )
    edit(service, "TOOLS = ", f"{load}\nTOOLS = ")
    edit(service, "    return client", CHECK)
    (tmp_path / "test_production.py").write_text(PRODUCTION)
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    with scripted_server() as provider:
        # The test module imports the service, so its client has this URL before the fixture runs.
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{provider.server_port}/v1")
        assert "2 passed" in run()
    assert provider.seen == []


def test_it_works_where_the_network_is_blocked(run, tmp_path):
    # The event loop behind a test client needs a Unix socket.
    no_sockets = ("--disable-socket", "--allow-unix-socket")
    run("--surface-approve", *no_sockets)
    (tmp_path / "test_service.py").write_text(
        "import pytest\n"
        "@pytest.mark.vcr\n"
        "def test_with_a_cassette(service_requests):\n"
        "    assert len(service_requests.requests) == 1\n"
        "def test_without_one(service_requests):\n"
        "    assert len(service_requests.requests) == 1\n"
    )
    assert "3 passed" in run(*no_sockets)
    assert "3 passed" in run("--block-network")
