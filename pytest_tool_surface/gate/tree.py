"""The content of a work tree, read cheaply enough to compare at every turn.

Files that git reports as unchanged are identified by their entry in git's index, and the rest are
hashed the way git would hash them. So staging and committing are not edits, while a committed edit
is still one. Git is only asked to list files.
"""

import hashlib
import json
import math
import os
import stat
from pathlib import Path

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.gate.model import Setup, TreeDigest
from pytest_tool_surface.gate.worktrees import is_linked
from pytest_tool_surface.system import git
from pytest_tool_surface.system.paths import SETTINGS_FILE, SURFACE_ENDINGS

Files = dict[str, str]  # A path with forward slashes, and what identifies its content.

# What tools write as they run. In git, a tracked file counts wherever it is.
_CACHES = frozenset(
    {".git", ".hg", ".svn", ".DS_Store", "node_modules", ".venv", ".tox", ".nox", "__pycache__"}
    | {".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage", ".eslintcache"}
    | {".tool-surface", "tool-surface-reports", "tool-surface-gate"}
)
_FOLDER_MARKERS = {"pyvenv.cfg", "CACHEDIR.TAG"}
_GUARDED = (*SURFACE_ENDINGS, SETTINGS_FILE)
_HOOK_FILES = (".claude/settings.json", ".codex/hooks.json")
_LOCAL_HOOKS = ".claude/settings.local.json"
# Beyond these limits, a file is compared by its size and times, so touching it counts as an edit.
_MAX_HASHED_FILES = 2000
_MAX_HASHED_BYTES = 1 << 20
_MAX_WALKED = 200_000
_LIST_OPTIONS = [
    *("-v", "--stage", "--modified", "--others", "--exclude-standard"),
    *(f"--exclude={name}" for name in sorted(_CACHES)),
]


def list_files(setup: Setup) -> Files:
    root, cwd = Path(setup.root), Path(setup.cwd)
    files = _list(root)
    if cwd.is_dir() and not cwd.is_relative_to(root):
        files |= {f"{cwd.as_posix()}/{path}": content for path, content in _list(cwd).items()}
    return files


def files_at(setup: Setup, moment: float) -> Files:
    """What a work tree held at a past moment, for one that the gate had not read by then.

    That is its commit at the time (its first, if it was added later), plus any uncommitted files
    that have not been touched since.
    """
    root, files = Path(setup.root), {}
    # The reflog counts whole seconds, so a commit in the same second is taken for a later one.
    listings = (f"HEAD@{{@{int(moment) - 1} +0000}}", "HEAD")
    for row in next(
        filter(None, (git.rows(root, "ls-tree", "-rz", listing) for listing in listings)), []
    ):
        entry, _, path = row.partition("\t")
        mode, kind, name = entry.split()
        if kind == "blob":
            files[path] = f"{mode} {name}"
    for path, content in list_files(setup).items():
        if files.get(path) != content and _changed_at(root / path) < moment:
            files[path] = content
    return files


def is_cache(relative: Path) -> bool:
    return not _CACHES.isdisjoint(relative.parts)


def is_ignored(folder: Path) -> bool:
    """Whether the repository around `folder` ignores it."""
    ignored = ("--others", "--ignored", "--exclude-standard", "--directory")
    return not (folder / ".git").exists() and git.ls_files(folder, *ignored) == ["./"]


def summarize(setup: Setup, files: Files) -> TreeDigest:
    root = Path(setup.root)
    guarded = {path: content for path, content in files.items() if path.endswith(_GUARDED)}
    # These count even where git ignores them.
    for path in (Path(setup.settings_file), *(root / name for name in _HOOK_FILES)):
        if content := _identify(path.resolve(), by_content=True):
            guarded[(path.relative_to(root) if root in path.parents else path).as_posix()] = content
    # Only parts of these matter. Claude Code writes permissions to its local settings in mid-turn.
    for label, path, keys in (
        ("the scripts of package.json", Path(setup.cwd, "package.json"), ["scripts"]),
        (f"the hooks of {_LOCAL_HOOKS}", root / _LOCAL_HOOKS, ["hooks", "disableAllHooks"]),
    ):
        if content := _digest_of_keys(path, keys):
            guarded[label] = content
    text = "\0".join(sorted(map("\0".join, (files | guarded).items())))
    return TreeDigest(hashlib.sha256(os.fsencode(text)).hexdigest(), guarded)


