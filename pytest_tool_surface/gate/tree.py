"""The content of a work tree, cheaply enough to compare at every turn.

In a git tree, git's index vouches for the files that it finds clean, and the rest are hashed the
way git would. So adding and committing change nothing, while a committed edit is still an edit.
Git is only ever asked to list.
"""

import hashlib
import json
import os
import stat
import subprocess
from pathlib import Path

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.gate.model import SETTINGS_FILE, SURFACE_ENDINGS, Setup, Tree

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
# Past these, size and times stand for a file's content: a touch is then an edit.
_MAX_HASHED_FILES = 2000
_MAX_HASHED_BYTES = 1 << 20
_MAX_WALKED = 200_000
_GIT_SECONDS = 20
_GIT_LIST = [
    *("git", "--no-optional-locks", "-c", "core.fsmonitor=false", "ls-files", "-z", "-v"),
    *("--stage", "--modified", "--others", "--exclude-standard"),
    *(f"--exclude={name}" for name in sorted(_CACHES)),
]


def list_files(setup: Setup) -> Files:
    root, cwd = Path(setup.root), Path(setup.cwd)
    files = _list(root)
    if cwd.is_dir() and not cwd.is_relative_to(root):
        files |= {f"{cwd.as_posix()}/{path}": content for path, content in _list(cwd).items()}
    return files


def summarise(setup: Setup, files: Files) -> Tree:
    root = Path(setup.root)
    guarded = {path: content for path, content in files.items() if path.endswith(_GUARDED)}
    # These count even where git ignores them.
    for path in (Path(setup.settings_file), *(root / name for name in _HOOK_FILES)):
        if content := _identify(path.resolve(), by_content=True):
            guarded[(path.relative_to(root) if root in path.parents else path).as_posix()] = content
    if scripts := _scripts(Path(setup.cwd, "package.json")):
        guarded["the scripts of package.json"] = scripts
    text = "\0".join(sorted(map("\0".join, (files | guarded).items())))
    return Tree(hashlib.sha256(os.fsencode(text)).hexdigest(), guarded)


def _list(folder: Path) -> Files:
    files, unknown = _ask_git(folder)
    if not files and not unknown:  # No git, or a folder that the repository around it ignores.
        unknown = _walk(folder)
    for count, path in enumerate(sorted(unknown)):
        files.pop(path, None)
        target = folder / path
        content = _identify(target, by_content=count < _MAX_HASHED_FILES or path.endswith(_GUARDED))
        if content != "folder":
            files |= {path: content} if content else {}
        elif (target / ".git").exists():
            files |= {f"{path}/{inner}": each for inner, each in _list(target).items()}
    return files


def _ask_git(folder: Path) -> tuple[Files, set[str]]:
    """The files that the index knows, and the paths for which it cannot vouch."""
    try:
        listing = subprocess.run(
            _GIT_LIST, cwd=folder, input=b"", capture_output=True, check=True, timeout=_GIT_SECONDS
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return {}, set()
    files, unknown = {}, set()
    for row in os.fsdecode(listing).split("\0")[:-1]:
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


def _walk(folder: Path) -> set[str]:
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
    """Git's mode and object name where that is cheap, or nothing if the file is gone."""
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


def _scripts(package: Path) -> str:
    """A check such as `npm run test` means whatever these say when it runs."""
    if not package.is_file():
        return ""
    try:
        scripts = json.loads(package.read_bytes())["scripts"]
        return hashlib.sha256(json.dumps(scripts, sort_keys=True).encode()).hexdigest()
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return ""
