"""The places in which we read a request's tools. Tools in any other place fail the request."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.pointers import Path, pointer
from pytest_tool_surface.core.surface.observation import Tool
from pytest_tool_surface.core.surface.union import ToolUnion
from pytest_tool_surface.sources.saved.conversation import Conversation
from pytest_tool_surface.sources.saved.layouts import REQUEST_KEYS
from pytest_tool_surface.sources.saved.places import NOT_DEFINITIONS, definitions_in, public_pointer
from pytest_tool_surface.sources.saved.requests import WRAPPERS
from pytest_tool_surface.sources.saved.restrictions import restricted
from pytest_tool_surface.sources.saved.shapes import objects, read_tools, without
from pytest_tool_surface.sources.saved.unseen import refuse_partial_list

_ABOUT_TOOLS = re.compile(r"(?i)tool|function|mcp")
# The lists and objects of a request that have such a name, and that we understand.
_KNOWN_SETTINGS = re.compile(
    r"(?i)tools|functions|mcp_servers|tool_?(choice|config|calls|results)|function_call"
    r"|function_?calling_?config|automatic_?function_?calling"
    r"|standard_built_in_tools_params"  # LiteLLM's log repeats hosted tools here.
)
_EXTRAS = ("extra_body", "additionalModelRequestFields")
_SWITCHES = ("web_search_options", "compound_custom", "mcp_servers", "container", "multi_agent")
_DEFERRED = {"defer_loading": True}
_PROMPT_ARN = re.compile(r":bedrock:[^:]*:[0-9]*:prompt/")
_SEND_INLINE = "send the prompt and its tools in the request itself for this run"


class NestedToolsError(SourceError):
    """A value has tools, but none where a request or a listing has them."""


def _held_by_provider(what: str, advice: str) -> SourceError:
    return SourceError(
        f"a request refers to {what}, which the provider holds and which can bring tools that "
        f"we cannot read; {advice}"
    )


def hosted_agent() -> SourceError:
    return _held_by_provider("a hosted agent", "lock its definition with a file source")


def tools_in_request(body: Any) -> list[Tool] | None:
    """The tools in a request body or a list result; None if it has no place that holds any."""
    if not isinstance(body, dict):
        return None
    parts = _parts(body)
    for part in parts:
        _refuse_references(part)
    # Groq's `compound_custom.tools` holds settings, which `_hosted` reads.
    compound = [part.get("compound_custom") for part in parts]
    nested = [part for part in parts[1:] if part not in compound]
    places = [body.get("tools"), body.get("functions"), *(part.get("tools") for part in nested)]
    places += [part["functions"] for part in nested if objects(part.get("functions"))]
    places = [place for place in places if place is not None]
    declared = [tool for place in places for tool in read_tools(place)]
    conversation = Conversation(parts)
    switches = [entry for part in parts for entry in _hosted(part)]
    tools = _merged([declared, *conversation.lists]) if conversation.lists else declared
    read = [*places, *conversation.read, *(part.get(key) for part in parts for key in _SWITCHES)]
    has_list = bool(places or conversation.lists or switches)
    _refuse_unread(body, tools if has_list else None, read)
    if not has_list:
        return None
    refuse_partial_list(body, tools)
    return restricted(tools, parts, conversation.changes) + read_tools(switches)


def _refuse_unread(body: dict[str, Any], tools: list[Tool] | None, read: list[Any]) -> None:
    for place, found in definitions_in(body, set(map(id, read))):
        if tools is None:
            raise NestedToolsError(
                "found no tools where a request or a listing has them, but some deeper inside, at "
                f"{public_pointer(body, place)}; save each request body or list by itself",
                category="invalid-observation",
                output=f"The tools are at {pointer(place)}",
            )
        if not _is_copy(found, tools):
            raise _unread(body, place)
    if not REQUEST_KEYS.isdisjoint(body):
        for place in _unknown_settings(body):
            raise _unread(body, place)


def _is_copy(entries: Any, tools: list[Tool]) -> bool:
    """A log may repeat a request's tools, as the provider's client was given them."""
    try:
        return all(tool in tools for tool in read_tools(entries))
    except SourceError:
        return False


def _unknown_settings(part: dict[str, Any], place: Path = ()) -> Iterator[Path]:
    for key, member in part.items():
        is_about_tools = _ABOUT_TOOLS.search(key)
        if is_about_tools and not _KNOWN_SETTINGS.fullmatch(key):
            if member and isinstance(member, dict | list):
                yield (*place, key)
        elif isinstance(member, dict) and key in (*WRAPPERS, *_EXTRAS, "toolConfig", "tool_config"):
            yield from _unknown_settings(member, (*place, key))


def _unread(body: dict[str, Any], place: Path) -> SourceError:
    return SourceError(
        f"{public_pointer(body, place)} has tools or settings for them, and is not a place that "
        "we read; move them to the request's own list, or select one list of a file with `at`",
        category="invalid-observation",
        output=f"The place is {pointer(place)}",
    )


def refuse_earlier_turns(
    body: dict[str, Any], was_seen: Callable[[str], bool], *, is_request: bool = False
) -> None:
    """Tools stay in force from earlier turns, so each id must come from a turn that we read.

    Unless `is_request`, the body may be a log's row, where `conversation` or `agent` is a label.
    """
    for part in objects([body, *map(body.get, WRAPPERS)]):
        ids = [part.get(key) for key in ("previous_response_id", "previous_interaction_id")]
        has_turn = "input" in part or (is_request and part is body)
        if has_turn or "model" in part:
            ids.append(part.get("conversation"))
        ids += [thread.get("previous_message_id") for thread in objects([part.get("thread")])]
        ids += [
            item
            for item in objects(part.get("input"))
            if (item.get("type") in ("item_reference", None) and "role" not in item)
            or item.keys() - {"type"} == {"id"}
        ]
        for reference in ids:
            text = reference.get("id") if isinstance(reference, dict) else reference
            if text and isinstance(text, str) and not was_seen(text):
                raise _held_by_provider(
                    "an earlier conversation", "start a new one for this run or recording"
                )
        if isinstance(part.get("agent"), str) and has_turn and "model" not in part:
            raise hosted_agent()


def refuse_stored_prompt(model: Any) -> None:
    """Bedrock takes a stored prompt's ARN in place of a model's."""
    if isinstance(model, str) and _PROMPT_ARN.search(model):
        raise _held_by_provider("a stored prompt", _SEND_INLINE)


def refuse_preset(body: Any) -> None:
    """An OpenRouter preset is kept in the user's account, and can add tools to a request."""
    for part in _parts(body) if isinstance(body, dict) else ():
        fallbacks = part.get("models")
        models = [part.get("model"), *(fallbacks if isinstance(fallbacks, list) else ())]
        named = isinstance(part.get("preset"), str) and part["preset"]
        if named or any(isinstance(model, str) and "@preset/" in model for model in models):
            raise _held_by_provider(
                "an OpenRouter preset",
                "name the model itself, or add `allowPresets: true` to the source to lock only "
                "the tools that the request shows",
            )


