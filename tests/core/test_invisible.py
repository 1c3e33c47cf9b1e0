from pytest_tool_surface.core.invisible import code_point, reveal


def test_what_is_drawn_as_nothing_is_spelled_out():
    text = "é 查\n\t\x1b\u2800\U000e0041"
    assert reveal(text, code_point) == "é 查\n<U+0009><U+001B><U+2800><U+E0041>"
