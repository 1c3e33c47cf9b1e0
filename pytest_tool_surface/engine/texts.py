"""The readable definitions that were approved, kept for later reviews.

Anyone can edit these files, so a reader trusts only what matches the lock's digests.
"""

import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pytest_tool_surface.core.canonical import Style, readable, style_of, utf8
from pytest_tool_surface.core.compare.diff import compare, extra_hashes, identity, lock_hash
from pytest_tool_surface.core.errors import SurfaceError
from pytest_tool_surface.core.formats.jsontext import parse_json
from pytest_tool_surface.core.formats.manifest import read_text_entry
from pytest_tool_surface.core.formats.manifest_writer import text_entry
from pytest_tool_surface.core.formats.validation import problems
from pytest_tool_surface.core.plan import Lock
from pytest_tool_surface.core.surface.digests import short
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.engine.observe import locate
from pytest_tool_surface.system.files import read_file, replace_file, writing
from pytest_tool_surface.system.state import make_state_folder, state_folder

_WHAT = "the approved text"
# An id may end in ".surface", and pytest must not take its text for a manifest.
_SUFFIX = ".tools.json"
_PRIVATE = "text"
_on_one_line = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ": "), check_circular=False
).encode


class Text(NamedTuple):
    observation: Observation  # As it was hashed, which is after `normalize`.
    data: bytes
    value: Any

    @property
    def style(self) -> Style:
        return style_of(self.data, self.value)


def parse_text(data: bytes) -> Text | None:
    """None if `data` is not approved text."""
    try:
        value = parse_json(data, "INVALID", _WHAT)
        if any(problems(value, "manifest", "approvedText")):
            return None
        return Text(read_text_entry(value, _WHAT), data, value)
    except SurfaceError:
        return None


def matches_lock(text: Observation, lock: Lock) -> bool:
    """A formatter may have sorted the keys, so the order of parameters is not compared."""
    exact = lock.policy._replace(normalize={"ignore": ["parameter-order-changed"]})
    hashed = [lock.digests.hash(tool) for tool in text.tools]
    return len(hashed) == len(lock.rows) and not any(
        compare(replace(lock, policy=exact), text, hashed)
    )


def assemble_text(lock: Lock, texts: Sequence[Observation]) -> Observation:
    """As much of a lock's text as these texts hold between them."""
    digests, exact, unordered = lock.digests, {}, {}
    for tool in (tool for text in texts for tool in text.tools):
        row = digests.hash(tool).row
        exact[identity(row)] = unordered[row["schemaHash"]] = tool
    found = [exact.get(identity(row)) or unordered.get(row["schemaHash"]) for row in lock.rows]
    extras = {
        key: getattr(text, key)
        for text in texts
        for key, digest in extra_hashes(digests, text).items()
        if digest == lock.extra_hashes.get(key)
    }
    return Observation(
        tuple(filter(None, found)), toolsets=lock.toolsets if all(found) else (), **extras
    )


class Texts:
    """One manifest's text: committed in the plan's `approvedText` folder, or else private."""

    def __init__(self, manifest: Path, approved_text: str | None) -> None:
        self._manifest, self._approved_text = manifest, approved_text
        self._stem = manifest.name.removesuffix(".surface.json")

    @property
    def is_committed(self) -> bool:
        return self._approved_text is not None

    def committed_path(self, surface_id: str) -> Path:
        folder, prefix = self._folder_and_prefix
        return folder / f"{prefix}{surface_id}{_SUFFIX}"

    def committed(self, surface_id: str) -> Observation | None:
        text = _load(self.committed_path(surface_id)) if self.is_committed else None
        return text.observation if text else None

    def is_current(self, surface_id: str, lock: Lock, identical: Observation | None) -> bool:
        """Whether the committed text is the lock's. `identical` is text that is known to be."""
        try:
            data = read_file(self.committed_path(surface_id), _WHAT)
        except SurfaceError:
            return False
        # A file that is as we wrote it needs no parsing and no hashing.
        if identical and _unindented(data) == utf8(_on_one_line(text_entry(identical))):
            return True
        text = parse_text(data)
        return text is not None and matches_lock(text.observation, lock)

    def candidates(self, surface_id: str, lock: Lock) -> Iterator[Observation]:
        """Every saved text that may be this lock's. None of it has been verified."""
        if committed := self.committed(surface_id):
            yield committed
        in_tree = f".tool-surface/{self._stem}@{surface_id}@{short(lock_hash(lock))}.json"
        for path in (
            state_folder() / _PRIVATE / _private_name(lock),
            self._manifest.parent / in_tree,
        ):
            if text := _load(path):
                yield text.observation

    def save(self, surface_id: str, lock: Lock, text: Observation, *, force: bool = False) -> bool:
        """Whether it was written. Text that matches the lock is left as it is, unless `force`."""
        path = (
            self.committed_path(surface_id)
            if self.is_committed
            else self._private_folder / _private_name(lock)
        )
        saved = _load(path)
        if saved and not force and matches_lock(saved.observation, lock):
            return False
        if self.is_committed:
            data = readable(text_entry(text), saved.style if saved else Style())
        else:  # Only we read it.
            data = json.dumps(text_entry(text), check_circular=False).encode()
        # Text that a power cut loses is noticed, and the next approval writes it again.
        replace_file(path, data, _WHAT, private=not self.is_committed, durable=False)
        return True

    def remove_others(self, surface_ids: Collection[str], before: Collection[str]) -> int:
        """Remove the text of surfaces that are gone. Only a file of our name and form is ours.

        `before` is the surfaces that were locked before this approval.
        """
        if not self.is_committed or not self._folder_and_prefix[0].is_dir():
            return 0
        folder, prefix = self._folder_and_prefix
        ours = re.compile(f"{re.escape(prefix)}([a-z0-9][a-z0-9._-]*){re.escape(_SUFFIX)}")
        # Another plan of this name above the folder would name its files as we do.
        plans = (
            each / self._manifest.name for each in (folder.resolve(), *folder.resolve().parents)
        )
        shared = any(
            each.is_file() and each.resolve() != self._manifest.resolve() for each in plans
        )
        with writing(_WHAT):
            gone = [
                path
                for path in folder.iterdir()
                if (match := ours.fullmatch(path.name))
                and match[1] not in surface_ids
                and (match[1] in before or not shared)
                and _load(path)
            ]
            for path in gone:
                path.unlink()
        return len(gone)

    @cached_property
    def _private_folder(self) -> Path:
        return make_state_folder(_PRIVATE)

    @cached_property
    def _folder_and_prefix(self) -> tuple[Path, str]:
        folder = locate(self._manifest.parent, self._approved_text or ".")
        # Plans of one name may share the folder, so a file's name has the plan's relative path.
        here, there = self._manifest.parent.resolve().parts, folder.resolve().parts
        relative = here[len(os.path.commonprefix([here, there])) :]
        return folder, "".join(f"{part}@" for part in (*relative, self._stem))


def _unindented(data: bytes) -> bytes:
    return b"".join(map(bytes.strip, data.split(b"\n")))


def _private_name(lock: Lock) -> str:
    """It is named after the lock, so every checkout and worktree of that lock finds it."""
    return f"{lock_hash(lock).rpartition(':')[2]}.json"


def _load(path: Path) -> Text | None:
    try:
        return parse_text(read_file(path, _WHAT))
    except SurfaceError:
        return None
