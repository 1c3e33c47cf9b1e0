"""What the guard may pass on: one locked surface, read again whenever its file changes."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.errors import InvalidInputError, SourceError, usage_error
from pytest_tool_surface.core.limits import MAX_TOOLS
from pytest_tool_surface.core.surface.model import LockFile
from pytest_tool_surface.core.surface.normalize import normalize_tool
from pytest_tool_surface.core.surface.observation import TEXT_KEYS, Observation, Tool
from pytest_tool_surface.runtime.lock_file import judge_shown, locked_ids, name_hash, read_lock
from pytest_tool_surface.sources.saved.shapes import read_tools

# Hosts differ in capabilities, so a server may list any of the approved tools, in any order.
_NOT_ABOUT_A_DEFINITION = {"order-changed", *(f"{key}-changed" for key in TEXT_KEYS)}


class Approved:
    """A locked surface, as one version of the file has it. `kind` is "prompts" or "resources"."""

    def __init__(self, path: Path, surface_id: str) -> None:
        self._file, self._id = read_lock(path), surface_id
        if surface_id not in self._file.locks:
            raise usage_error(f"{path} has no surface {surface_id}; {locked_ids(self._file)}")
        self._lock = lock = self._file.locks[surface_id]
        self._names = {entry.name_hash for entry in lock.tools}
        self._one_per_list = [
            replace(self._file, locks={**self._file.locks, self._id: replace(lock, lists=(tools,))})
            for tools in lock.lists
        ]
        # The approved entries of each kind that is locked. None until they are known.
        self._entries: dict[str, set[bytes] | None] = {}
        for kind in TEXT_KEYS[1:]:
            if text := lock.texts.get(kind):
                self._entries[kind] = set(map(canonical, text.value)) if text.value else None
            elif kind in lock.policy.source.get("include", ()):
                self._entries[kind] = set()

    def has_name(self, name: str) -> bool:
        return name_hash(self._lock, name) in self._names

    def tool_names(self, tools: Sequence[Tool]) -> set[str]:
        """The names of those tools that any approved list has."""
        hashes = {tool["name"]: name_hash(self._lock, tool["name"]) for tool in tools}
        allowed: set[str] = set()
        for lock_file in self._one_per_list:
            rejected = self._rejected(lock_file, tools)
            if None not in rejected:  # A fault of no particular tool is a fault of them all.
                allowed.update(name for name in hashes if hashes[name] not in rejected)
        return allowed

    def has_instructions(self, text: str) -> bool:
        return self._matches("instructions", text)

    def needs_entries(self, kind: str) -> bool:
        """A private lock has one digest for all the entries, so it cannot judge a single page."""
        return self._entries.get(kind, ()) is None

    def learn_entries(self, kind: str, entries: Sequence[Any]) -> None:
        """If these are all the entries of the kind, unchanged, they are the approved ones."""
        are_objects = all(isinstance(entry, dict) for entry in entries)
        if entries and are_objects and self._matches(kind, tuple(entries)):
            self._entries[kind] = set(map(self._as_locked, entries))

    def has_entry(self, kind: str, entry: Any) -> bool:
        if kind not in self._entries:
            return True
        return isinstance(entry, dict) and self._as_locked(entry) in (self._entries[kind] or ())

    def _as_locked(self, entry: dict[str, Any]) -> bytes:
        return canonical(normalize_tool(entry, self._lock.policy.normalize))

    def _rejected(self, lock_file: LockFile, tools: Sequence[Tool]) -> set[str | None]:
        findings = judge_shown(lock_file, self._id, Observation(tuple(tools)), "partial").findings
        return {f.name_hash for f in findings if f.category not in _NOT_ABOUT_A_DEFINITION}

    def _matches(self, key: str, value: Any) -> bool:
        verdict = judge_shown(self._file, self._id, Observation((), **{key: value}), "partial")
        return verdict.categories.keys().isdisjoint([f"{key}-changed", "secret-material"])


class GuardLock:
    """Also remembers how the server last listed each tool. Threads may share it."""

    def __init__(self, path: Path, surface_id: str, say: Callable[[str], None]) -> None:
        """Raises `InvalidInputError` if the lock is not usable."""
        self._path, self._id, self._say = path, surface_id, say
        self._mutex = threading.RLock()
        self._version = self._version_on_disk()
        self._approved: Approved | None = Approved(path, surface_id)
        self._listed: dict[str, Tool] = {}
        self._allowed: set[str] = set()  # Of the listed names.

    def current(self) -> Approved | None:
        """None while the file is not usable, which may mean that the approval was withdrawn."""
        with self._mutex:
            if (version := self._version_on_disk()) != self._version:
                self._version, self._approved, self._allowed = version, None, set()
                try:
                    self._approved = Approved(self._path, self._id)
                except InvalidInputError as error:
                    self._say(f"Nothing is approved until the lock file is usable again: {error}")
                else:
                    self._allowed = self._approved.tool_names(list(self._listed.values()))
            return self._approved

    def approved_tools(self, page: Sequence[Any]) -> list[Any]:
        """The entries of a page that may be passed on."""
        readable = [(entry, tool) for entry in page if (tool := _read_tool(entry))]
        with self._mutex:
            approved = self.current()
            names = approved.tool_names([tool for _, tool in readable]) if approved else set()
            for _, tool in readable:
                name = tool["name"]
                if len(self._listed) < MAX_TOOLS or (approved and approved.has_name(name)):
                    self._listed[name] = tool
                self._allowed.discard(name)
            self._allowed |= names
        return [entry for entry, tool in readable if tool["name"] in names]

    def may_call(self, name: Any) -> bool:
        with self._mutex:
            approved = self.current()
            if not (approved and isinstance(name, str)):
                return False
            # A host may have kept the list from an earlier session.
            return name in self._allowed if name in self._listed else approved.has_name(name)

    def _version_on_disk(self) -> tuple[int, ...]:
        try:
            status = self._path.stat()
        except (OSError, ValueError):
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _read_tool(entry: Any) -> Tool | None:
    """The entry as a check would lock it, if a host would take it for that same tool."""
    with suppress(SourceError):
        tools = read_tools([entry])
        if len(tools) == 1 and tools[0]["name"] == entry.get("name"):
            return tools[0]
    return None
