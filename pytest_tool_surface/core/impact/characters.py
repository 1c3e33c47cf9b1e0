"""Characters that make a model read something other than what a reviewer sees."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import Any

from pytest_tool_surface.core.impact.model import Reason, texts
from pytest_tool_surface.core.invisible import reveal

# Tabs, line ends and the spaces of French and Japanese typography hide nothing.
_UNUSUAL = re.compile("[^\t\n\r -~\u00a0\u202f\u3000]")
_ESCAPED = re.compile(r"\\[ubf]")
_KEYCAP = re.compile("[0-9#*]\ufe0f\u20e3")
_WORD = re.compile(r"[^\W\d_]+")
_ASCII_LETTER = re.compile("[A-Za-z]")
_GREEK_TO_ARMENIAN = re.compile("[\u0370-\u058f]")
# The Greek, Cyrillic and Armenian letters that common fonts draw as Latin ones.
_LOOK_ALIKES = frozenset(
    "\u0391\u0392\u0395\u0396\u0397\u0399\u039a\u039c\u039d\u039f\u03a1\u03a4\u03a5\u03a7"
    "\u03b1\u03b9\u03bd\u03bf\u03c1\u03c5\u03f2\u03f3"
    "\u0405\u0406\u0408\u0410\u0412\u0415\u041a\u041c\u041d\u041e\u0420\u0421\u0422\u0423\u0425"
    "\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0455\u0456\u0458\u04ae\u04bb\u04c0\u04cf"
    "\u0501\u051a\u051b\u051c\u051d\u0570\u0578\u057d\u0585"
)
_LATIN_VARIANTS = frozenset("\u0251\u0261\u0269")
_SHOWN = 5


def compare_characters(path: str, old: Any, new: Any) -> Iterator[Reason]:
    """Report the suspicious characters that `new` has more of than `old`."""
    # Nearly every definition is plain ASCII, which this finds out much faster than a walk.
    if not _ESCAPED.search(json.dumps(new)):
        return
    before, after = (
        [text for text in texts(side) if _UNUSUAL.search(text.value)] for side in (old, new)
    )
    for kind, find in (("invisible", _invisible), ("look-alike", _look_alikes)):
        was, now = (
            [(text.at, text.value[index]) for text in side for index in find(text.value)]
            for side in (before, after)
        )
        if added := Counter(char for _, char in now) - Counter(char for _, char in was):
            points = [f"U+{ord(char):04X}" for char in added]
            listed = ", ".join(points[:_SHOWN]) + (" and others" if len(points) > _SHOWN else "")
            at = tuple(
                dict.fromkeys(at for at, char in Counter(now) - Counter(was) if char in added)
            )
            yield Reason("escalation", path, f"There are new {kind} characters: {listed}.", at)


def hidden_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each run of invisible or look-alike characters."""
    spans: list[tuple[int, int]] = []
    if _UNUSUAL.search(text):
        for index in sorted({*_invisible(text), *_look_alikes(text)}):
            start = spans.pop()[0] if spans and spans[-1][1] == index else index
            spans.append((start, index + 1))
    return spans


def _invisible(text: str) -> Iterator[int]:
    hidden = {char for char in set(_UNUSUAL.findall(text)) if not reveal(char, lambda _: "")}
    if hidden:
        text = _KEYCAP.sub("###", text)
        for index, char in enumerate(text):
            if char in hidden and not _is_spelling(text[max(index - 1, 0) : index], char):
                yield index


def _is_spelling(previous: str, char: str) -> bool:
    """Whether an invisible character is part of an emoji, or of a Persian or Indic word."""
    if not previous:
        return False
    is_symbol = not previous.isascii() and unicodedata.category(previous) in ("So", "Sk", "Sm")
    if char == "\ufe0f":
        return is_symbol or previous in "\u2139\u203c\u2049"
    if char == "\u200d" and (is_symbol or previous == "\ufe0f"):
        return True
    return char in "\u200c\u200d" and "\u0620" <= previous <= "\u0dff"


def _look_alikes(text: str) -> Iterator[int]:
    # In Russian or Greek prose, a word made only of such letters is an ordinary word.
    is_foreign = not _LOOK_ALIKES.issuperset(_GREEK_TO_ARMENIAN.findall(text))
    for match in _WORD.finditer(text):
        if (word := match[0]).isascii():
            continue
        is_latin = _ASCII_LETTER.search(word) or (len(word) > 1 and not is_foreign)
        for index, char in enumerate(word, match.start()):
            is_styled = char > "\uff00" and unicodedata.normalize("NFKC", char).isascii()
            if is_styled or (is_latin and (char in _LOOK_ALIKES or char in _LATIN_VARIANTS)):
                yield index
