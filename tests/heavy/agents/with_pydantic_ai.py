import sys

from pydantic import BaseModel
from pydantic_ai import Agent


class Verdict(BaseModel):
    late: bool


agent = Agent("openai-chat:gpt-5", output_type=Verdict if "structured" in sys.argv else str)


@agent.tool_plain
def find_order(number: str) -> str:
    """Look up an order by its number."""
    raise SystemExit("a tool was called")


print(agent.run_sync("Where is order 7?").output)
