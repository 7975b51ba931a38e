import pytest

from tests.support import Server
from tests.turns.helpers import change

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


@pytest.fixture(scope="session")
def notes_site(tmp_path_factory, provider_env):
    settings = {"AI_TOOLS": "tests.turns.note_tools.toolbox", "AI_MAX_ROUNDS": "8"}
    with Server(tmp_path_factory.mktemp("notes"), **provider_env, **settings) as server:
        yield server


@pytest.fixture
def writer(notes_site):
    """A user of that site, who has no notes yet."""
    return notes_site.new_user()


@pytest.fixture
def set_provider(notes_site):
    """Changes that site's provider until the test ends."""
    usual = {"tool_access": "all", "tool_calling": "native", "max_output_tokens": None, "learned": {}}
    yield lambda **fields: change(notes_site, f"Provider.objects.update(**{fields!r})")
    change(notes_site, f"Provider.objects.update(**{usual!r})")


@pytest.fixture(autouse=True)
def _history_was_valid(provider):
    provider.faults.clear()
    yield
    assert not provider.faults
