from pytest_tool_surface.plugin.compat import is_marked_xfail

__all__ = ["is_marked_xfail"]
