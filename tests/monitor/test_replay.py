import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_tool_surface.cli import main
from tests.monitor.support import (
    MIXED,
    REACT,
    SECRET,
    SPEC,
    TRACES,
    UNGUARDED,
    lines,
    message,
    rows_of,
    write_blocks,
    write_log,
)

RANKED = ("normalizedScore", "baselineMean", "trend")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*words, code=0):
        assert main(list(map(str, words))) == code
        out, err = capsys.readouterr()
        assert SECRET not in out + err
        return err if code else out

    return run


def configure(own):
    Path("tool-surface.yaml").write_text(yaml.safe_dump({"monitor": own}))


@pytest.mark.parametrize("trace", sorted(TRACES.glob("*.input.jsonl")), ids=lambda path: path.name)
def test_the_golden_traces(run, trace):
    configure(UNGUARDED)
    rows = rows_of(run("replay", trace, "--json"))
    expected = rows_of(trace.with_name(trace.name.replace("input", "expected")).read_text())
    assert len(rows) == len(expected)
    scores, repeated = set(), False
    for row, wanted in zip(rows, expected, strict=True):
        assert list(row) == list(wanted)
        if "score" in row:
            repeated = repeated or round(row["score"], 6) in scores
            scores.add(round(row["score"], 6))
        # Ranks agree until a score comes twice, which the original takes for a fall.
        for key in RANKED if repeated else ():
            row.pop(key, None), wanted.pop(key, None)
        assert row == pytest.approx(wanted, abs=1e-9)


def test_a_fork_does_not_count_its_parent_s_reasoning(run):
    header = {"type": "session", "version": 4, "id": "fork", "createdAt": 1, "isSeeded": True}
    seeded = {"type": "session/end-seed", "seq": 1, "time": 1, "data": {"inherited": True}}
    Path("log").write_text(lines([header, message(0, REACT), seeded, message(2, SPEC)]))
    (row,) = rows_of(run("replay", "log", "--json"))
    assert (row["sessionId"], row["blockPositive"], row["blockNegative"]) == ("fork", 3, 0)


def test_the_summary_has_a_timeline_and_no_text(run, tmp_path):
    log = write_log(tmp_path, "one\x1b[2J", [f"{SPEC} {SECRET}"] * 12 + [REACT] * 18)
    out = run("replay", log, "--interventions", "--html", "page.html")
    assert out.startswith('session "one\\u001b[2J"\n  blocks         30\n')
    assert "band           .........sssssssmmmmmmmR......\n" in out
    assert "level sent                     1      2\n" in out
    assert "wording, not the quality" in out
    assert SECRET not in Path("page.html").read_text(encoding="utf-8")


def test_a_long_timeline_is_thinned_without_hiding_a_short_drift(run):
    configure({"window": {"size": 1}})
    write_blocks(Path("long.jsonl"), [SPEC] * 1501 + [REACT] + [SPEC] * 1000)
    (band,) = [line for line in run("replay", "long.jsonl").splitlines() if " band  " in line]
    assert band.count("R") == 1 and len(band) <= 100


def test_rows_as_other_programs_write_them(run):
    rows = [
        {"type": "reasoning_block", "text": SPEC, "timestamp": "2027-01-31T09:00:00Z"},
        {"type": "user_message", "text": REACT},
        {"reasoning_content": None},
        {"type": "reply", "reasoning": MIXED, "text": REACT, "sequence": 7},
        {"text": REACT, "sequence": 7},
        {"text": REACT, "sessionId": 2},
    ]
    text = "\ufeff\n" + lines(rows).replace("\n", "\n\n").strip()
    Path("rows.jsonl").write_bytes(text.replace("\n", "\r\n").encode())
    taken = rows_of(run("replay", "rows.jsonl", "--json"))
    assert [(row["sessionId"], row["sequence"], row.get("windowNegative")) for row in taken] == [
        ("replay", 1, 0),
        ("replay", 7, 1),
        ("replay", 7, None),
        ("2", 1, 2),
    ]


@pytest.mark.parametrize(
    "spell",
    [
        lambda second: (1_800_000_000 + second) * 1000,
        lambda second: 1_800_000_000.5 + second,
        lambda second: f"2027-01-31 09:{second // 60:02}:{second % 60:02}+08:00",
    ],
    ids=["milliseconds", "seconds", "ISO"],
)
def test_a_cooldown_runs_on_the_blocks_own_time_however_it_is_spelled(run, spell):
    Path("a.jsonl").write_text(lines({"text": REACT, "timestamp": spell(5 * n)} for n in range(36)))
    rows = rows_of(run("replay", "a.jsonl", "--json", "--interventions"))
    assert [row["sequence"] for row in rows if row["intervention"]] == [10, 34]


