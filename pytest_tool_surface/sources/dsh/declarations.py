"""Code presentation: the model is shown one tool, and the rest as code in the system prompt."""

import re

RUN_CODE = "run_code"

_HEADING = "## Writing code for run_code\n"
_OPENING = re.compile(r"^```[a-z]+\n", re.MULTILINE)
_CLOSING = re.compile(r"^```$", re.MULTILINE)
# Before each top-level line, and before each tool: in TypeScript a member of a map, which its
# comment stays with, and in Python a method.
_ENTRY = re.compile(r"(?<!\*/)\n(?=[^\s}]|}$|  [^\s}]|    async def |    # tools\[)", re.MULTILINE)


def find_declarations(prompt: str) -> str | None:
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


def is_narrowed(block: str, whole: str) -> bool:
    """Whether `block` is `whole` with tools left out, and every other tool word for word."""
    remaining = iter(_ENTRY.split(whole))
    return all(entry in remaining for entry in _ENTRY.split(block))
