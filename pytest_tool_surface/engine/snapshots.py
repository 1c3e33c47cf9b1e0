"""Every manifest of a git revision, with its plan and its approved text. Nothing is run."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from pytest_tool_surface.core.errors import InvalidInputError, SurfaceError
from pytest_tool_surface.core.formats.manifest import read_manifest
from pytest_tool_surface.core.formats.plan import read_plan
from pytest_tool_surface.core.plan import Lock, Manifest, Plan, SurfacePlan
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.engine.texts import Texts, parse_text
from pytest_tool_surface.sources.registry import SOURCE_TYPES
from pytest_tool_surface.system.revisions import Tree


@dataclass(frozen=True, repr=False)
class Snapshot:
    files: Mapping[str, bytes | None]  # All that was read for it, by name.
    manifest: Manifest | None = None
    plan: Plan = field(default_factory=Plan)
    text_files: Mapping[str, str] = field(default_factory=dict)  # By surface.
    error: str | None = None

    @property
    def locks(self) -> Mapping[str, Lock]:
        return self.manifest.locks if self.manifest else {}

    def has_same_files(self, other: "Snapshot") -> bool:
        """Git may have given the work tree other line endings."""
        ours, theirs = (
            {name: data and data.replace(b"\r\n", b"\n") for name, data in each.files.items()}
            for each in (self, other)
        )
        return ours == theirs

    def planned(self, surface_id: str) -> SurfacePlan:
        return self.plan.surfaces.get(surface_id, self.plan.unnamed)

    @cached_property
    def texts(self) -> dict[str, tuple[str, Observation | None]]:
        """The name and content of each surface's approved text, if the plan commits it."""
        texts = {}
        for surface_id, name in self.text_files.items():
            text = parse_text(self.files.get(name) or b"")
            texts[surface_id] = name, text.observation if text else None
        return texts

    @property
    def all_text(self) -> Iterator[Observation]:
        yield from (text for _, text in self.texts.values() if text)
        for stored in self.manifest.observations.values() if self.manifest else ():
            yield from stored


def read_snapshots(root: Path, tree: Tree) -> dict[str, Snapshot]:
    """By the manifest's name, which is relative to `root`."""
    names = sorted({str(PurePosixPath(each).with_suffix(".json")) for each in tree.surface_files()})
    return {name: _read(root, tree, name) for name in names}


def _read(root: Path, tree: Tree, name: str) -> Snapshot:
    files: dict[str, bytes | None] = {}
    try:
        files[name] = data = tree.read(name, "the manifest")
        plans = []
        for ending in (".yaml", ".yml"):
            path = PurePosixPath(name).with_suffix(ending)
            files[str(path)] = plan_data = tree.read(str(path), "the plan")
            plans += [] if plan_data is None else [(plan_data, path.name)]
        if len(plans) > 1:
            raise InvalidInputError(
                "INVALID_PLAN", "there is a .yaml plan and a .yml plan; keep one"
            )
        plan = read_plan(*plans[0], SOURCE_TYPES) if plans else Plan()
        manifest = None if data is None else read_manifest(data)
    except SurfaceError as error:
        return Snapshot(files, error=error.message)
    text_files = dict(_text_files(root, name, plan, manifest)) if manifest else {}
    for file_name in text_files.values():
        with suppress(SurfaceError):  # It is then reported as stale.
            files[file_name] = tree.read(file_name, "the approved text")
    return Snapshot(files, manifest, plan, text_files)


def _text_files(root: Path, name: str, plan: Plan, manifest: Manifest) -> Iterator[tuple[str, str]]:
    """Text that is kept outside the repository is part of no revision."""
    texts = Texts(root / name, plan.approved_text)
    with suppress(SurfaceError):  # The folder's name may need a variable that is not set here.
        for surface_id in manifest.locks if texts.is_committed else ():
            path = texts.committed_path(surface_id)
            if (folder := path.parent.resolve()).is_relative_to(root):
                yield surface_id, (folder / path.name).relative_to(root).as_posix()
