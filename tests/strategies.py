"""Hypothesis strategies for JSON, for tools, and for one change to either."""

import copy

from hypothesis import strategies as st

KEYWORDS = [
    "type",
    "title",
    "description",
    "$schema",
    "required",
    "properties",
    "items",
    "anyOf",
    "$defs",
    "default",
    "enum",
    "name",
    "inputSchema",
    "outputSchema",
    "annotations",
    "parameters",
    "function",
    "tools",
    "additionalProperties",
]

keys = st.sampled_from(KEYWORDS) | st.text(max_size=3)
scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**70), 2**70),
    st.floats(allow_nan=False, allow_infinity=False),
    keys,
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)
schemas = st.recursive(
    st.dictionaries(keys, scalars, max_size=3),
    lambda inner: st.fixed_dictionaries(
        {"properties": st.dictionaries(keys, inner, max_size=3)},
        optional={
            "required": st.lists(keys, max_size=3),
            "description": keys,
            "title": keys,
            "items": inner,
            "anyOf": st.lists(inner, max_size=2),
            "default": values,
        },
    ),
    max_leaves=4,
)
tools = st.fixed_dictionaries(
    {"name": st.text(min_size=1, max_size=4), "inputSchema": schemas},
    optional={"description": keys, "outputSchema": schemas, "annotations": values, "x": values},
)
tool_lists = st.lists(tools, min_size=1, max_size=3, unique_by=lambda each: each["name"])


def places(value):
    """Every container in `value`, with each of its keys or indexes."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@st.composite
def changed(draw, original, replacements=values, names=keys):
    """A copy in which one member was replaced, removed, renamed or given a neighbour."""
    value = copy.deepcopy(original)
    spots = list(places(value))
    holder, key = spots[draw(st.integers(0, len(spots) - 1))]
    how = draw(st.sampled_from(["replace", "remove", "move", "add"]))
    member = holder.pop(key) if how in ("remove", "move") else draw(replacements)
    if how == "replace":
        holder[key] = member
    elif how != "remove" and isinstance(holder, dict):
        holder[draw(names)] = member
    elif how != "remove":
        holder.append(member)
    return value
