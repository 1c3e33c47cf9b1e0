"""Every place in a request that can show a model a tool."""

import re
from collections.abc import Iterator
from typing import Any

from pytest_tool_surface.core.errors import SourceError
from pytest_tool_surface.core.surface.observation import Tool
from pytest_tool_surface.core.surface.union import ToolUnion
from pytest_tool_surface.sources.saved.shapes import invalid, objects, read_tools, within, without
from pytest_tool_surface.sources.saved.unseen import refuse_partial_list

_NOT_DEFINITIONS = (
    *("tool_choice", "capabilities"),
    *("metadata", "_meta", "requestMetadata", "labels"),  # Their keys are the user's own.
)
_CONVERSATION_KEYS = ("messages", "input", "contents", "arguments")
_LIST_KEYS = ("tools", "functions", "functionDeclarations", "function_declarations")
_PROMPT_ARN = re.compile(r":bedrock:[^:]*:[0-9]*:prompt/")
_SEND_INLINE = "send the prompt and its tools in the request itself for this run"


def held_by_provider(what: str, advice: str) -> SourceError:
    return SourceError(
        f"a request refers to {what}, which the provider holds and which can bring tools that "
        f"we cannot read; {advice}"
    )


def tools_in_request(body: Any) -> list[Tool] | None:
    """The tools in a request body or a list result; None if it has no place that holds any."""
    if not isinstance(body, dict):
        return None
    parts = _parts(body)
    refuse_stored_prompt(body.get("modelId"))
    for part in parts:
        _refuse_references(part)
    # Groq's `compound_custom.tools` holds settings, which `_hosted` reads.
    compound = [part.get("compound_custom") for part in parts]
    nested = [part.get("tools") for part in parts[1:] if part not in compound]
    places = [body.get("tools"), body.get("functions"), *nested]
    lists = [read_tools(place) for place in places if place is not None]
    added = list(_added_in_conversation(body))
    hosted = read_tools([entry for part in parts for entry in _hosted(part)])
    if not (lists or added or hosted):
        return None
    declared = [tool for tools in lists for tool in tools]
    tools = (_merged([declared, *added]) if added else declared) + hosted
    refuse_partial_list(body, tools)
    return tools


def hides_tools(value: Any) -> bool:
    """Whether a value in which `tools_in_request` found nothing has tools further down."""
    if isinstance(value, list):
        return any(map(hides_tools, value))
    if not isinstance(value, dict):
        return False
    if "inputSchema" in value or "input_schema" in value:
        return True
    if any(objects(value.get(key)) for key in _LIST_KEYS):
        return True
    return any(map(hides_tools, without(value, (*_NOT_DEFINITIONS, *_CONVERSATION_KEYS)).values()))


def refuse_stored_prompt(model: Any) -> None:
    """Bedrock takes a stored prompt's ARN in place of a model's."""
    if isinstance(model, str) and _PROMPT_ARN.search(model):
        raise held_by_provider("a stored prompt", _SEND_INLINE)


def refuse_preset(body: Any) -> None:
    """An OpenRouter preset is kept in the user's account, and can add tools to a request."""
    for part in _parts(body) if isinstance(body, dict) else ():
        fallbacks = part.get("models")
        models = [part.get("model"), *(fallbacks if isinstance(fallbacks, list) else ())]
        named = isinstance(part.get("preset"), str) and part["preset"]
        if named or any(isinstance(model, str) and "@preset/" in model for model in models):
            raise held_by_provider(
                "an OpenRouter preset",
                "name the model itself, or add `allowPresets: true` to the source to lock only "
                "the tools that the request shows",
            )


def _parts(body: dict[str, Any]) -> list[dict[str, Any]]:
    """The body, and any member that a client or a provider may put tools in, like `toolConfig`."""
    members = (member for key, member in body.items() if key not in _NOT_DEFINITIONS)
    return [body, *(member for member in members if isinstance(member, dict))]


def _refuse_references(part: dict[str, Any]) -> None:
    if isinstance(part.get("prompt"), dict) and "id" in part["prompt"]:
        raise held_by_provider("a stored prompt", _SEND_INLINE)
    if part.get("cachedContent") or part.get("cached_content"):
        raise held_by_provider("cached content", _SEND_INLINE)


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


def _added_in_conversation(body: dict[str, Any]) -> Iterator[list[Tool]]:
    """Each group of definitions among the messages. Removals and references define nothing."""
    for item in objects(body.get("input")) + objects(body.get("messages")):
        tools = item.get("tools")
        if item.get("type") == "mcp_list_tools":
            yield within(item.get("server_label"), tools or [])
        elif item.get("type") == "configuration_update" and isinstance(tools, dict):
            for entries in without(tools, ["remove"]).values():
                yield _defined(entries or [])
        elif tools is not None:  # `additional_tools`, `tool_search_output`, Kimi's system message.
            yield read_tools(tools)
        for block in objects(item.get("content")):
            if block.get("type") == "mcp_tool_listing":
                yield within(block.get("mcp_server_name"), block.get("tools"))
            # A compaction block carries the changes of the turns that it replaced.
            for change in [block, *objects(block.get("tool_changes"))]:
                if change.get("type") == "tool_addition":
                    yield _defined([change.get("tool")])


def _defined(entries: Any) -> list[Tool]:
    if not isinstance(entries, list) or objects(entries) != entries:
        raise invalid("a change of tools in the conversation is malformed; fix the request")
    return read_tools([entry.get("definition") for entry in entries if not _is_reference(entry)])


def _is_reference(entry: dict[str, Any]) -> bool:
    refers = "reference" in entry or str(entry.get("type")).endswith("_reference")
    return refers and entry.get("definition") is None


def _merged(lists: list[list[Tool]]) -> list[Tool]:
    """A conversation may show a tool again, as when a search loads one that was deferred."""
    union = ToolUnion()
    for tools in lists:
        union.add(tools)
    if union.unstable:
        raise SourceError(
            "a request redefines a tool in the middle of its conversation; "
            "give the new definition a name of its own, or lock each in a surface of its own",
            category="unstable-observation",
        )
    return union.tools
