"""Projects and environments to time, set up as a user of each tool would set them up."""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.catalog import make_tools
from tests.heavy.environments import CHECKOUT, uv

AS_INIT_WRITES = "normalize: {dedent: true}\napprovedText: true\n"


class Environment:
    """A virtual environment in which pytest finds its plugins by itself."""

    def __init__(self, root, *packages):
        self.folder = Path(tempfile.mkdtemp(dir=root))
        self._state = str(Path(root, "state"))
        uv("venv", "--python", sys.executable, self.folder)
        uv(
            "pip",
            "install",
            "--python",
            self.folder,
            "--refresh-package",
            "pytest-tool-surface",
            "--compile-bytecode",
            "pytest",
            *packages,
        )

    def run(self, folder, *command, status=0):
        """Seconds for one whole command."""
        variables = {**os.environ, "XDG_STATE_HOME": self._state}
        variables.pop("PYTHONDONTWRITEBYTECODE", None)
        began = time.perf_counter()
        done = subprocess.run(
            [self.folder / "bin" / command[0], *command[1:]],
            cwd=folder,
            env=variables,
            capture_output=True,
            text=True,
        )
        seconds = time.perf_counter() - began
        assert done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
        return seconds

    def pytest(self, folder, *arguments, status=0):
        return self.run(folder, "pytest", "-q", *arguments, status=status)

    def forget_rewritten_modules(self, folder):
        """As in a fresh CI job: installation compiled the modules, but pytest has cached none."""
        for path in [*self.folder.rglob("*-pytest-*.pyc"), *folder.rglob("*-pytest-*.pyc")]:
            path.unlink()

    def forget_state(self):
        shutil.rmtree(self._state, ignore_errors=True)


def ours(root, *packages):
    return Environment(root, CHECKOUT, *packages)


def fastest(rounds, *jobs):
    """Each job's best time. They take turns, so that a busy moment costs each job alike."""
    return [
        min(each) for each in zip(*([job() for job in jobs] for _ in range(rounds)), strict=True)
    ]


def tool_lists(catalogs):
    """A function from a count and a seed to a list of tools.

    With a folder of saved `tools/list` results, the lists are drawn from those tools. Without one,
    they are made up. Either way each tool has its own name, so no work is shared between surfaces.
    """
    if catalogs is None:
        return make_tools
    saved = [json.loads(path.read_bytes()) for path in sorted(Path(catalogs).glob("*.json"))]
    pool = list(
        {
            tool["name"]: tool for each in saved for tool in each.get("result", each)["tools"]
        }.values()
    )

    def draw(count, seed=0):
        drawn = random.Random(seed).choices(pool, k=count)
        return [{**tool, "name": f"{tool['name']}_{seed}_{n}"} for n, tool in enumerate(drawn)]

    return draw


def with_tools(root, lists):
    folder = Path(tempfile.mkdtemp(dir=root))
    (folder / "tools").mkdir()
    for index, tools in enumerate(lists):
        (folder / f"tools/s{index}.json").write_text(json.dumps(tools))
    return folder


def with_plan(root, lists, surfaces_a_file=640):
    folder = with_tools(root, lists)
    for index in range(len(lists)):
        with (folder / f"agent{index // surfaces_a_file}.surface.yaml").open("a") as plan:
            plan.write("" if index % surfaces_a_file else f"{AS_INIT_WRITES}surfaces:\n")
            plan.write(f"  s{index}: {{source: {{file: tools/s{index}.json}}}}\n")
    return folder
