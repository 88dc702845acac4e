"""Trains under recipes on two ranks with FSDP, and on the same batches in one process."""

import os

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard

from taper import apply

STEPS = 14
#: At this step, the gradients of the second rank's batch are far too large.
SPIKE = 10
RECIPES = {
    "scaled": {
        "all": {"format": "e4m3"},
        "roles": {"output-gradient": {"scaling": "none"}},
        "overrides": [{"tensors": "1.weight", "format": "int4"}],
        "training": {"loss-scale": "dynamic:3"},
    },
    "protected": {"all": {"format": "nvfp4"}, "training": {"protection": 2, "wide-last": 0.3}},
}


def train(recipe, ranks, shard=None, applies_first=True):
    """Returns the last weights, and each step's loss scale, skips and protected layers."""
    torch.manual_seed(0)
    model = nn.Sequential(*(nn.Linear(*own) for own in ((8, 17), (17, 17), (17, 17), (17, 3))))
    batches = torch.randn(STEPS, 2, 20, 8)
    if shard and not applies_first:
        shard(model)
    applied = apply(model, recipe, quiet=True)
    if shard and applies_first:
        shard(model)
    optimizer, history = torch.optim.SGD(model.parameters(), 0.01, weight_decay=0.1), []
    for step in range(STEPS):
        optimizer.zero_grad()
        for rank in ranks:
            size = 2**12 if (step, rank) == (SPIKE, 1) else 1
            (model(batches[step, rank]).square().mean() * size).backward()
        for own in model.parameters():
            own.grad /= len(ranks) * (2**12 if step == SPIKE else 1)
        optimizer.step()
        history.append((applied.loss_scale, applied.skipped_steps, applied.protected))
    weights = [own.full_tensor() if shard else own for own in model.parameters()]
    return [own.detach() for own in weights], history


def saved_bytes(mesh):
    """What a layer with a megabyte of weights holds between its two passes."""
    model, saved = nn.Sequential(nn.Linear(512, 512)), []
    apply(model, "hif8", quiet=True)
    fully_shard(model, mesh=mesh, reshard_after_forward=True)
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
        model(torch.ones(1, 512, requires_grad=True))
    return sum(own.untyped_storage().nbytes() for own in saved)


def run(rank):
    dist.init_process_group("gloo", f"file://{os.getcwd()}/meeting", world_size=2, rank=rank)
    mesh = init_device_mesh("cpu", (2,))

    def shard(model):
        model[1] = checkpoint_wrapper(model[1])
        for part in (*model[:3], model):
            fully_shard(part, mesh=mesh)

    results = {name: train(own, [rank], shard, name == "scaled") for name, own in RECIPES.items()}
    torch.save((results, saved_bytes(mesh)), f"rank-{rank}.pt")
    flat = FullyShardedDataParallel(
        nn.Linear(4, 4), device_id=torch.device("cpu"), use_orig_params=True
    )
    with pytest.raises(ValueError, match="apply the recipe first"):
        apply(flat, "hif8")
    dist.destroy_process_group()


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.save({name: train(own, [0, 1]) for name, own in RECIPES.items()}, "alone.pt")
    torch.multiprocessing.start_processes(run, nprocs=2, start_method="fork")
