"""What a source is given besides its entry in the plan."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pytest_tool_surface.system.paths import typed_path

Fixtures = Callable[[str], object]


@dataclass(frozen=True)
class Context:
    folder: Path  # The plan's.
    fixtures: Fixtures | None = None  # Only pytest has any.
    # Wait long for tools that arrive late: this is a review, or the lock says that some did.
    wait_for_changes: bool = False
    allow_empty: bool = False
    is_review: bool = False  # Someone will read or approve the result, and its notes.
    checked_protocol: str | None = None  # As in the lock. A review does not rely on it.
    on_idle: Callable[[], None] = lambda: None  # Called when only waiting is left.

    def locate(self, typed: str) -> Path:
        return self.folder / typed_path(typed)
