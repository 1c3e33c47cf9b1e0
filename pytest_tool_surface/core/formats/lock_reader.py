"""Reading a lock file of any version.

Version 1 fixes which of several faults is reported, so the parts are validated one by one, in its
order, each against its own definition in the shipped schema.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from pytest_tool_surface.core.compare.rules import normalize_rules
from pytest_tool_surface.core.errors import InvalidInputError
from pytest_tool_surface.core.formats.definitions import DefinitionReader
from pytest_tool_surface.core.formats.jsontext import parse_json
from pytest_tool_surface.core.formats.v1 import V1Digests
from pytest_tool_surface.core.formats.validation import problems
from pytest_tool_surface.core.surface.agents import Agent
from pytest_tool_surface.core.surface.digests import Digests
from pytest_tool_surface.core.surface.model import Entry, LockFile, Policy, Surface, Text, ToolList
from pytest_tool_surface.core.surface.normalize import is_regex
from pytest_tool_surface.core.surface.observation import (
    DIMENSION_KEYS,
    TEXT_KEYS,
    Dimensions,
    Observation,
)
from pytest_tool_surface.core.surface.secrets import holds_secret
from pytest_tool_surface.core.times import TIME_FORM, parse_time

_CONFLICT = re.compile(rb"(?ms)^<{7}[^\n]*\n(.*?)^(?:\|{7}|={7}).*?^>{7}[^\n]*\n?")
_INVALID = "INVALID_MANIFEST"
_LONGEST_V1_NAME = 256  # UTF-16 units.


def read_lock_file(data: bytes | str, *, strict: bool = False) -> LockFile:
    """Raises `InvalidInputError`; for one surface's unusable observation, only if `strict`."""
    document = parse_json(data, _INVALID, "the lock file")
    _check(document, "version", "", _INVALID)
    read = _read_v1 if document["schemaVersion"] == 1 else _read_salted
    try:
        lock_file = read(document, strict)
    except InvalidInputError:
        if strict:  # A credential outranks every other fault.
            _refuse_secrets(document)
        raise
    # Tool text is searched when it is judged, where a plan can allow an example.
    entries = [*document["approvedSurfaces"], *document.get("observations", ())]
    ids = {str(entry.get(key)) for entry in entries for key in ("surfaceId", *DIMENSION_KEYS)}
    _refuse_secrets([*ids, document.get("proofId"), lock_file.revision])
    return lock_file


def our_side(data: bytes) -> LockFile | None:
    """A readable lock file that has merge conflicts, with each resolved for the current branch."""
    with suppress(InvalidInputError):
        lock_file = read_lock_file(_CONFLICT.sub(rb"\1", data))
        # The digests in a private lock's row could be of two different definitions.
        return lock_file if lock_file.is_readable else None
    return None


def read_text(data: bytes) -> Observation | None:
    """One surface's text, from an `approvedText` folder or a private copy. None if it is not."""
    with suppress(InvalidInputError):
        value = parse_json(data, _INVALID, "the approved text")
        _check(value, "approvedText", "", _INVALID)
        return _text_entry(value, "")
    return None


def secret_error(where: str) -> InvalidInputError:
    return InvalidInputError(
        "SECRET_MATERIAL", f"{where} holds a credential; remove it, and revoke it if it is real"
    )


def _refuse_secrets(value: Any) -> None:
    if holds_secret(value):
        raise secret_error("the lock file") from None


def _read_v1(document: dict[str, Any], strict: bool) -> LockFile:
    ids = {key: document[key] for key in ("proofId", "deployment") if key in document}
    _check(ids, "v1Ids", "", _INVALID)
    evaluation_time = _time(document.get("evaluationTime"), "evaluationTime")
    _check(document, "v1Manifest", "", _INVALID)
    digests, revision = V1Digests(), document["deployment"]["revision"]
    approved = dict(_entries(document, "approvedSurfaces", "v1Surface"))
    for where, entry in approved.items():
        _check_v1_rows(entry, where)
    stored = _Stored(strict)
    for where, entry in _entries(document, "observations", "v1ObservationIds"):
        with stored.reading(entry):
            header = {**entry, "tools": [], "recordedAt": ""}
            _check(header, "v1Observation", where, "INVALID_OBSERVATION")
            _time(entry.get("recordedAt"), f"{where}.recordedAt")
            if strict and entry["deploymentRevision"] != revision:
                raise InvalidInputError(
                    "REVISION_MISMATCH", f"{where} is not of deployment.revision; record it again"
                )
    _check(document["policy"], "v1Policy", "policy", _INVALID)
    policy = Policy(document["policy"])
    locks = {e["surfaceId"]: _v1_lock(e, policy, where) for where, e in approved.items()}
    for index, entry in enumerate(document["observations"]):
        with stored.reading(entry):
            where = f"observations[{index}]"
            _check(entry, "v1Observation", where, "INVALID_OBSERVATION")
            _check_v1_names(entry["tools"], where)
            stored.add(entry, where)
    return LockFile(
        digests, locks, stored.valid(), stored.invalid, document, revision, evaluation_time
    )


