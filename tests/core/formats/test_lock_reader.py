"""Reading manifests, and where we differ from version 1's first implementation."""

import json
import sys

import pytest

from pytest_tool_surface import InvalidInputError
from pytest_tool_surface.core.formats import canonical_v1
from pytest_tool_surface.core.formats.lock_reader import read_lock_file
from pytest_tool_surface.core.formats.validation import problems
from pytest_tool_surface.core.times import parse_time
from pytest_tool_surface.engine.api import inspect_json, verify_json
from tests.builders import THEN, tool, v1_manifest, v2_manifest

KEY = "ghp_" + "a1B2" * 9


def edited(document, path, value):
    *parents, last = (int(part) if part.isdigit() else part for part in path.split("."))
    holder = document
    for part in parents:
        holder = holder[part]
    if value is ...:
        del holder[last]
    else:
        holder[last] = value
    return document


def v1(*edits):
    document = v1_manifest({"a": [tool(), tool("send")], "b": [tool()]})
    for path, value in edits:
        edited(document, path, value)
    return json.dumps(document)


def refusal(data, work=verify_json):
    with pytest.raises(InvalidInputError) as caught:
        work(data)
    return f"{caught.value.code}: {caught.value}"


def changed_tools(locked, observed):
    report = verify_json(json.dumps(v1_manifest({"a": [locked]}, {"a": [observed]})))
    return len(report["surfaces"][0]["differences"]["changedNameHashes"])


@pytest.mark.parametrize("field", ["annotations", "title", "strict", "_meta", "execution"])
def test_a_field_that_the_lock_cannot_cover_is_a_change(field):
    assert changed_tools(tool(), tool(**{field: {}})) == 1


@pytest.mark.parametrize(
    ("locked", "observed", "changed"),
    [(2**53, 2**53 + 1, 1), (2**53, 2**53, 0), (10**22, 1e22, 0), (None, 10**400, 1), (1, True, 1)],
)
def test_numbers(locked, observed, changed):
    pair = (tool(inputSchema={"const": number}) for number in (locked, observed))
    assert changed_tools(*pair) == changed


def test_a_null_output_schema_is_an_absent_one():
    assert changed_tools(tool(), tool(outputSchema=None)) == 0


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (
            "schemaVersion",
            4,
            "INVALID_MANIFEST: in the lock file, schemaVersion must be 1, 2 or 3;",
        ),
        ("schemaVersion", True, "INVALID_MANIFEST"),
        (
            "polcy",
            {},
            "INVALID_MANIFEST: in the lock file, the top level has an unknown key; "
            "did you mean 'policy'?",
        ),
        ("proofId", "a\n", "INVALID_MANIFEST: in the lock file, proofId must be an id"),
        ("proofId", KEY.lower(), "SECRET_MATERIAL: the lock file holds a credential"),
        ("deployment.revision", KEY.lower(), "SECRET_MATERIAL"),
        ("observations.0.agentScope", KEY.lower(), "SECRET_MATERIAL"),
        (
            "observations.0.surfaceId",
            "a::b",
            "INVALID_MANIFEST: in the lock file, observations[0].surfaceId",
        ),
        ("observations.1.surfaceId", "a", "INVALID_MANIFEST: observations[1] repeats a surfaceId"),
        ("evaluationTime", {"toString": 1}, "INVALID_TIME: in the lock file, evaluationTime"),
        (
            "observations.1.recordedAt",
            ...,
            "INVALID_TIME: in the lock file, observations[1].recordedAt",
        ),
        ("observations.1.recordedAt", "2026-03-01T12:00:00", "INVALID_TIME"),
        (
            "observations.0.sequence",
            1e30,
            "INVALID_OBSERVATION: in the lock file, observations[0].sequence",
        ),
        (
            "observations.0.tools.1.description",
            0,
            "INVALID_OBSERVATION: in the lock file, observations[0].tools[1].description",
        ),
        (
            "observations.0.tools.0.name",
            "\ud800",
            "INVALID_OBSERVATION: observations[0].tools[0].name",
        ),
        (
            "observations.0.tools.1.name",
            "📦" * 129,
            "INVALID_OBSERVATION: observations[0].tools[1].name",
        ),
        ("observations.0.tools.0.name", "send", "INVALID_OBSERVATION: two tools of the surface a"),
        ("observations.1.tools.0._meta", {KEY: 1}, "SECRET_MATERIAL: a tool of the surface b"),
        ("observations.1.deploymentRevision", "r2", "REVISION_MISMATCH: observations[1]"),
        (
            "policy.requireStableOrder",
            1,
            "INVALID_MANIFEST: in the lock file, policy.requireStableOrder",
        ),
        ("approvedSurfaces.0.tools.0.nameHash", ["0" * 64], "INVALID_MANIFEST"),
        (
            "approvedSurfaces.1.tools.0.position",
            1,
            "INVALID_MANIFEST: approvedSurfaces[1] could never",
        ),
        (
            "approvedSurfaces.0.tools.0.position",
            1,
            "INVALID_MANIFEST: approvedSurfaces[0].tools repeats a position",
        ),
    ],
)
@pytest.mark.parametrize("work", [verify_json, inspect_json])
def test_version_1_refusals(path, value, message, work):
    assert refusal(v1((path, value)), work).startswith(message)


