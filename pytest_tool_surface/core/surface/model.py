"""A surface, in the one form that a lock file and an observation both take to be compared."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from pytest_tool_surface.core.canonical import canonical, compact
from pytest_tool_surface.core.surface.agents import Agent
from pytest_tool_surface.core.surface.digests import Digests, Row, exact_bytes, sha256, short
from pytest_tool_surface.core.surface.normalize import normalize_texts, tool_normalizer
from pytest_tool_surface.core.surface.observation import (
    TEXT_KEYS,
    Dimensions,
    Observation,
    Tool,
    split_instructions,
)
from pytest_tool_surface.core.surface.secrets import holds_secret, may_hold_secret

DEFAULT_SETTINGS: Mapping[str, Any] = {"requireStableOrder": True}


class Policy(NamedTuple):
    """What a surface is held to besides its tools. Whatever loosens a check is approved here."""

    settings: Mapping[str, Any] = DEFAULT_SETTINGS  # What the files call `policy`.
    rules: Mapping[str, Any] = {}
    allow_examples: tuple[str, ...] = ()  # Name hashes.
    normalize: Mapping[str, Any] = {}
    source: Mapping[str, Any] = {}  # Its `kind`, and the options that decide what it can see.
    read_only_tools: tuple[
        str, ...
    ] = ()  # Glob patterns, for tools that have no hint of their own.

    @property
    def is_ordered(self) -> bool:
        return bool(self.settings["requireStableOrder"])


@dataclass(repr=False, eq=False)
class Entry:
    """One tool of a surface: its definition, the digests that a private lock stored, or both.

    Stored digests are the truth. Otherwise they are made from the definition when first needed.
    """

    digests: Digests
    definition: Tool | None = None
    stored: Row | None = None
    known_name: str | None = None  # Text can give the name although its definition is another.
    withheld: bool = False  # The definition was removed, because it holds a credential.

    @cached_property
    def _hashed(self) -> tuple[Row, bytes]:
        assert self.definition is not None
        return self.digests.hash(self.definition)

    @property
    def row(self) -> Row:
        return self.stored or self._hashed[0]

    @cached_property
    def full_row(self) -> Row:
        """With the digest of each facet, as a private lock stores it."""
        return self.stored or self.digests.with_facets(self.row, self.definition or {})

    @cached_property
    def name_hash(self) -> str:
        return self.stored["nameHash"] if self.stored else self.digests.name(self.name or "")

    @cached_property
    def exact(self) -> bytes:
        """Far quicker than a digest, and enough to tell that nothing has changed."""
        return exact_bytes(self.definition)

    @property
    def identity(self) -> tuple[str, str | None]:
        """Equal for two entries of one lock file exactly if a model reads the same in both."""
        row = self.row
        return row["schemaHash"], row.get("parameterOrder") or row.get("unlocked")

    @property
    def json(self) -> bytes:
        """The definition as compact JSON, or nothing if it is not known."""
        return self._hashed[1] if self.definition else b""

    @cached_property
    def has_secret(self) -> bool:
        def search(tool: Tool | None) -> bool:
            return may_hold_secret(compact(tool)) and holds_secret(tool)

        return self.digests.memo.by_key(("secret", self.exact), search, self.definition)

    @property
    def name(self) -> str | None:
        return self.definition["name"] if self.definition else self.known_name

    @property
    def label(self) -> str:
        return self.name or f"#{short(self.name_hash)}"

    @property
    def knows_order(self) -> bool:
        """False if a formatter has sorted the parameters of the text that was found for it."""
        if self.definition is None or self.stored is None:
            return self.definition is not None
        return self._hashed[0].get("parameterOrder") == self.stored.get("parameterOrder")


class SharedEntries:
    """One entry for each definition. Only a name that has several of them needs digests."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self._first: dict[tuple[bytes, str | None], Entry] = {}
        self._by_identity: dict[object, Entry] = {}
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> Entry:
        """The first that was added of those in which a model reads the same."""
        if entry.stored is None:
            first = self._first.setdefault((entry.digests.salt, entry.name), entry)
            if first is entry or first.exact == entry.exact:
                return first
            self._by_identity.setdefault(first.identity, first)
        return self._by_identity.setdefault(entry.identity, entry)


