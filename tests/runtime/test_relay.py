"""The guard as a process: its streams, its exit status, and the processes that it starts."""

import signal
import sys
from pathlib import Path

import pytest

from pytest_tool_surface.core.limits import MAX_BYTES
from tests.builders import tool
from tests.runtime.support import Shop, hosting
from tests.waiting import eventually

# It and its child take no notice of the end of their input, or of SIGTERM.
STUBBORN = """
import json, os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if child := os.fork():
    print(json.dumps({"pids": [os.getpid(), child]}), flush=True)
time.sleep(100)
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path)
    shop.approve([tool()])
    shop.serve([tool()], logged=False)
    return shop


def python(program, *arguments):
    return [sys.executable, "-c", program, *arguments]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.heavy
@on_linux
@pytest.mark.parametrize("ending", [None, "SIGTERM", "SIGKILL"])
def test_it_ends_with_its_host_and_leaves_no_child(shop, ending):
    with hosting(shop.guarded(server=python(STUBBORN))) as host:
        pids = host.read()["pids"]
        assert all(map(is_running, pids))
        if ending:
            host.process.send_signal(getattr(signal, ending))
            host.process.wait()
    assert host.process.returncode == (-9 if ending == "SIGKILL" else 0)
    eventually(lambda: not any(map(is_running, pids)))


@pytest.mark.heavy
@on_linux
def test_it_ends_when_its_host_dies_although_the_pipe_stays_open(shop):
    launcher = python("import subprocess, sys; subprocess.run(sys.argv[1:])")
    server = python(
        "import os, time; print('{\"pid\": %d}' % os.getpid(), flush=True); time.sleep(100)"
    )
    with hosting([*launcher, *shop.guarded(server=server)]) as host:
        pid = host.read()["pid"]
        host.process.kill()
        eventually(lambda: not is_running(pid))


def test_the_server_gets_its_arguments_and_gives_its_status_and_output(shop):
    program = "import sys; print('banner'); sys.stderr.write(f'{sys.argv[1:]}\\n'); sys.exit(7)"
    with hosting(shop.guarded(server=python(program, "--warn", "--", "a b"))) as host:
        assert host.process.wait() == 7
    assert host.output == []
    assert sorted(host.stderr.splitlines()) == ["['--warn', '--', 'a b']", "banner"]


@pytest.mark.heavy
def test_requests_that_were_sent_before_the_input_ended_are_answered(shop):
    with hosting(shop.guarded()) as host:
        host.write({"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}})
        host.write({"id": 2, "method": "tools/list"})
    assert [b"serverInfo" in line for line in host.output] == [True, False]


def test_a_program_that_does_not_exist(shop):
    with hosting(shop.guarded(server=["no-such-program"])) as host:
        pass
    assert host.process.returncode == 2
    assert "the server did not start" in host.stderr and "Traceback" not in host.stderr


@pytest.mark.heavy
def test_20_mb_pass_in_each_direction(shop):
    size = 20_000_000
    with hosting(shop.guarded()) as host:
        reply = host.ask("tools/call", name="find", arguments={"size": size, "text": "y" * size})
    assert len(reply["result"]["content"][0]["text"]) == size


@pytest.mark.heavy
def test_a_message_past_the_limit_ends_the_session(shop):
    with hosting(shop.guarded(server=python(f"print('x' * {MAX_BYTES + 1})"))) as host:
        assert host.process.wait() == 2
    assert "the server sent a message of over 64 MiB" in host.stderr
