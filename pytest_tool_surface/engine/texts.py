"""Approved text that is kept outside the lock file: a private copy, or a committed folder.

Anyone can edit these files, so a reader trusts only what matches the lock's digests.
"""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from pytest_tool_surface.core.compare.diff import compare
from pytest_tool_surface.core.errors import SurfaceError
from pytest_tool_surface.core.formats.lock_reader import read_text
from pytest_tool_surface.core.formats.lock_writer import text_document
from pytest_tool_surface.core.surface.digests import short
from pytest_tool_surface.core.surface.disclosure import TextPool
from pytest_tool_surface.core.surface.model import Policy, Surface, make_surface
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.system.files import read_file, replace_file, writing
from pytest_tool_surface.system.state import make_state_folder, state_folder

WHAT = "the approved text"
_PRIVATE = "text"


def private_text(lock_path: Path, surface_id: str, lock: Surface) -> Iterator[TextPool]:
    """Each copy on this machine that may be this lock's. A file is read when it is asked for."""
    in_tree = f".tool-surface/{_stem(lock_path)}@{surface_id}@{short(lock.digest)}.json"
    for path in (state_folder() / _PRIVATE / _private_name(lock), lock_path.parent / in_tree):
        with suppress(SurfaceError):
            if text := read_text(read_file(path, WHAT)):
                yield TextPool([text])


def save_private_text(lock: Surface) -> None:
    data = json.dumps(text_document(lock), check_circular=False).encode()
    # Text that a power cut loses is noticed, and the next approval writes it again.
    path = make_state_folder(_PRIVATE) / _private_name(lock)
    replace_file(path, data, WHAT, private=True, durable=False)


def folder_file(folder: Path, lock_path: Path, surface_id: str) -> Path:
    """Plans of one name may share the folder, so a file's name has the plan's relative path."""
    here, there = lock_path.parent.resolve().parts, folder.resolve().parts
    shared = takewhile(lambda parts: parts[0] == parts[1], zip(here, there, strict=False))
    parts = (*here[len(list(shared)) :], _stem(lock_path), surface_id)
    return folder / f"{'@'.join(parts)}.tools.json"


def matches_lock(text: Observation, lock: Surface) -> bool:
    """A formatter may have sorted the keys, so the order of parameters is not compared."""
    policy = Policy(lock.policy.settings, normalize={"ignore": ["parameter-order-changed"]})
    surface = make_surface(text, lock.digests, lock.dimensions, policy)
    differences = compare(replace(lock, policy=policy), surface).differences
    return len(surface.tools) == len(lock.tools) and not differences


def remove_folder_files(paths: Collection[Path]) -> None:
    with writing(WHAT):
        for path in paths:
            path.unlink(missing_ok=True)
    for folder in {path.parent for path in paths}:
        with suppress(OSError):  # It still holds other files.
            folder.rmdir()


def _stem(lock_path: Path) -> str:
    return lock_path.name.removesuffix(".surface.json")


def _private_name(lock: Surface) -> str:
    """It is named after the lock, so every checkout and work tree of that lock finds it."""
    return f"{lock.digest.rpartition(':')[2]}.json"
