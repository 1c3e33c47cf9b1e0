"""`tool-surface record`"""

import argparse
import os
from pathlib import Path

from pytest_tool_surface.core.errors import InvalidInputError, usage_error
from pytest_tool_surface.core.placeholders import expand
from pytest_tool_surface.engine.discovery import LogCache
from pytest_tool_surface.engine.record import record
from pytest_tool_surface.engine.session import Session, SessionOptions
from pytest_tool_surface.sources.saved.file import find_files
from pytest_tool_surface.system.files import replace_file
from pytest_tool_surface.system.paths import plan_paths
from pytest_tool_surface.system.process import shell_line
from pytest_tool_surface.system.progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plan", type=Path, help="NAME.surface.yaml")
    parser.add_argument(
        "--output", required=True, type=Path, metavar="FILE", help="will hold tool text"
    )
    parser.add_argument("--revision", metavar="REV", help="of the deployment that is running")


def run(arguments: argparse.Namespace) -> int:
    plan, output = arguments.plan.absolute(), arguments.output
    if not plan.is_file() or not plan_paths(plan):
        raise InvalidInputError("MISSING_PLAN", "no such plan; name a NAME.surface.yaml file")
    with Progress() as show:
        session = Session.load(plan, SessionOptions(recording=True), LogCache(progress=show))
        surfaces = session.surfaces
        sources = (surface.source for surface in surfaces.plan.surfaces.values() if surface.source)
        targets = [expand(str(source.target), os.environ) for source in sources if not source.live]
        saved = [path for target in targets for path in find_files(plan.parent, target)]
        if output.resolve() in map(Path.resolve, (surfaces.path, *plan_paths(plan), *saved)):
            raise usage_error(
                "--output would replace the lock, the plan or a source; name another file"
            )
        data = record(session, arguments.revision, show)
    replace_file(output, data, "the recording", private=True)
    print(f"Wrote {output}. It holds tool text, so only you can read it.")
    lock = arguments.plan.with_suffix(".json")
    command = ["tool-surface", "verify", "--manifest", str(output), "--lock", str(lock)]
    print(f"Next, beside the approved lock: {shell_line([*command, '--artifact-dir', 'proofs'])}")
    return 0
