"""The running monitor's logic, on a clock that the test moves."""

import asyncio
import json
import shutil

import pytest
import zstandard

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.monitor import demo
from pytest_tool_surface.monitor.follow import Follower
from pytest_tool_surface.monitor.live import Monitor
from pytest_tool_surface.monitor.server import EventLog
from tests.monitor.support import (
    ON,
    REACT,
    SECRET,
    SPEC,
    lines,
    message,
    rows_of,
    write_blocks,
    write_log,
)

ANSWER = "The loader now reads both formats, and the old flag is gone. " * 10


class Timed(Monitor):
    def __init__(self, own=None):
        self.now = 0
        super().__init__(own or {}, lambda: self.now)

    def wait(self, ms):
        self.now += ms
        self.tick()

    def alerts(self):
        return [row["guard"] for row in self.recent if row["type"] == "guard_triggered"]

    def counts(self):
        return {name: session.summary()["blockCount"] for name, session in self.sessions.items()}


def answer(monitor, text, times, gap_ms):
    monitor.push("s", SPEC, None, None)
    for _ in range(times):
        monitor.wait(gap_ms)
        monitor.push_text("s", text, None)


def test_an_ordinary_long_answer_raises_nothing():
    monitor = Timed()
    answer(monitor, ANSWER, 60, 1000)
    monitor.push_text("s", "Let me explain. " + "Let me know if that helps. " * 6, None)
    monitor.wait(60_000)
    assert monitor.alerts() == []


def test_a_surge_of_reasoning_in_the_answer_is_a_leak_once_per_cooldown():
    monitor = Timed()
    answer(monitor, ANSWER + REACT, 20, 200)
    assert monitor.alerts() == ["text_leak"]
    assert monitor.find("s").summary()["cot"]["leakAlerts"] == 1


def test_reasoning_that_goes_on_slowly_in_the_answer_is_a_stall():
    monitor = Timed()
    answer(monitor, REACT, 20, 1000)
    assert monitor.alerts() == ["streaming_stall"]


def test_reasoning_that_breaks_off_is_a_stall_and_one_that_ended_is_not():
    monitor = Timed()
    monitor.stream("ended", SPEC, None, last=True)
    monitor.stream("broken", SPEC, None, last=False)
    monitor.wait(14_000)
    assert monitor.alerts() == []
    monitor.wait(2000)
    monitor.wait(60_000)
    assert [each["guard"] for each in monitor.find("broken").alerts] == monitor.alerts()
    assert monitor.alerts() == ["streaming_stall"]


def test_guards_can_be_turned_off():
    monitor = Timed({"guards": {"cot": {"enabled": False}}})
    answer(monitor, ANSWER + REACT, 30, 1000)
    assert monitor.alerts() == []


def test_idle_and_surplus_sessions_are_evicted():
    monitor = Timed({"sessions": {"max": 3, "idle_ms": 1000}})
    for name in "abcad":
        monitor.push(name, SPEC, None, None)
    assert list(monitor.sessions) == ["c", "a", "d"]
    monitor.wait(600)
    monitor.push("a", SPEC, None, None)
    monitor.wait(600)
    assert monitor.counts() == {"a": 3}


def test_switching_off_withdraws_what_is_waiting():
    monitor = Timed(ON)
    for _ in range(10):
        monitor.push("s", REACT, None, None)
    monitor.wait(20_000)
    assert monitor.find("s").snapshot(monitor.now, monitor.settings)["cooldowns"]["L2"] == 100_000
    monitor.switch(False)
    assert [each["status"] for each in monitor.find("s").interventions] == ["withdrawn"]
    assert monitor.find("s").summary()["phase"] == "healthy"


def test_the_event_log_rotates_and_loses_no_row_in_between(tmp_path):
    log = EventLog(tmp_path / "events.jsonl", {"max_file_size_mb": 0.001, "rotate": True})
    for number in range(500):
        log.write({"number": number, "percent": "%s"})
    log.close()
    files = sorted(tmp_path.iterdir(), reverse=True)
    numbers = [row["number"] for file in files for row in rows_of(file.read_text())]
    assert len(files) == 4 and all(file.stat().st_size <= 1100 for file in files)
    assert numbers == list(range(numbers[0], 500))


