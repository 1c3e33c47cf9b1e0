import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pytest_tool_surface.core.impact.assessor import Assessor
from pytest_tool_surface.review import markdown
from pytest_tool_surface.review.model import Review
from pytest_tool_surface.review.surfaces import surface_review, tool_changes
from tests.builders import lock, tool
from tests.review.support import FIND, READ_ONLY, REWORDED, taking


def render(*versions):
    old, new = map(lock, versions)
    changes = tool_changes(old, new, Assessor())
    surface = surface_review(("a.surface.json", "a"), "changed", old, new, changes)
    return markdown.render(Review([surface], compared="in main..."))


def test_the_worst_is_open_and_the_rest_is_folded():
    text = render(
        [FIND, taking("list", n={})],
        [REWORDED, taking("list", required="n", n={}), taking("look") | READ_ONLY],
    )
    shown, _, folded = text.partition("<details>")
    assert re.fullmatch(
        r"### 1 of 1 surface changed: 1 breaking, 2 wording; "
        r"2 to 3 tools, \d+ to \d+ bytes \(\+\d+\.\d%\)",
        text.splitlines()[0],
    )
    assert "Parameter `n` is now required. This call was valid and is now rejected: `{}`" in shown
    assert "find" not in shown and "+ description: Find any order." in folded


PIECES = [
    "`",
    "```",
    "\n",
    " ",
    '"',
    "\\",
    "(",
    ")",
    "<img src=x>",
    "</details>",
    "![a](b)",
    "@evil",
    "www.evil.com",
    "#1",
    "*",
    "~~~",
    "\r",
]
hostile = st.lists(st.sampled_from(PIECES), min_size=1, max_size=7).map("".join)


@pytest.mark.heavy
@given(hostile)
@example("` @evil <img src=x> `")
def test_tool_text_is_inert(text):
    before = [taking("one", **{text: {"enum": [text, 1]}}), tool(f"old {text}", "Gone.")]
    after = [
        taking("one", text, **{text: {"enum": [1], "pattern": text}}),
        tool(f"old {text} 2", "Gone."),
        tool(text, text),
    ]
    for block in MarkdownIt("commonmark").parse(render(before, after)):
        if block.type == "html_block":
            assert re.fullmatch(
                r"<details><summary>[\w: ]+</summary>\n|</details>\n", block.content
            )
        for token in block.children or ():
            assert token.type in ("text", "code_inline", "strong_open", "strong_close")
            assert token.type != "text" or not re.search("[@#<]|evil", token.content)


@pytest.mark.heavy
def test_a_large_review_fits_a_comment_and_names_every_change():
    old, new = ([tool(f"t{n}", f"{word}{n} " * 80) for n in range(300)] for word in ("old", "new"))
    text = render(old, [*new[:-1], taking("pay", "Pay.")])
    assert len(text.encode()) < 65_536 and all(f"`t{n}`" in text for n in range(300))
    assert "did not fit" in text.splitlines()[-1]
    assert text.count("<details>") == text.count("</details>")
