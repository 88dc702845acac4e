"""Loss scaling and protection in a user's loop, against the engine and plain PyTorch."""

import copy
import io
import json
import re
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from taper import apply, quantize

TINY = ("--layers", 1, "--width", 8, "--heads", 1, "--context", 8, "--batch", 2)
NAMES = ("attention.qkv", "attention.out", "ffn.up", "ffn.down")
LAYERS = (*(f"blocks.0.{name}" for name in NAMES), "head")


def replayed(taper, recipe, steps, spikes):
    """Trains in the engine, and sends the tensors of each of its steps through `apply`.

    Returns the engine's run, and after each step the loss scale, the skips and the protected.
    """
    flags = [part for step, factor in spikes.items() for part in ("--spike", f"{step}:{factor}")]
    Path("r.json").write_text(json.dumps({"taper_recipe": 4, "name": "r", **recipe}))
    flags += ["--recipe", "r.json", "--steps", steps, "--dump", "dumps", "--dump-every", 1]
    run = taper.json("train", *TINY, *flags)["runs"][-1]
    dumps = [load_file(path) for path in sorted(Path("dumps").rglob("step-*"))][:steps]
    model = nn.Module()
    for name in LAYERS:
        model._modules[name] = nn.Linear(*dumps[0][f"{name}.weight"].shape[::-1], bias=False)
    applied = apply(model, "r.json", heads="head", hidden="*.down", quiet=True)
    optimizer, history = torch.optim.SGD(model.parameters(), 0), []
    for step, dump in enumerate(dumps):
        optimizer.zero_grad()
        for name, layer in model.named_children():
            layer(dump[f"{name}.input"]).backward(dump[f"{name}.grad_output"] * spikes.get(step, 1))
        nn.utils.clip_grad_norm_(model.parameters(), 1e-3)
        optimizer.step()
        history.append((applied.loss_scale, applied.skipped_steps, applied.protected))
    return run, history


def marks(run, kind):
    return {own["step"]: own["text"] for own in run["marks"] if own["kind"] == kind}


@pytest.mark.parametrize(
    ("settings", "scaling", "steps"),
    [
        ({"format": "e4m3", "scaling": "none"}, "static:1000", 25),
        ({"format": "e4m3", "scaling": "none"}, "dynamic:3", 40),
        ({"format": "e5m2", "scaling": "none"}, "adaptive", 110),
        ({"format": "hif8", "pow2": True, "timing": "periodic:10"}, "adaptive", 40),
        ({"format": "e4m3", "timing": "delayed:4", "margin": 1}, "dynamic:2", 30),
    ],
    ids=str,
)
def test_the_loss_scale_and_the_skipped_steps_are_the_engines(taper, settings, scaling, steps):
    recipe = {"all": settings, "training": {"loss-scale": scaling}}
    run, history = replayed(taper, recipe, steps, {22: 2.0**30})
    counts = [0, *(skips for _, skips, _ in history)]
    skipped = marks(run, "skipped")
    assert [step for step in range(steps) if counts[step + 1] > counts[step]] == list(skipped)
    assert 22 in skipped
    for step in skipped.keys() - {0}:
        assert history[step - 1][0] == pytest.approx(float(skipped[step].split()[-1]), 1e-3)
    assert history[-2][0] == run["loss_scale"]


def test_protection_starts_when_the_engines_does(taper):
    # The first spike comes while the guards learn. They learn the third as the new level, so that
    # the fourth is no jump.
    spikes = {3: 16, 20: 1024, 22: 512, 26: 1024, 32: 2**20, 45: 2**20}
    recipe = {"all": {"format": "hif8"}, "training": {"protection": "4", "jump": "6"}}
    run, history = replayed(taper, recipe, 50, spikes)
    starts = marks(run, "protection")
    assert list(starts) == [20, 32, 45]
    expected = [0] * 50
    for step, text in starts.items():
        expected[step : step + 4] = [int(re.search(r"(\d+) layers? in", text)[1])] * 4
    assert [len(protected) for _, _, protected in history] == expected


def test_a_protected_layer_runs_in_bf16_and_then_forgets_its_scales():
    torch.manual_seed(0)
    layer, x = nn.Linear(16, 8, bias=False), torch.randn(4, 16)
    recipe = {"all": {"timing": "delayed:100"}, "training": {"protection": 2}}
    applied = apply(layer, recipe, quiet=True)
    optimizer = torch.optim.SGD(layer.parameters(), 0)
    # Only the norm jumps: the output's gradient is always the same.
    for size in [1] * 8 + [100]:
        assert applied.protected == []
        optimizer.zero_grad()
        for _ in range(size):
            layer(x * 3).sum().backward()
        nn.utils.clip_grad_norm_(layer.parameters(), 1)
        optimizer.step()
    for preset in ("bf16", "bf16", "hif8"):
        output = layer(x)
        assert torch.equal(output, quantize(x, preset) @ quantize(layer.weight, preset).T)
        output.sum().backward()
        optimizer.step()


def test_the_scale_saves_small_gradients_and_is_taken_out_again():
    torch.manual_seed(0)
    layer, gradient = nn.Linear(8, 8, bias=False), torch.randn(8, 8) * 1e-9
    apply(layer, "fp16", quiet=True)
    layer(torch.eye(8)).backward(gradient)
    assert not gradient.half().any()
    assert torch.equal(layer.weight.grad.T, (gradient * 65536).half().float() / 65536)


def step_plainly(optimizers, backward, applied):
    backward()
    for optimizer in optimizers:
        optimizer.step()


def step_with_closure(optimizers, backward, applied):
    optimizers[0].step(closure=backward)
    optimizers[1].step()


