import os
import subprocess
import time
from pathlib import Path

import en_dtypes
import h5py
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from planted import bf16, run

BF16 = ml_dtypes.bfloat16


def compare(taper, reference, other, *flags, status=0):
    """Of arrays, or of dictionaries of them."""
    for path, own in (("a.safetensors", reference), ("b.safetensors", other)):
        safetensors.numpy.save_file(own if isinstance(own, dict) else {"x": own}, path)
    return taper.json("compare", "a.safetensors", "b.safetensors", *flags, status=status)


def names(result):
    return [(own["name"], own["other"]["name"]) for own in result["tensors"]]


def ranks(values, dtype):
    """By searching the sorted list of all of a small type's values."""
    codes = np.arange(256 ** np.dtype(dtype).itemsize).astype(f"u{np.dtype(dtype).itemsize}")
    with np.errstate(invalid="ignore"):
        grid = np.unique(codes.view(dtype).astype(np.float64))
    return np.searchsorted(grid[np.isfinite(grid)], values.astype(dtype).astype(np.float64))


@pytest.mark.parametrize("shape", [(7,), (300, 501), (3, 150_001), (2, 96, 1)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_figure_is_numpys(taper, rng, shape, dtype):
    a = rng.normal(size=shape).astype(dtype)
    b = (a + rng.normal(size=shape) * 0.3).astype(dtype)
    got = compare(taper, a, b, "--atol", 0.1, "--rtol", 0.05, status=1)["tensors"][0]

    def order(x):
        return [
            int(np.sign(v)) * int(k)
            for v, k in zip(x.flat, abs(x).view(f"i{x.itemsize}").flat, strict=True)
        ]

    ulps = [abs(p - q) for p, q in zip(order(a), order(b), strict=True)]
    assert got["max_ulps"] == max(ulps)
    a, b = a.astype(np.float64), b.astype(np.float64)
    error = abs(b - a)
    rows = [x.reshape(-1, np.squeeze(a).shape[-1]) for x in (a, b)]
    expected = {
        "max_abs_error": error.max(),
        "mean_abs_error": error.mean(),
        "relative_error": np.linalg.norm(error) / np.linalg.norm(a),
        "max_relative_error": (error / abs(a)).max(),
        "rmse": np.sqrt((error**2).mean()),
        "sqnr_db": 10 * np.log10((a**2).sum() / (error**2).sum()),
        "cosine": (a * b).sum() / np.linalg.norm(a) / np.linalg.norm(b),
        "mean_ulps": sum(ulps) / a.size,
        "within_tolerance": np.isclose(b, a, atol=0.1, rtol=0.05).mean(),
        "sign_agreement": (np.sign(a) == np.sign(b)).mean(),
        "argmax_agreement": (rows[0].argmax(1) == rows[1].argmax(1)).mean(),
        "step_agreement": (np.sign(np.diff(rows[0])) == np.sign(np.diff(rows[1]))).mean(),
    }
    assert {key: got[key] for key in expected} == pytest.approx(expected, rel=1e-11)
    assert got["worst_index"] == list(np.unravel_index(error.argmax(), shape))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("hif8", en_dtypes.hifloat8),
        ("e4m3", ml_dtypes.float8_e4m3fn),
        ("bf16", BF16),
        ("fp16", np.float16),
    ],
)
def test_ulps_count_the_values_between_and_not_the_codes(taper, rng, name, dtype):
    a, b = (rng.normal(size=(2, 2000)) * np.exp2(rng.uniform(-26, 5, (2, 2000)))).astype(np.float32)
    expected = abs(ranks(a, dtype) - ranks(b, dtype))
    for first in (a, a.astype(dtype).view(f"u{np.dtype(dtype).itemsize}")):
        codes = b.astype(dtype).view(f"u{np.dtype(dtype).itemsize}")
        got = compare(taper, first, codes, "--as", name, status=1)["tensors"][0]
        assert (got["max_ulps"], got["mean_ulps"]) == (expected.max(), expected.mean())


