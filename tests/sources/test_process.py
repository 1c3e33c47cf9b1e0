"""Finding and starting a plan's program. These tests also run on Windows."""

import json
import os
import sys

import pytest

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.sources.process import Output, source_process
from pytest_tool_surface.system.process import child_environment
from tests.system.test_process import AWKWARD, PRINT_ARGUMENTS


def output_of(command, cwd, **env):
    output = Output()
    with source_process(
        command, cwd=cwd, env=child_environment(env), output=output, piped=True
    ) as process:
        return process.stdout.readall()


@pytest.fixture
def npm_layout(tmp_path):
    """As npm installs a program: a shell script and a batch file side by side."""
    folder = tmp_path / "my project/node_modules/.bin"
    folder.mkdir(parents=True)
    (folder / "srv.py").write_text(PRINT_ARGUMENTS)
    (folder / "srv").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$0.py" "$@"\n')
    (folder / "srv").chmod(0o755)
    (folder / "srv.cmd").write_text(f'@"{sys.executable}" "%~dp0srv.py" %*\n')
    return folder


def test_a_relative_program_is_found_and_gets_its_arguments_unchanged(npm_layout):
    assert json.loads(output_of(["./srv", *AWKWARD], npm_layout)) == AWKWARD
    assert json.loads(output_of(["node_modules/.bin/srv"], npm_layout.parents[1])) == []


def test_the_child_s_path_is_searched_from_the_child_s_folder(npm_layout):
    path = os.pathsep.join(["node_modules/.bin", os.environ["PATH"]])
    assert json.loads(output_of(["srv", "a"], npm_layout.parents[1], PATH=path)) == ["a"]


@pytest.mark.parametrize(
    ("command", "cwd", "message"),
    [
        (["python"], "nowhere", "folder does not exist"),
        (["no-such-program"], ".", "was not found; install it"),
        (["no-such-program.cmd"], ".", "was not found; install it"),
        (["no-such-program --flag"], ".", "each argument as its own item"),
        (["./srv.py"], ".", "put the interpreter first"),
        (["python", "a\0"], ".", "a character that the system forbids"),
    ],
)
def test_a_command_that_cannot_start_says_why(npm_layout, command, cwd, message):
    with pytest.raises(SourceError, match=message):
        output_of(command, npm_layout / cwd)
