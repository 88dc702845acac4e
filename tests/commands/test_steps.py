"""Each step against its definition, its calibration data, and the scores from gradients."""

import json
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import numpy_gpt2
import pytest
import wide_llama
from numpy_gpt2 import CONTEXT, DATA, bf16, hif8
from safetensors.numpy import load_file, save_file
from wide_llama import UP

pytestmark = pytest.mark.usefixtures("models")
WIDE = ("wide", *wide_llama.DATA)
SECOND_HALF = ("--range", "1024:")


@pytest.fixture(autouse=True)
def wide(taper):
    wide_llama.write()


def kls(taper, *recipes, flags=()):
    listed = [part for recipe in recipes for part in ("--recipe", recipe)]
    return [own["kl"] for own in taper.json("eval", *WIDE, *listed, *flags)["results"][1:]]


def test_gptq_gives_the_weights_of_the_papers_algorithm(taper):
    """With the inverse of XᵀX, in float64, on the one window that a recording has."""
    np.save("one.npy", np.load("tokens.npy")[:512])
    taper("eval", "wide", "--data", "one.npy", "--context", 512, "--record", UP, "--dump", "d.npz")
    flags = ("--calibration", "one.npy", "--context", 512, "--for", "values", "-o", "out")
    taper("export", "wide", "--recipe", "int8,scaling=channel,inputs=bf16,with=gptq:0.02", *flags)
    with np.load("d.npz") as dump:
        inputs, weights = (dump[f"{UP}.{own}"].astype(float) for own in ("input", "weight"))
    scale = 127 / np.abs(weights).max(1)
    nearest = np.round(weights * scale[:, None]) / scale[:, None]
    gram = inputs.T @ inputs
    order = np.argsort(-np.square(nearest - weights).sum(0) * np.diag(gram))
    damped = (gram + 0.02 * np.diag(np.maximum(np.diag(gram), np.sort(np.diag(gram))[32])))[
        np.ix_(order, order)
    ]
    upper = np.linalg.cholesky(np.linalg.inv(damped)).T

    def rounded(scale, count):
        left, values, loss = weights[:, order], np.empty_like(weights), 0
        for place, column in enumerate(order[:count]):
            values[:, column] = np.clip(np.round(left[:, place] * scale), -128, 127) / scale
            error = (left[:, place] - values[:, column]) / upper[place, place]
            left -= np.outer(error, upper[place])
            loss += error**2
        return values, loss

    # Each row takes the best of 64 scales, by the loss in its first run of columns.
    stretches = np.exp2(np.arange(64) / 64)
    best = np.argmin([rounded(scale / own, 16)[1] for own in stretches], 0)
    expected = rounded(scale / stretches[best], len(order))[0]
    found = load_file("out/model.safetensors")[f"{UP}.weight"]
    assert np.isclose(found, expected, 1e-5).all(1).mean() > 0.97
    assert np.isclose(found, nearest, 1e-5).all(1).mean() < 0.03


@pytest.mark.parametrize(
    "scheme",
    [
        *(f"format={own}" for own in ("nvfp4", "mxfp4", "hif4", "mxfp6", "e4m3")),
        "format=int4,scaling=channel",
        "format=int4,scaling=block:24",
        "scaling=tile:16x48",
    ],
)
def test_gptq_halves_the_divergence_in_any_format(taper, scheme):
    nearest = f"hif8,{scheme},inputs=fp32"
    plain, fitted = kls(taper, nearest, nearest + ",with=gptq")
    assert fitted < plain / 2


def test_each_step_helps_where_inputs_are_off_centre_with_an_outlier(taper):
    steps = ("smoothing", "hadamard", "centring", "outliers:0.05")
    plain, *others = kls(taper, "int8", *(f"int8,with={step}" for step in steps))
    assert max(others) < 0.95 * plain
    assert np.median(others) < plain / 3


