"""Converts safetensors to a quantized GGUF, without torch and with only a few rows in memory at a time."""

import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind
from gguf.utility import LocalTensor, SafetensorsLocal

from fluksio.local_model.errors import Unconvertible
from fluksio.local_model.fetch.metadata import ARCHITECTURES, Config, describe, read_config

_EMBEDDINGS = ("model.embed_tokens.weight", "lm_head.weight")
_BLOCK_VALUES = 32
_SLICE_VALUES = 1 << 20


def expected_size(source_bytes: int, kind: Kind) -> int:
    """Estimates the converted size of 16-bit weights, erring on the high side."""
    return int(source_bytes * (0.55 if kind is Kind.Q8_0 else 0.31))


def tensors_in(parts: list[Path]) -> dict[str, LocalTensor]:
    """Lists the tensors by name, in the order in which they are stored."""
    named = [each for part in parts for each in SafetensorsLocal(part).tensors.items()]
    return dict(sorted(named, key=lambda each: (each[1].data_range.filename, each[1].data_range.offset)))


def to_gguf(parts: list[Path], target: Path, kind: Kind, on_progress: Callable[[str, int], None]) -> None:
    """Needs the config and tokenizer files beside `parts`. `on_progress` gets a tensor's name and size."""
    config = read_config(parts[0].parent)
    tensors = tensors_in(parts)
    writer = describe(parts[0].parent, config)
    writer.add_name(target.stem)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{kind.name}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    partial = target.with_name(f"{target.name}.part")
    _write_header(writer, partial, tensors, kind, config)
    # Write the tensors directly. The writer takes only whole ones, and an embedding can be a gigabyte.
    with partial.open("ab") as file:
        for name, tensor in tensors.items():
            writer.write_padding(file, file.tell())
            file.writelines(_quantized(name, tensor, _kind_of(name, tensor, kind), config))
            on_progress(name, tensor.data_range.size)
        writer.write_padding(file, file.tell())
        file.flush()
        os.fsync(file.fileno())  # The file must be on disk, because the caller deletes the safetensors next.
    partial.replace(target)


def _kind_of(name: str, tensor: LocalTensor, usual: Kind) -> Kind:
    if tensor.dtype not in ("BF16", "F16", "F32"):
        raise Unconvertible(f"it has weights of type {tensor.dtype}")
    if len(tensor.shape) == 1 or tensor.shape[-1] % _BLOCK_VALUES:
        return Kind.F32
    return Kind.Q8_0 if name in _EMBEDDINGS else usual


def _write_header(
    writer: gguf.GGUFWriter, path: Path, tensors: dict[str, LocalTensor], usual: Kind, config: Config
) -> None:
    names = gguf.get_tensor_name_map(ARCHITECTURES[config["model_type"]], config["num_hidden_layers"])
    for name, tensor in tensors.items():
        if (gguf_name := names.get_name(name, try_suffixes=(".weight",))) is None:
            raise Unconvertible(f"it has an unknown tensor, {name}")
        kind = _kind_of(name, tensor, usual)
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
        writer.add_tensor_info(gguf_name, tensor.shape, np.dtype(np.float32), size, raw_dtype=kind)
    writer.write_header_to_file(path)
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()


def _quantized(name: str, tensor: LocalTensor, kind: Kind, config: Config) -> Iterator[bytes]:
    is_rotary = name.endswith(("q_proj.weight", "k_proj.weight"))
    for rows in _slices(tensor, config["head_dim"] if is_rotary else 1):
        if is_rotary:
            # transformers keeps each head's rotary values as two halves, llama.cpp as neighbours.
            rows = rows.reshape(-1, 2, config["head_dim"] // 2, rows.shape[1]).swapaxes(1, 2)
        yield gguf.quantize(rows.reshape(-1, tensor.shape[-1]), kind).tobytes()


def _slices(tensor: LocalTensor, rows_together: int) -> Iterator[np.ndarray]:
    """Each slice has a multiple of `rows_together` rows."""
    stored, width = tensor.data_range, tensor.shape[-1]
    row_bytes = stored.size // math.prod(tensor.shape[:-1])
    step = max(_SLICE_VALUES // (rows_together * width), 1) * rows_together * row_bytes
    for done in range(0, stored.size, step):
        data = np.fromfile(
            stored.filename, np.uint8, min(step, stored.size - done), offset=stored.offset + done
        )
        yield gguf.dequantize(data, Kind[tensor.dtype]).reshape(-1, width)
