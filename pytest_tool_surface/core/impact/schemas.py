"""Compare two input schemas, or two output schemas, and put the differences into words.

A call that fitted the old input schema must fit the new one, and a result that fits the new output
schema must fit the old one. Gaps in that direction are breaks. Gaps in the other are compatible.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from pytest_tool_surface.core.impact.alternatives import Shapes
from pytest_tool_surface.core.impact.budget import Budget, Undecidable
from pytest_tool_surface.core.impact.examples import find_example
from pytest_tool_surface.core.impact.gaps import Gap
from pytest_tool_surface.core.impact.inclusion import Inclusion
from pytest_tool_surface.core.impact.model import Reason, place, subject
from pytest_tool_surface.core.impact.nodes import Document
from pytest_tool_surface.core.impact.prose import ProseComparison

_STEPS = 250_000
_STEPS_PER_KEYWORD = 20


def compare_inputs(old: Any, new: Any, tool_name: str) -> list[Reason]:
    reasons, gaps = _compare(old, new, tool_name, is_output=False)
    if any(reason.impact == "breaking" for reason in reasons):
        return reasons
    # Where the rules alone cannot tell, an example can. jsonschema does not check formats.
    doubts = [gap for gap in gaps if gap.kind != "format"]
    if doubts and (example := find_example(old, new, doubts)) is not None:
        text = "A call that was valid is now rejected, as the example shows."
        return [Reason("breaking", "inputSchema", text, proof=example), *reasons]
    return reasons


def compare_outputs(old: Any, new: Any, tool_name: str) -> list[Reason]:
    if old is None and new is not None:
        return [Reason("compatible", "outputSchema", "An output schema was added.")]
    if new is None and old is not None:
        return [Reason("breaking", "outputSchema", "The output schema was removed.")]
    return _compare(old, new, tool_name, is_output=True)[0]


def _compare(old: Any, new: Any, tool_name: str, is_output: bool) -> tuple[list[Reason], list[Gap]]:
    """The reasons, and the gaps that do or may break something."""
    reasons, gaps = list[Reason](), list[Gap]()
    try:
        before, after = Document(old), Document(new)
        budget = Budget(_STEPS + _STEPS_PER_KEYWORD * (before.size + after.size))
        prose = ProseComparison(tool_name, is_output, budget)
        reasons.extend(prose.reasons(before, after))
        for reason, gap in _compare_rules(before, after, is_output, budget):
            if reason.impact == "breaking" and not is_output:
                reason = replace(reason, proof=partial(find_example, old, new, [gap]))
            reasons.append(reason)
            if reason.impact != "compatible":
                gaps.append(gap)
        if all(reason.impact == "cosmetic" for reason in reasons):
            reasons.extend(prose.stray_text(before, after))
    except (Undecidable, RecursionError) as error:
        cause = error if isinstance(error, Undecidable) else "it is nested too deeply"
        side = "output" if is_output else "input"
        text = f"The {side} schema changed and could not be compared in full, because {cause}."
        reasons.append(Reason("unknown", place("", is_output), text))
    return reasons, gaps


def _compare_rules(
    old: Document, new: Document, is_output: bool, budget: Budget
) -> Iterator[tuple[Reason, Gap]]:
    if old.root == new.root:
        return
    inclusion = Inclusion(Shapes(budget))
    reported = set[tuple[str, str]]()
    # The direction that can break comes first. The other often finds the same difference again.
    for from_old in (not is_output, is_output):
        source, target = (old, new) if from_old else (new, old)
        earlier = frozenset(reported)
        for gap in inclusion.gaps(source.root, target.root):
            path, impact = _path(gap), _impact(gap, from_old, is_output)
            topic = path, "member" if gap.name is not None else gap.kind
            reported.add(topic)
            is_repeat = topic in earlier and gap.kind not in ("values", "alternative")
            if is_repeat and impact != "breaking":
                continue
            text = _sentence(gap, subject(path, is_output), from_old, is_output)
            if impact == "unknown":
                text += ", and the effect is not known"
            yield Reason(impact, place(path, is_output), f"{text[0].upper()}{text[1:]}."), gap


def _path(gap: Gap) -> str:
    path = "".join(step.label for step in gap.trail)
    return (path if gap.name is None else f"{path}.{gap.name}").removeprefix(".")


def _impact(gap: Gap, from_old: bool, is_output: bool) -> str:
    if gap.kind == "declared":  # Removed from a call or from a result, a member is missed.
        return "breaking" if from_old else "compatible"
    if gap.is_harmless or from_old == is_output:
        return "compatible"
    return "breaking" if gap.certain else "unknown"


def _sentence(gap: Gap, what: str, from_old: bool, is_output: bool) -> str:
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
