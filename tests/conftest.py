import importlib
import os
import pkgutil
import signal

import jsonschema  # noqa: F401 (pytester unloads what a run imported, and this cannot load twice)
import mcp.types  # noqa: F401 (likewise)
import pytest
from hypothesis import HealthCheck, settings

import pytest_tool_surface
from tests.builders import Project

# pytester unloads what a run imported, so each nested run would import the package again.
for module in pkgutil.walk_packages(pytest_tool_surface.__path__, "pytest_tool_surface."):
    if not module.name.endswith(("__main__", "windows")):
        importlib.import_module(module.name)
# The tests start Python hundreds of times, and each would compile pytest and the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("fuzz", settings.get_profile("seeded"), max_examples=10_000)
settings.load_profile("seeded")
# A shell starts a background job with Ctrl-C ignored, and several tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def pytester(pytester, monkeypatch, pytestconfig):
    """A nested run would be shuffled by a seed of its own, so a failure could not be repeated."""
    if pytestconfig.pluginmanager.has_plugin("randomly"):
        monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:randomly")
    return pytester


@pytest.fixture
def project(pytester):
    return Project(pytester)


@pytest.fixture(autouse=True, scope="session")
def _own_folders(tmp_path_factory):
    """A nested pytest would otherwise delete old runs' folders, and write to the user's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_DEBUG_TEMPROOT", str(tmp_path_factory.mktemp("nested")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield
