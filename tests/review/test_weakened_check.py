"""`diff` sees a change to where the check looks, although no lock file records it."""

import json
import shutil

import pytest

from pytest_tool_surface.review.masking import mask_command, mask_url
from tests.builders import v1_manifest
from tests.review.support import FIND, SEND

FORMATS = ("text", "markdown", "json", "html", "changelog")
SERVER = {"mcp": ["python", "server.py"]}
REMOTE = {"mcp": "https://example.com/mcp"}


@pytest.fixture
def replan(repository):
    """The impacts of a change to the plan alone. Nothing is run, so no source has to exist."""
    repository.project.write("agent.surface.json", v1_manifest({"a": [FIND]}))

    def impacts(old, new):
        repository.project.write("agent.surface.yaml", old)
        repository.commit()
        repository.project.write("agent.surface.yaml", new)
        return {impact for change in repository.changes() for impact in change["impacts"]}

    return impacts


def with_source(source, **entry):
    return {"surfaces": {"a": {"source": source, **entry}}}


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        (SERVER, {"mcp": ["python", "legacy.py"]}, "mcp"),
        (SERVER, {"mcp": "python server.py --read-only"}, "mcp"),
        (SERVER, {**SERVER, "env": {"MODE": "safe"}}, "env.MODE"),
        (SERVER, {**SERVER, "cwd": "old"}, "cwd"),
        (SERVER, {**SERVER, "protocol": "2025-06-18"}, "protocol"),
        (SERVER, {"file": "a.json"}, "kind"),
        (REMOTE, {"mcp": "https://example.com/mcp?tools=read"}, "mcp"),
        (REMOTE, {**REMOTE, "headers": {"X-Role": "guest"}}, "headers.X-Role"),
        ({"file": "a.json"}, {"file": "b.json"}, "file"),
        ({"file": "a.json"}, {"file": "a.json", "at": "/old"}, "at"),
        ({"fixture": "tools"}, {"fixture": "few_tools"}, "fixture"),
        ({"command": ["run"]}, {"command": ["run"], "replies": ["Done."]}, "replies"),
    ],
)
def test_a_changed_source_is_unknown(repository, replan, old, new, key):
    assert replan(with_source(old), with_source(new)) == {"unknown"}
    code, output = repository.diff("HEAD", "--fail-on=unknown")
    assert code == 1 and "The source changed" in output and f"    source.{key}: " in output


def test_another_spelling_of_the_same_source_is_no_change(replan):
    assert not replan(with_source(SERVER), {**with_source({"mcp": "python server.py"}), "jobs": 2})


def test_an_option_that_the_lock_records_is_reported_once(repository):
    repository.start(a=[FIND])
    repository.approve({"a": {"source": {"file": "a.json", "allowPresets": True}}}, a=[FIND])
    assert repository.impacts() == [(None, "escalation")]


@pytest.mark.parametrize("plan", [{"surfaces": {"a": {}}}, {"surfaces": {}}])
def test_a_removed_source_or_surface_is_an_escalation(replan, plan):
    assert replan(with_source(SERVER), plan) == {"escalation"}


def test_a_deleted_plan_and_a_surface_that_was_never_approved(repository, replan):
    both = {"surfaces": {"a": {"source": SERVER}, "b": {"source": SERVER}}}
    assert replan(both, with_source(SERVER)) == {"escalation"}
    repository.commit()
    (repository.project.path / "agent.surface.yaml").unlink()
    assert repository.impacts() == [(None, "escalation")]


@pytest.mark.parametrize(
    ("strict", "loose"),
    [
        ({"maxBytes": 1000}, {"maxBytes": 2000}),
        ({"maxBytes": 1000}, {}),
        ({"worksWith": ["cursor", "openai"]}, {"worksWith": ["openai"]}),
    ],
)
def test_a_loosened_limit_is_an_escalation(replan, strict, loose):
    strict, loose = (with_source(SERVER, rules=rules) for rules in (strict, loose))
    assert replan(strict, loose) == {"escalation"} and replan(loose, strict) == {"compatible"}


def test_a_plan_in_another_folder_names_other_files(repository):
    repository.start(a=[FIND])
    repository.project.pytester.mkdir("legacy")
    repository.git("mv", "agent.surface.json", "agent.surface.yaml", "legacy")
    assert repository.impacts() == [(None, "unknown"), (None, "cosmetic")]


def test_discover(replan):
    here, there = ({"discover": {"dsh": folder}} for folder in ("logs", "old-logs"))
    assert replan(here, there) == {"unknown"}
    assert replan(here, {"surfaces": {}}) == {"escalation"}


@pytest.mark.parametrize(
    ("name", "entry", "impact"),
    [
        ("a", {"command": "python", "args": ["legacy.py"]}, "unknown"),
        ("a", {"command": "python", "args": ["server.py"], "env": {"MODE": "safe"}}, "unknown"),
        ("a", {"command": "python", "args": ["server.py"], "note": "Ours."}, None),
        ("other", {"command": "python", "args": ["server.py"]}, "escalation"),
    ],
)
def test_a_servers_entry_in_a_hosts_configuration(repository, replan, name, entry, impact):
    plan, first = (
        {"discover": {"mcpConfig": ".mcp.json"}},
        {"command": "python", "args": ["server.py"]},
    )
    repository.project.write(".mcp.json", {"mcpServers": {"a": first}})
    assert not replan(plan, plan)
    repository.project.write(".mcp.json", {"mcpServers": {name: entry}})
    assert repository.impacts() == ([(None, impact)] if impact else [])


