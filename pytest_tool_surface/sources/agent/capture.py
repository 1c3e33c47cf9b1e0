"""Turning the stand-in's requests into an observation, under a source's options."""

from pytest_tool_surface.core.plan import Source
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.sources.agent.route import Request
from pytest_tool_surface.sources.context import Context
from pytest_tool_surface.sources.saved.reader import reading_options
from pytest_tool_surface.sources.saved.request_tools import refuse_preset
from pytest_tool_surface.sources.saved.requests import Requests


class Capture:
    """Only requests with tools count, unless the surface may be empty."""

    def __init__(self, source: Source, context: Context) -> None:
        self.counted = 0
        self.last_new = 0  # The count at the latest request that showed something new.
        self._allow_empty = context.allow_empty
        options = reading_options(source)
        self._allow_presets = options["allow_presets"]
        self._shown = Requests(include_prompt=options["include_prompt"])

    def add(self, request: Request) -> None:
        """Raises `SourceError`."""
        if not self._allow_presets:
            refuse_preset(request.body)
        is_new = self._shown.add(request.tools, request.body)
        if request.tools or self._allow_empty:
            self.counted += 1
            if is_new or self.counted == 1:
                self.last_new = self.counted

    def observation(self) -> Observation:
        return self._shown.observation()
