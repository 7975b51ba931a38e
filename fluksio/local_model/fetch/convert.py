"""Converts safetensors to a quantized GGUF, without torch and with only a few rows in memory at a time."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind

from fluksio.local_model.errors import Unconvertible
from fluksio.local_model.fetch.metadata import ARCHITECTURES, Config, describe, read_config
from fluksio.local_model.fetch.tensors import Tensor, tensors_in

_EMBEDDINGS = ("model.embed_tokens.weight", "lm_head.weight")
_BLOCK_VALUES = 32


def expected_size(source_bytes: int, kind: Kind) -> int:
    """Estimates the converted size of 16-bit weights, erring on the high side."""
    return int(source_bytes * (0.55 if kind is Kind.Q8_0 else 0.31))


def to_gguf(parts: list[Path], target: Path, kind: Kind, on_progress: Callable[[str, int], None]) -> None:
    """Needs the config and tokenizer files beside `parts`. `on_progress` gets a tensor's name and size."""
    config = read_config(parts[0].parent)
    tensors = {tensor: _kind_of(tensor, kind) for part in parts for tensor in tensors_in(part)}
    writer = describe(parts[0].parent, config)
    writer.add_name(target.stem)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{kind.name}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    partial = target.with_name(f"{target.name}.part")
    _write_header(writer, partial, tensors, config)
    # Write the tensors directly. The writer takes only whole ones, and an embedding can be a gigabyte.
    with partial.open("ab") as file:
        for tensor, its_kind in tensors.items():
            writer.write_padding(file, file.tell())
            file.writelines(_quantized(tensor, its_kind, config))
            on_progress(tensor.name, tensor.size)
        writer.write_padding(file, file.tell())
        file.flush()
        os.fsync(file.fileno())  # The file must be on disk, because the caller deletes the safetensors next.
    partial.replace(target)


def _kind_of(tensor: Tensor, usual: Kind) -> Kind:
    if len(tensor.shape) == 1 or tensor.shape[-1] % _BLOCK_VALUES:
        return Kind.F32
    return Kind.Q8_0 if tensor.name in _EMBEDDINGS else usual


def _write_header(writer: gguf.GGUFWriter, path: Path, tensors: dict[Tensor, Kind], config: Config) -> None:
    names = gguf.get_tensor_name_map(ARCHITECTURES[config["model_type"]], config["num_hidden_layers"])
    for tensor, kind in tensors.items():
        if (name := names.get_name(tensor.name, try_suffixes=(".weight",))) is None:
            raise Unconvertible(f"it has an unknown tensor, {tensor.name}")
        size = int(np.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind)))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, raw_dtype=kind)
    writer.write_header_to_file(path)
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()


def _quantized(tensor: Tensor, kind: Kind, config: Config) -> Iterator[bytes]:
    is_rotary = tensor.name.endswith(("q_proj.weight", "k_proj.weight"))
    for rows in tensor.slices(config["head_dim"] if is_rotary else 1):
        if is_rotary:
            # transformers keeps each head's rotary values as two halves, llama.cpp as neighbours.
            rows = rows.reshape(-1, 2, config["head_dim"] // 2, rows.shape[1]).swapaxes(1, 2)
        yield gguf.quantize(rows.reshape(-1, tensor.shape[-1]), kind).tobytes()