def hadamard_of(length):
    """With the signs of mixBits."""
    bits = np.arange(length, dtype=np.uint32)
    bits = (bits ^ bits >> 16) * np.uint32(0x7FEB352D)
    bits = (bits ^ bits >> 15) * np.uint32(0x846CA68B)
    signs = 1.0 - 2 * ((bits ^ bits >> 16) & 1)
    overlaps = np.bitwise_count(np.arange(length)[:, None] & np.arange(length))
    return signs[:, None] * (1.0 - 2 * (overlaps % 2)) / np.sqrt(length)


def test_fitted_steps_do_what_their_definitions_say(taper):
    layer, rng = numpy_gpt2.LAYERS[2], np.random.default_rng(0)
    factors, means, kept = rng.uniform(0.5, 2, 16), rng.normal(size=16), [3, 11]
    entry = {"tensors": f"{layer}.*", "format": "hif8", "hadamard": [16], "outliers": kept}
    entry |= {"smoothing": list(factors), "centring": list(means)}
    Path("r.json").write_text(
        json.dumps({"taper_recipe": 4, "all": {"format": "fp32"}, "overrides": [entry]})
    )

    def rounded(name, values):
        if not name.startswith(layer):
            return values
        is_weight, is_kept = name.endswith("weight"), np.isin(np.arange(16), kept)
        rows = (values.T * factors if is_weight else values / factors) @ hadamard_of(16)
        centre = 0 if is_weight else means
        rows = hif8((rows - centre) * ~is_kept) + bf16((rows - centre) * is_kept) + centre
        return rows.T if is_weight else rows

    result = taper.json("eval", "gpt2", *DATA, "--range", f":{4 * CONTEXT}", "--recipe", "r.json")
    assert result["kl"] == pytest.approx(numpy_gpt2.quality(rounded, 4)["kl"], rel=1e-3)


