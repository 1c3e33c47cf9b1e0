"""`tool-surface list`"""

import argparse
import os
import sys
from pathlib import Path

from pytest_tool_surface.core.canonical import utf8
from pytest_tool_surface.core.errors import InvalidInputError, SurfaceError
from pytest_tool_surface.engine.surface_set import conflict_error, read_surface_set
from pytest_tool_surface.review.inventory import FORMATS, ListedSurface, list_surfaces, only_writers
from pytest_tool_surface.system.files import read_if_present
from pytest_tool_surface.system.surface_files import find_surface_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        help="a lock file or a folder; default: the whole repository",
    )
    parser.add_argument("--format", choices=FORMATS, default="text", help="default: text")
    parser.add_argument(
        "--can-write", action="store_true", help="leave out the tools that are marked read-only"
    )


def run(arguments: argparse.Namespace) -> int:
    surfaces, code = list[ListedSurface](), 0
    for path in find_surface_files(arguments.paths):
        name = Path(os.path.relpath(path.with_suffix(".json"))).as_posix()
        try:
            surfaces += _read(name)
        except SurfaceError as error:
            print(f"tool-surface: {name!a} is not listed: {error}", file=sys.stderr)
            code = 2
    text = FORMATS[arguments.format](only_writers(surfaces) if arguments.can_write else surfaces)
    if arguments.format == "text":
        sys.stdout.write(text)
    else:  # These are UTF-8 whatever the locale.
        sys.stdout.buffer.write(utf8(text))
    sys.stdout.flush()
    return code


def _read(name: str) -> list[ListedSurface]:
    surfaces = read_surface_set(Path(name).absolute(), read_if_present)
    if surfaces.stamp is None:
        raise InvalidInputError(
            "MISSING_MANIFEST", "it does not exist yet; create it with 'tool-surface approve'"
        )
    if surfaces.has_conflicts:
        raise conflict_error(surfaces.path, can_be_read=True)
    return list_surfaces(name, surfaces.lock_file)
