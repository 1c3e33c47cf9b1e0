"""Judging one surface, without pytest or files around it."""

import json
from dataclasses import replace

import pytest

from pytest_tool_surface.core.compare.categories import Finding, listing
from pytest_tool_surface.core.compare.judge import CheckOptions, judge, unobserved
from pytest_tool_surface.core.formats.lock_reader import read_lock_file
from pytest_tool_surface.core.formats.v1 import V1Digests
from pytest_tool_surface.core.plan import SurfacePlan, planned_policy
from pytest_tool_surface.core.surface.digests import Digests
from pytest_tool_surface.core.surface.model import LockFile, Policy
from pytest_tool_surface.core.surface.observation import Dimensions, Observation, join_instructions
from pytest_tool_surface.core.times import parse_time
from pytest_tool_surface.engine.observe import as_one
from tests.builders import DIGESTS, THEN, lock, source, stored, tool, v1_manifest

FILE = source("file", "tools.json")
FREE = {"requireStableOrder": False}
AGED = {"requireStableOrder": True, "maxObservationAgeMs": 1000}
KEY = "ghp_" + "a1B2" * 9
AT = parse_time(THEN)
V1 = read_lock_file(json.dumps(v1_manifest({"s": [tool("a")]})))
CARRIED = LockFile(DIGESTS, V1.locks)
UNLOCKED = LockFile(DIGESTS)
RUN = CheckOptions(0)


def locked(names="a", **policy):
    return LockFile(DIGESTS, {"s": lock(map(tool, names), **policy)})


def seen(names="a", **said):
    return Observation(tuple(map(tool, names)), **said)


def judged(manifest, *observations, run=RUN, **planned):
    observation = as_one(observations, manifest.locks.get("s"))
    return judge(manifest, "s", SurfacePlan(**planned), observation, run)[0]


def found(verdict):
    """The name hashes of each category."""
    return {
        name: {f.name_hash for f in verdict.findings if f.category == name}
        for name in verdict.categories
    }


def test_a_conformant_verdict_binds_what_was_compared():
    verdict = judged(locked("ab"), seen("ab"))
    assert (verdict.surface_id, verdict.outcome, verdict.notes) == ("s", "conformant", ())
    assert (verdict.expected_count, verdict.observed_count) == (2, 2)
    assert verdict.lock_hash == verdict.observation_hash
    assert verdict.revision_hash is verdict.evaluation_time is None


def test_a_surface_needs_both_a_lock_and_an_observation():
    missing, unexpected = judged(locked()), judged(UNLOCKED, seen())
    assert (missing.outcome, found(missing)) == ("drift", {"missing-surface": {None}})
    assert (unexpected.outcome, found(unexpected)) == ("drift", {"unexpected-surface": {None}})
    assert (missing.expected_count, missing.observed_count) == (1, None)
    assert (unexpected.expected_count, unexpected.observed_count) == (None, 1)
    assert missing.lock_hash == unexpected.observation_hash
    assert missing.observation_hash is unexpected.lock_hash is None


def test_findings_name_their_tools_by_digest_and_are_listed_in_a_fixed_order():
    verdict = judged(locked("abcd"), seen("bcaxyy"))
    assert listing(verdict.categories) == (
        "tool-added 2, tool-removed 1, order-changed 1, duplicate-tool 1"
    )
    assert verdict.outcome == "fault"
    for category, names in zip(verdict.categories, ["xy", "d", "a", "y"], strict=True):
        assert verdict.name_hashes(category) == sorted(map(DIGESTS.name, names))


@pytest.mark.parametrize("manifest", [locked(), V1, CARRIED, UNLOCKED])
def test_a_failed_source_is_a_fault_bound_to_the_same_lock_and_policy(manifest):
    run, plan = CheckOptions(0, "r2"), {"policy": FREE, "allow_examples": ("a",)}
    verdict = unobserved(manifest, "s", SurfacePlan(**plan), run, "source-failed", "it exited")
    assert verdict.outcome == "fault"
    assert verdict == replace(
        judged(manifest, run=run, **plan), findings={Finding("source-failed")}, notes=("it exited",)
    )


@pytest.mark.parametrize(("before", "after"), [(None, "New."), ("Old.", None), ("Old.", "New.")])
def test_instructions_are_locked(before, after):
    manifest = LockFile(DIGESTS, {"s": lock([tool("a")], before)})
    same, other = (judged(manifest, seen(instructions=text)) for text in (before, after))
    assert (found(same), found(other)) == ({}, {"instructions-changed": {None}})
    assert same.lock_hash == same.observation_hash != other.observation_hash


