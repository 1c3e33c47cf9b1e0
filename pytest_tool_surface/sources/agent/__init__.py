"""A stand-in for a model provider, which records the tools that each request shows."""

from abc import ABC, abstractmethod

from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.sources.context import Context


class Recording(ABC):
    """Lets the `fixture` source recognize `stand_in_model` without importing the stand-in."""

    @abstractmethod
    def observe(self, source: Source, context: Context) -> Observation:
        """Raises `SourceError`."""
