"""Test tiers: `pytest` runs the quick one, `--heavy` both, and `--heavy -m heavy` the other.

The heavy tier is tests/heavy, which needs the `test-heavy` extra, and the slow tests elsewhere
that are marked `heavy`.
"""

import os

import pytest

pytest_plugins = ["pytester"]
NO_SAMPLES = "no third-party samples beside the checkout"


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


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))


def fail_if_skipped(report):
    """CI can install whatever a test needs, except the samples."""
    if os.environ.get("FAIL_ON_SKIP") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if NO_SAMPLES not in reason:
            report.outcome = "failed"
            report.longrepr = f"{reason}. Have .ci/run install what this test needs."
    return report


@pytest.fixture
def shared_data(request):
    """Other makers' samples, which are read in place from beside the checkout."""
    folder = request.config.rootpath.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(NO_SAMPLES)
    return folder
