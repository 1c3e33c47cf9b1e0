"""The segments of one log, or of every log in a folder."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.observation import Observation, Tool
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.dsh.log import LogReader, find_logs, successor
from pytest_tool_surface.sources.dsh.requests import requests_in
from pytest_tool_surface.sources.dsh.segments import segments_of
from pytest_tool_surface.system.paths import is_folder

_NO_REQUEST = "no request to a model yet; run the agent once, then try again"


def observe(source: Source, context: Context) -> list[Observation]:
    return observe_log(context.locate(str(source.target)))


def observe_log(path: Path) -> list[Observation]:
    """The segments of one log, oldest first; at least one. `path` may be the session's folder."""
    logs = find_logs(path) if is_folder(path) else [successor(path)]
    if len(logs) != 1:
        raise SourceError(
            f"the path is a folder with {len(logs)} logs; name one log, or use `discover`"
        )
    segments = list(map(_Pool().share, _segments(logs[0], "the log")))
    if not segments:
        raise SourceError(f"the log holds {_NO_REQUEST}")
    return segments


def observe_folder(
    path: Path, progress: Callable[[str], None] | None = None
) -> dict[str, list[Observation]]:
    """Log segments by `<scope>.<permission>.<presentation>`, oldest first; at least one.

    Segments that show the same tools are merged into one, with the latest of their times.
    """
    logs = find_logs(path)
    if not logs:
        raise SourceError(
            "the folder holds no harness log (session*.jsonl or session*.jsonl.zstd); name the "
            "`sessions` folder in the harness's home"
        )
    pool = _Pool()
    surfaces: dict[str, dict[object, Observation]] = {}
    for number, log in enumerate(logs, 1):
        if progress:
            progress(f"reading harness log {number} of {len(logs)}")
        name = "".join(c if c.isprintable() else "?" for c in log.relative_to(path).as_posix())
        for segment in map(pool.share, _segments(log, f"the log {name}")):
            kept = surfaces.setdefault(".".join(segment.dimensions or ()), {})
            content = (
                id(segment.tools),
                segment.instructions,
                segment.unstable,
                segment.transient_tools,
            )
            earlier = kept.get(content, segment)
            kept[content] = replace(
                segment,
                began_at=max(_began_at(segment), _began_at(earlier)),
                recorded_at=max(segment.recorded_at or 0, earlier.recorded_at or 0),
            )
    if not surfaces:
        raise SourceError(f"the folder's logs hold {_NO_REQUEST}")
    return {name: sorted(surfaces[name].values(), key=_began_at) for name in sorted(surfaces)}


def _segments(path: Path, what: str) -> Iterator[Observation]:
    reader = LogReader(path, what)
    header = reader.header()
    if header is None:
        raise SourceError(f"{what} is empty or not a harness log; restore it or move it away")
    return segments_of(requests_in(header, reader.events()), is_subagent=header.is_subagent)


def _began_at(segment: Observation) -> int:
    return segment.began_at or 0


class _Pool:
    """One copy of each definition, list and block, however many segments show it."""

    def __init__(self) -> None:
        self._tools: dict[str, Tool] = {}
        self._lists: dict[tuple[int, ...], tuple[Tool, ...]] = {}

    def share(self, segment: Observation) -> Observation:
        # By `repr`, because `==` overlooks the order of parameters and takes true for 1.
        tools = tuple(self._tools.setdefault(repr(tool), tool) for tool in segment.tools)
        return replace(
            segment,
            tools=self._lists.setdefault(tuple(map(id, tools)), tools),
            instructions=segment.instructions and sys.intern(segment.instructions),
        )