def step_after_asking(optimizers, backward, applied):
    backward()
    if applied.end_step():
        step_plainly(optimizers, lambda: None, applied)


@pytest.mark.parametrize("step", [step_plainly, step_with_closure, step_after_asking])
@pytest.mark.parametrize("bad", [100, torch.nan])
def test_a_step_that_overflows_changes_nothing_in_any_optimizer(step, bad):
    torch.manual_seed(0)
    layer, bystander = nn.Linear(4, 4), nn.Parameter(torch.zeros(()))
    # INT8 has no NaN, so that the gradients hide both faults.
    recipe = {"all": {"format": "int8", "scale": 1}, "training": {"loss-scale": "dynamic"}}
    applied = apply(layer, recipe, quiet=True)
    layer.bias.register_hook(torch.ones_like)
    optimizers = [torch.optim.AdamW([own]) for own in layer.parameters()]
    for size, moves in ((bad, False), (1e-3, True)):
        before = copy.deepcopy(list(layer.parameters()))
        layer.zero_grad()
        gradient = torch.full((2, 4), size)
        step(optimizers, lambda g=gradient: layer(torch.ones(2, 4)).backward(g), applied)
        for optimizer, old, new in zip(optimizers, before, layer.parameters(), strict=True):
            assert (not torch.equal(old, new), bool(optimizer.state)) == (moves, moves)
            assert new.grad.isfinite().all()
        assert (applied.loss_scale, applied.skipped_steps) == (2**15, 1)
        bystander.grad = torch.ones(())
        torch.optim.SGD([bystander], 1).step()
    assert bystander == -2


def test_gradients_whose_scale_follows_their_amax_never_overflow():
    layer = nn.Linear(4, 4)
    recipe = {"all": {"format": "e4m3", "target": 1000}, "training": {"loss-scale": "dynamic"}}
    applied = apply(layer, recipe, quiet=True)
    layer(torch.ones(2, 4)).sum().backward()
    assert applied.end_step()
    layer(torch.ones(2, 4)).sum().backward()
    layer.bias.grad[0] = torch.inf
    assert not applied.end_step()


def test_rounded_weight_gradients_overflow_too():
    layer = nn.Linear(4, 4)
    roles = {"weight-gradient": {"format": "e4m3", "scaling": "none"}}
    applied = apply(layer, {"roles": roles, "training": {"loss-scale": "static:256"}}, quiet=True)
    for tokens, fits in ((1, True), (2, False)):
        layer(torch.ones(tokens, 4)).sum().backward()
        assert applied.end_step() == fits


def test_a_copy_skips_by_itself_and_a_removed_recipe_does_not():
    layer = nn.Linear(4, 4)
    applied = apply(layer, "fp16", quiet=True)
    twin, before = copy.deepcopy(layer), layer.weight.clone()
    for own in (twin, layer):
        own(torch.ones(2, 4)).sum().backward()
    applied.remove()
    for own in (twin, layer):
        torch.optim.SGD(own.parameters(), 1).step()
    assert torch.equal(twin.weight, before)
    assert not torch.equal(layer.weight, before)


def test_an_optimizer_skips_once_for_each_overflow():
    layer = nn.Linear(4, 4)
    apply(layer, "fp16", quiet=True)
    layer(torch.ones(2, 4)).sum().backward()
    optimizer = torch.optim.Adam(layer.parameters())
    optimizer.step()
    assert not optimizer.state
    # PyTorch's distributed checkpoints make an optimizer's state with such a step.
    optimizer.zero_grad(set_to_none=False)
    optimizer.step()
    assert optimizer.state


def test_a_loop_in_which_loss_scaling_cannot_act_is_warned():
    layer, x = nn.Linear(4, 4), torch.ones(2, 4)
    apply(layer, "fp16", quiet=True)
    layer(x).sum().backward()
    layer.weight.data -= layer.weight.grad
    with pytest.warns(UserWarning, match="end_step"):
        layer(x)
    optimizer = torch.optim.SGD(layer.parameters(), 1)
    optimizer.step()
    layer.eval()(x).sum().backward()
    with pytest.warns(UserWarning, match="only in training mode"):
        optimizer.step()


def test_a_resumed_run_equals_an_unbroken_one():
    recipe = {
        "all": {"format": "e4m3", "timing": "delayed:3", "margin": 2, "rounding": "stochastic"},
        "training": {"loss-scale": "dynamic:4", "protection": 3},
    }

    def train(steps, saved=None):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8))
        batches = torch.randn(20, 4, 8)
        parts = [model, torch.optim.Adam(model.parameters()), apply(model, recipe, quiet=True)]
        for part, state in zip(parts, saved or (), strict=False):
            part.load_state_dict(state)
        for step in steps:
            model.zero_grad()
            (model(batches[step]).square().mean() * (1000 if step == 10 else 1)).backward()
            parts[1].step()
        file = io.BytesIO()
        torch.save([part.state_dict() for part in parts], file)
        return torch.load(io.BytesIO(file.getvalue()), weights_only=True), parts[2]

    whole, applied = train(range(20))
    assert applied.skipped_steps > 0
    for stop, is_protected in ((6, False), (12, True)):
        saved, stopped = train(range(stop))
        assert bool(stopped.protected) == is_protected
        resumed, again = train(range(stop, 20), saved)
        torch.testing.assert_close(resumed[0], whole[0], rtol=0, atol=0)
        assert resumed[2]["supervisor"] == whole[2]["supervisor"]
    with pytest.raises(ValueError, match="not from this model under this recipe"):
        apply(nn.Linear(8, 8), recipe, quiet=True).load_state_dict(saved[2])
