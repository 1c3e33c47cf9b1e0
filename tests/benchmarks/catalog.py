"""Distinct made-up tools of the size and build of real ones, which average 1,190 bytes."""

import random

WORDS = [
    "the",
    "a",
    "of",
    "to",
    "in",
    "for",
    "and",
    "with",
    "returns",
    "order",
    "invoice",
    "customer",
    "file",
    "path",
    "page",
    "network",
    "request",
    "list",
    "entries",
    "directory",
    "when",
    "only",
    "must",
    "each",
    "given",
    "optional",
    "default",
    "maximum",
    "number",
    "results",
    "search",
    "pattern",
    "within",
    "allowed",
    "selected",
    "current",
    "status",
    "update",
    "create",
    "read",
    "content",
    "use",
    "this",
]


def make_tools(count, seed=0):
    rng = random.Random(seed)

    def prose(words):
        return " ".join(rng.choices(WORDS, k=words)).capitalize() + "."

    def name():
        return "_".join(rng.sample(WORDS, 2))

    def parameter():
        shape = rng.choice(
            [
                {"type": "string"},
                {"type": "string"},
                {"type": "integer", "minimum": 1, "default": rng.randrange(100)},
                {"type": "boolean", "default": False},
                {"type": "string", "enum": rng.sample(WORDS, 3)},
                {"type": "array", "items": {"type": "string"}},
            ]
        )
        return {**shape, "description": prose(rng.randint(6, 22))}

    def tool(index):
        properties = {name(): parameter() for _ in range(rng.randint(1, 7))}
        return {
            "name": f"{name()}_{seed}_{index}",
            "description": prose(rng.randint(20, 90)),
            "inputSchema": {
                "type": "object",
                "properties": properties,
                "required": list(properties)[:2],
                "additionalProperties": False,
                "$schema": "http://json-schema.org/draft-07/schema#",
            },
            "annotations": {"readOnlyHint": rng.random() < 0.5, "openWorldHint": False},
        }

    return [tool(index) for index in range(count)]
