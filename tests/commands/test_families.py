"""Each family against transformers, and through the other commands."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

DECODERS = [
    "mistral",
    "qwen3",
    "qwen3_moe",
    "mixtral",
    "deepseek_v3",
    "deepseek_v3_lite",
    "glm4",
    "phi3",
    "gemma3_text",
]
CLASSIFIERS = ["bert", "distilbert", "vit", "resnet", "resnet_basic"]
FAMILIES = DECODERS + CLASSIFIERS


@pytest.fixture(autouse=True)
def families(taper, fixtures):
    shutil.copytree(fixtures / "families", ".", dirs_exist_ok=True)
    shutil.copy(fixtures / "models" / "ids.npy", ".")
    return json.loads(Path("expected.json").read_text())


def data_for(name):
    if name in DECODERS:
        return ("--data", "ids.npy", "--context", 12, "--range", ":96")
    return ("--data", "texts.npz" if "bert" in name else "images.npz")


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("device", ["cpu", "scalar", "harness"])
def test_logits_and_gradients_match_transformers(taper, request, name, device):
    flags = ("--code-path", "scalar") if device == "scalar" else ()
    if device == "harness":
        taper.program = request.getfixturevalue("cuda_build") / "tests" / "taper_on_harness"
        taper.env["TAPER_TEST_CARDS"] = "86"
        flags = ("--device", "cuda")
    record = ("--record", "*", "--record", "outputs", "--dump", "dump.safetensors")
    result = taper.json(
        "eval", name, *data_for(name), "--windows", 1, "--recipe", "fp32", *record, *flags
    )
    assert result["notes"] == []
    mine, theirs = load_file("dump.safetensors"), load_file(f"{name}.expected.safetensors")
    assert set(theirs) - set(mine) <= {"model.embed_tokens.weight.grad"}
    for key in set(theirs) & set(mine):
        assert np.abs(mine[key] - theirs[key]).max() <= 5e-5 * np.abs(theirs[key]).max(), key


@pytest.mark.parametrize("name", FAMILIES)
def test_loss_and_parameters_match_transformers(taper, families, name):
    data = ("--data", "ids.npy") if name in DECODERS else data_for(name)
    result = taper.json("eval", name, *data, "--recipe", "bf16")
    assert result["reference_loss"] == pytest.approx(families[name]["loss"], rel=1e-5)
    assert 0 < result["kl"] < 0.01
    if name in CLASSIFIERS:
        assert result["reference_accuracy"] == families[name]["accuracy"]
    # Taper counts the router's biases, which transformers keeps as a buffer.
    parameters = families[name]["parameters"] + (8 if "deepseek" in name else 0)
    assert result["parameters"] == parameters
    assert taper.json("memory", name)["results"][0]["parameters"] == parameters


@pytest.mark.parametrize("name", FAMILIES)
def test_a_tuned_model_runs_from_its_folder_as_it_was_measured(taper, name):
    data = (*data_for(name), "--sensitivity-tokens", 24)
    methods = ("--methods", "smooth-calibrated", "--budget", 1000, "--narrower", "none")
    taper(
        "tune",
        name,
        *data,
        *methods,
        "--out",
        "r.json",
        "--save-model",
        "saved",
        "--table",
        "t.csv",
    )
    measured = taper.json("eval", name, *data, "--recipe", "r.json")
    stored = taper.json("eval", "saved", *data, "--reference", name)["results"][-1]
    assert stored["recipe"] == "checkpoint"
    assert stored["kl"] == pytest.approx(measured["kl"], rel=1e-3)


@pytest.mark.parametrize("name", ["qwen3_moe", "deepseek_v3", "phi3", "gemma3_text"])
@pytest.mark.parametrize("lora", [0, 2])
def test_fine_tuning_lowers_the_loss(taper, name, lora):
    np.save("cycle.npy", np.arange(1200) % 5)
    run = (
        "--pretrained",
        name,
        "--data",
        "cycle.npy",
        "--context",
        12,
        "--steps",
        40,
        "--lora",
        lora,
    )
    taper("train", *run, "--lr", 0.02, "--warmup", 2, "--recipe", "hif8", "--save-model", "tuned")
    before, after = (
        taper.json("eval", own, "--data", "cycle.npy", "--context", 12)["reference_loss"]
        for own in (name, "tuned")
    )
    assert after < 0.7 * before


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("gemma3_text", "final_logit_softcapping", 30.0),
        ("gemma3_text", "use_bidirectional_attention", True),
        ("deepseek_v3", "scoring_func", "softmax"),
        ("deepseek_v3", "n_group", 3),
        ("qwen3", "auto_map", {"AutoModel": "own.Model"}),
        ("glm4", "sliding_window", 4),
        ("bert", "position_embedding_type", "relative_key"),
        ("bert", "architectures", ["BertForMaskedLM"]),
        ("distilbert", "problem_type", "multi_label_classification"),
        ("vit", "patch_size", 3),
        ("resnet", "hidden_act", "gelu"),
        ("resnet", "depths", [1]),
    ],
)
def test_a_key_that_is_not_obeyed_is_refused_by_name(taper, name, key, value):
    path = Path(name) / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {key: value}))
    taper.refuses("eval", name, *data_for(name), cause=key)


def test_gemma_reads_the_same_in_the_spelling_of_transformers_4(taper, families):
    path = Path("gemma3_text/config.json")
    config = json.loads(path.read_text())
    del config["rope_parameters"], config["layer_types"]
    old = {"rope_theta": 900, "rope_local_base_freq": 50, "sliding_window_pattern": 2}
    path.write_text(
        json.dumps(config | old | {"rope_scaling": {"rope_type": "linear", "factor": 8}})
    )
    result = taper.json("eval", "gemma3_text", "--data", "ids.npy")
    assert result["reference_loss"] == pytest.approx(families["gemma3_text"]["loss"], rel=1e-5)


def last_losses(taper, name, rate, *flags):
    """At a rate near 0, a run has the untrained model's losses on the same batches."""
    steps = ("--steps", 40, "--lr", rate, "--batch", 4)
    runs = taper.json("train", "--pretrained", name, *data_for(name)[:4], *steps, *flags)["runs"]
    assert all(len(run["losses"]) == 40 for run in runs)
    return np.array([np.mean(run["losses"][-10:]) for run in runs])


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("rank", [0, 2])
def test_every_family_is_fine_tuned_under_lean_and_four_bit_recipes(taper, name, rank):
    np.save("ids.npy", np.arange(600) % 7)
    flags = ("--lora", rank, "--recipe", "nvfp4", "--recipe", "hif8-lean")
    trained = last_losses(taper, name, 0.005, *flags, "--save-model", "tuned")
    assert all(trained < last_losses(taper, name, 1e-9, *flags))
    before, after = (
        taper.json("eval", own, *data_for(name), "--recipe", "bf16")["reference_loss"]
        for own in (name, "tuned")
    )
    assert after < before


@pytest.mark.parametrize("name", ["mixtral", "bert", "vit", "resnet"])
def test_distilling_brings_a_rounded_model_closer_to_its_original(taper, name):
    flags = ("--recipe", "mxfp4,inputs=bf16", "--distill")
    assert last_losses(taper, name, 0.002, *flags) < 0.9 * last_losses(taper, name, 1e-9, *flags)
