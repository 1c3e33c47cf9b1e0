import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.monitor.lexicon import Cutter, Lexicon
from pytest_tool_surface.monitor.settings import complete, merge
from tests.monitor.support import LEXICON, MIXED, ON, REACT, SECRET, SPEC, UNGUARDED, sent, steps


def on(**intervention):
    return merge(ON, {"intervention": intervention})


@pytest.mark.parametrize(
    ("text", "markers"),
    [
        ("We need our tests.", (3, 0)),
        ("The answer is within four hours; the outlet meter says so.", (0, 0)),
        ("Let  me look. Let\nme look. Let\r\nme. LET\u00a0ME.", (0, 4)),
        ("Let\u2019s go, let\u02bcs go, let\uff07s go.", (3, 0)),
        ("我们需要总结。", (2, 0)),
        ("让我看看。好let me看。", (0, 2)),
        ("让我们开始。", (1, 0)),
    ],
)
def test_markers_are_found_however_they_are_spaced_or_spelled(text, markers):
    assert LEXICON.markers(LEXICON.count(text)) == markers


def test_a_lexicon_can_match_inside_words_by_pattern_or_by_case():
    terms = [
        {"term": "we", "weight": 1, "match": "exact"},
        {"term": "hm+", "weight": 2, "match": "regex"},
        {"term": "Wait", "weight": 4, "caseInsensitive": False},
        {"term": "c++", "weight": 8},
    ]
    lexicon = Lexicon(complete({"features": {"lexicon": {"positive": terms}}})["features"])
    counts = lexicon.count("Hmmm, the answer. Wait, wait: C++.")
    assert lexicon.by_name(counts) == {"we": 1, "hm+": 1, "Wait": 1, "c++": 1}
    assert lexicon.weigh(counts).positive == 15


PIECES = ["Let", " me", "ans", "we", "r", " ", ". ", "\n- ", "?", "让我", "们", "。", "x" * 700]


@settings(derandomize=True, database=None, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=20, max_size=80), st.integers(1, 900))
def test_chunks_change_neither_the_blocks_nor_the_counts(pieces, size):
    text, cutter = "".join(pieces), Cutter()
    chunks = [text[at : at + size] for at in range(0, len(text), size)]
    blocks = [block for chunk in chunks for block in cutter.feed(chunk, last=False)]
    blocks += cutter.feed("", last=True)
    assert blocks == Cutter().feed(text, last=True)
    summed = [sum(column) for column in zip(*map(LEXICON.count, ["", *blocks]), strict=True)]
    assert summed == LEXICON.count(text)


def test_long_reasoning_is_cut_at_sentences_and_endless_text_by_length():
    blocks = Cutter().feed(f"{SPEC} " * 100, last=True)
    assert [block.count(SPEC) for block in blocks] == [27, 27, 27, 19]
    assert [len(block) for block in Cutter().feed("x" * 45_000, last=False)] == [20_000, 20_000]


def test_interventions_are_off_by_default_and_measuring_goes_on():
    taken = steps([SPEC] * 12 + [REACT] * 40)
    assert sent(taken) == []
    assert {step.phase for step in taken} == {"healthy"}
    assert taken[-1].reading.band == "react"


def test_an_opening_let_me_fires_nothing_before_there_is_a_baseline():
    texts = ["Let me look.", *[SPEC] * 15]
    assert sent(steps(texts, ON)) == []
    assert sent(steps(texts, UNGUARDED))[0] == (1, "L2")


def test_one_marker_in_a_quiet_window_fires_nothing():
    taken = steps(["Exit status was zero."] * 12 + ["Let me look."], ON)
    assert (taken[-1].reading.band, sent(taken)) == ("react", [])


def test_each_reset_is_given_a_new_baseline_before_the_next_level():
    taken = steps([REACT] * 60, ON, gap_ms=60_000)
    assert sent(taken) == [(10, "L2"), (20, "L2"), (30, "L3")]
    assert taken[-1].phase == "restart"


@pytest.mark.parametrize(("cap", "resets", "advice"), [(3, 3, 1), (0, 0, 1), (None, 6, 0)])
def test_recovering_in_between_does_not_buy_endless_resets(cap, resets, advice):
    own = ON if cap == 3 else on(max_resets=cap)
    levels = [level for _, level in sent(steps(([SPEC] * 40 + [REACT] * 12) * 6, own))]
    assert (levels.count("L2"), levels.count("L3")) == (resets, advice)


