"""`taper ffn` against the same blocks written out in NumPy."""

import json
import math
import signal
import subprocess
import time
from pathlib import Path

import en_dtypes
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

WIDTH, HIDDEN, TOKENS = 70, 300, 9
QUICK = ("--tokens", TOKENS, "--repeats", 1)


def silu(x):
    return x / (1 + np.exp(-x))


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def gelu_tanh(x):
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


def rounded(x, dtype, target, block=None):
    """With one scale, or one for each block of a row."""
    if block is not None:
        starts = range(0, x.shape[1], block)
        return np.block([[rounded(row[i : i + block], dtype, target) for i in starts] for row in x])
    x = x.astype("f4")
    scale = np.float32(target) / np.abs(x).max() if x.any() else np.float32(1)
    return (x * scale).astype(dtype).astype("f8") / scale


def hif8(x, block=None):
    return rounded(x, en_dtypes.hifloat8, 15, block)


def exact(x):
    return x.astype("f8")


class Block:
    def __init__(self, rng):
        def normal(*shape):
            return (rng.standard_normal(shape) / math.sqrt(shape[-1])).astype("f4")

        self.gate, self.up = normal(HIDDEN, WIDTH), normal(HIDDEN, WIDTH)
        self.down = normal(WIDTH, HIDDEN)
        self.up_bias, self.down_bias = normal(HIDDEN) * 9, normal(WIDTH)
        self.x = rng.standard_normal((TOKENS, WIDTH)).astype("f4")
        np.save("x.npy", self.x.reshape(3, 3, WIDTH))

    def output(self, act, gated, weights=exact, inputs=exact, hidden=exact, merged=False):
        x = inputs(self.x)
        both = [self.gate, self.up]
        gate, up = np.split(weights(np.vstack(both)), 2) if merged else map(weights, both)
        h = act(x @ gate.T) * (x @ up.T) if gated else act(x @ up.T + self.up_bias)
        return hidden(h) @ weights(self.down).T + (0 if gated else self.down_bias)

    def sqnr(self, act, gated, **roundings):
        reference = self.output(act, gated)
        noise = self.output(act, gated, **roundings) - reference
        return pytest.approx(10 * math.log10((reference**2).sum() / (noise**2).sum()), abs=0.003)

    def llama(self):
        names = {"gate_proj": self.gate, "up_proj": self.up, "down_proj": self.down}
        return {f"layers.0.mlp.{name}.weight": value for name, value in names.items()}

    def plain(self, up, down, transposed=False):
        def stored(matrix):
            return matrix.T.copy() if transposed else matrix

        weights = {f"{up}.weight": stored(self.up), f"{down}.weight": stored(self.down)}
        return weights | {f"{up}.bias": self.up_bias, f"{down}.bias": self.down_bias}


HIF8 = {"weights": hif8, "inputs": hif8, "hidden": lambda h: hif8(h, 128)}


@pytest.fixture
def block(taper, rng):
    return Block(rng)


def results(taper, tensors, *flags):
    save_file(tensors, "model.safetensors")
    output = taper.json("ffn", "model.safetensors", "--input", "x.npy", *QUICK, *flags)
    return {result["variant"]: result for result in output["results"]}


def test_each_family_is_found_and_computed_as_its_model_does(taper, block):
    qwen = {"m.w2.weight": block.gate, "m.w1.weight": block.up, "m.c_proj.weight": block.down}
    glm = {
        "mlp.dense_h_to_4h.weight": np.vstack([block.gate, block.up]),
        "mlp.dense_4h_to_h.weight": block.down,
    }
    bert = block.plain("layer.0.intermediate.dense", "layer.0.output.dense")
    bert["layer.0.attention.output.dense.weight"] = np.eye(WIDTH, dtype="f4")
    for tensors, model_type, wanted in [
        (block.llama(), "llama", block.sqnr(silu, True, **HIF8)),
        (qwen, "qwen", block.sqnr(silu, True, **HIF8)),
        (glm, "chatglm", block.sqnr(silu, True, merged=True, **HIF8)),
        (bert, "bert", block.sqnr(gelu, False, **HIF8)),
        (block.plain("mlp.c_fc", "mlp.c_proj", True), "gpt2", block.sqnr(gelu_tanh, False, **HIF8)),
    ]:
        Path("config.json").write_text(json.dumps({"model_type": model_type}))
        found = results(taper, tensors)
        assert found["hif8-fused"]["sqnr_db"] == wanted, model_type
        assert found["hif8-unfused"]["sqnr_db"] == found["hif8-fused"]["sqnr_db"]
        assert found["fp32"]["sqnr_db"] is None


