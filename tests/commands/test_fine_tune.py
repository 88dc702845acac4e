"""Pretrained models on the trainer, whole and by LoRA."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy_gpt2 import CONTEXT, DATA, LAYERS, hif8
from safetensors.numpy import load_file

pytestmark = pytest.mark.usefixtures("models")


@pytest.mark.parametrize("name", ["gpt2", "llama", "qwen2", "mixer"])
def test_a_whole_model_learns_and_its_saved_folder_keeps_that(taper, name):
    np.save("ids.npy", np.arange(1200) % 7)
    data = ("--data", "waves.csv") if name == "mixer" else DATA
    flags = ("--pretrained", name, *data, "--lr", 0.01, "--batch", 8, "--save-model", "tuned")
    fp32, narrow = taper.json("train", *flags)["runs"]
    assert narrow["validation_loss"] < fp32["losses"][0] / 3
    assert narrow["peak_bytes"] == pytest.approx(narrow["predicted_peak_bytes"], rel=0.15)
    key = "mse" if name == "mixer" else "perplexity"
    assert taper.json("eval", "tuned", *data)[key] < taper.json("eval", name, *data)[key] / 3


def test_a_saved_folder_tells_transformers_how_it_was_trained(taper):
    config = Path("gpt2/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"dtype": "bfloat16"}))
    Path("gpt2/generation_config.json").write_text("{}")
    taper("train", "--pretrained", "gpt2", *DATA, "--steps", 1, "--save-model", "tuned")
    saved = json.loads(Path("tuned/config.json").read_text())
    assert (saved["model_type"], saved["dtype"]) == ("gpt2", "float32")
    assert Path("tuned/generation_config.json").exists()


def test_every_parameter_gets_its_gradient(taper):
    """The data repeats the peers' window. From a seed that starts on it, SGD steps by them."""
    flags = ("--optimizer", "sgd", "--lr", 1, "--warmup", 0, "--steps", 1, "--weight-decay", 0)
    flags += ("--clip-norm", 0, "--batch", 1, "--recipe", "fp32", "--context", CONTEXT - 1)
    for name in ("gpt2", "llama", "qwen2"):
        ids = np.load("ids.npy")[:CONTEXT]
        np.save("same.npy", np.tile(ids, 20))
        theirs = load_file(f"{name}.expected.safetensors")
        before = load_file(f"{name}/model.safetensors")
        seed = next(
            seed
            for seed in range(200)
            if starts_a_window(taper, name, seed, flags, theirs["outputs"], ids)
        )
        taper(
            "train",
            "--pretrained",
            name,
            "--data",
            "same.npy",
            *flags,
            "--seed",
            seed,
            "--save-model",
            "out",
        )
        for key, after in load_file("out/model.safetensors").items():
            np.testing.assert_allclose(
                before[key] - after, theirs[f"{key}.grad"], atol=2e-5, err_msg=key
            )


def starts_a_window(taper, name, seed, flags, logits, ids):
    losses = np.log(np.exp(logits).sum(-1))[:-1] - logits[np.arange(CONTEXT - 1), ids[1:]]
    run = taper.json("train", "--pretrained", name, "--data", "same.npy", *flags, "--seed", seed)
    return run["runs"][0]["losses"][0] == pytest.approx(losses.mean(), rel=1e-5)


def test_lora_moves_only_a_low_rank_part_over_frozen_hif8_weights(taper):
    np.save("ids.npy", np.arange(1200) % 7)
    flags = ("--pretrained", "gpt2", *DATA, "--recipe", "hif8", "--lr", 0.02)
    (whole,) = taper.json("train", *flags)["runs"]
    (lora,) = taper.json("train", *flags, "--lora", 2, "--save-model", "tuned")["runs"]
    assert lora["validation_loss"] < lora["losses"][0] / 2
    assert lora["peak_bytes"] < whole["peak_bytes"] / 1.5
    assert lora["peak_bytes"] == pytest.approx(lora["predicted_peak_bytes"], rel=0.15)
    before = load_file("gpt2/model.safetensors")
    for key, after in load_file("tuned/model.safetensors").items():
        if key.removesuffix(".weight") in LAYERS:
            assert np.linalg.matrix_rank(after - hif8(before[key]), tol=1e-5) == 2, key
        else:
            np.testing.assert_array_equal(after, before[key])


