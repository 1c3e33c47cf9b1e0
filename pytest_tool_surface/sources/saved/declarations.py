"""Code presentation: the model is shown one tool, and the rest as code in the system prompt."""

import re

_HEADING = "## Writing code for run_code\n"
_OPENING = re.compile(r"^```[a-z]+\n", re.MULTILINE)
_CLOSING = re.compile(r"^```$", re.MULTILINE)
# Before each top-level line, and before each tool: in TypeScript a member of a map, which its
# comment stays with, and in Python a method.
_ENTRY = re.compile(r"(?<!\*/)\n(?=[^\s}]|}$|  [^\s}]|    async def |    # tools\[)", re.MULTILINE)


class Declarations:
    """What the prompts that came with `run_code` declared: the counterpart of `ToolUnion`."""

    def __init__(self) -> None:
        self._block: str | None = None
        # With no block that we recognise, the tools may be anywhere, so the whole prompt counts.
        self._bare: str | None = None
        self._blocks_differ = self._bare_differ = False

    @property
    def has_block(self) -> bool:
        return self._block is not None

    @property
    def text(self) -> str | None:
        return self._bare if self._block is None else self._block

    @property
    def unstable(self) -> bool:
        return self._bare_differ if self._block is None else self._blocks_differ

    def add(self, prompt: str) -> None:
        block = _find_block(prompt)
        if block is None:
            self._bare = prompt if self._bare is None else self._bare
            self._bare_differ |= prompt != self._bare
        elif self._block is None or _is_part_of(self._block, block):
            self._block = block
        elif not _is_part_of(block, self._block):
            self._blocks_differ = True


def _find_block(prompt: str) -> str | None:
    """The fenced block under the harness's heading. The prose around it varies with the folder.

    An MCP server's instructions come earlier in the prompt and could imitate the block, so every
    such block is taken.
    """
    blocks, at = [], 0
    while (at := prompt.find(_HEADING, at)) >= 0 and (opening := _OPENING.search(prompt, at)):
        closing = _CLOSING.search(prompt, opening.end())
        at = closing.start() if closing else len(prompt)
        blocks.append(prompt[opening.end() : at])
    return "".join(blocks) if blocks else None


def _is_part_of(block: str, whole: str) -> bool:
    """Whether `block` is `whole` with tools left out, and every other tool word for word."""
    remaining = iter(_ENTRY.split(whole))
    return all(entry in remaining for entry in _ENTRY.split(block))
