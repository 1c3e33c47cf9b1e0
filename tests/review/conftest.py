import pytest

# pytester unloads whatever a run imports, so these would be imported for every run.
import pytest_tool_surface.plugin.review
import pytest_tool_surface.plugin.setup  # noqa: F401
from tests.builders import Project
from tests.review.support import Repository, approve_all

UNUSED_PLUGINS = (
    "doctest faulthandler legacypath logging monkeypatch pastebin recwarn setuponly setupplan "
    "stepwise threadexception tmpdir unittest unraisableexception"
)


class QuickProject(Project):
    def lock(self, **surfaces):
        self.show(**surfaces)
        self.plan({name: {} for name in surfaces})
        approve_all(self)


@pytest.fixture
def project(pytester):
    return QuickProject(pytester)


@pytest.fixture(autouse=True)
def lean_and_wide_runs(monkeypatch):
    """Loading other plugins again and again would take most of the time."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_tool_surface.plugin")
    disabled = " ".join(f"-p no:{name}" for name in UNUSED_PLUGINS.split())
    monkeypatch.setenv("PYTEST_ADDOPTS", f"{disabled} --assert=plain")
    monkeypatch.setenv("COLUMNS", "200")


@pytest.fixture
def repository(project, capsys):
    return Repository(project, capsys)
