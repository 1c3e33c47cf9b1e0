"""The monitor's page in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from pytest_tool_surface.cli import main
from pytest_tool_surface.monitor import demo
from tests.heavy.harness_web import chromium
from tests.monitor.support import MIXED, ON, REACT, SPEC, TRACES, serving, write_blocks, write_log
from tests.waiting import eventually

MARKUP = "</script><img src=x onerror=alert(1)> {0} $& a/b#c?d"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Any script error, refused resource or request to another address fails the test."""
    page, faults = browser.new_page(locale="en-US"), []
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    own = ("http://127.0.0.1:", "file:", "data:")
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def api(tmp_path):
    with serving(tmp_path) as client:
        yield client


def test_the_curve_moves_on_a_push_and_the_switch_decides_on_interventions(page, api):
    page.goto(api.url)
    expect(page.get_by_text("No reasoning has arrived yet")).to_be_visible()
    expect(page.get_by_text("Nothing shows yet that intervening helps")).to_be_visible()
    api.push("task", [SPEC] * 12)
    expect(page.locator("#facts")).to_contain_text("12 blocks")
    expect(page.locator("#verdict .chip")).to_have_text("spec")
    end = page.locator("#curve .dot")
    low = float(end.get_attribute("cy"))
    api.push("task", [REACT] * 18)
    expect(page.locator("#gauge .value")).to_have_text("0.86")
    assert float(end.get_attribute("cy")) < low - 100
    expect(page.locator("#curve .mark")).to_have_count(0)
    expect(page.locator("#demo")).to_be_hidden()

    switch = page.get_by_role("switch")
    expect(switch).not_to_be_checked()
    switch.click()
    expect(switch).to_be_checked()
    assert api.get("intervention")["enabled"] is True
    api.push("task", [REACT])
    expect(page.locator("#curve .mark")).to_have_text("L2")
    expect(page.locator("#sent")).to_contain_text("waiting")
    switch.click()
    expect(page.locator("#sent")).to_contain_text("withdrawn")

    page.locator("#curve").press("ArrowLeft")
    expect(page.locator("#tip")).to_contain_text("Block 31")
    api.post("reset", {"sessionId": "task"})
    api.push("task", [REACT])
    expect(page.locator("#gauge .value")).to_have_text("1.00")
    expect(page.locator(".healthy:visible")).to_have_count(0)
    expect(page.locator("#tip")).not_to_contain_text("healthy")


def test_the_demo_waits_for_the_page_says_what_it_is_and_plays_again(page, tmp_path, monkeypatch):
    monkeypatch.setattr("pytest_tool_surface.monitor.server.SECONDS_PER_BLOCK", 0.03)
    with serving(tmp_path, demo.SETTINGS, with_demo=True) as api:
        assert api.get("sessions") == []
        page.goto(api.url)
        expect(page.locator("#status")).to_have_text("simulated")
        expect(page.locator("#demo")).to_contain_text("The simulation has ended")
        for term in (
            "A block is",
            "the last 20 blocks",
            "Markers are",
            "The baseline is",
            "The phase says",
        ):
            expect(page.get_by_text(term)).to_be_visible()
        began = api.get("sessions/demo")["startedAt"]
        page.get_by_role("button", name="Play from the start").click()
        eventually(lambda: api.get("sessions/demo")["startedAt"] > began)
        page.get_by_role("button", name="Settings").click()
        expect(page.locator("#settings-note")).to_contain_text("The demo does not save them")


def test_settings_are_applied_refused_and_reset(page, api):
    api.push("task", [MIXED] * 12)
    page.goto(api.url)
    page.get_by_role("button", name="Settings").click()
    page.get_by_label("Spec is below").fill("0.9")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#settings-result")).to_have_text(
        "“Spec is below” must not be above “React is from”."
    )
    page.get_by_label("Spec is below").fill("0.4")
    page.get_by_label("Between hints").fill("1.5")
    page.get_by_label("Resets in a session").fill("")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#yaml")).to_contain_text("spec_max: 0.4")
    assert api.get("config/changes")["changes"] == {
        "bands": {"spec_max": 0.4},
        "intervention": {"max_resets": None, "cooldowns": {"L1_ms": 1500}},
    }
    expect(page.locator("#gauge")).to_contain_text("0.4")
    page.get_by_role("button", name="Reset to defaults").click()
    expect(page.get_by_label("Spec is below")).to_have_value("0.2")
    assert api.get("config")["intervention"]["max_resets"] == 3


def test_language_theme_and_bar_survive_a_reload(page, api):
    api.push("task", [MIXED] * 12)
    page.emulate_media(color_scheme="dark")
    page.goto(api.url)
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 24)")
    for name in ("Light", "中文", "精简"):
        page.get_by_role("button", name=name).click()
    page.reload()
    expect(page.locator("#bar-band")).to_have_text("混合")
    expect(page.locator("#bar-ratio")).to_have_text("0.33")
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 245, 247)")
    assert page.locator("body").bounding_box()["height"] < 120
    page.get_by_role("button", name="展开").click()
    expect(page.locator("#now")).to_contain_text("两种措辞混用")
    assert not re.search("undefined|NaN|null", page.locator("body").inner_text())