def test_the_verdict_follows_type_and_magnitude(taper, rng):
    x = rng.normal(size=(100, 100)).astype(np.float32)
    for size in (1e-6, 1, 1e6):
        own = x * np.float32(size)
        compare(taper, own, own + np.float32(2e-6 * size))
        one_off = own.copy()
        one_off.flat[abs(x).argmax()] += 1.05e-4 * size
        compare(taper, own, one_off, status=1)
    compare(taper, x * np.float32(1e-5), np.zeros_like(x), status=1)
    compare(taper, x, x.astype(BF16))
    compare(taper, x, (x * 1.2).astype(BF16), status=1)
    one_off = x.astype(BF16)
    one_off[3, 3] += 0.5
    compare(taper, x, one_off, status=1)
    compare(taper, np.arange(100_000), np.arange(100_000).clip(0, 99_998), status=1)


def test_a_given_tolerance_replaces_the_usual_one(taper):
    x = np.float32([1, 100])
    compare(taper, x, x + np.float32(0.01), "--atol", 0.02)
    compare(taper, x, x * np.float32(1.01), "--atol", 0.02, status=1)
    compare(taper, x, x * np.float32(1.01), "--rtol", 0.02)
    taper.refuses("compare", "a.safetensors", "b.safetensors", "--atol", "-1", cause="atol")


def test_a_mask_does_not_widen_the_tolerance(taper, rng):
    masked = np.where(np.tri(64, dtype=bool), rng.normal(size=(64, 64)), -1e9).astype(np.float32)
    other = masked.copy()
    other[5, 2] += 1e-3
    assert compare(taper, masked, other, status=1)["tensors"][0]["worst_index"] == [5, 2]


def test_a_bf16_run_saved_as_fp32_passes_once_its_precision_is_given(taper):
    np.savez("a.npz", **run(1))
    np.savez("b.npz", **{key: bf16(x) for key, x in run(1, operands=bf16).items()})
    assert taper.json("compare", "a.npz", "b.npz", status=1)["cause"] == "bf16"
    taper("compare", "a.npz", "b.npz", "--precision", "bf16")


def test_nan_and_inf_fail_on_one_side_only(taper):
    x = np.float32([1, np.nan, np.inf, 4])
    assert "NaN in the same places" in compare(taper, x, x)["notes"][0]
    for index, value in ((0, np.nan), (1, 2), (2, -np.inf), (3, np.inf)):
        other = x.copy()
        other[index] = value
        result = compare(taper, x, other, "--atol", 1e30, status=1)
        assert (result["cause"], result["tensors"][0]["worst_index"]) == ("nan", [index])


def test_any_two_kinds_of_file_compare_in_the_order_that_one_of_them_keeps(taper):
    reference, other = run(1), run(1, gelu="tanh")
    np.savez("a.npz", **reference)
    safetensors.numpy.save_file(other, "b.safetensors")
    with h5py.File("b.h5", "w") as file:
        file.update({f"model/{key}": x for key, x in other.items()})
    os.mkdir("b")
    for key, x in other.items():
        np.save(f"b/{key}.npy", x)
    for path in ("b.safetensors", "b.h5", "b"):
        result = taper.json("compare", "a.npz", path, status=1)
        assert [name for name, _ in names(result)] == list(reference)
        assert taper.json("compare", path, "a.npz", status=1)["first_divergence"].endswith("act1")


def test_without_an_order_names_are_in_natural_order(taper):
    tensors = {f"layer{number}": np.ones(2) for number in (10, 2, 1)}
    assert [name for name, _ in names(compare(taper, tensors, tensors))] == [
        "layer1",
        "layer2",
        "layer10",
    ]


def test_names_pair_across_prefixes_wrappers_and_rules(taper):
    def paired(reference, other, *flags, status=0):
        sides = ({name: np.ones(2) for name in own.split()} for own in (reference, other))
        result = compare(taper, *sides, *flags, status=status)
        return sorted(other for _, other in names(result)), result["only_in_other"]

    assert paired("fc.output output", "net.fc.output net.output output") == (
        ["net.fc.output", "net.output"],
        ["output"],
    )
    assert paired("h.0.w h.1.w head.w", "t.h.0.w t.h.1.w head.w")[1] == []
    assert paired("a.w b.w", "module.a._orig_mod.w b/w:0")[1] == []
    assert paired("cpu.a cpu.b", "npu.a npu.b")[1] == []
    assert paired("x layers.1.w", "x blocks_1.w")[1] == ["blocks_1.w"]
    paired("x layers.1.w", "x blocks_1.w", "--strict", status=1)
    for rule in (r"blocks_(\d+)=layers.\1", r"layers\.(\d+)=blocks_$1"):
        assert paired("x layers.1.w", "x blocks_1.w", "--rename", rule, "--strict")[1] == []
    taper.refuses("compare", "a.safetensors", "b.safetensors", "--rename", "(=x", cause="regular")