class Text(NamedTuple):
    """What is locked outside the lists: a surface's instructions, prompts or resources."""

    digest: str
    value: Any = None  # None if only the digest is known.
    # The digest of each, if the instructions are several system prompts. A request has just one.
    parts: tuple[str, ...] = ()
    withheld: bool = False  # As for a tool.


ToolList = tuple[Entry, ...]


@dataclass(frozen=True, repr=False, eq=False)
class Surface:
    digests: Digests
    dimensions: Dimensions
    policy: Policy
    # At least one. Lists share the entry of a definition, and may define one name differently.
    lists: tuple[ToolList, ...]
    texts: Mapping[str, Text] = field(default_factory=dict)  # By their keys in the files.
    late_tools: bool = False  # Some arrived late at approval, so a check must wait for them.
    # As in the observation that was approved. Only its source reads them.
    began_at: int | None = None
    seen_through: int | None = None
    checked_protocol: str | None = None
    agents: tuple[Agent, ...] = ()  # They are no part of `digest`, because a prompt may change.

    @cached_property
    def tools(self) -> ToolList:
        """Each entry, in order of first appearance."""
        return tuple(dict.fromkeys(chain(*self.lists))) if self.lists[1:] else self.lists[0]

    @property
    def toolsets(self) -> tuple[tuple[int, ...], ...]:
        """The lists as indexes into `tools`, if there is more than one."""
        if not self.lists[1:]:
            return ()
        indexes = {entry: index for index, entry in enumerate(self.tools)}
        return tuple(tuple(map(indexes.__getitem__, listed)) for listed in self.lists)

    @cached_property
    def repeats(self) -> list[int]:
        return count_earlier(self.lists)

    @cached_property
    def digest(self) -> str:
        """The same for a lock and for an observation that is identical to it."""
        rows = ((entry.name_hash, *entry.identity) for entry in self.tools)
        return self._digest(f"{name} {schema} {rest or ''}" for name, schema, rest in rows)

    @cached_property
    def text_digest(self) -> str:
        """The same for a readable lock, which needs no digest of each tool."""
        return self._digest([sha256(b"".join([entry.exact for entry in self.tools]))])

    def _digest(self, tools: Iterable[str]) -> str:
        hashes = {key: text.digest for key, text in self.texts.items()}
        lines = [" ".join([*self.dimensions, hashes.get("instructions", "")]), *tools]
        lines += [f"{key} {hashes[key]}" for key in TEXT_KEYS[1:] if key in hashes]
        lines += [" ".join(["toolset", *map(str, indexes)]) for indexes in self.toolsets]
        return self.digests.of("surface", "\n".join(lines).encode())

    @property
    def has_text(self) -> bool:
        """Whether every definition and text is known, apart from the order of parameters."""
        return all(entry.definition for entry in self.tools) and all(
            text.value for text in self.texts.values()
        )

    @property
    def definitions(self) -> list[Tool]:
        """Those that are known."""
        return [entry.definition for entry in self.tools if entry.definition]

    @property
    def text_values(self) -> dict[str, Any]:
        """Those that are known."""
        return {key: text.value for key, text in self.texts.items() if text.value}

    def map_tools(self, change: Callable[[Entry], Entry]) -> "Surface":
        changed = {entry: change(entry) for entry in self.tools}
        lists = tuple(tuple(map(changed.__getitem__, listed)) for listed in self.lists)
        return replace(self, lists=lists)

    def with_digests(self, digests: Digests) -> "Surface":
        """Under another salt. All its text must be known. Agents have none, and are lost."""
        rehashed = self.map_tools(lambda entry: Entry(digests, entry.definition))
        texts = hash_texts(self.text_values, digests)
        return replace(rehashed, digests=digests, texts=texts, agents=())


