"""A lock file without its plan, as a service and the guard both read and apply it."""

from pathlib import Path

from pytest_tool_surface.core.compare.diff import Extent
from pytest_tool_surface.core.compare.judge import CheckOptions, judge
from pytest_tool_surface.core.compare.verdict import Verdict
from pytest_tool_surface.core.errors import usage_error
from pytest_tool_surface.core.formats.lock_reader import read_lock_file
from pytest_tool_surface.core.plan import SurfacePlan
from pytest_tool_surface.core.surface.model import LockFile, Surface
from pytest_tool_surface.core.surface.normalize import replace_all
from pytest_tool_surface.core.surface.observation import DIMENSION_KEYS, Observation
from pytest_tool_surface.system.files import read_file
from pytest_tool_surface.system.paths import PLAN_SUFFIXES


def read_lock(path: Path) -> LockFile:
    if path.suffix in PLAN_SUFFIXES:
        raise usage_error(
            f"{path.name} is a plan; load its lock file, {path.with_suffix('.json').name}"
        )
    return read_lock_file(read_file(path, f"the lock file {path}", kind="MANIFEST"))


def judge_shown(
    lock_file: LockFile, surface_id: str, observation: Observation, extent: Extent
) -> Verdict:
    """The verdict under the policy, rules and normalization that the locked surface holds."""
    dimensions = lock_file.locks[surface_id].dimensions
    planned = SurfacePlan(dimensions=dict(zip(DIMENSION_KEYS, dimensions, strict=True)))
    options = CheckOptions(0, extent=extent, trust_lock=True)
    return judge(lock_file, surface_id, planned, observation, options)[0]


def name_hash(lock: Surface, name: str) -> str:
    """The hash under which `lock` would hold a tool that is shown with this name."""
    return lock.digests.name(replace_all(name, lock.policy.normalize) or name)


def locked_ids(lock_file: LockFile) -> str:
    return f"the locked surfaces are: {', '.join(lock_file.locks) or 'none'}"
