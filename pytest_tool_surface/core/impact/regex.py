"""Parse a regular expression as ECMA-262 reads it, which JSON Schema prescribes.

Back references, lookbehind, word boundaries, flags and Unicode properties raise `Undecidable`.
"""

import re
from typing import NamedTuple

from pytest_tool_surface.core.impact.budget import Undecidable

_MAX_LENGTH = 4000
_MAX_NESTING = 40
_QUANTIFIER = re.compile(r"(?:([*+?])|\{([0-9]{1,9})(?:(,)([0-9]{0,9}))?\})\??")
_GROUP = re.compile(r"\((?:\?(?::|([=!])|<[A-Za-z_]\w*>))?")
_CODE_POINT = re.compile(r"x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "v": "\v"}
_Ranges = tuple[tuple[str, str], ...]
_LINE_ENDS = (("\n", "\n"), ("\r", "\r"), ("\u2028", "\u2029"))
_SPACES = " \u00a0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff"
_CLASSES: dict[str, _Ranges] = {
    "d": (("0", "9"),),
    "s": (("\t", "\r"), ("\u2000", "\u200a"), *((char, char) for char in _SPACES)),
    "w": (("0", "9"), ("A", "Z"), ("_", "_"), ("a", "z")),
}


class Characters(NamedTuple):
    ranges: _Ranges = ()
    negated: bool = False

    def has(self, char: str) -> bool:
        return self.negated != any(low <= char <= high for low, high in self.ranges)


class Choice(NamedTuple):
    branches: "list[list[Expression]]"


class Repeat(NamedTuple):
    body: "Expression"
    least: int
    most: int | None


class Lookahead(NamedTuple):
    body: Choice
    negated: bool


Expression = Characters | Choice | Repeat | Lookahead | str  # The strings are "^" and "$".


def parse(pattern: str) -> Choice:
    parser = _Parser(pattern)
    if len(pattern) <= _MAX_LENGTH:
        choice = parser.choice(0)
        if parser.position == len(pattern):
            return choice
    raise _unsupported()


def _unsupported() -> Undecidable:
    return Undecidable("a pattern uses syntax that is not supported")


def _complement(ranges: _Ranges) -> _Ranges:
    starts = [0, *(ord(high) + 1 for _, high in sorted(ranges))]
    ends = [*(ord(low) - 1 for low, _ in sorted(ranges)), 0x10FFFF]
    return tuple(
        (chr(start), chr(end)) for start, end in zip(starts, ends, strict=True) if start <= end
    )


class _Parser:
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.position = 0

    def choice(self, depth: int) -> Choice:
        if depth > _MAX_NESTING:
            raise _unsupported()
        branches: list[list[Expression]] = [[]]
        while self._peek() not in ("", ")"):
            if self._skip("|"):
                branches.append([])
            else:
                branches[-1].append(self._repeated(self._atom(depth)))
        return Choice(branches)

    def _repeated(self, body: Expression) -> Expression:
        if not (match := self._match(_QUANTIFIER)):
            return body
        sign, least, comma, most = match.groups()
        if sign:
            repeat = Repeat(body, int(sign == "+"), 1 if sign == "?" else None)
        else:
            repeat = Repeat(body, int(least), int(most or least) if most or not comma else None)
        if isinstance(body, str) or (repeat.most is not None and repeat.most < repeat.least):
            raise _unsupported()
        return repeat

    def _atom(self, depth: int) -> Expression:
        if match := self._match(_GROUP):
            body = self.choice(depth + 1)
            if not self._skip(")"):
                raise _unsupported()
            return Lookahead(body, match[1] == "!") if match[1] else body
        if self._skip("["):
            return self._set()
        if self._skip("."):
            return Characters(_LINE_ENDS, negated=True)
        if self._peek() in "^$":
            return self._take()
        if self._peek() in "*+?" or (self._peek() == "{" and self._peek(1) in "0123456789,"):
            raise _unsupported()
        return Characters(self._character())

    def _set(self) -> Characters:
        negated, ranges = self._skip("^"), list[tuple[str, str]]()
        if self._peek() == "]":  # ECMAScript ends the set here, and most other engines do not.
            raise _unsupported()
        while not self._skip("]"):
            first = self._character()
            if self._peek() == "-" and self._peek(1) != "]":
                self._take()
                last = self._character()
                (low, _), (_, high) = first[0], last[0]
                if (first, last) != (((low, low),), ((high, high),)) or low > high:
                    raise _unsupported()
                ranges.append((low, high))
            else:
                ranges += first
        return Characters(tuple(ranges), negated)

    def _character(self) -> _Ranges:
        char = self._take()
        if char == "\\":
            if match := self._match(_CODE_POINT):
                char = chr(int(match[1] or match[2], 16))
            elif (char := self._take()) in "dDsSwW":
                return _CLASSES.get(char) or _complement(_CLASSES[char.lower()])
            elif char in _CONTROLS:
                char = _CONTROLS[char]
            elif char.isalnum():
                raise _unsupported()
        if "\ud800" <= char <= "\udfff":  # Its meaning depends on the `u` flag.
            raise _unsupported()
        return ((char, char),)

    def _peek(self, ahead: int = 0) -> str:
        return self.pattern[self.position + ahead : self.position + ahead + 1]

    def _take(self) -> str:
        if not (char := self._peek()):
            raise _unsupported()
        self.position += 1
        return char

    def _skip(self, char: str) -> bool:
        found = self._peek() == char
        self.position += found
        return found

    def _match(self, token: re.Pattern[str]) -> re.Match[str] | None:
        if match := token.match(self.pattern, self.position):
            self.position = match.end()
        return match