def test_the_config_or_a_flag_chooses_the_activation(taper, block):
    Path("config.json").write_text('{"hidden_act": "gelu_pytorch_tanh"}')
    assert results(taper, block.llama())["hif8-fused"]["sqnr_db"] == block.sqnr(
        gelu_tanh, True, **HIF8
    )
    found = results(taper, block.llama(), "--activation", "geglu")
    assert found["hif8-fused"]["sqnr_db"] == block.sqnr(gelu, True, **HIF8)


def test_a_guessed_activation_is_called_a_guess(taper, block):
    def notes(*flags):
        return " ".join(taper.json("ffn", "model.safetensors", *QUICK, *flags)["notes"])

    save_file(block.llama(), "model.safetensors")
    Path("config.json").write_text('{"hidden_act": "relu2"}')
    assert "SwiGLU, is a guess: config.json names 'relu2'" in notes()
    assert "guess" not in notes("--activation", "reglu")


def test_each_variant_counts_its_own_nan_outputs(taper, block):
    found = results(taper, block.llama(), "--format", "e4m3", "--target", 999, "--overflow", "ieee")
    assert (found["fp32"]["nonfinite"], found["e4m3-fused"]["nonfinite"]) == (0, TOKENS * WIDTH)

    block.x[2, 5] = np.nan
    np.save("x.npy", block.x)
    found = results(taper, block.llama(), "--nan-to-zero")
    assert (found["fp32"]["nonfinite"], found["hif8-fused"]["nonfinite"]) == (WIDTH, 0)
    assert (
        "NaN or Inf outputs" in taper("ffn", "model.safetensors", "--input", "x.npy", *QUICK).stdout
    )


def test_picked_tensors_run_under_channel_scales_in_either_layout(taper, block):
    def e4m3(x, length=HIDDEN):
        return rounded(x, ml_dtypes.float8_e4m3fn, 448, length)

    wanted = block.sqnr(silu, False, weights=e4m3, inputs=e4m3, hidden=lambda h: e4m3(h, 128))
    flags = ["--up", "a.weight", "--down", "b.weight", "--activation", "silu"]
    flags += ["--format", "e4m3", "--scaling", "channel"]
    for transposed in [[], ["--transposed"]]:
        found = results(taper, block.plain("a", "b", bool(transposed)), *flags, *transposed)
        assert found["e4m3-fused"]["sqnr_db"] == wanted


def test_weights_only_and_the_baseline_round_to_bf16(taper, block):
    def bf16(x):
        return x.astype("f4").astype(ml_dtypes.bfloat16).astype("f8")

    found = results(taper, block.llama(), "--weights-only")
    assert found["hif8-fused"]["sqnr_db"] == block.sqnr(
        silu, True, weights=hif8, inputs=bf16, hidden=bf16
    )
    if "bf16" in found:
        wanted = block.sqnr(silu, True, weights=bf16, inputs=bf16, hidden=bf16)
        assert found["bf16"]["sqnr_db"] == pytest.approx(wanted.expected, abs=0.1)


