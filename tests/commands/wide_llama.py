"""A seeded Llama that is wide enough for blocks, with inputs that are correlated and off centre."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

WIDTH, HIDDEN, VOCABULARY, CONTEXT = 64, 256, 50, 32
DATA = ("--data", "tokens.npy", "--context", CONTEXT)
UP, DOWN = "model.layers.0.mlp.up_proj", "model.layers.0.mlp.down_proj"


def write(folder="wide", windows=64):
    rng = np.random.default_rng(0)

    def matrix(rows, columns):
        return rng.normal(size=(rows, columns)) / np.sqrt(columns)

    table = matrix(VOCABULARY, 12) @ matrix(12, WIDTH) * 8 + matrix(VOCABULARY, WIDTH)
    tensors = {
        "model.embed_tokens": table + rng.normal(size=WIDTH),
        "model.norm": np.ones(WIDTH),
        "lm_head": matrix(VOCABULARY, WIDTH) * 2,
    }
    for layer in ("model.layers.0", "model.layers.1"):
        for name in ("input_layernorm", "post_attention_layernorm"):
            tensors[f"{layer}.{name}"] = np.where(np.arange(WIDTH) == 7, 10, 0.7)
        for name, rows in (("q", WIDTH), ("k", WIDTH // 2), ("v", WIDTH // 2), ("o", WIDTH)):
            tensors[f"{layer}.self_attn.{name}_proj"] = matrix(rows, WIDTH)
        tensors |= {f"{layer}.mlp.{own}_proj": matrix(HIDDEN, WIDTH) for own in ("gate", "up")}
        tensors[f"{layer}.mlp.down_proj"] = matrix(WIDTH, HIDDEN)
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "vocab_size": VOCABULARY,
        "hidden_size": WIDTH,
        "intermediate_size": HIDDEN,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "tie_word_embeddings": False,
    }
    Path(folder).mkdir()
    Path(folder, "config.json").write_text(json.dumps(config))
    stored = {f"{name}.weight": own.astype(np.float32) for name, own in tensors.items()}
    save_file(stored, f"{folder}/model.safetensors", {"format": "pt"})
    np.save("tokens.npy", rng.integers(VOCABULARY, size=windows * CONTEXT))