def _read_salted(document: dict[str, Any], strict: bool) -> LockFile:
    """Versions 2 and 3. A surface may still be in the form of an earlier version."""
    version = document["schemaVersion"]
    _check(document, "v2Manifest", "", _INVALID)
    digests = Digests(bytes.fromhex(document["salt"].removeprefix("random:")))
    definitions = DefinitionReader(document, digests) if version == 3 else None
    locks = {}
    for where, entry in _entries(document, "approvedSurfaces", "v2SurfaceId"):
        if entry.get("lockVersion") == 1:
            _check(entry, "v2CarriedSurface", where, _INVALID)
            _check_v1_rows(entry, where)
            lock = _v1_lock(entry, _policy(entry, where), where)
        elif definitions and "lockVersion" not in entry:
            _check(entry, "v3Surface", where, _INVALID)
            lists, texts = definitions.lists(entry, where), definitions.texts(entry, where)
            lock = _salted_lock(digests, entry, where, lists, texts)
        else:
            _check(entry, "v2Surface", where, _INVALID)
            lock = _salted_lock(digests, entry, where, *_stored_digests(digests, entry, where))
        locks[entry["surfaceId"]] = lock
    stored = _Stored(strict)
    for index, entry in enumerate(document.get("observations", ())):
        where = f"observations[{index}]"
        _check(entry, "v2SurfaceId", where, _INVALID)
        with stored.reading(entry):
            _check(entry, "v2Observation", where, "INVALID_OBSERVATION")
            stored.add(entry, where)
    return LockFile(
        digests, locks, stored.valid(), stored.invalid, document, is_readable=version == 3
    )


def _policy(entry: dict[str, Any], where: str) -> Policy:
    normalize = entry.get("normalize", {})
    if not all(is_regex(pattern) for pattern, _ in normalize.get("replace", ())):
        raise InvalidInputError(
            _INVALID, f"{where}.normalize has an invalid pattern; restore the lock file from git"
        )
    return Policy(
        entry["policy"],
        normalize_rules(entry.get("rules", {})),
        tuple(sorted(entry.get("allowExamples", ()))),
        normalize,
        entry.get("source", {}),
        tuple(sorted(entry.get("readOnlyTools", ()))),
    )


def _stored_digests(
    digests: Digests, entry: dict[str, Any], where: str
) -> tuple[tuple[ToolList, ...], dict[str, Text]]:
    tools = tuple(Entry(digests, stored=row) for row in entry["tools"])
    lists = tuple(
        tuple(tools[index] for index in indexes) for indexes in _toolsets(entry, where, _INVALID)
    )
    parts = {"instructions": tuple(entry.get("instructionParts", ()))}
    return lists or (tools,), {
        key: Text(entry[f"{key}Hash"], None, parts.get(key, ()))
        for key in TEXT_KEYS
        if f"{key}Hash" in entry
    }


def _salted_lock(
    digests: Digests,
    entry: dict[str, Any],
    where: str,
    lists: tuple[ToolList, ...],
    texts: dict[str, Text],
) -> Surface:
    for tools in lists:
        _check_distinct([tool.name or tool.name_hash for tool in tools], "name", f"{where}.tools")
    agents = tuple(
        Agent(tuple(marks.split()), tuple(map(tuple, turns)))
        for marks, turns in entry.get("agents", {}).items()
    )
    if any(index >= len(lists) for agent in agents for index in agent.lists):
        raise InvalidInputError(
            _INVALID, f"{where}.agents does not match its lists; restore the lock file from git"
        )
    return Surface(
        digests,
        _dimensions(entry),
        _policy(entry, where),
        lists,
        texts,
        entry.get("lateTools", False),
        *_times(entry, where, "beganAt", "approvedThrough"),
        entry.get("checkedProtocol"),
        agents,
    )


def _text_entry(entry: dict[str, Any], where: str) -> Observation:
    """The tool text of a stored observation or of approved text, once it fits its schema."""
    return Observation(
        tuple(entry["tools"]),
        entry.get("instructions"),
        toolsets=_toolsets(entry, where, "INVALID_OBSERVATION"),
        prompts=tuple(entry.get("prompts", ())),
        resources=tuple(entry.get("resources", ())),
    )


