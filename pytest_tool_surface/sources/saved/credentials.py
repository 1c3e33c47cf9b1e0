"""The credentials that a hosted tool's entry carries, which are neither hashed nor kept.

A function's definition is never changed here: the model is shown all of it, so a credential in one
fails the surface instead.
"""

import re
from typing import Any

from pytest_tool_surface.sources.saved.values import objects, without

SERVERS = ("mcpServers", "mcp_servers")
_ALWAYS_DROPPED = re.compile(r"(?i)authorization(_?token)?|((extra|http|custom)_?)?headers")
_DROPPED_IF_TEXT = re.compile(
    r"(?i)api_?key(_?string)?|(access|id|refresh|auth|bearer)_?token|client_?secret|password"
)
# What is below these describes a tool's arguments, where `headers` may be a parameter's name.
_SCHEMA = re.compile(r"(?i).*schema|parameters|properties|input_examples|format|spec")
_URL = re.compile(r"(?i)(https?|wss?)://\S+")


def drop_from_typed(entry: dict[str, Any]) -> dict[str, Any]:
    if entry.get("type") in (None, "function", "custom"):
        return entry
    kept: dict[str, Any] = drop_from_settings(entry)
    return kept


def drop_from_settings(value: Any) -> Any:
    """A hosted tool's settings, at any depth and for any provider."""
    if isinstance(value, str):
        from pytest_tool_surface.core.surface.secret_settings import (
            mask_url,  # Few lists have settings.
        )

        return mask_url(value) if _URL.fullmatch(value) else value
    if isinstance(value, list):
        return [drop_from_settings(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {
        key: member if _SCHEMA.fullmatch(key) else drop_from_settings(member)
        for key, member in value.items()
        if not _ALWAYS_DROPPED.fullmatch(key)
        and not (isinstance(member, str) and _DROPPED_IF_TEXT.fullmatch(key))
    }
    # Which secret a container may use, and where, stays locked.
    if secrets := objects(kept.get("domain_secrets")):
        kept["domain_secrets"] = [without(secret, ["value"]) for secret in secrets]
    return kept
