"""The fused FFN beside oneDNN and PyTorch."""

import math
import os
import statistics
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from measuring import json_of, report, seconds
from torch.nn.functional import linear, silu

# Against FP32 and BF16, on a processor with AVX-512 BF16 and no AMX; and against BF16 with AMX.
TARGETS = {1: (3.5, 1.8), 16: (3.0, 1.4), 512: (2.0, 1.05)}
AMX_TARGETS = {16: 1.3, 512: 0.9}
# Each side of the counts at which the tiling changes, and the powers of two.
BETWEEN = [1, 2, 4, 8, 12, 13, 16, 24, 25, 32, 64, 128, 264, 265, 512]

Points = dict[tuple[str, int], Any]


def sweep(taper: Path, shape: str, tokens: list[int], *flags: object) -> Points:
    counts = ",".join(map(str, tokens))
    output = json_of(taper, "ffn", "--json", "--shape", shape, "--tokens", counts, *flags)
    print(
        f"Gated {shape} ({output['results'][0]['device']};",
        f"{output['read_gigabytes_per_s']:.1f} GB/s, FP32 {output['fp32_gigaflops']:.0f} GFLOP/s,",
        f"BF16 {output['bf16_gigaflops'] or 0:.0f})",
    )
    return {(result["variant"], result["tokens"]): result for result in output["results"]}


def torch_bf16_ms(shape: str, tokens: int) -> float:
    width, hidden = map(int, shape.split("x"))
    gate, up = (torch.randn(hidden, width).div(width**0.5).bfloat16() for _ in range(2))
    down = torch.randn(width, hidden).div(hidden**0.5).bfloat16()
    x = torch.randn(tokens, width).bfloat16()

    def block() -> object:
        return linear(silu(linear(x, gate)) * linear(x, up), down)

    with torch.inference_mode():
        block()
        return 1000 * statistics.median(seconds(block) for _ in range(9))


def show(points: Points, tokens: int, torch_ms: float | None, with_targets: bool) -> None:
    fused = points["hif8-fused", tokens]
    limit = (fused["floor_ms"] or math.nan) / fused["median_ms"]
    report(
        f"Tokens: {tokens}. HiF8 fused, at {limit:.0%} of this machine's limit",
        f"{fused['median_ms']:.2f} ms (p90 {fused['p90_ms']:.2f})",
    )
    targets = dict(zip(["fp32", "bf16"], TARGETS[tokens], strict=True)) if with_targets else {}
    if with_targets and fused["plan"].startswith("AMX"):
        targets = {"bf16": AMX_TARGETS[tokens]}
    times = {variant: point["median_ms"] for (variant, n), point in points.items() if n == tokens}
    del times["hif8-fused"]
    for variant, time in (times | ({"PyTorch BF16": torch_ms} if torch_ms else {})).items():
        gain, target = time / fused["median_ms"], targets.get(variant, 0)
        figure = f"{time:.2f} ms ({gain:.2f}x)"
        report(f"  {variant}", figure, f"{target}x" if target else "", gain >= target)


def cliffs(taper: Path) -> None:
    """A cliff is a step at which the time grows by a fifth more than the tokens do."""
    points = sweep(taper, "4096x11008", BETWEEN, "--repeats", 9)
    for fewer, more in pairwise(BETWEEN):
        before, point = points["hif8-fused", fewer], points["hif8-fused", more]
        growth = point["median_ms"] / more / (before["median_ms"] / fewer)
        gains = f"{point['speedup_fp32']:.2f}x FP32, {point['speedup_bf16'] or 0:.2f}x BF16"
        report(
            f"{more} tokens: {gains}, {point['scratch_bytes'] / 1e6:.1f} MB of scratch",
            f"{point['median_ms']:.1f} ms",
            "no cliff",
            growth < 1.2,
        )


def ffn(taper: Path) -> None:
    for shape, repeats in [("4096x11008", 21), ("768x3072", 101)]:
        points = sweep(taper, shape, list(TARGETS), "--repeats", repeats)
        for tokens in TARGETS:
            show(points, tokens, torch_bf16_ms(shape, tokens), shape == "4096x11008")
    with mock.patch.dict(os.environ, ONEDNN_MAX_CPU_ISA="AVX2"):
        points = sweep(taper, "4096x11008", list(TARGETS), "--repeats", 9, "--code-path", "avx2")
    for tokens in TARGETS:
        show(points, tokens, None, with_targets=False)
    cliffs(taper)
