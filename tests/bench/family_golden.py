"""Writes tests/fixtures/families: a tiny seeded model of each family, as transformers runs it."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors.torch import load_file, save_file

FOLDER = Path(__file__).parents[1] / "fixtures" / "families"
CONTEXT = 12
LONG_CONTEXT = 600  # Attention then goes in bands, and LongRoPE takes its long factors.
EXAMPLES = 6
DECODER = {
    "vocab_size": 37,
    "bos_token_id": 0,
    "eos_token_id": 0,
    "pad_token_id": None,
    "hidden_size": 16,
    "intermediate_size": 12,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": LONG_CONTEXT,
}
YARN = {
    "rope_type": "yarn",
    "rope_theta": 100.0,
    "factor": 4.0,
    "original_max_position_embeddings": 150,
}
LATENT = {
    "num_key_value_heads": 4,
    "kv_lora_rank": 5,
    "qk_rope_head_dim": 4,
    "qk_nope_head_dim": 3,
    "v_head_dim": 5,
    "moe_intermediate_size": 3,
    "n_routed_experts": 8,
    "n_group": 4,
    "topk_group": 2,
    "num_experts_per_tok": 3,
    "first_k_dense_replace": 1,
}
ENCODER = {
    "hidden_size": 16,
    "intermediate_size": 12,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
WINDOW = {"use_sliding_window": True, "sliding_window": 5}
DECODERS: dict[str, tuple[str, dict[str, Any]]] = {
    "mistral": ("mistral", {"sliding_window": 5}),
    "qwen3": ("qwen3", WINDOW | {"head_dim": 8, "max_window_layers": 1, "rope_parameters": YARN}),
    "qwen3_moe": (
        "qwen3_moe",
        {
            "num_experts": 12,
            "num_experts_per_tok": 2,
            "moe_intermediate_size": 3,
            "mlp_only_layers": [0],
        },
    ),
    "mixtral": ("mixtral", {"num_local_experts": 3, "intermediate_size": 5, "sliding_window": 300}),
    "deepseek_v3": (
        "deepseek_v3",
        LATENT
        | {
            "q_lora_rank": 7,
            "n_shared_experts": 2,
            "rope_parameters": YARN | {"mscale": 0.7, "mscale_all_dim": 1.0},
        },
    ),
    "deepseek_v3_lite": (
        "deepseek_v3",
        LATENT
        | {
            "q_lora_rank": None,
            "rope_interleave": False,
            "norm_topk_prob": False,
            "attention_bias": True,
        },
    ),
    "glm4": ("glm4", {"head_dim": 8}),
    "phi3": (
        "phi3",
        {
            "num_attention_heads": 2,
            "num_key_value_heads": 1,
            "sliding_window": 7,
            "original_max_position_embeddings": 100,
            "rope_parameters": {
                "rope_type": "longrope",
                "rope_theta": 100.0,
                "partial_rotary_factor": 0.75,
                "short_factor": [1.0, 1.5, 2.0],
                "long_factor": [2.0, 3.0, 7.0],
            },
        },
    ),
    "gemma3_text": (
        "gemma3_text",
        {
            "head_dim": 6,
            "query_pre_attn_scalar": 11,
            "sliding_window": 5,
            "layer_types": ["sliding_attention", "full_attention"],
            "rope_parameters": {
                "sliding_attention": {"rope_type": "default", "rope_theta": 50.0},
                "full_attention": {"rope_type": "linear", "rope_theta": 900.0, "factor": 8.0},
            },
        },
    ),
}
TEXT_CLASSIFIERS: dict[str, tuple[str, dict[str, Any]]] = {
    "bert": ("bert", ENCODER | {"vocab_size": 37, "max_position_embeddings": 16}),
    "distilbert": (
        "distilbert",
        {
            "dim": 16,
            "hidden_dim": 12,
            "n_layers": 2,
            "n_heads": 2,
            "vocab_size": 37,
            "max_position_embeddings": 16,
        },
    ),
}
IMAGE_CLASSIFIERS: dict[str, tuple[str, dict[str, Any]]] = {
    "vit": ("vit", ENCODER | {"image_size": 20, "patch_size": 4}),
    "resnet": ("resnet", {"embedding_size": 4, "hidden_sizes": [8, 12], "depths": [2, 1]}),
    "resnet_basic": (
        "resnet",
        {
            "embedding_size": 4,
            "hidden_sizes": [4, 5],
            "depths": [1, 1],
            "layer_type": "basic",
            "downsample_in_first_stage": True,
        },
    ),
}


def saved(kind: Any, name: str, model_type: str, **config: Any) -> Any:
    """Far from the start, where gains are all one and biases zero."""
    model = kind.from_config(
        transformers.AutoConfig.for_model(model_type, **json.loads(json.dumps(config))),
        attn_implementation="eager",
        experts_implementation="eager",
    )
    with torch.no_grad():
        for key, values in model.state_dict().items():
            if values.is_floating_point():
                noise = 0.25 * torch.randn_like(values)
                values.add_(noise.abs() if key.endswith("running_var") else noise)
    model.eval().save_pretrained(FOLDER / name)
    (FOLDER / name / "generation_config.json").unlink(missing_ok=True)
    return model


def save_expected(model: Any, name: str, result: Any, logits: Any) -> None:
    """The gradients take the weights' place, so that transformers gives them its files' names."""
    result.loss.backward()
    with torch.no_grad(), tempfile.TemporaryDirectory() as scratch:
        for values in model.parameters():
            values.copy_(values.grad)
        model.save_pretrained(scratch)
        gradients = load_file(f"{scratch}/model.safetensors")
        expected = {
            f"{key}.grad": own
            for key, own in gradients.items()
            if own.dim() > 1 and key.endswith(".weight") and "embeddings.weight" not in key
        }
        save_file(expected | {"outputs": logits.detach()}, FOLDER / f"{name}.expected.safetensors")


def write() -> None:
    torch.manual_seed(2)
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    ids = torch.from_numpy(np.load(FOLDER.parent / "models" / "ids.npy")).long()
    figures: dict[str, Any] = {}
    for name, (model_type, config) in DECODERS.items():
        model = saved(transformers.AutoModelForCausalLM, name, model_type, **DECODER | config)
        with torch.no_grad():
            windows = ids[: 2 * LONG_CONTEXT].view(2, LONG_CONTEXT)
            loss = model(windows, labels=windows).loss.item()
        figures[name] = {"loss": loss, "parameters": model.num_parameters()}
        result = model(ids[None, :CONTEXT], labels=ids[None, :CONTEXT])
        save_expected(model, name, result, result.logits[0])

    labels = torch.randint(3, (EXAMPLES,))
    mask = (torch.arange(CONTEXT) < torch.tensor([9, 12, 3, 7, 12, 1])[:, None]).long()
    texts = {"input_ids": ids[: EXAMPLES * CONTEXT].view(EXAMPLES, -1), "attention_mask": mask}
    images = {"pixel_values": torch.randn(EXAMPLES, 3, 20, 20).half().float()}
    for file, inputs, kind, families in (
        ("texts", texts, transformers.AutoModelForSequenceClassification, TEXT_CLASSIFIERS),
        ("images", images, transformers.AutoModelForImageClassification, IMAGE_CLASSIFIERS),
    ):
        arrays: dict[str, Any] = {key: own.numpy() for key, own in inputs.items()}
        np.savez_compressed(FOLDER / f"{file}.npz", labels=labels.numpy(), **arrays)
        for name, (model_type, config) in families.items():
            model = saved(kind, name, model_type, num_labels=3, **config)
            with torch.no_grad():
                result = model(**inputs, labels=labels)
            figures[name] = {
                "loss": result.loss.item(),
                "accuracy": (result.logits.argmax(1) == labels).double().mean().item(),
                "parameters": model.num_parameters(),
            }
            result = model(**{key: own[:1] for key, own in inputs.items()}, labels=labels[:1])
            save_expected(model, name, result, result.logits)
    (FOLDER / "expected.json").write_text(json.dumps(figures, indent=2) + "\n")