def test_an_event_log_that_cannot_be_written_warns_once(tmp_path, capsys):
    log = EventLog(tmp_path / "a" / "events.jsonl", {"max_file_size_mb": 1, "rotate": True})
    log.stream.close()
    log.stream = (tmp_path / "a" / "events.jsonl").open()  # Every write now fails.
    log.write({})
    log.write({})
    log.close()
    assert capsys.readouterr().err.count("the event log is losing rows") == 1
    with pytest.raises(InvalidInputError, match="could not be written"):
        EventLog(tmp_path / "a" / "events.jsonl" / "b", {"max_file_size_mb": 1, "rotate": True})


def test_a_quiet_session_keeps_its_events_beside_a_busy_one():
    monitor = Timed()
    monitor.push("quiet", SPEC, None, None)
    for _ in range(600):
        monitor.push("busy", SPEC, None, None)
    assert "score_computed" in [row["type"] for row in monitor.events("quiet")]


def test_the_demo_goes_through_all_three_levels_and_recovers_on_the_way():
    monitor = Timed(demo.SETTINGS)
    story, phases = demo.Demo(monitor), []
    story.advance()
    assert (story.state, monitor.sessions) == ("waiting", {})
    story.play()
    while story.state == "playing":
        story.advance()
        phases.append(monitor.find(demo.NAME).summary()["phase"])
    session = monitor.find(demo.NAME)
    assert set(session.levels) == {"L1", "L2", "L3"} and not session.unanswered()
    assert "healthy" in phases[phases.index("critical") :] and phases[-1] == "restart"
    story.play()
    assert monitor.counts() == {demo.NAME: 1} and not monitor.find(demo.NAME).levels


def test_a_session_s_events_hold_no_other_session_s_interventions():
    monitor = Timed()
    for name in "ab":
        monitor.push(name, SPEC, None, None)
    monitor.reset("a")
    assert {row["sessionId"] for row in monitor.events("b")} == {"b"}
    assert monitor.events("a")[-1]["type"] == "intervention_triggered"


def test_resets_before_one_request_count_as_one():
    monitor = Timed({"intervention": {"enabled": True, "cooldowns": {"L2_ms": 0}}})
    monitor.push("s", SPEC, None, None)
    first, session = monitor.reset("s"), monitor.find("s")
    assert monitor.reset("s") == first
    for _ in range(40):
        monitor.stream("s", REACT, None, last=True)
    assert (session.levels, session.engine.escalation.resets) == ({"L2": 1}, 1)
    monitor.acknowledge("s", "L2", first["id"], done=True)
    monitor.stream("s", REACT, None, last=True)
    assert session.levels == {"L2": 2}


def following(folder, sessions=None, **source):
    own = {"event_source": {"folder": str(folder), **source}, "sessions": sessions or {}}
    monitor = Timed(own | ON)
    follower = Follower(monitor, folder)

    def poll():
        asyncio.run(follower.poll())
        return monitor.counts()

    return monitor, follower, poll


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_a_folder_is_followed_through_new_logs_and_torn_frames(tmp_path):
    plain = write_log(tmp_path, "old", [SPEC] * 450)
    _, _, poll = following(tmp_path)
    assert poll() == {"old": 450}
    packed = write_log(tmp_path, "new", [SPEC])
    packed.write_bytes(zstandard.compress(packed.read_bytes()))
    packed = packed.rename(f"{packed}.zstd")
    frame = zstandard.compress(lines([message(1, REACT)]).encode())
    append(packed, frame[:20])
    assert poll() == {"old": 450, "new": 1}
    append(packed, frame[20:])
    append(plain, lines([message(450, REACT)]).encode())
    assert poll() == poll() == {"old": 451, "new": 2}


def test_starting_from_the_end_skips_only_what_was_there(tmp_path):
    path = write_log(tmp_path, "old", [SPEC] * 3)
    _, _, poll = following(tmp_path, start_from="end")
    assert poll() == {}
    append(path, lines([message(3, REACT)]).encode())
    write_log(tmp_path, "new", [SPEC] * 2)
    assert poll() == {"old": 1, "new": 2}


