import hashlib
import random

import pytest

from fluksio.local_model.errors import LocalModelError
from fluksio.local_model.fetch import hub as client

DATA = random.Random(1).randbytes(50_000)


@pytest.fixture
def download(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "_BACKOFF_SECONDS", 0)
    hub.repos["some/model"] = {"m.gguf": DATA}

    def download(name="m.gguf", seen=None):
        address = hub.address_of("some/model", "m.gguf")
        file = client.HubFile(name, len(DATA), address, hashlib.sha256(DATA).hexdigest())
        return client.download(file, tmp_path, lambda name, size: seen is None or seen.append(size))

    return download


def test_a_broken_connection_is_taken_up_where_it_broke(hub, download):
    hub.cut_after, seen = 20_000, []
    assert download(seen=seen).read_bytes() == DATA
    assert hub.ranges == [None, "bytes=20000-", "bytes=40000-"]
    assert seen == sorted(seen) and seen[-1] == len(DATA)


def test_a_download_that_gets_no_further_gives_up_and_a_later_one_finishes(hub, download, tmp_path):
    hub.cut_after, hub.keeps_to_ranges = 20_000, False
    with pytest.raises(LocalModelError, match="next start goes on"):
        download()
    assert not (tmp_path / "m.gguf").exists()

    hub.cut_after = None
    assert download().read_bytes() == DATA


def test_a_damaged_file_is_thrown_away(hub, download, tmp_path):
    hub.repos["some/model"]["m.gguf"] = DATA[::-1]
    with pytest.raises(LocalModelError, match="damaged"):
        download()
    assert list(tmp_path.iterdir()) == []


def test_a_finished_file_is_not_fetched_again(hub, download):
    assert download() == download()
    assert hub.ranges == [None]


def test_a_refusal_names_its_status(hub, download):
    del hub.repos["some/model"]
    with pytest.raises(LocalModelError, match="HTTP 403"):
        download()


@pytest.mark.parametrize("name", ["../../m.gguf", "..\\..\\m.gguf", "/m.gguf"])
def test_a_file_stays_in_its_folder_whatever_the_hub_calls_it(download, tmp_path, name):
    assert download(name).parent == tmp_path
