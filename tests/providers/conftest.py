import pytest


@pytest.fixture(autouse=True)
def _requests_were_valid(provider):
    provider.faults.clear()
    yield
    assert not provider.faults
