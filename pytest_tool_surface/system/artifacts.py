"""Reports stored under their own hash."""

import os
from pathlib import Path

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.core.surface.digests import sha256
from pytest_tool_surface.system.files import staged, writing


def write_artifact(folder: Path, prefix: str, data: bytes) -> Path:
    """Create `<prefix>-<sha256>.json` if it does not exist, and read it back.

    The name appears only once the content is whole, so a crash cannot break a later run.
    """
    path = folder / f"{prefix}-{sha256(data)}.json"
    with writing("the report"):
        existing = _read(path, len(data))
        if existing is None:
            folder.mkdir(parents=True, exist_ok=True)
            with staged(folder, data, 0o666) as temporary:
                _publish(temporary, path)
        elif existing != data and data.startswith(existing):  # Cut short by another writer.
            with staged(folder, data, 0o666) as temporary:
                temporary.replace(path)
        elif existing != data:
            raise InvalidInputError(
                "ARTIFACT_DIVERGED", f"{path.name} holds other bytes than its name says; remove it"
            )
        if _read(path, len(data)) != data:
            raise InvalidInputError("READBACK_FAILED", f"{path.name} changed as it was written")
    return path


def _publish(temporary: Path, path: Path) -> None:
    try:
        os.link(temporary, path)
    except FileExistsError:  # Another run wrote it meanwhile, and reading back will judge that.
        pass
    except OSError:  # FAT and some shared folders have no hard links.
        temporary.rename(path)


def _read(path: Path, size: int) -> bytes | None:
    if not os.path.lexists(path):
        return None
    if path.is_symlink() or not path.is_file():
        raise InvalidInputError("UNSAFE_ARTIFACT_DIR", f"{path.name} is not a regular file")
    with path.open("rb") as file:
        return file.read(size + 1)
