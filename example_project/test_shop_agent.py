import shop_agent


def test_a_refund_is_for_the_whole_order():
    assert shop_agent.refund_order("A1") == {"refunded": shop_agent.find_order("A1")["total"]}
