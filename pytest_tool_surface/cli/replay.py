"""`tool-surface replay FILE`."""

import argparse
import json
import shutil
import sys
from pathlib import Path

from pytest_tool_surface.core.errors import InvalidInputError, usage_error
from pytest_tool_surface.monitor import timeline, views
from pytest_tool_surface.monitor.blocks import BlockReader
from pytest_tool_surface.monitor.lexicon import Lexicon
from pytest_tool_surface.monitor.page import render_page
from pytest_tool_surface.monitor.replay import Summary, replay
from pytest_tool_surface.monitor.settings import Settings, complete, read_own, with_interventions
from pytest_tool_surface.system.files import replace_file
from pytest_tool_surface.system.progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a harness log, or JSON Lines of blocks")
    parser.add_argument("--json", action="store_true", help="print one row for each block")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write a standalone page")
    parser.add_argument(
        "--interventions", action="store_true", help="show what would be sent if they were on"
    )
    parser.add_argument("--config", type=Path, metavar="FILE", help="default: tool-surface.yaml")


def run(arguments: argparse.Namespace) -> int:
    settings = complete(read_own(arguments.config))
    if arguments.interventions:
        settings = with_interventions(settings, True)
    # If its value is forgotten, as in `--html *.jsonl`, the option would overwrite a log.
    if arguments.html and arguments.html.resolve().suffix.lower() not in (".html", ".htm"):
        raise usage_error("--html needs a file that ends in .html")
    summaries = _summarize(arguments.file, settings, rows=arguments.json)
    if not summaries:
        raise InvalidInputError(
            "NO_REASONING", "the file holds no reasoning; replay the log of a model that thinks"
        )
    if arguments.html:
        lexicon = Lexicon(settings["features"])
        snapshots = [summary.snapshot(lexicon, settings) for summary in summaries]
        page = render_page({**views.rules(settings), "snapshots": snapshots})
        replace_file(arguments.html, page.encode(), "the page")
    if not arguments.json:
        columns = shutil.get_terminal_size((100, 24)).columns
        plain = not (sys.stdout.encoding or "").lower().startswith("utf")
        for summary in summaries:
            print(timeline.describe(summary, settings, columns, plain=plain), end="\n\n")
        print("This measures wording, not the quality of the work.")
    return 0


def _summarize(file: Path, settings: Settings, *, rows: bool) -> list[Summary]:
    summaries: dict[str, Summary] = {}
    blocks = BlockReader(file, "the file", settings).blocks()
    with Progress() as show:
        for count, (block, step) in enumerate(replay(blocks, settings), 1):
            if step and block.session not in summaries:
                summaries[block.session] = Summary(step)
            summaries[block.session].add(step)
            if rows:
                dropped = {"sessionId": block.session, "sequence": block.sequence, "dropped": True}
                print(json.dumps(step.as_row() if step else dropped, separators=(",", ":")))
            if count % 1000 == 0 and not (rows and sys.stdout.isatty()):
                show(f"{count:,} blocks")
    return list(summaries.values())
