"""`matrix` and placeholders."""

import pytest

from pytest_tool_surface import InvalidInputError
from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.placeholders import expand
from tests.builders import read_plan

PLAN = """\
surfaces:
  full:
    matrix: &sets {TOOLSETS: [all, "Jira,Wiki", 1.10]}
    source: {mcp: [server, "--sets=${TOOLSETS}", "${HOME}", "$${TOOLSETS}"]}
  limited:
    matrix: {<<: *sets, READ_ONLY: [true, false]}
    permissionMode: ro-${READ_ONLY}
    source: {file: "${TOOLSETS}/${READ_ONLY:-x}.json"}
    rules:
      subsetOf: full.${TOOLSETS}
      readOnly: ${READ_ONLY}
"""


def test_one_surface_for_each_combination():
    surfaces = read_plan(PLAN.encode()).surfaces
    assert list(surfaces)[:5] == [
        "full.all",
        "full.jira-wiki",
        "full.1.10",
        "limited.all.true",
        "limited.all.false",
    ]
    assert len(surfaces) == 9
    source, limited = surfaces["full.jira-wiki"].source, surfaces["limited.jira-wiki.true"]
    assert source.target == ("server", "--sets=Jira,Wiki", "${HOME}", "$${TOOLSETS}")
    assert source.variables == {"TOOLSETS": "Jira,Wiki"}
    assert (limited.source.target, limited.dimensions) == (
        "Jira,Wiki/true.json",
        {"permissionMode": "ro-true"},
    )
    assert limited.rules == {"subsetOf": "full.jira-wiki", "readOnly": True}
    assert surfaces["limited.1.10.false"].rules == {"subsetOf": "full.1.10"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.10", "ALL", "line 2: a matrix gives two surfaces the same id"),
        ("[true, false]", "true", "line 6: matrix.* must be a list"),
        ("[true, false]", str(list(range(400))), "line 6: the matrix has over 1024 combinations"),
        ("full.${TOOLSETS}", "full.${TOOLSET}", "line 10: surfaces.*.rules.subsetOf must be an id"),
        (
            "readOnly: ${READ_ONLY}",
            "deny: ['${TYPO}*']",
            "line 9: rules can use only the variables of the matrix",
        ),
        ("${HOME}", "${env:HOME}", "line 4: unknown kind of placeholder"),
        ("${HOME}", "${HOME", "line 4: unknown kind of placeholder"),
        ("${HOME}", "${A:-${B}}", "line 4: unknown kind of placeholder"),
    ],
)
def test_a_mistake_has_its_line(old, new, message):
    with pytest.raises(InvalidInputError) as caught:
        read_plan(PLAN.replace(old, new).encode())
    assert caught.value.message.startswith(f"p.yaml, {message}")


def test_expansion():
    variables = {"A": "${B}", "EMPTY": ""}
    assert expand("${A} ${B:-b c} ${EMPTY:-d} ${B:-}$${A} $A", variables) == "${B} b c d ${A} $A"
    for name in ("B", "EMPTY"):
        with pytest.raises(SourceError, match=f"variable {name}; set it"):
            expand(f"${{{name}}}", variables)
