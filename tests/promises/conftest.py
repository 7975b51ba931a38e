from pathlib import Path

import pytest

RELEASES = sorted(Path(__file__).parent.glob("v[0-9]*"))


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    """The folder that record.py wrote for a release."""
    return request.param
