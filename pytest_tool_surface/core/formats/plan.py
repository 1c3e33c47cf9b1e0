"""Reading a plan: its schema first, then what a schema cannot express."""

import shlex
from collections.abc import Mapping
from typing import Any

from pytest_tool_surface.core import placeholders
from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.compare import categories
from pytest_tool_surface.core.compare.rules import normalize_rules
from pytest_tool_surface.core.formats.matrix import Variant, variants
from pytest_tool_surface.core.formats.validation import Problem, problems, suggest
from pytest_tool_surface.core.formats.yamltext import Document, parse_yaml
from pytest_tool_surface.core.plan import Plan, Source, SourceType, SurfacePlan, Xfail
from pytest_tool_surface.core.pointers import Path
from pytest_tool_surface.core.surface.normalize import is_regex
from pytest_tool_surface.core.surface.observation import DIMENSION_KEYS
from pytest_tool_surface.core.surface.secrets import holds_secret
from pytest_tool_surface.core.times import DATE_FORM, parse_date

_TEXT_OPTIONS = ("env", "headers")  # Read as typed, so that `1.10` does not become `1.1`.
_SERVER_OPTIONS = (
    *_TEXT_OPTIONS,
    "include",
    "timeout",
    "capabilities",
    "waitForChanges",
    "protocol",
)


def read_plan(data: bytes, name: str, source_types: Mapping[str, SourceType]) -> Plan:
    """Raises `InvalidInputError`, with the line of the file called `name`."""
    document = parse_yaml(data, "INVALID_PLAN", name)
    value, found = document.value, {}
    if isinstance(value, dict) and isinstance(written := value.get("surfaces"), dict):
        found = variants(document, written)
        entries = {key: variant.fill(written[variant.key]) for key, variant in found.items()}
        value = {**value, "surfaces": entries}
    _validate(document, value, found)
    discover = value.get("discover", {})
    _check_placeholders(document, ("discover",), discover)
    if "exclude" in discover and "mcpConfig" not in discover:
        raise document.error(("discover", "exclude"), "exclude needs mcpConfig; add that")
    approved_text = value.get("approvedText", False)
    _check_placeholders(document, ("approvedText",), approved_text)
    if "\0" in str(approved_text):
        raise document.error(("approvedText",), "a path cannot have a NUL character; remove it")
    unnamed = SurfacePlan(
        policy=value.get("policy", {}),
        normalize=_normalize(document, (), value, Variant("", "", {}, {}), None),
        allow_empty=value.get("allowEmpty", False),
        read_only_tools=_read_only_tools(value, None),
    )
    surfaces = {
        key: _surface(document, variant, value["surfaces"][key], unnamed, source_types)
        for key, variant in found.items()
    }
    plan = Plan(
        surfaces,
        unnamed,
        discover.get("dsh"),
        approved_text,
        discover.get("mcpConfig"),
        value.get("jobs"),
        canonical({key: member for key, member in value.items() if key != "jobs"}),
        tuple(discover.get("exclude", ())),
    )
    for variant in found.values():
        _check_siblings(document, plan, variant)
    return plan


def _validate(document: Document, value: Any, found: Mapping[str, Variant]) -> None:
    for surface_id, variant in found.items():
        _refuse_excused_faults(document, variant, value["surfaces"][surface_id])

    def as_written(problem: Problem) -> Problem:
        """A surface of a matrix is found under its entry's key."""
        at = problem.location
        if at[:1] == ("surfaces",) and len(at) > 1 and at[1] in found:
            at = ("surfaces", found[str(at[1])].key, *at[2:])
        return Problem(at, problem.message)

    document.refuse(map(as_written, problems(value, "plan")))


def _refuse_excused_faults(document: Document, variant: Variant, entry: Any) -> None:
    """This comes before the schema, which would call a fault an unknown category."""
    xfail = entry.get("xfail") if isinstance(entry, dict) else None
    named = xfail.get("categories") if isinstance(xfail, dict) else None
    for fault in categories.FAULTS if isinstance(named, list) else ():
        if fault in (named or ()):
            at = ("surfaces", variant.key, "xfail", "categories")
            raise document.error(at, f"{fault} is a fault, which no xfail can excuse; remove it")


def _surface(
    document: Document,
    variant: Variant,
    entry: dict[str, Any],
    unnamed: SurfacePlan,
    source_types: Mapping[str, SourceType],
) -> SurfacePlan:
    at = ("surfaces", variant.key)
    if holds_secret(variant.surface_id):
        raise document.error(at, "this id looks like a credential, and ids are printed; rename it")
    for key in ("rules", "allowExamples", "readOnlyTools"):
        if "${" in repr(entry.get(key)):  # A pattern that can match nothing would always pass.
            raise document.error(
                (*at, key), f"{key} can use only the variables of the matrix; correct the name"
            )
    return SurfacePlan(
        _source(document, variant, entry["source"], source_types) if "source" in entry else None,
        {key: entry[key] for key in DIMENSION_KEYS if key in entry},
        unnamed.policy,
        normalize_rules(entry["rules"]) if "rules" in entry else None,
        tuple(entry["allowExamples"]) if "allowExamples" in entry else None,
        _normalize(document, at, entry, variant, unnamed.normalize),
        entry.get("allowEmpty", unnamed.allow_empty),
        _xfail(document, (*at, "xfail"), entry["xfail"]) if "xfail" in entry else None,
        _server_options(document, variant, entry),
        _read_only_tools(entry, unnamed.read_only_tools),
    )


