"""Calibration, smoothing, the search, and the files that they give."""

import csv
import itertools
import json
import re
from pathlib import Path

import numpy as np
import numpy_gpt2
import pytest
from numpy_gpt2 import CONTEXT, DATA, LAYERS, hif8
from safetensors.numpy import load_file

pytestmark = pytest.mark.usefixtures("models")
# Four windows to tune on, and four to report on. The budget takes any recipe as it is.
SMALL = (*DATA, "--range", f":{8 * CONTEXT}", "--budget", 1000, "--narrower", "none")


def overrides_of(path):
    return {entry["tensors"]: entry for entry in json.loads(Path(path).read_text())["overrides"]}


def tensors_in_first_half(rounded):
    """What each hook sees, with the rows of all four windows."""
    seen = {}

    def note(name, values):
        seen.setdefault(name, []).append(values)
        return rounded(name, values)

    for ids in np.load("ids.npy")[: 4 * CONTEXT].reshape(4, CONTEXT):
        numpy_gpt2.log_probabilities(ids, note)
    return {name: np.concatenate(own) for name, own in seen.items() if name.endswith(".input")}


def test_calibration_takes_the_best_of_the_papers_scales_for_inputs_from_quantized_layers(taper):
    taper("tune", "gpt2", *SMALL, "--methods", "calibrated", "--out", "r.json")
    scales = {name: entry["scale"] for name, entry in overrides_of("r.json").items()}
    exact = tensors_in_first_half(numpy_gpt2.exact)
    quantized = tensors_in_first_half(
        lambda name, own: hif8(own, scales[name]) if name in scales else numpy_gpt2.bf16(own)
    )
    for layer in LAYERS:
        weights = load_file("gpt2/model.safetensors")[f"{layer}.weight"]
        wanted = exact[f"{layer}.input"] @ weights
        errors = {
            (first, second): np.square(
                hif8(quantized[f"{layer}.input"], first) @ hif8(weights, second) - wanted
            ).sum()
            for first, second in itertools.product(2.0 ** np.arange(-4, 6), repeat=2)
        }
        chosen = errors[scales[f"{layer}.input"], scales[f"{layer}.weight"]]
        assert chosen == pytest.approx(min(errors.values()), rel=1e-4), layer


def test_smoothing_follows_its_formula_on_the_first_half(taper):
    taper("tune", "gpt2", *SMALL, "--methods", "smooth-channel", "--alpha", 0.75, "--out", "r.json")
    inputs = tensors_in_first_half(numpy_gpt2.exact)
    for layer in LAYERS:
        weights = np.abs(load_file("gpt2/model.safetensors")[f"{layer}.weight"]).max(1)
        expected = np.abs(inputs[f"{layer}.input"]).max(0) ** 0.75 / weights**0.25
        np.testing.assert_allclose(
            overrides_of("r.json")[f"{layer}.*"]["smoothing"], expected, 1e-4
        )


def test_the_report_is_of_the_second_half_which_has_no_say(taper):
    result = taper.json("tune", "gpt2", *SMALL, "--out", "first.json")
    again = taper.json("eval", "gpt2", *DATA, "--range", "48:96", "--recipe", "first.json")
    assert (again["perplexity"], again["kl"]) == (result["perplexity"], result["kl"])
    ids = np.load("ids.npy")
    ids[48:] = ids[48:][::-1]
    np.save("ids.npy", ids)
    assert taper.json("tune", "gpt2", *SMALL, "--out", "second.json")["kl"] != result["kl"]
    assert Path("first.json").read_text() == Path("second.json").read_text()


def test_a_tighter_budget_buys_a_larger_recipe_that_keeps_to_it(taper):
    sizes = []
    for budget in (100, 2, 0.1):
        flags = ("--budget", budget, "--methods", "scaled", "--out", "r.json")
        result = taper.json("tune", "gpt2", *DATA, *flags)
        tuned_on = taper.json("eval", "gpt2", *DATA, "--range", ":600", "--recipe", "r.json")
        assert result["meets_budget"]
        assert tuned_on["change"] == pytest.approx(result["calibration_change"])
        assert tuned_on["change"] + tuned_on["change_error"] <= budget / 100
        assert tuned_on["kl"] == pytest.approx(result["calibration_kl"])
        assert max(tuned_on["kl"], result["kl"]) <= budget / 100
        sizes.append(result["bits_per_weight"])
    assert sizes == sorted(set(sizes))
    assert sizes[0] < 6
    assert sizes[-1] > 9


