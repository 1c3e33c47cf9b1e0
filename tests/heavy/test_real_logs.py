"""Logs that three releases of the harness wrote."""

import json
import shutil

import pytest

from pytest_tool_surface.sources.dsh import observe_folder
from pytest_tool_surface.sources.saved.request_tools import tools_in_request

ROOT, READ_ONLY = "root.workspace-write.native", "root.read-only.native"
SUBAGENT, UNSPECIFIED = "subagent.workspace-write.native", "root.unspecified.native"
TOOL_COUNTS = {
    "0.1.1rc1/default": {UNSPECIFIED: 5},
    "0.1.1rc1/reasoning": {UNSPECIFIED: 5},
    "0.1.5rc1/both": {"root.workspace-write.both": 26},
    "0.1.5rc1/default": {ROOT: 25},
    "0.1.5rc1/minimal": {UNSPECIFIED: 1},
    "0.1.5rc1/ptc": {"root.workspace-write.ptc": 1},
    "0.1.5rc1/read-only": {READ_ONLY: 25},
    "0.1.5rc1/reasoning": {ROOT: 25},
    "0.1.5rc1/subagent": {ROOT: 25, SUBAGENT: 25},
    "0.2.1rc2/default": {ROOT: 25},
    "0.2.1rc2/default-other-cwd": {ROOT: 25},
    "0.2.1rc2/mcp-tool-change": {ROOT: 32},
    "0.2.1rc2/minimal": {UNSPECIFIED: 3},
    "0.2.1rc2/permission-switch": {ROOT: 25, READ_ONLY: 25},
    "0.2.1rc2/plugin": {READ_ONLY: 25},
    "0.2.1rc2/ptc": {"root.workspace-write.ptc": 1},
    "0.2.1rc2/read-only": {READ_ONLY: 25},
    "0.2.1rc2/reasoning": {ROOT: 25},
    "0.2.1rc2/resume": {ROOT: 25},
    "0.2.1rc2/subagent": {ROOT: 25, SUBAGENT: 25},
    "0.2.1rc2/subagent-fork": {ROOT: 25, SUBAGENT: 25},
}


@pytest.fixture
def logs(shared_data):
    return shared_data / "dsh-logs"


def test_every_sample_is_listed(logs):
    found = {path.parent.relative_to(logs).as_posix() for path in logs.glob("*/*/sessions")}
    assert found == set(TOOL_COUNTS)


@pytest.mark.parametrize("sample", TOOL_COUNTS)
def test_dimensions_and_tools(logs, sample):
    surfaces = observe_folder(logs / sample)
    assert surfaces.keys() == TOOL_COUNTS[sample].keys()
    for name, (*earlier, segment) in surfaces.items():
        assert len(segment.tools) == TOOL_COUNTS[sample][name]
        # That server rewords a tool in the middle of the session, which begins a new segment.
        assert len(earlier) == sample.endswith("mcp-tool-change")
        assert not (segment.transient_tools or segment.unstable)
        if name.endswith("native"):
            assert segment.instructions is None
        else:
            assert segment.instructions.startswith("type JsonValue")
            assert "/tmp/project" not in segment.instructions


@pytest.mark.parametrize("sample", ["0.1.5rc1/default", "0.2.1rc2/default", "0.2.1rc2/ptc"])
def test_the_log_gives_the_tools_that_were_on_the_wire(logs, sample):
    request = json.loads((logs / sample / "requests.jsonl").read_bytes().splitlines()[0])
    ((segment,),) = observe_folder(logs / sample).values()
    assert list(segment.tools) == tools_in_request(request)


def test_mode_scope_folder_and_narrowing_leave_the_default_tools_alone(logs):
    surfaces = observe_folder(logs / "0.2.1rc2")
    (default,) = observe_folder(logs / "0.2.1rc2/default")[ROOT]
    for name in (ROOT, READ_ONLY, SUBAGENT):
        without_mcp = [s.tools for s in surfaces[name] if "mcp__demo__" not in str(s.tools)]
        assert without_mcp == [default.tools]


def test_the_real_upgrade_from_0_1_5_to_0_2_1(pytester, logs):
    sessions = pytester.path / "sessions"
    (pytester.path / "agent.surface.yaml").write_text("discover: {dsh: sessions}")

    def run_release(release):
        (log,) = (logs / release / "default").glob("sessions/*/*/*.zstd")
        # In place of the other, because the samples were not recorded in the order of release.
        shutil.rmtree(sessions, ignore_errors=True)
        sessions.mkdir()
        shutil.copyfile(log, sessions / log.name)

    run_release("0.1.5rc1")
    pytester.runpytest("--surface-approve").assert_outcomes(passed=1)
    run_release("0.2.1rc2")
    result = pytester.runpytest("--surface-artifact-dir=upgrade")
    result.stdout.fnmatch_lines(["*tool-added 1, tool-removed 1, description-changed 21, *"])
    assert "working_directory" not in str(result.stdout)
    (report,) = pytester.path.glob("upgrade/*.json")
    names = json.loads(report.read_text())["manifests"][0]["surfaces"][0]["nameHashes"]
    assert len({name for hashes in names.values() for name in hashes}) == 1 + 1 + 21
    explained = pytester.runpytest("--surface-explain").stdout
    explained.fnmatch_lines(["working_directory is new*", "ralph was*", "*run_in_background*"])
    pytester.runpytest("--surface-approve").assert_outcomes(passed=1)
    pytester.runpytest().assert_outcomes(passed=1)
