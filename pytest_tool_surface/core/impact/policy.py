"""Changes to what a surface is held to. None is safe unless it provably tightens the check."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from pytest_tool_surface.core.impact.change import Change
from pytest_tool_surface.core.impact.model import Assessment, Reason, verb
from pytest_tool_surface.core.plan import SurfacePlan
from pytest_tool_surface.core.surface.digests import short
from pytest_tool_surface.core.surface.model import Surface
from pytest_tool_surface.core.surface.observation import DIMENSION_KEYS, TEXT_KEYS
from pytest_tool_surface.core.surface.secrets import holds_secret

Settings = dict[str, Any]  # By their dotted keys in a plan. A key that is not set is left out.


class Masked(NamedTuple):
    """A setting that is compared whole, and printed in a form that holds no credential."""

    value: Any
    shown: str


def _is_set(old: Any, new: Any) -> bool:
    return old is None


def _is_unset(old: Any, new: Any) -> bool:
    return new is None


def _shrinks(old: Any, new: Any) -> bool:
    return all(item in (old or ()) for item in new or ())


def _grows(old: Any, new: Any) -> bool:
    return _shrinks(new, old)


def _falls(old: Any, new: Any) -> bool:
    return new is not None and (old is None or new < old)


def _rises(old: Any, new: Any) -> bool:
    return old is not None and new is not None and new > old


def _excuses_less(old: Any, new: Any) -> bool:
    if old is None or new is None:
        return new is None
    return (
        _shrinks(old["categories"], new["categories"])
        and ("tools" not in old or ("tools" in new and _shrinks(old["tools"], new["tools"])))
        and ("until" not in old or ("until" in new and new["until"] <= old["until"]))
    )


_TIGHTENS: Mapping[str, Callable[[Any, Any], bool]] = {
    "policy.requireStableOrder": lambda _, new: new is True,
    "policy.maxObservationAgeMs": _falls,
    "rules.readOnly": _is_set,
    "rules.subsetOf": _is_set,
    "rules.deny": _grows,
    "rules.worksWith": _grows,
    "rules.maxBytes": _falls,
    "readOnlyTools": _shrinks,
    "discover.exclude": _shrinks,
    "source.exclude": _shrinks,
    "listed": _is_set,
    "allowExamples": _shrinks,
    "normalize.dedent": _is_unset,
    "normalize.sortLists": _is_unset,
    "normalize.replace": _shrinks,
    "normalize.ignore": _shrinks,
    "source.include": _grows,
    "source.capabilities": lambda old, new: new is None or (old is not None and _grows(old, new)),
    "source.waitForChanges": _rises,
    "source.allowHosts": _shrinks,
    "source.allowPresets": lambda _, new: not new,
    "source.parallel": lambda _, new: not new,
    "source.unfollowed": _shrinks,
    "coversAllFields": lambda _, new: new is True,
    "allowEmpty": _is_unset,
    "approvedText": lambda _, new: new is not None,
    "xfail": _excuses_less,
}
_REMOVALS = {
    "listed": "The surface was removed from the plan.",
    "source.kind": "The surface no longer has a source, so nothing observes its tools.",
    "discover.mcpConfig": "The plan no longer discovers a host's servers.",
    "discover.dsh": "The plan no longer discovers surfaces in harness logs.",
}


def policy_settings(surface: Surface, names: Mapping[str, str]) -> Settings:
    """`names` gives the tools of `allowExamples`, which a lock keeps as name hashes."""
    digests, policy = surface.digests, surface.policy
    known = {**names, **{digests.name(f"<{key}>"): f"<{key}>" for key in TEXT_KEYS}}
    groups = {
        "policy": policy.settings,
        "rules": policy.rules,
        "normalize": policy.normalize,
        "source": policy.source,
    }
    settings: Settings = dict(zip(DIMENSION_KEYS, surface.dimensions, strict=True))
    for group, members in groups.items():
        settings |= {f"{group}.{key}": value for key, value in members.items()}
    if examples := sorted(known.get(name) or f"#{short(name)}" for name in policy.allow_examples):
        settings["allowExamples"] = examples
    if policy.read_only_tools:
        settings["readOnlyTools"] = list(policy.read_only_tools)
    return settings


def plan_settings(planned: SurfacePlan, commits_text: bool) -> Settings:
    """What only a plan holds, so that no lock shows a change to it."""
    settings = {"allowEmpty": planned.allow_empty, "approvedText": commits_text}
    stated: Settings = {key: value for key, value in settings.items() if value}
    if xfail := planned.xfail:
        limits = {
            "tools": xfail.tools and list(xfail.tools),
            "until": xfail.until and xfail.until.isoformat(),
        }
        stated["xfail"] = {"reason": xfail.reason, "categories": sorted(xfail.categories)}
        stated["xfail"] |= {key: value for key, value in limits.items() if value}
    return stated


def policy_changes(old: Settings, new: Settings, found: tuple[str, ...]) -> Iterator[Change]:
    """At most one change, which has the categories `found`."""
    return _changes(old, new, found, _policy_reason)


def source_changes(old: Settings, new: Settings) -> Iterator[Change]:
    """At most one change to where a surface is observed. A run has no category for it."""
    if "folder" not in old or "folder" not in new:  # Without a source, it means nothing.
        old, new = ({k: v for k, v in side.items() if k != "folder"} for side in (old, new))
    return _changes(old, new, (), _source_reason)


def _changes(
    old: Settings,
    new: Settings,
    found: tuple[str, ...],
    explain: Callable[[str, Settings, Settings], tuple[str, str]],
) -> Iterator[Change]:
    keys = [key for key in old | new if old.get(key) != new.get(key)]
    if not keys:
        return
    explained = {key: explain(key, old, new) for key in keys}
    reasons = [Reason(impact, "", text, ((key,),)) for key, (impact, text) in explained.items()]
    was, now = ({key: _shown(side[key]) for key in keys if key in side} for side in (old, new))
    for key in was.keys() & now.keys():
        if was[key] == now[key]:
            now[key] = f"{now[key]} (changed)"
    yield Change("policy", None, found, Assessment(reasons), was, now, repr((was, now)))


def _shown(value: Any) -> Any:
    shown = value.shown if isinstance(value, Masked) else value
    return "(not shown: it holds a credential)" if holds_secret(shown) else shown


def _policy_reason(key: str, old: Settings, new: Settings) -> tuple[str, str]:
    if key.startswith("source.") and "source.kind" not in old:
        return "compatible", "The lock now records the surface's source."
    if key in _TIGHTENS and _TIGHTENS[key](old.get(key), new.get(key)):
        return "compatible", f"`{key}` changed, and the check is at least as strict."
    return "escalation", f"`{key}` {verb(key in old, key in new)}, which may loosen the check."


def _source_reason(key: str, old: Settings, new: Settings) -> tuple[str, str]:
    if key.startswith("source.") and "source.kind" not in new:
        return "escalation", _REMOVALS["source.kind"]
    if key in _REMOVALS and key not in new:
        return "escalation", _REMOVALS[key]
    if key.startswith("source.") and "source.kind" not in old:
        return "unknown", "The surface now has a source, which may show other tools."
    if key == "folder":
        return "unknown", "The plan moved to another folder, so its paths name other files."
    if key in _TIGHTENS:
        return _policy_reason(key, old, new)
    change = verb(key in old, key in new)
    return "unknown", f"`{key}` {change}, so the check may no longer see the same tools."
