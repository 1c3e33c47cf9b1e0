"""The `file` source: one file, or every file in a folder or matched by a glob pattern."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from pathlib import Path
from typing import Any

from pytest_tool_surface.core.errors import InvalidInputError, SourceError, as_source_error
from pytest_tool_surface.core.formats.jsontext import decode, parse_json
from pytest_tool_surface.core.limits import MAX_BYTES
from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.pointers import follow_pointer, pointer
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.saved.layouts import is_lock_file, json_values, not_an_observation
from pytest_tool_surface.sources.saved.places import definitions_in, public_pointer
from pytest_tool_surface.sources.saved.reader import (
    SavedReader,
    as_invalid_observation,
    reading_options,
)
from pytest_tool_surface.sources.saved.request_tools import NestedToolsError
from pytest_tool_surface.sources.saved.shapes import invalid
from pytest_tool_surface.sources.saved.values import as_json
from pytest_tool_surface.system.files import read_file
from pytest_tool_surface.system.paths import (
    SURFACE_ENDINGS,
    is_file,
    is_folder,
    is_link,
    typed_path,
    walk_through_links,
)

MAX_FILES = 16_384
_SHOWN_POINTERS = 20

# Any other file might hold a tool, so it is read, and fails the source if it cannot be.
_HOUSEKEEPING = (".DS_Store", ".gitattributes", ".gitignore", ".gitkeep", ".keep", "Thumbs.db")
_LOCK_SUFFIX = ".surface.json"
_APPROVED_TEXT = re.compile(r"(?P<lock>.+)@(?P<id>[^@]+)\.tools\.json")


def observe(source: Source, context: Context) -> list[Observation]:
    paths = find_files(context.folder, str(source.target))
    return [observe_files(paths, source.options.get("at", ""), **reading_options(source))]


def find_files(folder: Path, typed: str) -> list[Path]:
    """The files that a path or pattern names, in the same order on every system."""
    relative = typed_path(typed)
    if is_folder(folder / relative):
        matches = [folder / relative]
    elif glob.has_magic(typed) and not os.path.lexists(folder / relative):
        names = glob.iglob(str(relative), root_dir=folder, recursive=True)  # noqa: PTH207
        matches = [folder / name for name in names]
    elif relative.name.endswith(_LOCK_SUFFIX):
        raise not_an_observation("a lock file")
    elif _is_approved_text(folder / relative):
        raise not_an_observation("a lock file's approved text")
    else:
        return [folder / relative]
    files = set()
    for path in _walk(matches):
        is_ours = path.name.endswith(SURFACE_ENDINGS) or _is_approved_text(path)
        if not is_ours and path.name not in _HOUSEKEEPING:
            files.add(path)
        if len(files) > MAX_FILES:
            raise invalid(f"the source names more than {MAX_FILES} files; name fewer")
    if not files:
        raise SourceError(
            "the source's folder or pattern has no files (plans, lock files and approved text "
            "do not count); check the path"
        )
    return sorted(files, key=lambda path: path.parts)


def observe_files(paths: list[Path], at: str = "", /, **options: bool) -> Observation:
    """`at` is a JSON Pointer to the tools in each value of each file."""
    reader, size, only_locks = SavedReader(**options), 0, True
    for number, path in enumerate(paths, 1):
        what = "the source's file" if len(paths) == 1 else "the file"
        try:
            with as_source_error():
                data = read_file(path, what)
            size += len(data)
            if size > MAX_BYTES:
                raise invalid(f"the files add up to over {MAX_BYTES >> 20} MiB; name fewer")
            with as_invalid_observation():
                values = _values(data, path, what)
                del data  # A large file would otherwise be held twice while it is parsed.
                for value in filterfalse(is_lock_file, values):
                    only_locks = False
                    _add(reader, value, at)
        except SourceError as error:
            if len(paths) == 1:
                raise
            # Files are often named after their tools, so the name is not for the default output.
            raise SourceError(
                f"file {number} of {len(paths)}: {error.message}. To leave a file out, use a "
                "pattern such as FOLDER/*.json",
                category=error.code,
                output=f"File {number} is {path}\n{error.output}".rstrip(),
            ) from None
    if only_locks:
        raise not_an_observation("a lock file")
    return reader.observation()


def _add(reader: SavedReader, value: Any, at: str) -> None:
    try:
        start, selected = follow_pointer(value, at)
    except LookupError as error:
        raise invalid(f"step {error} of the pointer in `at` leads nowhere; correct it") from None
    is_text = isinstance(selected, str) and bool(at)
    try:
        reader.add(parse_json(selected, "INVALID", "the text at `at`") if is_text else selected)
    except NestedToolsError:
        places = [(*start, *place) for place, _ in definitions_in(selected)]
        if is_text or not places:
            raise
        advice = f"add `at: {public_pointer(value, places[0])}` to the source"
        if len(places) > 1:
            advice = f"they are in {len(places)} places, so give each a surface, and {advice}"
        raise SourceError(
            "found no tools where a request or a listing has them, but some deeper inside; "
            f"{advice}. --surface-explain shows each pointer in full",
            category="invalid-observation",
            output="\n".join(f"at: {pointer(place)}" for place in places[:_SHOWN_POINTERS]),
        ) from None


def _is_approved_text(path: Path) -> bool:
    """Whether this is a `[DIR@...]STEM@ID.tools.json` of an `approvedText` folder.

    The lock file must have a surface of that id, because `server@1.2.tools.json` is also a natural
    name for an export of the tools that `server.surface.json` locks.
    """
    may_have_name = path.name.endswith(".tools.json") or is_link(path)
    if not (may_have_name and is_file(path)):
        return False
    path = path.resolve()
    name = _APPROVED_TEXT.fullmatch(path.name)
    return name is not None and any(
        _has_surface(lock, name["id"])
        for folder in path.parents
        for lock in _lock_files(folder, name["lock"])
    )


def _lock_files(folder: Path, spelled: str) -> Iterator[Path]:
    """The lock files that `DIR@...STEM` can mean. An `@` is a separator or a part of a name."""
    if is_file(lock := folder / f"{spelled}{_LOCK_SUFFIX}"):
        yield lock
    for at in re.finditer("(?<=.)@", spelled):
        if is_folder(below := folder / spelled[: at.start()]):
            yield from _lock_files(below, spelled[at.end() :])


def _has_surface(lock: Path, surface_id: str) -> bool:
    """The text is searched and not parsed, so that a merge conflict does not change the answer."""
    try:
        text = decode(read_file(lock, "the lock file"), "INVALID", "the lock file")
    except InvalidInputError:
        return True
    return re.search(rf'"surfaceId"\s*:\s*"{re.escape(surface_id)}"', text) is not None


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

    visited = set[str]()
    for path in sorted(paths):
        if path.is_dir():
            for parent, names in walk_through_links(path, refuse, visited):
                yield from (Path(parent, name) for name in names)
        else:
            yield path