def test_a_session_id_stays_text_and_can_be_reset_in_a_narrow_window(page, api):
    api.push(MARKUP, [SPEC])
    api.post("sessions/empty/register")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(api.url)
    expect(page.locator("#name")).to_have_text("empty")
    page.get_by_title(MARKUP).click()
    expect(page.locator("#name")).to_have_text(MARKUP)
    page.get_by_role("button", name="Reset now").click()
    expect(page.locator("#question")).to_contain_text(MARKUP)
    page.get_by_role("button", name="Reset", exact=True).click()
    expect(page.locator("#sent")).to_contain_text("asked for")
    expect(page.locator("img")).to_have_count(0)
    assert page.locator("html").evaluate("root => root.scrollWidth") == 360


def test_the_page_says_when_the_monitor_is_gone_and_finds_it_again(page, tmp_path):
    with serving(tmp_path) as api:
        page.goto(api.url)
        expect(page.get_by_role("switch")).to_be_enabled()
    expect(page.locator("#status")).to_contain_text("offline")
    expect(page.get_by_role("switch")).to_be_disabled()
    with serving(tmp_path, ON, port=api.port):
        expect(page.get_by_role("switch")).to_be_checked()


def test_settings_errors_use_the_form_s_labels_units_and_language(page, api):
    api.push("task", [SPEC] * 4)
    page.goto(f"{api.url}/#lang=zh")
    page.get_by_role("button", name="设置").click()
    for label, value, error in [
        ("窗口大小", "0", "“窗口大小（块）”不能小于 1。"),  # noqa: RUF001
        ("窗口大小", "2.5", "必须是整数"),
        ("窗口大小", "", "需要填写数字"),
        ("提示间隔", "9999999", "不能大于 2592000。"),
        ("建立基线所需块数", "51", "不能大于 50。"),
    ]:
        field = page.get_by_label(label)
        before = field.input_value()
        field.fill(value)
        page.get_by_role("button", name="应用").click()
        expect(page.locator("#settings-result")).to_contain_text(error)
        field.fill(before)
    page.get_by_label("建立基线所需块数").fill("3")
    page.get_by_role("button", name="应用").click()
    expect(page.locator("#verdict")).to_contain_text("4 / 5")


def test_the_view_stays_on_a_session_that_has_gone(page, tmp_path):
    with serving(tmp_path, {"sessions": {"max": 1}}) as api:
        api.push("first", [SPEC])
        page.goto(api.url)
        expect(page.locator("#name")).to_have_text("first")
        api.push("second", [SPEC])
        expect(page.get_by_text("Session “first” is not in the monitor")).to_be_visible()
        expect(page.get_by_role("button", name="Reset now")).to_be_hidden()
        page.get_by_title("second").click()
        expect(page.locator("#name")).to_have_text("second")


def test_a_followed_session_has_its_own_date_and_no_reset(page, tmp_path):
    write_log(tmp_path / "logs", "logged", [REACT] * 12)
    with serving(tmp_path, ON | {"event_source": {"folder": "logs"}}) as api:
        page.goto(api.url)
        expect(page.get_by_text("no intervention can reach its agent")).to_be_visible()
        expect(page.get_by_role("button", name="Reset now")).to_be_hidden()
        expect(page.get_by_title("logged")).to_contain_text(re.compile("1970-01-01|1969-12-31"))


def test_on_a_phone_the_bar_s_curve_is_clear_of_the_switch(page, api):
    api.push("task", [MIXED] * 12)
    page.set_viewport_size({"width": 390, "height": 200})
    page.goto(f"{api.url}/#view=bar")
    expect(page.locator("#bar-band")).to_have_text("mixed")
    expect(page.get_by_role("switch")).to_have_accessible_description(re.compile("V4 Pro 0813"))
    curve, switch = (page.locator(name).bounding_box() for name in ("#bar-curve", "#switch"))
    assert curve["width"] > 150 and curve["y"] + curve["height"] <= switch["y"]


def test_a_replay_is_a_standalone_page(page, tmp_path):
    blocks = write_blocks(tmp_path / "blocks.jsonl", [SPEC] * 2, sessionId=MARKUP, sequence=1)
    blocks.write_text((TRACES / "03-react-to-l3.input.jsonl").read_text() + blocks.read_text())
    assert main(["replay", str(blocks), "--interventions", "--html", str(tmp_path / "a.html")]) == 0
    page.goto((tmp_path / "a.html").as_uri())
    expect(page.locator("#curve .mark")).to_have_text(["L1", "L2", "L2", "L3"])
    expect(page.get_by_role("switch")).to_be_hidden()
    page.get_by_title(MARKUP).click()
    expect(page.locator("#name")).to_have_text(MARKUP)
    expect(page.locator("#facts")).to_have_text("1 block · 1 dropped for a stale sequence")
    expect(page.locator("img")).to_have_count(0)
