"""What a source is given besides its entry in the plan."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pytest_tool_surface.system.files import typed_path

Fixtures = Callable[[str], object]


@dataclass(frozen=True)
class Context:
    folder: Path  # The plan's.
    fixtures: Fixtures | None = None  # Only pytest has any.
    # Wait for tools that arrive late: this is an approval, or the lock says that some did.
    wait_for_changes: bool = False
    allow_empty: bool = False

    def locate(self, typed: str) -> Path:
        return self.folder / typed_path(typed)
