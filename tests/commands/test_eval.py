"""Pretrained models in FP32 against their own libraries, and under recipes against float64."""

import csv
import json
import platform
import re
from pathlib import Path

import numpy as np
import numpy_gpt2
import pytest
from numpy_gpt2 import CONTEXT, DATA, LAYERS, hif8
from safetensors.numpy import load_file, save_file

pytestmark = pytest.mark.usefixtures("models")
FEW = ("--range", f":{4 * CONTEXT}")


def data_for(name):
    return ("--data", "waves.csv") if name == "mixer" else DATA


def edit_config(name, **changes):
    path = Path(name) / "config.json"
    config = json.loads(path.read_text()) | changes
    path.write_text(json.dumps({key: own for key, own in config.items() if own != "drop"}))


def edit_weights(name, edit):
    tensors = load_file(f"{name}/model.safetensors")
    save_file(edit(tensors), f"{name}/model.safetensors")


def assert_like(result, expected, tolerance=1e-3):
    assert {key: result[key] for key in expected} == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("name", ["gpt2", "llama", "qwen2", "mixer"])
@pytest.mark.parametrize("device", ["cpu", "scalar", "harness"])
def test_outputs_and_gradients_match_the_models_own_library(taper, request, name, device):
    flags = ("--code-path", "scalar") if device == "scalar" else ()
    if device == "harness":
        taper.program = request.getfixturevalue("cuda_build") / "tests" / "taper_on_harness"
        taper.env["TAPER_TEST_CARDS"] = "86"
        flags = ("--device", "cuda")
    record = ("--record", "*", "--record", "outputs", "--dump", "dump.safetensors")
    taper("eval", name, *data_for(name), "--windows", 1, "--recipe", "fp32", *record, *flags)
    mine, theirs = load_file("dump.safetensors"), load_file(f"{name}.expected.safetensors")
    matrices = [key for key, own in theirs.items() if own.ndim == 2 and "wpe" not in key]
    assert set(matrices) - set(mine) <= {"model.embed_tokens.weight.grad"}
    for key in set(matrices) & set(mine):
        assert np.abs(mine[key] - theirs[key]).max() < 2e-5 * np.abs(theirs[key]).max(), key


@pytest.mark.parametrize("name", ["gpt2", "llama", "qwen2"])
def test_perplexity_matches_transformers_in_short_and_long_windows(taper, models, name):
    for context, perplexity in models[name].items():
        result = taper.json(
            "eval", name, "--data", "ids.npy", "--context", context, "--recipe", "bf16"
        )
        assert result["reference_perplexity"] == pytest.approx(perplexity, rel=1e-5)
        assert 0 < result["kl"] < 1e-3
        assert result["predictions"] == 1205 // int(context) * (int(context) - 1)
        assert result["notes"] == []


def test_forecast_error_matches_granite(taper, models):
    result = taper.json("eval", "mixer", "--data", "waves.csv", "--chart", "forecast.csv")
    assert result["reference_mse"] == pytest.approx(models["mixer"], rel=1e-5)
    assert 0 < result["deviation"] < result["mse"] / 50
    slow = np.loadtxt("waves.csv", delimiter=",", skiprows=1, usecols=2)
    theirs = load_file("mixer.expected.safetensors")["outputs"][1] * slow.std() + slow.mean()
    lines = [line.split(",") for line in Path("forecast.csv").read_text().splitlines()]
    plotted = [[float(cell) for cell in line[1:3]] for line in lines if line[0] == "fp32"]
    np.testing.assert_allclose(plotted, np.c_[16:21, theirs], rtol=1e-4)


def test_the_preset_equals_its_simulation(taper):
    result = taper.json("eval", "gpt2", *DATA, *FEW)
    assert_like(result, numpy_gpt2.quality(numpy_gpt2.mixed_hif8, 4))
    weights = 2 * (16 * 48 + 16 * 16 + 2 * 16 * 64)
    assert result["bits_per_weight"] == 8 * (weights + 8 * 4) / weights
    assert result["bytes"] == weights + 8 * 4 + 4 * (result["parameters"] - weights)


