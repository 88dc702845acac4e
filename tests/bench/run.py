"""Measures Taper's speed and memory targets, with its peers in the same run."""

import argparse
import os
import statistics
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import torch
from comparing import comparing
from ffn import ffn
from formats import formats
from huggingface_hub import hf_hub_download
from many import many
from measuring import cost, json_of, report, seconds
from models import models, tuning
from narrow_training import narrow
from quantized import quantized
from recipes import recipes
from streaming import streaming
from train import learning, train
from window import harm_map, stalls, window

COUNT = 1 << 26
ROUNDS = 5


def plain_script(tensor: Any) -> object:
    """What `taper analyze` finds, and the error histogram, in E4M3 since PyTorch has no HiF8."""
    x = tensor.float()
    scale = 448 / x.abs().max()
    back = (x * scale).to(torch.float8_e4m3fn).float() / scale
    error = back - x
    underflow = ((back == 0) & (x != 0)).sum()
    sqnr = x.square().sum() / error.square().sum()
    return sqnr, error.abs().max(), underflow, torch.histc(error, 256)


def tuned_script(tensor: Any) -> object:
    """The same with PyTorch's fastest call for each step, and in place where it can be."""
    x = tensor.float()
    least, greatest = torch.aminmax(x)
    scale = 448 / torch.maximum(-least, greatest)
    scaled = x * scale
    back = scaled.copy_(scaled.to(torch.float8_e4m3fn)).div_(scale)
    underflow = x.count_nonzero() - back.count_nonzero()
    error = back.sub_(x)
    least, greatest = torch.aminmax(error)
    histogram = torch.histc(error, 256, float(least), float(greatest))
    return x.dot(x) / error.dot(error), greatest, underflow, histogram


def kernels(taper: Path) -> None:
    floats = torch.randn(COUNT) * 0.02
    halves = floats.bfloat16()
    peers: dict[str, Callable[[], object]] = {
        "torch-read": floats.sum,
        "torch-cast": lambda: floats.to(torch.float8_e4m3fn),
        "ml_dtypes-cast": lambda: floats.numpy().astype(ml_dtypes.float8_e4m3fn),
        "plain-fp32": lambda: plain_script(floats),
        "plain-bf16": lambda: plain_script(halves),
        "tuned-fp32": lambda: tuned_script(floats),
        "tuned-bf16": lambda: tuned_script(halves),
    }
    rates: dict[str, list[float]] = defaultdict(list)
    for action in peers.values():
        action()
    with tempfile.TemporaryDirectory(dir=taper.parent) as folder:
        path = Path(folder) / "floats.npy"
        np.save(path, floats.numpy())
        for _ in range(ROUNDS):
            ours = json_of(taper, "bench", "--json", "--count", COUNT, "--repeats", 5)
            for result in ours["results"]:
                rates[result["name"]].append(result["gigavalues_per_s"])
            rates["command"].append(
                COUNT / 1e9 / seconds(lambda: json_of(taper, "analyze", path, "--json"))
            )
            for name, action in peers.items():
                rates[name].append(COUNT / 1e9 / seconds(action))
    rate = {name: statistics.median(values) for name, values in rates.items()}

    print(f"Kernels, in G values/s ({ours['device']}; PyTorch {torch.__version__})")
    read = max(rate["read"], rate["amax"], rate["torch-read"])
    encode = rate["encode-hif8"]
    report("Memory read, the best of three loops", f"{read:.2f} ({4 * read:.1f} GB/s)")
    report(
        "FP32 to HiF8", f"{encode:.2f} ({encode / read:.0%} of read)", "60%", encode > 0.6 * read
    )
    for name, label in [("torch-cast", "PyTorch"), ("ml_dtypes-cast", "ml_dtypes")]:
        gain = encode / rate[name]
        report(f"  {label}, FP32 to E4M3", f"{rate[name]:.3f} (Taper {gain:.1f}x)", "1x", gain > 1)
    for kind, target in [("fp32", 25), ("bf16", 60)]:
        mine = rate[f"analyze-{kind}"]
        report(f"Exact analysis of {kind.upper()}", f"{mine:.2f}")
        for script in ["plain", "tuned"]:
            theirs = rate[f"{script}-{kind}"]
            figure = f"{theirs:.3f} (Taper {mine / theirs:.1f}x)"
            report(f"  PyTorch, {script} script", figure, f"{target}x", mine >= target * theirs)
    for label in ["MXFP8", "MXFP4", "NVFP4", "HiF4"]:
        mine = rate[f"analyze-{label.lower()}"]
        figure = f"{mine:.2f} ({mine / read:.0%} of read)"
        report(f"Exact analysis of FP32 in {label}", figure, "50%", mine >= 0.5 * read)
    report("'taper analyze' on an FP32 file, as a whole process", f"{rate['command']:.2f}")
    for name in ["encode-e4m3", "decode-hif8", "sketch-fp32", "sketch-bf16"]:
        report(name, f"{rate[name]:.2f}")


