"""`tool-surface install dsh`: its parts, and the row that an earlier release wrote."""

import ast
import json
import re
import sys
from pathlib import Path

import pytest
import yaml

from pytest_tool_surface.cli import main
from pytest_tool_surface.harness.lock_link import answer
from pytest_tool_surface.harness.profile import disables_bundle
from pytest_tool_surface.harness.tools import BUNDLE

SURFACE = "root-standard.workspace-write.native"
TOOLS = [{"name": name, "description": "MARKER", "parameters": {"type": "object"}} for name in "ab"]
RELEASED = """\
- {id: mine, disabled: true}
# tool-surface: begin (`tool-surface install` rewrites these lines)
- insert:
  - id: tool-surface
    name: /venv/lib/python3.11/site-packages/pytest_tool_surface/hosts/bundle/index.mjs
    config:
      python: /venv/bin/python
# tool-surface: end
"""


@pytest.fixture
def patches(pytester, monkeypatch):
    monkeypatch.setenv("DSH_HOME", str(pytester.mkdir("dsh")))
    return pytester.path / "dsh" / "cordis.patch.yml"


def approved(pytester, surface, **settings):
    Path("tools.json").write_text(json.dumps(TOOLS))
    plan = {"surfaces": {surface: {"source": {"file": "tools.json"}}}, **settings}
    Path("a.surface.yaml").write_text(json.dumps(plan))
    pytester.runpytest("--surface-approve").assert_outcomes(passed=1)
    return pytester.path / "a.surface.json"


def our_row(patches):
    return yaml.safe_load(patches.read_text())[-1]["insert"][0]


def test_each_part_is_chosen_separately(pytester, patches, capsys):
    lock = approved(pytester, SURFACE)
    for options, config in [
        ("--monitor --no-gate", {"gate": False, "monitor": True}),
        ("--lock a.surface.json", {"lock": str(lock), "enforce": False}),
        ("--lock a.surface.json --enforce", {"lock": str(lock), "enforce": True}),
        ("", {}),
    ]:
        assert main(["install", "dsh", *options.split()]) == 0
        assert our_row(patches)["config"] == {
            "python": sys.executable,
            "copiedFrom": str(BUNDLE),
            **config,
        }
        assert ("Checks here" in capsys.readouterr().out) == ("--no-gate" not in options)


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("dsh --enforce", "add --lock FILE"),
        ("dsh --no-gate", "nothing to install"),
        ("dsh --lock missing.surface.json", "does not exist"),
        ("dsh --lock a.surface.yaml", "not a plan"),
        ("dsh --monitor --no-gate --config missing.yaml", "does not exist"),
        ("codex --lock a.surface.json", "--lock is for dsh only"),
        ("claude-code --no-gate", "--no-gate is for dsh only"),
    ],
)
def test_an_unusable_choice_is_explained_and_writes_nothing(patches, capsys, words, advice):
    assert main(["install", *words.split()]) == 2
    assert advice in capsys.readouterr().err and not patches.exists()


def test_the_home_gets_a_copy_of_the_bundle_which_is_repaired_and_removed(patches, capsys):
    def contents(folder):
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    copy = patches.with_name("tool-surface")
    assert main(["install", "dsh"]) == 0
    (copy / "lock.mjs").write_bytes(b"\xff")
    for output in (f"Wrote {copy}\n", "Nothing to change."):
        capsys.readouterr()
        assert main(["install", "dsh"]) == 0
        assert output in capsys.readouterr().out and contents(copy) == contents(BUNDLE)
    assert main(["install", "dsh", "--remove"]) == 0
    assert list(patches.parent.iterdir()) == [patches]


def test_every_sentence_of_a_notice_has_its_chinese():
    translated = set(re.findall(r"(?m)^  (\w+): ", (BUNDLE / "chinese.mjs").read_text("utf-8")))
    sources = [*BUNDLE.parent.glob("*.py"), BUNDLE.parents[1] / "gate/wording.py"]
    calls = (
        node
        for source in sources
        for node in ast.walk(ast.parse(source.read_bytes()))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "Sentence"
    )
    keys = {call.args[1].value for call in calls}
    assert "gaveUp" in keys and keys <= translated


def test_a_lock_of_something_else_is_refused(pytester, patches, capsys):
    assert main(["install", "dsh", "--lock", str(approved(pytester, "server"))]) == 2
    assert "locks no surface of the harness" in capsys.readouterr().err


def test_the_row_of_the_first_release_is_replaced_or_removed(patches):
    patches.write_text(RELEASED)
    assert main(["install", "dsh"]) == 0
    assert len(yaml.safe_load(patches.read_text())) == 2
    assert (patches.parent / our_row(patches)["name"]).is_file()
    patches.write_text(RELEASED)
    assert main(["install", "dsh", "--remove"]) == 0
    assert patches.read_text() == "- {id: mine, disabled: true}\n"


@pytest.mark.parametrize(
    ("text", "disabled"),
    [
        ("\ufeff- id: tool-surface\r\n  disabled: true\r\n- {id: a, disabled: !!js x}", True),
        ('[{"id": "tool-surface", "disabled": true}]', True),
        ("- {id: tool-surface, disabled: true}\n- {id: tool-surface, disabled: false}", False),
        ("# - {id: tool-surface, disabled: true}\n[]", False),
        ("- {id: other, name: tool-surface, disabled: true}", False),
        ("- {id: tool-surface, disabled: true", False),
    ],
)
def test_a_profile_s_patch_can_disable_the_bundle(text, disabled):
    assert disables_bundle(text.encode()) is disabled


@pytest.mark.parametrize("readable", [False, True])
def test_the_live_lock_accepts_a_narrowed_request_and_nothing_new(pytester, patches, readable):
    def check(tools, **other):
        request = {"subagent": False, "preset": "standard", "permission": "workspace-write"}
        verdict = answer(
            {**request, "lock": lock, "prompt": "", "retained": [], "tools": tools} | other
        )
        assert "MARKER" not in json.dumps(verdict)
        return verdict["problem"].text if "problem" in verdict else None

    lock = str(approved(pytester, SURFACE, approvedText=readable))
    assert ("MARKER" in Path(lock).read_text()) == readable
    assert main(["install", "dsh", "--lock", lock, "--enforce"]) == 0
    added = TOOLS[0] | {"name": "MARKER"}
    assert check(TOOLS) is check(TOOLS[1:], retained=TOOLS[:1]) is None
    assert "tool-added 1" in check([*TOOLS, added])
    assert "tool-added 1" in check(TOOLS, retained=[added])
    assert "description-changed 1" in check([TOOLS[0] | {"description": "MARKER 2"}])
    assert "unexpected-surface 1" in check(TOOLS, subagent=True)
    Path(lock).write_text("{MARKER")
    assert "could not be checked" in check(TOOLS)
