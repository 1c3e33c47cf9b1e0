"""A session's log: its header, then its events one by one, also while the harness writes it.

Nothing is guessed. A format that we do not know, a gap in the sequence numbers or a damaged line is
a `SourceError`; only a half-written last line, as in any live log, is left for the next read.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_tool_surface.core.errors import InvalidInputError, SourceError
from pytest_tool_surface.core.formats.jsontext import parse_json
from pytest_tool_surface.sources.dsh.lines import Lines
from pytest_tool_surface.system.paths import walk_through_links

# The log formats and event types that we can read, as of harness 0.2.1rc2.
FORMATS = (0, 3, 4)

# Format 0 packs runs of streamed chunks into rows that stand for several events.
PACKED_ROWS = frozenset(["reasoning-chunks", "text-chunks", "tool-call-chunks"])

_FORMAT_0_ONLY = "assistant/chunk tool/code-dispatch tool/code-dispatch-start"
_CURRENT = """
    agent-preset/selected agent/inbox/spliced approval/asked approval/decided approval/policy
    assistant/attempt assistant/message command/done command/run compaction/end compaction/prune
    compaction/start compaction/summary deliverables/presented developer/message
    feedback/message-delete feedback/message-put feedback/record goal/change hook/invoked
    hook/result image/offload job/registered job/settled llm/retry llm/retry-started
    model/selection permission/preset plan/mode request/context request/header sandbox/mode
    schedule/change session-log-deepseek/delivery-accepted session/end-seed session/title
    session/title-llm-request step/end step/start subagent/catalog subagent/descriptor
    subagent/model-selection-policy system/message team/member team/message/delivered
    team/message/queued team/task todo/write tool-workflow/agent-end tool-workflow/agent-start
    tool-workflow/run-end tool-workflow/run-start tool/call tool/ptc-dispatch
    tool/ptc-dispatch-start tool/result turn/end turn/start user/message
    web/deepseek-search-llm-request working-directory/change workspace/changes
"""
KNOWN_EVENTS = frozenset(_CURRENT.split() + _FORMAT_0_ONLY.split())
# Any one suffix, so that a log packed in a way we do not know is refused rather than overlooked.
_LOG_NAME = re.compile(r"session(?:\.v([1-9][0-9]*))?\.jsonl(?!\.tmp$)(\.[a-z0-9]+)?")
# How the harness begins a line. Most events matter only by type, so their bulk is never parsed.
_ENVELOPE = re.compile(rb'\{"type":"([a-z/-]+)","seq":([0-9]{1,15}),"time":([0-9]{1,14}),')
_MAX_TIME = 10**14
_MAX_BLANK_LINES = 100


@dataclass(frozen=True)
class Header:
    """A log's first line. Times are milliseconds since the epoch."""

    version: int
    id: str = field(repr=False)
    created_at: int
    is_subagent: bool
    agent_preset: str | None = field(repr=False)


@dataclass(slots=True)
class LogEvent:
    type: str = field(repr=False)
    seq: int
    time: int
    # Copied from the parent when this session was forked, so it did not happen here.
    inherited: bool
    # Neither known nor marked ignorable: a newer harness wrote it, and its meaning may matter.
    unknown: bool
    # For messages: "line 7 of the log".
    place: str
    _line: bytes = field(repr=False)

    def read_data(self) -> dict[str, Any]:
        """Parse the payload, which raises `SourceError` if the line is damaged."""
        data = _parse(self._line, self.place).get("data")
        if not isinstance(data, dict):
            raise damaged(self.place, "has no data")
        return data

    def read_replaced(self) -> list[range]:
        """The sequence numbers of the earlier messages that this one takes the place of."""
        if b'"replace"' not in self._line:
            return []
        row = _parse(self._line, self.place)
        if not isinstance(row.get("surfaceOp"), dict):
            return []
        sources = row.get("sourceEventSeqs")
        if isinstance(sources, list):
            spans = [span if isinstance(span, list) else [span, span] for span in sources]
            if all(len(span) == 2 and all(map(_is_count, span)) for span in spans):
                return [range(first, last + 1) for first, last in spans]
        raise damaged(self.place, "does not say what it replaces")


