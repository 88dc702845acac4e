"""What lean and 4-bit training save and cost, and what distillation wins back."""

import statistics
import tempfile
from pathlib import Path

import numpy as np
from measuring import downloaded, json_of, report
from train import recipes, runs

# The most by which each preset's validation loss may exceed FP32's.
EXCESSES = {"hif8-lean": 0.005, "nvfp4": 0.015, "hif4": 0.015, "mxfp4": None}


def peaks(taper: Path, text: Path) -> None:
    print("Measured memory at --width 512 --batch 4")
    sizes = ("--width", 512, "--batch", 4, "--stop-after", 3, "--validate-every", 0)
    found = runs(taper, "--data", text, *sizes, *recipes("fp32", "hif8", *EXCESSES))
    for name, (run,) in found.items():
        share = run["peak_bytes"] / found["fp32"][0]["peak_bytes"]
        figure = f"{run['peak_bytes'] / 1e6:.1f} MB ({share:.1%})"
        report(f"{name}: the peak", figure, "40%" * (name == "hif8-lean"), share <= 0.4)
        saved = run["activation_bytes"] / found["hif8"][0]["activation_bytes"]
        figure = f"{run['activation_bytes'] / 1e6:.2f} MB ({saved:.1%} of hif8's)"
        report(f"{name}: saved", figure, "less" * name.endswith("4"), saved < 1)


def resnet_peaks(taper: Path) -> None:
    print("Two steps of ResNet-50 on 8 synthetic images")
    images = np.random.default_rng(1).standard_normal((10, 3, 224, 224), np.float32)
    names = ("fp32", "bf16", "hif8", "hif8-lean")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "images.npz"
        np.savez(path, pixel_values=images, labels=np.arange(len(images)) % 2)
        flags = ("--pretrained", downloaded("microsoft/resnet-50"), "--data", path, "--batch", 8)
        found = runs(taper, *flags, "--stop-after", 2, *recipes(*names))
    for name in names:
        planned = ("--recipe", name, "--batch", 8, "--convolutions", "unfolded", "--json")
        computed = json_of(taper, "memory", "resnet50", *planned)["results"][0]["total_bytes"]
        peak = found[name][0]["peak_bytes"]
        error = computed / peak - 1
        report(name, f"{peak / 1e6:.0f} MB (model {error:+.1%})", "5%", abs(error) <= 0.05)


def distilling(taper: Path, text: Path) -> None:
    print("Distilling SmolLM2-135M with NVFP4 weights")
    folder = downloaded("HuggingFaceTB/SmolLM2-135M")
    flags = ("--data", text, "--recipe", "nvfp4,inputs=bf16")
    steps = ("--distill", "--range", ":20000", "--steps", 40, "--validate-every", 40)
    ((run,),) = runs(taper, "--pretrained", folder, *flags, *steps).values()
    before, after = (run["validations"][index]["loss"] for index in (0, -1))
    report("KL on held-out text", f"{before:.4f} to {after:.4f}", "lower", after < before)


def losses(taper: Path, text: Path) -> None:
    print("Validation loss on tinyshakespeare.txt, the mean of three seeds")
    flags = ("--data", text, "--seeds", 3, "--validate-every", 0, *recipes("fp32", *EXCESSES))
    means = {
        name: statistics.mean(run["validation_loss"] for run in own)
        for name, own in runs(taper, *flags).items()
    }
    for name, loss in means.items():
        excess, most = loss / means["fp32"] - 1, EXCESSES.get(name)
        target = f"{most:.1%}" if most else ""
        report(name, f"{loss:.4f} ({excess:+.2%})", target, excess <= (most or 0))


def narrow(taper: Path, data: Path) -> None:
    text = data / "tinyshakespeare.txt"
    peaks(taper, text)
    resnet_peaks(taper)
    distilling(taper, text)
    losses(taper, text)