def _toolsets(entry: dict[str, Any], where: str, code: str) -> tuple[tuple[int, ...], ...]:
    toolsets = tuple(map(tuple, entry.get("toolsets", ())))
    if toolsets and set().union(*toolsets) != set(range(len(entry["tools"]))):
        raise InvalidInputError(
            code, f"{where}.toolsets does not match its tools; restore the file from git"
        )
    return toolsets


def _times(
    entry: dict[str, Any], where: str, first: str, second: str
) -> tuple[int | None, int | None]:
    one, other = (_time(entry[k], f"{where}.{k}") if k in entry else None for k in (first, second))
    return one, other


class _Stored:
    """The file's own observations, gathered so that a bad one fails only its surface."""

    def __init__(self, strict: bool) -> None:
        self.invalid: dict[str, str] = {}
        self._observations: dict[str, list[Observation]] = {}
        self._strict = strict

    @contextmanager
    def reading(self, entry: dict[str, Any]) -> Iterator[None]:
        try:
            yield
        except InvalidInputError as error:
            if self._strict:
                raise
            self.invalid.setdefault(entry["surfaceId"], error.message)

    def add(self, entry: dict[str, Any], where: str) -> None:
        recorded_at, began_at = _times(entry, where, "recordedAt", "beganAt")
        earlier = self._observations.setdefault(entry["surfaceId"], [])
        if earlier and (began_at is None or earlier[0].began_at is None):
            raise InvalidInputError(_INVALID, f"{where} repeats a surfaceId; keep one of the two")
        earlier.append(
            replace(
                _text_entry(entry, where),
                dimensions=_dimensions(entry),
                revision=entry.get("deploymentRevision"),
                recorded_at=recorded_at,
                began_at=began_at,
                sequence=entry.get("sequence", 0),
                source=entry.get("source"),
            )
        )

    def valid(self) -> dict[str, list[Observation]]:
        return {
            surface_id: sorted(observations, key=lambda seen: seen.began_at or 0)
            for surface_id, observations in self._observations.items()
            if surface_id not in self.invalid
        }


def _entries(
    document: dict[str, Any], key: str, definition: str
) -> Iterator[tuple[str, dict[str, Any]]]:
    seen = set()
    for index, entry in enumerate(document[key]):
        where = f"{key}[{index}]"
        _check(entry, definition, where, _INVALID)
        if entry["surfaceId"] in seen:
            raise InvalidInputError(_INVALID, f"{where} repeats a surfaceId; keep one of the two")
        seen.add(entry["surfaceId"])
        yield where, entry


def _v1_lock(entry: dict[str, Any], policy: Policy, where: str) -> Surface:
    rows = sorted(entry["tools"], key=lambda row: row["position"])
    if policy.is_ordered and rows and rows[-1]["position"] >= len(rows):
        raise InvalidInputError(
            _INVALID, f"{where} could never conform: number its positions from 0, with no gap"
        )
    digests = V1Digests()
    tools = tuple(Entry(digests, stored=row) for row in rows)
    return Surface(digests, _dimensions(entry), policy, (tools,))


def _check_v1_rows(entry: dict[str, Any], where: str) -> None:
    for key in ("nameHash", "position"):
        _check_distinct([row[key] for row in entry["tools"]], key, f"{where}.tools")


def _check_v1_names(tools: list[dict[str, Any]], where: str) -> None:
    for index, tool in enumerate(tools):
        if tool["name"].isascii():
            continue
        # This drops an unpaired surrogate, which has no UTF-8 form to hash.
        units = tool["name"].encode("utf-16-le", "ignore")
        if len(units) > 2 * _LONGEST_V1_NAME or units.decode("utf-16-le") != tool["name"]:
            raise InvalidInputError(
                "INVALID_OBSERVATION",
                f"{where}.tools[{index}].name must be valid Unicode of at most "
                f"{_LONGEST_V1_NAME} UTF-16 units",
            )


def _check_distinct(values: Sequence[object], key: str, where: str) -> None:
    if len(set(values)) != len(values):
        raise InvalidInputError(_INVALID, f"{where} repeats a {key}; keep one of the two")


def _check(value: Any, definition: str, where: str, code: str) -> None:
    for problem in problems(value, "manifest", definition, where):
        raise InvalidInputError(code, f"in the lock file, {problem.message}")


def _time(text: Any, where: str) -> int:
    instant = parse_time(text)
    if instant is None:
        raise InvalidInputError("INVALID_TIME", f"in the lock file, {where} must be {TIME_FORM}")
    return instant


def _dimensions(entry: dict[str, Any]) -> Dimensions:
    return Dimensions(*(entry[key] for key in DIMENSION_KEYS))
