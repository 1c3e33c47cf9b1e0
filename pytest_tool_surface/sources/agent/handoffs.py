"""Recognizing the tools that hand work to another agent, and the agents that they reach."""

import re
from typing import Any, NamedTuple

from pytest_tool_surface.core.surface.observation import Tool
from pytest_tool_surface.sources.agent.arguments import listed_values, properties_of, required_by

_TO_ONE_AGENT = re.compile(r"(?:(?:transfer|hand_?off|delegate)(?:_task|_work)?_to|ask)_(.+)")
# Left out: `transfer_back_to_*`, whose agent is already locked, and CrewAI's
# `ask_question_to_coworker`, which reaches the same agents as `delegate_work_to_coworker`.
_DELEGATES = re.compile(
    r"(?:transfer(?:_task)?_to|hand_?off|delegate)(?:_.+)?|task|agent|sub_?agent(?:_fork)?"
    r"|(?:ask|call|consult|invoke|launch|route_to|run|spawn|switch_to|use)_(?:.+_)?(?:sub)?agent"
)
_TARGET_PARAMETER = re.compile(
    r"(?:to_|target_)?(?:(?:sub_?)?agent|coworker|member|worker)(?:_name|_type|_id)?|target|to"
)
_PROMPT_PARAMETER = re.compile(
    r"(?:task_)?(?:context|description|input|instructions?|message|name|prompt|query|question"
    r"|reason|request|research_topic|summary|task)"
)
_NAME = r"[`'\"]?[\w-]+[`'\"]?"
# A list of agents in prose, and a name in that list.
_LISTS_OF_AGENTS = (
    (r"Available agent types.*\n((?:.+\n?)+)", r"(?m)^- ([\w.:-]+):\s"),  # deepagents, Claude Code
    (r"following coworkers: (.+)", r"([^,\s][^,]*)"),  # CrewAI
    (r"available agents:\s*(\{.*)", r"(?:^\{|['\"], )'([^']+)': "),  # LlamaIndex
    (r"(?s)(\nAgent name: .*)", r"\nAgent name: (\w+)"),  # ADK
    (r"(?s)sub-agents are available:(.*)", r"\n- ([\w-]+) -> "),  # Gemini CLI
    (r"(?i)agents(?: are)?:\s*\n((?:[ \t]*[-*] .*\n?)+)", r"(?m)^\s*[-*] [`*]*([\w-]+)"),
    (
        rf"(?im)agents(?: are)?: ({_NAME}(?:(?:,? and |,? or |, ){_NAME})*)(?:\.|$)",
        r"(?<![\w-])(?!(?:and|or) )([\w-]+)",
    ),
)
_LONGEST_PROSE = 200_000


class Delegation(NamedTuple):
    """One way from a tool to an agent."""

    tool: Tool
    parameter: str | None = None  # The one that selects the agent.
    target: str | None = None  # None for a tool with one agent, or whose agents are not listed.

    @property
    def is_open_ended(self) -> bool:
        return self.parameter is not None and self.target is None

    @property
    def label(self) -> str:
        """As `unfollowed` spells it."""
        name: str = self.tool["name"]
        return name if self.target is None else f"{name}:{self.target}"

    @property
    def agent_name(self) -> str:
        name = snake_case(self.tool["name"])
        named = _TO_ONE_AGENT.fullmatch(name)
        return self.target or (named[1] if named else name)

    @property
    def step(self) -> Any:
        """The step of `via` that takes it."""
        if self.parameter is None:
            return self.tool["name"]
        return {"call": self.tool["name"], "with": {self.parameter: self.target}}


def delegates(tool: Tool) -> bool:
    return bool(_DELEGATES.fullmatch(snake_case(tool["name"]))) or _wraps_agent(tool)


def delegations(tool: Tool, prompt: str = "") -> list[Delegation]:
    """One for each agent that the tool's schema lists, or else its descriptions or `prompt`."""
    for parameter, schema in _parameters(tool).items():
        if _TARGET_PARAMETER.fullmatch(snake_case(parameter)):
            described = schema.get("description") if isinstance(schema, dict) else None
            targets = (
                enumerated_targets(tool, parameter)
                or _targets_in(tool.get("description"))
                or _targets_in(described)
                or _targets_in(prompt)
            )
            return [Delegation(tool, parameter, target) for target in targets] or [
                Delegation(tool, parameter)
            ]
    return [Delegation(tool)]


def enumerated_targets(tool: Tool, parameter: str) -> list[str]:
    values = listed_values(_parameters(tool)[parameter], tool["inputSchema"])
    return list(dict.fromkeys(value for value in values if isinstance(value, str)))


def may_do_more(delegation: Delegation) -> bool:
    """Whether calling it could have an effect, as `transfer_to_account(amount)` would."""
    tool, parameter, _ = delegation
    needed = [name for name in required_by(tool.get("inputSchema")) if name != parameter]
    takes_only_a_prompt = all(_PROMPT_PARAMETER.fullmatch(snake_case(name)) for name in needed)
    return not takes_only_a_prompt or "human" in snake_case(delegation.agent_name).split("_")


def is_same_name(one: str, other: str) -> bool:
    """`Triage Agent`, `triage_agent` and `triage` are the same agent."""
    return _bare(one) == _bare(other)


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[- ]", "_", name.rpartition(".")[2]).lower()


def _bare(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower()).removesuffix("agent")


def _wraps_agent(tool: Tool) -> bool:
    """An agent that is offered as a tool may have any name, but it takes only a prompt."""
    parameters = _parameters(tool)
    if not parameters:
        return False
    return (
        tool["inputSchema"].get("title") == "AgentAsToolInput"  # openai-agents
        or parameters in ({"request": {"type": "string"}}, {"request": {"type": "STRING"}})  # ADK
        or (tool["name"].startswith("ask_") and list(parameters) in (["input"], ["request"]))
        or (tool["name"], *parameters) == ("ConductResearch", "research_topic")  # LangChain
    )


def _parameters(tool: Tool) -> dict[str, Any]:
    return properties_of(tool.get("inputSchema"))


def _targets_in(prose: Any) -> list[str]:
    for section, entry in _LISTS_OF_AGENTS if isinstance(prose, str) else ():
        found = re.search(section, prose[:_LONGEST_PROSE])
        if found and (names := re.findall(entry, found[1])):
            return list(dict.fromkeys(names))
    return []
