import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tool_surface import InvalidInputError
from pytest_tool_surface.core.canonical import canonical, readable
from pytest_tool_surface.core.formats.canonical_v1 import _icu_key, collated
from pytest_tool_surface.core.formats.jsontext import parse_json
from tests import strategies


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("1.0", "1"),
        ("-0.0", "0"),
        ("1E2", "100"),
        ("1e-5", "0.00001"),
        ("-1e-6", "-0.000001"),
        ("1.5e-7", "1.5e-7"),
        ("1e-10", "1e-10"),
        ("1e20", "100000000000000000000"),
        ("1.2345678901234567e20", "123456789012345670000"),
        ("1e21", "1e+21"),
        ("0.10000000000000001", "0.1"),
        ("9007199254740993", "9007199254740993"),
    ],
)
def test_numbers(typed, written):
    for read in (json.loads, lambda text: parse_json(text, "", "")):
        for form in ("%s", "[%s]", "[%s,0]", '{"a":%s}'):
            assert canonical(read(form % typed)).decode() == form % written


def test_an_integer_with_a_point_keeps_its_digits():
    assert parse_json("9007199254740993.0", "", "") == 9007199254740993


def test_keys_sort_by_utf16_units():
    keys = ["\r", "1", "\x80", "ö", "€", "\ud83d", "😀", "\ufb33"]
    assert list(json.loads(canonical(dict.fromkeys(reversed(keys))))) == keys


def test_strings_are_escaped_as_little_as_possible():
    assert (
        canonical('"\\/\b\x1f\x7f\u2028\ud800') == '"\\"\\\\/\\b\\u001f\x7f\u2028\\ud800"'.encode()
    )


@given(strategies.values)
def test_both_forms_read_back(value):
    assert json.loads(readable(value)) == value
    assert canonical(parse_json(canonical(value), "", "")) == canonical(value)


def test_the_readable_form_hides_nothing():
    assert readable({"é": "a\u202eb\U000e0041\ufe0f"}).decode() == (
        '{\n  "é": "a\\u202eb\\udb40\\udc41\\ufe0f"\n}\n'
    )


def test_ascii_keys_sort_as_icu_sorts_them():
    pytest.importorskip("icu")
    characters = [chr(code) for code in range(128) if not chr(code).isdigit()]
    keys = (*characters, *(f"a{c}" for c in characters), *(f"A{c}9" for c in characters), "")
    assert collated(keys) == sorted(keys, key=_icu_key())


def test_index_keys_come_first():
    keys = ["0", "9", "10", "4294967294", "", "_x", "01", "4294967295", "a"]
    assert collated(tuple(reversed(keys))) == keys


@given(strategies.values, st.text('"\\:[]{}a', max_size=6))
def test_punctuation_inside_strings_hides_no_repeated_key(value, key):
    member = f"{json.dumps(key)}: {json.dumps([value, key])}"
    assert parse_json(f"{{{member}}}", "", "")[key][1] == key
    with pytest.raises(InvalidInputError, match="repeats a key"):
        parse_json(f"[{{{member}, {member}}}]", "", "")