def _read_only_tools(
    entry: dict[str, Any], inherited: tuple[str, ...] | None
) -> tuple[str, ...] | None:
    return tuple(sorted(set(entry["readOnlyTools"]))) if "readOnlyTools" in entry else inherited


def _server_options(document: Document, variant: Variant, entry: dict[str, Any]) -> dict[str, Any]:
    """What the plan adds to a server's entry in a host's configuration."""
    options = {key: entry[key] for key in _SERVER_OPTIONS if key in entry}
    for key in options:
        at = ("surfaces", variant.key, key)
        if "source" in entry or "mcpConfig" not in document.value.get("discover", {}):
            raise document.error(at, f"{key} is an option of the source; move it under source")
        if key in _TEXT_OPTIONS:
            options[key] = variant.fill(document.as_typed(at), in_source=True)
        _check_placeholders(document, at, options[key])
    return options


def _source(
    document: Document, variant: Variant, entry: dict[str, Any], types: Mapping[str, SourceType]
) -> Source:
    at = ("surfaces", variant.key, "source")
    kinds = [kind for kind in types if kind in entry]
    if len(kinds) != 1:
        raise document.error(at, f"a source needs exactly one of: {', '.join(types)}")
    kind, source_type = kinds[0], types[kinds[0]]
    typed = document.as_typed(at)
    target, form, allowed = typed[kind], kind, source_type.options
    is_url = str(variant.fill(target)).lower().startswith(("http://", "https://", "${"))
    if source_type.url_options and is_url:
        form, allowed = f"{kind} URL", source_type.url_options
    elif source_type.runs_program:
        target = _command(document, (*at, kind), target)
        form += " command" * bool(source_type.url_options)
    target = variant.fill(target, in_source=True)
    options = {key: value for key, value in entry.items() if key != kind}
    options |= {
        key: variant.fill(typed[key], in_source=True) for key in _TEXT_OPTIONS if key in typed
    }
    form = f"{'an' if kind == 'mcp' else 'a'} {form} source"
    for key in sorted(options.keys() - {*allowed, "include"}):
        raise document.error((*at, key), f"{form} takes no {key}; remove it")
    for name in sorted(set(options.get("include", ())) - set(source_type.includes)):
        raise document.error((*at, "include"), f"{form} cannot include {name}; remove it")
    for key, value in {kind: target, **options}.items():
        _check_placeholders(document, (*at, key), value)
    return Source(
        source_type, tuple(target) if isinstance(target, list) else target, options, variant.texts
    )


def split_command(line: str) -> list[str]:
    """The words, or none if they are in doubt."""
    try:
        # A backslash is an escape to some shells and a separator to Windows.
        return [] if "\\" in line else shlex.split(line)
    except ValueError:
        return []


def _command(document: Document, at: Path, typed: str | list[str]) -> list[str]:
    if not (words := typed if isinstance(typed, list) else split_command(typed)):
        raise document.error(at, "write the command as a list, such as [python, server.py]")
    return words


def _check_placeholders(document: Document, at: Path, value: Any) -> None:
    def check(text: str) -> str:
        if not placeholders.is_well_formed(text):
            raise document.error(at, f"unknown kind of placeholder; {placeholders.SYNTAX}")
        return text

    placeholders.map_strings(value, check)


def _normalize(
    document: Document,
    at: Path,
    entry: dict[str, Any],
    variant: Variant,
    inherited: Mapping[str, Any] | None,
) -> Mapping[str, Any] | None:
    """A surface's keys override those at the top, except that its replacements are added."""
    if "normalize" not in entry:
        return inherited
    merged = {**(inherited or {}), **entry["normalize"]}
    if "replace" in entry["normalize"]:
        at = (*at, "normalize", "replace")
        own = variant.fill(document.as_typed(at))
        for pattern in own:
            if not is_regex(pattern):
                raise document.error(
                    (*at, pattern),
                    "this key is not a regular expression; escape ( [ * + ? with a backslash",
                )
        # As pairs, because their order matters and formatters sort the keys of a lock file.
        pairs = dict((inherited or {}).get("replace", ())) | own
        merged["replace"] = [list(pair) for pair in pairs.items()]
    if "ignore" in merged:
        merged["ignore"] = sorted(set(merged["ignore"]))
    return merged


def _xfail(document: Document, at: Path, entry: dict[str, Any]) -> Xfail:
    until = parse_date(str(entry["until"])) if "until" in entry else None
    if "until" in entry and until is None:
        raise document.error((*at, "until"), f"until must be {DATE_FORM}")
    by_default = categories.ABOUT_TOOLS if "tools" in entry else categories.EXCUSED_BY_DEFAULT
    return Xfail(
        "".join(c if c.isprintable() else " " for c in entry["reason"]).strip(),
        frozenset(entry.get("categories", by_default)),
        until,
        tuple(entry["tools"]) if "tools" in entry else None,
    )


def _check_siblings(document: Document, plan: Plan, variant: Variant) -> None:
    surface_id, at = variant.surface_id, ("surfaces", variant.key, "rules", "subsetOf")
    chain = plan.superset_chain(surface_id)
    if surface_id in chain:
        raise document.error(at, "subsetOf leads back to this surface; remove one of the rules")
    # Discovered and stored surfaces need not be listed, so only a plan of sources can tell.
    listed = plan.surfaces[surface_id].source is not None and not plan.discovers
    if chain and listed and chain[0] not in plan.surfaces:
        others = [other for other in plan.surfaces if other != surface_id]
        hint = suggest(chain[0], others) if others else "add that surface"
        raise document.error(at, f"subsetOf names no surface of this plan; {hint}")