@pytest.mark.heavy
def test_what_the_plan_and_the_hosts_settings_add_to_a_server(repository, replan):
    servers = {name: {"command": "python"} for name in "ab"}
    repository.project.write(".mcp.json", {"mcpServers": servers})
    plan = {"discover": {"mcpConfig": ".mcp.json"}, "surfaces": {"a": {}}}
    narrowed = {**plan, "discover": {"mcpConfig": ".mcp.json", "exclude": ["b"]}}
    assert replan(plan, narrowed) == {"escalation"} and replan(narrowed, plan) == {"compatible"}
    for config in (".mcp.json", "~/.claude.json"):
        bare = {**plan, "discover": {"mcpConfig": config}}
        assert replan(bare, {**bare, "surfaces": {"a": {"env": {"DB": "hunter2"}}}}) == {"unknown"}
        assert "hunter2" not in repository.diff()[1]
    replan(plan, plan)
    repository.project.write(".claude/settings.json", {"disabledMcpjsonServers": ["a"]})
    assert repository.impacts() == [(None, "escalation")]


def test_a_configuration_that_git_ignores_is_part_of_no_revision(repository, replan):
    repository.project.write(".gitignore", ".mcp.json\n")
    repository.project.write(".mcp.json", {"mcpServers": {"a": {"command": "python"}}})
    plan = {"discover": {"mcpConfig": ".mcp.json"}}
    assert not replan(plan, plan)


@pytest.mark.parametrize("in_host", [False, True])
@pytest.mark.parametrize(
    "source",
    [
        {**SERVER, "env": {"DB": "SECRET"}},
        {**SERVER, "env": {"DB": "${DB:-SECRET}"}},
        {"mcp": ["python", "server.py", "-p", "SECRET", "SECRET", "--db=SECRET", "-pSECRET"]},
        {"mcp": ["npx", "mcp-remote", "https://me:SECRET@example.com/SECRET?a=SECRET"]},
        {**REMOTE, "headers": {"X-Team": "SECRET"}},
        {"mcp": "https://SECRET@example.com/SECRET/mcp#SECRET"},
    ],
)
@pytest.mark.heavy
def test_no_format_prints_a_credential(repository, replan, source, in_host):
    def write(password):
        filled = json.loads(json.dumps(source).replace("SECRET", password))
        if not in_host:
            return repository.project.write("agent.surface.yaml", with_source(filled))
        target = filled.pop("mcp")
        filled |= {"url": target} if "://" in target else {"command": target[0], "args": target[1:]}
        repository.project.write("agent.surface.yaml", {"discover": {"mcpConfig": ".mcp.json"}})
        return repository.project.write(".mcp.json", {"mcpServers": {"a": filled}})

    write("hunter2")
    repository.commit()
    write("hunter3")
    for form in FORMATS:
        code, output = repository.diff("HEAD", f"--format={form}", "--fail-on=unknown")
        assert code == 1 and "hunter" not in output


def test_what_a_reviewer_needs_of_a_source_is_shown():
    for command in ("npx -y @acme/shop@1.2.0 --read-only", "uv run tools/server.py --debug=true"):
        assert mask_command(command.split()) == command
    assert mask_url("https://example.com:8443/v2/mcp?k=1") == "https://example.com:8443/v2/mcp?***"
    assert mask_command(["env", "KEY=a", "npx", "shop@2"]) == "env *** npx shop@2"
    assert mask_url("https://me:a/b@example.com/mcp") == "https://***"


@pytest.fixture
def submodule(repository):
    """A submodule whose last commit, which the repository has taken, adds a tool."""
    project = repository.project
    project.write("sub/agent.surface.json", v1_manifest({"a": [FIND]}))
    repository.git("-C", "sub", "init", "-q")

    def commit():
        repository.git("-C", "sub", "add", "-A")
        repository.git("-C", "sub", "commit", "-qm", "Change the tools")

    commit()
    repository.git("submodule", "add", "./sub", "sub")
    repository.git("submodule", "absorbgitdirs")
    repository.commit()
    project.write("sub/agent.surface.json", v1_manifest({"a": [FIND, SEND]}))
    assert repository.impacts() == [("send", "escalation")]
    commit()
    repository.commit()
    return repository


@pytest.mark.heavy
def test_a_submodule_is_followed(submodule):
    assert submodule.changes() == []
    for revisions in (["HEAD~"], ["HEAD~", "HEAD"]):
        (change,) = submodule.changes(*revisions)
        assert (change["manifest"], change["tool"]) == ("sub/agent.surface.json", "send")
    submodule.git("rm", "-q", "sub")
    assert submodule.impacts()[0] == (None, "escalation")


@pytest.mark.heavy
def test_a_submodule_that_the_clone_lacks_fails_only_if_it_changed(submodule):
    submodule.git("submodule", "deinit", "-q", "sub")
    shutil.rmtree(submodule.project.path / ".git/modules")
    assert submodule.diff("HEAD")[0] == 0
    code, output = submodule.diff("HEAD~")
    assert code == 2 and "git submodule update --init" in output
