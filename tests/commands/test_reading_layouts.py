"""Quantized checkpoints that their own tools wrote, against the values that those tools give."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from reading import names
from safetensors import safe_open

LAYOUTS = Path(__file__).parents[1] / "fixtures" / "layouts"


@pytest.mark.parametrize("case", sorted(path.stem for path in LAYOUTS.glob("*.npz")))
def test_a_checkpoint_opens_as_what_its_own_tool_makes_of_it(taper, case):
    wanted = np.load(LAYOUTS / f"{case}.npz")
    values = taper.read(LAYOUTS / case)
    assert values.keys() == wanted.keys()
    for name, own in wanted.items():
        np.testing.assert_allclose(
            values[name], own, rtol=0, atol=4e-7 * np.abs(own).max(), strict=True
        )


@pytest.mark.parametrize(
    ("case", "dtype", "scheme", "bits"),
    [
        ("gptq_4", "int4", "GPTQ", 4 + (16 + 4) / 32 + 32 / 32),
        ("awq", "int4", "AWQ", 4 + (16 + 4) / 32),
        ("compressed_nvfp4", "nvfp4", "compressed-tensors", 4.5 + 32 / (32 * 96)),
        ("modelopt_mxfp4", "mxfp4", "ModelOpt", 4.25),
        ("deepseek_fp8", "e4m3", "DeepSeek", 8 + 32 / (16 * 32)),
        ("msmodelslim_mxfp8", "mxfp8", "msModelSlim W8A8_MXFP8", 8.25),
        ("torchao_mxfp4_pickled", "mxfp4", "torchao", 4.25),
        ("onnx_qdq_int4", "uint4", "ONNX", 4 + (32 + 4) / 32),
    ],
)
def test_the_list_has_the_scheme_and_every_stored_bit(taper, case, dtype, scheme, bits):
    (tensor,) = taper.json("list", LAYOUTS / case)["tensors"]
    assert (tensor["dtype"], tensor["scheme"], tensor["kind"]) == (dtype, scheme, "linear")
    assert tensor["bits"] == pytest.approx(bits)
    assert re.search(f"{dtype} +{scheme} +{bits:.2f}", taper("list", LAYOUTS / case).stdout)


@pytest.mark.parametrize("case", ["gptq_4", "compressed_int4", "bitsandbytes_nf4", "mlx_int6"])
def test_stored_shows_what_lies_in_the_file(taper, case):
    values = taper.read(LAYOUTS / case, "--stored")
    with safe_open(LAYOUTS / case / "model.safetensors", "np") as file:
        assert values.keys() == set(file.keys())
        for name, own in values.items():
            np.testing.assert_array_equal(own, file.get_tensor(name))


def test_a_study_and_its_report_keep_the_scheme_and_the_way_of_reading(taper):
    for flags in ([], ["--stored"]):
        taper("analyze", LAYOUTS / "awq", *flags, "--save-study", "s.taper")
        assert taper.json("list", "s.taper") == taper.json("list", LAYOUTS / "awq", *flags)
    assert "fc.qweight" in names(taper.json("list", "s.taper"))
    taper("report", "s.taper", "-o", "r.html")
    assert "--stored" in Path("r.html").read_text()


def value_at(result, key):
    for name, index in re.findall(r"(\w+)(?:\[(.*?)\])?", key):
        result = result[name]
        if "=" in index:
            field, wanted = index.split("=")
            result = next(own for own in result if own[field] == wanted)
        elif index:
            result = result[int(index)]
    return result


def test_the_reference_cases_have_their_values(taper, samples, monkeypatch):
    monkeypatch.chdir(samples.parent / "cases")
    for checks in json.loads(Path("expected.json").read_text()).values():
        for check in checks:
            status = 1 if check["value"] is False else 0
            result = json.loads(taper(*shlex.split(check["command"])[1:], status=status).stdout)
            wanted = pytest.approx(check["value"], rel=check["rtol"])
            assert value_at(result, check["key"]) == wanted, check["command"]
