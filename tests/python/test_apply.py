import copy
import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from taper import Recipe, Recorder, apply, quantize
from taper.recipe import resolve
from taper.sites import Site


def cast(taper, tensors, recipe):
    """What the engine makes of them."""
    save_file(
        {name: tensor.detach().contiguous().clone() for name, tensor in tensors.items()},
        "in.safetensors",
    )
    if isinstance(recipe, dict):
        Path("recipe.json").write_text(json.dumps({"taper_recipe": 3, **recipe}))
        recipe = "recipe.json"
    taper("cast", "in.safetensors", "out.safetensors", "--values", "--recipe", recipe)
    return {name: tensor.clone() for name, tensor in load_file("out.safetensors").items()}


def same_bits(one, other):
    bits = [torch.where(x.isnan(), torch.nan, x).view(torch.int32) for x in (one, other)]
    return torch.equal(*bits)


@pytest.fixture(scope="module")
def hard():
    torch.manual_seed(0)
    wide = torch.randn(3, 37, 172) * torch.exp2(
        torch.randn(3, 37, 1) * 8 + torch.randn(3, 37, 172) * 3
    )
    wide[0, 0], wide[0, 1, :6] = (
        0,
        torch.tensor([torch.nan, torch.inf, -torch.inf, -0.0, 1e-42, 465]),
    )
    every = torch.arange(-(2**15), 2**15).short()
    return {
        "wide": wide,
        "normal": torch.randn(130, 140),
        "bf16": every.view(torch.bfloat16).view(256, 256),
        "fp16": every.view(torch.float16).view(256, 256),
        "tiny": torch.full((2, 3), 1e-42),
        "zeros": torch.zeros(2, 3),
    }


FORMATS = (
    "hif8 e4m3 e5m2 e4m3fnuz e5m2fnuz e4m3-ieee tf32 bf16 fp16 int8 int4 e2m1 e3m4 e4m3b11fnuz"
)
BLOCK_FORMATS = "mxfp8 mxfp8-e5m2 mxfp6 mxfp6-e3m2 mxfp4 nvfp4 hif4"
SETTINGS = [
    *({"format": name} for name in f"{FORMATS} {BLOCK_FORMATS}".split()),
    *({"format": name, "scaling": "none", "overflow": "ieee"} for name in FORMATS.split()),
    *({"format": name, "axis": 1} for name in ("mxfp4", "nvfp4", "hif4")),
    *(
        {"scaling": own, "axis": axis}
        for own in ("channel", "block:32", "tile:16x128")
        for axis in (-1, 0, "1..2")
    ),
    *(
        {"rounding": own, **more}
        for own in ("even", "zero", "stochastic", "hybrid", "hybrid-amct")
        for more in ({}, {"scale": 4, "seed": 7}, {"scaling": "none"})
    ),
    *({"clip": "percentile:99.3", "scaling": own} for own in ("tensor", "channel", "block:32")),
    {"format": "mxfp8", "mx-rule": "ceil"},
    {"pow2": True, "target": 100, "nan-to-zero": True},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda own: ",".join(map(str, own.values())))
def test_quantize_gives_the_engines_bits(taper, hard, settings):
    expected = cast(taper, hard, {"all": settings})
    wrong = [
        name
        for name, x in hard.items()
        if not same_bits(quantize(x, {"all": settings}), expected[name])
    ]
    assert wrong == []


def test_presets_are_the_engines(taper):
    np.save("x.npy", np.ones(3))
    listed = taper("analyze", "x.npy", "--recipe", "?", status=2).stderr
    names = listed.rpartition("presets")[2].strip(" :().\n").split(", ")
    assert len(names) > 10
    for name in names:
        taper("analyze", "x.npy", "--recipe", name, "--save-recipe", "saved.json")
        assert Recipe(name).training_rules == Recipe("saved.json").training_rules
        for role in ("weight", "activation", "output-gradient"):
            mine, saved = (
                resolve(Recipe(own).settings_for("x", role), role) for own in (name, "saved.json")
            )
            assert mine == saved


def test_recipes_of_every_version_and_their_overrides_mean_the_same(taper, hard, fixtures):
    layered = {
        "all": {"format": "e4m3", "target": 100},
        "roles": {"activation": {"format": "hif8"}},
        "overrides": [
            {"tensors": "a*", "scale": 3},
            {"tensors": "a\\[0]", "scaling": "channel"},
            {"tensors": "b", "role": "output-gradient", "format": "hif8"},
            {"tensors": "c", "keep": True},
        ],
    }
    tensors = {name: hard["normal"].clone() for name in ("a", "a[0]", "b", "c", "d")}
    files = sorted(fixtures.glob("v*/*recipe*.json"))
    assert len(files) >= 3
    for recipe in (layered, *files):
        for name, expected in cast(taper, tensors, recipe).items():
            assert same_bits(quantize(tensors[name], recipe, name=name), expected)


