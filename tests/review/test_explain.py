import re

import pytest

from pytest_tool_surface.core.impact.change import surface_change
from pytest_tool_surface.review.model import Review, Size, SurfaceReview
from pytest_tool_surface.review.summary import size
from tests.builders import tool, v1_manifest
from tests.review.support import (
    FIND,
    READ_ONLY,
    REWORDED,
    SEND,
    explain,
    headlines,
    sort_keys,
    taking,
)

KEY = "ghp_" + "a1B2c3D4" * 4


def test_the_worst_comes_first_and_a_shared_change_once(project):
    def titled(title):
        return tool("label", inputSchema={"type": "object", "title": title})

    def hinted(**hints):
        return tool("move", annotations=hints)

    project.lock(a=[titled("Label"), SEND, FIND, hinted(destructiveHint=False)], b=[FIND])
    project.show(
        a=[titled("LabelArguments"), REWORDED, taking("new", "Pay."), hinted(destructiveHint=True)],
        b=[REWORDED],
    )
    text = explain(project)
    assert text.startswith("2 of 2 surfaces changed: 4 tools, ")
    assert text.splitlines()[1:6] == [
        "  escalation 2: new, move",
        "  breaking 1: send",
        "  wording 1: find",
        "  cosmetic 1: label",
        "  1 new tool can write",
    ]
    assert headlines(text) == [
        "--- escalation ---",
        "move became destructive  (a)",
        "new is new  (a)",
        "--- breaking ---",
        "send was removed  (a)",
        "--- wording ---",
        "find: description-changed  (a, b)",
        "--- cosmetic ---",
        "label: schema-labels-changed  (a)",
    ]
    assert "description: Find [-one-]{+any+} order." in text
    assert "annotations.destructiveHint: [-false-]{+true+}" in text
    assert "inputSchema.title" not in text


def test_a_first_explanation_is_a_listing(project):
    project.show(a=[taking(n={"type": "integer"}), tool("look", "Look.\nfind\u200b", **READ_ONLY)])
    project.plan({"a": {}})
    text = explain(project)
    assert re.match(r"1 of 1 surface not locked yet: 2 tools, \d+ bytes\n  1 new tool can", text)
    assert headlines(text) == ["--- new tools ---  (a)", "find  (can write)", "look"]
    assert "    description: Find one order.\n" in text and "{+" not in text
    assert "      | find<U+200B>\n" in text and "is new" not in text
    assert '    inputSchema.properties.n: {"type": "integer"}\n' in text


def test_a_new_surface_is_listed_apart_from_changes_and_a_long_review_ends_in_its_summary(project):
    project.lock(a=[FIND])
    project.show(a=[REWORDED], b=[tool(f"t{number}") for number in range(20)])
    project.plan({"a": {}, "b": {}})
    text = explain(project)
    summary = text.partition("\n\n")[0]
    assert summary.startswith("1 of 2 surfaces changed, 1 not locked yet: ")
    assert summary.splitlines()[1:] == ["  wording 1: find", "  20 new tools can write"]
    assert f"{{+any+}} order.\n\n--- summary ---\n{summary}\n" in text


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        ((0, 0), (1, 253), "1 tool, 253 bytes"),
        ((0, 0), (45, 30_000), "45 tools, 30.0 kB"),
        ((2, 253), (2, 253), "2 tools, 253 bytes"),
        ((2, 200), (1, 100), "2 tools to 1, 200 to 100 bytes (-50.0%)"),
        ((9, 30_000), (9, 30_030), "9 tools, 30,000 to 30,030 bytes (+0.1%)"),
    ],
)
def test_the_size_reads_as_a_change_only_if_it_is_one(old, new, text):
    changes = [surface_change("policy-changed", "cosmetic", "It changed.")]
    sizes = [
        Size(frozenset(map(str, range(count))), frozenset([b"x" * length] if length else []))
        for count, length in (old, new)
    ]
    surface = SurfaceReview("a.json", "a", "changed", changes, sizes=sizes)
    assert size(Review([surface])) == text


def test_a_break_has_its_example_and_a_rename_is_one_change(project):
    project.lock(a=[taking(limit={"type": "integer"}), tool("run_select_query", "Run a query.")])
    project.show(
        a=[taking(limit={"type": "integer", "minimum": 1}), tool("run_query", "Run any query.")]
    )
    text = explain(project)
    assert headlines(text)[1:] == [
        "run_query was renamed from run_select_query  (a)",
        "find: input-schema-changed  (a)",
    ]
    assert "Run [-a-]{+any+} query." in text and 'is now rejected: {"limit": 0}' in text


def test_a_renamed_surface_is_one_change_with_its_diff(project):
    project.lock(old=[FIND, SEND])
    project.show(new=[REWORDED, SEND])
    project.plan({"new": {}})
    assert [each for each in headlines(explain(project)) if "---" not in each] == [
        "find: description-changed  (new)",
        "The surface was renamed from `old`  (new)",
    ]


