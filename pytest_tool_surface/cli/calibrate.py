"""`tool-surface calibrate FILE`. Its whole output is a settings file, the figures as comments."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import yaml

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.monitor.blocks import BlockReader
from pytest_tool_surface.monitor.calibrate import (
    Choice,
    Figures,
    Trial,
    choices,
    measure,
    ranked,
    undecided,
)
from pytest_tool_surface.monitor.engine import Block
from pytest_tool_surface.monitor.settings import Settings, complete, read_own
from pytest_tool_surface.system.progress import Progress

_SHOWN = 12
_MAX_BLOCKS = 100_000
_COLUMNS = "{:>6}  {:>8}  {:>9}  {:>5}  {:>5}  {:>8}  {:>12}  {:>9}  {:>9}"
_HEADINGS = "window,spec_max,react_min,gamma,sigma,answered,false alarms,agreement,objective"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="JSON Lines of blocks with a label of their band")
    parser.add_argument("--config", type=Path, metavar="FILE", help="default: tool-surface.yaml")


def run(arguments: argparse.Namespace) -> int:
    own = read_own(arguments.config)
    blocks, options, trials = _sample(arguments.file, complete(own)), choices(own), []
    with Progress() as show:
        for number, choice in enumerate(options, 1):
            show(f"trying {number} of {len(options)}")
            figures = measure(blocks, complete(choice.applied_to(own)))
            if not figures.onsets:
                raise _unusable("no block is labelled react; give rows a 'label' of their band")
            trials.append((choice, figures))
    ranking = ranked(trials)
    for line in _report(ranking, len(blocks)):
        print(f"# {line}".rstrip())
    settings = {"monitor": ranking[0][0].applied_to(own)}
    print(yaml.safe_dump(settings, sort_keys=False), end="")
    return 0


def _sample(file: Path, settings: Settings) -> list[Block]:
    blocks = []
    for number, block in enumerate(BlockReader(file, "the file", settings).blocks(), 1):
        if block.label == "unknown":
            raise _unusable(f"block {number} has a label other than spec, mixed or react; fix it")
        if number > _MAX_BLOCKS:
            raise _unusable(f"the file has over {_MAX_BLOCKS:,} blocks; take a sample of it")
        blocks.append(block)
    return blocks


def _report(ranking: list[Trial], blocks: int) -> Iterator[str]:
    distinct: dict[Figures, Choice] = {}
    for choice, figures in ranking:
        distinct.setdefault(figures, choice)
    yield f"The best of {len(ranking)} settings on {blocks:,} blocks; ties are shown once:"
    yield _COLUMNS.format(*_HEADINGS.split(","))
    for figures, choice in list(distinct.items())[:_SHOWN]:
        yield _COLUMNS.format(
            choice.window,
            *choice.bands,
            choice.gamma,
            choice.sigma or "off",
            f"{figures.answered}/{figures.onsets}",
            figures.false_alarms,
            f"{figures.agreement:.1%}",
            f"{figures.objective:.2f}",
        )
    yield ""
    if idle := list(undecided(ranking)):
        yield f"Made no difference to the first row, so left as it was: {', '.join(idle)}."
    yield "The figures describe this sample only. These settings reproduce the first row, and"
    yield "turn interventions on."


def _unusable(message: str) -> InvalidInputError:
    return InvalidInputError("INVALID_SAMPLE", message)