@pytest.mark.parametrize("recipe", ["hif8", "fp8", "mxfp8", {"all": {"scaling": "channel"}}])
def test_all_three_products_take_operands_that_the_engine_rounded(taper, recipe):
    torch.manual_seed(0)
    layer, x, gradient = (
        nn.Linear(70, 50),
        torch.randn(40, 70, requires_grad=True),
        torch.randn(40, 50) / 1e4,
    )
    operands = {"weight": layer.weight, "input": x, "grad_output": gradient}
    along = cast(taper, operands, recipe)
    down = cast(taper, {name: own.T for name, own in operands.items()}, recipe)
    apply(layer, recipe)
    output = layer(x)
    output.backward(gradient)
    close = {"rtol": 1e-5, "atol": 1e-9}
    assert torch.equal(output, along["input"] @ along["weight"].T + layer.bias)
    torch.testing.assert_close(x.grad, along["grad_output"] @ down["weight"].T, **close)
    torch.testing.assert_close(layer.weight.grad, down["grad_output"] @ down["input"].T, **close)
    torch.testing.assert_close(layer.bias.grad, gradient.sum(0), **close)


PLANNED = [
    "hif8",
    "mxfp8",
    "hif8-cast",
    "hif8-delayed",
    {"all": {"scaling": "tile:16x32"}},
    {"all": {"scaling": "block:256", "pow2": True}},
    {"all": {"format": "nvfp4"}},
    {"all": {"format": "int8", "scaling": "channel", "clip": "percentile:99"}},
    {"all": {"format": "e4m3", "scale": 3}, "training": {"mode": "pure"}},
    {
        "roles": {"activation": {"format": "e5m2", "rounding": "zero"}},
        "overrides": [
            {"tensors": "lm_head.weight", "format": "int8"},
            {"tensors": "*.0.mlp.*", "keep": True},
            {"tensors": "*.q_proj.input", "role": "weight", "target": 8},
        ],
    },
]


@pytest.mark.parametrize("recipe", PLANNED, ids=str)
def test_each_site_has_the_engines_plan(taper, models, recipe):
    if isinstance(recipe, dict):
        Path("recipe.json").write_text(json.dumps({"taper_recipe": 3, **recipe}))
        recipe = "recipe.json"
    taper("eval", "llama", "--data", "ids.npy", "--recipe", recipe, "--table", "plans.csv")
    plans = list(csv.DictReader(Path("plans.csv").read_text().splitlines()))
    assert {"lm_head", "model.layers.1.mlp.down_proj"} <= {plan["layer"] for plan in plans}
    tiles = {"none": (0, 0), "tensor": (0, 0), "channel": (1, 0)}
    for plan in plans:
        layer, role = plan["layer"], {"weight": "weight", "input": "activation"}[plan["tensor"]]
        kind = {"is_head": layer == "lm_head", "is_hidden": layer.endswith("down_proj")}
        rule = Site(Recipe(recipe), layer, role, **kind).inference_rule
        sizes = (1, *map(int, re.findall(r"\d+", plan["scaling"])))[-2:]
        assert (rule.format.name, rule.rounding) == (plan["format"], plan["rounding"]), plan
        assert rule.tile == tiles.get(plan["scaling"], sizes), plan
        assert (rule.scaling == "none") == (plan["scaling"] == "none"), plan
        assert rule.pow2 == ("pow2" in plan["rule"]), plan
        assert rule.mx_ceil == (plan["rule"] == "ceil"), plan
        assert (rule.percentile is not None) == ("percentile" in plan["rule"]), plan
        assert not plan["target"] or rule.target == float(plan["target"]), plan
        assert rule.scale is None or rule.scale == float(plan["scale"]), plan


def test_a_convolution_takes_rounded_operands_both_ways():
    torch.manual_seed(0)
    layer, x = nn.Conv2d(4, 6, 3, padding=1, groups=2), torch.randn(2, 4, 5, 5, requires_grad=True)
    plain, rounded = copy.deepcopy(layer), quantize(x).requires_grad_()
    plain.weight.data = quantize(layer.weight)
    apply(layer, "hif8")
    gradient = torch.randn(2, 6, 5, 5)
    layer(x).backward(gradient)
    plain(rounded).backward(quantize(gradient, role="output-gradient"))
    torch.testing.assert_close(
        (layer(x), x.grad, layer.weight.grad), (plain(rounded), rounded.grad, plain.weight.grad)
    )


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.Conv1d(4, 6, 3, stride=2, padding=2, dilation=2), (2, 4, 11)),
        (nn.Conv2d(4, 6, (3, 2), padding=1, groups=2, padding_mode="reflect"), (2, 4, 5, 6)),
        (nn.Conv2d(4, 4, 3, padding="same", groups=4, bias=False), (4, 5, 6)),
        (nn.Conv3d(2, 3, 2), (2, 2, 3, 4, 5)),
    ],
)
def test_a_convolution_in_windows_is_the_same_convolution(layer, shape):
    torch.manual_seed(0)
    layer.reset_parameters()
    x = torch.randn(shape, requires_grad=True)

    def results():
        output = layer(x)
        return output, torch.autograd.grad(output.square().sum(), [x, *layer.parameters()])

    expected = results()
    fine = apply(layer, {"all": {"format": "fp16", "scaling": "channel"}})
    torch.testing.assert_close(results(), expected, rtol=0.01, atol=0.05)
    fine.remove()


