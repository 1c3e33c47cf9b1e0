"""Running a plan's source."""

import os
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from pytest_tool_surface.core.errors import SourceError, as_source_error, describe_foreign
from pytest_tool_surface.core.placeholders import expand, map_strings
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.model import Surface
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.system.paths import expand_user

_T = TypeVar("_T")


def observe(source: Source, context: Context) -> list[Observation]:
    """Oldest first. Raises `SourceError`."""
    with as_source_error():
        module = import_module(f"pytest_tool_surface.sources.{source.type.module}")
        source = expanded(source)
        observations: list[Observation] = module.observe(source, context)
    if source.type.runs_program:
        from pytest_tool_surface.sources.environment import mask_passed_credentials

        return [mask_passed_credentials(observation, source) for observation in observations]
    return observations


def as_one(observations: Sequence[Observation], lock: Surface | None) -> Observation | None:
    """Only a harness log gives several observations, and its source says how they combine."""
    if not observations or observations[-1].began_at is None:
        return observations[-1] if observations else None
    from pytest_tool_surface.sources.dsh.history import since_approval

    return since_approval(observations, lock)


def run_user_code(what: str, work: Callable[[], _T]) -> _T:
    """Whatever the user's code raises, a skip included, is a source that failed."""
    try:
        return work()
    except (SourceError, KeyboardInterrupt):
        raise
    except BaseException as error:
        raise source_failure(what, error) from None


def source_failure(what: str, error: BaseException) -> SourceError:
    details = "".join(traceback.format_exception(error, limit=-8))
    return SourceError(f"{what} raised {describe_foreign(error)}", output=details)


def locate(folder: Path, typed: str) -> Path:
    return Context(folder).locate(_expand(typed))


def expanded(source: Source) -> Source:
    """With its placeholders filled in. Raises `SourceError` for a variable that is not set."""
    target, options = map_strings((source.target, dict(source.options)), _expand)
    if not isinstance(target, str):
        target = (expand_user(target[0]), *target[1:])
        options["env"] = {**source.variables, **options.get("env", {})}
    return replace(source, target=target, options=options)


def _expand(typed: str) -> str:
    return expand(typed, os.environ)
