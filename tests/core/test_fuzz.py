"""Whatever is fed in, an error is coded and quotes nothing."""

import json

import yaml
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from pytest_tool_surface import SurfaceError, schemas
from pytest_tool_surface.core.formats.fast_validator import compile_validator
from pytest_tool_surface.core.formats.lock_reader import read_lock_file
from pytest_tool_surface.engine.api import inspect_json, verify_json
from pytest_tool_surface.sources.saved.reader import observe_values
from tests import strategies
from tests.builders import DATA, drift, read_plan, tool, v1_manifest, v2_manifest
from tests.core.formats.test_plan import PLAN

MARKER = "MARKER"  # In capitals, so never a valid id, which may be shown.
marked = st.sampled_from([MARKER, [MARKER], {MARKER: MARKER}]) | strategies.values
names = st.just(MARKER) | strategies.keys
TOOLS = {"a": [tool(MARKER, MARKER), tool()], "b": [tool()]}
MANIFESTS = [v1_manifest(TOOLS), v2_manifest(TOOLS, rules={"subsetOf": "a", "deny": ["x"]})]
PLAN_VALUE = json.loads(json.dumps(yaml.safe_load(PLAN.replace("2024", "old")), default=str))
SHAPES = [json.loads(path.read_bytes()) for path in sorted(DATA.glob("shapes/*.json"))]


def changes(originals):
    return st.sampled_from(originals).flatmap(lambda each: strategies.changed(each, marked, names))


@st.composite
def spliced(draw, data):
    start = draw(st.integers(0, len(data)))
    inserted = st.sampled_from([MARKER.encode(), *(bytes([c]) for c in b"\"'[]{}:,&*!|>-?\\\n\t")])
    pieces = draw(st.lists(inserted | st.binary(max_size=2), max_size=3))
    return data[:start] + b"".join(pieces) + data[start + draw(st.integers(0, 9)) :]


def output(work, *arguments):
    try:
        return repr(work(*arguments))
    except SurfaceError as error:
        assert error.code and error.message
        return error.message


@given(changes(MANIFESTS).map(json.dumps) | spliced(json.dumps(MANIFESTS[0]).encode()))
def test_manifests(data):
    for work in (inspect_json, verify_json, lambda data: read_lock_file(data).invalid):
        assert MARKER not in output(work, data)


@given(changes([PLAN_VALUE]).map(yaml.safe_dump).map(str.encode) | spliced(PLAN.encode()))
def test_plans(data):
    assert MARKER not in output(read_plan, data, "p.yaml")


@given(st.lists(changes(SHAPES), min_size=1, max_size=2))
def test_tool_shapes(values):
    def check():
        tools = observe_values(values).tools
        return drift(tools, tools)

    assert MARKER not in output(check)


def agree(schema):
    accepts, validator = compile_validator(schema), Draft202012Validator(schema)
    return lambda value: validator.is_valid(value) or not accepts(value)


MANIFEST = schemas.load("manifest")
AGREEMENTS = [
    agree({**each, "$defs": MANIFEST["$defs"]}) for each in MANIFEST["$defs"].values()
] + [agree(schemas.load("plan"))]


@given(changes([*MANIFESTS, PLAN_VALUE]))
def test_the_quick_yes_is_never_more_lenient_than_jsonschema(value):
    entries = [value.get(key) for key in ("approvedSurfaces", "observations")]
    parts = [value, value.get("policy"), *(e[0] for e in entries if isinstance(e, list) and e)]
    assert all(check(part) for check in AGREEMENTS for part in parts)


def test_the_shipped_schemas_are_schemas():
    for name in ("manifest", "plan", "report"):
        Draft202012Validator.check_schema(schemas.load(name))
    assert compile_validator(schemas.load("plan"))(PLAN_VALUE)
    assert not compile_validator({"multipleOf": 2})(4)
