"""Characters that a model reads and a person does not see."""

import re
from collections.abc import Callable

_UNUSUAL = re.compile("[^\n -~]")
# Printable to Python, yet drawn as nothing: joiners, fillers, blank braille, variation selectors.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc"
    "\U000e0100-\U000e01ef]"
)
_TAGS = re.compile("[\U000e0020-\U000e007e]+")  # An invisible copy of printable ASCII.
_TAG_OFFSET = 0xE0000


def reveal(text: str, spell: Callable[[str], str]) -> str:
    """`text` with each such character, other than a line feed, as `spell` writes it."""

    def shown(match: re.Match[str]) -> str:
        char = match[0]
        return char if char.isprintable() and not _BLANK.match(char) else spell(char)

    return _UNUSUAL.sub(shown, text)


def code_point(char: str) -> str:
    return f"<U+{ord(char):04X}>"


def decode_tags(text: str) -> str:
    """`text` with each run of tag characters as the words that a model reads in it."""

    def decoded(match: re.Match[str]) -> str:
        return f"<hidden text: {''.join(chr(ord(char) - _TAG_OFFSET) for char in match[0])}>"

    return _TAGS.sub(decoded, text)


def one_line(text: str) -> str:
    """`text` with each invisible character, and each line feed, spelled out."""
    if text.isascii() and text.isprintable():
        return text
    return reveal(decode_tags(text), code_point).replace("\n", code_point("\n"))