def test_steady_wording_keeps_its_score():
    readings = [step.reading for step in steps([SPEC] * 500)]
    assert {reading.normalized for reading in readings[1:]} == {100}
    assert "falling" not in {reading.trend for reading in readings}


def test_the_window_forgets_by_blocks_and_not_by_time():
    assert steps([REACT, SPEC], gap_ms=3_600_000)[-1].reading.negative == 2
    assert steps([REACT, SPEC], {"window": {"size": 1}})[-1].reading.negative == 0


def test_without_normalizing_the_score_is_clamped():
    first, *_, last = steps([SPEC] * 20, {"scoring": {"normalize": False}})
    assert (first.reading.normalized, last.reading.normalized) == (first.reading.score, 100)


@pytest.mark.parametrize("kind", ["sigma", "percentile", "safety_floor"])
def test_a_score_trigger_fires_in_a_fall_only(kind):
    own = merge(ON, {"threshold": {"trigger": [{"type": kind}]}})
    assert sent(steps([SPEC] * 60, own)) == []
    (step,) = [step for step in steps([SPEC] * 30 + [REACT] * 12, own) if step.decision.signal]
    assert (step.decision.signal[:2], step.reading.trend) == (("L1", kind), "falling")


@pytest.mark.parametrize("kind", ["spec_band", "sigma", "safety_floor"])
def test_each_kind_of_recovery_waits_for_the_wording_to_come_back(kind):
    own = merge(ON, {"threshold": {"recovery": {"type": kind}}})
    phases = [step.phase for step in steps([SPEC] * 20 + [REACT] * 6 + [SPEC] * 40, own)]
    assert (phases[26], phases[-1]) == ("warning", "healthy")


def test_the_first_matching_rule_chooses_the_level():
    rules = [
        {"when": "warning", "action": "L3"},
        {"when": "critical", "L2_attempts_gte": 1, "action": "L1"},
        {"when": "critical", "L2_attempts_lt": 1, "action": "L2"},
    ]
    assert sent(steps([REACT] * 20, on(rules=rules))) == [(10, "L2"), (20, "L1")]
    assert sent(steps([MIXED] * 20, on(rules=rules))) == [(10, "L3")]


def test_hints_take_turns():
    taken = steps(([MIXED] * 25 + [SPEC] * 25) * 3, on(hint_templates=["a", "b"]))
    hints = [step.decision.signal.payload for step in taken if step.decision.signal]
    assert [hint["hintText"] for hint in hints] == ["a", "b", "a"]


@pytest.mark.parametrize(
    ("own", "advice"),
    [
        ({"window": {"type": "decay"}}, "there is no decay window"),
        ({"scoring": {"type": "composite"}}, "there is no composite scoring"),
        ({"window": {"sise": 3}}, "did you mean 'size'"),
        ({"bands": {"spec_max": 0.6}}, "must not be above bands.react_min"),
        ({"threshold": {"baseline_min_samples": 51}}, "must not be above"),
        ({"scoring": {"weights": {"epsilon": 0}}}, "at least 0.001"),
        ({"dashboard": {"host": "0.0.0.0"}}, "this machine only"),
        (
            {"features": {"regex_features": [{"name": "a", "pattern": f"({SECRET}", "weight": 1}]}},
            r"regex_features\[0\] is not a Python regular expression",
        ),
        (
            {"features": {"regex_features": [{"name": "a", "pattern": "a*", "weight": 1}]}},
            "matches empty text",
        ),
    ],
)
def test_unusable_settings_are_refused_by_name(own, advice):
    with pytest.raises(InvalidInputError, match=advice) as caught:
        complete(own)
    assert SECRET not in str(caught.value)


def test_the_defaults_are_valid_and_the_original_s_unused_keys_are_accepted():
    defaults = complete({})
    unused = {
        "version": "0.1.0",
        "ipc": {"port": 1},
        "window": {"decay_lambda": 0.05, "size": 20.0},
    }
    assert complete(defaults) == complete(unused) == defaults
