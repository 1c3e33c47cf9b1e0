"""A source never reads a lock file or approved text as its observation."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.saved import file
from pytest_tool_surface.sources.saved.reader import observe_object
from tests.builders import source, tool
from tests.sources.programs import names

STORED = Path(__file__).parents[2] / "data" / "stored" / "0.2.0"
TEXT = "approved/agent@app.staff.tools.json"
EXPORT = json.dumps({"tools": [tool("mine")]})
READABLE_LOCK = {"schemaVersion": 3, "approvedSurfaces": [], "definitions": {"tools": [tool()]}}


@pytest.fixture
def project(tmp_path):
    ignored = shutil.ignore_patterns("report.json", "requests.jsonl")
    folder = shutil.copytree(STORED, tmp_path / "project", ignore=ignored)
    shutil.copy(folder / "agent.surface.json", folder / "copy.json")
    (folder / "readable.json").write_text(json.dumps(READABLE_LOCK))
    return folder


def observed(folder, target):
    return names(file.observe(source("file", target), Context(folder))[0])


@pytest.mark.parametrize("target", [".", "**/*.json", "**/*tools.json"])
def test_a_folder_or_pattern_passes_over_them(project, target):
    (project / "tools.json").write_text(EXPORT)
    assert observed(project, target) == ["mine"]


@pytest.mark.parametrize(
    "target", ["agent.surface.json", "copy.json", "recording.json", "readable.json", TEXT, "."]
)
def test_a_source_that_names_nothing_else_fails(project, target):
    with pytest.raises(SourceError, match="not what is shown; point the source at"):
        observed(project, target)


def test_a_fixture_cannot_return_a_lock_file():
    with pytest.raises(SourceError, match="is a lock file"):
        observe_object(READABLE_LOCK)


@pytest.mark.parametrize("plan_folder", ["svc", "apps/svc", "@scope/svc@2"])
def test_text_is_recognized_in_a_folder_that_plans_share(tmp_path, plan_folder):
    (tmp_path / plan_folder).mkdir(parents=True)
    (tmp_path / "texts").mkdir()
    shutil.copy(STORED / "agent.surface.json", tmp_path / plan_folder)
    name = f"{plan_folder.replace('/', '@')}@{Path(TEXT).name}"
    shutil.copy(STORED / TEXT, tmp_path / "texts" / name)
    with pytest.raises(SourceError, match="approved text do not count"):
        observed(tmp_path, "texts")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_is_recognized_however_the_lock_file_was_saved(project, encoding):
    lock = project / "agent.surface.json"
    lock.write_text("<<<<<<< HEAD\n" + lock.read_text("utf-8"), encoding, newline="\r\n")
    with pytest.raises(SourceError, match="approved text"):
        observed(project, TEXT)


@pytest.mark.parametrize("name", ["server@1.2.tools.json", "agent@1.2.tools.json"])
def test_an_export_with_a_similar_name_is_read(project, name):
    (project / name).write_text(EXPORT)
    assert observed(project, name) == observed(project, "**/*.tools.json") == ["mine"]


def test_a_check_fails_when_its_pattern_matches_only_approved_text(pytester):
    shutil.copytree(STORED.parent, pytester.path, dirs_exist_ok=True)
    plan = pytester.path / "agent.surface.yaml"
    plan.write_text(plan.read_text().replace("tools.json", "'approved/*owner.tools.json'", 1))
    result = pytester.runpytest("agent.surface.yaml", "-k", "owner")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*approved text do not count*"])
