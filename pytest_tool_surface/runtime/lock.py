"""`load_lock`: checking a running service's requests against its lock file."""

import inspect
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from pytest_tool_surface.core.compare.categories import Finding
from pytest_tool_surface.core.compare.judge import CheckOptions, unobserved
from pytest_tool_surface.core.compare.verdict import Verdict
from pytest_tool_surface.core.errors import SourceError, describe_foreign, usage_error
from pytest_tool_surface.core.formats.jsontext import parse_json
from pytest_tool_surface.core.plan import SurfacePlan
from pytest_tool_surface.core.surface.model import LockFile
from pytest_tool_surface.core.surface.observation import Observation
from pytest_tool_surface.runtime.lock_file import judge_shown, locked_ids, name_hash, read_lock
from pytest_tool_surface.runtime.transport import intercept
from pytest_tool_surface.sources.saved.reader import (
    as_invalid_observation,
    observe_object,
    observe_text,
    observe_values,
)

_Client = TypeVar("_Client")
# Reads one request, given `include_prompt` and `allow_presets`. Raises `SourceError`.
_Observe = Callable[[bool, bool], Observation]

_log = logging.getLogger("pytest_tool_surface")


@dataclass(frozen=True, repr=False)
class CheckResult:
    """The verdict on one request. It holds no tool text, so it is safe to log."""

    _verdict: Verdict

    @property
    def surface_id(self) -> str | None:
        """None if `match` had no tools to choose a surface by."""
        return self._verdict.surface_id or None

    @property
    def conformant(self) -> bool:
        return not self._verdict.findings

    @property
    def categories(self) -> dict[str, int]:
        return dict(self._verdict.categories)

    def raise_for_drift(self) -> None:
        """Raises `DriftError` for drift, and another `SurfaceError` for a fault."""
        if not self.conformant:
            raise self._verdict.failure()

    def __bool__(self) -> bool:
        return self.conformant

    def __str__(self) -> str:
        return "; ".join(self._verdict.describe())

    def __repr__(self) -> str:
        return f"CheckResult(conformant={self.conformant}, categories={self.categories})"


