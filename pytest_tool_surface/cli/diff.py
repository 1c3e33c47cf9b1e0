"""`tool-surface diff`"""

import argparse
import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

from pytest_tool_surface.core.canonical import utf8
from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.core.impact import IMPACTS
from pytest_tool_surface.review import json_report, markdown, page, terminal
from pytest_tool_surface.review.model import Review
from pytest_tool_surface.review.revisions import review_revisions
from pytest_tool_surface.system.revisions import WorkTree, find_root, open_commit, resolve

_FORMATS = {"markdown": markdown.render, "json": json_report.render, "html": page.render}
_ONLY_LOCKS = (
    "This compares only what was approved. To see changes that have not been approved,\n"
    "run pytest --surface-explain.\n"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "old",
        metavar="REV",
        help="the git revision to start from; A...B compares B with where it left A",
    )
    parser.add_argument("new", metavar="REV2", nargs="?", help="default: the work tree")
    parser.add_argument(
        "--format", choices=["text", *_FORMATS], default="text", help="default: text"
    )
    parser.add_argument(
        "--fail-on",
        choices=IMPACTS,
        metavar="IMPACT",
        help=f"exit with 1 at this impact or a worse one; worst first: {', '.join(IMPACTS)}",
    )


def run(arguments: argparse.Namespace) -> int:
    review = _compare(*_revisions(arguments.old, arguments.new))
    if arguments.format == "text":
        color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        lines = terminal.render(review, shutil.get_terminal_size((100, 24)).columns)
        sys.stdout.write(terminal.as_text(lines, color))
        if not review.impacts:
            sys.stdout.write(_ONLY_LOCKS)
    else:  # These are UTF-8 whatever the locale.
        sys.stdout.buffer.write(utf8(_FORMATS[arguments.format](review)))
    sys.stdout.flush()
    if review.unusable:
        first, error = next(iter(review.unusable.items()))
        raise InvalidInputError("INVALID_MANIFEST", f"{first!a} could not be used: {error}")
    failing = IMPACTS[: IMPACTS.index(arguments.fail_on) + 1] if arguments.fail_on else ()
    return 0 if review.impacts.isdisjoint(failing) else 1


def _revisions(old: str, new: str | None) -> tuple[str, str | None]:
    """A range means what it does to `git diff`."""
    if ".." not in old:
        return old, new
    if new is not None:
        raise InvalidInputError("USAGE", "give either a range or two revisions, not both")
    if "..." in old:
        return old, old.partition("...")[2] or "HEAD"
    start, _, end = old.partition("..")
    return start or "HEAD", end or "HEAD"


def _compare(old: str, new: str | None) -> Review:
    root = find_root(Path.cwd())
    with ExitStack() as stack:
        before = stack.enter_context(open_commit(root, resolve(root, old)))
        after = (
            WorkTree(root)
            if new is None
            else stack.enter_context(open_commit(root, resolve(root, new)))
        )
        compared = f"in {old}" if "..." in old else f"from {old} to {new or 'the work tree'}"
        return review_revisions(root, before, after, compared)
