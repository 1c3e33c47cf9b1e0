import pytest

from tests.gate.conftest import home, project

__all__ = ["home", "project"]


def pytest_itemcollected(item):
    if item.path.name.startswith("server.surface."):
        item.add_marker(pytest.mark.heavy)
