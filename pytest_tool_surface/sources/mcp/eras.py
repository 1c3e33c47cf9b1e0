"""Listing a server in each era of the protocol that a host may choose.

Until 2025-11-25 a session opens with `initialize`. The stateless era opens with `server/discover`,
and a server may show other tools in it. One connection has only one era.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from pytest_tool_surface.core.canonical import canonical
from pytest_tool_surface.core.surface.observation import Observation, join_instructions
from pytest_tool_surface.core.surface.union import Toolsets
from pytest_tool_surface.sources.mcp.listing import Listing, ListingOptions
from pytest_tool_surface.sources.mcp.session import (
    FIRST_ROBUST_REVISION,
    STATELESS_REVISION,
    EraRefusedError,
    Opening,
)

Connect = Callable[[ListingOptions], Listing]  # It opens a new connection and lists the server.


def list_eras(connect: Connect, options: ListingOptions, *, is_stream: bool) -> Observation:
    """`is_stream` says that replies come in order on one stream, and each connection is a start."""

    def listed(opening: Opening, *, only_stateless: bool = False) -> Listing:
        return connect(options._replace(opening=opening, only_stateless=only_stateless))

    if options.revision:
        is_stateless = options.revision == STATELESS_REVISION
        return listed("stateless" if is_stateless else "handshake").observation
    known = options.checked_revision
    with suppress(EraRefusedError):  # The server has changed since approval, so ask in every way.
        if known == STATELESS_REVISION:
            return _combined([listed("stateless")])
        if known and known >= FIRST_ROBUST_REVISION and is_stream:
            listing = listed("both")
            if not listing.has_stateless:
                return _combined([listing])
    first = listed("handshake")
    # An unknown method takes older servers down, and over HTTP for all their clients.
    if first.has_stateless or first.revision < FIRST_ROBUST_REVISION:
        return _combined([first])
    try:
        # A server that ignores `server/discover` would leave us waiting, unless more follows it.
        second = listed("both", only_stateless=True) if is_stream else listed("stateless")
    except EraRefusedError:  # A stream's server that this ends cannot be asked both at once.
        return first.observation if is_stream else _combined([first])
    if not second.has_stateless:
        return _combined([first])
    return _combined(
        [first, second if second.revision == STATELESS_REVISION else listed("stateless")]
    )


def _combined(listings: Sequence[Listing]) -> Observation:
    """If the eras agree, later checks need only the last."""
    seen, toolsets = [listing.observation for listing in listings], Toolsets()
    for observation in seen[:-1]:
        toolsets.add(observation.tools)
    # `Toolsets` passes over an empty list.
    has_new_list = bool(seen[0].tools) != bool(seen[-1].tools)
    has_new_list |= len(seen) > 1 and toolsets.add(seen[-1].tools)
    notes = tuple(dict.fromkeys(chain(*(observation.notes for observation in seen))))
    merged = replace(seen[0], notes=notes, arrived_late=any(era.arrived_late for era in seen))
    if not has_new_list and canonical(seen[0].texts) == canonical(seen[-1].texts):
        return replace(merged, checked_protocol=listings[-1].revision)
    tools, lists = toolsets.fields()
    note = (
        f"The server shows something else in protocol {listings[-1].revision} than in "
        f"{listings[0].revision}. Hosts use both, so both are locked; `protocol` pins one."
    )
    return replace(
        merged,
        tools=tools,
        toolsets=lists,
        instructions=join_instructions(era.instructions for era in seen),
        prompts=tuple({canonical(item): item for era in seen for item in era.prompts}.values()),
        resources=tuple({canonical(item): item for era in seen for item in era.resources}.values()),
        notes=(note, *notes),
    )
