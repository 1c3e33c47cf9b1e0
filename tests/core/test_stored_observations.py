"""What is wrong with one part of a manifest, and how far that reaches."""

import json
import sys

import pytest

from pytest_tool_surface import InvalidInputError
from pytest_tool_surface.core.formats.lock_reader import read_lock_file
from pytest_tool_surface.core.formats.lock_writer import salted_document
from tests.builders import DIGESTS, THEN, tool, v1_manifest, v2_manifest

TOOLS = {"a": [tool(), tool("send")], "b": [tool()]}


def read(document):
    return read_lock_file(json.dumps(document))


@pytest.mark.parametrize("build", [v1_manifest, v2_manifest])
@pytest.mark.parametrize(("key", "value"), [("sequence", -1), ("recordedAt", "then")])
def test_a_bad_observation_is_set_aside_with_its_place(build, key, value):
    document = build(TOOLS)
    document["observations"][1][key] = value
    manifest = read(document)
    assert (list(manifest.observations), list(manifest.invalid)) == (["a"], ["b"])
    assert f"observations[1].{key} must be" in manifest.invalid["b"]


@pytest.mark.parametrize("dated", [0, 1])
def test_only_dated_stretches_may_share_a_surface(dated):
    document = v2_manifest(TOOLS)
    document["observations"][1]["surfaceId"] = "a"
    document["observations"][dated]["beganAt"] = THEN
    manifest = read(document)
    assert not manifest.observations and "repeats a surfaceId" in manifest.invalid["a"]


@pytest.mark.parametrize("build", [v1_manifest, v2_manifest])
def test_a_surface_id_that_is_a_credential_refuses_the_whole_file(build):
    with pytest.raises(InvalidInputError) as caught:
        read(build({"ghp_" + "a1b2" * 9: []}))
    assert caught.value.code == "SECRET_MATERIAL" and "a1b2" not in caught.value.message


@pytest.mark.parametrize(
    ("position", "cause"), [(0, ".tools repeats a position"), (2, " could never conform")]
)
def test_a_carried_locks_positions_are_checked(position, cause):
    old = read(v1_manifest(TOOLS))
    document = salted_document(old, DIGESTS, old.locks, [])
    document["approvedSurfaces"][0]["tools"][1]["position"] = position
    with pytest.raises(InvalidInputError) as caught:
        read(document)
    assert caught.value.message.startswith(f"approvedSurfaces[0]{cause}")


@pytest.mark.parametrize(("build", "revision"), [(v1_manifest, "r1"), (v2_manifest, None)])
def test_a_valid_manifest_is_read_without_jsonschema(build, revision, monkeypatch):
    monkeypatch.setitem(sys.modules, "jsonschema", None)
    manifest = read(build(TOOLS))
    assert (list(manifest.observations), manifest.revision) == (["a", "b"], revision)
