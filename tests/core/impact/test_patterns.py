import itertools
import math
import re
from random import Random

import pytest

from pytest_tool_surface.core.impact.budget import Budget, Undecidable
from pytest_tool_surface.core.impact.patterns import find_string, matches

ATOMS = [
    "a",
    "b",
    ".",
    r"\d",
    r"\w",
    r"\W",
    r"\S",
    "[ab]",
    "[^a]",
    r"[a-c\d]",
    "[a-]",
    r"\-",
    r"\x61",
    "é",
]
TEXTS = ["".join(chars) for n in range(4) for chars in itertools.product("ab1-é", repeat=n)]


def budget():
    return Budget(10**9)


def search(pattern, text):
    """For printable text, this flag makes Python agree with ECMA-262."""
    return re.search(pattern, text, re.ASCII)


def random_pattern(random, depth=0):
    parts = []
    for _ in range(random.randint(1, 3)):
        chance = random.random()
        if chance < 0.1:
            parts.append(random.choice("^$|"))
        elif chance < 0.2 and depth < 2:
            parts.append(f"(?{random.choice('=!')}{random_pattern(random, depth + 1)})")
        else:
            group = chance < 0.4 and depth < 2
            parts.append(
                f"({random_pattern(random, depth + 1)})" if group else random.choice(ATOMS)
            )
            parts.append(random.choice(["", "", "", "*", "+", "?", "+?", "{2}", "{1,2}", "{2,}"]))
    pattern = "".join(parts)
    return pattern if depth or random.random() < 0.4 else f"^{pattern}$"


@pytest.mark.heavy
def test_matching_agrees_with_re():
    random = Random(0)
    for _ in range(300):
        pattern = random_pattern(random)
        for text in random.sample(TEXTS, 15):
            assert matches(pattern, text, budget()) == bool(search(pattern, text)), pattern


@pytest.mark.heavy
def test_a_string_is_found_whenever_re_knows_one():
    random, outcomes = Random(0), []
    for _ in range(300):
        old, new = random_pattern(random), random_pattern(random)
        try:
            found = find_string([old], new, 0, math.inf, budget())
        except Undecidable:
            continue
        outcomes.append(found is None)
        if found is None:
            assert all(search(new, text) for text in TEXTS if search(old, text)), (old, new)
        elif found.isprintable():
            assert search(old, found), (old, found)
            assert not search(new, found), (new, found)
    assert min(outcomes.count(True), outcomes.count(False)) > 20


def test_lengths_limit_the_search():
    assert find_string(["^(ab)+$"], None, 5, 6, budget()) == "ababab"
    assert find_string(["^(ab)+$"], None, 5, 5, budget()) is None


def test_a_catastrophic_pattern_takes_linear_time():
    assert not matches("^(a+)+$", "a" * 500 + "!", Budget(1000))


@pytest.mark.parametrize(
    ("pattern", "text", "fits"),
    [
        (r"^\d$", "\u0663", False),
        (r"^\w$", "ä", False),
        (r"^\W$", "ä", True),
        (r"^[\D]$", "\u0663", True),
        ("^.$", "\r", False),
        ("^.$", "\u2028", False),
        ("^a$", "a\n", False),
        (r"^\s$", "\ufeff", True),
        (r"^\s$", "\x1c", False),
        (r"^\S$", "\x85", True),
    ],
)
def test_a_pattern_is_read_as_ecma_262_and_not_as_python_reads_it(pattern, text, fits):
    assert matches(pattern, text, budget()) == fits != bool(re.search(pattern, text))


@pytest.mark.parametrize(
    "pattern",
    [
        r"(a)\1",
        r"\ba",
        "(?<=a)b",
        "(?i)a",
        "(?P<a>b)",
        r"[\d-a]",
        r"\ud83d",
        r"\p{L}",
        "[]a]",
        "a{,3}",
        "a++",
        "a{3,1}",
        "[z-a]",
        "(a",
        "a)",
        "[a",
        "\\",
        "^*",
        "(" * 99 + ")" * 99,
        "(a{999}){999}",
    ],
)
def test_what_is_not_understood_is_undecidable(pattern):
    with pytest.raises(Undecidable):
        matches(pattern, "a", budget())
