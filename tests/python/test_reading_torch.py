"""Files that PyTorch and Keras write, against what they hold."""

import json
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from torch import nn


class Unknown:
    def __reduce__(self):
        return os.mkdir, ("ran",)


class Subclass(torch.Tensor):
    pass


def assert_opens_as(taper, path, tensors):
    values = taper.read(path)
    assert values.keys() == tensors.keys()
    for name, tensor in tensors.items():
        assert values[name].shape == tensor.shape, name
        assert_array_equal(values[name], tensor.detach().double().numpy(), name)


def views():
    torch.manual_seed(0)
    x = torch.randn(6, 50, 70)
    tensors = {
        "whole": x,
        "permuted": x.permute(2, 0, 1),
        "sliced": x[1:5:2, 3:, ::3],
        "column": x[:, 7, 9],
        "expanded": x[2, :1].expand(4, 3, 70),
        "windows": x.flatten()[5:].unfold(0, 9, 2),
        "scalar": x[3, 2, 1],
        "empty": x[6:, :4, 0],
        "parameter": nn.Parameter(x[1].T),
        "subclass": x[2].as_subclass(Subclass),
    }
    floats = ["float64", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]
    for name in [*floats, "int64", "int32", "int16", "int8", "uint8", "bool"]:
        tensors[name] = (x[0].abs() * 9).to(getattr(torch, name)).T
    return tensors


@pytest.mark.parametrize("is_zip", [True, False])
@pytest.mark.parametrize("protocol", range(6))
def test_views_and_types_open_in_every_protocol(taper, is_zip, protocol):
    tensors = views()
    content = {"state": tensors, "list": [(tensors["column"], 3)], "unknown": Unknown()}
    torch.save(content, "x.ckpt", pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip)
    wanted = {f"state.{name}": tensor for name, tensor in tensors.items()}
    assert_opens_as(taper, "x.ckpt", wanted | {"list.0.0": tensors["column"]})
    assert not Path("ran").exists()


def test_random_strides_of_large_tensors(taper, rng):
    x = torch.randn(6_000_000)
    tensors = {"transposed": x.view(2000, 3000).T, "thin": x[::3001]}
    for index in range(40):
        rank = rng.integers(1, 5)
        strides = rng.choice([0, 1, 2, 7, 30, 900, 5000], rank).tolist()
        tensors[f"t{index}"] = x.as_strided(rng.integers(1, 20, rank).tolist(), strides, index)
    torch.save(tensors, "x.pt")
    assert_opens_as(taper, "x.pt", tensors)


@pytest.mark.parametrize("how", ["zip", "legacy", 2, 5])
def test_a_whole_module_has_the_names_of_its_state_dict(taper, how):
    model = nn.Sequential(nn.Linear(3, 3), nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 3)))
    model[1][1].weight = model[0].weight
    if isinstance(how, int):
        Path("m.pt").write_bytes(pickle.dumps(model, how))
    else:
        torch.save(model, "m.pt", _use_new_zipfile_serialization=how == "zip")
    assert_opens_as(taper, "m.pt", model.state_dict())


@pytest.mark.parametrize("device", ["cuda:0", "npu:3", "mps"])
def test_a_file_from_another_device_opens(taper, monkeypatch, device):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda _: device)
    torch.save(torch.arange(3.0), "x.pt")
    assert device.encode() in Path("x.pt").read_bytes()
    assert_opens_as(taper, "x.pt", {"x": torch.arange(3.0)})


def test_what_has_no_plain_values_is_named(taper):
    x = torch.eye(2)
    odd = {
        "sparse": x.to_sparse(),
        "complex": x * 1j,
        "meta": x.to("meta"),
        "neg": (x * 1j).conj().imag,
    }
    torch.save(odd | {"x": x}, "x.pt")
    assert [own["name"] for own in taper.json("list", "x.pt")["skipped"]] == list(odd)


def test_a_storage_that_is_short_missing_or_changed_is_an_error_unless_it_has_no_crc(taper):
    x = torch.full((100,), 7.0)
    torch.save({"x": x}, "x.pt")
    for data, cause in {bytes(396): "does not fit in its storage", None: "has no storage"}.items():
        with zipfile.ZipFile("x.pt") as source, zipfile.ZipFile("y.pt", "w") as copy:
            for name in source.namelist():
                if (content := data if name.endswith("data/0") else source.read(name)) is not None:
                    copy.writestr(name, content)
        taper.refuses("list", "y.pt", cause=cause)
    Path("y.pt").write_bytes(Path("x.pt").read_bytes().replace(x.numpy().tobytes(), bytes(400)))
    taper.refuses("analyze", "y.pt", cause="CRC")
    torch.serialization.set_crc32_options(False)
    torch.save({"x": x}, "x.pt")
    torch.serialization.set_crc32_options(True)
    assert_opens_as(taper, "x.pt", {"x": x})


def test_a_model_folder_of_bin_shards_opens(taper):
    os.mkdir("m")
    tensors = {"a": torch.ones(2), "b": torch.zeros(3)}
    for name, tensor in tensors.items():
        torch.save({name: tensor}, f"m/{name}.bin")
    torch.save({"a": torch.ones(9)}, "m/optimizer.pt")
    index = {"weight_map": {name: f"{name}.bin" for name in tensors}}
    Path("m/pytorch_model.bin.index.json").write_text(json.dumps(index))
    assert_opens_as(taper, "m", tensors)


@pytest.mark.parametrize("pattern", ["{name}_iter_{step:06}.pt", "iter_{step:06}/{name}.pt"])
def test_transformer_engines_dumps_have_steps_ranks_and_roles(taper, pattern):
    roles = {"fc1_weight": "weight", "fc1_activation": "activation", "fc2_activation": "activation"}
    roles |= {"fc2_gradient": "output-gradient", "fc1_wgrad": "weight-gradient"}
    x = torch.randn(4, 8)
    for run in "ab":
        for rank, step in [(0, 0), (0, 100), (1, 0)]:
            for name in roles:
                path = Path(run, f"tensor_dumps/rank_{rank}", pattern.format(name=name, step=step))
                path.parent.mkdir(parents=True, exist_ok=True)
                factor = 2 if run == "b" and "grad" in name else 1
                torch.save({"high_precision": x * factor, "quantized": [Unknown(), x.byte()]}, path)
    tensors = taper.json("list", "a")["tensors"]
    assert (len(tensors), [own["role"] for own in tensors[:5]]) == (15, list(roles.values()))
    result = taper.json("compare", "a/tensor_dumps", "b/tensor_dumps", status=1)
    assert (result["samples"], result["first_divergence"]) == (3, "fc2_gradient")


@pytest.mark.parametrize("name", ["m.keras", "m.h5", "m.weights.h5"])
def test_kerass_files_open(taper, name):
    import keras

    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(5)])
    model.save_weights(name) if "weights" in name else model.save(name)
    kernel = next(own for own in taper.json("list", name)["tensors"] if own["shape"] == [3, 5])
    assert kernel["axis"] == "0"
    assert_array_equal(taper.read(name)[kernel["name"]], np.asarray(model.weights[0]))
