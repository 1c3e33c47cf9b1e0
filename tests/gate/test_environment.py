import pytest

from pytest_tool_surface.gate.environment import check_environment


@pytest.mark.parametrize(("surfaces", "value"), [(False, "1"), (True, "surfaces")])
def test_every_release_of_the_plugin_learns_that_an_agent_reads(tmp_path, surfaces, value):
    """The project may have another release than the gate, and would show tool text without this."""
    environment = check_environment(tmp_path, tmp_path, surfaces=surfaces)
    assert environment["TOOL_SURFACE_GATE"] == value
