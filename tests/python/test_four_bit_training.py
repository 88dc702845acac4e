"""The training rules for 4-bit formats, against their definitions and the engine's rounding."""

import copy
import json
import warnings
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from test_apply import cast
from torch import nn

from taper import Recipe, apply, quantize

CLOSE = {"rtol": 1e-5, "atol": 1e-5}


def mix_bits(bits):
    bits = (bits ^ bits >> 16) * 0x7FEB352D % 2**32
    bits = (bits ^ bits >> 15) * 0x846CA68B % 2**32
    return bits ^ bits >> 16


def hadamard(tokens):
    """The matrix that transforms so many tokens."""
    signs = [[(i & j).bit_count() + mix_bits(j) for j in range(16)] for i in range(16)]
    group = (1 - torch.tensor(signs) % 2 * 2) / 4
    return torch.block_diag(*[group] * (tokens // 16), torch.eye(tokens % 16))


def products(recipe, training=True):
    """A layer's weights, input and output gradient, and its three products."""
    torch.manual_seed(0)
    layer = nn.Linear(70, 50, bias=False).train(training)
    # Sums of these are exact in any order, so the transform cannot move a value across a tie.
    x, gradient = ((torch.randn(75, width) * 64).round() / 64 for width in (70, 50))
    apply(layer, recipe, quiet=True)
    output = layer(x.requires_grad_())
    output.backward(gradient)
    return (layer.weight.detach(), x.detach(), gradient), (output, x.grad, layer.weight.grad)


def rounded(name, matrix, axis=1):
    return quantize(matrix, {"all": {"format": name, "axis": axis}})


@pytest.mark.parametrize(("name", "side"), [("nvfp4", 16), ("mxfp4", 32)])
def test_square_weights_have_a_scale_per_tile_and_serve_both_products(taper, name, side):
    recipe = {"all": {"format": name}, "training": {"weight-blocks": "square"}}
    (weight, x, gradient), (output, of_input, _) = products(recipe)
    # The engine gives a block its tile's scale if the block holds that tile's amax.
    padded = nn.functional.pad(weight, (0, -70 % side, 0, -50 % side))
    amax = nn.functional.max_pool2d(padded.abs()[None], side)[0].repeat_interleave(side, 0)
    halves = padded.unflatten(1, (-1, 2, side // 2))
    blocks = torch.cat([halves, amax[..., None, None].expand_as(halves)], -1).flatten(1)
    tiled = cast(taper, {"w": blocks}, {"all": {"format": name}})["w"]
    tiled = tiled.unflatten(1, (-1, side))[..., : side // 2].flatten(1)[:50, :70]
    assert not torch.equal(tiled, rounded(name, weight))
    assert torch.equal(output, rounded(name, x) @ tiled.T)
    torch.testing.assert_close(of_input, rounded(name, gradient) @ tiled, **CLOSE)


@pytest.mark.parametrize(
    ("name", "blocks", "axis"),
    [
        *((name, "forward", 1) for name in ("nvfp4", "mxfp4", "hif4")),
        *((name, "two-way", 0) for name in ("nvfp4", "hif4")),
        ("hif4", "square", 0),
        ("mxfp6", "square", 0),
        ("mxfp6", "forward", 0),
    ],
)
def test_the_backward_product_takes_the_weights_that_the_rule_names(name, blocks, axis):
    recipe = {"all": {"format": name}, "training": {"weight-blocks": blocks}}
    (weight, x, gradient), (output, of_input, _) = products(recipe)
    assert torch.equal(output, rounded(name, x) @ rounded(name, weight).T)
    expected = rounded(name, gradient) @ rounded(name, weight, axis)
    torch.testing.assert_close(of_input, expected, **CLOSE)


@pytest.mark.parametrize(
    "names",
    [("nvfp4", "nvfp4"), ("hif4", "mxfp4"), ("mxfp4", "mxfp8"), ("hif8", "hif4"), ("int4", "int4")],
)
def test_the_weight_gradient_takes_transformed_operands(names):
    roles = {"activation": {"format": names[0]}, "output-gradient": {"format": names[1]}}
    (_, x, gradient), results = products({"roles": roles, "training": {"gradient-hadamard": "on"}})

    def operand(name, matrix):
        turn = hadamard(75) if name in ("nvfp4", "mxfp4", "hif4") else torch.eye(75)
        return turn.T.double() @ rounded(name, turn @ matrix, 0).double()

    expected = operand(names[1], gradient).T @ operand(names[0], x)
    torch.testing.assert_close(results[2], expected.float(), **CLOSE)
    torch.testing.assert_close(results[:2], products({"roles": roles})[1][:2], rtol=0, atol=0)


@pytest.mark.parametrize("name", ["nvfp4", "mxfp4", "hif4"])
def test_weight_gradients_are_those_of_the_engines_trainer(taper, name):
    recipe = {"all": {"format": name}, "training": {"gradient-hadamard": "on", "wide-last": "0.5"}}
    Path("r.json").write_text(json.dumps({"taper_recipe": 4, **recipe}))
    sizes = ("--layers", 2, "--width", 64, "--context", 25, "--batch", 3, "--steps", 1)
    taper("train", *sizes, "--recipe", "r.json", "--dump", "dump.safetensors")
    dump, model = load_file("dump.safetensors"), nn.Module()
    for layer in ("blocks.0.ffn.up", "blocks.1.ffn.up"):
        model._modules[layer] = nn.Linear(64, 256, bias=False)
    apply(model, "r.json", heads=(), quiet=True)
    for layer, module in model.named_children():
        module(dump[f"{layer}.input"]).backward(dump[f"{layer}.grad_output"])
        expected = dump[f"{layer}.weight.grad"]
        assert (module.weight.grad - expected).norm() < 1e-5 * expected.norm()


def test_each_group_of_a_convolution_transforms_its_own_tokens():
    torch.manual_seed(0)
    recipe = {"all": {"format": "mxfp4"}, "training": {"gradient-hadamard": "on"}}
    whole, half = nn.Conv1d(4, 6, 1, groups=2), nn.Conv1d(2, 3, 1)
    x, gradient = torch.randn(1, 4, 40), torch.randn(1, 6, 40)
    apply(nn.ModuleList([whole, half]), recipe, quiet=True)
    whole(x).backward(gradient)
    half(x[:, 2:]).backward(gradient[:, 3:])
    torch.testing.assert_close(whole.weight.grad[3:], half.weight.grad)


@pytest.mark.parametrize("name", ["nvfp4", "mxfp4", "hif4"])
def test_the_rules_do_not_act_in_evaluation(name):
    plain = {"all": {"format": name}, "roles": Recipe(name).roles}
    expected = products(plain, training=False)[1]
    torch.testing.assert_close(products(name, training=False)[1], expected, rtol=0, atol=0)
    assert not torch.equal(products(name)[1][2], expected[2])


@pytest.mark.parametrize(
    ("blocks", "share", "count"),
    [(12, 0.15, 2), (10, 0.15, 2), (4, 0.15, 1), (3, 0.15, 0), (3, 1, 2), (1, 1, 0), (4, 0, 0)],
)
def test_the_last_blocks_train_in_bf16(blocks, share, count):
    def pair():
        return nn.Sequential(nn.Linear(8, 8, bias=False), nn.Linear(8, 8, bias=False))

    layers = {"h2": nn.ModuleList(pair() for _ in range(blocks)), "out3": pair()[0], "9": pair()[0]}
    model, x = nn.ModuleDict(layers), torch.randn(2, 8)
    overrides = [{"tensors": "h2.*.1.*", "format": "int8"}]
    apply(model, {"overrides": overrides, "training": {"wide-last": share}}, heads="9", quiet=True)

    def in_bf16():
        return [
            name
            for name, own in model.named_modules()
            if isinstance(own, nn.Linear)
            and torch.equal(own(x), x.bfloat16().float() @ own.weight.bfloat16().float().T)
        ]

    wide = [f"h2.{block}.{inner}" for block in range(blocks - count, blocks) for inner in (0, 1)]
    assert in_bf16() == [*wide, "9"]
    model.eval()
    assert in_bf16() == ["9"]


def test_narrow_stores_are_warned_of_once_and_only_in_training():
    model, x = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4)), torch.ones(1, 4)
    apply(model, "hif8-lean", quiet=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for training, count in ((False, 0), (True, 1), (True, 1)):
            model.train(training)(x).sum().backward()
            assert len(caught) == count
    assert "store-weights, store-gradients, store-momentum, store-variance" in str(
        caught[0].message
    )


def test_clipped_operands_are_rounded_once_and_gradients_are_not_clipped():
    plain = {"format": "int4", "scaling": "channel"}
    clipped = {"all": {**plain, "clip": "percentile:90"}}
    (weight, x, gradient), results = products(clipped)
    weight, x = quantize(weight, clipped), quantize(x, clipped)
    along, down = (quantize(gradient, {"all": {**plain, "axis": axis}}) for axis in (1, 0))
    torch.testing.assert_close(results, (x @ weight.T, along @ weight, down.T @ x), **CLOSE)


def test_gradients_pass_straight_through_steps_and_clipping():
    torch.manual_seed(0)
    layer, x = nn.Linear(8, 5), torch.randn(6, 8, requires_grad=True)
    plain, gradient = copy.deepcopy(layer), torch.randn(6, 5)
    steps = {"smoothing": [2, 0.5] * 4, "hadamard": [4], "centring": [1.5] * 8, "outliers": [3]}
    fine = {"format": "fp16", "scaling": "channel", "clip": "percentile:99.99"}
    apply(layer, {"all": fine, "overrides": [{"tensors": "*", **steps}]}, quiet=True)
    own, expected = (
        torch.autograd.grad(each(x), [x, each.weight], gradient) for each in (layer, plain)
    )
    torch.testing.assert_close(own, expected, rtol=0.01, atol=0.03)


@pytest.mark.parametrize(
    "training",
    [
        {"loss-scale": "static:0"},
        {"loss-scale": "dynamic:0"},
        {"protection": "-1"},
        {"jump": 0.5},
        {"wide-last": 1.5},
        {"weight-blocks": "round"},
        {"loss_scale": "dynamic"},
    ],
    ids=str,
)
def test_a_rule_that_means_nothing_is_refused(training):
    with pytest.raises(ValueError, match=next(iter(training))):
        Recipe({"training": training})
