"""Writes tests/fixtures/models: tiny seeded models, and what their own libraries make of them."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from peer_models import forecast, perplexity, series_windows
from safetensors.torch import save_file
from tsfm_public.models.tinytimemixer import TinyTimeMixerConfig, TinyTimeMixerForPrediction

FOLDER = Path(__file__).parents[1] / "fixtures" / "models"
CONTEXT = 12
LONG_CONTEXT = 600  # Attention then goes in bands.
SIZES = {"vocab_size": 37, "bos_token_id": 0, "eos_token_id": 0}
LLAMA = SIZES | {
    "hidden_size": 16,
    "intermediate_size": 20,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": LONG_CONTEXT,
}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
CONFIGS = {
    "gpt2": transformers.GPT2Config(**SIZES, n_embd=16, n_layer=2, n_head=2, n_positions=16),
    "llama": transformers.LlamaConfig(
        **LLAMA, head_dim=6, rope_parameters=LLAMA3_ROPE, rms_norm_eps=0.01, mlp_bias=True
    ),
    "qwen2": transformers.Qwen2Config(**LLAMA, tie_word_embeddings=True),
}


def saved(model: Any, name: str) -> Any:
    """Far from the start, where gains are all one and biases zero."""
    with torch.no_grad():
        for values in model.parameters():
            values.add_(0.25 * torch.randn_like(values))
    model.eval().save_pretrained(FOLDER / name)
    (FOLDER / name / "generation_config.json").unlink(missing_ok=True)
    return model


def gradients(model: Any) -> dict[str, Any]:
    return {f"{name}.grad": values.grad for name, values in model.named_parameters()}


def write() -> None:
    torch.manual_seed(1)
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    ids = torch.randint(37, (2 * LONG_CONTEXT + 5,))
    np.save(FOLDER / "ids.npy", ids.numpy().astype(np.uint8))
    figures: dict[str, Any] = {}
    for name, config in CONFIGS.items():
        model = saved(transformers.AutoModelForCausalLM.from_config(config), name)
        result = model(ids[None, :CONTEXT], labels=ids[None, :CONTEXT])
        result.loss.backward()
        expected = {"outputs": result.logits[0].detach(), **gradients(model)}
        save_file(expected, FOLDER / f"{name}.expected.safetensors")
        contexts = [CONTEXT] if name == "gpt2" else [CONTEXT, LONG_CONTEXT]
        figures[name] = {context: perplexity(model, ids, context) for context in contexts}

    steps = np.arange(120)[:, None]
    table = np.round(np.sin(steps / [3, 5]) * [1, 20] + torch.randn(120, 2).numpy() / 4 + 7, 2)
    rows = (f"day {step},{first},{second}\n" for step, (first, second) in enumerate(table))
    (FOLDER / "waves.csv").write_text("date,quick,slow\n" + "".join(rows))
    config = TinyTimeMixerConfig(
        context_length=16,
        patch_length=4,
        patch_stride=4,
        prediction_length=5,
        d_model=10,
        num_layers=1,
        adaptive_patching_levels=2,
        decoder_num_layers=1,
        decoder_d_model=6,
    )
    model = saved(TinyTimeMixerForPrediction(config), "mixer")
    pasts, futures = series_windows((table - table.mean(0)) / table.std(0), 16, 5)
    outputs = forecast(model, pasts)
    loss = torch.nn.functional.mse_loss(outputs, futures.mT.flatten(0, 1))
    loss.backward()
    expected = {"outputs": outputs.detach().contiguous(), **gradients(model)}
    save_file(expected, FOLDER / "mixer.expected.safetensors")
    figures["mixer"] = loss.item()
    (FOLDER / "expected.json").write_text(json.dumps(figures, indent=2) + "\n")
