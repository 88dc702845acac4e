"""Exported folders in transformers, against what the program measured."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForImageClassification

import taper as package

sys.path.append(str(Path(__file__).parents[1] / "commands"))
import wide_llama

DATA = (*wide_llama.DATA, "--calibration", "other.npy")


@pytest.fixture(autouse=True)
def wide(taper):
    wide_llama.write()
    np.save("other.npy", np.random.default_rng(1).permutation(np.load("tokens.npy")))


def divergence(original, model, batches):
    with torch.no_grad():
        exact, own = (
            torch.cat([side(batch).logits for batch in batches]).double().log_softmax(-1)
            for side in (original, model)
        )
    rows = (exact.exp() * (exact - own)).sum(-1)
    return float((rows[:, :-1] if rows.dim() == 2 else rows).mean())


def assert_runs_as_measured(taper, recipe, target, load, model="wide"):
    data = (
        DATA
        if model == "wide"
        else ("--data", "ids.npy", "--context", 12, "--calibration", "other.npy")
    )
    ids = torch.tensor(np.load(data[1])[: 24 * data[3]]).long().view(24, 1, -1)
    taper("export", model, *data, "--recipe", recipe, "--for", target, "-o", "out")
    measured = taper.json("eval", model, *data, "--range", f":{ids.numel()}", "--recipe", recipe)
    found = divergence(AutoModelForCausalLM.from_pretrained(model), load("out"), ids)
    assert found == pytest.approx(measured["kl"], rel=0.12)


@pytest.mark.parametrize(
    "recipe",
    [
        "fp8,scaling=channel,with=gptq",
        "fp8,with=static,kv-cache=e4m3",
        "int8,scaling=channel,layer=*.1.mlp.*:bf16",
        "int8,format=int4,scaling=block:32,inputs=bf16,with=gptq",
        "fp8,format=nvfp4,with=static+gptq",
        "fp8,format=mxfp4,inputs=bf16,layer=*.0.self_attn.*.weight:e4m3",
    ],
)
def test_transformers_runs_compressed_tensors(taper, recipe):
    def load(folder):
        model = AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.bfloat16 if "4" in recipe else torch.float32
        )
        model(torch.zeros(1, 2).long())  # This unpacks the weights.
        return model

    assert_runs_as_measured(taper, recipe, "compressed-tensors", load)


@pytest.mark.parametrize(
    ("model", "recipe"),
    [
        ("wide", "hif8,scaling=channel,with=smoothing+hadamard+centring+outliers+gptq"),
        ("wide", "hif8,format=hif4,with=outliers+gptq"),
        ("wide", "hif8,format=nvfp4,with=static"),
        ("wide", "bf16,kv-cache=mxfp4"),
        ("gpt2", "hif8,format=mxfp6,with=smoothing,layer=lm_head.weight:int4"),
        ("gpt2", "int8,format=int4,scaling=channel,with=outliers+gptq"),
    ],
)
def test_load_runs_any_recipe(taper, fixtures, model, recipe):
    if model == "gpt2":
        shutil.copytree(fixtures / "models", ".", dirs_exist_ok=True)
        np.save("other.npy", np.load("ids.npy")[::-1])
    assert_runs_as_measured(taper, recipe, "taper", package.load, model)


def test_load_runs_a_convolutional_classifier_and_refuses_other_folders(taper, fixtures):
    model, data = fixtures / "families/resnet", fixtures / "families/images.npz"
    flags = ("--data", data, "--format", "int4", "--scaling", "channel", "--with", "outliers+gptq")
    measured = taper.json("eval", model, *flags, "--save-model", "out")
    images = torch.tensor(np.load(data)["pixel_values"])[-measured["windows"] :, None]
    original = AutoModelForImageClassification.from_pretrained(model)
    assert divergence(original, package.load("out"), images) == pytest.approx(measured["kl"], 0.12)
    with pytest.raises(ValueError, match="transformers loads the others"):
        package.load("wide")
    with pytest.raises(ValueError, match="needs calibration"):
        package.apply(original, "out/taper_recipe.json")
