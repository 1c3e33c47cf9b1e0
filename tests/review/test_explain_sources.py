"""What the explanation says of particular sources, and its notes."""

import json
import re
import sys

import pytest

from tests.builders import read_plan, tool
from tests.review.support import FIND, READ_ONLY, SEND, explain, headlines, taking
from tests.sources.dsh import builder as dsh


@pytest.mark.parametrize(
    ("old", "new", "what", "options"),
    [
        (
            tool(description="Find.\n\n    More."),
            tool(description="Find.\n\nMore."),
            "indentation",
            "dedent: true",
        ),
        (taking(a={"enum": [1, 2]}), taking(a={"enum": [2, 1]}), "list order", "sortLists: true"),
    ],
)
def test_a_harmless_difference_gets_the_line_that_ignores_it(project, old, new, what, options):
    project.lock(a=[old])
    project.show(a=[new])
    text = explain(project)
    line = f"normalize: {{{options}}}"
    assert f"The only difference is in {what}." in text and line in text.splitlines()
    with (project.path / "agent.surface.yaml").open("a") as plan:
        plan.write(line)
    project.approve().assert_outcomes(passed=1)
    project.show(a=[old])
    project.run().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("offending", "warning"),
    [
        (
            tool(inputSchema={"oneOf": [{"type": "object"}]}),
            "top-level-combinator",
        ),
        (taking(tags={"type": "array"}), "an array without items"),
        (tool("x" * 65), "name-too-long"),
    ],
)
def test_what_a_provider_rejects_is_pointed_out(project, offending, warning):
    project.lock(a=[FIND])
    project.show(a=[offending])
    notes = explain(project).partition("--- notes ---")[2]
    assert warning in notes and offending["name"] in notes


def requests(*lists):
    bodies = ({"model": "m", "messages": [], "tools": each} for each in lists)
    return "\n".join(map(json.dumps, bodies))


def test_a_tool_that_joined_or_left_one_list(project):
    look, refund = tool("look", **READ_ONLY), tool("refund")
    project.lock(a=requests([FIND, look], [FIND, SEND, refund, look]))
    project.show(a=requests([FIND, look, refund], [FIND, SEND, refund]))
    text = explain(project)
    assert headlines(text) == [
        "--- escalation ---",
        "refund: toolset-changed  (a)",
        "--- breaking ---",
        "look: toolset-changed  (a)",
    ]
    assert "The tool joined list 1, which had `find`, `look`." in text
    assert "The tool left list 2, which had `find`, `send`, `refund` and 1 more." in text


def test_one_of_two_definitions_of_a_name(project):
    project.lock(a=requests([FIND, tool("to", "To billing.")], [SEND, tool("to", "To triage.")]))
    project.show(a=requests([FIND, tool("to", "To billing.")], [SEND, tool("to", "To anyone.")]))
    text = explain(project)
    assert headlines(text) == ["--- wording ---", "to: description-changed  (a)"]
    assert "2 definitions, and this is the one in list 2" in text and "[-triage-]{+anyone+}" in text


SERVER = """\
import json, pathlib, sys
pathlib.Path(sys.argv[1] + ".started").touch()
lists = json.loads(pathlib.Path("lists.json").read_text())
for message in map(json.loads, sys.stdin):
    kind = message["method"].split("/")[-2:][0]
    result = {"resourceTemplates" if kind == "templates" else kind: lists.get(kind, [])}
    if kind == "initialize":
        capabilities = {"tools": {}, "prompts": {}, "resources": {}}
        result = {"protocolVersion": "2025-06-18", "capabilities": capabilities,
            "serverInfo": {"name": "s", "version": "1"}}
    if "id" in message:
        answer = {"result": result} if kind != "server" else {"error": {"code": -32601,
            "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
"""


@pytest.mark.heavy
def test_servers_of_a_host_that_share_a_name(project):
    def configure(*names):
        servers = {each: {"command": sys.executable, "args": ["server.py", each]} for each in names}
        project.write(".mcp.json", {"mcpServers": servers})

    project.write("server.py", SERVER)
    project.write("lists.json", {"tools": [FIND]})
    project.write("agent.surface.yaml", {"discover": {"mcpConfig": ".mcp.json"}})
    configure("one")
    project.approve().assert_outcomes(passed=1)
    configure("one", "two")
    assert "The surface has no lock  (two)" in project.run("-o", "surface_explain=true").outlines
    assert not (project.path / "two.started").exists()
    assert "could reach the wrong one.  (one, two)\n    find" in explain(project)


def test_prompts_and_resources(project):
    def serve(greeting, *uris):
        prompts = [{"name": "greet", "description": greeting}]
        resources = [{"name": "file", "uri": each} for each in uris]
        project.write("lists.json", {"tools": [FIND], "prompts": prompts, "resources": resources})

    project.write("server.py", SERVER)
    source = {"mcp": [sys.executable, "server.py", "a"], "include": ["prompts", "resources"]}
    project.plan({"a": {"source": source}})
    serve("Say hello.", "file:///a", "file:///b")
    project.approve().assert_outcomes(passed=1)
    serve("Say goodbye.", "file:///a")
    text = explain(project)
    assert headlines(text) == [
        "--- breaking ---",
        "<resources>: resources-changed  (a)",
        "--- wording ---",
        "<prompts>: prompts-changed  (a)",
    ]
    assert "The resource `file:///b` was removed." in text
    assert "prompts.greet.description: Say [-hello-]{+goodbye+}." in text


def test_a_tool_that_came_and_went_in_a_harness_log(project):
    project.write("agent.surface.yaml", {"discover": {"dsh": "sessions"}})
    log = dsh.Log().request(dsh.tools("read"))
    log.write(project.path / "sessions")
    project.approve().assert_outcomes(passed=1)
    log.request(dsh.tools("read deploy")).request(dsh.tools("read")).write(
        project.path / "sessions"
    )
    assert re.search(r"These tools came and went.*\n    deploy\n", explain(project))


AGENT = """\
import json, os, urllib.request
body = {"model": "m", "messages": [],
    "tools": [{"type": "function", "function": {"name": "transfer_to_billing"}}]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
headers = {"Content-Type": "application/json"}
urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))
"""


def test_the_surfaces_that_follow_a_delegation_can_be_pasted(project, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    project.write("agent.py", AGENT)
    plan = (
        f"surfaces:\n  triage: {{source: {{command: [{json.dumps(sys.executable)}, agent.py]}}}}\n"
    )
    project.write("agent.surface.yaml", plan)
    pasted = re.search(r"(?ms)^  billing:.*unfollowed: [^\n]*", explain(project))[0]
    source = read_plan((plan + pasted).encode()).surfaces["billing"].source
    assert (source.target[0], source.options["via"]) == (sys.executable, ["transfer_to_billing"])