def test_smoothing_and_fixed_scales_from_a_stored_recipe(taper, fixtures):
    path = fixtures / "v3" / "recipe.json"
    factors = np.float32(json.loads(path.read_text())["overrides"][0]["smoothing"])
    hooks = {
        f"{LAYERS[0]}.input": lambda values: hif8(values / factors, 0.25),
        f"{LAYERS[0]}.weight": lambda values: hif8(values * factors[:, None], 8),
    }
    expected = numpy_gpt2.quality(lambda name, own: hooks.get(name, np.array)(own), 4)
    assert_like(taper.json("eval", "gpt2", *DATA, *FEW, "--recipe", path), expected)
    assert "smoothing acts only" in taper("analyze", "gpt2", "--recipe", path).stderr
    taper.refuses("train", "--recipe", path, cause="only a pretrained model trains with smoothing")
    Path("half.json").write_text(path.read_text().replace("c_attn.*", "c_attn.weight"))
    taper.refuses("eval", "gpt2", *DATA, "--recipe", "half.json", cause="the same smoothing")


@pytest.mark.parametrize("name", ["int8", "int4", "mxfp4", "nvfp4", "hif4"])
def test_integer_products_give_what_floating_point_ones_do(taper, name):
    flags = ("eval", "gpt2", *DATA, *FEW, "--format", name)
    fast, plain = (taper.json(*flags, *more) for more in ([], ["--code-path", "scalar"]))
    assert_like(fast, {"perplexity": plain["perplexity"], "kl": plain["kl"]}, 0.02)
    if platform.machine() == "x86_64":
        assert re.search("Products ran through.* INT(8|16)", taper(*flags).stdout)


def test_kl_is_drawn_against_measured_speed(taper):
    flags = ("--format", "hif8", "--format", "int8", "--chart-kind", "tradeoff")
    fp32, *others = taper.json("eval", "gpt2", *DATA, *FEW, *flags, "--chart", "a.csv")["results"]
    rows = list(csv.reader(Path("a.csv").read_text().splitlines()))[1:]
    for row, result in zip(rows, others, strict=True):
        speedup = result["tokens_per_second"] / fp32["tokens_per_second"]
        assert [float(cell) for cell in row[1:3]] == pytest.approx([speedup, result["kl"]], 1e-4)


@pytest.mark.parametrize("flags", [("--format", "nvfp4"), ("--format", "hif4"), ("--clip", "mse")])
def test_scales_that_products_lack_round_as_in_the_explorer(taper, flags):
    weight = f"{LAYERS[3]}.weight"
    taper("analyze", "gpt2", *flags, "--save-recipe", "all.json")
    recipe = json.loads(Path("all.json").read_text())
    only = {"tensors": weight, "format": "hif8"} | recipe["all"]
    Path("one.json").write_text(
        json.dumps(recipe | {"all": {"format": "fp32"}, "overrides": [only]})
    )
    rounded = taper.cast("gpt2", *flags)[weight]
    result = taper.json("eval", "gpt2", *DATA, *FEW, "--recipe", "one.json")
    assert_like(result, numpy_gpt2.quality(lambda name, own: rounded if name == weight else own, 4))


def test_sensitivity_tries_each_layer_alone_and_left_out(taper):
    flags = ("--measure-layers", "--sensitivity-tokens", 4 * CONTEXT)
    layers = taper.json("eval", "gpt2", *DATA, *FEW, *flags)["sensitivity"]["layers"]
    assert sorted(entry["layer"] for entry in layers) == sorted([*LAYERS, "lm_head"])
    harms = [entry["alone"]["kl"] for entry in layers]
    assert harms == sorted(harms, reverse=True)
    for entry in layers:
        for trial, quantizes in (("alone", True), ("without", False)):

            def rounded(name, own, layer=entry["layer"], quantizes=quantizes):
                return (
                    numpy_gpt2.mixed_hif8(name, own) if name.startswith(layer) == quantizes else own
                )

            assert entry[trial]["kl"] == pytest.approx(
                numpy_gpt2.quality(rounded, 4)["kl"], rel=0.02
            )


