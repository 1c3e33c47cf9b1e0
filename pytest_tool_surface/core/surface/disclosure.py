"""Which text a surface may show: what matches its digests, and holds no credential."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_tool_surface.core.surface.digests import Digests
from pytest_tool_surface.core.surface.model import Entry, Surface, Text, hash_texts
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.core.surface.secrets import holds_secret


class TextPool:
    """Text that nobody has verified, looked up by digest. It is hashed only when asked for."""

    def __init__(self, sources: Iterable[Surface | Observation]) -> None:
        self._entries = defaultdict[str, list[Entry]](list)  # By name.
        self._values: list[Mapping[str, Any]] = []
        self._names: dict[Digests, dict[str, str]] = {}
        self._versions: dict[tuple[Digests, str], list[Entry]] = {}
        self._texts: dict[Digests, dict[str, Any]] = {}
        unsalted = Digests(b"")
        for source in sources:
            if isinstance(source, Surface):
                entries, values = list(source.tools), source.text_values
            else:
                entries, values = [Entry(unsalted, tool) for tool in source.tools], source.texts
            self._values.append(values)
            for entry in entries:
                if entry.definition:
                    self._entries[entry.definition["name"]].append(entry)

    def complete(self, entry: Entry) -> Entry:
        """The entry with what is known of it. Parameters in the locked order are preferred."""
        if entry.knows_order or not (name := self._name(entry)):
            return entry
        schema_hash = entry.row["schemaHash"]
        found = [v for v in self._hashed(entry.digests, name) if v.row["schemaHash"] == schema_hash]
        found.sort(key=lambda version: version.identity != entry.identity)
        definition = entry.digests.covered(found[0].definition or {}) if found else entry.definition
        return Entry(entry.digests, definition, entry.stored, name)

    def complete_text(self, text: Text, digests: Digests) -> Text:
        if text.value:
            return text
        if digests not in self._texts:
            hashed = (hash_texts(values, digests).values() for values in self._values)
            self._texts[digests] = {seen.digest: seen.value for texts in hashed for seen in texts}
        return text._replace(value=self._texts[digests].get(text.digest))

    def _name(self, entry: Entry) -> str | None:
        if entry.digests not in self._names:
            self._names[entry.digests] = {entry.digests.name(name): name for name in self._entries}
        return self._names[entry.digests].get(entry.name_hash)

    def _hashed(self, digests: Digests, name: str) -> list[Entry]:
        if (digests, name) not in self._versions:
            entries = (
                e if e.digests == digests and not e.stored else Entry(digests, e.definition)
                for e in self._entries[name]
            )
            self._versions[digests, name] = list({e.identity: e for e in entries}.values())
        return self._versions[digests, name]


def with_text(surface: Surface, pools: Iterable[TextPool]) -> Surface:
    """All of the result may be shown. A later pool is read only if something is still missing."""
    remaining = iter(pools)
    while not _is_known(surface) and (pool := next(remaining, None)):
        texts = {k: pool.complete_text(text, surface.digests) for k, text in surface.texts.items()}
        surface = replace(surface.map_tools(pool.complete), texts=texts)
    return without_secrets(surface)


def _is_known(surface: Surface) -> bool:
    return surface.has_text and all(entry.knows_order for entry in surface.tools)


def without_secrets(surface: Surface, masked: Mapping[str, str] | None = None) -> Surface:
    """`masked` gives, by name hash, the first name of what held one before it was normalized."""
    allowed, also = surface.policy.allow_examples, masked or {}

    def shown(entry: Entry) -> Entry:
        # A stored name is searched too, because it was found without its definition.
        is_secret = entry.has_secret if entry.definition else holds_secret(entry.known_name)
        is_masked = also and entry.name_hash in also
        if not is_masked and (not is_secret or entry.name_hash in allowed):
            return entry
        name = None if holds_secret([entry.name, also.get(entry.name_hash)]) else entry.name
        return Entry(entry.digests, None, entry.full_row, name, withheld=True)

    texts = dict(surface.texts)
    secret = secret_texts(surface.text_values, allowed, surface.digests)
    for key, text in surface.texts.items():
        if key in secret or surface.digests.name(f"<{key}>") in also:
            texts[key] = text._replace(value=None, withheld=True)
    return replace(surface.map_tools(shown), texts=texts)


def secret_texts(values: Mapping[str, Any], allowed: Sequence[str], digests: Digests) -> list[str]:
    """Which of the instructions, prompts and resources hold a credential."""
    return [
        key
        for key, value in values.items()
        if holds_secret(value if isinstance(value, str) else list(value))
        and digests.name(f"<{key}>") not in allowed
    ]
