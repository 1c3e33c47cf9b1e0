"""Collection: one item for each surface, or one failing item for a file that cannot be used."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from pytest_tool_surface.core.errors import InvalidInputError, SurfaceError
from pytest_tool_surface.engine.session import Session
from pytest_tool_surface.plugin.boundary import gc_paused
from pytest_tool_surface.plugin.items import SurfaceItem, UnusableFileItem
from pytest_tool_surface.plugin.setup import run_of


def collector_for(path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    manifest = path.with_suffix(".json")
    # A plan is collected through its lock file, unless it was named or has no lock file yet.
    if path != manifest and manifest.is_file() and not parent.session.isinitpath(path):
        return None
    run_of(parent.config)
    return SurfaceFile.from_parent(parent, path=path)


class SurfaceFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        run, manifest = run_of(self.config), self.path.with_suffix(".json")
        try:
            with gc_paused():
                session = run.load(manifest)
            if session.surfaces.stamp is None and not (
                run.options.reviewing or run.options.approving
            ):
                raise _not_approved_yet(manifest, run.for_agent)
        except SurfaceError as error:
            run.unusable[manifest] = error
        if manifest in run.unusable:
            # An item, because a collection error would stop the rest of the suite.
            for name in self._selected_names() or ["manifest"]:
                yield UnusableFileItem.from_parent(
                    self, name=name, manifest=manifest, error=run.unusable[manifest]
                )
            return
        for item in self._items(manifest, session):
            item.path = self.path  # One that exists, or pytest would find no conftest.py for it.
            yield item

    def _items(self, manifest: Path, session: Session) -> Iterator[pytest.Item]:
        """Whichever file was named, the items have the lock file's node ids."""
        assert self.parent is not None
        surfaces = session.surfaces
        sources = {name: surfaces.planned(name).source for name in surfaces.surface_ids}
        parent: pytest.File = self
        if any(source and source.live for source in sources.values()):
            # Imported here, so that a lock file with no live source does not pay for fixtures.
            from pytest_tool_surface.plugin.live.module import SurfaceModule

            parent = module = SurfaceModule.beside(self, manifest)
        elif self.path != manifest:
            parent = SurfaceFile.from_parent(self.parent, path=manifest)
        for name, source in sources.items():
            if source and source.live:
                yield module.live_item(name, source, manifest=manifest)
            else:
                yield SurfaceItem.from_parent(parent, name=name, manifest=manifest)

    def _selected_names(self) -> list[str]:
        """What `FILE::NAME` arguments ask for, which pytest would otherwise call not found."""
        start = self.config.invocation_params.dir
        selections = (argument.partition("::") for argument in self.config.args)
        return [
            name
            for path, _, name in selections
            if name and Path(os.path.normpath(start / path)) == self.path
        ]


def _not_approved_yet(manifest: Path, for_agent: bool) -> SurfaceError:
    step = "pytest --surface-explain to read the tools, then --surface-approve to lock them"
    if for_agent:
        step = "tell the user that this plan needs their review"
    return InvalidInputError(
        "MISSING_MANIFEST", f"{manifest.name} does not exist yet\nnext: {step}"
    )