def test_a_damaged_log_is_named_and_the_others_go_on(tmp_path):
    append(write_log(tmp_path, "bad", [SPEC]), f"{SECRET}\n".encode())
    write_log(tmp_path, "good", [SPEC] * 2)
    monitor, follower, poll = following(tmp_path)
    assert poll() == {"bad": 1, "good": 2}
    (problem,) = follower.problems()
    assert "line 3 of bad/session.v4.jsonl" in problem
    assert SECRET not in json.dumps(list(monitor.recent))


def test_a_pushed_session_is_not_counted_again_from_its_log(tmp_path):
    path = write_log(tmp_path, "s", [REACT] * 10)
    monitor, _, poll = following(tmp_path)
    assert poll() == {"s": 10}
    monitor.push("s", SPEC, None, None)
    append(path, lines([message(10, SPEC)]).encode())
    assert poll() == {"s": 1} and not monitor.find("s").unanswered()


def test_a_followed_session_is_measured_and_never_reset(tmp_path):
    write_log(tmp_path, "s", [REACT] * 25)
    monitor, _, poll = following(tmp_path)
    poll()
    with pytest.raises(InvalidInputError, match="only followed"):
        monitor.reset("s")
    snapshot = monitor.find("s").snapshot(monitor.now, monitor.settings)
    assert (snapshot["interventions"], snapshot["deliverable"]) == ([], False)
    assert (snapshot["window"]["size"], snapshot["latest"]["band"]) == (20, "react")


def test_a_followed_session_stays_while_idle_and_goes_with_its_log(tmp_path):
    path = write_log(tmp_path, "s", [SPEC] * 3)
    monitor, _, poll = following(tmp_path)
    poll()
    monitor.wait(10 * 3_600_000)
    assert poll() == {"s": 3}
    append(path, lines([message(3, REACT)]).encode())
    assert poll() == {"s": 4}
    shutil.rmtree(path.parent)
    assert poll() == {}


@pytest.mark.parametrize(("start", "count"), [("beginning", 5), ("end", 2)])
def test_a_session_that_made_room_for_another_returns_with_its_count(tmp_path, start, count):
    path = write_log(tmp_path, "s", [SPEC] * 3)
    _, _, poll = following(tmp_path, {"max": 1}, start_from=start)
    poll()
    append(path, lines([message(3, REACT)]).encode())
    poll()
    write_log(tmp_path, "other", [SPEC])
    assert poll() == {"other": 1}
    append(path, lines([message(4, REACT)]).encode())
    assert poll() == {"s": count}


def test_logs_with_one_id_in_different_folders_are_separate_sessions(tmp_path):
    _, _, poll = following(tmp_path)
    for count, folder in enumerate("abc", 1):
        write_log(tmp_path / folder, "s", [SPEC] * count)
        counts = poll()
    assert list(counts.values()) == [1, 2, 3] and list(counts)[:2] == ["s", "s (--project--)"]


def test_a_followed_session_has_the_times_of_its_log_in_order(tmp_path):
    write_log(tmp_path, "s", [SPEC] * 3)
    monitor, _, poll = following(tmp_path)
    monitor.wait(9000)
    monitor.switch(True)
    poll()
    assert monitor.find("s").summary()["lastActivityAt"] == 2000
    events = [(row["timestamp"], row["type"]) for row in monitor.events("s")]
    assert (events[0], events[-1]) == ((0, "session_start"), (9000, "intervention_toggle"))


def test_a_registered_session_is_found_by_the_pattern_and_followed(tmp_path):
    monitor = Timed({"session_id_pattern": "logs/{sessionId}.jsonl"})
    follower, path = Follower(monitor, tmp_path), write_blocks(tmp_path / "logs/a.jsonl", [SPEC])
    write_blocks(tmp_path / "outside.jsonl", [SPEC])
    found = [follower.register(name, None) for name in ("a", "*", "../outside")]
    assert found == [True, False, False]
    append(path, b'{"reasoning": "We')
    asyncio.run(follower.poll())
    append(path, b' go on."}\n')
    asyncio.run(follower.poll())
    assert monitor.counts() == {"a": 2, "*": 0, "../outside": 0}