def test_limits_are_inclusive():
    assert inspect_json(v1(("observations.0.tools.0.name", "📦" * 128)))["observedToolCount"] == 3


def test_positions_may_have_gaps_where_order_is_free():
    edits = ("approvedSurfaces.1.tools.0.position", 9), ("policy.requireStableOrder", False)
    assert verify_json(v1(*edits))["verdict"] == "conformant"


def test_the_tools_of_an_unexpected_surface_are_validated():
    edits = ("observations.1.surfaceId", "new"), ("observations.1.tools", [7, None])
    assert refusal(v1(*edits)).startswith("INVALID_OBSERVATION")


def test_the_first_fault_wins_in_the_order_of_the_format():
    faults = [
        ("SECRET_MATERIAL", "observations.1.tools.0.description", KEY),
        ("INVALID_MANIFEST", "proofId", ""),
        ("INVALID_TIME", "evaluationTime", "soon"),
        ("INVALID_MANIFEST", "approvedSurfaces.0.tools.0.position", 1),
        ("INVALID_OBSERVATION", "observations.0.sequence", -1),
        ("REVISION_MISMATCH", "observations.1.deploymentRevision", "r2"),
        ("INVALID_MANIFEST", "policy.maxObservationAgeMs", 1),
        ("INVALID_OBSERVATION", "observations.0.tools.0.inputSchema", 1),
    ]
    for first, (code, *_) in enumerate(faults):
        assert refusal(v1(*(fault[1:] for fault in faults[first:]))).startswith(code)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"limit": {}', b'"limit": {"limit": 1},\n"l\\u0069mit": {}', "repeats a key on line 2;"),
        (b"{}", b"[1,\n]", "remove the trailing comma"),
        (b"{", b"```json\n{", "remove the Markdown fence"),
        (b"{}", b"1e400", "too large for a double"),
        (b"{}", b"NaN", "NaN or Infinity"),
        (b"{}", b"1" * 5000, "thousands of digits"),
        (b"Find", b"\xff", "is not valid Unicode at byte"),
        (b"{}", b"[" * 5000 + b"]" * 5000, "nested more than 128"),
        (b"{}", b"\n // later", "line 2, column 2: remove the comment"),
        (b"{}", b"\n<<<<<<< HEAD", "resolve the merge conflict"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_json_that_readers_could_disagree_on(old, new, cause):
    assert cause in refusal(v1().encode().replace(old, new, 1))


def test_nesting_is_refused_at_exactly_129():
    def nested(depth):  # A parameter's schema is the eighth level.
        return v1().replace("{}", "[" * (depth - 7) + r'"]\"[\\"' + "]" * (depth - 7), 1)

    assert verify_json(nested(128))["verdict"] == "drift"
    assert "nested more than 128" in refusal(nested(129))


def test_size_is_refused_past_64_mib():
    assert refusal(b" " * (2**26 + 1)).startswith("FILE_TOO_LARGE")
    assert refusal(b" " * 2**26).endswith("it is empty")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_as_editors_save_it(encoding):
    text = json.dumps(json.loads(v1()), indent="\t").replace("\n", "\r\n")
    assert verify_json(text.encode(encoding)) == verify_json(v1()) == verify_json("\ufeff" + text)


def test_non_ascii_keys_name_the_missing_extra(monkeypatch):
    data = v1(("observations.0.tools.0.inputSchema", {"é": 1, "z": 2}))
    lone = v1(("observations.0.tools.0.inputSchema", {"é": 1, "7": 2}))
    monkeypatch.setitem(sys.modules, "icu", None)
    canonical_v1.layout.cache_clear()
    canonical_v1._icu_key.cache_clear()
    assert "pytest-tool-surface[icu]" in refusal(data)
    assert inspect_json(data)["observedToolCount"] == 3
    assert verify_json(lone)["verdict"] == "drift"


def test_a_bad_observation_spoils_only_its_surface_unless_strict():
    manifest = read_lock_file(v1(("observations.0.tools.0.name", 7)))
    assert (list(manifest.invalid), list(manifest.observations)) == (["a"], ["b"])
    assert manifest.surface_ids == ["a", "b"]


def test_version_1_is_judged_at_another_time_on_request():
    assert verify_json(v1(), at=parse_time(THEN) + 60_000)["verdict"] == "conformant"
    assert not verify_json(v1(), at=parse_time(THEN) + 60_001)["surfaces"][0]["fresh"]


def v2(*edits, **terms):
    document = v2_manifest({"a": [tool(), tool("send")], "b": [tool()]}, **terms)
    for path, value in edits:
        edited(document, path, value)
    return json.dumps(document)


def test_version_2_verifies_and_inspects():
    report = verify_json(v2(("observations.0.tools.1.description", "Other.")))
    assert not list(problems(report, "report")) and not list(problems(json.loads(v2()), "manifest"))
    assert report["verdict"] == "drift"
    assert [row["categories"] for row in report["surfaces"]] == [{"description-changed": 1}, {}]
    counts = inspect_json(v2())
    assert (counts["approvedToolLockCount"], counts["observationCount"]) == (3, 2)
    assert counts["lockHashes"] == {row["surfaceId"]: row["lockHash"] for row in report["surfaces"]}


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("observations", ..., "NO_OBSERVATIONS"),
        ("salt", "0" * 64, "INVALID_MANIFEST: in the lock file, salt"),
        (
            "evaluationTime",
            THEN,
            "INVALID_MANIFEST: in the lock file, the top level has an unknown",
        ),
        (
            "approvedSurfaces.0.tools.0.schemaHash",
            "0" * 64,
            "INVALID_MANIFEST: in the lock file, approvedSurfaces[0].tools[0]",
        ),
        (
            "approvedSurfaces.1.surfaceId",
            "a",
            "INVALID_MANIFEST: approvedSurfaces[1] repeats a surfaceId",
        ),
        (
            "approvedSurfaces.0.beganAt",
            "then",
            "INVALID_TIME: in the lock file, approvedSurfaces[0].beganAt",
        ),
        *(
            ("approvedSurfaces.0.agents", {"0123abcd": [[index]]}, message)
            for index, message in [
                (1, "INVALID_MANIFEST: approvedSurfaces[0].agents does not match its lists"),
                (-1, "INVALID_MANIFEST: in the lock file, approvedSurfaces[0].agents"),
                (0.5, "INVALID_MANIFEST: in the lock file, approvedSurfaces[0].agents"),
            ]
        ),
        ("observations.1.surfaceId", "a", "INVALID_MANIFEST: observations[1] repeats a surfaceId"),
        (
            "observations.1.surfaceId",
            7,
            "INVALID_MANIFEST: in the lock file, observations[1].surfaceId",
        ),
        (
            "observations.1.recordedAt",
            "then",
            "INVALID_TIME: in the lock file, observations[1].recordedAt",
        ),
        (
            "observations.1.tools.0.name",
            "",
            "INVALID_OBSERVATION: in the lock file, observations[1].tools[0].name",
        ),
    ],
)
def test_version_2_refusals(path, value, message):
    assert refusal(v2((path, value))).startswith(message)


def test_a_repeated_lock_row_is_refused():
    row = json.loads(v2())["approvedSurfaces"][0]["tools"][0]
    assert "[0].tools repeats a name;" in refusal(v2(("approvedSurfaces.0.tools.1", row)))


@pytest.mark.parametrize(
    ("stamp", "demand", "categories"),
    [
        ({"recordedAt": THEN}, {"at": 0}, ["future-observation"]),
        ({"recordedAt": THEN}, {}, ["stale-observation"]),
        ({}, {"at": parse_time(THEN)}, ["stale-observation"]),
        ({"recordedAt": THEN}, {"at": parse_time(THEN)}, []),
        ({"recordedAt": THEN}, {"at": parse_time(THEN), "revision": "r"}, ["revision-mismatch"]),
        (
            {"recordedAt": THEN, "deploymentRevision": "r"},
            {"at": parse_time(THEN), "revision": "r"},
            [],
        ),
    ],
)
def test_version_2_evidence(stamp, demand, categories):
    edits = [(f"observations.0.{key}", value) for key, value in stamp.items()]
    data = v2(*edits, policy={"requireStableOrder": True, "maxObservationAgeMs": 1000})
    assert list(verify_json(data, **demand)["surfaces"][0]["categories"]) == categories
