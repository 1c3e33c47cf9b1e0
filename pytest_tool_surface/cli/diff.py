"""`tool-surface diff`"""

import argparse
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from pytest_tool_surface.core.canonical import utf8
from pytest_tool_surface.core.errors import InvalidInputError, SourceError, usage_error
from pytest_tool_surface.core.impact import IMPACTS
from pytest_tool_surface.review import changelog, json_report, markdown, page, terminal
from pytest_tool_surface.review.direct import review_sources
from pytest_tool_surface.review.model import Review
from pytest_tool_surface.review.revisions import review_revisions
from pytest_tool_surface.system.revisions import find_root, open_trees, resolve

_FORMATS = {
    "markdown": markdown.render,
    "json": json_report.render,
    "html": page.render,
    "changelog": changelog.render,
}
_ONLY_LOCKS = (
    "This compares only what was approved. To see changes that have not been approved,\n"
    "run tool-surface check --explain.\n"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "old",
        metavar="REV",
        nargs="?",
        help="the git revision to start from; A...B compares B with where it left A",
    )
    parser.add_argument("new", metavar="REV2", nargs="?", help="default: the work tree")
    for option, which in (("from", "old"), ("to", "new")):
        parser.add_argument(
            f"--{option}",
            dest=f"{which}_source",
            metavar="SOURCE",
            help=f"the {which} tools, without git: a saved list, a URL or a quoted command",
        )
    parser.add_argument(
        "--format", choices=["text", *_FORMATS], default="text", help="default: text"
    )
    gate = parser.add_mutually_exclusive_group()
    gate.add_argument(
        "--fail-on",
        choices=IMPACTS,
        metavar="IMPACT",
        help=f"exit with 1 at this impact or a worse one; worst first: {', '.join(IMPACTS)}",
    )
    gate.add_argument(
        "--fail-on-only",
        type=_impacts,
        action="extend",
        metavar="IMPACT,...",
        help="exit with 1 at exactly these impacts",
    )


def _impacts(typed: str) -> list[str]:
    names = [name.strip() for name in typed.split(",")]
    if not set(names) <= set(IMPACTS):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(IMPACTS)}")
    return names


def run(arguments: argparse.Namespace) -> int:
    sources = arguments.old_source, arguments.new_source
    if arguments.old is not None and sources == (None, None):
        review = _compare(*_revisions(arguments.old, arguments.new))
    elif arguments.old is None and None not in sources:
        review = _compare_sources(*sources)
    else:
        raise usage_error(
            "give a git revision, or both --from and --to; see 'tool-surface diff --help'"
        )
    if arguments.format == "text":
        color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        sys.stdout.write(terminal.as_text(terminal.render(review, _width()), color))
        if arguments.old is not None and not review.impacts:
            sys.stdout.write(_ONLY_LOCKS)
    else:  # These are UTF-8 whatever the locale.
        sys.stdout.buffer.write(utf8(_FORMATS[arguments.format](review)))
    sys.stdout.flush()
    if review.unusable:
        first, error = next(iter(review.unusable.items()))
        raise InvalidInputError("INVALID_MANIFEST", f"{first!a} could not be used: {error}")
    failing = IMPACTS[: IMPACTS.index(arguments.fail_on) + 1] if arguments.fail_on else ()
    return 0 if review.impacts.isdisjoint(arguments.fail_on_only or failing) else 1


def _width() -> int:
    return shutil.get_terminal_size((100, 24)).columns


def _compare_sources(old: str, new: str) -> Review:
    try:
        return review_sources(old, new, Path.cwd())
    except SourceError as error:
        if error.output.strip():
            sys.stderr.write(terminal.as_text(terminal.quoted(error.output, _width()), color=False))
        raise


def _revisions(old: str, new: str | None) -> tuple[str, str | None]:
    """A range means what it does to `git diff`."""
    if ".." not in old:
        return old, new
    if new is not None:
        raise usage_error("give either a range or two revisions, not both")
    if "..." in old:
        return old, old.partition("...")[2] or "HEAD"
    start, _, end = old.partition("..")
    return start or "HEAD", end or "HEAD"


def _compare(old: str, new: str | None) -> Review:
    root = find_root(Path.cwd())
    before, after = resolve(root, old), new and resolve(root, new)
    compared = f"in {old}" if "..." in old else f"from {old} to {new or 'the work tree'}"
    with open_trees(root, before, after, work_tree=not after) as (old_tree, new_tree, errors):
        review = review_revisions(root, old_tree, new_tree, compared)
    base, dots, _ = old.partition("...")
    start = f"where {new} left {base or 'HEAD'}" if dots else old
    sides = f"{start} ({before[:7]})", f"{new} ({after[:7]})" if after else "the work tree"
    return replace(review, unusable={**review.unusable, **errors}, sides=sides)
