"""Compare two input schemas, or two output schemas, and put the differences into words.

A call that fitted the old input schema must fit the new one, and a result that fits the new output
schema must fit the old one. Gaps in that direction are breaks. Gaps in the other are compatible.
"""

from collections.abc import Iterator
from functools import partial
from itertools import permutations
from typing import Any

from pytest_tool_surface.core.impact.alternatives import Shapes
from pytest_tool_surface.core.impact.budget import Budget, Undecidable, Work
from pytest_tool_surface.core.impact.examples import find_example
from pytest_tool_surface.core.impact.gaps import Gap
from pytest_tool_surface.core.impact.inclusion import Inclusion
from pytest_tool_surface.core.impact.model import MISSING, Example, Reason, place, subject, value_at
from pytest_tool_surface.core.impact.nodes import NOTHING, Node, Reference, SchemaDocument
from pytest_tool_surface.core.impact.notes import compare_notes
from pytest_tool_surface.core.impact.places import Place, pair_places
from pytest_tool_surface.core.pointers import Path

_STEPS_PER_KEYWORD = 20


def compare_schemas(
    field: str, old: Any, new: Any, tool_name: str, work: Work
) -> tuple[list[Reason], list[Place]]:
    """The reasons, and which parts of the two schemas describe the same thing."""
    is_output, at = field == "outputSchema", ((field,),)
    if is_output and new is None and old is not None:
        return [Reason("breaking", field, "The output schema was removed.", at)], []
    reasons, places = list[Reason](), list[Place]()
    try:
        before, after = SchemaDocument(old, field), SchemaDocument(new, field)
        with work.impacts.budget(_STEPS_PER_KEYWORD * (before.size + after.size)) as budget:
            places = list(pair_places([before.root], [after.root], budget))
            if is_output and old is None and new is not None:
                return [Reason("compatible", field, "An output schema was added.", at)], places
            for where in places:
                reasons += compare_notes(where, tool_name, is_output)
            gaps = list(_gaps(before, after, is_output, budget))
    except (Undecidable, RecursionError) as error:
        cause = error if isinstance(error, Undecidable) else "it is nested too deeply"
        side = field.removesuffix("Schema")
        text = f"The {side} schema changed and could not be compared in full, because {cause}."
        return [*reasons, Reason("unknown", field, text, at)], places
    for gap, impact, text, paths in gaps:
        proof: Example = None
        if impact == "breaking" and not is_output and not _is_ignored(gap):
            proof = partial(find_example, before, after, gap, work.examples)
        elif impact == "unknown" and not is_output and gap.kind not in ("format", "untyped"):
            # Where the rules alone cannot tell, an example can. jsonschema does not check formats.
            proof = find_example(before, after, gap, work.impacts)
            impact = "unknown" if proof is None else "breaking"
        end = ", and the effect is not known." if impact == "unknown" else "."
        path = place(_path(gap), is_output)
        reasons.append(Reason(impact, path, text[0].upper() + text[1:] + end, paths, proof))
    return reasons, places


def _gaps(
    old: SchemaDocument, new: SchemaDocument, is_output: bool, budget: Budget
) -> Iterator[tuple[Gap, str, str, tuple[Path, ...]]]:
    """Each gap that is worth a reason, with its impact, its sentence and its paths."""
    if old.root == new.root:
        return
    inclusion = Inclusion(Shapes(budget))
    lost = inclusion.gaps(old.root, new.root, is_output)
    gained = inclusion.gaps(new.root, old.root, is_output)
    removed = {_path(gap) for gap in lost if gap.kind == "declared"}
    # That a removed member's rules went with it needs no reason of its own.
    gained = [gap for gap in gained if gap.name is not None or _path(gap) not in removed]
    if is_output:  # In an input, they show which calls are now rejected.
        lost = [gap for gap in lost if gap.name is not None or _path(gap) not in removed]
    reported = set[tuple[str, str]]()
    # The direction that can break comes first. The other often finds the same difference again.
    for from_old in (not is_output, is_output):
        earlier = frozenset(reported)
        for gap in lost if from_old else gained:
            budget.spend(len(gap.source.nodes) + len(gap.targets))
            if not (from_old or is_output) and _is_untyped(gap):
                gap = gap._replace(kind="untyped")
            path, impact = _path(gap), _impact(gap, from_old, is_output)
            topic = path, "member" if gap.name is not None else gap.kind
            reported.add(topic)
            is_repeat = topic in earlier and gap.kind not in ("values", "alternative")
            if not is_repeat or impact == "breaking":
                text = _sentence(gap, subject(path, is_output), from_old, is_output)
                yield gap, impact, text, (*gap.paths(), *_definitions(gap, old, new, budget))


