"""Activation checkpointing and torch.compile change no bit of a run under a recipe."""

from functools import partial

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

from taper import apply

RECIPES = [
    {"all": {"format": "nvfp4", "rounding": "stochastic"}, "training": {"gradient-hadamard": "on"}},
    {"all": {"timing": "delayed:2", "scaling": "block:4"}, "training": {"loss-scale": "dynamic:1"}},
    {"all": {"timing": "momentum:0.5", "rounding": "stochastic"}, "training": {"protection": "on"}},
    {
        "all": {"format": "e4m3", "timing": "periodic:3"},
        "overrides": [{"tensors": "shared.*", "centring": [0.5] * 8, "outliers": [2]}],
    },
]


class Network(nn.Module):
    """It calls one layer thrice, twice of them within one checkpoint."""

    def __init__(self, run):
        super().__init__()
        self.run, self.stem, self.shared = run, nn.Conv1d(8, 8, 3, padding=1), nn.Linear(8, 8)

    def block(self, x):
        return self.shared(self.shared(self.stem(x).mT.relu()).relu())

    def forward(self, x):
        return self.run(self.shared, self.run(self.block, x))


def directly(function, x):
    return function(x)


def gradients(recipe, run=directly, wrap=lambda model: model, retains=True):
    """Of three steps, each with two batches in flight, the first of them taken back twice."""
    torch.manual_seed(0)
    model, results = Network(run), []
    apply(model, recipe, heads=(), quiet=True)
    network, optimizer = wrap(model), torch.optim.SGD(model.parameters(), 0.01)
    batches = [(torch.randn(2, 8, 9) * size).requires_grad_() for size in (1, 3)]
    for _ in range(3):
        optimizer.zero_grad()
        first, second = (network(x).square().mean() for x in batches)
        for loss in (first, second, first) if retains else (first, second):
            loss.backward(retain_graph=retains)
        results += [own.grad.clone() for own in (*batches, *model.parameters())]
        optimizer.step()
    return results


@pytest.mark.parametrize("recipe", RECIPES, ids=range(len(RECIPES)))
def test_a_recomputed_pass_rounds_as_the_first_did(recipe):
    expected = gradients(recipe)
    again = gradients(recipe, partial(checkpoint, use_reentrant=False))
    torch.testing.assert_close(again, expected, rtol=0, atol=0)
    # This form adds up a shared weight's gradients in another order.
    again = gradients(recipe, partial(checkpoint, use_reentrant=True))
    torch.testing.assert_close(again, expected, rtol=1e-5, atol=1e-6)


def test_selective_checkpoints_repeat_a_layer_too():
    keeping = partial(create_selective_checkpoint_contexts, [torch.ops.aten.mm.default])
    run = partial(checkpoint, use_reentrant=False, context_fn=keeping)
    again, expected = (gradients(RECIPES[2], own, retains=False) for own in (run, directly))
    torch.testing.assert_close(again, expected, rtol=0, atol=0)


@pytest.mark.parametrize("run", [directly, partial(checkpoint, use_reentrant=False)])
def test_a_compiled_model_gives_the_eager_results(run):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    torch.compiler.reset()
    compiled = gradients(RECIPES[2], run, partial(torch.compile, backend=backend))
    torch.testing.assert_close(compiled, gradients(RECIPES[2]), rtol=0, atol=0)
    assert len(graphs) < 8
    assert graphs or run is not directly
