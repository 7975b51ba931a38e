from pathlib import Path

import pytest

from fluksio.local_model.catalog import DEFAULT_REPO, SMALL_REPO, FileModel, HubModel, Store, candidates
from fluksio.local_model.errors import LocalModelError
from fluksio.local_model.fetch.hub import HubFile, choose

EMPTY = Store(Path("no-such-folder"))


def chosen(sizes, pattern=""):
    listing = [HubFile(name, size, url="") for name, size in sizes.items()]
    return [file.name for file in choose(listing, HubModel("some/model", pattern))]


def test_the_small_model_stands_behind_the_default_one():
    assert candidates("", EMPTY) == [HubModel(DEFAULT_REPO), HubModel(SMALL_REPO)]


@pytest.mark.parametrize(
    ("setting", "model"),
    [
        ("some/Model-2.5-GGUF", HubModel("some/Model-2.5-GGUF")),
        (" some/model:Q8_0 ", HubModel("some/model", "Q8_0")),
        ("some/model:model-f16.gguf", HubModel("some/model", "model-f16.gguf")),
    ],
)
def test_a_named_hub_model_is_the_only_one_tried(setting, model):
    assert candidates(setting, EMPTY) == [model]


def test_a_relative_path_that_looks_like_a_hub_name_is_the_file(tmp_path, monkeypatch):
    path = tmp_path / "models" / "mine"
    path.parent.mkdir()
    path.write_bytes(b"GGUF")
    monkeypatch.chdir(tmp_path)
    assert candidates("models/mine", EMPTY) == [FileModel(path.resolve())]


@pytest.mark.parametrize(
    "setting", ["models/missing.gguf", "/no/such/file", "qwen", "../up", "a/b/c", "x" * 5000]
)
def test_a_setting_that_is_neither_a_file_nor_a_hub_name_is_explained(setting):
    with pytest.raises(LocalModelError, match="neither a file nor a hub model"):
        candidates(setting, EMPTY)


def test_a_file_of_another_format_is_refused(tmp_path):
    (tmp_path / "model.gguf").write_text("<html>Not found</html>")
    with pytest.raises(LocalModelError, match="not a GGUF file"):
        candidates(str(tmp_path / "model.gguf"), EMPTY)


@pytest.mark.parametrize(
    ("sizes", "pattern", "names"),
    [
        ({"README.md": 1, "Qwen3-1.7B-Q8_0.gguf": 9}, "", ["Qwen3-1.7B-Q8_0.gguf"]),
        ({"m-q2_k.gguf": 2, "m-q4_k_m.gguf": 4, "m-q8_0.gguf": 8}, "", ["m-q4_k_m.gguf"]),
        ({"m-f32.gguf": 32, "m-f16.gguf": 16, "mmproj-Q8_0.gguf": 1}, "", ["m-f16.gguf"]),
        ({"m-Q4_K_M.gguf": 4, "m-Q8_0.gguf": 8}, "q8", ["m-Q8_0.gguf"]),
        (
            {"q/m-00002-of-00002.gguf": 1, "q/m-00001-of-00002.gguf": 5, "big.gguf": 7},
            "",
            ["q/m-00001-of-00002.gguf", "q/m-00002-of-00002.gguf"],
        ),
    ],
)
def test_the_file_is_found_by_pattern(sizes, pattern, names):
    assert chosen(sizes, pattern) == names


def test_a_repository_without_a_gguf_is_explained():
    with pytest.raises(LocalModelError, match="has no GGUF file"):
        chosen({"model.safetensors": 5})


def test_a_pattern_that_matches_nothing_lists_what_there_is():
    with pytest.raises(LocalModelError, match=r"It has: m-Q8_0\.gguf"):
        chosen({"m-Q8_0.gguf": 8}, "Q3")
