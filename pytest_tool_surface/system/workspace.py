"""Paths that an agent or a script names, kept inside one folder."""

import os
from pathlib import Path

from pytest_tool_surface.core.errors import InvalidInputError, usage_error
from pytest_tool_surface.system.files import read_file
from pytest_tool_surface.system.paths import is_folder, is_link

_LONGEST_PATH = 512


class Workspace:
    def __init__(self, root: Path) -> None:
        self._as_given = root.absolute()
        self.root = Path(os.path.realpath(root)) if "\0" not in str(root) else root
        if not is_folder(self.root):
            raise usage_error("the workspace root is not a folder; check the path")

    def read_manifest(self, name: str) -> bytes:
        path = self._inside(name, "the manifest", "UNSAFE_MANIFEST")
        return read_file(path, "the manifest", kind="MANIFEST", follow=False)

    def artifact_folder(self, name: str) -> Path:
        path = self._inside(name, "the artifact folder", "UNSAFE_ARTIFACT_DIR")
        if any(os.path.lexists(step) and not step.is_dir() for step in (path, *path.parents)):
            raise InvalidInputError("UNSAFE_ARTIFACT_DIR", "the artifact folder's path has a file")
        return path

    def _inside(self, name: str, what: str, unsafe: str) -> Path:
        relative = Path(name)
        for root in (self.root, self._as_given):
            if relative.is_relative_to(root):
                relative = relative.relative_to(root)
        parts = Path(os.path.normpath(relative)).parts
        if relative.anchor or ".." in parts or len(str(relative)) > _LONGEST_PATH or "\0" in name:
            raise InvalidInputError(
                "PATH_ESCAPE",
                f"{what} must be inside the workspace, at a path of at most {_LONGEST_PATH} "
                "characters",
            )
        path = self.root.joinpath(*parts)
        # Resolving also sees a Windows junction, which is no symbolic link.
        if Path(os.path.realpath(path)) != path or is_link(path):
            raise InvalidInputError(unsafe, f"{what} is reached by a link; give the real path")
        return path
