"""The problems and notes that a review of a run and a review of two revisions have in common."""

import re
from collections import defaultdict
from collections.abc import Iterator

from pytest_tool_surface.core.changes.sides import Side
from pytest_tool_surface.core.impact.provider_limits import provider_warnings
from pytest_tool_surface.core.plan import Lock
from pytest_tool_surface.core.plurals import plural
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.core.surface.secrets import holds_secret
from pytest_tool_surface.review.model import Note, Problem
from pytest_tool_surface.review.summary import shortlist

_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY.*?(?:-----END [^\n]*|\Z)", re.DOTALL)
_MASK = "(a line that holds a credential is not shown)"


def provider_notes(side: Side) -> Iterator[Note]:
    tools = defaultdict[str, dict[str, None]](dict)
    for rows in side.lock.lists:
        texts = [text.tool for row in rows if (text := side.tools[row])]
        for warning in provider_warnings(texts):
            tools[warning.message].update({warning.tool_name: None} if warning.tool_name else {})
    return (Note(message, tuple(names)) for message, names in tools.items())


def stale_text(file_name: str, text: Observation | None, lock: Lock, side: Side) -> Problem:
    """`side` is what is known of `lock`. Nothing is quoted from `text`, which may be false."""
    details = ["Run `pytest --surface-approve` to write it again, and commit it."]
    if text is None:
        headline = "The approved text is missing or cannot be read"
        return Problem(
            "approved-text-stale", headline, None, (f"It belongs in `{file_name}`.", *details)
        )
    hashes = {lock.digests.hash(tool).row["schemaHash"] for tool in text.tools}
    wrong = [
        f"`{side.name(row['nameHash'])}`" for row in lock.rows if row["schemaHash"] not in hashes
    ]
    where = (
        f" It is wrong for {plural(len(wrong), 'tool')}: {shortlist(wrong, 8)}." if wrong else ""
    )
    details.insert(0, f"Do not rely on `{file_name}`, which is not what was locked.{where}")
    return Problem(
        "approved-text-stale", "The approved text does not match the lock", None, tuple(details)
    )


def mask_credentials(text: str) -> str:
    """For text that is not a tool's, such as a source's output."""
    if not holds_secret(text):
        return text
    # The lines of a private key look like nothing in particular.
    text = _PRIVATE_KEY.sub(_MASK, text)
    return "\n".join(_MASK if holds_secret(line) else line for line in text.split("\n"))
