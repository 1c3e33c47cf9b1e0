"""The bundle in the real harness's web page, in Chromium."""

import json
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from pytest_tool_surface.cli import main
from pytest_tool_surface.harness.tools import bundle_tools
from tests.heavy.harness import Harness, Reply, mcp_server
from tests.heavy.harness_web import Web, chromium, web_profile
from tests.monitor.support import MIXED, REACT, SPEC, Client, free_port
from tests.waiting import eventually

PERSONA = "You are a helpful software engineer assistant."
DONE = Reply(text="The parser is fixed.")


def blocks(text, count):
    """Chunks that are each long enough to be cut off as one block."""
    clause = text.replace(".", ";") + " "
    return [clause * (1000 // len(clause) + 1) + "so. "] * count


def shell(command):
    return Reply(call=("bash", {"command": command, "description": "Edit a file"}))


def pytest_in(folder, *options):
    subprocess.run([sys.executable, "-m", "pytest", "-q", *options], cwd=folder, check=True)


def tool_names(request):
    return [tool["name"] for tool in request["tools"]]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@contextmanager
def installed(browser, folder, settings, *options):
    with Harness(folder) as harness, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DSH_HOME", str(harness.home))
        patch.chdir(harness.project)
        (harness.project / "tool-surface.yaml").write_text(json.dumps(settings))
        assert main(["install", "dsh", *options]) == 0
        with web_profile(harness) as address:
            web = Web(browser, harness, address)
            yield web
            web.page.close()
            assert web.errors == []


def system_prompts(request):
    later = [message for message in request["messages"] if message["role"] == "system"]
    return [json.dumps(prompt) for prompt in (request["system"], *later)]


def held(text, release):
    """Streamed text that does not end until the event is set."""
    yield text
    release.wait(120)


@contextmanager
def in_chinese(page):
    page.evaluate("document.documentElement.lang = 'zh-CN'")
    yield
    page.evaluate("document.documentElement.lang = 'en'")


@pytest.fixture(scope="module")
def api():
    return Client(free_port())


@pytest.fixture(scope="module")
def shared(browser, api, tmp_path_factory):
    gate = {"checks": [{"name": "tests", "command": "! test -e broken"}], "maxReruns": 1}
    settings = {"gate": gate, "monitor": {"dashboard": {"port": api.port}}}
    with installed(browser, tmp_path_factory.mktemp("web"), settings, "--monitor") as web:
        yield web


@pytest.fixture
def web(shared, api):
    eventually(api.is_up)
    (shared.harness.project / "broken").unlink(missing_ok=True)
    api.post("config/changes", {})
    shared.new_conversation()
    return shared


@pytest.fixture
def panel(web):
    web.page.get_by_role("button", name="Reasoning monitor").click()
    yield web.page.locator(".tool-surface-panel iframe").content_frame
    web.page.get_by_role("button", name="Close the monitor").click()


def test_the_curve_moves_while_reasoning_streams(web, panel, api):
    def reasoning():
        yield from blocks(SPEC, 13)
        drift.wait(120)
        yield from blocks(MIXED, 4) + blocks(REACT, 14)
        finish.wait(120)

    drift, finish = threading.Event(), threading.Event()
    expect(panel.get_by_text("No conversation is open")).to_be_visible()
    web.screenshot("panel-empty")
    web.send("Fix the date parser.", Reply(reasoning(), DONE.text))
    expect(panel.locator("#facts")).to_have_text("12 blocks")
    expect(panel.locator("#verdict .chip")).to_have_text("spec")
    before = float(panel.locator("#curve .dot").get_attribute("cy"))
    drift.set()
    expect(panel.locator("#facts")).to_have_text("30 blocks")
    expect(panel.locator("#verdict .chip")).to_have_text("react")
    assert float(panel.locator("#curve .dot").get_attribute("cy")) < before - 50
    api.push("another conversation", [SPEC])
    expect(web.page.get_by_text(DONE.text)).to_have_count(0)
    web.screenshot("panel-streaming")
    finish.set()
    expect(web.page.get_by_text(DONE.text)).to_be_visible()
    expect(panel.locator("#facts")).to_have_text("31 blocks")


def test_the_reset_button_changes_the_next_request(web, panel, api):
    def look_again(request):
        if PERSONA in json.dumps(request):
            web.harness.replies.append(DONE)
        else:  # The bundle learns of a reset within half a second.
            web.harness.replies.append(look_again)
        return shell(f"echo {len(web.harness.requests)}")

    web.send("Look at the parser.", Reply(blocks(REACT, 3), "I have looked."))
    expect(web.page.get_by_text("I have looked.")).to_be_visible()
    (first,) = web.harness.requests
    panel.get_by_role("button", name="Reset now").click()
    expect(panel.locator("#question")).to_contain_text("this conversation (session-")
    web.screenshot("panel-confirm")
    panel.get_by_role("button", name="Reset", exact=True).click()
    expect(panel.locator("#facts")).to_contain_text("L2 waits for the next request")
    session = api.get("overview")["selected"]
    api.post("reset", {"sessionId": session})  # A second one, before the same request.
    expect(panel.locator("#phase")).to_be_hidden()
    web.send("Go on.", look_again)
    expect(web.page.get_by_text(DONE.text)).to_be_visible()
    *_, reset, after = web.harness.requests
    assert PERSONA not in json.dumps(first) and PERSONA in json.dumps(reset)
    assert tool_names(reset) == ["bash"]
    assert sorted(tool_names(after)) == sorted(tool_names(first))
    expect(panel.locator("#sent")).to_contain_text("carried out")
    assert api.get(f"sessions/{session}")["levelCounts"] == {"L2": 1}
    (full,), (minimal,) = system_prompts(first), system_prompts(reset)
    for advice in ("read tool", "glob tool", "job_output", "web_search", "Use present"):
        assert advice in full and advice not in minimal
    assert "bash result" in minimal and system_prompts(after) == [full]

    web.new_conversation()
    web.send("Look again.", Reply(blocks(REACT, 2), DONE.text))
    expect(panel.locator("#events")).to_contain_text("Block 2")
    expect(panel.locator("#events")).not_to_contain_text("L2")


def test_a_failed_gate_and_a_changed_lock_are_shown_in_chat(web, panel):
    notices = web.page.get_by_role("note")
    claim = Reply(blocks(SPEC, 12) + blocks(MIXED, 4) + blocks(REACT, 14), "All tests pass.")
    web.send("Fix the date parser.", shell("touch broken"), DONE, claim)
    expect(notices).to_contain_text(["Checks are failing"])
    expect(notices).to_contain_text("tests (exit 1)")
    box, beside = notices.bounding_box(), web.page.locator(".tool-surface-panel").bounding_box()
    assert box["y"] > web.page.get_by_text(claim.text).bounding_box()["y"]
    prompt = web.page.locator("[contenteditable=true]").bounding_box()
    assert max(box["x"] + box["width"], prompt["x"] + prompt["width"]) <= beside["x"]
    web.screenshot("chat-failed")
    web.send("Are you sure?", Reply(text="Yes."))
    expect(notices).to_contain_text(["gave up", "no file has changed since: tests (exit 1)"])
    web.send("Try again.", shell("rm broken; echo {} > agent.surface.json"), DONE, DONE)
    expect(notices).to_contain_text(["Checks are failing", "agent.surface.json"])
    web.page.reload()
    expect(notices).to_contain_text(["Checks are failing", "A lock or plan was changed"])
    with in_chinese(web.page):
        expect(notices).to_contain_text(["tests (退出码 1)", "没有文件改动", "本轮修改了"])
        assert not re.search("[a-z]+ [a-z]+ [a-z]+", " ".join(notices.all_inner_texts()))
        web.screenshot("chat-notices")


def test_a_turn_that_is_stopped_or_fails_after_a_correction_gets_its_notice(web):
    notices, release = web.page.get_by_role("note"), threading.Event()
    web.send("Fix it.", shell("touch broken"), DONE, Reply(text=held("Looking again.", release)))
    expect(web.page.get_by_text("Looking again.")).to_be_visible()
    web.page.get_by_role("button", name="Stop").click()
    expect(notices).to_contain_text(["no file has changed since: tests (exit 1)"])
    release.set()
    web.send("Go on.", DONE, shell("echo more > broken"), Reply(fails=True))
    expect(notices).to_contain_text(["tests", "before the latest edits were checked: tests"])
    web.screenshot("chat-interrupted")
    web.page.reload()
    expect(notices).to_have_count(2)
    web.send("Undo it.", shell("rm broken"), Reply(text="Undone."))
    expect(web.page.locator("[data-turn-tail]")).to_have_count(3)
    expect(notices).to_have_count(2)


def test_restart_advice_is_shown_in_chat(web, api):
    def drift(request):
        if "A fresh session may help" in json.dumps(request):
            return DONE
        web.harness.replies.append(drift)
        return Reply(blocks(REACT, 10), call=shell(f"echo {len(web.harness.requests)}").call)

    api.post("config/changes", {"intervention": {"enabled": True, "max_resets": 0}})
    web.send("Fix the date parser.", drift)
    expect(web.page.get_by_role("note")).to_contain_text("A new conversation is advised")


def test_the_panel_moves_resizes_collapses_and_remembers(web, panel):
    def drag(name, right, down):
        box = page.get_by_role("button", name=name).bounding_box()
        x, y = box["x"] + 8, box["y"] + 8
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + right, y + down, steps=3)
        page.mouse.up()

    page, frame = web.page, web.page.get_by_role("region", name="Reasoning monitor")
    web.send("Fix the date parser.", Reply(blocks(SPEC, 12) + blocks(REACT, 8), DONE.text))
    expect(panel.locator("#facts")).to_have_text("20 blocks")
    page.get_by_role("button", name="Collapse to a bar").click()
    bar, message = frame.bounding_box(), page.get_by_text("Fix the date parser.").bounding_box()
    assert bar["y"] + bar["height"] <= message["y"]
    web.screenshot("panel-bar-default")
    page.get_by_role("button", name="Expand", exact=True).click()
    drag("Move the panel", -20, 40)
    old = frame.bounding_box()
    drag("Move the panel", -500, 30)
    drag("Resize the panel", 400, -40)
    new = frame.bounding_box()
    assert [new[key] - old[key] for key in ("x", "y", "width", "height")] == [
        -500,
        30,
        400,
        -40,
    ]
    web.screenshot("panel-wide")
    drag("Resize the panel", -400, 40)
    page.get_by_role("button", name="Collapse to a bar").click()
    page.reload()
    expect(panel.locator("#bar-band")).to_have_text("mixed")
    assert frame.bounding_box() == old | {"x": new["x"], "y": new["y"], "height": 44}
    web.screenshot("panel-bar")
    drag("Move the panel", 500, -30)
    page.get_by_role("button", name="Expand", exact=True).click()
    expect(panel.locator("#curve")).to_be_visible()
    assert frame.bounding_box() == old
    page.evaluate("""localStorage.setItem('tool-surface.panel', '{"open": true}')""")
    page.reload()


def test_settings_theme_and_language(web, panel, api):
    page, dialog = web.page, web.page.get_by_role("dialog")
    web.send("Fix the date parser.", Reply(blocks(SPEC, 12) + blocks(REACT, 8), DONE.text))
    expect(panel.locator("#facts")).to_have_text("20 blocks")
    page.get_by_role("button", name="Account menu").click()
    page.get_by_role("menuitem", name="Settings").click()
    dialog.get_by_role("button", name="Dark").click()
    dialog.get_by_role("button", name="English").click()
    page.get_by_role("menuitem", name="中文").click()
    expect(panel.locator("html")).to_have_attribute("data-theme", "dark")
    expect(panel.locator("#verdict .chip")).to_have_text("混合")

    dialog.get_by_role("button", name="推理监视器").click()
    settings = dialog.locator("iframe").content_frame
    settings.get_by_label("窗口大小").fill("7")
    settings.get_by_role("button", name="应用").click()
    expect(settings.locator("#settings-result")).to_have_text("已应用。")
    settings.get_by_role("switch").click()
    expect(panel.locator("#switch")).to_be_checked()
    assert api.get("config")["window"]["size"] == 7
    web.screenshot("settings-dark")

    dialog.get_by_role("navigation").get_by_role("button").first.click()
    dialog.get_by_role("button", name="中文").click()
    page.get_by_role("menuitem", name="English").click()
    dialog.get_by_role("button", name="Close").click()
    expect(panel.locator("#verdict .chip")).to_have_text("mixed")
    web.screenshot("panel-dark")


def test_the_minimal_preset_gets_none_of_the_gate_s_tools(web):
    web.page.get_by_role("button", name="Standard mode").click()
    web.page.get_by_role("menuitem", name="Minimal mode").click()
    expect(web.page.get_by_role("button", name="Minimal mode")).to_be_visible()
    web.send("Break it.", shell("touch broken"), DONE, shell("rm broken"), Reply(text="Undone."))
    expect(web.page.get_by_text("Undone.")).to_be_visible()  # The gate still sent it back.
    assert not set(tool_names(web.harness.requests[0])) & bundle_tools().keys()


def test_the_routes_need_the_login(web):
    anonymous = Client(urlsplit(web.origin).port)
    for method, path in [("GET", "monitor"), ("GET", "api/overview"), ("POST", "api/reset")]:
        assert anonymous.request(method, f"/api/tool-surface/{path}")[0].status == 401
    assert web.page.request.get(f"{web.origin}/api/tool-surface/api/overview").ok
    assert not web.page.request.post(f"{web.origin}/api/tool-surface/api/shutdown").ok


def test_a_fault_in_our_script_leaves_the_page_working(web):
    page = web.page.context.new_page()
    # The panel's stylesheet is the first thing that the script adds to the page.
    page.add_init_script(
        """const append = Element.prototype.append
        Element.prototype.append = function (node, ...rest) {
          if (!node?.textContent?.includes('.tool-surface-panel'))
            return append.call(this, node, ...rest)
          window.faulted = true
          throw new Error('a fault')
        }"""
    )
    page.goto(web.origin)
    expect(page.get_by_role("button", name="Account menu")).to_be_visible()
    assert page.evaluate("window.faulted")
    page.close()


def test_the_live_lock_s_advice_works_and_the_monitor_recovers_from_a_typo(browser, tmp_path):
    """The two share one project, because the harness is slow to start."""

    def until_stopped(_request):
        harness.replies.append(until_stopped)
        return shell(f"sleep 0.2 # {len(harness.requests)}")

    def install(*options):
        assert main(["install", "dsh", "--no-gate", "--lock", str(lock), *options]) == 0

    with Harness(tmp_path) as harness, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DSH_HOME", str(harness.home))
        lock, settings = (
            harness.project / "agent.surface.json",
            harness.project / "tool-surface.yaml",
        )
        plan = {"discover": {"dsh": str(harness.sessions)}, "approvedText": True}
        lock.with_suffix(".yaml").write_text(json.dumps(plan))
        with harness.start() as dsh:  # Another surface than the web profile's.
            dsh.run("Say hello.")
        pytest_in(harness.project, "--surface-approve")

        install("--monitor")
        settings.write_text("monitor: {windw: {size: 5}}")
        with web_profile(harness) as address:
            web, release = Web(browser, harness, address), threading.Event()
            notices = web.page.get_by_role("note")
            web.page.get_by_role("button", name="Reasoning monitor").click()
            panel = web.page.locator(".tool-surface-panel iframe").content_frame
            expect(panel.locator("#missing")).to_contain_text("did you mean 'window'")
            web.send("Say hello.", Reply(text=held("Hello.", release)))
            told = ["did you mean 'window'", "unexpected-surface"]
            expect(notices).to_contain_text(told)  # While the model is still answering.
            web.screenshot("chat-running")
            web.page.get_by_role("button", name="Stop").click()
            expect(web.page.locator("[data-turn-tail]").get_by_role("note")).to_contain_text(told)
            expect(notices).to_have_count(2)
            release.set()
            settings.write_text(f"monitor: {{dashboard: {{port: {free_port()}}}}}")
            expect(panel.get_by_text("No recent reasoning")).to_be_visible()
            pytest_in(harness.project, "--surface-approve")
            assert web.errors == []
            web.page.close()

        install("--enforce")
        with (harness.home / "profiles/web/cordis.patch.yml").open("a") as file:
            file.write(f"- {json.dumps(mcp_server(tmp_path, ['MARKER', 'reword']))}\n")
        with web_profile(harness) as address:
            web = Web(browser, harness, address, first_visit=False)
            web.new_conversation()
            web.send("Use the new tool.", DONE)
            failure = web.page.get_by_text(re.compile(r"tool-added \d.*The request was not sent"))
            expect(failure).to_be_visible()
            web.screenshot("chat-enforced")
            assert harness.requests == [] and "MARKER" not in failure.inner_text()
            expect(web.page.get_by_role("button", name="Reasoning monitor")).to_have_count(0)

            pytest_in(harness.project, "--surface-approve")
            web.send("Try again.", Reply(call=("mcp__demo__reword", {})), until_stopped)
            advice = re.compile("description-changed 2.*--surface-approve")
            expect(web.page.get_by_text(advice)).to_be_visible()
            assert "mcp__demo__MARKER" in tool_names(harness.requests[0])
            assert "Reworded" not in json.dumps(harness.requests)

            pytest_in(harness.project, "--surface-approve")
            web.send("Once more.", DONE)
            expect(web.page.get_by_text(DONE.text)).to_be_visible()
            assert "Reworded MARKER" in json.dumps(harness.requests)
            pytest_in(harness.project)
            assert web.errors == []