def test_a_recording_has_real_inputs_and_names_their_outliers(taper):
    def with_outlier(tensors):
        tensors["transformer.h.1.ln_2.bias"][5] = 300
        return tensors

    edit_weights("gpt2", with_outlier)
    result = taper.json("eval", "gpt2", *DATA, *FEW, "--record", LAYERS[6], "--dump", "dump.npz")
    assert result["outliers"][0]["channels"][0] == 5
    seen = {}
    numpy_gpt2.log_probabilities(
        np.load("ids.npy")[:CONTEXT], lambda name, own: seen.update({name: own}) or own
    )
    with np.load("dump.npz") as dump:
        inputs, gradient = dump[f"{LAYERS[6]}.input"], dump[f"{LAYERS[6]}.grad_output"]
        np.testing.assert_allclose(inputs, seen[f"{LAYERS[6]}.input"], atol=1e-4)
        np.testing.assert_allclose(inputs.T @ gradient, dump[f"{LAYERS[6]}.weight.grad"], atol=1e-4)


def test_the_gelu_form_is_a_setting(taper):
    def perplexity(*flags):
        return taper.json("eval", "gpt2", *DATA, *FEW, "--recipe", "fp32", *flags)["perplexity"]

    usual, exact = perplexity(), perplexity("--gelu", "erf")
    assert usual == perplexity("--gelu", "tanh") != exact
    edit_config("gpt2", activation_function="gelu")
    assert perplexity() == exact


def test_old_spellings_and_bare_names_give_the_same_model(taper, models):
    rope = json.loads(Path("llama/config.json").read_text())["rope_parameters"]
    theta, rope["type"] = rope.pop("rope_theta"), rope.pop("rope_type")
    edit_config("llama", rope_parameters="drop", rope_scaling=rope, rope_theta=theta, novelty=1)
    edit_weights("gpt2", lambda own: {key.removeprefix("transformer."): own[key] for key in own})
    for name in ("gpt2", "llama"):
        result = taper.json("eval", f"{name}/config.json", *DATA)
        assert result["reference_perplexity"] == pytest.approx(models[name]["12"], rel=1e-5)
    assert "novelty" in result["notes"][0]


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("gpt2", "model_type", "t5"),
        ("gpt2", "scale_attn_by_inverse_layer_idx", True),
        ("gpt2", "activation_function", "mish"),
        ("gpt2", "n_head", 3),
        ("gpt2", "architectures", ["GPT2ForSequenceClassification"]),
        ("llama", "rope_scaling", {"type": "other", "factor": 2}),
        ("llama", "rope_parameters", {"rope_type": "default", "mrope_section": [1, 2]}),
        ("llama", "clip_qkv", 8),
        ("llama", "partial_rotary_factor", 0.5),
        ("llama", "rms_norm_eps", "small"),
        ("llama", "num_key_value_heads", 3),
        ("llama", "hidden_size", "drop"),
        ("llama", "use_sliding_window", True),
        ("qwen2", "layer_types", ["sliding_attention"]),
        ("mixer", "decoder_mode", "mix_channel"),
        ("mixer", "scaling", None),
        ("mixer", "loss", "nll"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name_and_still_opens(taper, name, key, value):
    edit_config(name, **{key: value})
    taper.refuses("eval", name, *data_for(name), cause=key)
    assert taper.json("analyze", name)["results"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (None, "lacks the tensor model.norm.weight"),
        (
            np.ones(15, np.float32),
            "model.norm.weight has the shape 15, but config.json calls for 16",
        ),
        (np.full(16, np.nan, np.float32), "model.norm.weight has values that are NaN"),
        (np.ones(16, np.int8), "model.norm.weight holds int8"),
    ],
)
def test_a_faulty_weight_is_named(taper, values, cause):
    changed = {"model.norm.weight": values}
    edit_weights("llama", lambda own: {k: v for k, v in (own | changed).items() if v is not None})
    taper.refuses("eval", "llama", *DATA, cause=cause)


