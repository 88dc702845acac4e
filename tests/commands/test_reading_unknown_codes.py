"""Codes are never analysed as numbers: what cannot be decoded is skipped, with its cause."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from reading import names, reasons, write_model
from safetensors.numpy import load_file, save_file

LAYOUTS = Path(__file__).parents[1] / "fixtures" / "layouts"
NORM = {"norm.weight": np.ones(4, "f4")}
BYTES = np.arange(32, dtype="u1").reshape(4, 8)
FP8 = BYTES.view(ml_dtypes.float8_e4m3fn)
SCALES = np.ones((4, 1), "f4")


def only_reason(taper):
    assert names(taper.json("list", "m")) == ["norm.weight"]
    (reason,) = reasons(taper, "m").values()
    return reason


@pytest.mark.parametrize(
    "tensors",
    [
        {"fc.weight": BYTES, "fc.weight_scale": SCALES},
        {"w": BYTES.astype("i1"), "w_scale": SCALES},
        {"x_q": BYTES.astype("i2"), "x_scale": SCALES},
        {"x": FP8, "scale": SCALES},
        {"fc.codes": BYTES.astype("i2"), "fc.codebooks": SCALES, "fc.scales": SCALES},
        {"fc.W_q": BYTES, "fc.scale": SCALES, "fc.zero": SCALES},
        {"fc.packed": BYTES.astype("i8"), "fc.groupScales": SCALES},
        {"fc.weight": BYTES, "fc.weight.lut": SCALES},
        {"fc.data": BYTES.astype("i4"), "fc.scale": SCALES},
        {"fc.idx": BYTES, "fc.codebook": SCALES},
        {"state.0.state1": BYTES, "state.0.absmax1": SCALES},
        {"fc.W_q": BYTES, "fc.meta.scale": SCALES},
        {"quantized.fc": BYTES, "scales.fc": SCALES},
        {"fc.weight.0": BYTES, "fc.weight.1": SCALES},
        {"fc.q_weight": BYTES.astype("i4"), "fc.q_scale_max": SCALES},
    ],
)
def test_codes_beside_something_like_a_scale_are_skipped(taper, tensors):
    write_model(NORM | tensors)
    assert "unknown scheme; --stored" in only_reason(taper)
    assert set(names(taper.json("list", "m", "--stored"))) == {*NORM, *tensors}


@pytest.mark.parametrize(
    "tensors",
    [
        {"fc.trellis": BYTES.astype("i2"), "fc.SU": SCALES},
        {"fc.weight": FP8, "fc.weight_scale": SCALES},
        {"fc.weight": BYTES.astype("i1"), "fc.weight_scale": SCALES},
        {"fc.weight": BYTES.astype("f2"), "fc.weight_scale": SCALES},
        {"fc.qweight": BYTES.astype("i4"), "fc.qzeros": BYTES.astype("i4"), "fc.scales": SCALES},
    ],
)
def test_nothing_is_decoded_under_an_unknown_config(taper, tensors):
    write_model(NORM | tensors, {"quant_method": "novel"})
    assert names(taper.json("list", "m")) == ["norm.weight"]
    assert all("'novel'" in reason for reason in reasons(taper, "m").values())


def test_integers_that_mean_themselves_stay(taper):
    tensors = {"input_ids": BYTES.astype("i4"), "mask": BYTES, "rng_state": BYTES, "scale": SCALES}
    tensors |= {"bn.num_batches_tracked": np.int64(3), "bn.scale": SCALES, "x": BYTES.astype("i8")}
    write_model(tensors)
    assert set(names(taper.json("list", "m"))) == set(tensors)
    tensors = {
        "embeddings.position_ids": BYTES.astype("i8"),
        "attn.bias": BYTES,
        "head.weight": SCALES,
    }
    write_model(tensors, {"quant_method": "novel"})
    assert set(names(taper.json("list", "m"))) == set(tensors)


@pytest.mark.parametrize("config", ['{"quantization_config": {"quant_method": "fp8"}}', "{,}"])
def test_a_config_takes_no_ordinary_tensor_away(taper, config):
    tensors = {
        "mixer.offsets": BYTES.astype("i8"),
        "mixer.A_log": SCALES,
        "mixer.output_scale": SCALES,
    }
    write_model(tensors)
    Path("m/config.json").write_text(config)
    assert set(names(taper.json("list", "m"))) == set(tensors)


@pytest.mark.parametrize(
    ("more", "config", "cause"),
    [
        ({"fc.weight_scale": SCALES[:2]}, None, "do not fit"),
        ({"fc.weight_scale": SCALES[:2, 0]}, {"quant_method": "modelopt"}, "do not fit"),
        ({"fc.zero_point": SCALES}, None, "'fc.zero_point' has no place"),
        ({"fc.weight_min": SCALES}, None, "'fc.weight_min' has no place"),
        ({}, {"method": "novel"}, "novel"),
        ({"fc.weight": BYTES.astype("f2")}, {"quant_method": "fp8"}, "does not account for"),
    ],
)
def test_bytes_are_not_decoded_by_a_guess(taper, more, config, cause):
    write_model(NORM | {"fc.weight": BYTES.astype("i1"), "fc.weight_scale": SCALES} | more, config)
    assert cause in only_reason(taper)


def changed(case, change=lambda tensors: None, **keys):
    tensors = load_file(LAYOUTS / case / "model.safetensors")
    config = json.loads((LAYOUTS / case / "config.json").read_text())["quantization_config"]
    change(tensors)
    write_model(NORM | tensors, config | keys)


UP = "model.layers.0.mlp.up_proj.weight"


@pytest.mark.parametrize(
    ("case", "part"),
    [
        ("gptq_4", "fc.scales"),
        ("gptq_4", "fc.qzeros"),
        ("awq", "fc.scales"),
        ("compressed_int4", UP + "_scale"),
        ("compressed_int4", UP + "_shape"),
        ("compressed_int4_asymmetric", UP + "_zero_point"),
        ("compressed_int8_asymmetric", UP + "_zero_point"),
        ("compressed_int8", UP + "_scale"),
        ("compressed_mxfp4", UP + "_scale"),
        ("modelopt_mxfp4", "fc.weight_scale"),
        ("bitsandbytes_nf4", "fc.weight.absmax"),
        ("bitsandbytes_nf4_nested", "fc.weight.nested_absmax"),
        ("bitsandbytes_int8", "fc.SCB"),
        ("gpt_oss", "mlp.experts.down_proj_scales"),
    ],
)
def test_a_missing_or_misshapen_part_is_named_and_the_rest_opens(taper, case, part):
    changed(case, lambda tensors: tensors.pop(part))
    assert "missing" in only_reason(taper)
    changed(case, lambda tensors: tensors.update({part: tensors[part][:-1]}))
    assert part in only_reason(taper)


@pytest.mark.parametrize(
    ("case", "keys", "cause"),
    [
        ("gptq_4", {"bits": 8}, "its codes have 4 bits, where its config says 8"),
        ("gptq_4", {"group_size": 128}, "in groups of 128"),
        ("gptq_4", {"quant_method": None, "group_size": 96}, "in groups of 96"),
        ("gptq_4", {"checkpoint_format": "marlin"}, "'marlin'"),
        ("gptq_4", {"bits": "four"}, "config cannot be read"),
        ("awq", {"version": "GEMV"}, "'gemv'"),
        ("awq", {"quant_method": "bitsandbytes"}, "bitsandbytes, does not account for"),
        ("modelopt_mxfp4", {"quant_algo": "FP8"}, "where its config says 8"),
        ("modelopt_mxfp4", {"quant_algo": "NVFP4_SVD"}, "NVFP4_SVD"),
    ],
)
def test_a_config_that_contradicts_the_tensors_is_named(taper, case, keys, cause):
    changed(case, **keys)
    assert names(taper.json("list", "m")) == ["norm.weight"]
    assert cause in next(iter(reasons(taper, "m").values()))


def test_other_faults_of_fp8_are_named(taper):
    tensors = NORM | {"fc.weight": FP8, "fc.weight_scale_inv": SCALES}
    write_model(tensors, {"quant_method": "fp8", "weight_block_size": [2, 2]})
    assert "in blocks of 2×2" in only_reason(taper)
    write_model(tensors | {"fc.weight_dual_scale": SCALES}, {"quant_method": "fp8"})
    assert "'fc.weight_dual_scale' has no place" in only_reason(taper)
    write_model(tensors)
    Path("m/config.json").write_text('{"quantization_config": {')
    assert "config.json: has invalid JSON" in only_reason(taper)


def test_a_group_that_does_not_exist_is_an_error_of_that_tensor(taper):
    changed("gptq_4", lambda tensors: tensors["fc.g_idx"].put(5, 3))
    assert "'fc.g_idx' names the group 3" in taper("analyze", "m").stderr


def test_a_missing_shard_takes_only_its_own_weights_with_it(taper):
    shards = {
        "a": NORM | {"fc.weight": FP8},
        "b": {"fc.weight_scale": SCALES, "head.weight": SCALES},
    }
    Path("m").mkdir()
    save_file(shards["a"], "m/a.safetensors")
    places = {name: f"{shard}.safetensors" for shard, tensors in shards.items() for name in tensors}
    Path("m/model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    assert names(taper.json("list", "m")) == ["norm.weight"]
    skipped = reasons(taper, "m")
    assert all("b.safetensors" in skipped[name] for name in ("fc.weight", "head.weight"))
    assert taper.json("compare", "m", "m", status=1)["outcome"] == "incomplete"
