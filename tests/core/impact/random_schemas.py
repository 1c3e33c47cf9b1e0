"""Random schemas, changes to them and values for them. Nothing here uses the code under test."""

import copy
import itertools
import json

import jsonschema

NAMES = ["a", "b", "c", "title", "description"]
STRINGS = ["", "a", "b", "ab", "abc", "A", "AB-1", "a1", "12", "7", "x y", "aaaaa", "\u0663", "é"]
NUMBERS = [-3, -1, 0, 1, 2, 3, 4, 5, 6, 10, 0.5, 1.5, 2.5, -0.5, 2.0]
SCALARS = [*STRINGS[:6], *NUMBERS[1:7], 0.5, True, False, None]
PATTERNS = [
    "^a",
    "a",
    "^[a-z]+$",
    "^[a-z]*$",
    "^[a-z0-9]+$",
    r"^\w+$",
    r"^\d+$",
    "^[0-9]+$",
    ".*",
    "^.{1,2}$",
    "^(a|ab)c?$",
    "^(?!a).+$",
    r"^[A-Z]+-\d$",
    r"(a)\1",
    r"\ba",
]
TYPES = ["string", "integer", "number", "boolean", "null", "array", "object"]
DRAFTS = [
    "http://json-schema.org/draft-04/schema#",
    "http://json-schema.org/draft-07/schema#",
    "https://json-schema.org/draft/2019-09/schema",
    "https://json-schema.org/draft/2020-12/schema",
]
DEFINITIONS = ["One", "Two"]
KEYWORDS_BY_TYPE = {
    "string": ["minLength", "maxLength", "pattern", "pattern", "format"],
    "integer": ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
    "array": [
        "minItems",
        "maxItems",
        "uniqueItems",
        "items",
        "prefixItems",
        "contains",
        "unevaluatedItems",
    ],
    "object": [
        "required",
        "required",
        "additionalProperties",
        "additionalProperties",
        "minProperties",
        "maxProperties",
        "dependentRequired",
        "dependencies",
        "patternProperties",
        "propertyNames",
        "unevaluatedProperties",
    ],
}
KEYWORDS_BY_TYPE["number"] = KEYWORDS_BY_TYPE["integer"]
GENERAL = ["type", "enum", "const", "anyOf", "oneOf", "allOf", "not", "if", "description", "title"]