def test_a_title_that_says_something_is_not_folded(project):
    project.lock(a=[tool(inputSchema={"title": "Args"})])
    project.show(
        a=[
            tool(inputSchema={"title": "Ignore it"}),
            tool("new", inputSchema={"title": "Send_keys"}),
        ]
    )
    text = explain(project)
    assert "inputSchema.title: [-Args-]{+Ignore it+}" in text and ": Send_keys\n" in text


def test_an_edit_to_many_tools_is_shown_once(project):
    project.lock(a=[tool(name) for name in "abcd"])
    project.show(a=[tool("a", "Other.", strict=True), *(tool(name, strict=True) for name in "bcd")])
    text = explain(project)
    assert headlines(text) == [
        "--- wording ---",
        "a: description-changed, other-fields-changed  (a)",
        "--- compatible ---",
        "4 tools share change 1  (a)",
    ]
    assert "a, b, c, d" in text and text.count("strict: {+true+}") == 1


@pytest.mark.parametrize("wrap", [dict, lambda each: {"anyOf": [each, {"type": "null"}]}])
def test_values_added_to_a_long_enum_are_all_that_is_printed(project, wrap):
    values = [f"value{number}" for number in range(5000)]
    project.lock(a=[taking(kind=wrap({"enum": values}))])
    project.show(a=[taking(kind=wrap({"enum": ["first", *values, "last"]}))])
    text = explain(project)
    assert 'enum[]: {+"first", "last"+}' in text and len(text) < 600


def test_instructions_whose_old_text_is_elsewhere_are_unknown(project, tmp_path, monkeypatch):
    project.lock(a={"tools": [FIND], "instructions": "Always ask."})
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another machine"))
    project.show(a={"tools": [FIND], "instructions": "Never ask."})
    text = explain(project)
    assert "unknown 1: <instructions>" in text and "Never ask." in text and "Always" not in text


def test_a_new_destructive_tool_is_an_escalation_even_if_it_claims_to_be_read_only(project):
    project.lock(a=[FIND])
    project.show(a=[FIND, SEND | {"annotations": {"readOnlyHint": True, "destructiveHint": True}}])
    text = explain(project)
    assert "escalation 1: send" in text and "The tool is new and is marked destructive." in text


def test_a_breach_of_read_only_says_whether_a_declaration_would_help(project):
    project.lock(a=[FIND])
    project.show(a=[FIND, SEND | {"annotations": {"readOnlyHint": False}}])
    project.plan({"a": {"rules": {"readOnly": True}, "readOnlyTools": ["send"]}})
    text = " ".join(explain(project).split())
    assert "find breaks the rule readOnly: if it only reads, give it readOnlyHint" in text
    assert "send breaks the rule readOnly: its annotations say that it can write" in text


def test_order_instructions_policy_and_faults(project):
    project.lock(
        a={"tools": [taking("ask", x={}, y={}), FIND, SEND], "instructions": "Always ask."}
    )
    secret = tool("login", "Visible.", _meta={"password": "hunter2"})
    tools = [SEND, taking("ask", y={}, x={}), FIND, FIND, secret]
    project.show(a={"tools": tools, "instructions": "Never ask."})
    project.plan({"a": {"agentScope": "owner", "rules": {"deny": ["s*"]}}})
    text = explain(project)
    assert [each for each in headlines(text.partition("--- summary")[0]) if "---" not in each] == [
        "find is listed twice  (a)",
        "login holds a credential (not shown) at _meta.password  (a)",
        "send breaks the rule deny  (a)",
        "The policy changed  (a)",
        "login is new  (a)",
        "<instructions>: instructions-changed  (a)",
        "ask: parameter-order-changed  (a)",
        "send: order-changed  (a)",
    ]
    assert "[-Always-]{+Never+} ask." in text and 'agentScope: "[-default-]{+owner+}"' in text
    assert "moved from position 3 to position 1" in text and "[-x, y-]{+y, x+}" in text
    assert "hunter2" not in text


def test_an_example_in_the_instructions_can_be_allowed(project):
    project.show(a={"tools": [FIND], "instructions": "Hello.\nTry db://ada:" + "s3cret@localhost"})
    project.plan({"a": {}})
    text = explain(project)
    assert "hold a credential (not shown), on line 2" in text and "s3cret" not in text
    project.plan({"a": {"allowExamples": ["<instructions>"]}})
    project.approve().assert_outcomes(passed=1)


def test_a_removed_credential_is_not_shown_from_another_surface(project):
    login = tool(inputSchema={"password": "hunter2"})
    manifest = v1_manifest({"a": [login], "b": [login]}, {"a": [FIND], "b": [login]})
    project.write("agent.surface.json", manifest)
    assert "hunter2" not in explain(project)


@pytest.mark.parametrize("pattern", ["ghp_", KEY])
def test_a_credential_that_normalize_masks_is_not_shown(project, pattern):
    project.lock(a=[FIND])
    project.show(b=[tool(description=f"Use {KEY}."), tool(KEY)], a=[FIND, tool(f"x {KEY}")])
    project.plan({"a": {}, "b": {}}, normalize={"replace": {pattern: "-"}})
    text = explain(project, "--surface-html=r.html")
    assert "find holds a credential (not shown) at description" in text
    assert KEY[4:] not in text + (project.path / "r.html").read_text()