@dataclass(frozen=True, repr=False)
class LockFile:
    digests: Digests
    locks: Mapping[str, Surface] = field(default_factory=dict)
    # Oldest first. Only harness logs give a surface more than one.
    observations: Mapping[str, list[Observation]] = field(default_factory=dict)
    # Why a surface's stored observation is unusable, which is no reason to fail the others.
    invalid: Mapping[str, str] = field(default_factory=dict)
    document: Mapping[str, Any] = field(default_factory=dict)  # Only `formats` reads it.
    # What its own observations must be of, and when their age is judged, if the file says so.
    revision: str | None = None
    evaluation_time: int | None = None
    is_readable: bool = False  # It holds definitions, wherever they are known.

    @property
    def surface_ids(self) -> list[str]:
        return list({**self.locks, **self.observations, **self.invalid})

    def digests_of(self, surface_id: str) -> Digests:
        """A surface keeps its kind of digests until it is approved again."""
        lock = self.locks.get(surface_id)
        return lock.digests if lock else self.digests

    def hash_of(self, surface_id: str, surface: Surface) -> str:
        """What a report calls that surface's lock, or an observation of it."""
        lock = self.locks.get(surface_id, surface)
        is_readable = self.is_readable and not any(entry.stored for entry in lock.tools[:1])
        return surface.text_digest if is_readable else surface.digest


def make_surface(
    observation: Observation,
    digests: Digests,
    dimensions: Dimensions,
    policy: Policy,
    lock: Surface | None = None,
) -> Surface:
    """An observation as it is compared with `lock`, whose approved normalization then applies."""
    options = (lock.policy if lock else policy).normalize
    normalized = tool_normalizer(options, digests.memo)
    approved = {entry.name: entry for entry in lock.tools if not entry.stored} if lock else {}

    def entry_of(tool: Tool) -> Entry:
        """A tool that is as approved shares the lock's entry, and is not hashed or searched."""
        if (old := approved.get(tool["name"])) and old.exact == exact_bytes(tool):
            return old
        new = Entry(digests, normalized(tool))
        old = approved.get(new.name)
        return old if old and (old.exact == new.exact or old.identity == new.identity) else new

    entries = tuple(map(entry_of, observation.tools))
    lists: tuple[ToolList, ...] = (entries,)
    places = [0]
    if toolsets := observation.toolsets:
        shown = ([entries[index] for index in indexes] for indexes in toolsets)
        lists, places = distinct_lists(zip(shown, count_earlier(toolsets), strict=True))
    return Surface(
        digests,
        dimensions,
        policy,
        lists,
        hash_texts(normalize_texts(observation, options).texts, digests),
        observation.arrived_late,
        observation.began_at,
        observation.seen_through,
        observation.checked_protocol,
        tuple(
            agent.hashed(digests.of).renumbered(lambda index: [places[index]])
            for agent in observation.agents
        ),
    )


def count_earlier(lists: Sequence[Sequence[Any]]) -> list[int]:
    """For each list, the number of agents that showed the same list before."""
    return [lists[:place].count(listed) for place, listed in enumerate(lists)]


def distinct_lists(
    lists: Iterable[tuple[Iterable[Entry], int]],
) -> tuple[tuple[ToolList, ...], list[int]]:
    """Each list once for each `count_earlier` that comes with it, and the index that each has got.

    A definition has one entry.
    """
    shared: dict[object, Entry] = {}
    merged: dict[tuple[ToolList, int], int] = {}
    places = []
    for tools, earlier in lists:
        entries = tuple(shared.setdefault(tool.identity, tool) for tool in tools)
        places.append(merged.setdefault((entries, earlier), len(merged)))
    return tuple(tools for tools, _ in merged) or ((),), places


def hash_texts(values: Mapping[str, Any], digests: Digests) -> dict[str, Text]:
    texts = {}
    for key, value in values.items():
        if isinstance(value, str):
            parts = [digests.of(key, canonical(part)) for part in split_instructions(value)]
            digest = digests.of(key, canonical(value))
            texts[key] = Text(digest, value, tuple(parts) if parts[1:] else ())
        else:  # Prompts and resources are chosen by name, so their order is not locked.
            texts[key] = Text(digests.of(key, b"\n".join(sorted(map(canonical, value)))), value)
    return texts
