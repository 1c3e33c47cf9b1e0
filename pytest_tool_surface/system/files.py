"""Bounded reads and all-or-nothing writes."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.core.limits import MAX_BYTES

# Without O_NONBLOCK, opening a FIFO waits for a writer.
_READ = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


def read_file(path: Path, what: str, *, kind: str = "FILE", follow: bool = True) -> bytes:
    """A regular file's bytes, or `MISSING_<kind>`, `UNSAFE_<kind>` or `FILE_TOO_LARGE`."""
    try:
        descriptor = os.open(path, _READ | (0 if follow else getattr(os, "O_NOFOLLOW", 0)))
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise InvalidInputError(f"UNSAFE_{kind}", f"{what} is not a regular file")
            if status.st_size > MAX_BYTES:
                raise InvalidInputError(
                    "FILE_TOO_LARGE", f"{what} is over {MAX_BYTES >> 20} MiB; split it"
                )
            with open(descriptor, "rb", closefd=False) as file:
                return file.read(status.st_size)
        finally:
            os.close(descriptor)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        code, problem = f"MISSING_{kind}", "does not exist; check the path"
        if path.is_symlink():
            problem = "is a link to nothing; restore its target, or remove the link"
    except OSError as error:
        code, problem = f"UNSAFE_{kind}", f"cannot be read: {error.strerror}"
    raise InvalidInputError(code, f"{what} {problem}")


def read_if_present(path: Path, what: str, *, kind: str = "FILE") -> bytes | None:
    """A link to nothing is present, so it is an error."""
    return read_file(path, what, kind=kind) if os.path.lexists(path) else None


@contextmanager
def writing(what: str) -> Iterator[None]:
    """Turn a full disk or a read-only folder into `WRITE_FAILED`."""
    try:
        yield
    except OSError as error:
        raise InvalidInputError(
            "WRITE_FAILED",
            f"{what} could not be written ({error.strerror}); free space or choose a writable "
            "folder, and run again",
        ) from None


@contextmanager
def staged(folder: Path, data: bytes, mode: int, *, durable: bool = True) -> Iterator[Path]:
    """A temporary file in `folder` that holds all of `data`, and is on the disk if `durable`."""
    path = folder / f".tool-surface-{os.urandom(8).hex()}.tmp"
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        yield path
    finally:
        if path.exists():
            path.unlink()


def replace_file(
    path: Path, data: bytes, what: str, *, private: bool = False, durable: bool = True
) -> None:
    """Leave the old content or the new, whenever the process dies.

    A link is written through and an existing file keeps its mode, unless `private` asks for a file
    that only its owner can read.
    """
    with writing(what):
        target = path if private else path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with staged(target.parent, data, 0o600 if private else 0o666, durable=durable) as temporary:
            if not private and target.exists():
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            temporary.replace(target)


def make_ignored_folder(folder: Path, *, private: bool = False) -> None:
    """Create a folder of ours that keeps itself out of git."""
    with writing(f"the folder {folder.name}"):
        folder.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
    if not (folder / ".gitignore").exists():
        replace_file(folder / ".gitignore", b"*\n", f"the folder {folder.name}")
