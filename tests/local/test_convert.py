import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Kind

from fluksio.local_model.fetch import convert
from tests.local import toy


def converted(folder, files, on_progress=lambda name, size: None):
    convert.to_gguf(toy.write(folder, files), folder / "toy.gguf", Kind.Q4_0, on_progress)
    return gguf.GGUFReader(folder / "toy.gguf")


@pytest.mark.parametrize("kind", ["BF16", "F16", "F32"])
def test_tensors_converted_in_slices_equal_those_converted_whole(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(convert, "_SLICE_VALUES", 5 * toy.WIDTH)
    found = {tensor.name: tensor for tensor in converted(tmp_path, toy.files(kind=kind)).tensors}
    # Within each head of 16 rows, the two halves are interleaved.
    rotary = [head + half + row for head in (0, 16) for row in range(8) for half in (0, 8)]
    expected = {
        "token_embd.weight": (toy.TENSORS["model.embed_tokens.weight"], Kind.Q8_0),
        "output_norm.weight": (toy.TENSORS["model.norm.weight"], Kind.F32),
        "blk.0.attn_k.weight": (toy.TENSORS["model.layers.0.self_attn.k_proj.weight"][rotary], Kind.Q4_0),
        "blk.0.ffn_down.weight": (toy.TENSORS["model.layers.0.mlp.down_proj.weight"], Kind.Q4_0),
    }
    assert len(found) == len(toy.TENSORS)
    for name, (values, its_kind) in expected.items():
        assert found[name].tensor_type == its_kind
        assert np.array_equal(found[name].data, gguf.quantize(values, its_kind))


def test_the_vocabulary_fills_the_embedding_and_only_special_tokens_are_hidden(tmp_path):
    fields = converted(tmp_path, toy.files()).fields
    kinds, end = fields["tokenizer.ggml.token_type"].contents(), len(toy.TOKENS)
    assert len(kinds) == toy.VOCABULARY and fields["tokenizer.ggml.eos_token_id"].contents() == end
    names = [gguf.TokenType(kind).name for kind in kinds[end - 1 : end + 3]]
    assert names == ["NORMAL", "CONTROL", "USER_DEFINED", "UNUSED"]


def test_granite_keeps_its_multipliers(tmp_path):
    fields = converted(tmp_path, toy.files("granite")).fields
    keys = ("attention.scale", "embedding_scale", "residual_scale", "logit_scale")
    assert [fields[f"granite.{key}"].contents() for key in keys] == [0.25, 12, 0.5, 8]


def test_an_interrupted_conversion_leaves_nothing_under_the_models_name(tmp_path):
    def interrupt(name, size):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        converted(tmp_path, toy.files(), interrupt)
    assert not (tmp_path / "toy.gguf").exists()
    assert len(converted(tmp_path, toy.files()).tensors) == len(toy.TENSORS)