class LogReader:
    """Each call of `events` gives those written since the last one that was taken.

    `what` is how messages name the log. After an error, the reader is of no further use.
    """

    def __init__(self, path: Path, what: str = "the log") -> None:
        self._path, self._what = path, what
        self._lines = Lines(path, what)
        self._header: Header | None = None
        self._next_seq = 0
        self._first_own_seq: int | None = 0

    def header(self) -> Header | None:
        """None while the first line is not yet whole."""
        if self._header is None:
            for _, line in _whole(self._lines, self._what):
                row = _parse(line, f"the first line of {self._what}")
                self._header = _header(row, self._what)
                # Format 0 counts a fork's inherited events; later ones mark their end.
                self._first_own_seq = None if row.get("isSeeded") else row.get("seedLength", 0)
                break
        return self._header

    def events(self) -> Iterator[LogEvent]:
        """Events in order. Format 0's packed rows, which repeat a message, are left out."""
        if (header := self.header()) is None:
            return
        if self._first_own_seq is None:
            self._first_own_seq = self._find_end_of_seed(header)
        if self._first_own_seq is not None:
            yield from self._events(self._first_own_seq)

    def _events(self, first_own_seq: int) -> Iterator[LogEvent]:
        for place, line in _whole(self._lines, self._what):
            kind, seq, time, count, ignorable = _envelope(line, place)
            if seq != self._next_seq:
                raise damaged(place, f"is event {seq} where {self._next_seq} was due")
            self._next_seq += count
            if kind not in PACKED_ROWS:
                unknown = kind not in KNOWN_EVENTS and not ignorable
                yield LogEvent(kind, seq, time, seq < first_own_seq, unknown, place, line)

    def _find_end_of_seed(self, header: Header) -> int | None:
        """None while the copy of the parent's events is still being written."""
        ahead, found, event = LogReader(self._path, self._what), None, None
        ahead.header()
        for event in ahead._events(0):
            # A fork of a fork inherits its parent's marker too, so only the last one counts.
            if event.type == "session/end-seed" and event.read_data().get("inherited") is True:
                found = event.seq
        if found is None and event is not None and event.time > header.created_at:
            raise damaged(self._what, "is a fork's, but does not say where its own events begin")
        return found


def find_logs(folder: Path) -> list[Path]:
    """Every session's log below `folder`, in its highest format, which supersedes the others."""

    def refuse(error: OSError) -> None:
        if error.filename == str(folder) or not isinstance(error, FileNotFoundError):
            raise SourceError(
                f"the folder of logs cannot be read ({error.strerror}); check the path"
            ) from None

    found = walk_through_links(folder, refuse, set())
    return sorted(Path(parent, name) for parent, names in found if (name := _current(names)))


def successor(path: Path) -> Path:
    """The log itself, unless a newer harness has carried the session on in a file beside it."""
    if not _LOG_NAME.fullmatch(path.name):
        return path
    try:
        name = _current([sibling.name for sibling in path.parent.iterdir()])
    except (OSError, ValueError):
        return path  # Reading it will say what is wrong.
    return path.with_name(name) if name and _rank(name)[0] > _rank(path.name)[0] else path


def _current(names: list[str]) -> str | None:
    return max(filter(_LOG_NAME.fullmatch, names), key=_rank, default=None)


def _rank(name: str) -> tuple[int, bool, bool, str]:
    """By format; within one, the harness's own file before an unpacked copy or a backup."""
    generation, suffix = _LOG_NAME.findall(name)[0]
    return int(generation or 0), suffix == ".zstd", not suffix, name


def damaged(place: str, problem: str) -> SourceError:
    return SourceError(f"{place} {problem}; restore the log or move it away")


def _whole(lines: Lines, what: str) -> Iterator[tuple[str, bytes]]:
    blank = 0
    for number, line in lines.read():
        place = f"line {number} of {what}"
        if not line.endswith(b"\n"):
            try:
                _parse(line, place)
            except SourceError:
                lines.give_back()
                return
        blank = blank + 1 if line.isspace() else 0
        if not 0 < blank <= _MAX_BLANK_LINES:
            yield place, line


def _parse(line: bytes, place: str) -> dict[str, Any]:
    try:
        row = parse_json(line, "INVALID_LOG", place)
    except InvalidInputError as error:
        raise SourceError(error.message.replace("at line 1, column", "at column")) from None
    if not isinstance(row, dict):
        raise damaged(place, "is not a JSON object")
    return row


def _header(row: dict[str, Any], what: str) -> Header:
    version = row.get("version")
    if row.get("type") != "session" or not _is_count(version):
        raise SourceError(f"{what} is not a DeepSeek Harness session log; check the path")
    if version not in FORMATS:
        advice = "upgrade pytest-tool-surface" if row["version"] > max(FORMATS) else "move it away"
        known = ", ".join(map(str, FORMATS))
        raise SourceError(f"{what} is in format {version}, and we read {known}; {advice}")
    preset = row.get("agentPreset")
    if not (
        isinstance(row.get("id"), str)
        and _is_count(row.get("createdAt"))
        and _is_count(row.get("seedLength", 0))
        and row.get("origin") in (None, "subagent")
        and isinstance(preset, str | None)
    ):
        raise damaged(f"the first line of {what}", "is not a valid header")
    return Header(
        row["version"], row["id"], row["createdAt"], row.get("origin") is not None, preset
    )


def _envelope(line: bytes, place: str) -> tuple[str, int, int, int, bool]:
    """Type, sequence number, time, how many events the row stands for, and if it is ignorable."""
    if (match := _ENVELOPE.match(line)) and (name := match[1].decode()) in KNOWN_EVENTS:
        return name, int(match[2]), int(match[3]), 1, False
    row = _parse(line, place)
    kind, data = row.get("type"), row.get("data")
    seq: Any = row.get("seq")
    time: Any = row.get("time")
    members: Any = [row]
    if isinstance(kind, str) and kind in PACKED_ROWS and isinstance(data, dict):
        seq, time, members = row.get("seq0"), row.get("time0"), data.get("texts", data.get("args"))
    if isinstance(kind, str) and _is_count(seq) and _is_count(time) and isinstance(members, list):
        return kind, seq, time, len(members), row.get("ignorable") is True
    raise damaged(place, "is not an event")


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < _MAX_TIME