def test_weights_that_the_config_would_pass_over_are_refused(taper):
    edit_config("gpt2", n_layer=1)
    taper.refuses("eval", "gpt2", *DATA, cause="transformer.h.1.")


def test_a_stored_head_that_differs_wins_over_the_configs_tie(taper, models):
    edit_config("llama", tie_word_embeddings=True)
    edit_weights("llama", lambda own: {f"_orig_mod.{key}": own[key] for key in own})
    result = taper.json("eval", "llama", *DATA)
    assert result["reference_perplexity"] == pytest.approx(models["llama"]["12"], rel=1e-5)
    assert "ties lm_head.weight" in result["notes"][0]


def test_a_dump_in_the_models_folder_is_not_taken_for_weights(taper):
    first = taper.json("eval", "gpt2", *DATA, *FEW, "--record", "*", "--dump", "gpt2/d.safetensors")
    assert taper.json("eval", "gpt2", *DATA, *FEW)["kl"] == first["kl"]


def test_outputs_that_overflow_agree_on_nothing(taper):
    result = taper.json("eval", "gpt2", *DATA, *FEW, "--scale", 1e9, "--overflow", "ieee")
    assert (result["perplexity"], result["top1_agreement"]) == (None, None)


def test_a_git_lfs_pointer_is_recognized(taper):
    Path("gpt2/model.safetensors").write_text(
        "version https://git-lfs.github.com/spec/v1\noid sha256:0\n"
    )
    taper.refuses("eval", "gpt2", *DATA, cause="Git LFS pointer")


def test_data_that_cannot_be_used_is_refused(taper):
    for ids, cause in (
        ([1, 37], "id 37"),
        ([1, -1], "id -1"),
        ([0.5], "integers"),
        ([1], "too few"),
    ):
        np.save("bad.npy", ids)
        taper.refuses("eval", "gpt2", "--data", "bad.npy", cause=cause)
    taper.refuses("eval", "gpt2", "--data", "waves.csv", cause="tokenizer.json: is missing")
    taper.refuses("eval", "gpt2", "--data", "ids.npy", "--context", 17, cause="2 to 16 tokens")
    taper.refuses("eval", "gpt2", *DATA, "--range", "5:9999", cause="within 0:1205")
    taper.refuses(
        "eval", "gpt2", *DATA, "--record", "fc", "--dump", "d.npz", cause="'fc' matches none"
    )
    taper.refuses("eval", "gpt2", *DATA, "--table", "ids.npy", cause="is being read")
    taper.refuses("eval", "mixer", "--data", "ids.npy", cause="no table")


def test_a_series_reads_the_same_however_it_was_saved(taper, models):
    text = Path("waves.csv").read_text()
    european = text.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    for saved in (
        european.encode("utf-8-sig"),
        text.encode("utf-16"),
        text.split("\n", 1)[1].encode(),
    ):
        Path("other.csv").write_bytes(saved)
        result = taper.json("eval", "mixer", "--data", "other.csv")
        assert result["reference_mse"] == pytest.approx(models["mixer"], rel=1e-5)
    rows = [line.split(",", 1)[1] for line in text.splitlines()[1:]]
    Path("pandas.csv").write_text("\n".join(["0,1", *rows]))
    result = taper.json("eval", "mixer", "--data", "pandas.csv")
    assert result["reference_mse"] == pytest.approx(models["mixer"], rel=1e-5)
    Path("gap.csv").write_text("T\n" + 30 * "1\n" + "\n2\n")
    taper.refuses("eval", "mixer", "--data", "gap.csv", cause="line 32 has no number")
    Path("gap.csv").write_text(text + "day 120,,1\n")
    taper.refuses("eval", "mixer", "--data", "gap.csv", cause="line 122 has '' for quick")
    assert (
        taper.json("eval", "mixer", "--data", "gap.csv", "--columns", "slow")["predictions"] == 101
    )