def _parts(body: dict[str, Any]) -> list[dict[str, Any]]:
    """The body, and any member that a client or a provider may put tools in, like `toolConfig`."""
    parts = [body]
    for key, member in body.items():
        if isinstance(member, dict) and key not in NOT_DEFINITIONS:
            # The `params` of an MCP call hold its arguments, which are data.
            parts += _parts(without(member, ["arguments"])) if key in WRAPPERS else [member]
    return parts


def _refuse_references(part: dict[str, Any]) -> None:
    refuse_stored_prompt(part.get("modelId"))
    if isinstance(part.get("prompt"), dict) and "id" in part["prompt"]:
        raise _held_by_provider("a stored prompt", _SEND_INLINE)
    if part.get("cachedContent") or part.get("cached_content"):
        raise _held_by_provider("cached content", _SEND_INLINE)


def _hosted(part: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Tools that a request switches on outside its list."""
    container, agents = part.get("container"), part.get("multi_agent")
    if part.get("web_search_options") is not None:
        yield {"web_search_options": part["web_search_options"]}
    if part.get("compound_custom"):
        yield {"compound_custom": part["compound_custom"]}
    if part.get("mcp_servers"):
        yield {"mcp_servers": part["mcp_servers"]}
    if isinstance(container, dict) and container.get("skills"):
        yield {"container": without(container, ["id"])}  # The id is new in each conversation.
    if isinstance(agents, dict) and agents.get("enabled"):
        yield {"multi_agent": agents}


def _merged(lists: list[list[Tool]]) -> list[Tool]:
    """A conversation may show a tool again, as when a search loads one that was deferred."""
    union, deferred = ToolUnion(), dict[str, Any]()
    for tools in lists:
        # A tool that is shown again need not say again that it was deferred.
        union.add([{**tool, **deferred.get(tool["name"], {})} for tool in tools])
        deferred |= {tool["name"]: _DEFERRED for tool in tools if tool.get("defer_loading") is True}
    if union.unstable:
        raise SourceError(
            "a request redefines a tool in the middle of its conversation; "
            "give the new definition a name of its own, or lock each in a surface of its own",
            category="unstable-observation",
        )
    return union.tools
