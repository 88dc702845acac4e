"""The commands on a GPU that the harness stands in for, and without one."""

import subprocess

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

GPU = "Test harness (cuda:0)"


@pytest.fixture
def on_harness(taper, cuda_build):
    taper.program = cuda_build / "tests" / "taper_on_harness"
    taper.env["TAPER_TEST_CARDS"] = "86"
    return taper


@pytest.fixture
def model(taper, rng):
    values = rng.normal(size=(70, 130))
    tensors = {
        "fp32": values.astype(np.float32),
        "bf16": values.astype(ml_dtypes.bfloat16),
        "fp64": values,
        "ids": rng.integers(-(2**40), 2**40, 50),
        "odd": np.array([np.nan, np.inf, 0, 1e-30, -3], np.float32),
        "empty": np.zeros((0, 3), np.float32),
    }
    save_file(tensors, "model.safetensors")
    return "model.safetensors"


def test_cuda_without_a_gpu_is_an_error_that_names_the_cause(taper, build, model):
    problem = taper.json("doctor", "--device", "cpu")["cuda"]["problem"]
    for command in (["analyze", model], ["cast", model, "out.npz"], ["ffn"], ["bench"], ["doctor"]):
        taper.refuses(*command, "--device", "cuda", cause=problem)
    assert taper.json("analyze", model)["device"].startswith("CPU")

    taper.program = build / "taper_without_cuda"
    taper.refuses("analyze", model, "--device", "cuda", cause="built without CUDA")
    assert taper.json("doctor")["cuda"]["runtime"] is None


@pytest.mark.parametrize("flags", ["", "--scaling channel --axis 0", "--format nvfp4"])
def test_a_gpu_gives_the_cpus_figures_and_files(on_harness, model, tmp_path, flags):
    cpu = on_harness.json("analyze", model, "--device", "cpu", *flags.split())
    gpu = on_harness.json("analyze", model, "--device", "cuda", *flags.split())
    assert gpu["device"] == GPU
    for expected, found in zip(cpu["results"], gpu["results"], strict=True):
        sums = {
            key: pytest.approx(expected[key], rel=1e-12)
            for key in ("mse", "sqnr_db")
            if expected[key]
        }
        assert found == expected | sums | {"device": GPU}

    for extra in ([], ["--values"]):
        for device in ("cpu", "cuda"):
            out = f"{device}.safetensors"
            done = on_harness.json("cast", model, out, "--device", device, *flags.split(), *extra)
        assert done["device"] == GPU
        written = {(tmp_path / f"{device}.safetensors").read_bytes() for device in ("cpu", "cuda")}
        assert len(written) == 1


def test_auto_takes_the_gpu_unless_a_code_path_is_forced(on_harness, model):
    assert on_harness.json("analyze", model, "--save-study", "s.taper")["device"] == GPU
    assert on_harness.json("analyze", "s.taper", "--device", "cpu")["device"] == GPU
    assert "saved" in on_harness("analyze", "s.taper", "--device", "cpu").stderr
    assert "scalar" in on_harness.json("analyze", model, "--code-path", "scalar")["device"]


@pytest.mark.parametrize("capability", ["86", "75"])
def test_ffn_counts_launches_and_agrees_with_the_cpu(on_harness, capability):
    on_harness.env["TAPER_TEST_CARDS"] = capability
    flags = [
        "ffn",
        "--shape=40x150",
        "--tokens=2,17",
        "--format=hif8",
        "--format=int4",
        "--repeats=1",
    ]
    cpu, gpu = (
        {(row["variant"], row["tokens"]): row for row in on_harness.json(*flags, *more)["results"]}
        for more in (["--device", "cpu"], [])
    )
    assert gpu["hif8-fused", 2]["launches"] == 1
    assert gpu["hif8-fused", 17]["launches"] == gpu["hif8-unfused", 17]["launches"] - 1
    assert cpu["hif8-fused", 2]["launches"] is None
    assert (("bf16", 2) in gpu) == (capability == "86")
    for variant in ("hif8-fused", "hif8-unfused", "int4-fused"):
        assert gpu[variant, 17]["device"] == GPU
        assert gpu[variant, 17]["sqnr_db"] == pytest.approx(cpu[variant, 17]["sqnr_db"], abs=0.05)


def test_bench_times_the_gpus_kernels_beside_a_copy(on_harness):
    result = on_harness.json("bench", "--count", 5000, "--repeats", 1)
    assert result["device"] == GPU
    assert {"copy", "encode-hif8", "analyze-fp32"} <= {row["name"] for row in result["results"]}


def test_a_wrong_kernel_is_named_and_left_unused(on_harness, model):
    expected = on_harness.json("analyze", model, "--device", "cpu")["totals"]
    on_harness.env["TAPER_TEST_BROKEN"] = "Quantize"
    assert "encoding and errors is not used" in on_harness("analyze", model).stderr
    result = on_harness.json("analyze", model)
    assert result["device"] == GPU + ", encoding and errors on the CPU"
    assert result["totals"] == expected

    lines = on_harness("doctor", "--device", "cuda", status=1).stdout.splitlines()
    assert any("FAILED" in line and "encoding and errors" in line for line in lines)
    assert any("passed" in line and "sketch" in line for line in lines)


def test_running_out_of_gpu_memory_is_one_line_and_writes_nothing(on_harness, rng, tmp_path):
    on_harness.env["TAPER_TEST_MEMORY"] = "3000000"
    np.save("large.npy", rng.normal(size=2**20).astype(np.float32))
    on_harness.refuses(
        "cast", "large.npy", "out.npz", "--device=cuda", cause="of its 3 MB are free"
    )
    assert [path.name for path in tmp_path.iterdir()] == ["large.npy"]
    assert "too little free memory" in on_harness("cast", "large.npy", "out.npz").stderr

    on_harness.env["TAPER_TEST_MEMORY"] = "100000"
    on_harness.refuses("doctor", "--device=cuda", cause="too little free memory")
    assert "too little free memory" in on_harness.json("doctor")["devices"][1]["problem"]


def test_doctor_checks_the_cpu(taper):
    report = taper.json("doctor")
    assert report["pass"]
    assert report["code_paths"][-1] == "scalar"
    (cpu,) = report["devices"]
    assert len(cpu["checks"]) == 9


def test_the_check_program_times_each_route(cuda_build):
    done = subprocess.run(
        [cuda_build / "tests" / "taper_gpu_check_on_harness", "20", "50", "2"],
        env={"TAPER_TEST_CARDS": "90"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.count(" passed\n") == 11
    for row in (
        "Copy on the GPU",
        "cuBLAS BF16",
        "| NVFP4 fused",
        "one launch",
        "tiles",
        "on unpacked weights",
    ):
        assert row in done.stdout
