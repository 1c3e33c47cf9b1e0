import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from pytest_tool_surface.system.state import file_mutex

HOLDER = """
import pathlib, sys
from pytest_tool_surface.system.state import file_mutex
with file_mutex(pathlib.Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.read()
"""


def test_threads_take_turns(tmp_path):
    counter = [0]

    def increment(_):
        with file_mutex(tmp_path / "mutex"):
            before = counter[0]
            time.sleep(0.005)
            counter[0] = before + 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(12)))
    assert counter == [12]


def test_the_mutex_is_released_when_its_holder_is_killed(tmp_path):
    def acquire():
        with file_mutex(tmp_path / "mutex"):
            return True

    command = [sys.executable, "-c", HOLDER, str(tmp_path / "mutex")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with ThreadPoolExecutor() as pool, subprocess.Popen(command, **pipes) as holder:
        holder.stdout.readline()
        waiting = pool.submit(acquire)
        time.sleep(0.1)
        assert not waiting.done()
        holder.kill()
        assert waiting.result(60)