def test_dumps_with_nothing_in_common_are_an_error(taper):
    np.savez("a.npz", **{"a.weight": np.ones(3), "empty": np.ones(0)})
    np.savez("b.npz", **{"b.weight": np.ones(3)})
    np.savez("c.npz", empty=np.ones(0))
    taper.refuses("compare", "a.npz", "b.npz", cause="no tensor in common")
    taper.refuses("compare", "a.npz", "c.npz", cause="only empty tensors")
    taper.refuses("compare", "a.npz", "a.npz", "--tensors", "z*", cause="matches 'z*'")
    taper.refuses("compare", "a.npz", cause="REFERENCE and OTHER")


def test_lone_arrays_pair_whatever_their_files_are_called(taper):
    np.save("cpu.npy", np.ones(3))
    np.save("npu.npy", np.ones(3))
    assert names(taper.json("compare", "cpu.npy", "npu.npy")) == [("cpu", "npu")]


def test_folders_of_samples_give_one_summary(taper, rng):
    errors = []
    for sample in range(11):
        x = rng.normal(size=20)
        errors.append(rng.normal(size=20) * (1e-2 if sample in (4, 10) else 1e-12))
        Path(f"b/sample{sample}").mkdir(parents=True)
        Path("a").mkdir(exist_ok=True)
        np.savez(f"a/sample{sample}.npz", x=x, y=x)
        np.save(f"b/sample{sample}/x.npy", x)
        np.save(f"b/sample{sample}/y.npy", x + errors[-1])
    result = taper.json("compare", "a", "b", status=1)
    y = result["tensors"][1]
    assert (result["samples"], len(result["tensors"]), y["failed_samples"], y["sample"]) == (
        11,
        2,
        2,
        "sample4",
    )
    assert [y["max_abs_error"], y["mean_abs_error"]] == pytest.approx(
        [np.abs(errors).max(), np.abs(errors).mean()]
    )


def test_a_damaged_file_in_a_folder_is_an_error_and_not_a_pass(taper):
    for folder in "ab":
        os.mkdir(folder)
        for sample in range(2):
            np.savez(f"{folder}/{sample}.npz", x=np.ones(100))
    os.truncate("b/1.npz", 500)
    taper.refuses("compare", "a", "b", "--wait", 0, cause="b/1.npz")


@pytest.mark.parametrize("in_place", [False, True])
def test_a_file_that_is_being_written_is_waited_for(taper, in_place):
    np.save("a.npy", np.arange(1000.0))
    content = Path("a.npy").read_bytes()
    with open("b.npy", "wb", buffering=0) as file:
        file.write(content[:500])
        if in_place:
            file.truncate(len(content))
        taper.refuses("compare", "a.npy", "b.npy", "--wait", 0.1, cause="b.npy")
        waiting = subprocess.Popen(taper.command("compare", "a.npy", "b.npy"), env=taper.env)
        time.sleep(0.3)
        file.write(content[500:])
    assert waiting.wait(30) == 0


def test_the_self_check_catches_its_change_unless_the_tolerance_is_blind(taper, rng):
    x = (rng.normal(size=(5, 7)) * 1e-5).astype(np.float32)
    assert compare(taper, x, x, "--self-check")["self_check"]["caught"]
    assert compare(taper, x, x.astype(BF16), "--self-check")["self_check"]["caught"]
    blind = compare(taper, x, x, "--self-check", "--atol", 1e-3, status=1)
    assert (blind["pass"], blind["self_check"]["caught"]) == (False, False)
    assert safetensors.numpy.load_file("b.safetensors")["x"].tobytes() == x.tobytes()