def _list(folder: Path) -> Files:
    files, unknown = _ask_git(folder)
    if not files and not unknown:  # No git, or a folder that the repository around it ignores.
        unknown = walk(folder)
    for count, path in enumerate(sorted(unknown)):
        files.pop(path, None)
        target = folder / path
        content = _identify(target, by_content=count < _MAX_HASHED_FILES or path.endswith(_GUARDED))
        if content != "folder":
            files |= {path: content} if content else {}
        elif (target / ".git").exists() and not is_linked(target):
            files |= {f"{path}/{inner}": entry for inner, entry in _list(target).items()}
    return files


def _ask_git(folder: Path) -> tuple[Files, set[str]]:
    """The files in git's index, and the paths whose content the index does not tell."""
    files, unknown = {}, set()
    for row in git.ls_files(folder, *_LIST_OPTIONS) or ():
        if row[0] == "?":
            unknown.add(row[2:].rstrip("/"))
            continue
        entry, _, path = row.partition("\t")  # "H 100644 <object> 0"
        files[path] = entry[2:-2]
        # Changed, conflicted or hidden from git by a flag; or a submodule.
        if not entry.startswith(("H 100", "H 120")):
            unknown.add(path)
    # Inside a submodule that is not checked out, git lists just the folder itself.
    return ({}, set()) if "./" in files else (files, unknown)


def walk(folder: Path) -> set[str]:
    """The relative paths of the files below `folder`, without caches and virtual environments."""
    paths: set[str] = set()
    for parent, folders, names in os.walk(folder):
        here = Path(parent)
        if here != folder and _FOLDER_MARKERS.intersection(names):
            folders.clear()
            continue
        prefix = "" if here == folder else here.relative_to(folder).as_posix() + "/"
        folders[:] = set(folders) - _CACHES
        links = [name for name in folders if (here / name).is_symlink()]
        paths.update(prefix + name for name in (*names, *links) if name not in _CACHES)
        if len(paths) > _MAX_WALKED:
            raise InvalidInputError(
                "TREE_TOO_LARGE",
                f"the project has over {_MAX_WALKED:,} files outside git; run `git init` in it, "
                "and ignore what is not source",
            )
    return paths


def _identify(path: Path, *, by_content: bool) -> str:
    """Git's mode and object name where that is cheap, or an empty string if the file is gone."""
    try:
        status = path.lstat()
    except OSError:
        return ""
    if stat.S_ISDIR(status.st_mode):
        return "folder"
    try:
        if stat.S_ISLNK(status.st_mode):
            return _blob("120000", os.fsencode(path.readlink()))
        if by_content and stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_HASHED_BYTES:
            return _blob("100755" if status.st_mode & stat.S_IXUSR else "100644", path.read_bytes())
    except OSError:
        pass
    return f"{status.st_mode} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _blob(mode: str, data: bytes) -> str:
    name = hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False)
    return f"{mode} {name.hexdigest()}"


def _changed_at(path: Path) -> float:
    try:
        status = path.lstat()
    except OSError:
        return math.inf
    return max(status.st_mtime, status.st_ctime)


def _digest_of_keys(path: Path, keys: list[str]) -> str:
    if not path.is_file():
        return ""
    try:
        document = json.loads(path.read_bytes())
        part = {key: document[key] for key in keys if key in document}
    except (OSError, ValueError, TypeError, RecursionError):
        return ""
    return hashlib.sha256(json.dumps(part, sort_keys=True).encode()).hexdigest() if part else ""
