import pytest

from pytest_tool_surface.core.impact import find_renames


def tool(name, description, *parameters):
    schema = {"type": "object", "properties": dict.fromkeys(parameters, True)}
    return {"name": name, "description": description, "inputSchema": schema}


def renames(removed, added):
    return [(old["name"], new["name"]) for old, new in find_renames(removed, added)]


@pytest.mark.parametrize(
    ("old", "new", "is_rename"),
    [
        (tool("find", "Find one order.", "id"), tool("lookup", "Find one order.", "id"), True),
        (tool("ping", "Check the server."), tool("health", "Check the server."), True),
        (
            tool("getOrder", "Get an order.", "id"),
            tool("get_order", "Fetch an order.", "order_id"),
            True,
        ),
        (
            tool("run_read_sql", "Run a statement in the shop.", "sql"),
            tool("run_sql", "Execute SQL. Writes are off by default.", "sql"),
            True,
        ),
        (
            tool("get_order", "Get one order by its number.", "id"),
            tool("delete_order", "Delete one order by its number.", "id"),
            False,
        ),
        (
            tool(
                "get_order",
                "Get one order of the shop by its number, with its lines and its payments.",
                "id",
            ),
            tool(
                "delete_order",
                "Delete one order of the shop by its number, with its lines and its payments.",
                "id",
            ),
            False,
        ),
        (
            tool("search", "Search the manual.", "text"),
            tool("search_orders", "List paid orders.", "day"),
            False,
        ),
        (tool("start", None), tool("stop", None), False),
        (
            {"name": "<web_search>", "type": "web_search"},
            {"name": "<shell>", "type": "shell"},
            False,
        ),
    ],
)
def test_what_counts_as_a_rename(old, new, is_rename):
    assert find_renames([old], [new]) == ([(old, new)] if is_rename else [])


def test_a_tool_is_paired_once_with_its_best_match():
    removed = [tool("list", "List orders.", "day"), tool("find_order", "Find one order.", "id")]
    added = [
        tool("find_order_v2", "Find any order.", "id"),
        tool("find_order_v1", "Find one order.", "id"),
    ]
    assert renames(removed, added) == [("find_order", "find_order_v1")]
    assert renames(removed, []) == renames([], added) == []


@pytest.mark.heavy
def test_a_new_prefix_on_the_largest_surface():
    words = [
        f"{a}{b}" for a in "bcdfghjk" for b in ("an", "en", "in", "on", "un", "ar", "er", "or")
    ]
    names = [f"{one}_{other}x" for one in words for other in words]
    removed = [tool(name, "Call the API.", "id") for name in names]
    added = [tool(f"shop_{name}", "Call the API.", "id") for name in reversed(names)]
    assert renames(removed, added) == [(name, f"shop_{name}") for name in names]
