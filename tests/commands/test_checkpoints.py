"""Other tools' quantized checkpoints, under their own schemes, against float64."""

import json
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import numpy_gpt2
import pytest
from numpy_gpt2 import CONTEXT, DATA, LAYERS
from safetensors.numpy import load_file, save_file

pytestmark = pytest.mark.usefixtures("models")
FEW = (*DATA, "--range", f":{4 * CONTEXT}")
FP8 = {"num_bits": 8, "type": "float"}
STATIC, CACHE = 0.011, 0.017


def e4m3(values, scale):
    codes = np.clip(values / scale, -448, 448).astype(np.float32).astype(ml_dtypes.float8_e4m3fn)
    return codes.astype(np.float64) * scale


def per_token(values):
    return e4m3(values, np.abs(values).max(-1, keepdims=True) / 448)


def per_group(values):
    return per_token(values.reshape(len(values), -1, 8)).reshape(values.shape)


def write_checkpoint(inputs, scales=None, **keys):
    """GPT-2 with E4M3 weights, as compressed-tensors lays them out."""
    shutil.copytree("gpt2", "quantized")
    tensors = load_file("gpt2/model.safetensors")
    for layer in LAYERS:
        scale = np.abs(tensors[f"{layer}.weight"]).max(keepdims=True)[0] / np.float32(448)
        codes = (tensors[f"{layer}.weight"] / scale).astype(ml_dtypes.float8_e4m3fn)
        tensors |= {f"{layer}.weight": codes, f"{layer}.weight_scale": scale}
    tensors |= {name: np.float32([scale]) for name, scale in (scales or {}).items()}
    save_file(tensors, "quantized/model.safetensors")
    group = {
        "targets": ["Linear"],
        "weights": FP8 | {"strategy": "tensor"},
        "input_activations": inputs,
    }
    scheme = {
        "quant_method": "compressed-tensors",
        "format": "float-quantized",
        "config_groups": {"group_0": group},
    }
    config = json.loads(Path("gpt2/config.json").read_text())
    Path("quantized/config.json").write_text(
        json.dumps(config | {"quantization_config": scheme | keys})
    )


def simulated(of_input, of_cache=np.array):
    def rounded(name, values):
        layer, _, tensor = name.rpartition(".")
        if layer in LAYERS:
            return (
                of_input(values) if tensor == "input" else e4m3(values, np.abs(values).max() / 448)
            )
        return of_cache(values) if tensor in ("key", "value") else values

    expected = numpy_gpt2.quality(rounded, 4)
    return {
        key: pytest.approx(expected[key], rel=2e-3)
        for key in ("perplexity", "kl", "reference_perplexity")
    }


def measured(taper):
    result = taper.json("eval", "quantized", "--reference", "gpt2", *FEW)
    assert result["kl"] == taper.json("eval", "gpt2", *FEW)["kl"]
    return result["results"][-1], " ".join(result["notes"])


@pytest.mark.parametrize(
    ("inputs", "of_input"),
    [
        (None, np.array),
        (FP8 | {"dynamic": True, "strategy": "token"}, per_token),
        (FP8 | {"dynamic": True, "strategy": "group", "group_size": 8}, per_group),
        (
            FP8 | {"dynamic": True, "strategy": "tensor"},
            lambda own: e4m3(own, np.abs(own).max() / 448),
        ),
        (FP8 | {"dynamic": False, "strategy": "tensor"}, lambda own: e4m3(own, STATIC)),
    ],
)
def test_inputs_follow_the_checkpoints_own_scheme(taper, inputs, of_input):
    is_static = inputs and not inputs["dynamic"]
    write_checkpoint(inputs, {f"{layer}.input_scale": STATIC for layer in LAYERS if is_static})
    stored, _ = measured(taper)
    assert stored["recipe"] == "checkpoint"
    assert stored == stored | simulated(of_input)
    assert stored["narrow_layers"] == (8 if inputs else 0)


def test_the_kv_cache_follows_its_stored_scales(taper):
    scales = {f"transformer.h.{block}.attn.{own}_scale": CACHE for block in (0, 1) for own in "kv"}
    write_checkpoint(None, scales, kv_cache_scheme=FP8 | {"strategy": "tensor", "dynamic": False})
    stored, notes = measured(taper)
    assert stored == stored | simulated(np.array, lambda own: e4m3(own, CACHE))
    assert "the KV cache in E4M3 at stored scales" in notes
    alone = taper.json("eval", "quantized", *FEW)["results"]
    assert [own["recipe"] for own in alone] == ["fp32 of rounded weights", "hif8", "checkpoint"]
    assert alone[-1]["loss"] == stored["loss"]


def test_a_scheme_that_taper_lacks_is_not_passed_off_as_the_whole(taper):
    write_checkpoint({"num_bits": 8, "type": "int", "symmetric": False, "dynamic": True})
    stored, notes = measured(taper)
    assert stored["recipe"] == "checkpoint, in part"
    assert "lacks its scheme for inputs" in notes


def test_rotated_weights_and_the_wrong_original_are_refused(taper):
    write_checkpoint(None, transform_config={"config_groups": {"R4": {"type": "hadamard"}}})
    taper.refuses("eval", "quantized", *FEW, cause="transform_config")
    taper.refuses("train", "--pretrained", "quantized", *DATA, cause="transform_config")
    taper.refuses("eval", "gpt2", "--reference", "llama", *FEW, cause="not its original")


def test_saved_results_print_and_chart_as_the_run_did(taper):
    command = ("eval", "gpt2", *FEW, "--sensitivity", "--sensitivity-tokens", CONTEXT)
    result = taper.json(*command, "--chart-kind", "layers", "--chart", "run.csv")
    Path("results.json").write_text(json.dumps(result))
    again = taper.json(
        "eval",
        "results.json",
        "--chart-kind",
        "layers",
        "--chart",
        "file.csv",
        "--report",
        "r.html",
    )
    result["results"][1].pop("worst")
    assert again == result
    assert Path("file.csv").read_text() == Path("run.csv").read_text()
    Path("results.json").write_text(json.dumps(result | {"results": [{}]}))
    taper.refuses("eval", "results.json", cause="is a damaged evaluation")


def test_unscaled_codes_of_a_saved_model_count_as_8_bits(taper):
    taper("eval", "gpt2", *FEW, "--recipe", "hif8-cast", "--save-model", "saved")
    stored = taper.json("eval", "saved", "--reference", "gpt2", *FEW)["results"][-1]
    assert stored["narrow_layers"] == stored["linear_layers"]