def noted(path, devices):
    notes = {
        f"taper:{name}": f'{{"version":1,"role":"activation","order":{order},"device":"{device}"'
        + (',"inputs":["x"]}' if order else "}")
        for order, (name, device) in enumerate(devices.items())
    }
    safetensors.numpy.save_file({name: np.ones(3) for name in devices}, path, notes)


def test_a_result_on_the_cpu_in_a_run_on_another_device_is_flagged(taper):
    noted("a.safetensors", {"x": "cpu", "b": "cpu", "a": "cpu"})
    noted("b.safetensors", {"x": "cpu", "b": "npu:0", "a": "cpu"})
    result = taper.json("compare", "a.safetensors", "b.safetensors")
    assert result["devices"] == {"reference": ["cpu"], "other": ["cpu", "npu:0"]}
    assert [(own["name"], own["cpu_fallback"]) for own in result["tensors"]] == [
        ("x", False),
        ("b", False),
        ("a", True),
    ]
    assert "fell back to the CPU" in taper("compare", "a.safetensors", "b.safetensors").stdout


def test_the_example_shows_gelus_known_gap_and_its_fix(taper):
    result = taper.json("compare", "--example", status=1)
    assert (result["cause"], result["first_divergence"]) == ("gelu", "blocks.0.act.output")
    assert result["diagnosis"]["difference"] == pytest.approx(4.73e-4, rel=0.005)
    assert result["fixed"]["pass"]
    for kind in ("layers", "relative", "input", "overlay", "histogram", "map", "fixed-map"):
        taper("compare", "--example", "--chart", f"{kind}.csv", "--chart-kind", kind, status=1)
    assert "First divergence" in Path("layers.csv").read_text()
    assert "blocks.0.up.output" in Path("input.csv").read_text()


@pytest.mark.parametrize("mask", [-1e4, np.finfo(np.float32).min / 2])
def test_masks_that_differ_by_rounding_hide_no_error_in_the_scores(taper, rng, mask):
    scores = rng.normal(size=(2, 64, 64)).astype(np.float32)
    masks = np.where(np.tri(64, dtype=bool), 0, mask).astype(np.float32)
    reference = scores[0] + masks
    compare(taper, reference, scores[0] + 1e-7 * scores[1] + masks)
    compare(taper, reference, scores[0] + 0.05 * scores[1] + masks, status=1)
    assert compare(taper, reference, reference.astype(BF16), "--self-check")["self_check"]["caught"]
    wrong = compare(taper, reference, (scores[1] + masks).astype(BF16), status=1)["tensors"][0]
    assert wrong["relative_error"] == pytest.approx(10 ** (-wrong["sqnr_db"] / 20))
    compare(taper, reference, scores[0] + masks / 2, status=1)


def test_a_narrow_type_carries_on_only_once_it_differs_whatever_is_selected(taper, rng):
    x, y = rng.normal(size=(2, 1000)).astype(np.float32)
    reference = {"a": x.astype(BF16), "b": y, "c": x}
    later = y + np.float32(0.002) * x
    for flags in ((), ("--tensors", "b")):
        compare(taper, reference, reference | {"b": later}, *flags, status=1)
        rounded = (x + 0.002 * y).astype(BF16)
        compare(taper, reference, reference | {"a": rounded, "b": later}, *flags)


def test_only_a_weights_gradient_that_points_anywhere_is_noise(taper, rng):
    x, y, z = rng.normal(size=(3, 100)).astype(np.float32)
    reference = {"fc.weight.grad": x, "fc.bias.grad": y * 1e-8, "fc.grad_output": y * 1e-8}
    compare(taper, reference, reference | {"fc.bias.grad": z * 1e-8}, "--tensors", "*bias*")
    compare(taper, reference, reference | {"fc.bias.grad": y * -1e-8}, status=1)
    compare(taper, reference, reference | {"fc.grad_output": z * 1e-8}, status=1)


def test_the_first_divergence_is_in_the_earliest_step_that_the_paths_name(taper):
    for step, (x, y) in {2: (0, 1), 10: (1, 1)}.items():
        for side, size in (("a", 0), ("b", 1)):
            Path(f"{side}/step-{step}").mkdir(parents=True)
            np.savez(f"{side}/step-{step}/all.npz", x=[1.0 + size * x], y=[1.0 + size * y])
    assert taper.json("compare", "a", "b", status=1)["first_divergence"] == "y"
