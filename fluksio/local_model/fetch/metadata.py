"""Builds a GGUF's metadata from a model's config and tokenizer files, and refuses unsupported models."""

import json
from pathlib import Path
from typing import Any

import gguf

from fluksio.local_model.errors import Unconvertible

Config = dict[str, Any]

ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "smollm3": gguf.MODEL_ARCH.SMOLLM3,
    "granite": gguf.MODEL_ARCH.GRANITE,
}
# With any other value here, the converted model would load and write nonsense.
_ASSUMED = {
    "attention_bias": False,
    "hidden_act": "silu",
    "mlp_bias": False,
    "no_rope_layer_interval": 4,
    "quantization_config": None,
    "rope_scaling": None,
    "rope_type": "default",
}
_LLAMA_3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def read_config(folder: Path) -> Config:
    config = _read_json(folder / "config.json")
    config |= config.get("rope_parameters") or {}  # transformers 5 nests the RoPE settings.
    if (architecture := config.get("model_type")) not in ARCHITECTURES:
        raise Unconvertible(f"its architecture is {architecture}, not one of {', '.join(ARCHITECTURES)}")
    for key, assumed in _ASSUMED.items():
        if config.get(key, assumed) != assumed:
            raise Unconvertible(f"its config.json sets {key}")
    heads = config["num_attention_heads"]
    defaults = {"num_key_value_heads": heads, "head_dim": config["hidden_size"] // heads, "rope_theta": 1e4}
    return config | {key: config.get(key) or default for key, default in defaults.items()}


def describe(folder: Path, config: Config) -> gguf.GGUFWriter:
    """Returns a writer with everything but the tensors. It needs no weights, so it can refuse early."""
    writer = gguf.GGUFWriter(None, config["model_type"])
    _add_shape(writer, config)
    _add_vocabulary(writer, folder, config)
    writer.add_chat_template(_chat_template(folder))
    return writer


def _add_shape(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(config["head_dim"])
    writer.add_value_length(config["head_dim"])
    writer.add_rope_dimension_count(config["head_dim"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    if config["model_type"] == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _add_vocabulary(writer: gguf.GGUFWriter, folder: Path, config: Config) -> None:
    tokenizer, kinds = _read_json(folder / "tokenizer.json"), gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_pre_tokenizer_name(tokenizer, config))
    tokens = {index: (text, kinds.NORMAL) for text, index in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        # An added token that is not special, such as <think>, must come out of the model as text.
        tokens[added["id"]] = added["content"], kinds.CONTROL if added["special"] else kinds.USER_DEFINED
    # The embedding may have more rows than there are tokens.
    rows = [tokens.get(index, (f"[PAD{index}]", kinds.UNUSED)) for index in range(config["vocab_size"])]
    texts = [text for text, _ in rows]
    writer.add_token_list(texts)
    writer.add_token_types([kind for _, kind in rows])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    _add_start_and_end(writer, folder, config, texts)


def _add_start_and_end(writer: gguf.GGUFWriter, folder: Path, config: Config, texts: list[str]) -> None:
    if config.get("bos_token_id") is not None:
        writer.add_bos_token_id(config["bos_token_id"])
    writer.add_add_bos_token(False)  # The chat template adds the start token where it is needed.
    # The tokenizer's end token ends a chat message. The config's may end a whole text, or be a list.
    end = _read_json(folder / "tokenizer_config.json")["eos_token"]
    writer.add_eos_token_id(texts.index(end if isinstance(end, str) else end["content"]))


def _pre_tokenizer_name(tokenizer: dict[str, Any], config: Config) -> str:
    """llama.cpp's name for the way that text is split before tokens are merged."""
    first = tokenizer.get("pre_tokenizer") or {}
    match first.get("pretokenizers", [first]):
        case [{"type": "Digits", "individual_digits": True}, {"type": "ByteLevel"}]:
            return "smollm"
        case [{"pattern": {"Regex": pattern}}, {"type": "ByteLevel"}] if pattern == _LLAMA_3_SPLIT:
            return "smaug-bpe"
        case [{"type": "ByteLevel"}]:
            return "refact" if config["model_type"] == "granite" else "gpt-2"
    raise Unconvertible("its tokenizer is of another kind than those of SmolLM and Granite")


def _chat_template(folder: Path) -> str:
    if (path := folder / "chat_template.jinja").exists():
        return path.read_text(encoding="utf-8")
    if isinstance(template := _read_json(folder / "tokenizer_config.json").get("chat_template"), str):
        return template
    raise Unconvertible("it has no single chat template")


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, TypeError, ValueError) as error:
        raise Unconvertible(f"its {path.name} is missing or damaged") from error
