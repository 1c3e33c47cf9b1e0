"""What approval and recording write, and that it reads back."""

import json
from dataclasses import replace

from pytest_tool_surface.core.canonical import readable
from pytest_tool_surface.core.formats.lock_reader import read_lock_file
from pytest_tool_surface.core.formats.lock_writer import (
    lock_document,
    observation_entry,
    salted_document,
)
from pytest_tool_surface.core.formats.v1 import V1Digests
from pytest_tool_surface.core.surface.model import LockFile, Policy, make_surface
from pytest_tool_surface.core.surface.observation import Dimensions, Observation
from tests.builders import DIGESTS, DIMENSIONS, lock, tool, v1_manifest, v2_manifest

OWNER = Dimensions("owner", "full", "both")
POLICY = Policy(
    {"requireStableOrder": False, "maxObservationAgeMs": 1000},
    {"subsetOf": "b", "readOnly": True, "deny": ["x*"]},
    tuple(sorted(map(DIGESTS.name, "ab"))),
)
SEGMENT = Observation((tool("a"), tool("b")), "Be brief.", OWNER, "r1", 2000, 1000)


def facts(surface):
    return surface.digests, surface.digest, surface.policy, surface.began_at


def written(locks, observations=(), over=None):
    return salted_document(over or LockFile(DIGESTS), DIGESTS, locks, list(observations))


def test_a_whole_lock_and_observation_read_back():
    made = make_surface(SEGMENT, DIGESTS, OWNER, POLICY)
    assert (made.dimensions, made.policy, made.began_at) == (OWNER, POLICY, 1000)
    manifest = read_lock_file(
        readable(written({"a": made}, [observation_entry("a", SEGMENT, OWNER)]))
    )
    assert (facts(manifest.locks["a"]), manifest.observations) == (facts(made), {"a": [SEGMENT]})


def test_segments_read_back_oldest_first():
    log = [replace(SEGMENT, began_at=time) for time in (0, 1, 2)]
    entries = [observation_entry("a", log[index], OWNER) for index in (1, 2, 0)]
    assert read_lock_file(readable(written({}, entries))).observations == {"a": log}


def test_what_does_not_apply_is_left_out():
    document = written({"a": lock([])})
    assert list(document) == ["schemaVersion", "salt", "approvedSurfaces"]
    header = {"surfaceId": "a", **DIMENSIONS, "tools": []}
    assert document["approvedSurfaces"] == [{**header, "policy": {"requireStableOrder": True}}]
    assert observation_entry("a", Observation(()), Dimensions()) == header


def test_old_surfaces_keep_their_places_and_new_ones_are_sorted():
    old = read_lock_file(json.dumps(v2_manifest({"a": []}) | {"$schema": "m.json"}))
    old = replace(old, locks=dict.fromkeys(["z", "gone", "m"], lock([])))
    document = written(dict.fromkeys("cmbz", lock([])), over=old)
    assert [entry["surfaceId"] for entry in document["approvedSurfaces"]] == list("zmbc")
    assert document["$schema"] == "m.json" and "observations" not in document


def test_the_bytes_do_not_depend_on_how_the_policy_was_typed():
    policies = POLICY.settings, dict(reversed(POLICY.settings.items()))
    one, other = (readable(written({"a": lock([], policy=each)})) for each in policies)
    assert one == other


def test_inserting_a_tool_changes_no_other_row():
    before, after = (
        written({"a": lock(map(tool, names))})["approvedSurfaces"][0]["tools"]
        for names in ("ab", "xab")
    )
    assert after[1:] == before


def test_version_1_rewrites_only_the_lock_that_changed():
    before = v1_manifest({"z": [tool("a"), tool("b")], "m": [tool()], "gone": []})
    after = v1_manifest({"z": [tool("a"), tool("b")], "m": SEGMENT.tools})["approvedSurfaces"]
    for entries in (before["approvedSurfaces"], after):
        entries[0]["tools"].reverse()  # Another spelling of the same lock.
    after[1].update(agentScope="owner", permissionMode="full", presentationMode="both")
    old = read_lock_file(json.dumps(before))
    made = make_surface(SEGMENT, V1Digests(), OWNER, old.locks["m"].policy)
    document = lock_document(old, DIGESTS, {"m": made, "z": old.locks["z"]})
    assert document == {**before, "approvedSurfaces": after}


def test_a_version_1_lock_is_carried_into_version_2():
    old = read_lock_file(json.dumps(v1_manifest({"a": SEGMENT.tools})))
    locks = {
        "a": make_surface(Observation(SEGMENT.tools), old.digests, Dimensions(), POLICY),
        "b": lock(SEGMENT.tools),
    }
    manifest = read_lock_file(readable(written(locks, over=old)))
    assert manifest.document["schemaVersion"] == 2
    assert list(map(facts, manifest.locks.values())) == [
        facts(replace(old.locks["a"], policy=POLICY)),
        facts(locks["b"]),
    ]
