"""Compare what two schemas tell the model, place by place, wherever a `$ref` has put the words."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from pytest_tool_surface.core.impact import keywords
from pytest_tool_surface.core.impact.budget import Budget
from pytest_tool_surface.core.impact.model import (
    Reason,
    identical,
    place,
    show,
    strings,
    subject,
    verb,
)
from pytest_tool_surface.core.impact.nodes import Document, Node, value_key, with_branches

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_TOKEN = re.compile("[!-~]{0,100}")  # A name, a URI or a pattern rather than a sentence.
_GENERATED_SUFFIXES = ("", "arguments", "args", "input", "output", "dictoutput")
_UNNAMED_CHILDREN = {
    **dict.fromkeys(("items", "contains", "unevaluatedItems"), "[]"),
    **dict.fromkeys(("additionalProperties", "unevaluatedProperties", "propertyNames"), ".*"),
}
_PARENTS = {"properties", "patternProperties", "prefixItems", *_UNNAMED_CHILDREN}


class ProseComparison:
    def __init__(self, tool_name: str, is_output: bool, budget: Budget) -> None:
        self._tool_name = tool_name
        self._is_output = is_output
        self._budget = budget

    def reasons(self, old: Document, new: Document) -> Iterator[Reason]:
        pending, seen = deque([("", "", [old.root], [new.root])]), set()
        while pending:
            path, name, before, after = pending.popleft()
            before, after = with_branches(before), with_branches(after)
            self._budget.spend(1 + len(before) + len(after))
            if (
                len(before) != 1
                or len(after) != 1
                or not identical(before[0].notes, after[0].notes)
            ):
                yield from self._compare_notes(path.removeprefix("."), name, before, after)
            (names, others), (new_names, new_others) = _children(before), _children(after)
            self._budget.spend(len(names) + len(new_names))
            if not (names or others or new_names or new_others):
                continue
            key = frozenset(map(id, before)), frozenset(map(id, after))
            if key in seen:
                continue
            seen.add(key)
            kept = [prop for prop in names if prop in new_names]
            if kept != [prop for prop in new_names if prop in names]:
                yield self._reason(
                    "cosmetic", path.removeprefix("."), "The order of the members of {} changed."
                )
            pending += [(f"{path}.{prop}", prop, names[prop], new_names[prop]) for prop in kept]
            pending += [(path + k, name, others[k], new_others[k]) for k in others | new_others]
        yield from self._compare_unused(old, new)

    def stray_text(self, old: Document, new: Document) -> Iterator[Reason]:
        """Words in a place where they restrict nothing, such as a `pattern` on an integer.

        A model still reads them, so a change that is otherwise cosmetic must not bring any.
        """
        before, after = set(strings(old.schema)), set(strings(new.schema))
        if added := {text for text in after - before if not _TOKEN.fullmatch(text)}:
            names = map(_letters, [*(before | after) - added, *self._generated_titles()])
            if not set(names).issuperset(map(_letters, added)):
                yield self._reason("wording", "", "There is new text in {} that restricts nothing.")

    def _generated_titles(self) -> list[str]:
        return [self._tool_name + suffix for suffix in _GENERATED_SUFFIXES]

    def _compare_notes(
        self, path: str, name: str, before: list[Node], after: list[Node]
    ) -> Iterator[Reason]:
        old, new = _notes(before), _notes(after)
        for keyword in old | new:
            was, now = old.get(keyword, {}), new.get(keyword, {})
            if list(was) == list(now):
                continue
            change = verb(bool(was), bool(now))
            added = [value for key, value in now.items() if key not in was]
            if keyword == "title" and self._are_labels(added, name, after):
                yield self._reason(
                    "cosmetic", "", "Titles in {} were dropped or only repeat a name."
                )
            elif keyword == "default":
                yield self._reason("wording", path, "The default of {} ", _default_change(was, now))
            elif keyword in ("description", "title"):
                yield self._reason("wording", path, f"The {keyword} of {{}} {change}.")
            elif keyword in keywords.PROSE:
                yield self._reason("wording", path, "In {}, ", f"`{keyword}` {change}.")
            else:
                rest = f"`{keyword}` {change}, and its effect is not known."
                yield self._reason("unknown", path, "In {}, ", rest)

    def _are_labels(self, titles: list[Any], name: str, nodes: list[Node]) -> bool:
        """Whether the titles only repeat names, as those that Pydantic generates do."""
        names = map(_letters, [name, *(node.name for node in nodes), *self._generated_titles()])
        return not titles or set(names).issuperset(_letters(str(title)) for title in titles)

    def _compare_unused(self, old: Document, new: Document) -> Iterator[Reason]:
        """A model reads a definition even if nothing refers to it."""
        if unused := new.unused_definitions:
            known = set(map(value_key, old.definitions))
            if not known.issuperset(map(value_key, unused)):
                text = "A definition that nothing in {} refers to was added or changed."
                yield self._reason("wording", "", text)

    def _reason(self, impact: str, path: str, template: str, rest: str = "") -> Reason:
        text = template.format(subject(path, self._is_output)) + rest
        return Reason(impact, place(path, self._is_output), text)


def _notes(nodes: list[Node]) -> dict[str, dict[str | bytes, Any]]:
    notes: dict[str, dict[str | bytes, Any]] = {}
    for node in nodes:
        for keyword, value in node.notes.items():
            notes.setdefault(keyword, {})[value_key(value)] = value
    return notes


def _children(nodes: list[Node]) -> tuple[dict[str, list[Node]], dict[str, list[Node]]]:
    """The schemas of declared members by name, and those of other values by their label."""
    named, others = defaultdict[str, list[Node]](list), defaultdict[str, list[Node]](list)
    for node in nodes:
        for keyword in filter(_PARENTS.__contains__, node):
            held = node[keyword]
            if keyword == "properties":
                for name, child in held.items():
                    named[name].append(child)
            elif keyword == "prefixItems":
                for index, child in enumerate(held):
                    others[f"[{index}]"].append(child)
            elif keyword == "patternProperties":
                others[".*"] += held.values()
            else:
                others[_UNNAMED_CHILDREN[keyword]].append(held)
    return named, others


def _default_change(old: dict[Any, Any], new: dict[Any, Any]) -> str:
    was, now = (" and ".join(map(show, defaults.values())) for defaults in (old, new))
    if was and now:
        if was.endswith("...") or now.endswith("..."):
            return "changed."  # The shortened values may not show the difference.
        return f"changed from {was} to {now}."
    return f"is now {now}." if now else f"was removed; it was {was}."


def _letters(text: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", text).lower()
