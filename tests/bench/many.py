"""Very many tensors, and very many values."""

import json
import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from measuring import cost, json_of, report
from safetensors.numpy import save_file
from window import SCREEN, stalls

TENSORS = 100_000


def name_in_mixture(index: int) -> str:
    """As in a mixture of 384 experts a layer, so that every three tensors are an FFN block."""
    block, part = divmod(index, 3)
    layer, expert = divmod(block, 384)
    return f"model.layers.{layer}.mlp.experts.{expert}.{('gate', 'up', 'down')[part]}_proj.weight"


def many_tensors(build: Path, folder: Path) -> None:
    print(f"{TENSORS:,} synthetic tensors of 256 values, from the page cache")
    values = np.random.default_rng(0).standard_normal((TENSORS, 16, 16), np.float32)
    arrays = {name_in_mixture(i): x for i, x in enumerate(values)}
    model = folder / "m.safetensors"
    save_file(arrays, model)
    torch.save({name: torch.tensor(x) for name, x in arrays.items()}, folder / "m.pt")
    os.sync()
    for path in (model, folder / "m.pt"):
        took = statistics.median(cost(build / "taper", "list", path)[0] for _ in range(3))
        report(f"taper list {path.name}", f"{took:.2f} s", "2 s", took <= 2)
    study = folder / "m.taper"
    for what, command in {
        "taper analyze": ["analyze", model],
        "taper scan, in three formats": ["scan", model, "-o", study],
        "taper analyze of that study": ["analyze", study],
    }.items():
        took, peak = cost(build / "taper", *command)
        target = "6.6 s" if command[0] == "scan" else ""
        report(what, f"{took:.1f} s, {peak:.0f} MB", target, took <= 6.6)
    times = json_of(*SCREEN, build / "taper_window_bench", model, "scroll")
    report("The window lists them", f"{times['list']:.0f} ms", "2 s", times["list"] <= 2000)
    report("  a page of scrolling, while they are scanned", json.dumps(times["scroll"]))
    report("  all figures are exact", f"{times['exact'] / 1000:.0f} s")
    stalls(build, model)


def many_values(taper: Path, folder: Path) -> None:
    """Zeros, in a sparse file, with a few values whose errors are known on both sides of 2^32."""
    count, columns = (1 << 32) + (1 << 20), 1 << 20
    path = folder / "x.bin"
    with path.open("wb") as file:
        for index, value in {5: 448, (1 << 32) + 5: 17, count - 2: -448, count - 1: np.nan}.items():
            file.seek(4 * index)
            file.write(np.float32(value).tobytes())
    for scaling in ("tensor", "channel"):
        start = time.perf_counter()
        flags = ["--raw", f"fp32,shape=-1x{columns}", "--format", "e4m3", "--scaling", scaling]
        result = json_of(taper, "analyze", path, *flags, "--json")["results"][0]
        got = [result[key] for key in ("count", "nonfinite", "amax", "max_abs_error", "mse")]
        if got != [count, 1, 448, 1, 1 / (count - 1)]:
            raise SystemExit(f"wrong figures for 2^32 values: {result}")
        report(
            f"2^32 + 2^20 values are right, per {scaling}", f"{time.perf_counter() - start:.0f} s"
        )


def many(build: Path) -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        many_tensors(build, Path(scratch))
        many_values(build / "taper", Path(scratch))