def test_adapters_get_the_gradients_that_follow_from_the_weights(taper):
    flags = ("--pretrained", "llama", *DATA, "--recipe", "fp32", "--lora", 3, "--lr", 0.05)
    taper("train", *flags, "--steps", 20, "--dump", "dump.safetensors")
    dump = load_file("dump.safetensors")
    layers = [key.removesuffix(".lora_A.weight") for key in dump if key.endswith("lora_A.weight")]
    assert len(layers) == 14
    for layer in layers:
        whole = dump[f"{layer}.grad_output"].T @ dump[f"{layer}.input"]
        first, second = dump[f"{layer}.lora_A.weight"], dump[f"{layer}.lora_B.weight"]
        np.testing.assert_allclose(dump[f"{layer}.lora_A.weight.grad"], second.T @ whole, atol=1e-5)
        np.testing.assert_allclose(dump[f"{layer}.lora_B.weight.grad"], whole @ first.T, atol=1e-5)
    # The gradient that goes back through a layer passes its adapter too.
    down = "model.layers.1.mlp.down_proj"
    merged = dump[f"{down}.weight"] + dump[f"{down}.lora_B.weight"] @ dump[f"{down}.lora_A.weight"]
    up = "model.layers.1.mlp.up_proj"
    weights = dump[f"{up}.weight"] + dump[f"{up}.lora_B.weight"] @ dump[f"{up}.lora_A.weight"]
    outputs = dump[f"{up}.input"] @ weights.T + dump[f"{up}.bias"]
    np.testing.assert_allclose(
        dump[f"{up}.grad_output"] * outputs,
        (dump[f"{down}.grad_output"] @ merged) * dump[f"{down}.input"],
        atol=1e-6,
    )


def test_a_lora_run_resumes_exactly_through_a_change_of_format(taper):
    flags = (
        "--pretrained",
        "qwen2",
        *DATA,
        "--lora",
        2,
        "--steps",
        20,
        "--change",
        "5:format=e4m3",
    )
    straight = taper.json("train", *flags)["runs"]
    taper("train", *flags, "--stop-after", 10, "--checkpoint", "run.safetensors")
    resumed = taper.json("train", "--resume", "run.safetensors")["runs"]
    assert [run["losses"] for run in resumed] == [run["losses"] for run in straight]
    assert not any("embed_tokens" in key for key in load_file("run.safetensors"))


def test_a_range_keeps_the_rest_of_the_data_out(taper):
    flags = ("--pretrained", "gpt2", *DATA, "--steps", 5, "--recipe", "fp32")
    (run,) = taper.json("train", *flags, "--range", "300:900")["runs"]
    np.save("ids.npy", np.load("ids.npy")[300:900])
    (alone,) = taper.json("train", *flags, "--save-model", "tuned")["runs"]
    assert (run["losses"], run["validation_loss"]) == (alone["losses"], alone["validation_loss"])
    taper.refuses("eval", "gpt2", *DATA, "--save-model", "tuned", cause="holds a fine-tuned model")


def test_fine_tuning_refuses_what_it_cannot_use(taper):
    taper.refuses("train", "--pretrained", "gpt2", cause="needs data")
    taper.refuses("train", "--model", "pretrained", *DATA, cause="name the folder")
    taper.refuses("train", "--save-model", "out", cause="needs --pretrained")
    taper.refuses(
        "train", "--pretrained", "llama", "--data", "ids.npy", cause="too few to hold a tenth out"
    )
    taper.refuses("train", "--pretrained", "gpt2", *DATA, "--distill", "--lora", 2, cause="no LoRA")


@pytest.mark.parametrize("steps", ["gptq", "smoothing", "hadamard"])
@pytest.mark.parametrize("job", [("--distill",), ("--lora", 2), ()])
def test_a_recipe_with_steps_trains_and_resumes_exactly(taper, steps, job):
    recipe = ("--recipe", f"mxfp4,with={steps}")
    flags = ("--pretrained", "llama", *DATA, *recipe, *job, "--steps", 6)
    (straight,) = taper.json("train", *flags)["runs"]
    taper("train", *flags, "--stop-after", 3, "--checkpoint", "run.safetensors")
    (resumed,) = taper.json("train", "--resume", "run.safetensors")["runs"]
    assert resumed["losses"] == straight["losses"]
    flags = ("--pretrained", "llama", *DATA, "--recipe", "mxfp4", *job, "--steps", 6)
    assert taper.json("train", *flags)["runs"][0]["losses"] != straight["losses"]


def test_a_distilled_model_exports_and_runs_as_it_was_trained(taper):
    recipe = ("--recipe", "nvfp4,inputs=bf16")
    flags = ("--distill", "--steps", 20, "--save-model", "distilled")
    taper("train", "--pretrained", "llama", *DATA, *recipe, *flags)
    simulated = taper.json("eval", "distilled", *DATA, *recipe, "--save-model", "packed")
    assert taper.json("eval", "packed", *DATA)["loss"] == pytest.approx(simulated["loss"], rel=1e-4)