def _definitions(
    gap: Gap, old: SchemaDocument, new: SchemaDocument, budget: Budget
) -> Iterator[Path]:
    """The definitions that came or went with a member, or with an alternative."""
    pending: list[Any] = list(gap.source.nodes[-1:]) if gap.kind == "alternative" else []
    for one, other in permutations((gap.source, *gap.targets[:1]), 2):
        if gap.name in one.declared and gap.name not in other.declared:
            pending += one.member(gap.name)
    seen = set[int]()
    for held in pending:
        budget.spend()
        if isinstance(held, Reference):
            pending.append(held.node)
        elif isinstance(held, dict | list) and id(held) not in seen:
            seen.add(id(held))
            if isinstance(held, Node) and held.name:
                if all(value_at(side.schema, held.at[1:]) is not MISSING for side in (old, new)):
                    continue
                yield held.at
            pending += held.values() if isinstance(held, dict) else held


def _is_untyped(gap: Gap) -> bool:
    """Whether a parameter lost its type. The model must guess it, and hosts may send a string."""
    is_declared = bool(gap.trail) and gap.trail[-1].key is not None
    return gap.kind == "type" and gap.source_rule is None and is_declared and bool(gap.targets)


def _is_forbidden(gap: Gap) -> bool:
    """Whether the other schema rejects the member that a "declared" gap is about."""
    return NOTHING in gap.targets[0].member(gap.name)


def _is_ignored(gap: Gap) -> bool:
    """Whether the other schema has no rule at all that a removed member could break."""
    return gap.kind == "declared" and not (
        any(gap.targets[0].member(gap.name)) or gap.targets[0].opaque("object")
    )


def _path(gap: Gap) -> str:
    path = "".join(step.label for step in gap.trail)
    return (path if gap.name is None else f"{path}.{gap.name}").removeprefix(".")


def _impact(gap: Gap, from_old: bool, is_output: bool) -> str:
    if gap.kind == "declared":
        # A removed member is missed, and a client that holds a closed schema rejects a new one.
        return "breaking" if from_old or (is_output and _is_forbidden(gap)) else "compatible"
    if gap.kind == "untyped":
        return "unknown"
    if gap.is_harmless or from_old == is_output:
        return "compatible"
    return "breaking" if gap.certain else "unknown"


def _sentence(gap: Gap, what: str, from_old: bool, is_output: bool) -> str:
    if gap.kind == "untyped":
        return f"{what} no longer has a type"
    if gap.kind == "declared" and is_output and not from_old and _is_forbidden(gap):
        return f"{what} was added, and the old schema forbids undeclared fields"
    if gap.kind == "declared":
        return f"{what} was {'removed' if from_old else 'added'}"
    if gap.kind == "required":
        if gap.name in gap.targets[0].declared and gap.name not in gap.source.declared:
            return f"{what} was added and is required" if from_old else f"{what} was removed"
        return f"{what} is {'now' if from_old else 'no longer'} required"
    if gap.kind == "closed":
        return f"{what} {'now' if from_old else 'no longer'} {gap.target_rule}"
    if gap.kind in ("values", "alternative"):
        return f"{what} can {'no longer' if from_old else 'now'} be {gap.source_rule}"
    rules = gap.source_rule, gap.target_rule
    before, after = rules if from_old else reversed(rules)
    if before is None and after is None:
        return f"the rules for {what} changed"
    if before == after:
        return f"{what} must still {after}, but that rule changed"
    if before is None:
        return f"{what} must now {after}"
    if after is None:
        return f"{what} no longer has to {before}"
    return f"{what} had to {before} and must now {after}"
