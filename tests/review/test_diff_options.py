"""`--fail-on-only`, `--format changelog`, and `--from` with `--to`."""

import json
import sys

import pytest

from pytest_tool_surface.cli import main
from pytest_tool_surface.system.process import shell_line
from tests.builders import tool
from tests.review.support import FIND, READ_ONLY, REWORDED, SEND, taking
from tests.sources.web import scripted_server

SERVER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}},
        "tools/list": {"tools": json.load(open(sys.argv[1]))},
    }
    if "id" in request:
        found = results.get(request["method"])
        reply = {"result": found} if found else {"error": {"code": -32601, "message": "No."}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


@pytest.fixture
def diff(project, capsys):
    """Compares two saved lists, in a folder that is no repository."""

    def run(old, new, *arguments):
        project.write("old.json", old)
        project.write("new.json", new)
        code = main(["diff", "--from=old.json", "--to=new.json", *arguments])
        return code, "".join(capsys.readouterr())

    return run


def test_fail_on_only_sees_a_break_behind_an_escalation_and_nothing_else(diff):
    assert diff([FIND], [FIND, SEND], "--fail-on=breaking")[0] == 1
    assert diff([FIND], [FIND, SEND], "--fail-on-only=breaking,unknown")[0] == 0
    assert (
        diff([taking(q={}) | READ_ONLY], [taking(required="q", q={})], "--fail-on-only=breaking")[0]
        == 1
    )
    assert diff([FIND], [REWORDED], "--fail-on-only=wording", "--fail-on-only=breaking")[0] == 1


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--from=a.json"],
        ["HEAD", "--from=a.json", "--to=b.json"],
        ["--from=", "--to='"],
        ["--from=missing.json", "--to=missing.json"],
        ["HEAD", "--fail-on-only="],
        ["HEAD", "--fail-on-only=breaking,bad"],
        ["HEAD", "--fail-on-only=breaking", "--fail-on=unknown"],
    ],
)
def test_bad_arguments(project, capsys, arguments):
    assert main(["diff", *arguments]) == 2
    output, error = capsys.readouterr()
    assert not output and error.startswith("tool-surface: ") and error.count("\n") == 1


def test_the_changelog(diff):
    old = [taking("list", n={}), FIND, SEND]
    new = [taking("list", required="n", n={}), REWORDED, taking("pay", "Pay an invoice.")]
    assert [line for line in diff(old, new, "--format=changelog")[1].splitlines() if line] == [
        "Next version: **major**, because something that worked no longer does.",
        "### Breaking",
        "- `list`: Parameter `n` is now required.",
        "### Added",
        "- `pay`",
        "### Changed",
        "- `find`: The description changed.",
        "### Removed",
        "- `send`",
    ]


def test_the_changelog_names_a_new_parameter_before_new_words(diff):
    before, after = (
        {key: {"description": f"{verb} {key}."} for key in "abc"} for verb in ("Set", "Pick")
    )
    new = taking(**after, start={"description": "Where the page begins."})
    assert (
        "`find`: Parameter `start` was added. "
        in diff([taking(**before)], [new], "--format=changelog")[1]
    )


@pytest.mark.parametrize(
    ("new", "step"),
    [
        ([taking()], "patch"),
        ([taking(description="Find any order.")], "patch"),
        ([taking(n={"description": "How many orders to find."})], "minor"),
        ([taking(), SEND | READ_ONLY], "minor"),
        ([taking() | {"annotations": {"audience": 1}}], "major"),
        ([SEND], "major"),
    ],
)
def test_the_next_version(diff, new, step):
    assert diff([taking()], new, "--format=changelog")[1].startswith(f"Next version: **{step}**")


def test_a_new_default_adds_nothing(diff):
    output = diff([taking(n={"default": 1})], [taking(n={"default": 2})], "--format=changelog")[1]
    assert output.startswith("Next version: **patch**")


def test_a_server_is_held_to_what_mcp_hosts_need(project, capsys):
    project.write("server.py", SERVER)
    project.write("tools.json", [{"name": "find"}])
    command = shell_line([sys.executable, "server.py", "tools.json"])
    main(["diff", "--from", command, "--to", command])
    assert "no-input-schema" in capsys.readouterr().out


def test_a_saved_list_and_a_server_command(project, capsys):
    project.write("my server.py", SERVER)
    project.write("old.json", [FIND])
    project.write("new.json", [REWORDED])
    before = set(project.path.iterdir())
    command = shell_line([sys.executable, "my server.py", "new.json", "--key", "hunter2"])
    assert main(["diff", "--from", "old.json", "--to", command, "--format=json"]) == 0
    output = capsys.readouterr().out
    assert [(c["tool"], c["impacts"]) for c in json.loads(output)["changes"]] == [
        ("find", ["wording"])
    ]
    assert "hunter2" not in output and set(project.path.iterdir()) == before


def test_two_urls(capsys):
    def serving(*tools):
        return scripted_server({"tools/list": lambda h: h.send(h.result({"tools": tools}))})

    with serving(FIND) as old, serving(FIND, SEND) as new:
        arguments = ["--from", old.url, "--to", f"{new.url}?team=hunter2", "--fail-on=escalation"]
        assert main(["diff", *arguments]) == 1
    output = capsys.readouterr().out
    assert "send is new\n" in output and old.url in output and "hunter2" not in output


def test_a_server_that_fails_is_named_with_what_it_said(project, capsys):
    project.write("old.json", [FIND])
    command = shell_line([sys.executable, "-c", "import sys; sys.exit('Set SHOP_URL first.')"])
    assert main(["diff", "--from", "old.json", "--to", command]) == 2
    error = capsys.readouterr().err
    assert "| Set SHOP_URL first." in error and "tool-surface: --to: " in error


def test_a_duplicate_and_a_credential_are_never_safe(diff):
    code, output = diff([FIND], [REWORDED, FIND], "--fail-on=unknown")
    assert code == 1 and "find is listed twice by --to" in output
    code, output = diff([FIND], [tool(inputSchema={"password": "hunter2"})], "--fail-on=unknown")
    assert code == 1 and "hunter2" not in output
