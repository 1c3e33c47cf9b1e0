"""How two texts differ, word by word.

Words that occur once in each text anchor the match, as in a patience diff. Unlike `difflib`, this
takes nearly linear time however much was rewritten.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from pytest_tool_surface.core.compare.lists import moved
from pytest_tool_surface.core.impact.characters import hidden_spans
from pytest_tool_surface.core.invisible import code_point, decode_tags, reveal

Segment = tuple[str, str]  # A kind ("same", "old", "new" or "gap") and its text.
_Runs = list[list[int]]  # Where each starts in the old tokens and in the new, and its length.

# A word of a script that uses spaces, with its vowel marks, or a run of tag characters. Any other
# character stands alone. A joiner stays with what it follows, which decides whether it is hidden.
_TOKEN = re.compile(
    "[ \t]+|[\U000e0000-\U000e007f]+|"
    "(?:[A-Za-z0-9_\u00c0-\u0dff\u1e00-\u1fff\uac00-\ud7a3\ufb1d-\ufdff\ufe70-\ufefc]+|.)"
    "[\u200c\u200d\u20e3\ufe0f]*",
    re.DOTALL,
)
_LONG_BLANK = re.compile(r"(?<! )(?:(?: *\n){4,}| {40,})")
_CONTROL = re.compile("[\0-\t\v-\x1f\x7f-\x9f\u2028\u2029]")
_DEPTH = 3
_SHORTEST_SHARED = 4  # A shorter passage that two rewritten ones share would only fragment them.
_CONTEXT = 40


def word_diff(old: str, new: str) -> list[Segment]:
    """Long unchanged passages are shortened. What changed is never cut."""
    if _is_rewritten(old.split(), new.split()):
        return [("old", old), ("new", new)]
    was, now = _TOKEN.findall(old), _TOKEN.findall(new)
    runs: _Runs = []
    _match(was, now, 0, len(was), 0, len(now), _DEPTH, runs)
    segments: list[Segment] = []
    old_at = new_at = 0
    for old_start, new_start, length in runs:
        text = "".join(was[old_start : old_start + length])
        is_first = old_start == new_start == 0
        is_last = old_start + length == len(was) and new_start + length == len(now)
        if is_first or is_last or len(text.strip()) >= _SHORTEST_SHARED:
            segments.append(("old", "".join(was[old_at:old_start])))
            segments.append(("new", "".join(now[new_at:new_start])))
            segments += _shorten(text, is_first, is_last)
            old_at, new_at = old_start + length, new_start + length
    segments += [("old", "".join(was[old_at:])), ("new", "".join(now[new_at:]))]
    return [(kind, text) for kind, text in segments if text]


def split_hidden(text: str) -> Iterator[tuple[str, bool]]:
    """The text in pieces. What the analysis calls hidden is spelled out, and comes with True."""
    position = 0
    for start, end in hidden_spans(text):
        yield text[position:start], False
        yield (
            re.sub("[^ -~]", lambda match: code_point(match[0]), decode_tags(text[start:end])),
            True,
        )
        position = end
    yield text[position:], False


def legible(text: str) -> str:
    """For plain text, in which a tab or a carriage return could also move the cursor."""
    spelled = "".join(piece for piece, _ in split_hidden(collapse_blanks(text)))
    return _CONTROL.sub(lambda match: code_point(match[0]), spelled)


def spell_blanks(segment: Segment) -> Segment:
    """A change to nothing but a tab or an unusual space could not be seen otherwise."""
    kind, text = segment
    return (
        (kind, reveal(text, code_point)) if kind in ("old", "new") and text.isspace() else segment
    )


def collapse_blanks(text: str) -> str:
    """A long run of blank lines or spaces would push whatever follows it out of sight."""

    def count(match: re.Match[str]) -> str:
        breaks = match[0].count("\n")
        return f" <{breaks} line breaks>\n" if breaks else f" <{len(match[0])} spaces> "

    return _LONG_BLANK.sub(count, text) if "\n" in text or "    " in text else text


def _is_rewritten(old: list[str], new: list[str]) -> bool:
    """Unrelated texts share many words, but few pairs of words."""
    before, after = set(pairwise(old)), set(pairwise(new))
    fewest = min(len(before), len(after))
    return fewest > 4 and len(before & after) < fewest / 8


def _match(
    old: list[str], new: list[str], i: int, i_end: int, j: int, j_end: int, depth: int, runs: _Runs
) -> None:
    """Add the runs of tokens that `old[i:i_end]` and `new[j:j_end]` share."""
    old_start, new_start, tail = i, j, 0
    while i < i_end and j < j_end and old[i] == new[j]:
        i, j = i + 1, j + 1
    _add_run(runs, old_start, new_start, i - old_start)
    while i < i_end and j < j_end and old[i_end - 1] == new[j_end - 1]:
        i_end, j_end, tail = i_end - 1, j_end - 1, tail + 1
    is_worth_anchoring = depth and min(i_end - i, j_end - j) > 1 and i_end - i + j_end - j > 6
    anchors = _anchors(old[i:i_end], new[j:j_end]) if is_worth_anchoring else []
    old_base, new_base = i, j
    for old_offset, new_offset in anchors:
        old_at, new_at = old_base + old_offset, new_base + new_offset
        if old_at < i or new_at < j:
            continue  # The last run already covers it.
        if old_at > i and new_at > j:
            _match(old, new, i, old_at, j, new_at, depth - 1, runs)
        i, j = old_at, new_at
        while i < i_end and j < j_end and old[i] == new[j]:
            i, j = i + 1, j + 1
        _add_run(runs, old_at, new_at, i - old_at)
    if anchors:
        _match(old, new, i, i_end, j, j_end, depth - 1, runs)
    _add_run(runs, i_end, j_end, tail)


def _add_run(runs: _Runs, old_start: int, new_start: int, length: int) -> None:
    if runs and runs[-1][0] + runs[-1][2] == old_start and runs[-1][1] + runs[-1][2] == new_start:
        runs[-1][2] += length
    elif length:
        runs.append([old_start, new_start, length])


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The positions of words to match, or none if the text was mostly rewritten."""
    old_words, new_words = set(old), set(new)
    shared = len(old_words & new_words)
    if shared < 2 or shared < min(len(old_words), len(new_words)) / 4:
        return []
    old_places, new_places = _unique_places(old), _unique_places(new)
    pairs = [(old_places[word], at) for word, at in new_places.items() if word in old_places]
    displaced = set(moved(sorted(pairs), pairs))
    return (
        [pair for pair in pairs if pair not in displaced]
        if len(displaced) <= len(pairs) / 2
        else []
    )


def _unique_places(words: list[str]) -> dict[str, int]:
    counts = Counter(words)
    return {word: index for index, word in enumerate(words) if counts[word] == 1}


def _shorten(text: str, is_first: bool, is_last: bool) -> list[Segment]:
    if len(text) <= 3 * _CONTEXT:
        return [("same", text)]
    start = "" if is_first else text[:_CONTEXT].rsplit(" ", 1)[0]
    end = "" if is_last else text[-_CONTEXT:].split(" ", 1)[-1]
    return [("same", start), ("gap", " ... "), ("same", end)]
