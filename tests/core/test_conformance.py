"""Version 1, against the recorded results of its first implementation."""

import json
import os
import subprocess
import sys

import pytest

from pytest_tool_surface import SurfaceError, inspect, verify
from pytest_tool_surface.core.formats.jsontext import parse_json
from pytest_tool_surface.core.formats.v1 import V1Digests
from pytest_tool_surface.core.formats.validation import problems
from tests.builders import DATA

MANIFESTS = sorted((DATA / "v1/manifests").glob("*.surface.json"))
TOOLS = [json.loads(line) for line in (DATA / "v1/tools.jsonl").read_bytes().splitlines()]


def results(manifest, workspace):
    (workspace / "m.json").write_bytes(manifest.read_bytes())
    try:
        result = verify("m.json", artifact_dir="out", workspace_root=workspace)
    except SurfaceError as error:
        return {"error": error.code}
    assert not list(problems(result.report, "report"))
    assert not list(problems(json.loads(manifest.read_bytes()), "manifest"))
    artifact = result.report.pop("artifact")
    assert result.artifact.name == f"tool-surface-proof-{artifact['sha256']}.json"
    assert json.loads(result.artifact.read_bytes()) == result.report
    counts = inspect("m.json", workspace_root=workspace)
    return {"inspect": counts, "report": result.report, "artifactSha256": artifact["sha256"]}


def expected(manifest):
    return json.loads(
        manifest.with_name(manifest.name.replace("surface.j", "expected.j")).read_bytes()
    )


def test_the_data_is_all_there():
    assert (len(MANIFESTS), len(TOOLS)) == (52, 150)


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda path: path.name.split(".")[0])
def test_manifest(manifest, tmp_path):
    if "collated" in manifest.name:
        pytest.importorskip("icu")
    assert results(manifest, tmp_path) == expected(manifest)


def test_tools():
    pytest.importorskip("icu")
    for case in TOOLS:
        hashed = V1Digests().hash(parse_json(case["toolJson"], "", ""))
        assert hashed[1].decode() == case["canonical"], case["id"]
        assert hashed[0] == {"nameHash": case["nameHash"], "schemaHash": case["schemaHash"]}


@pytest.mark.heavy
@pytest.mark.parametrize("locale", ["C", "cs_CZ.UTF-8", "tr_TR.UTF-8", "zh_CN.UTF-8"])
def test_under_another_locale_and_zone(locale, tmp_path, request):
    """ICU takes its default from the variable, whether or not the system has that locale."""
    pytest.importorskip("icu")
    script = (
        "import pathlib, sys\n"
        "from tests.core.test_conformance import *\n"
        "test_tools()\n"
        "for each in MANIFESTS: test_manifest(each, pathlib.Path(sys.argv[1]))"
    )
    narrow = {"PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "TZ": "Asia/Shanghai"}
    environment = {**os.environ, **narrow, "LC_ALL": locale, "LANG": locale}
    command = [sys.executable, "-c", script, tmp_path]
    assert subprocess.run(command, env=environment, cwd=request.config.rootpath).returncode == 0
