"""A TypeScript server's repository, with uvx, pipx and pre-commit in place of an installation."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from tests.heavy.environments import CHECKOUT, environment, npm_programs
from tests.pages import fenced

PACKAGES = ("@modelcontextprotocol/sdk@1.32.3", "zod@4.6.7", "typescript@7.1.2")
BUILD = "tsc src/server.ts --outDir dist --module nodenext --skipLibCheck"
GIT = "git -c user.name=Test -c user.email=test@example.com"
SERVER = """
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "shop", version: "1" });
const done = async () => ({ content: [] });
server.registerTool("find_order", {
  description: "Find one order.",
  inputSchema: { order: z.string() },
  annotations: { readOnlyHint: true },
}, done);
server.registerTool("refund_order", {
  description: "Refund one order.",
  inputSchema: { order: z.string() },
}, done);
await server.connect(new StdioServerTransport());
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """The checkout as a new repository, of which no installer has a build in its cache."""
    folder = tmp_path_factory.mktemp("package")
    shutil.copytree(
        CHECKOUT / "pytest_tool_surface",
        folder / "pytest_tool_surface",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for name in ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(CHECKOUT / name, folder)
    subprocess.run(
        f"git init -q && git add -A && {GIT} commit -qm Add", shell=True, cwd=folder, check=True
    )
    return folder


class Repository:
    def __init__(self, path, package):
        self.path, self._uvx = path / "shop", f"uvx --from {shlex.quote(str(package))} tool-surface"
        node_programs = npm_programs(*PACKAGES)
        # Our own environment must not supply tool-surface or pytest.
        inherited = os.environ["PATH"].split(os.pathsep)
        outside = [folder for folder in inherited if not shutil.which("tool-surface", path=folder)]
        folders = [environment("uv", "pipx", "pre-commit"), node_programs, *outside]
        self._variables = {
            **os.environ,
            "PATH": os.pathsep.join(map(str, folders)),
            "PIPX_HOME": str(path / "pipx"),
            "PRE_COMMIT_HOME": str(path / "pre-commit"),
        }
        (self.path / "src").mkdir(parents=True)
        (self.path / "node_modules").symlink_to(node_programs.parent)
        (self.path / ".gitignore").write_text("/node_modules\n/dist\n")
        (self.path / "package.json").write_text('{"type": "module"}')
        self.build(SERVER)
        self.run(f"git init -qb main && git add -A && {GIT} commit -qm Start")

    def run(self, command, code=0):
        done = subprocess.run(
            re.sub("^tool-surface", lambda _: self._uvx, command),
            shell=True,
            cwd=self.path,
            env=self._variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    def build(self, source):
        (self.path / "src/server.ts").write_text(source)
        self.run(BUILD)

    def uncommitted(self):
        lines = self.run("git status --porcelain --ignored").splitlines()
        return set(lines) - {"!! dist/", "!! node_modules"}


@pytest.fixture
def locked(tmp_path, package):
    """As docs/guides/any-language.md does it."""
    repository = Repository(tmp_path, package)
    steps = re.split(r"(?m)^\$ ", "".join(fenced("docs/guides/any-language.md", "console")))[1:]
    for (command, *shown), code in zip(map(str.splitlines, steps), [0, 1, 0, 0, 0], strict=True):
        output = repository.run(command, code)
        assert set(shown) <= set(output.splitlines()), output
    assert repository.uncommitted() == {"?? shop.surface.json", "?? shop.surface.yaml"}
    repository.run(f"git add -A && {GIT} commit -qm Lock && git checkout -qb change")
    return repository


def test_it_is_locked_broken_reviewed_and_approved_with_uvx(locked):
    locked.build(SERVER.replace("Refund one", "Refund any").replace("Hint: true", "Hint: false"))
    failure = locked.run("tool-surface check", 1)
    assert "surface drift: description-changed 1, annotations-changed 1" in failure
    assert "Refund" not in failure and "pytest" not in failure
    explain, approve = re.search("next: (.*) to review, then (.*) to accept", failure).groups()
    assert "{+any+}" in locked.run(explain, 1)
    assert locked.uncommitted() == {" M src/server.ts"}
    locked.run(approve)
    locked.run("tool-surface check")
    assert "find_order" in locked.run("tool-surface diff main --fail-on escalation", 1)
    assert "2 tools, 2 can write" in locked.run("tool-surface list --can-write")
    assert locked.uncommitted() == {" M src/server.ts", " M shop.surface.json"}


def test_pipx_and_the_pre_commit_hook(locked, package):
    source = shlex.quote(str(package))
    assert "1 conformant" in locked.run(f"pipx run --spec {source} tool-surface check")
    hook = f"pre-commit try-repo {source} tool-surface-check"
    locked.build(SERVER.replace("Refund one", "Refund any"))
    assert "surface drift: description-changed 1" in locked.run(hook, 1)
    locked.run("tool-surface approve")
    locked.run("git add -A")
    assert "Passed" in locked.run(hook)
    assert locked.uncommitted() == {"M  src/server.ts", "M  shop.surface.json"}
