"""A shop's support agent: its tools, and which of them each role is shown."""

ORDERS = {"A1": {"status": "shipped", "total": 40}}


def find_order(order_id):
    return ORDERS[order_id]


def refund_order(order_id):
    return {"refunded": ORDERS[order_id]["total"]}


def search_orders(status):
    return [order_id for order_id, order in ORDERS.items() if order["status"] == status]


def define(function, description, *, read_only, **parameters):
    properties = {
        name: {"type": "string", "description": text} for name, text in parameters.items()
    }
    return {
        "name": function.__name__,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties, "required": list(parameters)},
        "annotations": {"readOnlyHint": read_only},
    }


FIND = define(find_order, "Find one order.", read_only=True, order_id="The order's number.")
SEARCH = define(search_orders, "List orders by status.", read_only=True, status="Such as shipped.")
REFUND = define(refund_order, "Refund one order.", read_only=False, order_id="The order's number.")


def tools_for(role):
    return {
        "owner": [FIND, SEARCH, REFUND],
        "reader": [FIND, SEARCH],
        "triage": [FIND, SEARCH],
    }[role]
