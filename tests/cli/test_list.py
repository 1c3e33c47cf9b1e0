"""`tool-surface list`."""

import csv
import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pytest_tool_surface import cli
from pytest_tool_surface.review.inventory import FORMATS, list_surfaces
from tests.builders import lock, stored, tool

FIND, SEND = tool(annotations={"readOnlyHint": True}), tool("send", "Send it.\nNow.")
SIZES = [len(json.dumps(definition, separators=(",", ":"))) for definition in (FIND, SEND)]
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture
def listed(project, capsys):
    """A readable lock file and a private one, whose sources are gone."""
    project.show(clerk=[FIND, SEND], reader=[FIND])
    project.plan({"clerk": {}, "reader": {}}, approvedText=True)
    private = {"surfaces": {"hidden": {"source": {"file": "clerk.json"}}}, "approvedText": False}
    project.write("private.surface.yaml", private)
    project.approve().assert_outcomes(passed=3)
    for name in ("clerk.json", "reader.json"):
        (project.path / name).unlink()

    def run(*words, code=0):
        capsys.readouterr()
        assert cli.main(["list", *words]) == code
        return "".join(capsys.readouterr())

    return run


def render(kind, *tools):
    return FORMATS[kind](list_surfaces("a.surface.json", stored(True, a=lock(tools))))


def test_text(listed):
    assert listed().splitlines() == [
        f"clerk (agent.surface.json): 2 tools, 1 can write, {sum(SIZES)} bytes",
        f"  read-only      {SIZES[0]} B  find",
        f"  can write      {SIZES[1]} B  send",
        f"reader (agent.surface.json): 1 tool, 0 can write, {SIZES[0]} bytes",
        f"  read-only      {SIZES[0]} B  find",
        "hidden (private.surface.json): 2 private tools, which may write",
    ]


def test_can_write_keeps_what_is_not_known_to_be_read_only(listed):
    assert list(csv.reader(listed("--can-write", "--format=csv").splitlines())) == [
        ["lock_file", "surface", "tool", "can_write", "bytes", "count"],
        ["agent.surface.json", "clerk", "send", "yes", str(SIZES[1]), "1"],
        ["private.surface.json", "hidden", "", "unknown", "", "2"],
    ]
    assert json.loads(listed("--can-write", "--format=json", "agent.surface.yaml"))["surfaces"] == [
        {
            "lockFile": "agent.surface.json",
            "surfaceId": "clerk",
            "tools": [{"name": "send", "canWrite": True, "bytes": SIZES[1]}],
            "privateToolCount": 0,
        }
    ]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_private_lock_gives_counts_although_this_machine_has_its_text(listed, kind):
    output = listed("private.surface.json", f"--format={kind}")
    assert "hidden" in output and "send" not in output and "order" not in output


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("new.surface.yaml", "surfaces: {n: {source: {file: n.json}}}", "does not exist yet"),
        ("new.surface.json", "{", "JSON"),
    ],
)
def test_a_file_that_cannot_be_listed_is_an_error(listed, project, name, content, cause):
    project.write(name, content)
    rest, _, problem = listed(code=2).partition("'new.surface.json' is not listed")
    assert "send" in rest and cause in problem


def test_the_page_has_descriptions_and_nested_parameters():
    line = {"properties": {"sku": {"type": ["string", "null"], "description": "A | B\nor C"}}}
    properties = {
        "lines": {"type": "array", "items": {"type": "object", "required": ["sku"], **line}},
        "mode": {"anyOf": [{"enum": ["fast", 2]}, {"$ref": "#/$defs/Mode"}]},
        "odd": {"properties": 3, "description": [], "required": True},
    }
    page = MARKDOWN.render(render("markdown", {**SEND, "inputSchema": {"properties": properties}}))
    assert "<h3>send</h3>" in page and "Send it.<br />\nNow." in page
    rows = page.replace("</td>\n<td>", ";")
    assert "lines;array of object;no;<" in rows and "odd;any;no;<" in rows
    assert "lines[].sku;string or null;yes;A | B or C<" in rows
    assert "mode;&quot;fast&quot; or 2 or Mode;no;<" in rows


@given(st.text("a1 \n\\`*_[]()<>&;|~#!-+=.:/", max_size=16).map("a\n{}a".format))
@example("<script>![a](b) [a]: b\n# c\n1. d\n---\n    e\n```\n&lt; _f_ a|b\n-|-")
def test_tool_text_makes_no_markup(text):
    def structure(value):
        schema = {"properties": {value: {"description": value, "enum": [value]}}}
        tokens = MARKDOWN.parse(render("markdown", tool(value, value, inputSchema=schema)))
        inline = {child.type for token in tokens for child in token.children or ()}
        quoted = [token for token in tokens if token.type == "inline" and token.level == 2]
        words = "".join(child.content for token in quoted for child in token.children)
        assert inline <= {"text", "hardbreak"}
        assert words.replace(" ", "") == "".join(value.split())
        return [
            token.type for token in tokens if "paragraph" not in token.type and not token.content
        ]

    assert structure(text) == structure("plain")


@pytest.mark.parametrize(
    "name", ["=1+1", "+1", "-1", "@A1", " =1", "\t=1", "\r=1", "a;=1", 'a;"=1']
)
def test_a_cell_is_never_a_formula(name):
    text = render("csv", tool(name))
    assert len(text.splitlines()) == 2
    for separator in ",;":
        (_, row) = csv.reader(text.splitlines(), delimiter=separator)
        assert not [cell for cell in row if cell.strip(' \t"').startswith(tuple("=+-@"))]


@pytest.mark.parametrize("kind", FORMATS)
def test_control_characters_are_revealed(kind):
    output = render(kind, tool("a\x1b[2J\u202e", "b\x1b\u200b"))
    assert output.isascii() and "\x1b" not in output
