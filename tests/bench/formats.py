"""Each format's fused block beside HiF8's, oneDNN's INT8, and ggml's Q8_0 and Q4_0."""

import statistics
from collections import defaultdict
from pathlib import Path

import ggml
import numpy as np
from measuring import json_of, report, seconds

WIDTH, HIDDEN = 4096, 11008
# The token counts, with the repeats that each gets in a turn.
REPEATS = {1: 41, 16: 15, 512: 3}
TURNS = 3
FOUR_BITS = ("nvfp4", "mxfp4", "hif4", "int4")
# The format whose weights are as large as each of ggml's, and the error that its output may have.
RIVALS = {"Q8_0": ("int8", 0.03), "Q4_0": ("mxfp4", 0.25)}

Times = dict[tuple[str, int], list[float]]


def ggml_blocks(folder: Path) -> dict[str, ggml.Block]:
    """Makes both blocks, and checks each against NumPy."""
    random = np.random.default_rng(1)
    shapes = ((HIDDEN, WIDTH), (HIDDEN, WIDTH), (WIDTH, HIDDEN))
    gate, up, down = (random.standard_normal(own, np.float32) / own[1] ** 0.5 for own in shapes)
    tokens = random.standard_normal((16, WIDTH), np.float32)
    gates = tokens @ gate.T
    wanted = (gates / (1 + np.exp(-gates)) * (tokens @ up.T)) @ down.T
    blocks = {kind: ggml.Block(folder, kind, [gate, up, down]) for kind in RIVALS}
    for kind, block in blocks.items():
        error = np.linalg.norm(block.prepare(tokens) - wanted) / np.linalg.norm(wanted)
        assert error < RIVALS[kind][1], f"ggml's {kind} is off by {error:.0%}"
    return blocks


def add_taper(taper: Path, times: Times, floors: Times, weights_only: bool) -> None:
    formats = ("hif8", "int8", *FOUR_BITS)
    flags = [part for name in formats for part in ("--format", name)]
    flags += ["--weights-only"] if weights_only else []
    for tokens, repeats in REPEATS.items():
        sizes = ("--shape", f"{WIDTH}x{HIDDEN}", "--tokens", tokens, "--repeats", repeats)
        for result in json_of(taper, "ffn", "--json", *sizes, *flags)["results"]:
            name = result["variant"].removesuffix("-fused") + (" weights" if weights_only else "")
            times[name, tokens].append(result["median_ms"])
            floors[name, tokens].append((result["floor_ms"] or np.nan) / result["median_ms"])


def show(name: str, tokens: int, median: dict[tuple[str, int], float], floors: Times) -> None:
    base = "hif8 weights" if name.endswith(" weights") else "hif8"
    gain = median[base, tokens] / median[name, tokens]
    floor = statistics.median(floors[name, tokens])
    figure = f"{median[name, tokens]:.2f} ms ({gain:.2f}x)"
    what = f"  {name}, at {floor:.0%} of its floor"
    if name == "hif8":
        report(what, figure, "90%", floor >= 0.9)
    elif (name.split()[0] in FOUR_BITS and tokens == 1) or (name, tokens) == ("int8", 512):
        report(what, figure, "1.5x HiF8", gain >= 1.5)
    else:
        report(what, figure)


def formats(build: Path) -> None:
    print(f"Each format's fused block of {WIDTH}x{HIDDEN}")
    blocks = ggml_blocks(build / "ggml" / "bin")
    times: Times = defaultdict(list)
    floors: Times = defaultdict(list)
    for _ in range(TURNS):
        add_taper(build / "taper", times, floors, weights_only=False)
        for kind, block in blocks.items():
            for tokens, repeats in REPEATS.items():
                block.prepare(np.random.default_rng(2).standard_normal((tokens, WIDTH), np.float32))
                own = statistics.median(seconds(block.run) for _ in range(repeats))
                times[kind, tokens].append(1000 * own)
    add_taper(build / "taper", times, floors, weights_only=True)

    median = {key: statistics.median(own) for key, own in times.items()}
    for tokens, repeats in REPEATS.items():
        print(f"  Tokens: {tokens}")
        for ending in ("", " weights"):
            for name in ("hif8", "int8", *FOUR_BITS):
                show(name + ending, tokens, median, floors)
        for kind, (rival, _) in RIVALS.items():
            ratio = median[kind, tokens] / median[rival, tokens]
            what = f"  ggml's {kind} ({blocks[kind].layout}), against {rival}"
            report(what, f"{median[kind, tokens]:.2f} ms ({ratio:.2f}x)")
        pair = json_of(build / "taper_int8_bench", WIDTH, HIDDEN, tokens, TURNS * repeats)
        ratio = pair["onednn_ms"] / pair["taper_ms"]
        figure = f"{pair['onednn_ms']:.2f} ms ({ratio:.2f}x)"
        target = "0.95x" if tokens == 512 else ""
        report(f"  INT8 in {pair['onednn']}, against int8", figure, target, ratio >= 0.95)
