"""A check's output, of any length, as a bounded piece of plain text."""

import re

from pytest_tool_surface.system.process import decode_output

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_GAP = "\n[... output left out ...]\n"
_MAX_HEAD = 1200
_BYTES_PER_CHAR = 8  # Room for wide characters and colour codes.


class Excerpt:
    """Keeps the beginning, where the first error is, and the end, where the summary is."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._room = limit * _BYTES_PER_CHAR
        self._kept = bytearray()
        self._cut = False

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        if len(self._kept) > 2 * self._room:
            del self._kept[self._room : -self._room]
            self._cut = True

    def text(self) -> str:
        text = _ESCAPES.sub("", decode_output(bytes(self._kept)))
        text = _CONTROLS.sub("", re.sub(r"\r\n?", "\n", text)).strip()
        if len(text) <= self._limit and not self._cut:
            return text
        head = min(_MAX_HEAD, self._limit // 3)
        return text[:head] + _GAP + text[head:][head + len(_GAP) - self._limit :]
