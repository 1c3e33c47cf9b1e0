import pytest

from tests.monitor.support import MIXED, REACT, SECRET, SPEC, lines, write_blocks, write_log

LOUD = ("-l", "--full-trace", "-vv", "-rA", "--junitxml=junit.xml", "-o", "junit_logging=all")


def check(pytester, trajectory, *options):
    pytester.path.joinpath("agent.trajectory.yaml").write_text(trajectory)
    result = pytester.runpytest(*LOUD, *options)
    assert SECRET not in result.stdout.str() + (pytester.path / "junit.xml").read_text()
    return result


def test_each_log_is_one_item_that_passes_fails_or_skips(pytester):
    logs = pytester.path / "logs"
    write_log(logs, "steady", [f"{MIXED} {SECRET}"] * 12)
    write_log(logs, "short", [f"{REACT} {SECRET}"] * 3)
    write_log(logs, "quiet", [SECRET] * 12 + ["Let me look."])
    write_blocks(
        pytester.path / "drift.jsonl", [SPEC] * 10 + [f"{REACT} {SECRET}"] * 12 + [SPEC] * 30
    )
    result = check(pytester, "logs: [logs, '*.jsonl', drift.jsonl]\nworstBand: mixed\n")
    result.assert_outcomes(passed=1, failed=1, skipped=2)
    result.stdout.fnmatch_lines_random(
        [
            "PASSED agent.trajectory.yaml::logs/--project--/steady/session.v4.jsonl",
            "FAILED agent.trajectory.yaml::drift.jsonl - trajectory drift: react 9 of 43 j*",
            "worst window: ratio 0.50, 24 negative and 24 positive markers",
            "SKIPPED *quiet*too few markers to judge: 1 in 13 blocks*",
            "SKIPPED *short*too few markers to judge: 6 in 3 blocks*",
        ]
    )


def test_the_nearest_settings_apply_and_their_resets_hide_nothing(pytester):
    pytester.path.joinpath("tool-surface.yaml").write_text(
        "monitor: {threshold: {baseline_min_samples: 2}, intervention: "
        "{enabled: true, await_baseline: false, cooldowns: {L2_ms: 0}}}"
    )
    write_blocks(pytester.path / "sub" / "a.jsonl", [REACT] * 3)
    pytester.path.joinpath("sub", "a.trajectory.yaml").write_text("logs: a.jsonl\nworstBand: spec")
    pytester.runpytest().assert_outcomes(failed=1)


@pytest.mark.parametrize(
    ("trajectory", "advice"),
    [
        (f"logs: [{SECRET}\n", "*line 2*not YAML*"),
        (f"logs: a\nworstBand: spec\n{SECRET}: 1", "*line 3*unknown key*"),
        ("logs: a\nworstBand: mixd", "*did you mean 'mixed'*"),
        ("logs: a\nworstBand: spec\nsettings: none.yaml", "*none.yaml does not exist*"),
        ("logs: none/*.jsonl\nworstBand: spec", "*no log is there*"),
        ("logs: none.jsonl\nworstBand: spec", "*does not exist*"),
        ("logs: damaged.jsonl\nworstBand: react", "*line 2 of the log is not JSON*"),
    ],
)
def test_a_fault_is_one_failing_item_and_the_suite_runs(pytester, trajectory, advice):
    pytester.makepyfile("def test_other(): pass")
    pytester.path.joinpath("damaged.jsonl").write_text(f'{{"text": "{SECRET}"}}\n{SECRET}\n')
    result = check(pytester, trajectory)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines([advice])


@pytest.mark.parametrize("raised", [KeyError, KeyboardInterrupt])
def test_an_internal_error_or_ctrl_c_shows_no_reasoning(pytester, monkeypatch, capsys, raised):
    def fail(_, text):
        raise KeyError(text) if raised is KeyError else KeyboardInterrupt

    monkeypatch.setattr("pytest_tool_surface.monitor.lexicon.Lexicon.count", fail)
    write_blocks(pytester.path / "a.jsonl", [SECRET])
    pytester.path.joinpath("a.trajectory.yaml").write_text("logs: a.jsonl\nworstBand: spec")
    pytester.inline_run(*LOUD, no_reraise_ctrlc=True)
    shown = capsys.readouterr().out
    assert raised.__name__ in shown and SECRET not in shown


def test_an_xfail_mark_for_drift_excuses_drift_only(pytester):
    pytester.makeconftest(
        """
        import pytest
        from pytest_tool_surface.core.errors import DriftError

        def pytest_collection_modifyitems(items):
            for item in items:
                item.add_marker(pytest.mark.xfail(raises=DriftError))
        """
    )
    write_blocks(pytester.path / "a.jsonl", [REACT] * 12)
    check(pytester, "logs: [a.jsonl, b.jsonl]\nworstBand: spec").assert_outcomes(
        xfailed=1, failed=1
    )


def test_blocks_that_were_dropped_are_no_pass(pytester):
    runs = ({"sequence": number, "text": text} for text in (SPEC, REACT) for number in range(12))
    pytester.path.joinpath("joined.jsonl").write_text(lines(runs))
    result = check(pytester, "logs: joined.jsonl\nworstBand: spec")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*12 of the log's 24 blocks were not judged*'sessionId'*"])


def test_rows_typed_as_the_harness_types_reasoning_are_judged(pytester):
    write_blocks(pytester.path / "a.jsonl", [REACT] * 12, type="reasoning")
    check(pytester, "logs: a.jsonl\nworstBand: spec").assert_outcomes(failed=1)