def test_a_convolution_has_a_scale_for_each_window_and_filter(taper):
    torch.manual_seed(0)
    layer, x = nn.Conv2d(4, 6, 3, bias=False), torch.randn(1, 4, 5, 5)
    recipe = {"all": {"format": "int8", "scaling": "channel"}}
    windows = nn.functional.unfold(x, 3)[0].T
    rounded = cast(taper, {"weight": layer.weight, "input": windows}, recipe)
    apply(layer, recipe)
    expected = rounded["weight"].flatten(1) @ rounded["input"].T
    torch.testing.assert_close(layer(x)[0].flatten(1), expected)


class Tied(nn.Module):
    """As in transformers, whose models say which layer is their head."""

    def __init__(self):
        super().__init__()
        self.words, self.body = nn.Linear(8, 30), nn.Linear(8, 8)

    def get_output_embeddings(self):
        return self.words


@pytest.mark.parametrize(
    ("model", "heads"),
    [
        (Tied(), ["words"]),
        (nn.ModuleDict({"lm_head": nn.Linear(8, 30), "value": nn.Linear(8, 1)}), ["lm_head"]),
        (nn.Sequential(nn.Conv2d(3, 8, 3), nn.Sequential(nn.Flatten(), nn.Linear(8, 5))), ["1.1"]),
        (nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 3)), ["2"]),
        (nn.ModuleList([nn.Linear(8, 8), nn.Linear(8, 8)]), []),
        (nn.Sequential(nn.Conv2d(3, 8, 3), nn.Conv2d(8, 9, 3, bias=False), nn.BatchNorm2d(9)), []),
    ],
)
def test_the_head_is_found_from_the_model(model, heads):
    wrapped = apply(model, "hif8").wrapped
    assert [name for name, formats in wrapped.items() if formats[0] == "bf16"] == heads


def test_best_scales_found_on_a_recording_are_repeated(taper):
    torch.manual_seed(0)
    model, x = nn.Sequential(nn.Linear(64, 32, bias=False)), torch.randn(16, 64)
    recorder = Recorder(model, "run")
    for scale in (0.5, 1):
        with recorder.step():
            model(x * scale)
    results = taper.json("analyze", "run", "--best-scale", "--save-recipe", "r.json")["results"]
    scales = {own["tensor"].partition("/")[2]: own["scale"] for own in results}
    rounded_x, rounded_weight = (
        quantize(own, {"all": {"scale": scales[name]}})
        for name, own in (("0.input", x), ("0.weight", model[0].weight))
    )
    assert not torch.equal(rounded_x, quantize(x))
    apply(model, "r.json")
    assert torch.equal(model(x), rounded_x @ rounded_weight.T)


@pytest.mark.parametrize("timing", ["delayed:3", "momentum:0.9", "periodic:4"])
def test_scales_follow_their_history_as_in_the_engine(taper, timing):
    torch.manual_seed(0)
    layer = nn.Linear(8, 8, bias=False)
    layer.weight.data = torch.eye(8)
    settings = {"timing": timing, "margin": 1}
    apply(layer, {"all": settings, "roles": {"weight": {"keep": True}}})
    recorder = Recorder(layer, "run")
    steps = [torch.randn(5, 8) * torch.exp2(torch.randn(1) * 3) for _ in range(10)]
    outputs = []
    for x in steps:
        with recorder.step():
            outputs.append(layer(x))
    result = taper.json(
        "timeline", "run", "--tensors", "input", "--recipe", f"hif8,timing={timing},margin=1"
    )
    for x, output, scale in zip(steps, outputs, result["results"][0]["scales"], strict=True):
        assert torch.equal(output, quantize(x, {"all": {"scale": scale}}))


class Conv1D(nn.Module):
    """As in transformers."""

    def __init__(self, weight):
        super().__init__()
        self.nf, self.weight, self.bias = weight.shape[1], nn.Parameter(weight), None