def test_a_lower_perplexity_does_not_excuse_other_predictions(taper):
    """The tokens are random, so a model that is too ruined to be sure of anything scores better."""
    ruinous = ("--format", "int4")
    ruined = taper.json("eval", "gpt2", *DATA, *ruinous)
    assert ruined["change"] + ruined["change_error"] < 0.01 < ruined["kl"]
    flags = ("--budget", 1, "--methods", "scaled", "--narrower", "none")
    tuned = taper.json("tune", "gpt2", *DATA, *ruinous, *flags)
    assert tuned["meets_budget"]
    assert tuned["kl"] <= 0.01


def test_the_usual_chart_is_of_kl_with_its_standard_error(taper):
    result = taper.json("eval", "gpt2", *DATA, "--chart", "c.csv")
    with open("c.csv") as file:
        (point,) = (row for row in csv.reader(file) if row[0] == "hif8")
    kl, error = result["kl"], result["kl_error"]
    assert 0 < error < kl
    assert [float(own) for own in point[2:5]] == pytest.approx([kl, kl - error, kl + error], 1e-4)


def test_mxfp8_rounds_its_scales_up_however_it_is_asked_for(taper):
    preset, named, rounded_up, rounded_down = (
        taper.json("eval", "gpt2", *DATA, *flags.split())["kl"]
        for flags in (
            "--recipe mxfp8",
            "--format mxfp8",
            "--recipe hif8,format=mxfp8,mx-rule=ceil",
            "--recipe mxfp8,mx-rule=floor",
        )
    )
    assert preset == named == rounded_up < rounded_down


def test_a_bound_on_the_bits_is_kept_and_each_bit_buys_quality(taper):
    results = [
        taper.json("tune", "llama", *DATA, "--bits", bits, "--methods", "scaled,gptq")
        for bits in (6, 8.5, 12)
    ]
    for result, bits in zip(results, (6, 8.5, 12), strict=True):
        assert bits - 0.6 < result["bits_per_weight"] <= bits
        assert result["predicted_kl"] == pytest.approx(result["kl"], rel=0.35)
    assert results[0]["kl"] > results[1]["kl"] > results[2]["kl"]
    frontier = [(own["bits_per_weight"], -own["predicted_kl"]) for own in results[0]["frontier"]]
    assert list(map(sorted, zip(*frontier, strict=True))) == list(
        map(list, zip(*frontier, strict=True))
    )
    assert frontier[-1][0] == 16
    taper.refuses("tune", "llama", *DATA, "--bits", 3, cause="the smallest has 4.")


def test_layers_that_runtimes_fuse_keep_one_format(taper):
    taper("tune", "llama", *DATA, "--bits", 10, "--table", "t.csv")
    with open("t.csv") as file:
        formats = {
            row["layer"]: row["format"] for row in csv.DictReader(file) if row["tensor"] == "weight"
        }
    assert len(set(formats.values())) > 1
    for layer, own in formats.items():
        assert own == formats[re.sub("[kv]_proj", "q_proj", layer).replace("up_proj", "gate_proj")]


def test_a_budget_that_cannot_be_met_is_said_so(taper):
    """Attention overflows, and the search widens only linear layers."""
    flags = (
        "--budget",
        0,
        "--methods",
        "scaled",
        "--mode",
        "pure",
        "--scale",
        1e9,
        "--overflow",
        "ieee",
    )
    assert "No recipe stays within 0%" in taper("tune", "gpt2", *DATA, *flags, status=1).stdout


def test_each_format_is_reported_under_each_method(taper):
    formats = [part for name in ("hif8", "int8", "mxfp8") for part in ("--format", name)]
    result = taper.json("tune", "mixer", "--data", "waves.csv", *formats, "--chart", "f.svg")
    rows = {row["recipe"]: row for row in result["results"]}
    for name in ("hif8", "int8", "mxfp8"):
        assert {f"{name} {way}" for way in ("scaled", "calibrated", "smooth-calibrated")} <= set(
            rows
        )
    assert rows["int8 cast"]["deviation"] > 100 * rows["int8 calibrated"]["deviation"]
    assert "Budget" in Path("f.svg").read_text()


@pytest.mark.parametrize("name", ["gpt2", "llama", "qwen2"])
@pytest.mark.parametrize(
    "flags",
    [
        ("--methods", "smooth-calibrated", "--narrower", "none"),
        ("--methods", "smooth-channel", "--format", "int8"),
        ("--methods", "scaled", "--format", "mxfp8", "--narrower", "nvfp4"),
        ("--methods", "smooth-channel", "--narrower", "hif4", "--gelu", "sigmoid"),
        ("--methods", "channel,gptq,centring,hadamard,outliers", "--bits", 12),
        ("--methods", "scaled", "--format", "int8", "--clip", "mse", "--narrower", "none"),
    ],
)
def test_a_quantized_checkpoint_runs_as_its_recipe_did(taper, name, flags):
    tuned = taper.json("tune", name, *SMALL[:-2], *flags, "--save-model", "small")
    loaded = taper.json("eval", "small", *DATA, "--range", "48:96")
    assert loaded["perplexity"] == pytest.approx(tuned["perplexity"], rel=1e-4)
    assert loaded["recipe"] == tuned["recipe"]
    stored = Path("small/model.safetensors").read_bytes()
    assert len(stored) - 8 - int.from_bytes(stored[:8], "little") == tuned["bytes"]


