"""The GitHub workflows of docs/guides/ci.md, with the real actionlint and gh."""

import json
import shutil
import socketserver
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler

import pytest
import yaml

from pytest_tool_surface.system.process import child_environment
from tests.builders import tool
from tests.pages import fences

WORKFLOWS = {
    text.partition("\n")[0].rpartition("/")[2]: text
    for _, text in fences("docs/guides/ci.md")
    if text.startswith("# .github/workflows/")
}
BOT = {"login": "github-actions[bot]"}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    if not shutil.which("micromamba"):
        pytest.skip("actionlint and gh come from conda-forge, which needs micromamba")
    folder = tmp_path_factory.mktemp("conda") / "programs"
    create = ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge"]
    subprocess.run([*create, "actionlint", "gh"], check=True, stdin=subprocess.DEVNULL)
    return folder / "bin"


class Comments(BaseHTTPRequestHandler):
    """The three calls of GitHub's API for the comments of pull request 7."""

    def answer(self):
        comments = self.server.comments
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        route = self.command, self.path.partition("?")[0].removeprefix("/repos/o/r/issues/")
        if route == ("POST", "7/comments"):
            comments.append({"id": len(comments), "user": BOT, **json.loads(content)})
        elif route != ("GET", "7/comments"):
            assert self.command == "PATCH"
            comments[int(route[1].removeprefix("comments/"))] |= json.loads(content)
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(comments).encode())

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def github():
    with (
        tempfile.TemporaryDirectory() as folder,  # A socket's path has to be short.
        socketserver.UnixStreamServer(f"{folder}/api", Comments) as server,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("name", WORKFLOWS)
def test_actionlint_accepts_the_workflow(programs, name):
    subprocess.run([programs / "actionlint", "-"], input=WORKFLOWS[name], text=True, check=True)


def test_one_comment_is_kept_and_no_other_is_touched(programs, github, project, tmp_path):
    step = yaml.safe_load(WORKFLOWS["comment.yml"])["jobs"]["comment"]["steps"][-1]
    others = [
        {"id": 0, "user": BOT, "body": "Coverage is 90%."},
        {"id": 1, "user": {"login": "someone"}, "body": step["env"]["MARK"]},
    ]
    github.comments = list(map(dict, others))
    (tmp_path / "config.yml").write_text(f"version: 1\nhttp_unix_socket: {github.server_address}")
    variables = child_environment(
        step["env"]
        | {"GH_TOKEN": "made-up", "ISSUES": "repos/o/r/issues", "NUMBER": "7"}
        | {"GH_HOST": "github.localhost", "GH_CONFIG_DIR": str(tmp_path)}
        | {"GH_NO_UPDATE_NOTIFIER": "1", "DO_NOT_TRACK": "1", "RUNNER_TEMP": str(tmp_path)}
    )
    variables["PATH"] = f"{programs}:{variables['PATH']}"
    commit = "git add -A; git -c user.name=T -c user.email=t@example.com commit -qm x --allow-empty"

    def push():
        script = f"{commit}\n{step['run']}"
        return subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=variables).returncode

    project.show(a=[tool()])
    project.plan({"a": {}}, approvedText=True)
    project.approve()
    subprocess.run(f"git init -q; {commit}", shell=True, check=True)
    assert push() == 0 and github.comments == others
    for name in ("send", "wipe"):
        project.show(a=[tool(), tool(name, name)])
        project.approve()
        assert push() == 0
        *rest, ours = github.comments
        assert rest == others and f"`{name}`" in ours["body"]
    project.write("agent.surface.json", "{")
    assert push() == 2 and "could not be used" in github.comments[2]["body"]
