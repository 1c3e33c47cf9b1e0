"""`--surface-html`, in Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.builders import tool

HOSTILE = '"><img src=x onerror="document.title=1"><script>document.title=1</script>{0}'


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page()
        browser.close()


def review(project, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    project.run("--surface-html=out/review.html")
    page.goto((project.path / "out/review.html").as_uri())
    assert requests == [page.url]


def test_the_matrix_and_the_changes(project, page):
    find, send, old = tool(), tool("send"), tool("old")
    project.lock(owner=[find, send, old], reader=[find])
    project.show(owner=[find, tool("send", "Find any order."), tool("new")])
    review(project, page)
    assert page.inner_text("h1") == "Surfaces to review: 1 of 2"
    rows = page.eval_on_selector_all(
        "tbody tr",
        "rows => rows.map(row => [...row.cells].map(cell => cell.title || cell.innerText))",
    )
    assert rows == [
        ["new", "added", ""],
        ["send", "changed", ""],
        ["old", "removed", ""],
        ["find", "same", "same"],
    ]
    page.click("tbody a:text('send')")
    assert (page.inner_text(":target del"), page.inner_text(":target ins")) == ("one", "any")


def test_tool_text_stays_text(project, page):
    project.lock(a=[tool()])
    project.show(
        a=[tool(description="Find\u200b one order."), tool(HOSTILE, HOSTILE, **{HOSTILE: HOSTILE})]
    )
    review(project, page)
    assert page.locator("img, script").count() == 0 and page.title() == "Tool surface review"
    assert (
        page.inner_text("h3 code")
        == page.inner_text("ins")
        == page.inner_text("tbody th")
        == HOSTILE
    )
    assert page.inner_text("mark") == "<U+200B>"


def test_light_dark_and_narrow(project, page):
    project.lock(a=[tool()])
    project.show(a=[tool("x" * 200, "y" * 500)])
    review(project, page)
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    page.set_viewport_size({"width": 380, "height": 700})
    assert len(backgrounds) == 2 and page.evaluate("document.documentElement.scrollWidth") <= 380