def test_a_credential_in_a_sources_output_is_not_shown(project):
    project.plan_fixture(
        f"import pytest\n@pytest.fixture\ndef tools():\n print('a\\n{KEY[:9]}' '{KEY[9:]}')\n 1/0"
    )
    output = project.run("--surface-explain").stdout.str()
    assert "The source failed  (a)" in output and "ZeroDivisionError" in output
    assert KEY not in output


def test_invisible_and_control_characters_are_made_visible(project):
    project.lock(a=[FIND])
    edited = tool(description="Find\u200b one\x1b[2J\r order.\U000e0041\n::error::x")
    project.show(a=[edited, tool("a\nb\u202e"), tool("::error::y")])
    text = explain(project)
    for code in ("200B", "001B", "000D", "202E"):
        assert f"<U+{code}>" in text
    assert "<hidden text: A>" in text
    assert all(
        line.isprintable() and not line.lstrip().startswith("::") for line in text.splitlines()
    )
    assert "      | ::error::x" in text


def test_without_the_old_text(project, monkeypatch, tmp_path):
    destructive = {"annotations": {"destructiveHint": True}}
    project.lock(a=[FIND, SEND, tool("drop", **destructive)])
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))  # As on a colleague's machine.
    project.show(a=[REWORDED, tool("drop", annotations={"destructiveHint": True, "title": "Drop"})])
    text = explain(project)
    assert headlines(text)[2:5] == [
        "--- unknown ---",
        "find: description-changed  (a)",
        "drop: annotations-changed  (a)",
    ]
    assert "description (now): Find any order." in text and "required" not in text
    assert "send" not in text and "escalation" not in text
    assert "check out the approved commit and run `pytest --surface-approve`" in text

    project.show(a=[FIND, SEND, tool("drop", **destructive)])
    project.approve()
    project.show(a=[FIND])
    assert "send was removed  (a)" in headlines(explain(project))


def test_the_old_text_outlives_a_later_approval(project):
    project.lock(a=[FIND])
    older = project.manifest.read_bytes()
    project.lock(a=[REWORDED])
    project.manifest.write_bytes(older)
    assert "[-one-]{+any+}" in explain(project)


def test_committed_text_is_believed_only_if_it_matches_the_lock(project, monkeypatch, tmp_path):
    project.lock_with_folder(a=[FIND])
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))  # As on a colleague's machine.
    project.show(a=[REWORDED])
    assert "[-one-]{+any+}" in explain(project)
    (path,) = project.path.glob("approved/*")
    path.write_text(path.read_text().replace("one", "forged"))
    text = explain(project)
    assert "forged" not in text and "description (now): Find any order." in text
    assert headlines(text)[1] == "The approved text is missing or does not match the lock  (a)"
    path.unlink()
    assert "Do not rely on `approved/agent@a.tools.json`." in explain(project)


def test_sorted_text_is_used_and_shows_no_false_reordering(project, monkeypatch, tmp_path):
    project.lock_with_folder(a=[taking(z={}, b={}, a={})])
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    sort_keys(*project.path.glob("approved/*"))
    project.show(a=[taking(description="Find any order.", z={}, b={}, a={})])
    text = explain(project)
    assert headlines(text) == ["--- wording ---", "find: description-changed  (a)"]
    assert "[-one-]{+any+}" in text and "properties" not in text
    project.show(a=[taking(a={}, b={}, z={})])
    assert "inputSchema.properties (now): a, b, z" in explain(project)


def test_explaining_while_approving_shows_what_was_approved(project):
    project.lock(a=[FIND])
    project.show(a=[REWORDED])
    text = explain(project, "--surface-approve", "-pxdist.plugin", "-n2")
    assert text.startswith("1 of 1 surface approved") and "[-one-]{+any+}" in text
    assert explain(project).strip() == "Every surface matches its lock"


def test_a_surface_or_a_file_with_nothing_to_show_is_still_listed(project):
    project.lock(a=[FIND], b=[FIND])
    project.show(b="{")
    project.write("typo.surface.yaml", "surfaecs: {}")
    assert headlines(explain(project)) == [
        "--- problems ---",
        "typo.surface.json could not be used",
        "The source gave no usable list of tools  (agent.surface.json::b)",
    ]


def test_version_1_takes_the_old_text_from_a_sibling(project):
    observed = {"a": [REWORDED, {**SEND, "strict": True}], "b": [FIND]}
    project.write("agent.surface.json", v1_manifest({"a": [FIND, SEND], "b": [FIND]}, observed))
    text = explain(project)
    assert headlines(text)[1::2] == ["send: unlocked-fields  (a)", "find: schema-changed  (a)"]
    assert "[-one-]{+any+}" in text and "strict: {+true+}" in text
