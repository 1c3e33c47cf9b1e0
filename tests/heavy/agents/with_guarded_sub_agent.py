"""An agent that is wrapped as a tool, and whose guardrail runs at the same time as it."""

from agents import Agent, GuardrailFunctionOutput, Runner, function_tool, input_guardrail
from pydantic import BaseModel


@function_tool
def search(query: str) -> str:
    """Search the handbook."""
    return "Nothing was found."


class Verdict(BaseModel):
    is_relevant: bool


judge = Agent(name="judge", instructions="Judge the question.", output_type=Verdict, tools=[])


@input_guardrail
async def is_on_topic(context, agent, question):
    verdict = (await Runner.run(judge, question)).final_output
    return GuardrailFunctionOutput(verdict, tripwire_triggered=not verdict.is_relevant)


handbook = Agent(name="handbook", tools=[search], input_guardrails=[is_on_topic])
triage = Agent(name="triage", tools=[handbook.as_tool("handbook", "Ask the handbook.")])
Runner.run_sync(triage, "How do I return an order?")
