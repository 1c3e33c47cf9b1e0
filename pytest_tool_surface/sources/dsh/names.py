"""The dimensions of a segment, as ids that can be joined with dots and taken apart again."""

import hashlib
import re

from pytest_tool_surface.core.surface.observation import RUN_CODE, Dimensions

_UNSPECIFIED = "unspecified"
_PLAIN = re.compile(r"[a-z0-9](?:[a-z0-9_]|-(?!-)){0,47}")


def name_dimensions(
    is_subagent: bool, preset: str | None, permission: str | None, presentation: str
) -> Dimensions:
    scope = "subagent" if is_subagent else "root"
    return Dimensions(
        scope if preset is None else f"{scope}-{_as_id(preset)}",
        _UNSPECIFIED if permission is None else _as_id(permission),
        presentation,
    )


def presentation_of(names: set[str]) -> str:
    """The log does not say; these are the harness's own words for what the tools show."""
    if RUN_CODE not in names:
        return "native"
    return "ptc" if len(names) == 1 else "both"


def _as_id(name: str) -> str:
    """A name that had to be respelled ends in `--` and a digest, so no two fall together."""
    if _PLAIN.fullmatch(name) and name != _UNSPECIFIED:
        return name
    readable = "-".join(re.findall("[a-z0-9]+", name.lower()))[:30].rstrip("-") or "named"
    digest = hashlib.sha256(name.encode("utf-8", "surrogatepass")).hexdigest()
    return f"{readable}--{digest[:16]}"
