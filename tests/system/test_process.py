"""Child processes. These tests use only Python, so that they also run on Windows."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_tool_surface.system.process import (
    Cancellation,
    child_environment,
    decode_output,
    end_group,
    process_group,
    shell_line,
)
from tests.sources.programs import needs_proc, spawned, survivors

AWKWARD = ["a b", "", "x?a=1&b=2", '{"a": "b&c"}', "it's", "(a|b)^", "C:\\a b\\", "$HOME", "é"]
PRINT_ARGUMENTS = "import json, sys; print(json.dumps(sys.argv[1:]))"
# The grandchild holds a connection to the test, which closes when it dies.
GRANDCHILD = (
    "import socket, sys, time; s = socket.create_connection(('127.0.0.1', int(sys.argv[1]))); "
    "time.sleep(600)"
)
PARENT = (
    f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {GRANDCHILD!r}, "
    "sys.argv[1]]); sys.stdin.read()"
)


def has_closed(connection):
    connection.settimeout(60)
    with connection:
        try:
            return connection.recv(1) == b""
        except ConnectionResetError:
            return True


def run_family(ending):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        command = [sys.executable, "-c", PARENT, str(server.getsockname()[1])]
        with process_group(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
            connection, _ = server.accept()
            if ending == "parent exits":
                parent.stdin.close()
                parent.wait()
            elif ending == "end_group":
                end_group(parent.pid, parent.stdin.close)
                assert parent.stdout.read() == b""
    return parent.returncode is not None and has_closed(connection)


def test_descendants_are_killed_however_the_parent_ends_and_in_several_threads():
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(run_family, ["parent exits", "end_group", "still running"]))


def test_ending_one_group_leaves_another_running():
    command = [sys.executable, "-c", "print(input())"]
    with process_group(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as survivor:
        with process_group(command, stdin=subprocess.PIPE):
            pass
        assert survivor.communicate(b"alive\n")[0].strip() == b"alive"


def test_a_cancellation_ends_running_and_later_processes_of_its_threads():
    def sleep():
        with process_group([sys.executable, "-c", "import time; time.sleep(600)"]) as process:
            started.set()
            return process.wait(60)

    cancellation, started = Cancellation(), threading.Event()
    with ThreadPoolExecutor(1, initializer=cancellation.adopt_thread) as pool:
        running, later = pool.submit(sleep), pool.submit(sleep)
        assert started.wait(60)
        cancellation.cancel()
        assert running.result() and later.result()


def test_a_shell_line_reaches_the_program_unchanged():
    line = shell_line([sys.executable, "-c", PRINT_ARGUMENTS, *AWKWARD])
    assert json.loads(subprocess.check_output(line, shell=True)) == AWKWARD


def test_the_shell_s_output_is_decoded():
    assert decode_output(subprocess.check_output("echo café", shell=True)).strip() == "café"


@pytest.mark.parametrize("other", [b"", b"\xff\n"])
def test_utf_8_is_decoded_beside_other_bytes(other):
    assert decode_output(other + "café 工具\n".encode()).endswith("café 工具\n")


def test_our_interpreter_comes_first_on_the_path():
    first = child_environment({})["PATH"].split(os.pathsep)[0]
    assert os.path.dirname(sys.executable) == first  # noqa: PTH120


@needs_proc
def test_ctrl_c_while_a_process_is_starting_ends_it(tmp_path):
    def interrupt_parent():  # The child runs this while its parent is still inside Popen.
        (tmp_path / "pids").write_text(str(os.getpid()))
        os.kill(os.getppid(), signal.SIGINT)

    command = [sys.executable, "-c", "import time; time.sleep(60)"]
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), process_group(command, preexec_fn=interrupt_parent):
            pytest.fail("The interrupt was lost.")
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, usual)
    assert not survivors(spawned(tmp_path))
