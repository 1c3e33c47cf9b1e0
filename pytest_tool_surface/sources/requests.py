"""What a series of requests showed a model."""

from collections.abc import Iterator
from typing import Any

from pytest_tool_surface.core.limits import MAX_TOOLS
from pytest_tool_surface.core.observation import RUN_CODE, Observation, Tool
from pytest_tool_surface.core.union import ToolUnion
from pytest_tool_surface.sources.declarations import Declarations
from pytest_tool_surface.sources.shapes import invalid
from pytest_tool_surface.sources.values import objects


class Requests:
    """The union of their tools. In code presentation the real tools are in the system prompt."""

    def __init__(self) -> None:
        self._union = ToolUnion()
        self._declarations = Declarations()

    def add(self, tools: list[Tool], body: Any) -> bool:
        """Whether one of `tools` is new."""
        known = len(self._union.tools)
        self._union.add(tools)
        if len(self._union.tools) > MAX_TOOLS:
            raise invalid(f"more than {MAX_TOOLS} tools; split the surface")
        if isinstance(body, dict) and any(tool["name"] == RUN_CODE for tool in tools):
            self._declarations.add("\n".join(_system_texts(body)))
        return len(self._union.tools) > known

    def observation(self) -> Observation:
        union, declarations = self._union, self._declarations
        # Any agent may have a tool of that name, and its prompt is not ours to lock.
        coded = declarations.has_block or [tool["name"] for tool in union.tools] == [RUN_CODE]
        return Observation(
            tuple(union.tools),
            (declarations.text or None) if coded else None,
            unstable=union.unstable or (coded and declarations.unstable),
        )


def _system_texts(body: dict[str, Any]) -> Iterator[str]:
    prompts = [body.get("system"), body.get("instructions")]
    for gemini in objects([body.get("systemInstruction"), body.get("system_instruction")]):
        prompts.append(gemini.get("parts"))
    prompts += [
        message.get("content")
        for message in objects(body.get("messages")) + objects(body.get("input"))
        if message.get("role") in ("system", "developer")
    ]
    for prompt in prompts:
        texts = [prompt, *(part.get("text") for part in objects(prompt))]
        yield from (text for text in texts if isinstance(text, str))
