"""The bytes that are hashed, which no release may change."""

import json

import pytest

from pytest_tool_surface.core.compare.judge import CheckOptions, judge
from pytest_tool_surface.core.formats import reports
from pytest_tool_surface.core.formats.lock_reader import read_lock_file
from pytest_tool_surface.core.formats.v1 import V1Digests
from pytest_tool_surface.core.plan import SurfacePlan
from pytest_tool_surface.core.surface.digests import short
from pytest_tool_surface.core.surface.model import LockFile, make_surface
from pytest_tool_surface.core.surface.observation import Observation
from tests.builders import DATA, DIGESTS, lock, tool


def stored(name):
    return json.loads((DATA / "stored" / name).read_bytes())


@pytest.mark.parametrize("row", stored("report.json")["manifests"][0]["surfaces"])
def test_a_stored_lock_and_report_are_made_again(row):
    manifest, shown = read_lock_file(json.dumps(stored("agent.surface.json"))), stored("tools.json")
    old = manifest.locks[row["surfaceId"]]
    seen = Observation(tuple(shown["tools"]), shown["instructions"], old.dimensions)
    made = make_surface(seen, old.digests, old.dimensions, old.policy)
    assert [entry.full_row for entry in made.tools] == [entry.stored for entry in old.tools]
    verdict, _ = judge(manifest, row["surfaceId"], SurfacePlan(), seen, CheckOptions(0))
    assert {**reports.surface_row(verdict), "test": "passed"} == row


def test_a_verdicts_digests_are_made_as_they_were():
    manifest = LockFile(DIGESTS, {"s": lock([tool()])})
    verdict, _ = judge(manifest, "s", SurfacePlan(), None, CheckOptions(0, "r1"))
    assert list(map(short, (verdict.lock_hash, verdict.revision_hash))) == [
        "47802bd9fcd6",
        "53a3e2efe5ab",
    ]


def test_names_that_are_not_unicode_have_their_own_digests():
    assert len(set(map(DIGESTS.name, ["\ud800", "\ud801", "\\ud800", "?", ""]))) == 5


def test_a_short_digest_is_its_first_twelve_digits():
    digits = "0123456789abcdef" * 4
    assert short(digits) == short(f"hmac-sha256:{digits}") == "0123456789ab"
    assert short(None) == "none"


@pytest.mark.parametrize("schema", [{"enum": [2**53 + 1]}, {"const": -(2**53) - 1}])
def test_version_1_cannot_cover_digits_that_a_double_drops(schema):
    assert "unlocked" in V1Digests().hash(tool(inputSchema=schema))[0]