class Generator:
    def __init__(self, random):
        self.random = random

    def some(self, choices, most=3, least=1):
        return self.random.sample(choices, self.random.randint(least, min(most, len(choices))))

    def root(self):
        schema = self.typed("object", 0)
        # A definition is always an object, so that no `$ref` leads straight back to itself.
        schema["$defs"] = {name: self.typed("object", 1, plain=True) for name in DEFINITIONS}
        if self.random.random() < 0.15:
            schema["$schema"] = self.random.choice(DRAFTS)
        return schema

    def schema(self, depth):
        chance = self.random.random()
        if chance < 0.04:
            return self.random.choice([True, False, {}])
        if chance < 0.14:
            return {"$ref": f"#/$defs/{self.random.choice(DEFINITIONS)}"}
        if chance < 0.24:
            return {"enum": self.some(SCALARS, 4)}
        if chance < 0.38 and depth < 3:
            keyword = self.random.choice(["anyOf", "anyOf", "oneOf", "allOf"])
            return {keyword: self.rule(keyword, depth)}
        return self.typed(self.random.choice(TYPES if depth < 3 else TYPES[:5]), depth)

    def typed(self, kind, depth, plain=False):
        schema = {"type": kind}
        if kind == "object" and self.random.random() < 0.9:
            schema["properties"] = self.rule("properties", depth)
        if kind == "array" and self.random.random() < 0.7:
            schema["items"] = self.rule("items", depth)
        for _ in range(self.random.choice([0, 0, 1, 1, 2])):
            self.add_rule(schema, depth, plain)
        return schema

    def add_rule(self, schema, depth, plain=False):
        keywords = KEYWORDS_BY_TYPE.get(str(schema.get("type")), [])
        if not plain and (not keywords or self.random.random() < 0.2):
            keywords = GENERAL
        keyword = self.random.choice(keywords)
        schema[keyword] = self.rule(keyword, depth)
        if keyword == "if":
            schema[self.random.choice(["then", "else"])] = self.rule("if", depth)

    def rule(self, keyword, depth):
        choice = self.random.choice
        if keyword == "properties":
            return {name: self.schema(depth + 1) for name in self.some(NAMES)}
        if keyword in ("anyOf", "oneOf", "allOf", "prefixItems"):
            return [self.branch(depth + 1) for _ in range(choice([1, 2, 2, 3]))]
        if keyword in ("not", "if"):
            return self.branch(depth + 2)
        if keyword in ("items", "contains"):
            return self.schema(depth + 1)
        if keyword.startswith(("additional", "unevaluated")):
            return choice([False, False, True, self.schema(depth + 2)])
        if keyword.lower().endswith(("minimum", "maximum")):
            return choice(NUMBERS)
        if keyword.startswith(("min", "max")):
            return choice([0, 1, 2, 3])
        return {
            "type": lambda: choice([choice(TYPES), self.some(TYPES)]),
            "enum": lambda: self.some([*SCALARS, [], [1], {"a": 1}], 4),
            "const": lambda: choice(SCALARS),
            "required": lambda: self.some(NAMES, 2),
            "pattern": lambda: choice(PATTERNS),
            "multipleOf": lambda: choice([1, 2, 3, 4, 0.5]),
            "uniqueItems": lambda: choice([True, False]),
            "dependentRequired": lambda: {choice(NAMES): self.some(NAMES, 1)},
            "dependencies": lambda: {choice(NAMES): self.some(NAMES, 1)},
            "patternProperties": lambda: {choice(["^a", "^z"]): self.schema(depth + 2)},
            "propertyNames": lambda: choice([{"type": "string"}, {"maxLength": 1}]),
        }.get(keyword, lambda: choice(["date", "email"]))()

    def branch(self, depth):
        chance = self.random.random()
        if chance < 0.15:
            return {"required": self.some(NAMES, 1)}
        if chance < 0.35:
            tag = {"a": {"const": self.random.choice(STRINGS[:4])}}
            others = {name: self.schema(depth + 2) for name in self.some(NAMES[1:], 1)}
            return {"type": "object", "properties": tag | others, "required": ["a"]}
        return self.schema(depth)

    def changed(self, root):
        root = copy.deepcopy(root)
        for _ in range(self.random.choice([1, 1, 1, 2, 3])):
            self.change(root, self.random.choice(_reachable(root)))
        return root

    def change(self, root, schema):
        chance, choice = self.random.random(), self.random.choice
        keys = [key for key in schema if key not in ("$defs", "$schema", "$ref", "then", "else")]
        is_top = schema is root or any(schema is each for each in root["$defs"].values())
        if schema is root and chance > 0.3:
            keys = [key for key in keys if key != "type"]
        if chance < 0.03:
            root["$schema"] = choice(DRAFTS)
        elif "$ref" in schema and chance < 0.6:
            schema.update(copy.deepcopy(root["$defs"][schema.pop("$ref").rpartition("/")[2]]))
        elif chance < 0.12 and not is_top:
            inner, keyword = dict(schema), choice(["anyOf", "oneOf", "allOf"])
            schema.clear()
            schema[keyword] = [inner, *choice([[], [{"type": "null"}], [self.branch(2)]])]
        elif chance < 0.3 or not keys:
            self.add_rule(schema, 1)
        elif chance < 0.5:
            del schema[choice(keys)]
        else:
            key = choice(keys)
            held, fresh = schema[key], self.rule(key, 1)
            if key == "properties" and held and chance < 0.6:
                del held[choice(list(held))]
            elif key == "properties":
                schema[key] = fresh | held
            elif isinstance(held, list) and isinstance(fresh, list) and chance < 0.85:
                more = held + [each for each in fresh if each not in held]
                schema[key] = choice([more, more, held[1:] or held, held[::-1]])
            else:
                schema[key] = fresh

    def value(self, root, schemas, depth=0):
        """A value that has a fair chance of fitting all the schemas."""
        choice = self.random.choice
        parts = choice(list(itertools.islice(_alternatives(root, schemas), 30)) or [[]])
        for part in parts:
            if "const" in part or part.get("enum"):
                return part["const"] if "const" in part else choice(part["enum"])
        kind = next((part["type"] for part in parts if "type" in part), TYPES)
        kind = "object" if depth == 0 else choice(kind) if isinstance(kind, list) else kind
        if depth > 4:
            return choice([*SCALARS, [], {}])
        if kind == "array":
            count = choice([0, 1, 1, 2, 2, 3, 4])
            return [self.value(root, _item(parts, n), depth + 1) for n in range(count)]
        if kind == "object":
            required = [name for part in parts for name in part.get("required", ())]
            offered = _offered_names(parts, depth == 0)
            names = required + [name for name in offered if self.random.random() < 0.55]
            return {name: self.value(root, _member(parts, name), depth + 1) for name in names}
        pools = {"string": STRINGS, "integer": NUMBERS[:10], "number": NUMBERS[:-1]}
        return choice(pools.get(kind, [True, False] if kind == "boolean" else [None]))