@pytest.mark.parametrize(("length", "variant"), [(64, "hif8-fused"), (20, "hif8-emulated")])
def test_block_scales_run_fast_or_say_that_they_are_emulated(taper, block, length, variant):
    def blocks(x):
        return hif8(x, length)

    found = results(taper, block.llama(), "--scaling", f"block:{length}")[variant]
    assert found["emulated"] == (length == 20)
    assert found["sqnr_db"] == block.sqnr(silu, True, weights=blocks, inputs=blocks, hidden=blocks)


@pytest.mark.parametrize("name", ["int8", "int4", "mxfp4", "nvfp4", "hif4"])
@pytest.mark.parametrize("weights_only", [False, True])
@pytest.mark.parametrize("transposed", [False, True])
def test_integer_and_four_bit_kernels_multiply_what_a_cast_gives(
    taper, block, name, weights_only, transposed
):
    def cast(x, *flags):
        np.save("plain.npy", np.ascontiguousarray(x, "f4"))
        return taper.cast("plain.npy", "--format", name, *flags)["plain"].astype("f8")

    def hidden(h):
        if name == "nvfp4":
            # Each token's 128 hidden values have a global scale of their own.
            starts = range(0, HIDDEN, 128)
            return np.block([[cast(row[i : i + 128]) for i in starts] for row in h])
        return cast(h, "--scaling", "block:128") if name.startswith("int") else cast(h)

    def bf16(x):
        return x.astype("f4").astype(ml_dtypes.bfloat16).astype("f8")

    flags = ["--up", "a.weight", "--down", "b.weight", "--activation", "relu", "--format", name]
    flags += ["--weights-only"] * weights_only + ["--transposed"] * transposed
    found = results(taper, block.plain("a", "b", transposed), *flags)[f"{name}-fused"]
    inputs = (
        {"inputs": bf16, "hidden": bf16} if weights_only else {"inputs": cast, "hidden": hidden}
    )
    assert found["sqnr_db"] == block.sqnr(lambda x: np.maximum(x, 0), False, weights=cast, **inputs)


def test_skipping_reports_its_share_and_its_error(taper, block):
    def skipping(h):
        shares.append((np.abs(h) <= 0.1).mean())
        return hif8(np.where(np.abs(h) <= 0.1, 0, h), 128)

    shares = []
    wanted = block.sqnr(silu, True, **HIF8 | {"hidden": skipping})
    save_file(block.llama(), "model.safetensors")
    output = taper.json(
        "ffn",
        "model.safetensors",
        "--input",
        "x.npy",
        *QUICK,
        "--skip",
        0.1,
        "--format",
        "fp16",
        "--format",
        "hif8",
    )
    found = {result["variant"]: result for result in output["results"]}
    fused, skipped = found["hif8-fused"], found["hif8-fused-skip"]
    assert skipped["sqnr_db"] == wanted
    assert output["gains"][0]["skipped_share"] == pytest.approx(shares[0])
    assert output["gains"][0]["sqnr_lost_db"] == pytest.approx(
        fused["sqnr_db"] - skipped["sqnr_db"]
    )


def test_a_shape_runs_on_a_forced_path_and_draws_each_chart(taper):
    flags = ["ffn", "--shape", "256x512", "--tokens", "7,1", "--repeats", 1]
    output = taper.json(*flags, "--code-path", "portable", "--threads", 1)
    first, last = output["results"][0], output["results"][-1]
    assert "ynthetic" in output["source"]
    assert (first["variant"], first["tokens"], first["bytes"]) == ("fp32", 1, 4 * 3 * 256 * 512)
    assert (last["variant"], last["device"]) == ("hif8-fused", "CPU, scalar, 1 thread")
    assert last["bytes"] == pytest.approx(first["bytes"] / 4, rel=0.02)
    for kind in ["speedup", "time", "gains", "errors", "memory", "scratch", "roofline"]:
        taper(*flags, "--chart", f"{kind}.csv", "--chart", f"{kind}.svg", "--chart-kind", kind)
        assert "ynthetic" in Path(f"{kind}.svg").read_text()
    assert "Weights,1.572864,FP32," in Path("memory.csv").read_text()
    assert "p90 (ms)" in Path("time.csv").read_text()


