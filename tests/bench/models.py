"""Evaluation beside PyTorch's simulation and the processor's peak; its memory; tuning time."""

import json
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import torch
from measuring import downloaded, json_of, report, seconds
from torch.nn import functional
from torch_models import as_hif8
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.pytorch_utils import Conv1D

CONTEXT = 1024
WINDOWS = 4
ROUNDS = 3


def simulated_gpt2(folder: Path) -> Any:
    """Weights are rounded once, and each input by its amax. GELU and attention are fused."""
    model = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, activation_function="gelu_pytorch_tanh"
    ).eval()
    for layer in model.modules():
        if isinstance(layer, Conv1D):
            layer.weight.data = as_hif8(layer.weight.data, 15)
            layer.register_forward_pre_hook(lambda _, inputs: as_hif8(inputs[0].float(), 15))
    return model


def torch_rate(model: Any, windows: Any, in_bf16: bool) -> float:
    """Tokens per second, without the first window, as Taper counts them."""

    def loss(ids: Any) -> None:
        logits = model(ids[None], use_cache=False).logits[0]
        functional.cross_entropy(logits[:-1].float(), ids[1:])

    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=in_bf16):
        times = [seconds(partial(loss, ids)) for ids in windows]
    return (CONTEXT - 1) / statistics.mean(times[1:])


def speed(taper: Path, folder: Path, text: Path) -> None:
    print(f"Evaluating GPT-2 in windows of {CONTEXT} tokens")
    ids = json_of(taper, "tokenize", folder, "--data", text, "--json")["ids"]
    windows = torch.tensor(ids[: WINDOWS * CONTEXT]).view(WINDOWS, CONTEXT)
    model = simulated_gpt2(folder)
    rounds = []
    for _ in range(ROUNDS):
        flags = ("--data", text, "--range", f":{WINDOWS * CONTEXT}", "--json")
        rates = [
            own["tokens_per_second"] for own in json_of(taper, "eval", folder, *flags)["results"]
        ]
        rounds.append([*rates, *(torch_rate(model, windows, in_bf16) for in_bf16 in (False, True))])
    plain, mine, theirs, narrow = (statistics.median(own) for own in zip(*rounds, strict=True))
    report("Taper in FP32", f"{plain:.0f} tokens/s")
    report("Taper in HiF8", f"{mine:.0f} tokens/s")
    report(
        "PyTorch, simulating HiF8",
        f"{theirs:.0f} tokens/s ({mine / theirs:.2f}x)",
        "2x",
        mine >= 2 * theirs,
    )
    report(
        "The same under BF16 autocast, which rounds again",
        f"{narrow:.0f} tokens/s ({mine / narrow:.2f}x)",
    )


def flops_per_token(folder: Path) -> float:
    """Counts a Llama's products: its linear layers, its head, and the causal half of attention."""
    config = AutoConfig.from_pretrained(folder)
    width, heads = config.hidden_size, config.num_attention_heads
    keys = width // heads * config.num_key_value_heads
    layer = width * (2 * width + 2 * keys + 3 * config.intermediate_size + CONTEXT)
    return float(2 * (config.num_hidden_layers * layer + width * config.vocab_size))


def against_peak(taper: Path, text: Path) -> None:
    peaks = json_of(taper, "ffn", "--json", "--shape", "64x64", "--tokens", 1)
    kind = "bf16" if peaks["bf16_gigaflops"] else "fp32"
    peak = 1e9 * peaks[f"{kind}_gigaflops"]
    for size, target, formats in (
        ("135M", 0.6, ("hif8", "int8", "mxfp4", "nvfp4")),
        ("1.7B", 0.75, ("hif8",)),
    ):
        folder = downloaded(f"HuggingFaceTB/SmolLM2-{size}")
        print(f"SmolLM2-{size} against the {kind.upper()} peak of {peak / 1e9:.0f} GFLOP/s")
        flags = ["--data", text, "--context", CONTEXT, "--windows", WINDOWS, "--json"]
        flags += [part for name in formats for part in ("--format", name)]
        for own in json_of(taper, "eval", folder, *flags)["results"]:
            share = own["tokens_per_second"] * flops_per_token(folder) / peak
            figure = f"{own['tokens_per_second']:.0f} tokens/s ({share:.0%})"
            wanted = f"{target:.0%}" if own["recipe"] == "hif8" else ""
            report(own["recipe"], figure, wanted, share >= target)


def peak_megabytes(*command: object) -> float:
    timed = ["/usr/bin/time", "-f", "%M", *map(str, command)]
    done = subprocess.run(timed, check=True, capture_output=True, text=True)
    return int(done.stderr.splitlines()[-1]) * 1024 / 1e6


def memory(taper: Path, folder: Path, text: Path) -> None:
    print("Peak memory of taper eval")
    with tempfile.TemporaryDirectory() as scratch:
        long = Path(scratch) / "long.txt"
        long.write_bytes(100 * text.read_bytes())
        short = peak_megabytes(taper, "eval", folder, "--data", text, "--windows", 2)
        peak = peak_megabytes(taper, "eval", folder, "--data", long, "--windows", 12)
    report("2 windows of the text", f"{short:.0f} MB")
    report("12 windows of 100 copies of it", f"{peak:.0f} MB", "no growth", peak < 1.01 * short)


def models(taper: Path, data: Path) -> None:
    folder = downloaded("openai-community/gpt2")
    text = data / "tinyshakespeare.txt"
    speed(taper, folder, text)
    memory(taper, folder, text)
    against_peak(taper, text)


def tuning(taper: Path, data: Path) -> None:
    folder = downloaded("openai-community/gpt2")
    command = (taper, "tune", folder, "--data", data / "tinyshakespeare.txt", "--json")
    print("Tuning GPT-2 with the usual settings")
    start = time.perf_counter()
    # A missed budget exits 1, and is reported below.
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    report("The whole command", f"{(time.perf_counter() - start) / 60:.1f} min")
    report("Layers in 8 bits or fewer", f"{found['narrow_layers']} of {found['linear_layers']}")
    report(f"{found['recipe']}: KL", f"{found['kl']:.3g}", "0.005", found["kl"] <= 0.005)
    changes = f"{found['calibration_change']:+.2%}, {found['change']:+.2%}"
    report("The change in perplexity, on each half", changes, "0.5%", found["meets_budget"])
