"""The `file` source: one file, or every file in a folder or matched by a glob pattern."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pytest_tool_surface.core.errors import InvalidInputError, SourceError
from pytest_tool_surface.core.limits import MAX_BYTES
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.saved.reader import (
    Reader,
    as_invalid_observation,
    as_json,
    reading_options,
)
from pytest_tool_surface.sources.saved.shapes import invalid
from pytest_tool_surface.sources.saved.values import json_values
from pytest_tool_surface.system.files import read_file, typed_path

MAX_FILES = 16_384

# Any other file might hold a tool, so it is read, and fails the source if it cannot be.
_HOUSEKEEPING = (".DS_Store", ".gitattributes", ".gitignore", ".gitkeep", ".keep", "Thumbs.db")
_OUR_FILES = (".surface.json", ".surface.yaml", ".surface.yml")


def observe(source: Source, context: Context) -> list[Observation]:
    paths = find_files(context.folder, str(source.target))
    return [observe_files(paths, **reading_options(source))]


def find_files(folder: Path, typed: str) -> list[Path]:
    """The files that a path or pattern names, in the same order on every system."""
    relative = typed_path(typed)
    if os.path.isdir(folder / relative):  # noqa: PTH112 (Path's can raise)
        matches = [folder / relative]
    elif glob.has_magic(typed) and not os.path.lexists(folder / relative):
        names = glob.iglob(str(relative), root_dir=folder, recursive=True)  # noqa: PTH207
        matches = [folder / name for name in names]
    else:
        return [folder / relative]
    files = set()
    for path in _walk(matches):
        if path.name not in _HOUSEKEEPING and not path.name.endswith(_OUR_FILES):
            files.add(path)
        if len(files) > MAX_FILES:
            raise invalid(f"the source names more than {MAX_FILES} files; name fewer")
    if not files:
        raise SourceError("the source's folder or pattern has no files; check the path")
    return sorted(files, key=lambda path: path.parts)


def observe_files(paths: list[Path], **options: bool) -> Observation:
    reader, size = Reader(**options), 0
    for number, path in enumerate(paths, 1):
        what = "the source's file" if len(paths) == 1 else "the file"
        try:
            data = _read(path, what)
            size += len(data)
            if size > MAX_BYTES:
                raise invalid(f"the files add up to over {MAX_BYTES >> 20} MiB; name fewer")
            with as_invalid_observation():
                values = _values(data, path, what)
                del data  # A large file would otherwise be held twice while it is parsed.
                for value in values:
                    reader.add(value)
        except SourceError as error:
            if len(paths) == 1:
                raise
            # Files are often named after their tools, so the name is not for the default output.
            raise SourceError(
                f"file {number} of {len(paths)}: {error.message}. To leave a file out, use a "
                "pattern such as FOLDER/*.json",
                category=error.code,
                output=f"File {number} is {path}",
            ) from None
    return reader.observation()


def _read(path: Path, what: str) -> bytes:
    try:
        return read_file(path, what)
    except InvalidInputError as error:
        raise SourceError(error.message) from None


def _values(data: bytes, path: Path, what: str) -> Iterable[Any]:
    if path.suffix.lower() not in (".yaml", ".yml"):
        return json_values(data, what)
    from pytest_tool_surface.core.formats.yamltext import parse_yaml_sequence

    documents = parse_yaml_sequence(data, "INVALID", what)
    if not documents:
        raise invalid(f"{what} is empty")
    return (as_json(document, what) for document in documents)


def _walk(paths: list[Path]) -> Iterator[Path]:
    """Each file among `paths` or below them. Links to folders are followed, each once."""

    def refuse(error: OSError) -> None:
        raise SourceError(f"a folder of the source cannot be read: {error.strerror}") from None

    visited = set()
    for path in sorted(paths):
        if not path.is_dir():
            yield path
            continue
        for parent, folders, names in os.walk(path, onerror=refuse, followlinks=True):
            folders.sort()
            if (real := os.path.realpath(parent)) in visited:
                folders.clear()
            else:
                visited.add(real)
                yield from (Path(parent, name) for name in names)
