"""JSON Schema's keywords: what each holds, which drafts have it, and how Gemini spells it."""

from collections.abc import Iterator
from typing import Any

DEFINITIONS = ("$defs", "definitions", "defs")
SCHEMA_MAPS = {"properties", "patternProperties", "dependentSchemas", "dependencies"}
SCHEMA_LISTS = {"allOf", "anyOf", "oneOf", "prefixItems"}
SCHEMA_VALUES = {
    *("items", "additionalItems", "unevaluatedItems", "contains", "not", "if", "then", "else"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
}
NUMBERS = {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
    *("minContains", "maxContains"),
}
# Keywords that decide which values are valid.
RULES = {
    *SCHEMA_MAPS,
    *SCHEMA_LISTS,
    *SCHEMA_VALUES,
    *NUMBERS,
    *("type", "enum", "const", "pattern", "format", "required", "dependentRequired"),
    *("uniqueItems", "$ref"),
}
# Keywords that only inform the model.
PROSE = {
    *("description", "default", "examples", "example", "deprecated", "$comment"),
    *("readOnly", "writeOnly", "contentMediaType", "contentEncoding"),
    *("markdownDescription", "enumDescriptions", "enumNames"),
}
# Keywords that neither restrict a value nor say anything that the other keywords do not.
LABELS = {"$schema", "$id", "$anchor", "discriminator", "propertyOrdering"}

# Drafts are numbered 4, 6, 7, 2019 and 2020. MCP and jsonschema assume the last.
LATEST = 2020
DRAFTS = {
    "json-schema.org/draft-04/schema": 4,
    "json-schema.org/draft-06/schema": 6,
    "json-schema.org/draft-07/schema": 7,
    "json-schema.org/draft/2019-09/schema": 2019,
    "json-schema.org/draft/2020-12/schema": 2020,
}
_FIRST_AND_LAST_DRAFT = {
    **dict.fromkeys(("const", "contains", "propertyNames"), (6, LATEST)),
    **dict.fromkeys(("if", "then", "else"), (7, LATEST)),
    **dict.fromkeys(("dependentRequired", "dependentSchemas"), (2019, LATEST)),
    **dict.fromkeys(("unevaluatedItems", "unevaluatedProperties"), (2019, LATEST)),
    **dict.fromkeys(("minContains", "maxContains"), (2019, LATEST)),
    "prefixItems": (2020, LATEST),
    "additionalItems": (4, 2019),
    "dependencies": (4, 7),
}
RULES_BY_DRAFT = {
    draft: RULES
    - {key for key, (first, last) in _FIRST_AND_LAST_DRAFT.items() if not first <= draft <= last}
    for draft in DRAFTS.values()
}

GEMINI_SPELLINGS = {
    "any_of": "anyOf",
    "one_of": "oneOf",
    "all_of": "allOf",
    "additional_properties": "additionalProperties",
    "prefix_items": "prefixItems",
    "unique_items": "uniqueItems",
    "min_items": "minItems",
    "max_items": "maxItems",
    "min_length": "minLength",
    "max_length": "maxLength",
    "min_properties": "minProperties",
    "max_properties": "maxProperties",
    "property_ordering": "propertyOrdering",
    "ref": "$ref",
}


def draft_of(schema: Any) -> int | None:
    """The draft that a schema declares, or None if we do not know its `$schema`."""
    uri = schema.get("$schema") if isinstance(schema, dict) else None
    if uri is None:
        return LATEST
    scheme, _, address = str(uri).partition("://")
    return DRAFTS.get(address.removesuffix("#")) if scheme in ("http", "https") else None


def respell(schema: dict[str, Any]) -> dict[str, Any]:
    """One schema's keywords in JSON Schema's spelling, without the nulls that SDKs dump."""
    respelled = {}
    for key, value in schema.items():
        if value is not None or key in ("const", "default"):
            keyword = GEMINI_SPELLINGS.get(key, key)
            respelled[keyword if schema.get(keyword) is None else key] = value
    if isinstance(respelled.get("type"), str):
        respelled["type"] = respelled["type"].lower()
    return respelled


def subschemas(schema: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The schema and every schema written inside it. References are not followed."""
    pending: list[Any] = [schema]
    for subschema in pending:
        if not isinstance(subschema, dict):
            continue
        yield subschema
        for key, value in subschema.items():
            if isinstance(value, dict | list):
                keyword = GEMINI_SPELLINGS.get(key, key)
                if keyword in SCHEMA_MAPS or keyword in DEFINITIONS:
                    pending += value.values() if isinstance(value, dict) else ()
                elif keyword in SCHEMA_LISTS or keyword in SCHEMA_VALUES:
                    pending += value if isinstance(value, list) else [value]