def test_the_cache_gets_the_scale_of_the_first_half_and_its_size_is_reported(taper):
    ids = np.load("ids.npy")[: 8 * CONTEXT]
    np.save("ids.npy", np.roll(ids, 4 * CONTEXT))
    flags = (
        "--recipe",
        "fp32,kv-cache=e4m3",
        "--recipe",
        "bf16",
        "--recipe",
        "bf16,kv-cache=mxfp4",
    )
    rows = taper.json("eval", "gpt2", *DATA, *flags)["results"]
    np.save("ids.npy", ids)
    amax = {}

    def note(name, values):
        amax[name] = max(amax.get(name, 0), np.abs(values).max())
        return values

    for window in ids[4 * CONTEXT :].reshape(4, CONTEXT):
        numpy_gpt2.log_probabilities(window, note)

    def rounded(name, values):
        if not name.endswith((".key", ".value")):
            return values
        scaled = np.clip(values * 448 / amax[name], -448, 448).astype(np.float32)
        return scaled.astype(ml_dtypes.float8_e4m3fn).astype(float) * amax[name] / 448

    assert rows[1]["kl"] == pytest.approx(numpy_gpt2.quality(rounded, 4)["kl"], rel=0.01)
    values, heads = 2 * 2 * 16, 2 * 2 * 2
    sizes = [own["kv_cache_bytes_per_token"] for own in rows]
    assert sizes == [4 * values, values, 2 * values, values // 2 + heads]


def test_only_a_recipe_that_asks_follows_the_rules_of_tapers_kernels(taper):
    def in_blocks(name, values):
        """A hidden row is shorter than a block of 128, so it has one scale."""
        is_hidden = name.endswith("mlp.c_proj.input")
        return hif8(values, axis=-1) if is_hidden else numpy_gpt2.mixed_hif8(name, values)

    Path("released.json").write_text('{"taper_recipe": 3}')
    for recipe in ("released.json", "hif8,kernel-rules=on"):
        result = taper.json("eval", "gpt2", *DATA, "--range", f":{4 * CONTEXT}", "--recipe", recipe)
        assert result["kl"] == pytest.approx(numpy_gpt2.quality(in_blocks, 4)["kl"], rel=1e-3)


def test_a_saved_recipe_finds_its_calibration_data_and_gives_the_same_weights(taper):
    flags = ("--methods", "channel,gptq", "--bits", 8.5, "--narrower", "none")
    taper("tune", *WIDE, *flags, "--out", "r.json", "--save-model", "first")
    export = ("export", "wide", "--recipe", "r.json", "--for", "taper", "-o", "again")

    def gives_the_same(*more):
        taper(*export, *more)
        files = [Path(own, "model.safetensors").read_bytes() for own in ("first", "again")]
        return files[0] == files[1]

    assert gives_the_same()
    assert kls(taper, "r.json,with=none") > kls(taper, "r.json")
    assert "tokens" not in Path("first/taper_recipe.json").read_text()
    shutil.move("tokens.npy", "moved.npy")
    taper.refuses(*export, cause="tokens.npy, which is gone")
    assert gives_the_same("--calibration", "moved.npy")
    np.save("tokens.npy", np.load("moved.npy")[::-1])
    taper.refuses(*export, cause="is not the data that the recipe")


def test_no_recipe_is_measured_on_the_windows_that_it_was_fitted_to(taper):
    result = taper.json("eval", *WIDE, "--recipe", "hif8", "--recipe", "hif8,with=gptq")
    assert result["kl"] == taper.json("eval", *WIDE, *SECOND_HALF)["kl"]
    assert "measured on the second" in " ".join(result["notes"])


def test_what_gptq_cannot_do_is_said(taper, fixtures):
    def notes_of(*command):
        return " ".join(taper.json("eval", *command, "--with", "gptq")["notes"])

    assert "too few rows" in notes_of(*WIDE, "--calibration-windows", 1)
    assert "very few rows" in notes_of(
        *WIDE[:-1], 8, "--calibration-windows", 1, "--recipe", "int8,with=static"
    )
    taper.refuses("tune", *WIDE, "--calibration", "tokens.npy", cause="keeps the two halves apart")
    few = ("--data", "ids.npy", "--context", 2, "--range", ":8", "--calibration-windows", 1)
    assert "no token of the calibration" in notes_of(fixtures / "families/qwen3_moe", *few)
    taper.refuses(
        "export", "wide", "--with", "gptq", "--for", "taper", "-o", "o", cause="needs data"
    )
    taper.refuses("eval", *WIDE, "--with", "magic", cause="there is no step 'magic'")
    taper.refuses("eval", *WIDE, "--with", "outliers:2", cause="a number from")


def test_inputs_that_are_zero_or_all_alike_do_gptq_no_harm(taper):
    tensors = load_file("wide/model.safetensors")
    tensors["model.layers.0.post_attention_layernorm.weight"][10:40] = 0
    save_file(tensors, "wide/model.safetensors")
    np.save("alike.npy", np.zeros(1024, int))
    recipes = ("hif8,inputs=fp32", "hif8,inputs=fp32,with=gptq")
    plain, fitted = kls(taper, *recipes)
    assert fitted < plain / 2
    alike = ("eval", *WIDE, "--recipe", recipes[1], "--calibration", "alike.npy")
    assert taper.json(*alike)["kl"] < plain
    # Three windows get no random ones beside them.
    result = taper.json(*alike, "--calibration-windows", 3)
    assert "is singular" in " ".join(result["notes"])
    assert result["kl"] < 1.1 * plain


@pytest.mark.parametrize(
    "run",
    [
        (*WIDE, "--recipe", "hif8,with=hadamard+centring+gptq"),
        ("gpt2", *DATA, "--recipe", "fp8"),
        ("mixer", "--data", "waves.csv", "--recipe", "hif8"),
    ],
    ids=lambda run: run[0],
)
def test_scores_from_gradients_are_close_to_trials_of_each_layer(taper, run):
    def layers_of(flag):
        result = taper.json("eval", *run, "--windows", 1, "--sensitivity-tokens", 1024, flag)
        entries = sorted(result["sensitivity"]["layers"], key=lambda own: own["order"])
        return np.array([own["alone"].get("kl", own["alone"].get("deviation")) for own in entries])

    estimated, measured = layers_of("--sensitivity"), layers_of("--measure-layers")
    assert estimated.sum() == pytest.approx(measured.sum(), rel=0.2)
    assert np.median(np.abs(np.log(estimated / measured))) < 0.35
