"""An export runs as its recipe was measured, and what a target cannot run is refused."""

import json
import resource
from pathlib import Path

import en_dtypes
import ml_dtypes  # noqa: F401 (safetensors needs it for BF16)
import numpy as np
import pytest
import wide_llama
from safetensors.numpy import load_file
from wide_llama import DATA, UP

pytestmark = pytest.mark.usefixtures("models")


@pytest.fixture(autouse=True)
def wide(taper):
    wide_llama.write()


def export(taper, recipe, target, model="wide", folder="out", data=DATA):
    return taper.json("export", model, *data, "--recipe", recipe, "--for", target, "-o", folder)


def stored_row(taper, folder="out", model="wide", data=DATA):
    row = taper.json("eval", folder, "--reference", model, *data, "--recipe", "fp32")["results"][-1]
    assert row["recipe"] == "checkpoint"
    return row


@pytest.mark.parametrize(
    ("target", "recipe"),
    [
        ("compressed-tensors", "fp8"),
        ("compressed-tensors", "fp8,scaling=channel,with=gptq,kv-cache=e4m3"),
        ("compressed-tensors", "int8,with=static"),
        ("compressed-tensors", "int8,scaling=channel,inputs=bf16"),
        ("compressed-tensors", "int8,format=int4,scaling=block:32,inputs=bf16,with=gptq"),
        ("compressed-tensors", "fp8,format=nvfp4,with=static+gptq"),
        ("compressed-tensors", "fp8,format=mxfp4,inputs=bf16,layer=*.1.mlp.*:bf16"),
        ("ascend", "hif8,with=gptq"),
        ("ascend", "hif8-cast"),
        ("ascend", "hif8,with=static,layer=*.down_proj.*:bf16"),
        ("values", "hif8,format=hif4,inputs=bf16,with=smoothing+hadamard+outliers+gptq"),
    ],
)
def test_another_runtimes_checkpoint_has_the_divergence_of_its_recipe(taper, target, recipe):
    """The checkpoint's own scheme runs in FP32 where the recipe has BF16, so the two differ."""
    export(taper, recipe, target)
    measured = taper.json("eval", "wide", *DATA, "--recipe", recipe)
    assert stored_row(taper)["kl"] == pytest.approx(measured["kl"], rel=0.1)


@pytest.mark.parametrize("model", ["wide", "gpt2"])
@pytest.mark.parametrize(
    "recipe",
    [
        "hif8,scaling=channel,with=smoothing+hadamard+centring+outliers:0.2+gptq",
        "hif8,with=outliers+static,kv-cache=hif8",
        "hif8,format=nvfp4,with=outliers+gptq",
        "hif8,format=mxfp6,with=gptq,mode=pure",
        "hif8,format=e5m10,scaling=tile:3x5",
    ],
)
def test_tapers_own_checkpoint_is_exact_and_exports_again_unchanged(taper, model, recipe):
    data = DATA if model == "wide" else ("--data", "ids.npy", "--context", 12)
    written = export(taper, recipe, "taper", model, data=data)
    measured = taper.json("eval", model, *data, "--recipe", recipe)
    stored = stored_row(taper, model=model, data=data)
    assert stored["kl"] == pytest.approx(measured["kl"], 1e-3)
    assert stored["bits_per_weight"] == measured["bits_per_weight"] == written["bits_per_weight"]
    content = Path("out/model.safetensors").read_bytes()
    assert written["bytes"] - 8 - int.from_bytes(content[:8], "little") == measured["bytes"]
    if "gptq" in recipe:
        taper("export", "out", "--for", "taper", "-o", "again")
        assert Path("again/model.safetensors").read_bytes() == content


def test_ascends_codes_times_their_scales_are_the_rounded_weights(taper):
    export(taper, "hif8", "ascend")
    stored = load_file("out/model.safetensors")
    codes, scales = stored[f"{UP}.weight"], stored[f"{UP}.weight_scale"]
    assert (codes.dtype, scales.dtype, scales.shape) == (np.uint8, np.float32, (len(codes), 1))
    rounded = taper.cast("wide")[f"{UP}.weight"]
    np.testing.assert_allclose(codes.view(en_dtypes.hifloat8).astype("f4") * scales, rounded, 1e-6)
    described = json.loads(Path("out/quant_model_description.json").read_text())
    assert described[f"{UP}.weight"] == described["model_quant_type"] == "W8A8_HIF8_PTS"
    assert (described["lm_head.weight"], described["hif8_dst_type_max"]) == ("FLOAT", 15)


@pytest.mark.parametrize(
    ("target", "recipe", "cause"),
    [
        ("compressed-tensors", "hif8", "weights in HiF8"),
        ("compressed-tensors", "fp8,with=centring", "the step centring"),
        ("compressed-tensors", "fp8,kernel-rules=on", "own kernels"),
        ("compressed-tensors", "fp8,format=nvfp4", "with=static"),
        ("compressed-tensors", "fp8,layer=*k_proj.*:bf16", "which vLLM fuses"),
        ("compressed-tensors", "fp8,kv-cache=int8", "self_attn.key in INT8"),
        ("compressed-tensors", "int8", "with=static"),
        ("compressed-tensors", "fp8,format=nvfp4,inputs=bf16,kernel-rules=on", "shares them"),
        ("ascend", "hif8,layer=*.up_proj.*:bf16", "which vLLM fuses"),
        ("ascend", "hif8,scaling=channel", "inputs in HiF8, per channel"),
        ("values", "hif8", "inputs=bf16"),
        ("onnx", "hif8", "compressed-tensors"),
    ],
)
def test_what_a_target_cannot_run_is_refused_by_name(taper, target, recipe, cause):
    taper.refuses("export", "wide", "--recipe", recipe, "--for", target, "-o", "out", cause=cause)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("compressed-tensors", ("--recipe", "fp8", "--bits", 8)),
        ("compressed-tensors", ("--format", "nvfp4", "--bits", 7)),
        ("ascend", ("--bits", 11)),
        ("ascend", ("--recipe", "hif8,with=gptq", "--methods", "calibrated", "--bits", 11)),
        ("values", ("--bits", 7)),
    ],
)
def test_tuning_for_a_target_finds_what_it_can_run(taper, target, flags):
    tuned = taper.json("tune", "wide", *DATA, *flags, "--for", target, "--out", "r.json")
    written = export(taper, "r.json", target, data=())
    assert tuned["bits_per_weight"] <= flags[-1]
    assert written["bits_per_weight"] == tuned["bits_per_weight"] or target == "values"
    row = stored_row(taper, data=(*DATA, "--range", "1024:"))
    assert row["kl"] == pytest.approx(tuned["kl"], rel=0.12)


def test_a_full_disk_leaves_no_folder_and_an_earlier_export_whole(taper):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    command = ("export", "wide", "--recipe", "fp8", "--for", "compressed-tensors", "-o", "out")
    taper.refuses(*command, cause="out", preexec_fn=limit)
    assert not Path("out").exists()
    export(taper, "hif8", "ascend")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    taper.refuses(*command, cause="out", preexec_fn=limit)
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
    taper(*command)
    assert not Path("out/quant_model_description.json").exists()
