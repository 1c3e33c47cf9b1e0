from anthropic import Anthropic, beta_tool


@beta_tool
def find_order(number: str) -> str:
    """Look up an order by its number."""
    raise SystemExit("a tool was called")


runner = Anthropic().beta.messages.tool_runner(
    model="claude-sonnet-4-5",
    max_tokens=100,
    tools=[find_order],
    messages=[{"role": "user", "content": "Where is order 7?"}],
)
print(runner.until_done().content[0].text)
