"""A model that is read a layer at a time gives the figures of one that is held whole."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

VOCABULARY, WIDTH, LAYERS, EXPERTS = 9000, 128, 6, 8
DATA = ("--data", "ids.npy", "--context", 16)


@pytest.fixture(autouse=True)
def model(taper, rng):
    """A mixture of experts whose vocabulary has three pieces, the last of them short."""
    shapes = {"model.embed_tokens": (VOCABULARY, WIDTH), "model.norm": (WIDTH,)}
    for layer in (f"model.layers.{index}" for index in range(LAYERS)):
        shapes |= {f"{layer}.self_attn.{own}_proj": (WIDTH, WIDTH) for own in "qkvo"}
        shapes |= {f"{layer}.{own}_layernorm": (WIDTH,) for own in ("input", "post_attention")}
        shapes[f"{layer}.block_sparse_moe.gate"] = (EXPERTS, WIDTH)
        for expert in (f"{layer}.block_sparse_moe.experts.{own}" for own in range(EXPERTS)):
            shapes |= {f"{expert}.w{own}": (WIDTH, WIDTH) for own in "123"}
    Path("model").mkdir()
    weights = {
        f"{name}.weight": np.float32(rng.normal(len(shape) == 1, 0.1, shape))
        for name, shape in shapes.items()
    }
    save_file(weights, "model/model.safetensors")
    config = {
        "model_type": "mixtral",
        "vocab_size": VOCABULARY,
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": 4,
        "tie_word_embeddings": True,
    }
    Path("model/config.json").write_text(json.dumps(config))
    np.save("ids.npy", rng.integers(VOCABULARY, size=64))


def at_least_limit(taper, *command):
    """Runs at the limit that a refusal says would do."""
    refusal = taper(*command, "--memory-limit", 0.01, status=2).stderr
    limit = re.search(r"needs a memory limit of ([\d.]+) GB", refusal)[1]
    return taper.json(*command, "--memory-limit", limit)


def figures(result):
    return [
        (own["recipe"], own["loss"], own["kl"], own["worst"] if own["kl"] else 0)
        for own in result["results"]
    ]


@pytest.mark.parametrize("flags", [(), ("--mode", "pure"), ("--format", "nvfp4")])
def test_the_figures_are_the_same_to_the_last_bit(taper, flags):
    command = ("eval", "model", *DATA, "--recipe", "hif8", "--recipe", "int8", *flags)
    held, streamed = taper.json(*command), at_least_limit(taper, *command)
    assert (held["streamed"], streamed["streamed"]) == (False, True)
    assert figures(streamed) == figures(held)


def test_recordings_and_saved_models_are_the_same(taper):
    def outputs(name):
        record = ("--record", "*.1.*", "--record", "lm_head", "--dump", f"{name}.safetensors")
        return ("eval", "model", *DATA, *record, "--save-model", name)

    assert taper.shell(" ".join(map(str, ("taper", *outputs("held"))))).returncode == 0
    assert at_least_limit(taper, *outputs("streamed"))["streamed"]
    held, streamed = load_file("held.safetensors"), load_file("streamed.safetensors")
    assert held.keys() == streamed.keys()
    assert all(np.array_equal(held[key], streamed[key]) for key in held)
    assert (
        Path("held/model.safetensors").read_bytes()
        == Path("streamed/model.safetensors").read_bytes()
    )


def test_the_loss_in_pieces_is_that_of_the_whole_logits(taper):
    command = ("eval", "model", *DATA, "--windows", 1, "--record", "outputs")
    taper(*command, "--dump", "exact.npz", "--save-model", "rounded", "--recipe", "int8")
    # With its weights rounded and nothing else, the saved model's FP32 logits are its checkpoint's.
    Path("rounded/taper_recipe.json").unlink()
    taper("eval", "rounded", *command[2:], "--dump", "rounded.npz")
    result = taper.json("eval", "rounded", *DATA, "--windows", 1, "--reference", "model")[
        "results"
    ][-1]

    exact, own = (
        np.float64(np.load(f"{name}.npz")["outputs"][:-1]) for name in ("exact", "rounded")
    )
    exact, own = (side - np.log(np.exp(side).sum(1, keepdims=True)) for side in (exact, own))
    divergences = (np.exp(exact) * (exact - own)).sum(1)
    assert result["loss"] == pytest.approx(
        -own[np.arange(15), np.load("ids.npy")[1:16]].mean(), rel=1e-6
    )
    assert result["kl"] == pytest.approx(divergences.mean(), rel=1e-3)
    assert result["top1_agreement"] == (exact.argmax(1) == own.argmax(1)).mean()
    worst = divergences.argmax()
    assert result["worst"][0] == {
        "index": worst + 1,
        "text": f" {np.load('ids.npy')[worst + 1]}",
        "label": None,
        "choice": f" {own[worst].argmax()}",
        "reference_choice": f" {exact[worst].argmax()}",
        "kl": pytest.approx(divergences[worst], rel=1e-3),
    }
