import json
from pathlib import Path

import pytest


def result(taper, model, *flags, recipe="hif8", batch=1):
    (only,) = taper.json("memory", model, "--recipe", recipe, "--batch", batch, *flags)["results"]
    return only


@pytest.mark.parametrize(
    ("model", "parameters"),
    [
        ("resnet50", 25_557_032),
        ("llama-7b", 6_738_415_616),
        ("Llama13B", 13_015_864_320),
        ("llama-70b", 68_976_648_192),
    ],
)
def test_known_models_have_their_published_parameter_counts(taper, model, parameters):
    fp32, hif8 = (result(taper, model, recipe=recipe) for recipe in ("fp32", "hif8"))
    assert fp32["parameters"] == parameters
    assert fp32["weight_bytes"] == hif8["gradient_bytes"] == 4 * parameters
    assert fp32["optimizer_bytes"] == hif8["optimizer_bytes"] == 8 * parameters
    assert hif8["weight_bytes"] / parameters == pytest.approx(1.05, abs=0.05)
    assert hif8["weight_bytes"] + hif8["master_bytes"] > fp32["weight_bytes"]


@pytest.mark.parametrize(
    ("config", "parameters"),
    [
        (
            dict(
                model_type="gpt2",
                n_embd=768,
                n_layer=12,
                n_head=12,
                n_positions=1024,
                vocab_size=50257,
                n_inner=None,
            ),
            124_439_808,
        ),
        (
            dict(
                model_type="llama",
                hidden_size=576,
                intermediate_size=1536,
                num_hidden_layers=30,
                num_attention_heads=9,
                num_key_value_heads=3,
                vocab_size=49152,
                tie_word_embeddings=True,
            ),
            134_515_008,
        ),
    ],
)
def test_a_config_gives_the_count_that_transformers_has(taper, config, parameters):
    Path("config.json").write_text(json.dumps(config))
    assert (
        result(taper, "config.json")["parameters"] == result(taper, ".")["parameters"] == parameters
    )
    Path("config.json").write_text(json.dumps(config | {"vocab_size": -1}))
    taper.refuses("memory", ".", cause="vocab_size must be a whole number")
    Path("config.json").write_text(json.dumps(config | {"model_type": "mamba"}))
    taper.refuses("memory", ".", cause='model_type is "mamba"')


def test_resnet50_saves_what_pytorch_does(taper):
    # As tests/bench/train.py measures it, with torchvision.
    saved = result(taper, "resnet50", recipe="fp32", batch=8)["activation_bytes"]
    assert saved == pytest.approx(687_488_512, rel=0.05)


def test_the_default_transformer_is_as_the_trainer_measures_it(taper):
    Path("text.txt").write_text("".join(map(chr, range(48, 48 + 65))) * 20)
    for run in taper.json("train", "--data", "text.txt", "--stop-after", 1)["runs"]:
        computed = result(taper, "trainer", recipe=run["recipe"], batch=16)
        assert computed["activation_bytes"] == run["activation_bytes"]
        assert computed["total_bytes"] == pytest.approx(run["peak_bytes"], rel=0.05)


def test_the_context_is_the_models_own_unless_given(taper):
    own = result(taper, "llama-7b")
    for context in ("own", 0, 4096):
        assert result(taper, "llama-7b", "--context", context) == own
    assert (
        result(taper, "llama-7b", "--context", 2048)["activation_bytes"] < own["activation_bytes"]
    )


def test_the_largest_batch_is_the_last_that_fits(taper):
    largest = result(taper, "resnet50", "--capacity", 16)["largest_batch"]
    last, beyond = (result(taper, "resnet50", "--capacity", 16, batch=largest + i) for i in (0, 1))
    assert (last["fits"], beyond["fits"]) == (True, False)
    assert last["total_bytes"] <= 16e9 < beyond["total_bytes"]


