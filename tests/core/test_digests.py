"""The bytes that are hashed, which no release may change."""

import json
from dataclasses import replace

import pytest

from pytest_tool_surface.core.compare.judge import judge
from pytest_tool_surface.core.compare.verdict import CheckOptions
from pytest_tool_surface.core.formats import reports
from pytest_tool_surface.core.formats.manifest import read_manifest
from pytest_tool_surface.core.locking import make_lock
from pytest_tool_surface.core.plan import Manifest, SurfacePlan
from pytest_tool_surface.core.surface.digests import V1Digests, short
from pytest_tool_surface.core.surface.observation import Observation
from tests.builders import DATA, DIGESTS, lock, tool


def stored(name):
    return json.loads((DATA / "stored" / name).read_bytes())


@pytest.mark.parametrize("row", stored("report.json")["manifests"][0]["surfaces"])
def test_a_stored_lock_and_report_are_made_again(row):
    manifest, shown = read_manifest(json.dumps(stored("agent.surface.json"))), stored("tools.json")
    old = manifest.locks[row["surfaceId"]]
    seen = Observation(tuple(shown["tools"]), shown["instructions"], old.dimensions)
    assert make_lock(seen, old.dimensions, old.policy, old.digests) == old
    verdict = judge(manifest, row["surfaceId"], SurfacePlan(), [seen], CheckOptions(0)).verdict
    assert {**reports.surface_row(verdict), "test": "passed"} == row


def test_a_logs_digests_are_made_as_they_were():
    manifest = Manifest(DIGESTS, {"s": replace(lock([tool()]), began_at=0)})
    log = [Observation((tool(),), began_at=0), Observation((), began_at=1)]
    verdict = judge(manifest, "s", SurfacePlan(), log, CheckOptions(0, "r1")).verdict
    digests = verdict.lock_hash, verdict.observation_hash, verdict.revision_hash
    assert list(map(short, digests)) == ["47802bd9fcd6", "3f9279625bed", "53a3e2efe5ab"]


def test_names_that_are_not_unicode_have_their_own_digests():
    assert len(set(map(DIGESTS.name, ["\ud800", "\ud801", "\\ud800", "?", ""]))) == 5


def test_a_short_digest_is_its_first_twelve_digits():
    digits = "0123456789abcdef" * 4
    assert short(digits) == short(f"hmac-sha256:{digits}") == "0123456789ab"
    assert short(None) == "none"


@pytest.mark.parametrize("schema", [{"enum": [2**53 + 1]}, {"const": -(2**53) - 1}])
def test_version_1_cannot_cover_digits_that_a_double_drops(schema):
    assert "unlocked" in V1Digests().hash(tool(inputSchema=schema)).row
