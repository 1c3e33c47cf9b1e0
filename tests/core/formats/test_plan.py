from datetime import date

import pytest

from pytest_tool_surface import InvalidInputError
from pytest_tool_surface.core.times import format_time, parse_date, parse_time
from tests.builders import read_plan, source

PLAN = """\
surfaces:
  owner:
    agentScope: owner
    source: &server
      mcp: [python, server.py, --port, 080, --version, 1.10, --fast, yes]
      env: {DEBUG: true, LEVEL: 010}
      timeout: 5
  2024:
    source: {<<: *server, timeout: 9, cwd: ..}
    rules: {subsetOf: owner, readOnly: yes, deny: ["b*", "a*"]}
    xfail: {reason: "moving\\e[2J", until: 2027-03-01, categories: [tool-added]}
  bot: {source: {command: python "my agent.py", stopAfter: 2, allowHosts: [example.com]}}
  web: {source: {mcp: "HTTP://localhost/mcp", headers: {X-Id: 7}}, allowEmpty: false}
discover: {dsh: ~/logs}
policy: {maxObservationAgeMs: 1000}
allowEmpty: true
approvedText: approved
"""


def refusal(text):
    with pytest.raises(InvalidInputError) as caught:
        read_plan(text if isinstance(text, bytes) else text.encode(), "p.yaml")
    assert caught.value.code == "INVALID_PLAN"
    return str(caught.value)


def test_a_whole_plan():
    plan = read_plan(PLAN.encode(), "p.yaml")
    owner, other, bot, web = plan.surfaces.values()
    words = ("python", "server.py", "--port", "080", "--version", "1.10", "--fast", "yes")
    assert owner.source == source("mcp", words, env={"DEBUG": "true", "LEVEL": "010"}, timeout=5)
    assert (owner.dimensions, owner.rules, owner.allow_empty) == (
        {"agentScope": "owner"},
        None,
        True,
    )
    assert (other.source.target, other.source.timeout, other.source.options["cwd"]) == (
        words,
        9,
        "..",
    )
    assert other.rules == {"subsetOf": "owner", "readOnly": True, "deny": ["a*", "b*"]}
    assert (other.xfail.reason, other.xfail.until) == ("moving [2J", date(2027, 3, 1))
    assert bot.source == source(
        "command", ("python", "my agent.py"), stopAfter=2, allowHosts=["example.com"]
    )
    assert web.source == source("mcp", "HTTP://localhost/mcp", headers={"X-Id": "7"})
    assert (web.allow_empty, web.policy) == (False, {"maxObservationAgeMs": 1000})
    assert (plan.discover, plan.approved_text, plan.surfaces["2024"]) == (
        "~/logs",
        "approved",
        other,
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_editors_save_it(encoding):
    saved = ("---\n" + PLAN).replace("\n", "\r\n").encode(encoding)
    assert read_plan(saved, "p.yaml") == read_plan(PLAN.encode(), "p.yaml")


@pytest.mark.parametrize("text", ["", "# later\n", "surfaces:\n"])
def test_an_empty_plan_says_nothing(text):
    assert not read_plan(text.encode(), "p.yaml").observes


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "agentScope",
            "agentscop",
            "line 3: surfaces.* has an unknown key; did you mean 'agentScope'?",
        ),
        ("policy", "polcy", "line 15: the top level has an unknown key; did you mean 'policy'?"),
        (
            "tool-added",
            "tool-add",
            "line 11: surfaces.*.xfail.categories[0] is unknown; did you mean 'tool-added'?",
        ),
        (
            "agentScope",
            "worksWith",
            "line 3: surfaces.* has an unknown key; move worksWith under rules",
        ),
        (
            "policy",
            "rules",
            "line 15: the top level has an unknown key; move rules under an entry of surfaces",
        ),
        ("agentScope", "cwd", "line 3: surfaces.* has an unknown key; move cwd under source"),
        (
            "tool-added",
            "source-failed",
            "line 11: source-failed is a fault, which no xfail can excuse",
        ),
        ("  bot:", "  owner:", "line 12: repeats the key of line 2; keep one"),
        ("  bot:", "  Bot:", "line 12: each key of surfaces must be an id"),
        ("  bot:", "  sk-0123456789abcdef:", "line 12: this id looks like a credential"),
        ("2027-03-01", "01/03/2027", "line 11: until must be a real date, year first"),
        ("2027-03-01", "2027-02-30", "line 11: until must be a real date"),
        ('reason: "moving\\e[2J", ', "", "line 11: surfaces.*.xfail needs the key 'reason'"),
        ("subsetOf: owner", "subsetOf: '2024'", "line 10: subsetOf leads back to this surface"),
        ('"b*"', "*b", "line 10: no anchor for this alias; quote a leading *"),
        ('["b*", "a*"]', "b", "line 10: surfaces.*.rules.deny must be a list"),
        (
            "stopAfter: 2",
            "file: x",
            "line 12: a source needs exactly one of: file, fixture, mcp, command, dsh",
        ),
        ("stopAfter: 2", "headers: {}", "line 12: a command source takes no headers"),
        ("headers:", "env:", "line 13: an mcp URL source takes no env"),
        (
            "timeout: 5",
            "timeout: 5s",
            "line 7: surfaces.*.source.timeout must be a number of seconds",
        ),
        ("timeout: 5", "timeout: .nan", "line 7: not a usable number"),
        ('"my agent.py"', "tools\\agent.py", "line 12: write the command as a list"),
        ('"my agent.py"', '"agent.py', "line 12: write the command as a list"),
        ("--fast", "[]", "line 5: surfaces.*.source.mcp[6] must be text"),
        ("    agentScope", "\tagentScope", "line 3, column 1: not YAML; use plain spaces"),
        ("~/logs", "!!python/name:os.system x", "line 14: tags are not supported"),
        ("<<: *server", "<<: x", "line 9: << takes a mapping"),
        ("allowEmpty: true", "? [a]\n: b", "line 16: a key must be text"),
        ("1000", "999", "line 15: policy.maxObservationAgeMs must be at least 1000"),
    ],
)
def test_a_mistake_has_its_line(old, new, message):
    assert refusal(PLAN.replace(old, new)).startswith(f"p.yaml, {message}")


