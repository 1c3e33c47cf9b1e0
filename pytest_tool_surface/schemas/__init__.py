"""The JSON Schemas that validate our files, here and in editors."""

import json
import pkgutil
from functools import cache
from typing import Any


@cache
def load(name: str) -> dict[str, Any]:
    """The schema in `NAME.schema.json`. Callers share it and must not change it."""
    schema: dict[str, Any] = json.loads(pkgutil.get_data(__name__, f"{name}.schema.json") or b"")
    return schema
