import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tool_surface import InvalidInputError
from pytest_tool_surface.core.formats import jsontext
from pytest_tool_surface.core.formats.jsontext import parse_json, parse_json_sequence


def refusal(data, parse=parse_json):
    with pytest.raises(InvalidInputError) as caught:
        parse(data, "BAD", "the file")
    assert caught.value.code == "BAD" and caught.value.message.startswith("the file ")
    return caught.value.message


def test_a_sequence_may_be_lines_or_files_joined_together():
    data = '\ufeff{"a": 1}\r\n\r\n\ufeff[\n  2\n]{"a": 3} 4\n'.encode()
    assert list(parse_json_sequence(data, "", "")) == [{"a": 1}, [2], {"a": 3}, 4]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "it is empty"),
        (b'{}\n{"a": 1, "a": 2}\n{}', "repeats a key on line 2;"),
        (b'{}\n{"a": ', "line 2, column 7"),
        (b"{}\n\xff", "not valid Unicode at byte 3;"),
    ],
)
def test_one_bad_value_fails_the_whole_sequence(data, cause):
    assert cause in refusal(data, lambda *arguments: list(parse_json_sequence(*arguments)))


def test_a_repeated_key_is_placed_in_its_own_object():
    text = '\n{"a": {"a": 1, "b": "}"},\n"b": "a",\n"c": {"c": {}},\n"c": 2,\n"d": 3\n}'
    assert "on line 5;" in refusal(text)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("[1, /* one */ 2]", "remove the comment"),
        ("# tools\n[]", "remove the comment"),
        ('{"a": 1,\r\n\t}', "remove the trailing comma"),
        ("[[1,]x", "remove the trailing comma"),
        ("[1, x]", "expecting value"),
        ("[}", "expecting value"),
        ('["a', "unterminated string"),
        ('["\t"]', "invalid control character"),
    ],
)
def test_a_hint_fits_the_mistake(text, hint):
    assert refusal(text).endswith(f": {hint}")


def test_bytes_that_are_not_text_are_placed():
    assert "not valid Unicode at byte 1;" in refusal(b"[\xff]")


def test_text_may_hold_an_unpaired_surrogate():
    assert parse_json('{"a": "\ud800"}', "", "") == {"a": "\ud800"}


def test_escapes_do_not_confuse_the_depth():
    value = ["\\", '"', "\n\\", '\\"' + "[" * 200]
    assert parse_json(json.dumps(value), "", "") == value
    assert "nested" in refusal("[" * 128 + json.dumps(value) + "]" * 128)


NUMBERS = st.from_regex(
    r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,20})?([eE][-+]?[0-9]{1,3})?", fullmatch=True
)
TEXTS = st.recursive(
    NUMBERS | st.sampled_from(["NaN", "true", '"a"', '"\\ud800"', '"\\ud83d\\ude00"', '"\t"', ""]),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{','.join(items)}]")
        | st.lists(st.tuples(st.sampled_from(["a", "b", "\\u0061"]), inner), max_size=3).map(
            lambda pairs: "{" + ",".join(f'"{key}":{value}' for key, value in pairs) + "}"
        )
    ),
    max_leaves=5,
)


@given(TEXTS)
def test_the_two_readers_agree(text):
    """Only the standard library's reads UTF-16."""

    def outcome(data):
        try:
            return repr(parse_json(data, "", ""))
        except InvalidInputError as error:
            return error.message

    assert outcome(text.encode()) == outcome(text.encode("utf-16"))


def test_objects_are_limited_in_each_value_of_a_sequence(monkeypatch):
    monkeypatch.setattr(jsontext, "MAX_OBJECTS", 2)
    assert len(list(parse_json_sequence("[{}, {}]\n" * 3, "", ""))) == 3
    with pytest.raises(InvalidInputError, match="more than 2 objects"):
        parse_json("[{}, {}, {}]", "", "")


def test_punctuation_in_a_string_does_not_count_as_values(monkeypatch):
    monkeypatch.setattr(jsontext, "MAX_VALUES", 3)
    assert parse_json('["\\",,,[[[", 2, 3]', "", "") == ['",,,[[[', 2, 3]
    with pytest.raises(InvalidInputError, match="more than 3 values"):
        parse_json("[1, 2, 3, 4]", "", "")