def test_sharding_divides_what_each_scheme_divides(taper):
    whole = result(taper, "llama-7b")
    kinds = (
        "optimizer_bytes",
        "master_bytes",
        "gradient_bytes",
        "weight_bytes",
        "activation_bytes",
    )

    def divisors(*flags):
        own = result(taper, "llama-7b", *flags)
        return [whole[kind] / own[kind] for kind in kinds]

    assert divisors("--zero", 1) == pytest.approx([8, 8, 1, 1, 1])
    assert divisors("--zero", 2) == pytest.approx([8, 8, 8, 1, 1])
    assert divisors("--zero", 3, "--replicas", 4) == pytest.approx([4, 4, 4, 4, 1])
    # A pipeline's first stage has a batch in flight for each stage.
    assert divisors("--pipeline", 4) == pytest.approx([4, 4, 4, 4, 1], rel=0.2)
    *weights, activations = divisors("--tensor-parallel", 4)
    assert weights == pytest.approx([4] * 4, rel=0.01)
    assert 2 < activations < 4
    taper.refuses("memory", "llama-70b", "--tensor-parallel", 16, cause="8 key heads")
    taper.refuses("memory", "llama-7b", "--pipeline", 33, cause="32 layers")


def test_gradients_sent_follow_their_formats(taper):
    ring = 2 * 7 / 8
    usual = result(taper, "llama-7b", "--tensor-parallel", 8)
    assert usual["activation_gradient_sent_bytes"] == pytest.approx(ring * 32 * 2 * 4096 * 4096)
    wide, narrow = (
        result(taper, "llama-7b", *flags) for flags in ((), ("--weight-gradients", "hif8"))
    )
    assert wide["weight_gradient_sent_bytes"] == pytest.approx(ring * 4 * wide["parameters"])
    assert narrow["weight_gradient_sent_bytes"] / wide[
        "weight_gradient_sent_bytes"
    ] == pytest.approx(0.26, abs=0.01)


def test_fusing_and_recomputing_save_the_hidden_tensors(taper):
    by_mode = {
        mode: own["activation_bytes"] for mode, own in result(taper, "llama-7b")["ffn"].items()
    }
    hidden = 32 * 4096 * 11008
    assert by_mode["unfused"] - by_mode["fused"] == 2 * hidden
    assert by_mode["fused"] - by_mode["recompute"] == pytest.approx(5 * hidden)


def test_idle_patterns_and_large_histories_are_noted(taper):
    def notes(*flags):
        return " ".join(taper.json("memory", "llama-7b", *flags)["notes"])

    assert "'layers.0.*' matches none" in notes("--layer", "layers.0.*:bf16")
    assert "matches none" not in notes("--layer", "blocks.31.*:bf16", "--layer", "head.*:hif8")
    assert "histories of scales" in notes("--recipe", "hif8-delayed,scaling=block:32")
    assert "histories of scales" not in notes("--recipe", "hif8-delayed")


def test_a_flag_without_effect_is_named_however_the_model_is_spelt(taper):
    assert "--context has no effect" in taper("memory", "ResNet-50", "--context", 512).stderr


def test_lean_storage_takes_six_bytes_and_its_scales_for_each_parameter(taper):
    own = result(taper, "llama-7b", recipe="hif8-lean")
    kinds = ("weight_bytes", "master_bytes", "gradient_bytes", "optimizer_bytes")
    each = sum(own[kind] for kind in kinds) / own["parameters"]
    # The embeddings and the head are read from their BF16 masters.
    narrow = 1 - 2 * 32000 * 4096 / own["parameters"]
    assert each == pytest.approx(narrow + 2 + 3 * (1 + 4 / 128), abs=0.002)


def test_lora_learns_the_adapters_alone(taper):
    own = result(taper, "llama-7b", "--lora", 8)
    sides = (3 * 4096 + 4096) + 2 * 4096 + 3 * (4096 + 11008)
    assert own["gradient_bytes"] == 4 * 32 * 8 * sides
    assert own["master_bytes"] < own["parameters"] / 10