def test_a_quantized_folder_has_a_config_that_other_tools_refuse(taper):
    for source, folder in (("gpt2", "small"), ("small", "again")):
        taper("eval", source, *DATA, "--save-model", folder)
        config = json.loads(Path(folder, "config.json").read_text())
        assert config["model_type"] == "taper-quantized"
        assert config["quantization_config"] == {"taper_model_type": "gpt2"}
    assert taper.json("memory", "small")["results"] == taper.json("memory", "gpt2")["results"]


def test_a_saved_folder_replaces_only_one_of_its_own_and_all_of_that(taper):
    Path("gpt2/tokenizer.json").write_text("{}")
    taper("eval", "gpt2", *DATA, "--save-model", "out")
    taper("eval", "qwen2", *DATA, "--save-model", "out", "--table", "out/layers.csv")
    names = {path.name for path in Path("out").iterdir()}
    assert names == {"config.json", "model.safetensors", "taper_recipe.json", "layers.csv"}
    taper.refuses("eval", "out", *DATA, "--table", "out/taper_recipe.json", cause="is being read")
    Path("llama/taper_recipe.json").write_text(Path("out/taper_recipe.json").read_text())
    taper.refuses("eval", "gpt2", *DATA, "--save-model", "llama", cause="no model that Taper saved")
    taper.refuses("eval", "gpt2", *DATA, "--save-model", "ids.npy/x", cause="cannot be written")


def test_a_generous_budget_takes_no_more_scales_than_it_needs(taper):
    result = taper.json("tune", "gpt2", *SMALL, "--methods", "scaled,smooth-channel")
    assert result["bytes"] == min(row["bytes"] for row in result["results"])
    taper("tune", "gpt2", *SMALL[:-1], "int4", "--methods", "cast", "--table", "t.csv")
    assert ",weight,int4,channel," in Path("t.csv").read_text()


def test_a_stored_checkpoint_still_runs(taper, fixtures):
    saved = taper.json("eval", fixtures / "v3" / "model", *DATA)
    original = taper.json("eval", "gpt2", *DATA, "--recipe", fixtures / "v3" / "recipe.json")
    assert saved["perplexity"] == pytest.approx(original["perplexity"], rel=1e-6)
    assert saved["perplexity"] != pytest.approx(original["reference_perplexity"], rel=1e-5)


def test_the_table_has_each_tensors_format_and_scale(taper):
    taper("eval", "gpt2", *DATA, "--layer", "*.1.mlp.c_fc.*:bf16", "--table", "t.csv")
    with open("t.csv") as file:
        rows = {(row["layer"], row["tensor"]): row for row in csv.DictReader(file)}
    weights = load_file("gpt2/model.safetensors")[f"{LAYERS[0]}.weight"]
    assert np.float32(rows[LAYERS[0], "weight"]["scale"]) == np.float32(15) / np.abs(weights).max()
    assert (rows[LAYERS[0], "input"]["scale"], rows[LAYERS[0], "input"]["target"]) == ("", "15")
    assert rows[LAYERS[3], "input"]["scaling"] == "tensor"
    assert rows[LAYERS[6], "weight"]["format"] == rows["lm_head", "input"]["format"] == "bf16"


def test_mistakes_are_refused_before_any_work(taper):
    taper.refuses("tune", "gpt2", *DATA, "--methods", "magic", cause="methods cannot be 'magic'")
    taper.refuses("tune", "gpt2", *DATA, "--recipe", "bf16", cause="fewer than 16 bits")
    taper.refuses("tune", "gpt2", *DATA, "--range", ":20", cause="too few for a window to tune on")
    taper.refuses("tune", "gpt2", *DATA, "--save-model", "gpt2", cause="is being read")
    taper.refuses("tune", "gpt2", *DATA, "--save-model", "llama", cause="no model that Taper saved")
    taper.refuses("tune", "gpt2", *DATA, "--out", "gpt2/config.json", cause="is being read")


def test_a_method_of_scaling_leaves_wide_tensors_unscaled(taper):
    recipe = "hif8,inputs=bf16,layer=lm_head.*:fp32"
    taper("tune", "gpt2", *SMALL, "--recipe", recipe, "--methods", "channel", "--table", "t.csv")
    rows = csv.DictReader(Path("t.csv").read_text().splitlines())
    schemes = {(row["format"], row["scaling"]) for row in rows}
    assert schemes == {("hif8", "channel"), ("bf16", "none"), ("fp32", "none")}
