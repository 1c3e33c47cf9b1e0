"""Reading every page of a server's lists, and waiting for the entries that arrive late."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.limits import MAX_TOOLS
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.mcp.inbox import Deadline, Inbox
from pytest_tool_surface.sources.mcp.session import (
    CAPABILITIES,
    METHOD_NOT_FOUND,
    STATELESS_REVISION,
    McpSession,
    Opening,
    RequestError,
    Send,
    protocol_error,
)
from pytest_tool_surface.sources.saved.shapes import invalid, read_tools

Entries = list[dict[str, Any]]
Lists = dict[str, Entries]  # By capability.

QUIET_SECONDS = 2.0
CHECK_QUIET_SECONDS = 0.5
_SURVEY_SECONDS = 3.0  # For the lists that are only mentioned, and not locked.
_MAX_EMPTY_PAGES = 100
_MAX_READINGS = 3
_BURST_SECONDS = 0.1  # Servers announce each tool that they register, so let a burst end.
# Each capability's methods, with the key of the entries in the result.
_METHODS = {
    "tools": {"tools/list": "tools"},
    "prompts": {"prompts/list": "prompts"},
    "resources": {"resources/list": "resources", "resources/templates/list": "resourceTemplates"},
}


class ListingOptions(NamedTuple):
    capabilities: tuple[str, ...]
    lists: tuple[str, ...]
    quiet_seconds: float | None  # The plan's `waitForChanges`.
    revision: str | None  # The plan's `protocol`.
    checked_revision: str | None  # The lock's, if one connection may be enough.
    context: Context
    opening: Opening = "handshake"
    only_stateless: bool = False  # What another era lists is not wanted.

    @classmethod
    def of(cls, source: Source, context: Context) -> "ListingOptions":
        wanted = {"tools", *source.options.get("include", ())}
        return cls(
            tuple(source.options.get("capabilities", CAPABILITIES)),
            tuple(name for name in _METHODS if name in wanted),
            source.options.get("waitForChanges"),
            source.options.get("protocol"),
            context.checked_protocol,
            context,
        )


class Listing(NamedTuple):
    """What one connection showed."""

    observation: Observation
    revision: str
    has_stateless: bool


def capture(send: Send, inbox: Inbox, options: ListingOptions) -> Listing:
    session, context = McpSession(send, inbox, options.capabilities), options.context
    session.open(options.opening, options.revision)
    revision = session.revision or ""
    if options.only_stateless and revision != STATELESS_REVISION:
        _read_list(session, "tools")  # Meanwhile, a late answer to `server/discover` can arrive.
        return Listing(Observation(()), revision, session.has_stateless)
    reader, quiet = _Reader(session, options.lists), options.quiet_seconds
    if quiet is None and any(map(session.announces_changes, options.lists)):
        quiet = QUIET_SECONDS if context.wait_for_changes else CHECK_QUIET_SECONDS
    if quiet:
        inbox.deadline.end += quiet  # Our own wait does not count against the timeout.
        session.subscribe(options.lists)
        reader.read_until_quiet(quiet, inbox.deadline, context.on_idle)
    lists = reader.read_consistent()
    observation = Observation(
        tuple(lists["tools"]),
        session.instructions,
        prompts=tuple(lists.get("prompts", ())),
        resources=tuple(lists.get("resources", ())),
        arrived_late=bool(quiet) and lists != reader.first,
        notes=tuple(_left_out(session, inbox, options)) if context.is_review else (),
    )
    return Listing(observation, revision, session.has_stateless)


def _left_out(session: McpSession, inbox: Inbox, options: ListingOptions) -> Iterator[str]:
    inbox.deadline.end = time.monotonic() + _SURVEY_SECONDS
    for name in _METHODS:
        with suppress(SourceError):  # The plan did not ask for this list, so it fails nothing.
            if name not in options.lists and _read_list(session, name):
                yield f"The server has {name} that are not locked; `include: [{name}]` locks them."


class _Reader:
    def __init__(self, session: McpSession, names: tuple[str, ...]) -> None:
        self.first: Lists | None = None
        self._latest: Lists | None = None
        self._session = session
        self._names = names
        self._changes_read = 0

    def read_consistent(self) -> Lists:
        """Pages from before and after a change would make a list that the server never had."""
        for _ in range(_MAX_READINGS):
            previous, lists = self._latest, self._read()
            if not self._is_outdated() or lists == previous:
                return lists
        raise SourceError(
            f"the server changed its list during each of {_MAX_READINGS} readings; "
            "if it is still starting up, set waitForChanges",
            category="unstable-observation",
        )

    def read_until_quiet(
        self, seconds: float, deadline: Deadline, on_idle: Callable[[], None]
    ) -> None:
        self._read()
        on_idle()
        until = time.monotonic() + seconds
        while until < deadline.end:
            while not self._is_outdated():
                if self._session.receive(until) is None:
                    return
            time.sleep(_BURST_SECONDS)
            previous = self._latest
            if self._read() != previous:
                until = time.monotonic() + seconds
            elif time.monotonic() >= until:
                return
        raise SourceError(
            f"the server's list was still changing after {deadline.seconds:g} s; "
            "raise timeout if it is only slow to start",
            category="unstable-observation",
        )

    def _is_outdated(self) -> bool:
        return self._changes() != self._changes_read

    def _changes(self) -> int:
        counts = self._session.notifications
        return sum(counts[f"notifications/{name}/list_changed"] for name in self._names)

    def _read(self) -> Lists:
        self._changes_read = self._changes()
        self._latest = {name: _read_list(self._session, name) for name in self._names}
        self.first = self.first or self._latest
        return self._latest


def _read_list(session: McpSession, name: str) -> Entries:
    # Tools are asked for in any case, since some servers forget to declare them.
    if name != "tools" and not session.offers(name):
        return []
    optional = name != "tools" or not session.offers(name)
    return [
        entry
        for method, key in _METHODS[name].items()
        for entry in _read_pages(session, method, key, optional)
    ]


def _read_pages(session: McpSession, method: str, key: str, optional: bool) -> Entries:
    entries: Entries = []
    pages: list[Entries] = []
    page_before: dict[str, Entries] = {}  # By the cursor that came with it.
    cursor: str | None = None
    while True:
        # An empty cursor is valid, but some servers mean "no more" by it. When it is sent back,
        # they refuse it or start again.
        try:
            result = session.request(method, {} if cursor is None else {"cursor": cursor})
        except RequestError as error:
            unsupported = optional and cursor is None and error.rpc_code == METHOD_NOT_FOUND
            if unsupported or (cursor == "" and error.rpc_code == -32602):
                return entries
            raise
        page = _entries(result, key)
        if cursor == "" and page == pages[0]:
            return entries
        pages.append(page)
        entries += page
        if len(entries) > MAX_TOOLS:
            raise invalid(f"more than {MAX_TOOLS} {key}; split the surface, or fix its paging")
        cursor = result.get("nextCursor")
        if cursor is None:
            return entries
        if not isinstance(cursor, str):
            raise protocol_error("its cursor is not text")
        if page_before.get(cursor) == page:
            raise _endless(f"repeated a cursor on page {len(pages)}")
        if not page and pages.count([]) > _MAX_EMPTY_PAGES:
            raise _endless(f"sent over {_MAX_EMPTY_PAGES} empty pages")
        page_before[cursor] = page


def _entries(result: dict[str, Any], key: str) -> Entries:
    if key not in result:
        raise protocol_error(f"it has no {key}")
    entries = [] if result[key] is None else result[key]  # Go writes an empty list as null.
    if key == "tools":
        return read_tools(entries)
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise invalid(f"the {key} are not a list of objects")
    return entries


def _endless(symptom: str) -> SourceError:
    return SourceError(
        f"the server {symptom}, so its list never ends; "
        "it must leave out nextCursor on the last page"
    )
