"""Files that releases wrote, which every later one must open. Never regenerate them."""

import json
import re
import shutil

import pytest

from pytest_tool_surface import verify
from pytest_tool_surface.core.formats.lock_reader import read_lock_file
from pytest_tool_surface.core.formats.validation import problems
from tests.builders import DATA


@pytest.fixture
def stored(project):
    shutil.copytree(
        DATA / "stored", project.path, ignore=shutil.ignore_patterns("0.*"), dirs_exist_ok=True
    )
    return project


def make_private(project):
    plan = project.path / "agent.surface.yaml"
    plan.write_text(re.sub("approvedText: .*", "", plan.read_text()))


def test_the_lock_passes_with_the_same_report(stored):
    stored.run().assert_outcomes(passed=2)
    report = json.loads((stored.path / "report.json").read_bytes())
    written = json.loads(stored.take_report())
    assert not list(problems(report, "report")) and not list(problems(written, "report"))
    (manifest,) = written["manifests"]
    added = [written.pop("pluginVersion"), manifest.pop("planHash")]
    assert all(added + [row.pop("source") for row in manifest["surfaces"]]) and written == report


def test_every_digest_is_made_as_it_was(stored):
    approved = json.loads(stored.manifest.read_bytes())
    stored.write("agent.surface.json", {**approved, "approvedSurfaces": []})
    make_private(stored)
    stored.approve().assert_outcomes(passed=2)
    written = json.loads(stored.manifest.read_bytes())
    assert [entry.pop("source") for entry in written["approvedSurfaces"]] == [{"kind": "file"}] * 2
    assert written == approved


def test_the_approved_text_explains_a_change(stored):
    path = stored.path / "tools.json"
    path.write_bytes(path.read_bytes().replace(b"one order", b"any order"))
    assert "[-one-]{+any+}" in stored.explain()


def test_a_recording(stored):
    shutil.copy(DATA / "stored/0.1.0/recording.json", stored.path)
    for lock in (None, "agent.surface.json"):
        assert verify("recording.json", artifact_dir="proofs", lock=lock).conformant


def test_lists_prompts_and_normalization(project):
    shutil.copytree(DATA / "stored/0.2.0", project.path, dirs_exist_ok=True)
    project.run().assert_outcomes(passed=2)
    written, report = (
        json.loads(project.take_report()),
        json.loads((project.path / "report.json").read_bytes()),
    )
    assert written | {"pluginVersion": "0.2.0"} == report
    assert verify("recording.json", artifact_dir="proofs", lock="agent.surface.json").conformant
    approved = json.loads(project.manifest.read_bytes())
    project.write("agent.surface.json", {**approved, "approvedSurfaces": []})
    make_private(project)
    project.approve().assert_outcomes(passed=2)
    assert json.loads(project.manifest.read_bytes()) == approved


@pytest.mark.parametrize("version", [".", "0.2.0"])
def test_a_folder_of_text_moves_into_the_lock_whole(project, version):
    source = DATA / "stored" / version
    shutil.copytree(source, project.path, ignore=shutil.ignore_patterns("0.*"), dirs_exist_ok=True)
    before = read_lock_file(project.manifest.read_bytes()).locks
    assert "removed 2 files" in project.approve().stdout.str()
    after = read_lock_file(project.manifest.read_bytes()).locks
    assert all(
        after[name].has_text and after[name].digest == before[name].digest for name in before
    )
    assert not (project.path / "approved").exists()
    project.run().assert_outcomes(passed=2)


def test_a_readable_lock(project):
    shutil.copytree(DATA / "stored/0.3.0", project.path, dirs_exist_ok=True)
    project.run().assert_outcomes(passed=3)
    report = json.loads((project.path / "report.json").read_bytes())
    now = json.loads(project.take_report()) | {"pluginVersion": "0.3.0"}
    rows = [row for each in (now, report) for row in each["manifests"][0]["surfaces"]]
    hashes = [(row.pop("lockHash"), row.pop("observationHash")) for row in rows]
    assert now == report and all(lock == observed for lock, observed in hashes)
    assert hashes[0][0].endswith("2e2b42e7d6474d")  # It is the same under every Python.
    assert verify("recording.json", artifact_dir="proofs", lock="agent.surface.json").conformant


def test_the_agents_of_a_lock_are_still_recognized(project, monkeypatch):
    shutil.copytree(DATA / "stored/0.3.0-agents", project.path, dirs_exist_ok=True)
    project.run().assert_outcomes(passed=1)
    monkeypatch.setenv("FIRST", " ")
    monkeypatch.setenv("SECOND", "find")
    project.run().stdout.fnmatch_lines(["surface drift: toolset-changed 1"])
