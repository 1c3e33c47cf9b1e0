"""What a series of requests showed a model."""

from collections.abc import Hashable, Iterator
from itertools import takewhile
from typing import Any

from pytest_tool_surface.core.limits import MAX_TOOLS, MAX_TOOLSETS
from pytest_tool_surface.core.surface.observation import (
    RUN_CODE,
    Observation,
    Tool,
    join_instructions,
)
from pytest_tool_surface.core.surface.union import Toolsets
from pytest_tool_surface.sources.saved.declarations import Declarations
from pytest_tool_surface.sources.saved.shapes import invalid, objects, too_many_tools

# Where Gemini's SDK, batch files and logs put the request or its settings.
WRAPPERS = ("config", "body", "request", "params", "model_parameters")
_PROMPT_FIELDS = ("system", "instructions", "systemInstruction", "system_instruction", "preamble")
_CONVERSATIONS = ("messages", "input", "chat_history")
_PROMPT_ROLES = ("system", "developer", "SYSTEM")
# Where the APIs nest text: a message's content, Gemini's parts, Bedrock's guarded text.
_TEXT_FIELDS = ("text", "content", "parts", "guardContent", "message")


class Requests:
    """Each distinct tool list, and the system prompts if `include_prompt` asks for them.

    In code presentation the real tools are declared in the system prompt, so those declarations
    are always kept.
    """

    def __init__(self, include_prompt: bool = False) -> None:
        self._include_prompt = include_prompt
        self.toolsets = Toolsets()
        self._declarations = Declarations()
        self._prompts: set[str] = set()

    def add(self, tools: list[Tool], body: Any, agent: Hashable = None) -> bool:
        """Whether `tools` is a new list. A request without tools adds only its prompt."""
        is_new = self.toolsets.add(tools, agent)
        if len(self.toolsets.definitions) > MAX_TOOLS:
            raise too_many_tools()
        if len(self.toolsets) > MAX_TOOLSETS:
            raise invalid(
                f"there are more than {MAX_TOOLSETS} different tool lists; split the surface"
            )
        if isinstance(body, dict):
            if self._include_prompt:
                self._prompts.add(system_prompt(body))
            elif any(tool["name"] == RUN_CODE for tool in tools):
                self._declarations.add(system_prompt(body))
        return is_new

    def observation(self) -> Observation:
        tools, toolsets = self.toolsets.fields()
        instructions, unstable = None, False
        if self._include_prompt:
            instructions = join_instructions(self._prompts)
        # Any agent may name a tool `run_code`, so the name alone does not lock the prompt.
        elif self._declarations.has_block or {tool["name"] for tool in tools} == {RUN_CODE}:
            instructions, unstable = self._declarations.text, self._declarations.unstable
        return Observation(tools, instructions or None, unstable=unstable, toolsets=toolsets)


def system_prompt(body: dict[str, Any], opening_only: bool = False) -> str:
    """The text of a request's system and developer messages, in any API's shape.

    `opening_only` leaves out those after the model's first reply, such as a note on a retry.
    """
    prompts: list[Any] = []
    for part in objects([body, *map(body.get, WRAPPERS)]):
        prompts += map(part.get, _PROMPT_FIELDS)
        messages = [message for field in _CONVERSATIONS for message in objects(part.get(field))]
        if opening_only:
            messages = list(takewhile(lambda message: message.get("role") != "assistant", messages))
        prompts += [message for message in messages if message.get("role") in _PROMPT_ROLES]
    return "\n".join(texts_in(prompts))


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item)
    elif isinstance(value, dict):
        yield from texts_in([value.get(field) for field in _TEXT_FIELDS if field in value])
