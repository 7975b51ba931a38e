"""Which files are fetched for a model, and when nothing is."""

import json
import shutil
from types import SimpleNamespace

import gguf
import pytest
from huggingface_hub import constants

from fluksio.local_model import machine
from fluksio.local_model.catalog import DEFAULT_REPO, GGUF_REPOS, SMALL_REPO, HubModel
from fluksio.local_model.errors import LocalModelError
from fluksio.local_model.fetch import __main__ as child
from tests.local import toy

DEFAULT = HubModel(DEFAULT_REPO)


@pytest.fixture
def fetch(store, hub, capsys, monkeypatch):
    """Does the child's work in this process, and gives what it reported."""
    monkeypatch.setattr(constants, "ENDPOINT", hub.url)
    template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)

    def fetch(repo, pattern=""):
        child.main(str(store.root), repo, pattern)
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return fetch


def weights_sent(hub):
    return [name for name in hub.sent if name.endswith(".safetensors")]


def test_a_ready_gguf_is_taken_before_the_makers_weights(fetch, hub, store):
    hub.repos = {DEFAULT_REPO: toy.files(), GGUF_REPOS[DEFAULT_REPO]: {"m-Q4_K_M.gguf": b"GGUF ready"}}
    fetch(DEFAULT_REPO)
    assert store.weights(DEFAULT).read_bytes() == b"GGUF ready" and DEFAULT_REPO not in hub.asked


@pytest.mark.parametrize(
    ("repo", "kind"), [(DEFAULT_REPO, "Q4_0"), ("some/model", "Q4_0"), (SMALL_REPO, "Q8_0")]
)
def test_safetensors_are_converted_with_progress_and_then_removed(fetch, hub, store, repo, kind):
    model, hub.repos[repo] = HubModel(repo), toy.files()
    last = {report["detail"]: report for report in fetch(repo)}
    assert list(last) == [f"Downloading {model.name}.", f"Converting {model.name} for llama.cpp."]
    assert all(report["done"] == report["total"] > 0 for report in last.values())
    assert {path.name for path in store.folder(model).iterdir()} == {"complete", f"{model.name}.gguf"}
    assert gguf.GGUFReader(store.weights(model)).tensors[-1].tensor_type.name == kind


def test_an_interrupted_conversion_downloads_nothing_again(fetch, hub, store):
    hub.repos = {DEFAULT_REPO: toy.files(), GGUF_REPOS[DEFAULT_REPO]: {"m.gguf": b"GGUF ready"}}
    toy.write(store.folder(DEFAULT), {**toy.files(), f"{DEFAULT.name}.gguf.part": b"GGUF half"})
    fetch(DEFAULT_REPO)
    assert hub.sent == [] and len(gguf.GGUFReader(store.weights(DEFAULT)).tensors) == len(toy.TENSORS)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"architecture": "qwen3"}, "its architecture is qwen3, not one of llama, smollm3, granite"),
        ({"rope_scaling": {"rope_type": "llama3"}}, "its config.json sets rope_scaling"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "its config.json sets rope_type"),
        ({"tokenizer": {**toy.TOKENIZER, "pre_tokenizer": None}}, "its tokenizer is of another kind"),
        ({"template": None}, "it has no single chat template"),
    ],
)
def test_a_model_that_cannot_be_converted_is_refused_before_its_weights(fetch, hub, changes, cause):
    hub.repos["some/model"] = toy.files(**changes)
    [report] = fetch("some/model")
    assert report["error"].startswith(f"some/model has no GGUF file, and cannot be converted: {cause}")
    assert weights_sent(hub) == []


def test_a_pattern_asks_for_a_gguf_and_converts_nothing(fetch, hub):
    hub.repos["some/model"] = toy.files()
    assert "has no GGUF file" in fetch("some/model", "Q8_0")[0]["error"] and hub.sent == []


@pytest.mark.parametrize("files", [toy.files(), {"m.gguf": b"GGUF"}])
def test_too_little_memory_is_said_before_the_download(fetch, hub, monkeypatch, files):
    monkeypatch.setattr(machine, "memory_bytes", lambda: 200_000_000)
    hub.repos["some/model"] = files
    [report] = fetch("some/model")
    assert "needs about 300 MB of memory, and this machine allows 200 MB. Give it more" in report["error"]
    assert set(hub.sent) <= {"config.json"}


def test_the_disk_must_hold_the_weights_and_their_conversion_together(fetch, hub, monkeypatch):
    hub.repos["some/model"] = toy.files()
    download = sum(map(len, toy.files().values()))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=download))
    assert "set DATA_DIR to a larger disk" in fetch("some/model")[0]["error"] and weights_sent(hub) == []


def test_what_has_arrived_needs_no_more_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1_000_000))
    with pytest.raises(LocalModelError, match="needs 3 MB of disk, and 1 MB are free"):
        machine.check_capacity("M", tmp_path, weights_bytes=1, disk_bytes=3_000_000)
    (tmp_path / "m.part").write_bytes(bytes(2_000_000))
    machine.check_capacity("M", tmp_path, weights_bytes=1, disk_bytes=3_000_000)
