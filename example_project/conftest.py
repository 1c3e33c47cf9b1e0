import pytest
import shop_agent


@pytest.fixture
def owner_tools():
    return shop_agent.tools_for("owner")


@pytest.fixture
def reader_tools():
    return shop_agent.tools_for("reader")


@pytest.fixture
def triage_tools():
    return shop_agent.tools_for("triage")
