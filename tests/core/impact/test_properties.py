"""Random changes to random schemas, with jsonschema as the judge.

For a longer run: python -m tests.core.impact.test_properties 100000
"""

import copy
import json
import sys
from collections import Counter
from random import Random

import jsonschema
import pytest

from pytest_tool_surface.core.compare.hosts import HOSTS, find_flaws
from pytest_tool_surface.core.impact import assess, find_renames
from pytest_tool_surface.core.impact.keywords import GEMINI_SPELLINGS, RULES
from tests.core.impact.random_schemas import Generator, sends_only_declared_members, validator

CALLS_PER_CASE = 20


def is_usable(schema):
    """Whether jsonschema can run it. Draft 4 has no boolean schemas, for example."""
    try:
        if schema.get("$schema", "").endswith("04/schema#"):
            flat = {**schema, "definitions": schema["$defs"]}
            jsonschema.Draft4Validator.check_schema(flat)
    except jsonschema.SchemaError:
        return False
    return True


def assert_every_value_fits(generator, source, target, counts):
    before, after = validator(source), validator(target)
    for _ in range(CALLS_PER_CASE):
        value = generator.value(source, [source])
        if isinstance(value, dict) and before.is_valid(value):
            counts["valid values"] += 1
            assert after.is_valid(value) or not sends_only_declared_members(source, value), value


def check_case(seed, counts):
    generator = Generator(Random(seed))
    while True:
        old = generator.root()
        new = generator.changed(old)
        if json.dumps(old) != json.dumps(new) and is_usable(old) and is_usable(new):
            break
    untouched = copy.deepcopy((old, new))
    result = assess({"name": "t", "inputSchema": old}, {"name": "t", "inputSchema": new})
    counts[result.worst] += 1
    try:
        assert result.reasons
        if result.example is not None:
            counts["examples"] += 1
            assert result.worst == "breaking"
            assert validator(old).is_valid(result.example), result.example
            assert not validator(new).is_valid(result.example), result.example
        elif result.worst in ("wording", "compatible", "cosmetic"):
            assert_every_value_fits(generator, old, new, counts)
        if result.worst == "cosmetic":
            assert_every_value_fits(generator, new, old, counts)
        assert (old, new) == untouched
    except RecursionError:  # The change made a `$ref` lead back to itself, which no one can run.
        counts["circular"] += 1
    except AssertionError as error:
        details = f"seed {seed}: {error}\n{json.dumps(old)}\n{json.dumps(new)}\n{result}"
        raise AssertionError(details) from None


@pytest.mark.parametrize("cases", [100, pytest.param(1000, marks=pytest.mark.heavy)])
def test_no_safe_change_rejects_a_valid_call_and_no_example_is_false(cases):
    counts = Counter()
    for seed in range(cases):
        check_case(seed, counts)
    # The cases must be varied enough to mean something.
    for key in ("breaking", "compatible", "cosmetic", "examples"):
        assert counts[key] > 0.08 * cases
    assert counts["valid values"] > 3 * cases
    assert counts["circular"] < 0.02 * cases


@pytest.mark.parametrize("cases", [60, pytest.param(600, marks=pytest.mark.heavy)])
def test_a_malformed_definition_is_assessed_like_any_other(cases):
    keywords = sorted({*RULES, *GEMINI_SPELLINGS, "$defs", "$id", "$schema", "nullable", "title"})
    fields = ["inputSchema", "outputSchema", "annotations", "_meta", "execution", "description"]
    scalars = [
        None,
        True,
        False,
        -1,
        0,
        2,
        0.1,
        1e308,
        10**400,
        "",
        "#",
        "#/a",
        "(",
        "\ud800",
        "array",
    ]

    def junk(random, depth):
        chance = random.random()
        if depth > 3 or (depth and chance < 0.4):
            return random.choice(scalars)
        if chance < (0.55 if depth else 0.05):
            return [junk(random, depth + 1) for _ in range(random.randrange(3))]
        return {
            key: junk(random, depth + 1) for key in random.sample(keywords, random.randrange(5))
        }

    for seed in range(cases):
        random = Random(seed)
        old, new = ({"name": "t", **{each: junk(random, 0) for each in fields}} for _ in "ab")
        for tool in (old, new):
            if seed % 2:
                tool["inputSchema"] = {"properties": {"a": tool["inputSchema"]}}
        result = assess(old, new)
        assert result.reasons
        assert isinstance(result.example, dict | None)
        assert find_renames([old], [new]) in ([], [(old, new)])
        assert all(flaw.tool_name == "t" for flaw in find_flaws([[new]], None, HOSTS))


if __name__ == "__main__":
    totals = Counter()
    for number in range(int(sys.argv[1])):
        check_case(number, totals)
    print(dict(totals))
