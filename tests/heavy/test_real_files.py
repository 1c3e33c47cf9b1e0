"""Files that other projects commit, and files too large to accept."""

import json
import subprocess
import sys

import pytest

from pytest_tool_surface.core.surface.secrets import holds_secret
from pytest_tool_surface.sources.saved.file import find_files, observe_files
from tests.pages import follow

MEASURE = """
import pathlib, sys
from pytest_tool_surface import SurfaceError
from pytest_tool_surface.core.formats.lock_reader import read_lock_file
from pytest_tool_surface.sources.saved.file import observe_files
path = pathlib.Path(sys.argv[1])
try:
    read_lock_file(path.read_bytes()) if "surface" in path.name else observe_files([path])
except SurfaceError as error:
    print(error.message)
    # Unlike getrusage, this does not inherit the peak of the process that started us.
    print(pathlib.Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
"""
# What comes before the tools, each tool, and what comes after them.
LARGE = {
    "list.json": ("[", '{"name":"t%d"},', "{}]"),
    "map.json": ("{", '"t%d":{"a":{}},', '"a":{}}'),
    "lines.jsonl": ("", '[{"name":"t%d"}]\n', ""),
    "events.txt": ("data:[\n", 'data:{"name":"%d"},\n', "data:{}]"),
    "list.yaml": ("", "- name: t%d\n", ""),
    "a.har": ('{"log":{"entries":[{"request":{"body":"[', '{\\"name\\":\\"%d\\"},', '{}]"}}]}}'),
    "nested.json": ("[", "[[],[],[],[%d]],", "[]]"),
    "a.surface.json": ('{"observations":[{"tools":[', '{"name":"t%d"},', "{}]}]}"),
}


def observe(folder, typed):
    return observe_files(find_files(folder, typed))


@pytest.mark.parametrize(
    ("typed", "count", "first"),
    [
        ("github-toolsnaps", 2, "create_branch"),
        ("github-toolsnaps/get_me.snap", 1, "get_me"),
        ("datawrapper/mcp_schema.json", 9, "check_datawrapper_connection"),
        ("vcr-cassette/*.yaml", 1, "get_weather"),
    ],
)
def test_committed_layouts(shared_data, typed, count, first):
    seen = observe(shared_data / "layouts", typed)
    assert (len(seen.tools), seen.tools[0]["name"], seen.toolsets) == (count, first, ())


def test_litellms_log_has_distinct_lists_and_a_time(shared_data):
    seen = observe(shared_data, "shapes/litellm-standard-logging.jsonl")
    assert len(seen.toolsets) == 2 and seen.recorded_at // 10_000 == 179_877_806


def test_the_commands_of_the_manual(tmp_path):
    assert follow("docs/reference/files.md", tmp_path) == [0] * 5


def test_no_real_catalog_holds_a_credential(shared_data):
    catalogs = sorted(shared_data.glob("catalogs/*.json"))
    assert catalogs
    assert not [path for path in catalogs if holds_secret(json.loads(path.read_bytes()))]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize("name", LARGE)
def test_millions_of_tools_are_refused_within_400_mb(tmp_path, name):
    before, each, after = LARGE[name]
    with (tmp_path / name).open("w") as file:
        file.write(before)
        file.writelines(each % number for number in range(2_500_000))
        file.write(after)
    output = subprocess.check_output([sys.executable, "-c", MEASURE, tmp_path / name], text=True)
    (tmp_path / name).unlink()
    message, peak_kib = output.splitlines()
    assert "split" in message and "MiB" not in message
    assert int(peak_kib) * 1024 < 400e6