@dataclass(frozen=True, repr=False)
class LoadedLock:
    """A lock file in memory. It never changes, so threads can share it."""

    _file: LockFile

    @property
    def surface_ids(self) -> list[str]:
        return list(self._file.locks)

    def check(self, surface_id: str, request: object, *, partial: bool = False) -> CheckResult:
        """Compare a request, as an object or as JSON text, with one locked surface.

        The request must show one of the surface's lists: all of it, or with `partial` any part.
        A request that cannot be read is a result too, with the category of its fault.
        """
        return CheckResult(self._judge(surface_id, _observer(request, _observe_request), partial))

    def match(
        self, request: object, *, surfaces: Iterable[str] | None = None, partial: bool = False
    ) -> CheckResult:
        """Like `check`, with the surface that the request matches, or else the nearest one.

        `surfaces` limits the candidates. A request that shows no tools is conformant.
        """
        observe = _observer(request, _observe_request)
        return CheckResult(self._match(self._candidates(surfaces), observe, partial))

    def attach(
        self,
        client: _Client,
        *,
        block: bool = False,
        on_drift: Callable[[CheckResult], object] | None = None,
        surfaces: Iterable[str] | None = None,
        partial: bool = False,
    ) -> _Client:
        """Make an httpx or httpx2 client `match` each request that it sends, and return it.

        A request that is not conformant is logged and given to `on_drift`. With `block` it is not
        sent, and the client answers it with status 400.
        """
        candidates = self._candidates(surfaces)
        if not candidates or set(candidates) - self._file.locks.keys():
            raise usage_error(f"surfaces must be a list of locked ids; {locked_ids(self._file)}")
        if inspect.iscoroutinefunction(on_drift):
            raise usage_error("on_drift is never awaited; give a plain function")

        def refusal(body: bytes) -> str | None:
            if not body:
                return None
            result = CheckResult(self._match(candidates, _observer(body, _observe_body), partial))
            if result.conformant:
                return None
            message = _report(result, block, on_drift)
            return message if block else None

        intercept(client, refusal)
        return client

    def _candidates(self, surfaces: Iterable[str] | None) -> list[str]:
        if isinstance(surfaces, str):
            return [surfaces]
        return self.surface_ids if surfaces is None else list(surfaces)

    def _judge(self, surface_id: str, observe: _Observe, partial: bool) -> Verdict:
        lock = self._file.locks.get(surface_id)
        if lock is None:
            return self._fault(surface_id, "unexpected-surface", locked_ids(self._file))
        include_prompt = "systemPrompt" in lock.policy.source.get("include", ())
        try:
            observation = observe(include_prompt, self._allows_presets(surface_id))
        except SourceError as error:
            return self._fault(surface_id, error.code, error.message)
        return judge_shown(self._file, surface_id, observation, "partial" if partial else "request")

    def _match(self, candidates: list[str], observe: _Observe, partial: bool) -> Verdict:
        for surface_id in candidates:
            if surface_id not in self._file.locks:
                return self._judge(surface_id, observe, partial)
        try:
            shown = observe(False, any(map(self._allows_presets, candidates)))
        except SourceError as error:
            return Verdict("").plus([Finding(error.code)], error.message)
        if not shown.tools:
            return Verdict("")
        if not candidates:
            return Verdict("").plus([Finding("unexpected-surface")], "no surface is a candidate")
        verdicts = []
        for surface_id in self._nearest(candidates, shown, partial):
            verdicts.append(self._judge(surface_id, observe, partial))
            if not verdicts[-1].findings:
                break
        return min(verdicts, key=lambda verdict: len(verdict.findings))

    def _nearest(self, candidates: list[str], shown: Observation, partial: bool) -> list[str]:
        """The surfaces whose names are nearest to the request's. Only those can match it."""
        hashed: dict[object, frozenset[str]] = {}
        distances = {}
        for surface_id in candidates:
            lock = self._file.locks[surface_id]
            naming = lock.digests, repr(lock.policy.normalize.get("replace"))
            if naming not in hashed:
                hashed[naming] = frozenset(name_hash(lock, tool["name"]) for tool in shown.tools)
            names = hashed[naming]
            # Sharing a tool comes first, or a small surface would be near to every request.
            distances[surface_id] = min(
                (names.isdisjoint(listed), len(names - listed if partial else names ^ listed))
                for listed in self._listed_names[surface_id]
            )
        least = min(distances.values())
        return [surface_id for surface_id in distances if distances[surface_id] == least]

    @cached_property
    def _listed_names(self) -> dict[str, list[frozenset[str]]]:
        return {
            surface_id: [frozenset(entry.name_hash for entry in tools) for tools in lock.lists]
            for surface_id, lock in self._file.locks.items()
        }

    def _allows_presets(self, surface_id: str) -> bool:
        return bool(self._file.locks[surface_id].policy.source.get("allowPresets"))

    def _fault(self, surface_id: str, category: str, note: str) -> Verdict:
        return unobserved(self._file, surface_id, SurfacePlan(), CheckOptions(0), category, note)


def load_lock(path: str | PathLike[str]) -> LoadedLock:
    """Read a `*.surface.json` file. Raises `InvalidInputError`."""
    return LoadedLock(read_lock(Path(path)))


def _observer(request: Any, read: Callable[..., Observation]) -> _Observe:
    """Surfaces that ask for the same options share one reading of the request."""

    @cache
    def observe(include_prompt: bool, allow_presets: bool) -> Observation:
        return read(
            request, include_prompt=include_prompt, allow_presets=allow_presets, is_live=True
        )

    return observe


def _observe_request(request: object, **options: bool) -> Observation:
    if isinstance(request, bytes | bytearray | str):
        return observe_text(request if isinstance(request, str) else bytes(request), **options)
    return observe_object(request, **options)


def _observe_body(body: bytes, **options: bool) -> Observation:
    with as_invalid_observation():
        value = parse_json(body, "INVALID", "the request")
        # `model` marks it as a request. A body with only a name and a description, such as that
        # of a new vector store, would otherwise be read as one saved tool.
        request = {"model": "", **value} if type(value) is dict else value
        return observe_values([request], **options)


def _report(
    result: CheckResult, block: bool, on_drift: Callable[[CheckResult], object] | None
) -> str:
    nearest = f" The nearest surface is {result.surface_id}." if result.surface_id else ""
    message = (
        f"tool-surface {'blocked' if block else 'let through'} a request that does not match the "
        f"lock file: {result}.{nearest} To review the change, run pytest --surface-explain"
    )
    _log.log(logging.ERROR if block else logging.WARNING, "%s", message)
    try:
        if on_drift:
            on_drift(result)
    except Exception as error:  # The SDK would retry it as a failed connection.
        _log.error("on_drift raised %s", describe_foreign(error))
    return message