def test_inference_holds_packed_weights_and_a_cache_for_every_token(taper):
    def served(model, recipe, *flags):
        return result(taper, model, "--job", "inference", *flags, recipe=recipe, batch=3)

    wide, narrow = served("llama-70b", "bf16"), served("llama-70b", "nvfp4,kv-cache=e4m3")
    assert wide["weight_bytes"] == 2 * wide["parameters"]
    assert wide["kv_cache_bytes"] == 3 * 4096 * 80 * 2 * 8 * 128 * 2
    assert narrow["kv_cache_bytes"] == wide["kv_cache_bytes"] / 2
    ends = 2 * 32000 * 8192
    layers = wide["parameters"] - ends
    assert narrow["weight_bytes"] == pytest.approx(2 * ends + layers * 4.5 / 8, rel=1e-3)
    assert wide["gradient_bytes"] == wide["optimizer_bytes"] == wide["activation_bytes"] == 0
    assert wide["fewest_devices"]["devices"] == wide["fewest_devices"]["tensor_parallel"] == 2


def test_sliding_and_latent_attention_cache_less(taper, fixtures):
    def cached(name):
        folder = fixtures / "families" / name
        own = result(taper, folder, "--job", "inference", "--context", 1000, recipe="bf16")
        return own["kv_cache_bytes"] / 2, json.loads((folder / "config.json").read_text())

    values, own = cached("deepseek_v3")
    latent = own["kv_lora_rank"] + own["qk_rope_head_dim"]
    assert values == 1000 * own["num_hidden_layers"] * latent
    values, own = cached("mistral")
    token = 2 * own["num_key_value_heads"] * own["head_dim"]
    assert values == own["sliding_window"] * own["num_hidden_layers"] * token


def test_the_fewest_devices_hold_their_batch_and_one_fewer_hold_none(taper):
    card = ("--capacity", "a100-40")
    fit = result(taper, "llama-7b", *card)["fewest_devices"]
    spread = (*card, "--zero", fit["zero"], "--tensor-parallel", fit["tensor_parallel"])
    enough, fewer = (
        result(taper, "llama-7b", *spread, "--replicas", fit["replicas"] - less) for less in (0, 1)
    )
    assert (enough["largest_batch"], fewer["largest_batch"]) == (fit["batch"], 0)
    printed = taper("memory", "llama-7b", *card, "--recipe", "hif8").stdout
    assert f"fits on {fit['devices']} of these A100-40 devices at batch {fit['batch']}" in printed
    assert taper.json("memory", "trainer", "--capacity", "H100")["capacity_bytes"] == 81559 * 2**20
    assert result(taper, "llama-70b", "--capacity", 1)["fewest_devices"] is None
    taper.refuses("memory", "llama-7b", "--capacity", "H1000", cause="H200")


def test_a_pipeline_holds_tied_weights_twice_and_does_not_suit_zero_2(taper):
    sizes = dict(hidden_size=64, intermediate_size=64, num_hidden_layers=2, num_attention_heads=1)

    def staged(is_tied):
        config = dict(model_type="llama", vocab_size=5000, tie_word_embeddings=is_tied, **sizes)
        Path("config.json").write_text(json.dumps(config))
        return result(taper, ".", "--pipeline", 2, "--context", 64)

    tied, apart = staged(True), staged(False)
    assert tied["total_bytes"] == apart["total_bytes"]
    assert tied["parameters"] == apart["parameters"] - 5000 * 64
    for zero in (1, 2):
        notes = taper.json("memory", "llama-7b", "--pipeline", 2, "--zero", zero)["notes"]
        assert any("DeepSpeed refuses" in note for note in notes) == (zero == 2)


@pytest.mark.parametrize(
    ("name", "pattern"), [("qwen3", "model.layers.0.*"), ("resnet", "resnet.*")]
)
def test_patterns_may_use_the_models_own_names(taper, fixtures, name, pattern):
    folder = fixtures / "families" / name
    plan = taper.json("memory", folder, "--recipe", "hif8", "--layer", f"{pattern}:bf16")
    assert "matches none" not in " ".join(plan["notes"])
    assert plan["results"][0]["weight_bytes"] > result(taper, folder)["weight_bytes"]