def write_tensor(path: Path, rows: int) -> None:
    """One float32 tensor of `rows` times 50 MB."""
    block = np.random.default_rng(1).standard_normal((3125, 4000), dtype=np.float32)
    header = {"descr": "<f4", "fortran_order": False, "shape": (3125 * rows, 4000)}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for _ in range(rows):
            block.tofile(file)


def scale(taper: Path) -> None:
    print("One FP32 tensor of 5 GB against one of 0.5 GB, from the page cache")
    with tempfile.TemporaryDirectory(dir=taper.parent) as folder:
        small, large = Path(folder) / "small.npy", Path(folder) / "large.npy"
        write_tensor(small, 10)
        write_tensor(large, 100)
        subprocess.run(["sync"], check=True)
        for flags in [
            ["--scaling", "tensor"],
            ["--scaling", "channel", "--axis", "0"],
            ["--format", "nvfp4"],
        ]:
            runs = [
                (cost(taper, "analyze", small, *flags), cost(taper, "analyze", large, *flags))
                for _ in range(3)
            ]
            ratio = statistics.median(big[0] / little[0] for little, big in runs)
            took = statistics.median(big[0] for _, big in runs)
            peak = max(big[1] for _, big in runs)
            report(" ".join(flags), f"{took:.1f} s ({ratio:.1f}x)", "10x", ratio <= 10)
            report("  peak memory", f"{peak:.0f} MB", "500 MB", peak < 500)


def start(build: Path) -> None:
    print("A whole process with the CUDA engine and no GPU, against one built without it")
    programs = (build / "taper", build / "taper_without_cuda")
    for flags in (["formats", "--json"], ["analyze", ":synthetic", "--json"]):
        rounds = [
            [seconds(partial(json_of, program, *flags)) for program in programs] for _ in range(51)
        ]
        mine, without = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
        report(f"taper {flags[0]}", f"{mine:.1f} ms; {without:.1f} ms")


def main() -> None:
    parts = [
        "kernels",
        "start",
        "window",
        "scale",
        "many",
        "quantized",
        "compare",
        "ffn",
        "formats",
        "train",
        "map",
        "learning",
        "narrow",
        "models",
        "tuning",
        "streaming",
        "recipes",
    ]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument(
        "--only",
        choices=parts,
        action="append",
        help="'scale' and 'compare' need 5.5 GB of disk, 'streaming' 17 GB",
    )
    parser.add_argument("--model", type=Path, help="by default GPT-2, from Hugging Face")
    parser.add_argument(
        "--data",
        type=Path,
        help="a folder with tinyshakespeare.txt and digits.csv, for the last seven",
    )
    arguments = parser.parse_args()
    chosen = arguments.only or parts
    # These are the targets for the CPU. taper_gpu_check measures those for a GPU.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if "kernels" in chosen:
        kernels(arguments.build / "taper")
    if "start" in chosen:
        start(arguments.build)
    if "window" in chosen:
        model = arguments.model or hf_hub_download("openai-community/gpt2", "model.safetensors")
        window(arguments.build, Path(model))
        stalls(arguments.build, Path(model))
    if "scale" in chosen:
        scale(arguments.build / "taper")
    if "many" in chosen:
        many(arguments.build)
    if "quantized" in chosen:
        quantized(arguments.build / "taper")
    if "compare" in chosen:
        comparing(arguments.build / "taper")
    if "ffn" in chosen:
        ffn(arguments.build / "taper")
    if "formats" in chosen:
        formats(arguments.build)
    if "train" in chosen:
        train(arguments.build / "taper", arguments.data)
    if "map" in chosen and arguments.data:
        harm_map(arguments.build, arguments.data)
    for part in (learning, narrow, models, tuning, streaming, recipes):
        if part.__name__ in chosen and arguments.data:
            part(arguments.build / "taper", arguments.data)
        elif part.__name__ in chosen:
            print(f"'{part.__name__}' is not measured without --data")


if __name__ == "__main__":
    main()
