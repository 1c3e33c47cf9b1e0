"""YAML as people type it, with errors that give a line and quote nothing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar, cast

import yaml

from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.core.formats.validation import Problem, problems
from pytest_tool_surface.core.limits import MAX_DEPTH
from pytest_tool_surface.core.pointers import Path

MAX_NODES = 500_000

_LOADER: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_TYPED = {_TAG + name for name in ("null", "bool", "int", "float")}
# Dates stay text: whoever reads one accepts more spellings than YAML does.
_TEXT = {_TAG + name for name in ("str", "timestamp", "value", "merge", "python/unicode")}
_SHOWN_PROBLEMS = 5
_TOO_DEEP = f"nested more than {MAX_DEPTH} deep; flatten it"

_Result = TypeVar("_Result")
_Members = dict[str, tuple[yaml.Node, yaml.Node]]


class _RefusedError(Exception):
    def __init__(self, mark: Any, problem: str) -> None:
        super().__init__(f"line {mark.line + 1}: {problem}")


@dataclass(frozen=True, repr=False)
class Document:
    """A YAML file's value, which remembers how and where each part was typed."""

    value: Any
    code: str
    what: str
    _root: yaml.Node | None

    def error(self, location: Path, problem: str) -> InvalidInputError:
        return InvalidInputError(self.code, self._sentence(location, problem))

    def validate(self, schema: str, section: str | None = None) -> None:
        """Hold the value, or one top-level key of it, to the shipped schema of that name."""
        value, prefix = (self.value, ()) if section is None else (self.value[section], (section,))
        found = problems(value, schema, where=section or "")
        self.refuse(Problem((*prefix, *problem.location), problem.message) for problem in found)

    def refuse(self, found: Iterable[Problem]) -> None:
        """Raises `InvalidInputError` with the first few problems, if there are any."""
        shown = islice(found, _SHOWN_PROBLEMS)
        if lines := [self._sentence(problem.location, problem.message) for problem in shown]:
            raise InvalidInputError(self.code, "\n".join(dict.fromkeys(lines)))

    def as_typed(self, location: Path) -> Any:
        """The part at `location` with every scalar as text: an argument `1.10` is not `1.1`."""
        return _construct(self._find(location)[0], typed=False)

    def _sentence(self, location: Path, problem: str) -> str:
        return f"{self.what}, line {self._find(location)[1]}: {problem}"

    def _find(self, location: Path) -> tuple[Any, int]:
        node, line = self._root, 0
        for part in location:
            if isinstance(node, yaml.SequenceNode) and isinstance(part, int):
                start = node = node.value[part]
            elif isinstance(node, yaml.MappingNode) and part in _members(node):
                start, node = _members(node)[str(part)]
            else:
                break
            line = start.start_mark.line
        return node, line + 1


def parse_yaml(data: bytes, code: str, what: str) -> Document:
    """Keys are text and appear once; a file with no value is an empty mapping."""

    def build() -> Document:
        root = yaml.compose(data, _LOADER)
        value = None if root is None else _construct(root, typed=True)
        return Document({} if value is None else value, code, what, root)

    return _parse(data, code, what, build)


def parse_yaml_sequence(data: bytes, code: str, what: str) -> list[Any]:
    """The value of each document that has one, in a file that a program may have written.

    A `!!binary` scalar becomes `{"base64_string": TEXT}`, which is how JSON cassettes hold one.
    """

    def build() -> list[Any]:
        roots = yaml.compose_all(data, _LOADER)
        values = [_construct(root, typed=True, binary=True) for root in roots]
        return [value for value in values if value is not None]

    return _parse(data, code, what, build)


def _parse(data: bytes, code: str, what: str, build: Callable[[], _Result]) -> _Result:
    try:
        _measure(data)
        return build()
    except _RefusedError as error:
        problem = f", {error}"
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark or error.context_mark
        if "depth" in str(error.problem):  # libyaml reads ahead, and meets its own limit first.
            raise InvalidInputError(code, f"{what}, line {mark.line + 1}: {_TOO_DEEP}") from None
        problem = (
            f", line {mark.line + 1}, column {mark.column + 1}: not YAML; use plain spaces, and "
            "put text in single quotes if it has any of * : # \\, or has ${NAME} and is inside "
            "{ } or [ ]"
        )
    except yaml.YAMLError:
        problem = " has a control character or is not valid Unicode; save it as UTF-8"
    raise InvalidInputError(code, what + problem)


def _measure(data: bytes) -> None:
    """Bound depth and size, aliases expanded, before anything recursive sees the text."""
    anchors: dict[str, tuple[int, int]] = {}  # Nodes and height.
    opened: list[tuple[str | None, int]] = []
    heights, nodes = [0], 0
    for event in yaml.parse(data, _LOADER):
        if isinstance(event, yaml.ScalarEvent):
            nodes += 1 + len(event.value) // 100
            if event.anchor:
                anchors[event.anchor] = (1 + len(event.value) // 100, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
            heights.append(0)
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), height = opened.pop(), heights.pop() + 1
            heights[-1] = max(heights[-1], height)
            if anchor:
                anchors[anchor] = (nodes - before, height)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise _RefusedError(event.start_mark, "no anchor for this alias; quote a leading *")
            size, height = anchors[event.anchor]
            nodes, heights[-1] = nodes + size, max(heights[-1], height)
        if len(opened) + heights[-1] > MAX_DEPTH:
            raise _RefusedError(event.start_mark, _TOO_DEEP)
        if nodes > MAX_NODES:
            raise _RefusedError(event.start_mark, f"over {MAX_NODES:,} values; split the file")


def _members(node: yaml.MappingNode) -> _Members:
    if "members" in vars(node):  # Looked up once for each surface of a plan.
        return cast(_Members, vars(node)["members"])
    merged: _Members = {}
    own: _Members = {}
    for key, member in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _RefusedError(key.start_mark, "a key must be text")
        if key.tag == _TAG + "merge":
            for base in member.value if isinstance(member, yaml.SequenceNode) else [member]:
                if not isinstance(base, yaml.MappingNode):
                    raise _RefusedError(key.start_mark, "<< takes a mapping")
                merged = _members(base) | merged
        elif key.value in own:
            first = own[key.value][0].start_mark.line + 1
            raise _RefusedError(key.start_mark, f"repeats the key of line {first}; keep one")
        else:
            own[key.value] = (key, member)
    vars(node)["members"] = merged | own
    return merged | own


def _construct(node: yaml.Node, *, typed: bool, binary: bool = False) -> Any:
    if isinstance(node, yaml.MappingNode):
        return {
            key: _construct(member, typed=typed, binary=binary)
            for key, (_, member) in _members(node).items()
        }
    if isinstance(node, yaml.SequenceNode):
        return [_construct(item, typed=typed, binary=binary) for item in node.value]
    if node.tag in _TEXT or not typed:
        return node.value
    if binary and node.tag == _TAG + "binary":
        return {"base64_string": node.value}
    if node.tag not in _TYPED:
        raise _RefusedError(node.start_mark, "tags are not supported; quote a leading !")
    try:
        value = yaml.constructor.SafeConstructor().construct_object(node)
        if value is None or abs(value) < float("inf"):
            return value
    except (ValueError, LookupError, OverflowError):
        pass
    raise _RefusedError(node.start_mark, "not a usable number or boolean; quote it if it is text")
