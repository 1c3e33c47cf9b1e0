"""Writing the surfaces of agents as a plan's YAML, for explain and for `init --follow`."""

import json
import re
from collections.abc import Collection, Mapping
from itertools import count
from typing import Any


def new_id(agent: str, taken: Collection[str], parent_id: str | None = None) -> str:
    """The agent's name as an id. Two different parents never give the same id."""
    base = re.sub(r"[^a-z0-9_-]+", "-", agent.lower()).strip("_-")[:48] or "agent"
    if parent_id is not None:
        base = f"{parent_id[-72:].lstrip('._-')}-{base.replace('-', '_')}"
    candidates = (base if number == 1 else f"{base}_{number}" for number in count(1))
    return next(candidate for candidate in candidates if candidate not in taken)


def entry_lines(surface_id: str, source: list[str], allow_empty: bool = False) -> list[str]:
    """`source` is the lines of its keys."""
    lines = [f"{flow(surface_id)}:", "  source:", *(f"    {line}" for line in source)]
    return [*lines, "  allowEmpty: true"] if allow_empty else lines


def key_lines(options: Mapping[str, Any]) -> list[str]:
    return [f"{key}: {flow(value)}" for key, value in options.items()]


def literal_glob(text: str) -> str:
    return re.sub(r"([*?[])", r"[\1]", text)


def flow(value: Any) -> str:
    """YAML on one line of printable ASCII, whatever the strings hold."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{flow(k)}: {flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value, default=str)
    if re.fullmatch(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[A-Za-z_][\w./-]*", value, re.A):
        return value
    return '"' + value.encode("unicode_escape").decode().replace('"', '\\"') + '"'