def test_every_difference_shows_in_the_observations_digest():
    def taking(*names):
        return Observation((tool("a", inputSchema={"properties": dict.fromkeys(names, True)}),))

    version_2 = [seen("ab"), seen("ba"), taking("x", "y"), taking("y", "x")]
    version_2.append(seen("ab", dimensions=Dimensions("owner")))
    version_1 = [seen(), *(Observation((tool("a", title=title),)) for title in "xy")]
    for manifest, observations in ((locked(), version_2), (V1, version_1)):
        digests = {judged(manifest, each).observation_hash for each in observations}
        assert len(digests) == len(observations)


def test_the_policy_and_the_revision_are_bound_by_keyed_digests():
    def binding(manifest, revision="r1", **planned):
        verdict = judged(manifest, run=CheckOptions(0, revision), **planned)
        return verdict.policy_hash, verdict.revision_hash

    variants = [
        binding(locked()),
        binding(locked(), "r2", policy=FREE),
        binding(locked(policy=FREE), "r\udcff"),  # As a byte that is not UTF-8 arrives in argv.
        binding(UNLOCKED, "r\udcfe"),
        binding(LockFile(Digests(b"other"))),
    ]
    assert len({digest for pair in variants for digest in pair}) == 2 * len(variants)
    assert binding(V1, None) == binding(V1, "r1") != binding(V1, "r2")


@pytest.mark.parametrize(
    ("key", "dimensions", "category"),
    [
        ("agentScope", Dimensions(agent_scope="x"), "scope-mismatch"),
        ("permissionMode", Dimensions(permission_mode="x"), "permission-mismatch"),
        ("presentationMode", Dimensions(presentation_mode="x"), "presentation-mismatch"),
    ],
)
def test_the_lock_the_plan_and_the_evidence_must_agree_on_a_dimension(key, dimensions, category):
    mismatch, plan = {category: {None}}, {"dimensions": {key: "x"}}
    assert found(judged(locked(), seen(dimensions=dimensions))) == mismatch
    assert found(judged(locked(), seen(), **plan)) == mismatch
    assert found(judged(locked(), seen(dimensions=Dimensions()), **plan)) == mismatch
    approved = LockFile(DIGESTS, {"s": replace(lock([tool("a")]), dimensions=dimensions)})
    assert not found(judged(approved, seen(), **plan))


@pytest.mark.parametrize(
    ("manifest", "plan", "changed"),
    [
        (locked(), {"policy": FREE}, True),
        (locked(), {"rules": {"deny": ["x"]}}, True),
        (locked(), {"allow_examples": ("a",)}, True),
        (locked(policy=FREE), {}, False),
        (locked(policy=FREE), {"source": FILE}, True),
        (locked(policy=FREE), {"source": FILE, "policy": FREE}, False),
        (locked(rules={"deny": ["x"]}), {}, False),
        (locked(rules={"deny": ["x"]}), {"rules": {}}, True),
        (locked(rules={"deny": ["x"]}), {"source": FILE}, True),
        (V1, {"policy": FREE}, True),
        (V1, {"source": FILE}, False),
        (V1, {"rules": {"deny": ["x"]}, "allow_examples": ("a",)}, False),
    ],
)
def test_a_plan_that_differs_from_the_approved_policy(manifest, plan, changed):
    findings = found(judged(manifest, seen(revision="r1"), **plan))
    assert findings == ({"policy-changed": {None}} if changed else {})


def test_the_order_of_allowed_examples_is_free():
    names = tuple(sorted(map(DIGESTS.name, "ab")))
    for typed in ("ab", "bab"):
        policy = planned_policy(None, SurfacePlan(allow_examples=tuple(typed)), DIGESTS)
        assert policy == Policy(allow_examples=names)


def test_an_allowed_example_excuses_only_its_own_tool():
    tools = (tool("a", KEY), tool("b", KEY))
    manifest = LockFile(DIGESTS, {"s": lock(tools, KEY, allow_examples=(DIGESTS.name("a"),))})
    assert found(judged(manifest, Observation(tools, KEY))) == {
        "secret-material": {DIGESTS.name("b"), None}
    }


