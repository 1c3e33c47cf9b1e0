"""The review of two sources that the command line names, with no plan and no lock file."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

from pytest_tool_surface.core.compare import faults
from pytest_tool_surface.core.errors import SourceError, usage_error
from pytest_tool_surface.core.impact.assessor import Assessor
from pytest_tool_surface.core.placeholders import escape
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.digests import Digests
from pytest_tool_surface.core.surface.disclosure import without_secrets
from pytest_tool_surface.core.surface.model import Policy, Surface, make_surface
from pytest_tool_surface.core.surface.observation import Dimensions
from pytest_tool_surface.core.surface.secrets import holds_secret
from pytest_tool_surface.engine.observe import observe
from pytest_tool_surface.review.masking import MASK, mask_command, mask_url
from pytest_tool_surface.review.model import Problem, Review, Status
from pytest_tool_surface.review.surfaces import surface_review, tool_changes
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.registry import SOURCE_TYPES
from pytest_tool_surface.system.paths import is_file

_SAVED = (".json", ".jsonl", ".yaml", ".yml")


def review_sources(old_typed: str, new_typed: str, folder: Path) -> Review:
    """Raises `SourceError`, which names the option whose source failed."""
    old_source, old_label = _source("--from", old_typed, folder)
    new_source, new_label = _source("--to", new_typed, folder)
    digests = Digests(os.urandom(32))
    old, old_problems = _observe("--from", old_source, folder, digests)
    new, new_problems = _observe("--to", new_source, folder, digests)
    changes, problems = tool_changes(old, new, Assessor()), old_problems + new_problems
    status: Status = "changed" if changes else "failed" if problems else "unchanged"
    surface = replace(surface_review(("", "tools"), status, old, new, changes), problems=problems)
    return Review([surface], {}, f"from {old_label} to {new_label}", (old_label, new_label))


def _source(option: str, typed: str, folder: Path) -> tuple[Source, str]:
    """With the name that a review may print. The shell has already expanded any variable."""
    if typed.lower().startswith(("http://", "https://")):
        return Source(SOURCE_TYPES["mcp"], escape(typed)), mask_url(typed)
    try:
        words = shlex.split(typed.replace("\\", "\\\\") if os.name == "nt" else typed)
    except ValueError:
        words = []
    path = folder / typed
    is_program = is_file(path) and os.access(path, os.X_OK)
    is_path = len(words) == 1 or os.path.lexists(path)
    if (is_path and typed.lower().endswith(_SAVED)) or (
        typed and os.path.lexists(path) and not is_program
    ):
        return Source(SOURCE_TYPES["file"], escape(typed)), MASK if holds_secret(typed) else typed
    if not words:
        raise usage_error(f"{option} needs a file, a URL, or a command whose quotes are balanced")
    return Source(SOURCE_TYPES["mcp"], tuple(map(escape, words))), mask_command(words)


def _observe(
    option: str, source: Source, folder: Path, digests: Digests
) -> tuple[Surface, list[Problem]]:
    try:
        (seen,) = observe(source, Context(folder, wait_for_changes=True, allow_empty=True))
    except SourceError as error:
        message = f"{option}: {error.message}"
        raise SourceError(message, category=error.code, output=error.output) from None
    policy = Policy(source={"kind": source.kind})  # It decides which hosts the tools reach.
    surface = without_secrets(make_surface(seen, digests, Dimensions(), policy))
    labels = {entry.name_hash: entry.label for entry in surface.tools}
    problems = [
        Problem(found.category, f"is listed twice by {option}", labels[found.name_hash or ""])
        for found in faults.duplicates(surface)
    ]
    if seen.unstable:
        headline = f"The source of {option} does not show the same tools every time"
        problems.append(Problem("unstable-observation", headline))
    return surface, problems
