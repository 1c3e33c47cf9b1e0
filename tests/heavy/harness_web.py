"""The real harness's web page, with a scripted model behind it and Chromium in front."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from pytest_tool_surface.system.process import process_group
from tests.heavy.harness import FULL_ACCESS, QUIET_ENV, QUIET_PATCHES
from tests.waiting import eventually

# The PyPI build 0.2.1rc2 packs one package where its workspace controller cannot find it, and lacks
# a dependency of office-to-pdf. `disabled` is evaluated before the row is imported.
_BUILD_FIXES = """\
- id: workspace-controller
  disabled: !!js >-
    (globalThis.webFix ??= process.getBuiltinModule('node:module').registerHooks({
    resolve: (name, context, next) => next(name,
      name !== '@deepseek-ai/dsh-host-directory-picker' ? context : { ...context,
      parentURL: 'file:///snapshot/node/node_modules/@deepseek-ai/dsh/node_modules/'
        + name + '-browse/lib/index.js' }) }), false)
- {id: office-to-pdf, disabled: true}
"""
# Without a network, the page would report that it is disconnected from loopback too.
_ONLINE = "Object.defineProperty(Navigator.prototype, 'onLine', {get: () => true})"

expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def web_profile(harness):
    """Run `dsh web`, and give the address that logs a browser in."""
    patches, log = harness.home / "web-patch.yml", harness.home / "web.log"
    patches.write_text(_BUILD_FIXES + "".join(f"- {json.dumps(row)}\n" for row in QUIET_PATCHES))
    command = [Path(sys.executable).with_name("dsh"), "web", "--patch", patches, "--no-open"]
    home = {"HOME": str(harness.home), "DSH_HOME": str(harness.home)}
    model = {"DEEPSEEK_BASE_URL": harness.url, "DEEPSEEK_API_KEY": "dummy"}
    with (
        log.open("w") as output,
        process_group(
            [*map(str, command), "--host", "127.0.0.1", "--port", "0"],
            cwd=harness.project,
            env={**os.environ, **QUIET_ENV, **FULL_ACCESS, **home, **model},
            stdout=output,
            stderr=subprocess.STDOUT,
        ),
    ):
        yield eventually(lambda: re.search(r"(http://\S+token=\S+)\n", log.read_text()), 120)[1]


class Web:
    """A logged-in browser tab with the harness's project as its workspace."""

    def __init__(self, browser, harness, address, *, first_visit=True):
        self.harness, self.origin = harness, address.partition("/?")[0]
        context = browser.new_context(locale="en-US", viewport={"width": 1280, "height": 720})
        context.add_init_script(_ONLINE)
        self.page = page = context.new_page()
        self.errors = []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.goto(address)
        if first_visit:
            self._choose_workspace()

    def _choose_workspace(self):
        page = self.page
        page.get_by_role("button", name="Continue").click()
        page.get_by_role("button", name="Add workspace").click()
        page.get_by_role("button", name="Edit path").click()
        page.get_by_role("textbox", name="Edit path").fill(str(self.harness.project))
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Open", exact=True).click()
        expect(page.get_by_role("dialog")).to_have_count(0)

    def new_conversation(self):
        self.page.get_by_role("button", name="New session").first.click()
        expect(self.page.locator("[data-turn-tail]")).to_have_count(0)

    def send(self, text, *replies):
        self.harness.replies[:], self.harness.requests[:] = replies, []
        self.page.locator("[contenteditable=true]").fill(text)
        expect(self.page.get_by_role("button", name="Send message")).to_be_enabled()
        self.page.keyboard.press("Enter")

    def screenshot(self, name):
        """Kept for a person to look at, if SCREENSHOTS names a folder."""
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"{name}.png"), animations="disabled")
