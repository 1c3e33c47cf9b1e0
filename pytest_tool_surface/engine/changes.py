"""The changes behind a result's findings, with as much of the old text as can be found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pytest_tool_surface.core.changes.definitions import Assessor
from pytest_tool_surface.core.changes.model import Change, surface_change
from pytest_tool_surface.core.changes.policy import policy_changes, policy_settings
from pytest_tool_surface.core.changes.sides import Side, TextPool, locked_side
from pytest_tool_surface.core.changes.tools import find_changes, one_sided_changes
from pytest_tool_surface.core.compare import categories
from pytest_tool_surface.core.compare.diff import extra_hashes
from pytest_tool_surface.core.compare.faults import secret_extras
from pytest_tool_surface.core.compare.verdict import Comparison
from pytest_tool_surface.core.plan import Lock
from pytest_tool_surface.core.surface.normalize import replace_all
from pytest_tool_surface.core.surface.secrets import holds_secret
from pytest_tool_surface.engine.results import Result
from pytest_tool_surface.engine.texts import Texts

_POLICY = (*categories.MISMATCHES, "policy-changed")


@dataclass(frozen=True, repr=False)
class Drift:
    old: Side | None  # None for a surface with no lock.
    new: Side | None  # The newest observation, or None if there was none.
    changes: tuple[Change, ...] = ()


class ChangeFinder:
    """It remembers its answers, because a failure, an approval and a review may all ask."""

    def __init__(self) -> None:
        self.assessor = Assessor()
        self._known: dict[int, tuple[Result, Drift]] = {}

    def find(self, result: Result, others: TextPool | None = None) -> Drift:
        """`others` is text from elsewhere in the run. A sibling often still has the old text."""
        _, drift = self._known.get(id(result), (None, None))
        if drift is None or (others and drift.old and not drift.old.is_complete):
            drift = self._find(result, others)
            self._known[id(result)] = result, drift  # Holding the result keeps its id unique.
        return drift

    def _find(self, result: Result, others: TextPool | None) -> Drift:
        lock, old = result.lock, None
        if lock:
            pools = [*_own_pools(result, lock), *filter(None, [others])]
            old = locked_side(lock, pools)
        sides = [observed_side(result, seen) for seen in result.comparisons]
        changes = {}
        for seen, new in zip(result.comparisons, sides, strict=True):
            hidden = _hidden(result, seen)
            for change in self._changes(result, old, new, seen):
                if hidden.keys().isdisjoint(change.name_hashes):
                    changes[change.key] = change
        return Drift(old, sides[-1] if sides else None, tuple(changes.values()))

    def _changes(
        self, result: Result, old: Side | None, new: Side, seen: Comparison
    ) -> Iterator[Change]:
        if old is None:
            yield surface_change("unexpected-surface", "compatible", "The surface is new.")
            for change in one_sided_changes(new, "unexpected-surface", self.assessor):
                yield replace(change, categories=("unexpected-surface",))
            return
        yield from find_changes(old, new, seen.findings, self.assessor)
        if found := tuple(each for each in _POLICY if each in result.verdict.categories):
            names = {**old.names, **new.names}
            was = policy_settings(old, old.lock.policy, names)
            now = policy_settings(new, result.policy, names)
            yield from policy_changes(was, now, found)


def observed_side(result: Result, seen: Comparison) -> Side:
    digests, text = result.surfaces.manifest.digests_of(result.surface_id), seen.normalized
    rows, hidden = [each.row for each in seen.hashed], _hidden(result, seen)
    lock = Lock(
        digests, seen.dimensions, result.policy, rows, extra_hashes(digests, text), text.toolsets
    )
    return Side(
        lock,
        [None if each.row["nameHash"] in hidden else each for each in seen.hashed],
        {
            each.row["nameHash"]: each.tool["name"]
            for each in seen.hashed
            if not hidden.get(each.row["nameHash"])
        },
        {k: v for k, v in text.extras.items() if digests.name(f"<{k}>") not in hidden},
    )


def _hidden(result: Result, seen: Comparison) -> dict[str, bool]:
    """By name hash, what held a credential before `normalize`, and whether that was in its name."""
    found = {each.name_hash for each in seen.findings if each.category == "secret-material"}
    if not found:
        return {}
    digests = result.surfaces.manifest.digests_of(result.surface_id)
    options = (result.lock.policy if result.lock else result.policy).normalize
    names = [tool["name"] for tool in seen.observation.tools]
    extras = secret_extras(seen.observation, result.policy.allow_examples, digests)
    return {digests.name(f"<{key}>"): False for key in extras} | {
        digests.name(replace_all(name, options) or name): holds_secret(name)
        for name in names
        if digests.name(name) in found
    }


def _own_pools(result: Result, lock: Lock) -> Sequence[TextPool]:
    """The observation comes first, because its tools are hashed and most are unchanged."""
    seen, surfaces = result.comparisons, result.surfaces
    hashed = (tool for each in seen for tool in each.hashed)
    observed = TextPool((each.normalized for each in seen), hashed)
    saved = Texts(surfaces.path, surfaces.plan.approved_text).candidates(result.surface_id, lock)
    return observed, TextPool(saved)
