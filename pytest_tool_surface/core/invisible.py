"""Characters that a model reads and a person does not see."""

import re
from collections.abc import Callable

_UNUSUAL = re.compile("[^\n -~]")
# Printable to Python, yet drawn as nothing: joiners, fillers, blank braille, variation selectors.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc"
    "\U000e0100-\U000e01ef]"
)


def reveal(text: str, spell: Callable[[str], str]) -> str:
    """`text` with each such character, other than a line feed, as `spell` writes it."""

    def shown(match: re.Match[str]) -> str:
        char = match[0]
        return char if char.isprintable() and not _BLANK.match(char) else spell(char)

    return _UNUSUAL.sub(shown, text)


def code_point(char: str) -> str:
    return f"<U+{ord(char):04X}>"


def one_line(text: str) -> str:
    """`text` with each invisible character, and each line feed, as its code point."""
    if text.isascii() and text.isprintable():
        return text
    return reveal(text, code_point).replace("\n", code_point("\n"))
