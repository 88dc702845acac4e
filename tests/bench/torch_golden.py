"""Writes tests/fixtures/pytorch: what PyTorch, in float64, makes of Taper's first weights and
batches. Run it with the path of the program, in the benchmark's environment."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch.nn import functional
from torch_models import Weights, conv_net, transformer

FOLDER = Path(__file__).parents[1] / "fixtures" / "pytorch"
STEPS, WARMUP, BATCH = 6, 2, 3
COMMON = f"--recipe fp32 --steps {STEPS} --warmup {WARMUP} --batch {BATCH}"
TEXT = "--width 12 --heads 2 --context 7"
CASES = {
    "adamw": f"{TEXT} --layers 2 --lr 0.02",
    "sgd": f"{TEXT} --layers 1 --activation swiglu --optimizer sgd --lr 0.3 --schedule linear",
    "conv": "--data images.npz --layers 1 --width 5 --lr 0.02",
}


def tokens_of(dump: Weights) -> Any:
    """The tokens whose embeddings give the first layer's input."""
    seen = dump["blocks.0.attention.qkv.input"].unflatten(0, (BATCH, -1))
    sums = dump["tokens.weight"] + dump["positions.weight"][:, None]
    normed = functional.layer_norm(sums, sums.shape[-1:], dump["blocks.0.attention_norm.weight"])
    return (seen[:, :, None] - normed).square().sum(-1).argmin(-1)


def outputs_of(case: str, weights: Weights, dump: Weights) -> Any:
    if case == "conv":
        images = dump["stem.conv.input"].double().view(BATCH, 17, 5, 3).permute(0, 3, 1, 2)
        return conv_net(weights, images)
    return transformer(weights, tokens_of(dump), heads=2)


def follow(case: str, dumps: list[Weights]) -> dict[str, Any]:
    weights = {
        name: values.double().requires_grad_("running" not in name)
        for name, values in dumps[0].items()
        if f"{name}.grad" in dumps[0] or "running" in name
    }
    trained = {name: values for name, values in weights.items() if values.requires_grad}
    if case == "sgd":
        optimizer = torch.optim.SGD(trained.values(), 0.3, momentum=0.9, weight_decay=5e-4)
    else:
        optimizer = torch.optim.AdamW(trained.values(), 0.02, weight_decay=0.01)

    def share(step: int) -> float:
        done = (step - WARMUP) / (STEPS - WARMUP)
        left = 1 - done if case == "sgd" else (1 + np.cos(np.pi * done)) / 2
        return (step + 1) / WARMUP if step < WARMUP else 0.1 + 0.9 * left

    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, share)
    golden: dict[str, Any] = {}
    losses = []
    for dump in dumps:
        optimizer.zero_grad()
        labels = dump["head.grad_output"].argmin(-1)
        loss = functional.cross_entropy(outputs_of(case, weights, dump), labels)
        loss.backward()
        golden = golden or {f"{name}.grad": own.grad.clone() for name, own in trained.items()}
        torch.nn.utils.clip_grad_norm_(trained.values(), 1)
        optimizer.step()
        schedule.step()
        losses.append(loss.detach())
    golden |= weights | {"losses": torch.stack(losses)}
    return {name: values.detach().float().numpy() for name, values in golden.items()}


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    images = np.random.default_rng(1).integers(256, size=(12, 17, 5, 3), dtype=np.uint8)
    np.savez(FOLDER / "images.npz", images=images, labels=np.arange(12) % 3)
    flags = {case: f"{COMMON} {own}".split() for case, own in CASES.items()}
    (FOLDER / "flags.json").write_text(
        json.dumps({case: " ".join(own) for case, own in flags.items()}, indent=2) + "\n"
    )
    for case, own in flags.items():
        with tempfile.TemporaryDirectory() as scratch:
            command = [
                Path(sys.argv[1]).resolve(),
                "train",
                *own,
                "--dump",
                scratch,
                "--dump-every",
                "1",
            ]
            subprocess.run(
                [str(part) for part in command], check=True, cwd=FOLDER, stdout=subprocess.DEVNULL
            )
            dumps = [load_file(path) for path in sorted(Path(scratch).glob("*/*"))[:STEPS]]
            np.savez(FOLDER / f"{case}.npz", **follow(case, dumps))


if __name__ == "__main__":
    main()
