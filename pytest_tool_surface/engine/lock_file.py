"""Replacing a lock file, unless it has changed since it was read."""

import os
from collections.abc import Collection, Mapping

from pytest_tool_surface.core.canonical import readable, utf8
from pytest_tool_surface.core.errors import SurfaceError
from pytest_tool_surface.core.formats.manifest import read_document
from pytest_tool_surface.core.formats.manifest_writer import v1_document, v2_document
from pytest_tool_surface.core.limits import MAX_BYTES
from pytest_tool_surface.core.plan import Lock
from pytest_tool_surface.core.surface.digests import sha256
from pytest_tool_surface.engine.surface_set import SurfaceSet
from pytest_tool_surface.system.files import read_file, replace_file, writing
from pytest_tool_surface.system.mutex import file_mutex
from pytest_tool_surface.system.state import make_state_folder


def write_lock_file(
    surfaces: SurfaceSet, locks: Mapping[str, Lock], sourced: Collection[str]
) -> None:
    """The stored observations of the `sourced` surfaces are dropped, since nothing reads them."""
    old, path = surfaces.manifest, surfaces.path
    if old.version == 1 and all(lock.digests.version == 1 for lock in locks.values()):
        document = v1_document(old, locks)
    else:
        stored = old.document.get("observations", ())
        kept = [entry for entry in stored if entry["surfaceId"] not in sourced]
        document = v2_document(old, surfaces.v2_digests, locks, kept)
    data = readable(document, surfaces.style)
    read_document(document)  # Never write what could not be read back.
    if len(data) > MAX_BYTES:
        raise SurfaceError(
            "FILE_TOO_LARGE", f"the lock file would be over {MAX_BYTES >> 20} MiB; split the plan"
        )
    mutex = make_state_folder("mutexes") / sha256(utf8(str(path.resolve())))
    with writing("the lock file"), file_mutex(mutex):
        stamp = sha256(read_file(path, "the manifest")) if os.path.lexists(path) else None
        if stamp != surfaces.stamp:
            raise SurfaceError(
                "MANIFEST_CHANGED", "the manifest changed during the run; approve again"
            )
        replace_file(path, data, "the lock file")
