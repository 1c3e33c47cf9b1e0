"""`tool-surface init --follow`: a plan with a surface for each agent of a program."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from pytest_tool_surface.core.errors import SourceError, usage_error
from pytest_tool_surface.core.placeholders import escape, map_strings
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.engine.observe import expanded
from pytest_tool_surface.sources.agent.entries import entry_lines, key_lines
from pytest_tool_surface.sources.agent.follow import Follower
from pytest_tool_surface.sources.agent.found import agent_of
from pytest_tool_surface.sources.agent.trials import Trials
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.system.paths import absolute

_MOST_RUNS = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("finding the agents of a --command").add_argument
    add("--follow", action="store_true", help="run it, and write a surface for each agent")
    add(
        "--follow-tool",
        action="append",
        default=[],
        metavar="GLOB",
        help="also call these tools, which lead to agents; may be repeated",
    )
    add("--max-runs", type=int, metavar="N", help=f"stop after N runs (default: {_MOST_RUNS})")
    add("--timeout", type=int, metavar="SECONDS", help="for one run (default: 60)")
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="HOST",
        help="let it reach this host, such as an MCP server's; may be repeated",
    )


def check_arguments(arguments: argparse.Namespace) -> None:
    numbers = [number for number in (arguments.max_runs, arguments.timeout) if number is not None]
    problem = None
    if not arguments.follow and "--follow" in (arguments.command or ()):
        problem = (
            "every word after --command belongs to the command; put --follow before --command, "
            "or put the whole command in quotes if the option is the program's own"
        )
    elif not arguments.follow and (arguments.follow_tool or arguments.max_runs is not None):
        problem = "--follow-tool and --max-runs are options of --follow; add it"
    elif arguments.command is None and (arguments.follow or numbers or arguments.allow_host):
        problem = "--follow, --timeout and --allow-host are for a --command; remove them"
    elif any(number < 1 for number in numbers):
        problem = "--max-runs and --timeout take a number from 1 up"
    if problem:
        raise usage_error(problem)


def find_agents(arguments: argparse.Namespace, source: Source, folder: Path) -> Follower:
    source = expanded(source)
    # The plan's folder may not exist yet, and its `cwd` leads from there to this one.
    cwd = absolute(folder / source.options.get("cwd", "."))
    trials = Trials(
        replace(source, options={**source.options, "cwd": str(cwd)}),
        Context(folder),
        arguments.max_runs or _MOST_RUNS,
        lambda line: print(line, file=sys.stderr, flush=True),
    )
    follower = Follower(trials, arguments.follow_tool)
    try:
        follower.follow()
    except SourceError as error:
        raise SourceError(
            f"{error.message}. No plan was written. To see the program's output, run init without "
            "--follow and take the steps that it prints; to let it reach a host, add --allow-host"
        ) from None
    return follower


def surface_lines(follower: Follower, program: list[str]) -> list[str]:
    """`program` is the lines of the source that every surface shares."""
    lines: list[str] = []
    for surface in follower.surfaces:
        shared = ["<<: *app"] if lines else ["<<: &app", *(f"  {line}" for line in program)]
        options = key_lines(map_strings(surface.options, escape))
        if (count := len(set(map(agent_of, surface.requests)))) > 1:
            lines.append(f"# This one covers {count} agents, with no delegation between them.")
        lines += entry_lines(surface.id, [*shared, *options], surface.allow_empty)
    lines += [f"# Not followed from {problem}." for problem in follower.problems]
    return ["surfaces:", *(f"  {line}" for line in lines)]


def print_summary(follower: Follower) -> None:
    agents, surfaces = follower.agents, len(follower.surfaces)
    with_tools = sum(1 for request in agents if request.tools)
    print(
        f"Agents found: {len(agents)} ({with_tools} with tools and {len(agents) - with_tools} "
        f"without). Surfaces written: {surfaces}."
    )
    for problem in follower.problems:
        print(f"Not followed from {problem}.")
    if not follower.problems:
        print("Every delegation that was recognized was followed.")
    print("If an agent is behind a tool with an ordinary name, name that tool with --follow-tool.")
