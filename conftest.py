"""Test tiers: `pytest` runs the quick one, `--heavy` both, and `--heavy -m heavy` the other.

The heavy tier is tests/heavy, which needs the `test-heavy` extra, and the slow tests elsewhere
that are marked `heavy`.
"""

import pytest

pytest_plugins = ["pytester"]


def pytest_addoption(parser):
    parser.addoption("--heavy", action="store_true", help="also run the heavy tests")


def pytest_configure(config):
    config.addinivalue_line("markers", "heavy: a slow test, which runs only with --heavy")


def pytest_ignore_collect(collection_path, config):
    left_out = ["data"] if config.getoption("heavy") else ["data", "heavy"]
    return collection_path in [config.rootpath / "tests" / name for name in left_out] or None


@pytest.hookimpl(tryfirst=True)  # Before -m reads the marks.
def pytest_collection_modifyitems(config, items):
    if not config.getoption("heavy"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("heavy")])
        items[:] = [item for item in items if not item.get_closest_marker("heavy")]
    for item in items:
        if item.path.is_relative_to(config.rootpath / "tests" / "heavy"):
            item.add_marker("heavy")


@pytest.fixture
def shared_data(request):
    """Other makers' samples, which are read in place from beside the checkout."""
    folder = request.config.rootpath.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no third-party samples beside the checkout")
    return folder