def validator(schema):
    """With the flag, Python reads these patterns as ECMA-262 does."""
    schema = json.loads(json.dumps(schema).replace('"pattern": "', '"pattern": "(?a)'))
    return jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)(schema)


def sends_only_declared_members(root, value):
    """Whether the value fits an alternative without members that this alternative leaves out."""
    check = validator(root)
    root = check.schema

    def conforms(schemas, value, is_root=False):
        for parts in _alternatives(root, schemas):
            if not all(check.evolve(schema=part).is_valid(value) for part in parts):
                continue
            if isinstance(value, dict):
                names = {*_offered_names(parts, is_root)}
                names.update(name for part in parts for name in part.get("required", ()))
                if value.keys() <= names and all(
                    conforms(_member(parts, name), each) for name, each in value.items()
                ):
                    return True
            elif not isinstance(value, list) or all(
                conforms(_item(parts, index), each) for index, each in enumerate(value)
            ):
                return True
        return False

    return conforms([root], value, is_root=True)


def _offered_names(parts, is_root):
    declared = [name for part in parts for name in part.get("properties", ())]
    extra = [part["additionalProperties"] for part in parts if "additionalProperties" in part]
    is_map = any(isinstance(each, dict) and each.keys() & {"type", "enum"} for each in extra)
    return [*NAMES, "z"] if is_map or not (declared or (is_root and not extra)) else declared


def _alternatives(root, schemas, depth=0):
    if depth > 12:
        raise RecursionError
    options = []
    for schema in schemas:
        if isinstance(schema, bool):
            options.append([[]] if schema else [])
            continue
        if "$ref" in schema:
            target = root["$defs"][schema["$ref"].rpartition("/")[2]]
            options.append(list(_alternatives(root, [target], depth + 1)))
            if root.get("$schema") in DRAFTS[:2]:
                continue
        options.append([[schema]])
        options.append(list(_alternatives(root, schema.get("allOf", []), depth + 1)))
        for branches in filter(None, (schema.get("anyOf"), schema.get("oneOf"))):
            options.append([way for b in branches for way in _alternatives(root, [b], depth + 1)])
    return ([part for way in ways for part in way] for ways in itertools.product(*options))


def _member(parts, name):
    return [
        part.get("properties", {}).get(
            name, "patternProperties" in part or part.get("additionalProperties", True)
        )
        for part in parts
    ]


def _item(parts, index):
    return [[*part.get("prefixItems", ())[index:], part.get("items", True)][0] for part in parts]


def _reachable(root):
    found = list(_schemas(root))
    for schema in found:
        target = root["$defs"].get(schema.get("$ref", "").rpartition("/")[2])
        if not any(each is target for each in found):
            found += _schemas(target)
    return found


def _schemas(schema):
    if isinstance(schema, dict):
        yield schema
        for key, held in schema.items():
            if key in ("properties", "patternProperties"):
                children = held.values()
            elif key in ("anyOf", "oneOf", "allOf", "prefixItems"):
                children = held
            else:
                single = ("items", "contains", "not", "if", "then", "else", "additionalProperties")
                children = [held] if key in single else []
            for child in children:
                yield from _schemas(child)