def test_until_a_change_of_rules_is_approved_both_hold():
    verdict = judged(locked("abc", rules={"deny": ["a"]}), seen("abc"), rules={"deny": ["b"]})
    assert found(verdict)["rule-violated"] == set(map(DIGESTS.name, "ab"))


@pytest.mark.parametrize(
    "rules", [{"deny": ["a"]}, {"readOnly": True}, {"subsetOf": "v2"}, {"subsetOf": "s"}]
)
def test_a_rule_holds_before_approval_and_is_named_when_broken(rules):
    good = tool("b", annotations={"readOnlyHint": True})
    v1 = read_lock_file(json.dumps(v1_manifest({"s": [good]})))
    manifest = LockFile(DIGESTS, {"v2": lock([good]), **v1.locks})
    observation = Observation((tool("a"), good))
    verdict = judge(manifest, "new", SurfacePlan(rules=rules), observation, RUN)[0]
    assert found(verdict)["rule-violated"] == {DIGESTS.name("a")}
    (note,), (rule,) = verdict.notes, rules
    assert f" {rule} " in note


def test_a_sibling_with_no_lock_is_a_fault_only_beside_a_lock():
    rules = {"subsetOf": "owner"}
    assert list(found(judged(UNLOCKED, seen(), rules=rules))) == ["unexpected-surface"]
    verdict = judged(locked(rules=rules), seen())
    assert found(verdict) == {"rule-violated": {None}} and "owner" in verdict.notes[0]


@pytest.mark.parametrize("mode", ["ptc", "code"])
def test_rules_cannot_see_into_a_code_presentation(mode):
    plan = {"dimensions": {"presentationMode": mode}}
    assert "rule-violated" not in found(judged(UNLOCKED, seen(), **plan))
    verdict = judged(UNLOCKED, seen(), rules={"deny": ["a"]}, **plan)
    assert found(verdict)["rule-violated"] == {None} and "code presentation" in verdict.notes[0]


def test_a_carried_lock_is_judged_by_version_1s_digests():
    verdict = judged(CARRIED, Observation((tool("a", "Other.", title="A"),), recorded_at=0))
    name = {V1Digests().name("a")}
    assert found(verdict) == {"schema-changed": name, "unlocked-fields": name}


@pytest.mark.parametrize(
    ("approved", "added"), [(None, "z"), (10, "wxyz"), (20, "xyz"), (21, "yz"), (99, "z")]
)
def test_the_newest_segment_is_judged_and_every_other_since_the_approved_one(approved, added):
    manifest = LockFile(DIGESTS, {"s": replace(lock([]), began_at=approved)})
    times = {"v": None, "w": 10, "x": 20, "y": 30, "z": 40}
    verdict = judged(manifest, *(seen(name, began_at=time) for name, time in times.items()))
    assert found(verdict) == {"tool-added": set(map(DIGESTS.name, added))}


def test_segments_are_bound_together_and_dated_by_the_newest():
    def judge_log(*lists):
        manifest = LockFile(DIGESTS, {"s": replace(lock([tool("a")]), began_at=0)})
        log = (seen(names, began_at=n, recorded_at=n) for n, names in enumerate(lists))
        return judged(manifest, *log)

    same, mixed = judge_log("a", "a", "a"), judge_log("a", "abc", "ab")
    assert same.observation_hash == same.lock_hash
    assert (mixed.observed_count, mixed.recorded_at) == (2, 2)
    logs = [same, mixed, judge_log("ab"), judge_log("a", "ab"), judge_log("ab", "a")]
    assert len({each.observation_hash for each in logs}) == len(logs)


@pytest.mark.parametrize(
    ("older", "category"),
    [
        (seen("a", instructions="Hi."), "tool-removed"),
        (seen("", instructions="Hi."), "tool-removed"),
        (seen("ba", instructions="Hi."), "order-changed"),
        (seen("ab"), "instructions-changed"),
        (seen("ab", instructions="Hi.", unstable=True), "unstable-observation"),
        (seen("ab", instructions="Hi.", dimensions=Dimensions("x")), "scope-mismatch"),
    ],
)
def test_a_conformant_segment_does_not_excuse_an_older_one(older, category):
    manifest = LockFile(DIGESTS, {"s": replace(lock(map(tool, "ab"), "Hi."), began_at=0)})
    newest = seen("ab", instructions="Hi.", dimensions=Dimensions(), began_at=2)
    assert list(found(judged(manifest, replace(older, began_at=1), newest))) == [category]