@pytest.mark.parametrize("instructions", ["ALL", "AVX512_CORE_BF16"])
def test_a_limit_is_given_only_for_arithmetic_whose_peak_was_measured(taper, instructions):
    taper.env["ONEDNN_MAX_CPU_ISA"] = instructions
    output = taper.json("ffn", "--shape", "256x512", "--tokens", 64, "--repeats", 1)
    on_amx = ["amx" in result["plan"].lower() for result in output["results"]]
    assert [result["floor_ms"] is None for result in output["results"]] == on_amx
    assert any("AMX" in note for note in output["notes"]) == any(on_amx)
    operations = 2 * 64 * 3 * 256 * 512
    least = operations / output["fp32_gigaflops"] / 1e6
    assert output["results"][0]["floor_ms"] >= least * (1 - 1e-6)


def test_what_does_not_fit_is_named(taper, block):
    tensors = block.llama() | {"odd": np.ones((5, 7), "f4"), "ids": np.ones((WIDTH, HIDDEN), "i1")}
    tensors["row"] = np.ones(WIDTH, "i1")
    save_file(tensors, "m.safetensors")
    up, down = "layers.0.mlp.up_proj.weight", "layers.0.mlp.down_proj.weight"
    for flags, cause in [
        (["--up", up, "--down", "odd"], f"'{up}' (300×70) does not fit 'odd' (5×7)"),
        (
            ["--up", up, "--down", down, "--gate", "odd"],
            f"'odd' (5×7) does not fit '{up}' (300×70)",
        ),
        (["--up", up, "--down", down, "--up-bias", "odd"], "'odd' (5×7) does not fit"),
        (["--up", up, "--down", down, "--activation", "swiglu"], "needs a gate"),
        (["--up", up, "--down", "ids"], "holds int8"),
        (["--up", up, "--down", down, "--down-bias", "row"], "holds int8"),
        (["--input", "row"], "holds int8"),
        (["--up", up, "--down", "nothing"], "has no tensor 'nothing'"),
        (["--input", "odd"], f"'odd' (5×7) does not fit '{up}' (300×70)"),
        (["--block", "3"], "has no block '3'"),
        (["--shape", "8x8"], "only for an --input"),
        (["--tokens", "0"], "token counts"),
        (["--skip", "nan"], "skip cannot be"),
    ]:
        taper.refuses("ffn", "m.safetensors", *flags, cause=cause)
    taper.refuses("ffn", "x.npy", cause="--up and --down")
    for scale in [f"{up}_scale_inv", up.replace("weight", "scale_weight")]:
        codes = {up: np.ones((HIDDEN, WIDTH), "u1"), scale: np.ones(1, "f4")}
        save_file(block.llama() | codes, "int8.safetensors")
        refusal = taper("ffn", "int8.safetensors", status=2).stderr
        assert f"{up}: holds uint8 codes beside '{scale}'" in refusal.splitlines()[-1]
    taper.refuses("ffn", "--shape", "4096", cause="is no shape")
    taper.refuses("ffn", "--shape", "1000000x4000000", cause="TB of memory")
    taper.refuses("ffn", "--shape", f"{2**63}x{2**63}", cause="of memory")
    taper.refuses("ffn", "--shape", "gpt2", "--tokens", 10**12, cause="of memory")


def test_an_interrupt_keeps_the_finished_points(taper):
    flags = ["--shape", "32x32", "--tokens", "1,200000", "--repeats", 5000, "--json"]
    # A slow machine may need longer to reach its first point.
    for patience in [3, 10, 30]:
        process = subprocess.Popen(taper.command("ffn", *flags), stdout=subprocess.PIPE)
        time.sleep(patience)
        process.send_signal(signal.SIGINT)
        text = process.communicate(timeout=10)[0]
        assert process.returncode == 130
        if text:
            break
    assert {result["tokens"] for result in json.loads(text)["results"]} == {1}
