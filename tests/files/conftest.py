import pytest

from tests.turns.helpers import change


@pytest.fixture
def set_provider(server):
    """Changes the shared server's provider until the test ends, when it also forgets what it learned."""
    usual = {"protocol": "chat", "files": "", "tool_access": "all", "learned": {}}
    yield lambda **fields: change(server, f"Provider.objects.update(**{fields!r})")
    change(server, f"Provider.objects.update(**{usual!r})")