def test_a_trusted_lock_is_searched_again_when_an_example_is_no_longer_allowed():
    manifest = LockFile(DIGESTS, {"s": lock([tool("a", KEY)], allow_examples=(DIGESTS.name("a"),))})
    run, observation = CheckOptions(0, trust_lock=True), Observation((tool("a", KEY),))
    assert not found(judged(manifest, observation, run=run))
    assert "secret-material" in found(judged(manifest, observation, run=run, allow_examples=()))


@pytest.mark.parametrize(
    ("edit", "category"),
    [
        (
            lambda entry: entry["instructionParts"].append(entry["instructionsHash"]),
            "instructions-changed",
        ),
        (lambda entry: entry["tools"][0].pop("parameterOrder"), "parameter-order-changed"),
    ],
)
def test_a_private_lock_that_was_edited_to_allow_more_fails(edit, category):
    prompts = join_instructions(["One.", "Two."])
    document = stored(s=lock([tool("a")], prompts)).document
    edit(document["approvedSurfaces"][0])
    manifest = read_lock_file(json.dumps(document))
    assert list(found(judged(manifest, seen(instructions=prompts)))) == [category]


def test_an_unstable_segment_is_a_fault():
    assert found(judged(locked(), seen(unstable=True))) == {"unstable-observation": {None}}


@pytest.mark.parametrize(
    ("age", "category"),
    [(-1, "future-observation"), (0, None), (1000, None), (1001, "stale-observation")],
)
def test_the_age_limit_is_inclusive(age, category):
    verdict = judged(locked(policy=AGED), seen(recorded_at=AT), run=CheckOptions(AT + age))
    assert found(verdict) == ({category: {None}} if category else {})
    assert (verdict.recorded_at, verdict.evaluation_time) == (AT, AT + age)


def test_the_approved_age_limit_holds_until_another_is_approved():
    old = seen(recorded_at=-1001)
    longer = {"maxObservationAgeMs": 9000}
    assert "stale-observation" in found(judged(locked(policy=AGED), old, policy=longer))
    assert "stale-observation" in found(judged(UNLOCKED, old, policy=AGED))


def test_a_verdict_with_no_age_limit_does_not_depend_on_the_clock():
    early, late = (judged(locked(), seen(recorded_at=5), run=CheckOptions(now)) for now in (0, AT))
    assert early == late and not found(early)


@pytest.mark.parametrize("kind", ["fixture", "mcp", "command", "file", "dsh"])
def test_only_stored_evidence_must_state_its_time_and_revision(kind):
    plan = {"source": source(kind, "x"), "policy": AGED}
    verdict = judged(locked(policy=AGED), seen(), run=CheckOptions(0, "r1"), **plan)
    stored = {"revision-mismatch": {None}, "stale-observation": {None}}
    assert found(verdict) == (stored if kind in ("file", "dsh") else {})
    assert ("recordedAt" in "".join(verdict.notes)) == bool(found(verdict))


@pytest.mark.parametrize(
    ("said", "source", "by_clock", "categories"),
    [
        ({"revision": "r1", "recorded_at": AT}, None, False, []),
        ({"revision": "r1", "recorded_at": AT}, None, True, ["stale-observation"]),
        ({"revision": "r2", "recorded_at": AT}, None, False, ["revision-mismatch"]),
        ({"revision": "r2", "recorded_at": 2 * AT}, FILE, False, []),
        ({"recorded_at": AT}, FILE, False, ["stale-observation"]),
        ({}, FILE, False, []),
        ({}, FILE, True, ["stale-observation"]),
    ],
)
def test_version_1s_time_and_revision_describe_only_its_own_observations(
    said, source, by_clock, categories
):
    verdict = judged(V1, seen(**said), run=CheckOptions(2 * AT, by_clock=by_clock), source=source)
    assert list(verdict.categories) == categories


def test_a_carried_version_1_lock_has_a_keyed_revision_and_policy():
    locks = read_lock_file(json.dumps(v1_manifest({"s": [tool()]}))).locks
    verdict = judge(LockFile(DIGESTS, locks), "s", SurfacePlan(), None, CheckOptions(0, "r1"))[0]
    assert verdict.revision_hash == DIGESTS.of("revision", b"r1")
    assert verdict.policy_hash.startswith("hmac-sha256:")