def test_smoothing_moves_its_factors_from_the_input_into_the_weights(tmp_path):
    torch.manual_seed(0)
    model, x = nn.ModuleDict({"fc": Conv1D(torch.randn(3, 5))}), torch.randn(4, 3)
    factors = torch.tensor([0.3, 2, 7])
    apply(model, {"overrides": [{"tensors": "fc.*", "smoothing": factors.tolist()}]})
    expected = quantize(x * (1 / factors)) @ quantize(model.fc.weight * factors[:, None])
    torch.testing.assert_close(model.fc(x), expected)
    with Recorder(model, tmp_path).step():
        model.fc(x)
    assert set(load_file(tmp_path / "step-0.safetensors")) == {"fc.weight", "fc.input", "fc.output"}


def test_it_lists_its_layers_and_can_be_taken_off_again(capsys):
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model = nn.ModuleDict({"block": layer, "rnn": nn.GRU(2, 2), "lm_head": nn.Linear(8, 8)}).eval()
    x, keys = torch.randn(1, 4, 8), list(model.state_dict())
    with torch.no_grad():
        before = layer(x)
        applied = apply(model, {"overrides": [{"tensors": "typo.*", "keep": True}]})
        assert (layer(x) - before).abs().max() > 1e-3
        assert torch.equal(copy.deepcopy(layer)(x), layer(x))
        assert list(model.state_dict()) == keys
        with pytest.raises(ValueError, match="has a recipe already"):
            apply(model, "fp8")
        applied.remove()
        assert torch.equal(layer(x), before)
    hif8, bf16 = ("hif8",) * 3, ("bf16",) * 3
    assert applied.wrapped == {"block.linear1": hif8, "block.linear2": hif8, "lm_head": bf16}
    assert list(applied.skipped) == ["block.self_attn", "block.self_attn.out_proj", "rnn"]
    assert "'typo.*' matches no tensor" in capsys.readouterr().err


def test_it_follows_the_device_and_autocast():
    for recipe in ("hif8-delayed", "mxfp8", {"all": {"format": "hif4", "rounding": "stochastic"}}):
        layer = nn.Linear(64, 8, device="meta")
        apply(layer, recipe)
        layer(torch.ones(3, 64, device="meta")).sum().backward()
        assert layer.weight.grad.is_meta
    layer = nn.Linear(4, 4)
    apply(layer, "hif8")
    with torch.autocast("cpu"):
        assert layer(torch.ones(1, 4)).dtype == torch.bfloat16


@pytest.mark.parametrize(
    ("model", "recipe", "cause"),
    [
        (nn.ReLU(), "hif8", "no layer"),
        (nn.Linear(2, 2), "nowhere.json", "nowhere.json: is no file"),
        (nn.Linear(2, 2), {"all": {"format": "hif9"}}, "unknown format"),
        (nn.Linear(2, 2), {"all": {"scaling": "block:0"}}, "scaling cannot be"),
        (nn.Linear(2, 2), {"all": {"clip": "mse"}}, "only the engine"),
        (nn.Linear(2, 2), {"taper_recipe": 99}, "later version"),
    ],
)
def test_what_cannot_be_simulated_is_refused(model, recipe, cause):
    with pytest.raises(ValueError, match=cause):
        apply(model, recipe)
    assert "forward" not in vars(model)


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ("hif8", "hif8"),
        ("fp8", "e4m3"),
        ("mxfp8", "mxfp8"),
        ({"all": {"format": "int8", "scaling": "channel"}}, "int8"),
    ],
)
@pytest.mark.parametrize("window", [None, (3, 2, 1), (4, 4, 0)])
def test_compare_names_the_recipe_that_one_side_ran_under(taper, recipe, cause, window):
    torch.manual_seed(0)
    layer = nn.Conv2d(5, 12, *window) if window else nn.Linear(72, 50)
    x = torch.randn(2, 5, 12, 72)
    model = nn.Sequential(layer, nn.GELU())
    for folder in ("plain", "rounded"):
        with Recorder(model, folder).step():
            model(x)
        if folder == "plain":
            apply(model, recipe)
    for sides in (["plain", "rounded"], ["rounded", "plain"]):
        result = taper.json("compare", *sides, status=1)
        assert (result["cause"], result["first_divergence"]) == (cause, "0.output")


@pytest.mark.parametrize(("recipe", "cause"), [("hif8", "hif8"), ("fp8", "e4m3"), (None, "factor")])
def test_compare_does_not_blame_bf16_for_what_a_bf16_run_does_wrong(taper, recipe, cause):
    torch.manual_seed(0)
    model = nn.Sequential(*(nn.Linear(64, 64, bias=False) for _ in range(12)))
    x = torch.randn(16, 64)
    with Recorder(model, "plain").step():
        model(x)
    model.bfloat16()
    if recipe:
        apply(model, recipe)
    else:
        model[3].register_forward_hook(lambda *call: call[2] * 1.15)
    with Recorder(model, "narrow").step():
        model(x.bfloat16())
    assert taper.json("compare", "plain", "narrow", status=1)["cause"] == cause
