"""The commands that the manual shows. `.ci/run` runs those that install or measure."""

import re
import shutil

import pytest

from pytest_tool_surface.core.compare import categories
from tests.builders import DATA
from tests.pages import ROOT, fenced, follow, shell


@pytest.fixture
def example(tmp_path):
    left_out = shutil.ignore_patterns(".*", "tool-surface-reports")
    return shutil.copytree(ROOT / "example_project", tmp_path / "example", ignore=left_out)


def test_the_readme(tmp_path):
    assert follow("README.md", tmp_path) == [0, 1, 0]
    assert shell("pytest", tmp_path)[0] == 0
    plan = tmp_path / "time.surface.yaml"
    plan.write_text(plan.read_text().replace("UTC", "Europe/Paris"))
    assert "surface drift: description-changed 2" in shell("pytest", tmp_path)[1]
    assert "{+Europe/Paris+}" in shell("pytest --surface-explain", tmp_path)[1]


def test_plans(example):
    assert follow("docs/reference/plans.md", example) == [0, 0]


def test_production(example):
    assert follow("docs/guides/production.md", example) == [0]


def test_migrations(example):
    fixtures = (example / "conftest.py").read_text()
    assert (
        fenced("docs/guides/migrations.md", "yaml")[0]
        in (example / "agent.surface.yaml").read_text()
    )
    assert follow("docs/guides/migrations.md", example, "agent.surface.yaml") == [0, 0]
    with (example / "conftest.py").open("a") as conftest:
        conftest.write(fixtures)
    assert "XPASS agent.surface.json::reader" in shell("pytest -rX", example)[1]


@pytest.mark.parametrize(("page", "commands"), [("formats", 3), ("version-1", 2)])
def test_pages_on_version_1(tmp_path, page, commands):
    shutil.copyfile(DATA / "v1/manifests/ok-basic.surface.json", tmp_path / "agent.surface.json")
    assert follow(f"docs/reference/{page}.md", tmp_path) == [0] * commands


def test_every_category_is_explained():
    page = (ROOT / "docs/reference/categories.md").read_text(encoding="utf-8")
    assert [name for name in categories.ALL if f"`{name}`" not in page] == []


def links(page):
    """The file and the anchor of each relative link or picture."""
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', page.read_text("utf-8")):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    prose = re.sub(r"(?ms)^```.*?^```$", "", page.read_text("utf-8"))
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = [
        (page, target, anchor)
        for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *DATA.glob("**/README.md"))
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_index_names_every_page():
    index = ROOT / "docs/README.md"
    named = {target for target, _ in links(index)}
    assert {page.resolve() for page in ROOT.glob("docs/**/*.md") if page != index} == named