def test_several_mistakes_are_told_at_once():
    assert len(refusal(PLAN.replace("policy", "x").replace("agentScope", "y")).splitlines()) == 2


def test_a_misspelled_sibling():
    text = PLAN.replace("discover: {dsh: ~/logs}\n", "").replace("Of: owner", "Of: ownr")
    assert refusal(text).endswith(
        "line 10: subsetOf names no surface of this plan; did you mean 'owner'?"
    )


def test_another_encoding_is_named_as_the_cause():
    assert "save it as UTF-8" in refusal("approvedText: geprüft".encode("cp1252"))


def test_bombs():
    laughs = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
    ladder = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))
    assert "line 7: over 500,000 values" in refusal(laughs)
    assert "line 128: nested more than 128" in refusal(ladder)
    assert "nested more than 128" in refusal("[" * 100_000)
    assert "nested more than 128" in refusal("[" * 129 + "]" * 129)
    assert "must be a mapping" in refusal("[" * 128 + "]" * 128)
    assert "no anchor" in refusal("a: &a [*a]")


@pytest.mark.parametrize(
    "typed",
    [
        "2027-03-01",
        "2027-3-1",
        "2027/03/01",
        "2027.03.01",
        "20270301",
        "1 March 2027",
        "01-Mar-2027",
        "Mar. 1, 2027",
        "2027-03-01 00:00:00",
        "2027-03-02T01:00:00+02:00",
        " 2027-03-01 ",
    ],
)
def test_dates(typed):
    assert parse_date(typed) == date(2027, 3, 1)


@pytest.mark.parametrize(
    "typed",
    [
        "2026-03-01T12:00:00Z",
        "2026-03-01t12:00:00.0009z",
        "2026-03-01 12:00:00 UTC",
        "20260301T120000Z",
        "2026-03-01T13:00:00+01",
        "2026-03-01T06:30-0530",
        "2026/03/01 12:00:00,000+00:00",
    ],
)
def test_times(typed):
    assert format_time(parse_time(typed)) == "2026-03-01T12:00:00.000Z"


def test_fractions_and_leap_seconds():
    assert parse_time("1970-01-01T00:00:01.5Z") == 1500
    assert parse_time("1970-01-01T00:00:60.9999Z") == 59_999


@pytest.mark.parametrize(
    "typed",
    [
        *[
            "2026-03-01T12:00:00",
            "foo 1",
            "3/1/2026",
            "2026-02-30T00:00:00Z",
            "2026-03-01T12:00:00+24:00",
        ],
        *("0001-01-01T00:00:00+01:00", "\u0662026-03-01T12:00:00Z", 1, ["2026-03-01T12:00:00Z"]),
    ],
)
def test_what_names_no_one_instant(typed):
    assert parse_time(typed) is None
