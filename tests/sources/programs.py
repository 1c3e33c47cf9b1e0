"""Small servers and agents on the standard library alone, so that they start in milliseconds."""

import sys
import time
from pathlib import Path
from textwrap import dedent

import pytest

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.sources import mcp
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.registry import SOURCE_TYPES

MARKER = "zebra7marker"

_SERVER = """\
import json, os, sys, time

def tool(name, **fields):
    return {"name": name, "inputSchema": {"type": "object"}, **fields}

def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

def send_text(result):
    head = b'{"jsonrpc": "2.0", "id": %%d, "result": ' %% request["id"]
    sys.stdout.buffer.write(head + result + b"}\\n")
    sys.stdout.flush()

def page(cursor):
    return {"tools": [tool("a")]}

def unknown():
    send(id=request["id"], error={"code": -32601, "message": "unknown"})

def initialize():
    send(id=request["id"], result=hello)

def notified():
    pass

hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
         "serverInfo": {"name": "s", "version": "1"}}
%s
for line in sys.stdin:
    request = json.loads(line)
    if request.get("method") == "initialize":
        client = request["params"]
        initialize()
    elif request.get("method") == "tools/list":
        if (result := page(request.get("params", {}).get("cursor"))) is not None:
            send(id=request["id"], result=result)
    elif "method" in request and "id" in request:
        unknown()
    elif "method" in request:
        notified()
open("said-goodbye", "w").close()
"""

_AGENT = """\
import json, os, socket, sys, time

URL = os.environ["ANTHROPIC_BASE_URL"]

def tool(name, **fields):
    return {"name": name, "input_schema": {"type": "object"}, **fields}

def send(data):
    connection = socket.create_connection(("127.0.0.1", int(URL.rpartition(":")[2])))
    connection.sendall(data)
    return connection

def begin(body, path="/v1/messages", headers=""):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\\r\\nContent-Length: {len(content)}\\r\\n{headers}\\r\\n"
    return send(head.encode() + content)

def post(*args, **options):
    return begin(*args, **options).makefile("rb").read()

def ask(*names):
    return post({"tools": [tool(name) for name in names]})

%s
"""

# Children that would outlast any test: one in our group, and one in its own, as MCP clients do.
SPAWN = """
import subprocess
children = [
    subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(60)"],
                     start_new_session=apart)
    for apart in (False, True)
]
with open("pids.new", "w") as file:
    print(os.getpid(), *[child.pid for child in children], file=file)
os.rename("pids.new", "pids")
"""

needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def write_server(folder, *parts):
    """A stdio MCP server; `parts` may redefine any of its functions, and `hello`."""
    return _write(folder / "server.py", _SERVER, parts)


def write_agent(folder, *parts):
    return _write(folder / "agent.py", _AGENT, parts)


def _write(path, template, parts):
    path.write_text(template % "\n".join(map(dedent, parts)), encoding="utf-8")
    return ["python", "-S", path.name]


def observe_mcp(target, folder=Path(), approving=False, **options):
    source = Source(SOURCE_TYPES["mcp"], target, {"timeout": 30, **options})
    [observation] = mcp.observe(
        source, Context(folder, wait_for_changes=approving, is_review=approving)
    )
    return observation


def names(observation):
    return [tool["name"] for tool in observation.tools]


def fault_of(observe, *args, **options):
    with pytest.raises(SourceError) as caught:
        observe(*args, **options)
    assert MARKER not in repr(caught.value)
    assert caught.value.__context__ is None
    return caught.value


def survivors(pids):
    """Those of `pids` that are still running after a short wait."""
    deadline = time.monotonic() + 5
    while (running := [pid for pid in pids if _is_running(pid)]) and time.monotonic() < deadline:
        time.sleep(0.01)
    return running


def spawned(folder):
    return (folder / "pids").read_text().split()


def _is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
