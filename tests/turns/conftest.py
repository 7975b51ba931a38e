import pytest

from tests.support import Server

SLOW_TOOLS = {"AI_TOOLS": "tests.turns.slow_tools.toolbox"}


@pytest.fixture(scope="session")
def second(server):
    """Another process on the shared server's data."""
    return server.another(AI_IDLE_TIMEOUT="1", AI_MAX_TURNS_PER_USER="2", AI_TURNS_PER_MINUTE="30")


@pytest.fixture(scope="session")
def own_site(tmp_path_factory, provider_env):
    """A site with slow tools, whose providers and settings a test may change."""
    with Server(tmp_path_factory.mktemp("own"), **provider_env, **SLOW_TOOLS) as server:
        yield server


@pytest.fixture(autouse=True)
def _history_was_valid(provider):
    provider.faults.clear()
    yield
    assert not provider.faults
