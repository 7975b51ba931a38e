"""A model as its makers would publish it, with random weights of a few hundred kilobytes."""

import json

import numpy as np

WIDTH, HEADS, VOCABULARY = 64, 4, 128
LAYER = {
    "input_layernorm": (WIDTH,),
    "post_attention_layernorm": (WIDTH,),
    "self_attn.q_proj": (WIDTH, WIDTH),
    "self_attn.k_proj": (WIDTH // 2, WIDTH),
    "self_attn.v_proj": (WIDTH // 2, WIDTH),
    "self_attn.o_proj": (WIDTH, WIDTH),
    "mlp.gate_proj": (96, WIDTH),
    "mlp.up_proj": (96, WIDTH),
    "mlp.down_proj": (WIDTH, 96),
}
SHAPES = {
    "model.embed_tokens.weight": (VOCABULARY, WIDTH),
    "model.norm.weight": (WIDTH,),
    **{f"model.layers.0.{name}.weight": shape for name, shape in LAYER.items()},
}
_random = np.random.default_rng(1)
# Sixteenths, which every type of float holds exactly.
TENSORS = {name: _random.integers(-16, 16, shape).astype("<f4") / 16 for name, shape in SHAPES.items()}
CONFIG = {
    "num_hidden_layers": 1,
    "max_position_embeddings": 8192,
    "hidden_size": WIDTH,
    "intermediate_size": 96,
    "num_attention_heads": HEADS,
    "num_key_value_heads": HEADS // 2,
    "rms_norm_eps": 1e-5,
    "vocab_size": VOCABULARY,
    "bos_token_id": 0,
    "attention_multiplier": 0.25,
    "embedding_multiplier": 12.0,
    "residual_multiplier": 0.5,
    "logits_scaling": 8.0,
}
TOKENS = [*map(chr, range(33, 127)), "Ġ", "Ċ", "ab"]
TOKENIZER = {
    "pre_tokenizer": {"type": "ByteLevel"},
    "model": {"vocab": {token: index for index, token in enumerate(TOKENS)}, "merges": [["a", "b"]]},
    "added_tokens": [
        {"id": len(TOKENS), "content": "<|im_end|>", "special": True},
        {"id": len(TOKENS) + 1, "content": "<think>", "special": False},
    ],
}
TEMPLATE = "{% for message in messages %}[{{ message.content }}]{% endfor %}"


def files(architecture="llama", kind="BF16", tokenizer=TOKENIZER, template=TEMPLATE, **config):
    names = list(TENSORS)
    small = {
        "config.json": {**CONFIG, "model_type": architecture, **config},
        "tokenizer.json": tokenizer,
        "tokenizer_config.json": {"eos_token": "<|im_end|>", "chat_template": template},
    }
    return {
        **{name: json.dumps(content).encode() for name, content in small.items()},
        "model-00001-of-00002.safetensors": _safetensors(names[:5], kind),
        "model-00002-of-00002.safetensors": _safetensors(names[5:], kind),
    }


def write(folder, files):
    """Gives the safetensors."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return sorted(folder.glob("*.safetensors"))


def _safetensors(names, kind):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name in names:
        values = TENSORS[name]
        stored = {"F32": values, "F16": values.astype("<f2"), "BF16": values.view("<u2")[..., 1::2]}[kind]
        offsets = [len(data), len(data) + stored.nbytes]
        header[name] = {"dtype": kind, "shape": values.shape, "data_offsets": offsets}
        data += stored.tobytes()
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data
