"""The fast validator against jsonschema, and how a problem is worded."""

import pytest
from jsonschema import Draft202012Validator

from pytest_tool_surface import schemas
from pytest_tool_surface.core.formats import validation
from pytest_tool_surface.core.formats.fast_validator import compile_validator
from pytest_tool_surface.core.formats.validation import Problem, problems, suggest

VALUES = [
    *(None, True, False, 0, 1, 2, 3, 0.5, 1.5, 2.5, "", "a", "ab", "abc", "ba"),
    *([], [1], [1, "a"], [1, 2, 3], {}, {"a": 1}, {"a": "a"}, {"b": 1}, {"a": 1, "b": "a"}),
    {"a": 1, "b": 2, "c": 3},
]
NUMBER = {"type": "number"}


@pytest.mark.parametrize(
    "schema",
    [
        {"title": "anything"},
        *(
            {"type": kind}
            for kind in ["object", "array", "string", "integer", "number", "boolean", "null"]
        ),
        {"type": ["string", "null"]},
        {"const": 1},
        {"enum": ["a", True, None]},
        {"pattern": "^a"},
        {"type": "string", "pattern": "b"},
        {"type": ["string", "null"], "pattern": "b"},
        {"minimum": 1, "maximum": 2},
        {"type": "integer", "minimum": 1, "maximum": 2},
        {"type": "number", "minimum": 1, "maximum": 2},
        *({f"min{size}": 1, f"max{size}": 2} for size in ("Items", "Length", "Properties")),
        {"items": NUMBER},
        {"propertyNames": {"const": "a"}},
        {"anyOf": [NUMBER, {"const": "a"}]},
        {"$ref": "#/$defs/n", "$defs": {"n": NUMBER}},
        {"required": ["a"]},
        {"type": "object", "properties": {"a": NUMBER}},
        {"type": "array", "required": ["a"]},
        {"properties": {"a": True}, "additionalProperties": False},
        {"additionalProperties": NUMBER, "maxProperties": 2},
    ],
)
def test_the_acceptor_agrees_with_jsonschema_on_the_keywords_that_it_knows(schema):
    accepts, validator = compile_validator(schema), Draft202012Validator(schema)
    assert list(filter(accepts, VALUES)) == list(filter(validator.is_valid, VALUES))


@pytest.mark.parametrize(
    "schema", [{"$ref": "other.json"}, {"minContains": 0}, {"maxContains": 9}, {"allItems": 1}]
)
def test_the_acceptor_leaves_any_other_keyword_to_jsonschema(schema):
    assert not any(map(compile_validator(schema), VALUES))


@pytest.fixture
def found(monkeypatch):
    def find(schema, value):
        monkeypatch.setattr(schemas, "load", lambda _: schema)
        monkeypatch.setattr(validation, "_fast_validator", lambda *_: compile_validator(schema))
        return list(problems(value, "ours"))

    return find


EITHER = {"anyOf": [{"type": "string", "minLength": 2}, {"type": "array", "items": NUMBER}]}


@pytest.mark.parametrize(
    ("schema", "value", "location", "message"),
    [
        (EITHER, "a", (), "the top level must have at least 2 characters"),
        (EITHER, [1, "a"], (1,), "[1] must be a number"),
        (EITHER, 1, (), "the top level is not of a form that the schema allows"),
        ({"type": ["string", "null"]}, 1, (), "the top level must be text or null"),
        ({"required": ["a", "b"]}, {"a": 1}, ("b",), "the top level needs the key 'b'"),
        ({"enum": ["a", "b"]}, 7, (), "the top level is unknown; use one of: a, b"),
        (
            {"properties": {"a": {"additionalProperties": NUMBER}}},
            {"a": {"MARKER": ""}},
            ("a", "MARKER"),
            "a.* must be a number",
        ),
        (
            {"propertyNames": {"maxLength": 1}},
            {"MARKER": 1},
            ("MARKER",),
            "each key of the top level must have at most 1 characters",
        ),
    ],
)
def test_a_problem_is_located_by_the_input_and_worded_from_the_schema(
    schema, value, location, message, found
):
    assert found(schema, value) == [Problem(location, message)]


def test_a_suggestion_ignores_case_and_never_quotes_what_was_typed():
    known = ["readOnly", "deny"]
    assert suggest("READ_ONLY", known) == "did you mean 'readOnly'?"
    assert suggest("MARKER", known) == suggest(7, known) == "use one of: readOnly, deny"
