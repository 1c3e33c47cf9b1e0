"""The bytes that are hashed, which no release may change."""

import json

import pytest

from pytest_tool_surface.core import reports
from pytest_tool_surface.core.digests import short
from pytest_tool_surface.core.locking import make_lock
from pytest_tool_surface.core.manifest import read_manifest
from pytest_tool_surface.core.model import Planned
from pytest_tool_surface.core.observation import Observation
from pytest_tool_surface.core.verdict import Demands, judge
from tests.builders import DATA, DIGESTS


def stored(name):
    return json.loads((DATA / "stored" / name).read_bytes())


@pytest.mark.parametrize("row", stored("report.json")["manifests"][0]["surfaces"])
def test_a_stored_lock_and_report_are_made_again(row):
    manifest, shown = read_manifest(json.dumps(stored("agent.surface.json"))), stored("tools.json")
    lock = manifest.locks[row["surfaceId"]]
    seen = Observation(tuple(shown["tools"]), shown["instructions"], lock.dimensions)
    assert make_lock(seen, lock.dimensions, lock.terms, lock.digests) == lock
    verdict = judge(manifest, row["surfaceId"], Planned(), [seen], Demands(0))
    assert {**reports.surface_row(verdict), "test": "passed"} == row


def test_names_that_are_not_unicode_have_their_own_digests():
    assert len(set(map(DIGESTS.name, ["\ud800", "\ud801", "\\ud800", "?", ""]))) == 5


def test_a_short_digest_is_its_first_twelve_digits():
    digits = "0123456789abcdef" * 4
    assert short(digits) == short(f"hmac-sha256:{digits}") == "0123456789ab"
    assert short(None) == "none"
