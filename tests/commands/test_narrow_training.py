"""Training with narrow stored tensors, and in 4 bits."""

import shutil
from pathlib import Path

import en_dtypes
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file

SMALL = ("--layers", 1, "--width", 64, "--heads", 2, "--context", 16, "--batch", 4)
LAYER = "blocks.0.ffn.up"


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def run(taper, recipe, *flags):
    return taper.json("train", *SMALL, "--recipe", recipe, *flags)["runs"][0]


def dumped(taper, recipe, *flags):
    run(taper, recipe, "--stop-after", 3, "--dump", "dump.npz", *flags)
    return dict(np.load("dump.npz"))


def e2m1(values):
    return np.clip(values, -6, 6).astype(ml_dtypes.float4_e2m1fn).astype(np.float64)


def by_definition(name, values, rows=1):
    """Rounds in blocks along the last axis, each of which covers so many rows."""
    size = 16 if name == "nvfp4" else 32
    blocks = values.reshape(len(values) // rows, rows, -1, size).astype(np.float64)
    amax = np.abs(blocks).max((1, 3), keepdims=True)
    if name == "nvfp4":
        whole = amax.max() / (6 * 448)
        scales = (amax / 6 / whole).astype(ml_dtypes.float8_e4m3fn).astype(np.float64) * whole
    else:
        scales = 2 ** (np.floor(np.log2(amax)) - 2)
    return (e2m1(blocks / scales) * scales).reshape(values.shape)


@pytest.mark.parametrize("name", ["nvfp4", "mxfp4"])
@pytest.mark.parametrize("blocks", ["two-way", "square", "forward"])
def test_four_bit_products_take_operands_rounded_by_the_definition(taper, name, blocks):
    plain = "rounding=even,mx-rule=floor" if name == "mxfp4" else "rounding=even"
    dump = dumped(taper, f"{name},{plain},gradient-hadamard=off,weight-blocks={blocks}")
    out = "blocks.0.attention.out"
    weights, gradient = dump[f"{out}.weight"], dump[f"{out}.grad_output"]
    side = 16 if name == "nvfp4" else 32
    backward = {
        "two-way": by_definition(name, weights.T).T,
        "square": by_definition(name, weights, side),
        "forward": by_definition(name, weights),
    }[blocks]
    heads = (by_definition(name, gradient) @ backward).reshape(4, 16, 2, 32).transpose(0, 2, 1, 3)
    assert error(dump["blocks.0.attention.grad_output"], heads.reshape(8, 16, 32)) < 5e-3
    expected = by_definition(name, gradient.T) @ by_definition(name, dump[f"{out}.input"].T).T
    assert error(dump[f"{out}.weight.grad"], expected) < 5e-3


@pytest.mark.parametrize("name", ["nvfp4", "mxfp4", "hif4"])
def test_the_hadamard_transform_cancels_in_the_weight_gradient(taper, name):
    gradients = []
    for mixes in ("on", "off"):
        # Neither the 60 tokens nor the width is a whole number of blocks.
        odd = ("--context", 15, "--width", 42, "--stop-after", 0)
        flags = ("--layers", 1, "--heads", 2, "--batch", 4, *odd, "--dump", "dump.npz")
        taper("train", *flags, "--recipe", f"{name},gradient-hadamard={mixes}")
        dump = np.load("dump.npz")
        gradients.append(dump[f"{LAYER}.weight.grad"])
        assert error(gradients[-1], dump[f"{LAYER}.grad_output"].T @ dump[f"{LAYER}.input"]) < 0.3
    assert error(*gradients) > 0.01


def test_hif4_trains_with_the_weights_that_a_cast_gives(taper):
    dump = dumped(taper, "hif4,inputs=fp32")
    qkv = "blocks.0.attention.qkv"
    np.save("weight.npy", dump[f"{qkv}.weight"])
    taper("cast", "weight.npy", "rounded.npz", "--format", "hif4", "--values")
    keys = (dump[f"{qkv}.input"] @ np.load("rounded.npz")["weight"].T)[:, 64:128]
    expected = keys.reshape(4, 16, 2, 32).transpose(0, 2, 1, 3).reshape(8, 16, 32)
    assert error(dump["blocks.0.attention.key"], expected) < 5e-3


def test_the_last_blocks_are_wide_unless_that_is_switched_off(taper):
    def errors(recipe):
        taper("train", "--recipe", recipe, "--width", 32, "--stop-after", 0, "--dump", "d.npz")
        dump = np.load("d.npz")
        layers = [f"blocks.{block}.ffn.up" for block in range(4)]
        return [
            error(dump[f"{own}.weight.grad"], dump[f"{own}.grad_output"].T @ dump[f"{own}.input"])
            for own in layers
        ]

    assert [own < 0.01 for own in errors("nvfp4")] == [False, False, False, True]
    assert min(errors("nvfp4,wide-last=0")) > 0.01


def test_lean_state_is_held_as_codes_that_follow_the_fp32_state(taper):
    def state(recipe):
        run(taper, recipe, "--stop-after", 1, "--checkpoint", "run.safetensors", "--overwrite")
        tensors = load_file("run.safetensors")
        return {key.split(f"{LAYER}.")[1]: own for key, own in tensors.items() if LAYER in key}

    wide, lean = state("hif8"), state("hif8-lean,store-weights=fp32")
    for name in ("weight.velocity", "weight.square"):
        codes = lean[name].view(en_dtypes.hifloat8).astype(np.float32).reshape(-1, 128)
        values = codes / lean[f"{name}.scales"].reshape(-1, 1)
        assert error(values.ravel(), wide[name].ravel()) < 0.12


def test_stochastic_rounding_keeps_updates_that_are_smaller_than_a_step_of_bf16(taper):
    def moved(recipe):
        flags = ("--lr", 1e-5, "--warmup", 0, "--dump", "dumps", "--dump-at", "0,100")
        run(taper, recipe, "--stop-after", 100, *flags)
        first, last = (load_file(path) for path in sorted(Path("dumps").glob("*/*")))
        shutil.rmtree("dumps")
        return first[f"{LAYER}.weight"], last[f"{LAYER}.weight"] - first[f"{LAYER}.weight"]

    start, exact = moved("fp32")
    exact = exact * (np.abs(start) > 0.02)
    share = {
        rule: moved(f"fp32,store-weights=bf16,store-rounding={rule}")[1].ravel()
        @ exact.ravel()
        / np.sum(exact**2)
        for rule in ("stochastic", "nearest")
    }
    assert share == pytest.approx({"stochastic": 1, "nearest": 0}, abs=0.1)


@pytest.mark.parametrize("recipe", ["hif8-lean", "nvfp4", "mxfp4", "hif4"])
def test_the_presets_learn_as_fp32_does(taper, recipe):
    wide, narrow = (run(taper, own, "--steps", 100) for own in ("fp32", recipe))
    assert wide["validation_loss"] < 0.9 * wide["losses"][0]
    assert narrow["validation_loss"] == pytest.approx(wide["validation_loss"], rel=0.03)


@pytest.mark.parametrize("name", ["int8", "nvfp4", "e2m1"])
def test_a_format_that_cannot_hold_state_is_refused(taper, name):
    taper.refuses("train", "--recipe", f"hif8,store-variance={name}", cause="store-variance")