@pytest.mark.parametrize(
    ("data", "advice"),
    [
        (b"", "holds no reasoning"),
        (f'{{"text": "a"}}\n{SECRET}\n'.encode(), "line 2 of the file is not JSON"),
        (f'{{"text": "a"}}\n{{"text": "{SECRET}'.encode(), "line 2 of the file is not JSON"),
        (f'[{{"text": "{SECRET}"}}]'.encode(), "in no list"),
        (f'{{"txet": "{SECRET}"}}'.encode(), "under 'text' or 'reasoning'"),
        (b'{"text": "a", "timestamp": "01/02/2027"}', "'timestamp'"),
        ('{"text": "a"}\r\n'.encode("utf-16"), "save it as UTF-8"),
        (b'{"type": "session", "version": 99}\n', "format 99"),
        (b"\n" * 20_000, "it is empty"),
        (lines({"text": "", "sessionId": n} for n in range(5001)).encode(), "over 5,000 sessions"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_is_explained(run, data, advice):
    Path("bad.jsonl").write_bytes(data)
    assert advice in run("replay", "bad.jsonl", code=2)


@pytest.mark.parametrize("log", ["a.jsonl", "b.jsonl"])
def test_the_page_never_takes_the_place_of_a_log(run, log):
    before = write_blocks(Path("a.jsonl"), [SPEC]).read_bytes()
    Path("b.jsonl").write_bytes(before)
    assert "ends in .html" in run("replay", "--html", "./a.jsonl", log, code=2)
    assert Path("a.jsonl").read_bytes() == before


KEYS = st.sampled_from(
    [
        "type",
        "text",
        "reasoning",
        "sequence",
        "timestamp",
        "label",
        "version",
        "data",
        "message",
        "content",
    ]
)
WORDS = st.sampled_from([SECRET, "session", "reasoning", "reasoning_block", "0001-01-01", "\ud800"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=4,
)


@settings(
    derandomize=True,
    database=None,
    max_examples=60,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.dictionaries(KEYS, VALUES, max_size=4), st.lists(VALUES, max_size=2))
def test_any_row_gives_a_result_or_a_coded_error(run, capsys, row, content):
    header = {"type": "session", "version": 4, "id": "s", "createdAt": 1}
    event = message(0, "") | {"data": {"message": {"content": content}}}
    for rows in ([{"text": SECRET} | row], [header, event]):
        Path("any.jsonl").write_text(lines(rows))
        assert main(["replay", "any.jsonl"]) in (0, 2)
        said = "".join(capsys.readouterr())
        assert SECRET not in said and "please report" not in said


@pytest.mark.skipif(sys.platform == "win32", reason="links need rights there")
def test_the_command_runs_through_a_link_and_under_an_ascii_locale(tmp_path):
    link = tmp_path / "linked"
    link.symlink_to(Path(sys.executable).with_name("tool-surface"))
    command = [link, "replay", write_blocks(tmp_path / "a.jsonl", [REACT], sessionId="会话")]
    done = subprocess.run(command, capture_output=True, env={"PYTHONIOENCODING": "ascii"})
    assert b"ratio 0 to 1   #\n" in done.stdout


def labelled(*runs):
    """A model-labelled sample: each text is given the band that it was written to show."""
    rows = [{"text": text, "label": label} for text, label, n in runs for _ in range(n)]
    Path("sample.jsonl").write_text(lines(rows))
    return [row["label"].lower() for row in rows]


def test_calibration_prints_settings_that_reproduce_its_figures(run):
    configure({"features": {"lexicon": {"negative": [{"term": "hmm", "weight": 3}]}}})
    labels = labelled(("We do, we do, we do; hmm.", "Spec", 14), ("Hmm, hmm.", "react", 10))
    out = run("calibrate", "sample.jsonl")
    *_, answered, false_alarms, agreement, objective = out.splitlines()[2].split()
    assert (answered, false_alarms, objective) == ("1/1", "0", "2.00")
    assert "left as it was: gamma" in out
    own = yaml.safe_load(out)["monitor"]
    assert own["bands"]["spec_max"] == 0.3  # The default of 0.2 would hint at the spec blocks.
    assert {"mixed_band", "react_band"} <= {each["type"] for each in own["threshold"]["trigger"]}

    Path("tuned.yaml").write_text(out)
    rows = rows_of(run("replay", "sample.jsonl", "--json", "--config", "tuned.yaml"))
    pairs = list(zip(labels, rows, strict=True))
    assert {label for label, row in pairs if row["intervention"]} == {"react"}
    assert f"{sum(label == row['band'] for label, row in pairs) / len(rows):.1%}" == agreement


@pytest.mark.parametrize(
    ("label", "advice"), [("spec", "no block is labelled react"), (SECRET, "block 1 has a label")]
)
def test_calibration_needs_usable_labels(run, label, advice):
    labelled((SPEC, label, 3))
    assert advice in run("calibrate", "sample.jsonl", code=2)
