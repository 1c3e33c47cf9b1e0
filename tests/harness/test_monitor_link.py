"""The bundle's Python process, against a running monitor."""

from pytest_tool_surface.harness.monitor_link import Link
from tests.monitor.support import ON, REACT, rows_of, serving, write_log
from tests.waiting import eventually


def test_a_resumed_session_gets_interventions_for_new_reasoning_only(tmp_path, capsys):
    write_log(tmp_path / "logs", "s", [REACT] * 12)
    with serving(tmp_path, ON | {"event_source": {"folder": "logs"}}) as api:
        eventually(lambda: api.get("sessions"))
        settings = tmp_path / "tool-surface.yaml"
        settings.write_text(f"monitor: {{dashboard: {{port: {api.port}}}, autoStart: false}}")
        link = Link(settings)
        end = {"kind": "end", "sessionId": "s"}
        link.serve([end])  # A reply that is only a tool call.
        address = {"host": "127.0.0.1", "port": api.port}
        assert rows_of(capsys.readouterr().out) == [{"address": address}]
        link.serve([{"kind": "reasoning", "sessionId": "s", "text": REACT}, end] * 10)
        ((signal,),) = (row["pending"] for row in rows_of(capsys.readouterr().out))
        assert signal["level"] == "L2" and api.get("sessions/s")["blockCount"] == 10
    link.serve([])
    assert rows_of(capsys.readouterr().out) == [{"address": None}, {"pending": []}]


def test_a_typo_is_reported_once_and_the_corrected_settings_are_used(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("pytest_tool_surface.harness.monitor_link._RETRY_SECONDS", 0)
    settings = tmp_path / "tool-surface.yaml"
    settings.write_text("monitor: {windw: {size: 5}}")
    link = Link(settings)
    link.serve([])
    link.serve([])
    (row,) = rows_of(capsys.readouterr().out)
    assert "did you mean 'window'" in row["problem"]
    with serving(tmp_path) as api:
        settings.write_text(f"monitor: {{dashboard: {{port: {api.port}}}}}")
        link.serve([])
    address = {"host": "127.0.0.1", "port": api.port}
    assert rows_of(capsys.readouterr().out) == [{"problem": None}, {"address": address}]
    link.serve([])  # Closes its connection.
