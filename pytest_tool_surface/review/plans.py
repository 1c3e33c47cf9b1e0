"""Where a revision's plan looks for each surface. No lock file records this."""

import json
import shutil
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path, PurePosixPath
from typing import Any

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.impact.policy import Masked, Settings
from pytest_tool_surface.core.plan import Plan, Source
from pytest_tool_surface.core.surface.observation import DIMENSION_KEYS
from pytest_tool_surface.review.masking import MASK, mask_command, mask_url, mask_value
from pytest_tool_surface.sources.mcp.host_config import read_host_config
from pytest_tool_surface.system.files import replace_file

# These are compared as policy, or are compared below. A change to any other key is unknown.
_COMPARED = {
    *("$schema", "surfaces", "discover", "approvedText", "policy", "normalize", "allowEmpty"),
    *("source", "matrix", "rules", "xfail", "allowExamples", "readOnlyTools", *DIMENSION_KEYS),
}
# The other keys of a plan and of a host's server may hold credentials.
_NAME_FIELDS = {
    *("include", "timeout", "capabilities", "waitForChanges", "protocol"),
    *("enabled_tools", "disabled_tools", "env_vars", "env_file", "problem", "signs_in"),
}
_HOST_SETTINGS = ".claude/settings.json"


def host_servers(
    plan: Plan, config: str, folder: str, read: Callable[[str], bytes | None], scratch: Path
) -> dict[str, Settings]:
    """The source of each server in one revision of a host's configuration.

    `config` and the plan's `folder` are relative to the repository. How a host reads the file
    depends on its place and on the settings beside it, so both are laid out under `scratch`.
    """
    root = scratch / "repository"
    try:
        for name in (config, str(PurePosixPath(config).parent / _HOST_SETTINGS)):
            if (data := read(name)) is not None:
                replace_file(root / name, data, "a copy of a host's configuration", durable=False)
        servers = read_host_config(root / config, root / folder, plan.exclude)
    except SourceError:
        return {}  # Then no server has a source.
    finally:
        shutil.rmtree(root, ignore_errors=True)
    return {
        name: _source_settings(server.with_options(plan.entry(name).server_options), str(root))
        for name, server in servers.items()
    }


def source_settings(
    plan: Plan, surface_id: str, folder: str, servers: Mapping[str, Settings]
) -> Settings:
    written = json.loads(plan.content or "{}")
    entry = (written.get("surfaces") or {}).get(surface_id, {})
    planned = plan.entry(surface_id)
    settings: Settings = {
        key: value if key in _NAME_FIELDS else Masked(value, MASK)
        for key, value in {**written, **entry}.items()
        # A server's options are part of its source, if the revision has its configuration.
        if key not in _COMPARED and not (surface_id in servers and key in planned.server_options)
    }
    settings |= {f"discover.{key}": value for key, value in written.get("discover", {}).items()}
    if surface_id in plan.surfaces:
        settings["listed"] = True
    settings |= _source_settings(planned.source) if planned.source else servers.get(surface_id, {})
    if plan.observes:
        settings["folder"] = folder
    return settings


def _source_settings(source: Source, root: str = "") -> Settings:
    def relative(value: Any) -> str:
        return str(value).replace(root, ".") if root else str(value)

    target: Any = source.target
    if not isinstance(target, str):
        target = Masked(target, mask_command([relative(word) for word in target]))
    elif source.type.runs_program:
        target = Masked(target, mask_url(target))
    settings: Settings = {"source.kind": source.kind, f"source.{source.kind}": target}
    for key, value in {**source.options, **source.policy, "matrix": source.variables}.items():
        if key in ("env", "headers", "matrix"):
            for name, text in value.items():
                settings[f"source.{key}.{name}"] = Masked(text, mask_value(text))
        else:
            settings[f"source.{key}"] = relative(value) if key == "cwd" else value
    for field in fields(source)[len(fields(Source)) :]:  # What a host's entry adds.
        value = getattr(source, field.name)
        shown = relative(value) if field.name in _NAME_FIELDS else MASK
        if value != _default(source, field.name):
            settings[f"source.{field.name}"] = Masked(value, shown)
    return settings


def _default(source: Source, name: str) -> Any:
    return getattr(type(source)(source.type, ""), name)
