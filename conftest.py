"""Test tiers: `pytest` runs the quick one, `pytest --heavy` adds real agents and browsers."""

import pytest

pytest_plugins = ["pytester"]


def pytest_addoption(parser):
    parser.addoption("--heavy", action="store_true", help="also run tests/heavy")


def pytest_ignore_collect(collection_path, config):
    left_out = ["data"] if config.getoption("heavy") else ["data", "heavy"]
    return collection_path in [config.rootpath / "tests" / name for name in left_out] or None


@pytest.fixture
def shared_data(request):
    """Other makers' samples, which are read in place from beside the checkout."""
    folder = request.config.rootpath.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no third-party samples beside the checkout")
    return folder
