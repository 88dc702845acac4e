"""The trainer beside PyTorch: the time of a step, memory, and what the runs learn."""

import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torchvision
from measuring import json_of, report, seconds
from safetensors.torch import load_file
from torch.nn import functional
from torch_models import Hif8Product, transformer

ROUNDS = 5


def runs(taper: Path, *flags: object) -> dict[str, list[Any]]:
    by_recipe = defaultdict(list)
    for run in json_of(taper, "train", "--json", *flags)["runs"]:
        by_recipe[run["recipe"]].append(run)
    return by_recipe


def recipes(*names: str) -> list[str]:
    return [part for name in names for part in ("--recipe", name)]


def torch_step(dump: dict[str, Any], kind: str) -> Callable[[], None]:
    weights = {
        name: own.clone().requires_grad_() for name, own in dump.items() if f"{name}.grad" in dump
    }
    optimizer = torch.optim.AdamW(weights.values(), 2e-3, weight_decay=0.01, fused=True)
    product = Hif8Product.apply if kind == "hif8" else functional.linear

    def step() -> None:
        text = torch.randint(len(weights["tokens.weight"]), (16, 65))
        with torch.autocast("cpu", torch.bfloat16, enabled=kind == "bf16"):
            logits = transformer(weights, text[:, :-1], 4, product)
        optimizer.zero_grad()
        functional.cross_entropy(logits.float(), text[:, 1:].flatten()).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1)
        optimizer.step()

    return step


def speed(taper: Path, data: list[object]) -> None:
    print("A training step of the default transformer")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "start.safetensors"
        runs(taper, *data, "--stop-after", 0, "--dump", path)
        dump = {name: values.clone() for name, values in load_file(path).items()}
    kinds = ("fp32", "bf16", "hif8")
    steps = {kind: torch_step(dump, kind) for kind in kinds}
    times = defaultdict(list)
    for _ in range(ROUNDS):
        mine = runs(taper, *data, *recipes(*kinds), "--stop-after", 40)
        for kind in kinds:
            times[f"Taper {kind}"].append(mine[kind][0]["step_ms"])
            times[f"PyTorch {kind}"].append(
                1000 * statistics.median(seconds(steps[kind]) for _ in range(15))
            )
    median = {name: statistics.median(own) for name, own in times.items()}
    for name in sorted(median):
        report(name, f"{median[name]:.1f} ms")
    for kind, target in (("hif8", 5), ("bf16", 1)):
        ratio = median[f"PyTorch {kind}"] / median["Taper hif8"]
        report(f"HiF8 against PyTorch's {kind}", f"{ratio:.2f}x", f"{target}x", ratio > target)
    ratio = median["Taper bf16"] / median["Taper hif8"]
    report("HiF8 against Taper's BF16", f"{ratio:.2f}x", "1x", ratio >= 1)

    wide = runs(taper, *data, *recipes(*kinds), "--width", 512, "--stop-after", 25)
    for kind in kinds:
        run = wide[kind][0]
        figure = f"{run['step_ms']:.0f} ms ({run['speedup']:.2f}x)"
        report(
            f"Width 512, {kind}, through {run['plan']}",
            figure,
            "1.4x" * (kind == "hif8"),
            run["speedup"] >= 1.4,
        )

    print("Memory")
    for title, own in (("Width 128", mine), ("Width 512", wide)):
        share = own["hif8"][0]["activation_bytes"] / own["fp32"][0]["activation_bytes"]
        report(
            f"{title}: HiF8's saved activations, of FP32's", f"{share:.1%}", "45%", share <= 0.45
        )
        errors = (run["predicted_peak_bytes"] / run["peak_bytes"] - 1 for (run,) in own.values())
        worst = max(errors, key=abs)
        report(
            f"{title}: the model against the measured peak",
            f"{worst:+.1%}",
            "5%",
            abs(worst) <= 0.05,
        )


def resnet(taper: Path) -> None:
    model = torchvision.models.resnet50()
    own = {values.untyped_storage().data_ptr() for values in model.state_dict().values()}
    saved = {}

    def note(values: Any) -> Any:
        saved[values.untyped_storage().data_ptr()] = values.untyped_storage().nbytes()
        return values

    with torch.autograd.graph.saved_tensors_hooks(note, lambda values: values):
        outputs = model(torch.randn(8, 3, 224, 224))
    theirs = sum(size for address, size in saved.items() if address not in own)
    flags = ("--recipe", "fp32", "--batch", len(outputs), "--json")
    error = (
        json_of(taper, "memory", "resnet50", *flags)["results"][0]["activation_bytes"] / theirs - 1
    )
    report(
        f"ResNet-50 against the {theirs:,} bytes that PyTorch saves",
        f"{error:+.1%}",
        "5%",
        abs(error) <= 0.05,
    )


def train(taper: Path, data: Path | None) -> None:
    speed(taper, ["--data", data / "tinyshakespeare.txt"] if data else [])
    resnet(taper)


def learning(taper: Path, data: Path) -> None:
    def means(key: str, *flags: object) -> dict[str, float]:
        return {
            recipe: statistics.mean(run[key] for run in own)
            for recipe, own in runs(taper, "--validate-every", 0, *flags).items()
        }

    text = ("--data", data / "tinyshakespeare.txt")
    print("Validation loss on tinyshakespeare.txt, the mean of three seeds")
    losses = means(
        "validation_loss", *text, "--seeds", 3, *recipes("fp32", "hif8", "hif8-cast", "e4m3-cast")
    )
    for recipe, loss in losses.items():
        excess = loss / losses["fp32"] - 1
        report(
            recipe, f"{loss:.4f} ({excess:+.2%})", "0.5%" * (recipe == "hif8"), abs(excess) <= 0.005
        )

    print("The same with a spike at step 200, one seed")
    spiked = recipes("fp32", "hif8-delayed,protection=off", "hif8-delayed")
    for recipe, loss in means("validation_loss", *text, "--spike", 200, *spiked).items():
        report(recipe, f"{loss:.4f}")

    print("Unscaled E4M3 that is given scales at step 300, one seed")
    cured = (*text, "--recipe", "e4m3-cast", "--change", "300:scaling=tensor")
    for choice in ("continue", "restart"):
        (loss,) = means("validation_loss", *cured, "--after-change", choice).values()
        report(f"--after-change {choice}", f"{loss:.4f}")

    print("Accuracy on digits.csv, the mean of three seeds")
    shares = means("validation_accuracy", "--data", data / "digits.csv", "--seeds", 3)
    for recipe, share in shares.items():
        report(
            recipe,
            f"{share:.2%}",
            "half a point" * (recipe == "hif8"),
            abs(share - shares["fp32"]) <= 0.005,
        )
