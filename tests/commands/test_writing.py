"""What cast writes, charts, and what earlier versions stored."""

import os
import resource
import signal
import subprocess
import time
import xml.etree.ElementTree as ET
from pathlib import Path

import en_dtypes
import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import load_file

SUFFIXES = ["safetensors", "npz", "h5"]
CHARTS = [
    "worst",
    "ranking",
    "model-scales",
    "precision",
    "errors",
    "sweep",
    "scales",
    "value-map",
    "error-map",
]


@pytest.fixture
def model(taper, rng):
    weight = rng.standard_normal((7, 173)).astype(np.float32)
    weight[0, :2] = [np.nan, -np.inf]
    odd = {"ids": np.arange(5) + 2**60, "scalar": np.float64(3), "empty": np.zeros((0, 4), "f2")}
    np.savez("in.npz", **{"w": weight, "w.quant_scale": weight[1], "dense/kernel": weight, **odd})
    return "in.npz"


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "flags",
    [
        *(
            f"--format {name}"
            for name in ["hif8", "int8", "int4", "bf16", "fp16", "tf32", "mxfp6", "nvfp4", "hif4"]
        ),
        "--format e4m3 --scaling none",
        "--format int8 --scaling none",
        "--format e5m6 --scaling tile:4x50",
        "--format e2m2 --scaling channel --rounding stochastic",
    ],
)
def test_what_cast_writes_opens_with_the_same_values(taper, model, suffix, flags):
    taper("cast", model, f"codes.{suffix}", *flags.split())
    wanted, actual = taper.cast(model, *flags.split()), taper.read(f"codes.{suffix}")
    assert actual.keys() == wanted.keys()
    for name in wanted:
        assert_array_equal(actual[name], wanted[name], strict=True)
    assert_array_equal(actual["ids"], np.arange(5) + 2**60, strict=True)
    listed = {entry["name"]: entry for entry in taper.json("list", f"codes.{suffix}")["tensors"]}
    assert (listed["dense/kernel"]["dtype"], listed["dense/kernel"]["axis"]) == (
        flags.split()[1],
        "0",
    )


def test_codes_of_a_large_tensor_pack_across_chunks(taper, rng):
    x = rng.standard_normal((2051, 2051), np.float32)
    wanted = taper.quantize(x, "--format", "mxfp6")
    taper("cast", "x.npy", "codes.npz", "--format", "mxfp6")
    assert_array_equal(taper.read("codes.npz")["x"], wanted)
    assert os.path.getsize("codes.npz") == pytest.approx(
        taper.analyze(x, "--format", "mxfp6")["bytes"], abs=1000
    )


@pytest.mark.parametrize(
    ("suffix", "load"), [("safetensors", load_file), ("npz", np.load), ("h5", h5py.File)]
)
def test_other_libraries_read_the_codes_and_scales(taper, rng, suffix, load):
    wanted = taper.quantize(rng.standard_normal((5, 9), np.float32), "--scaling", "channel")
    taper("cast", "x.npy", f"codes.{suffix}", "--scaling", "channel")
    file = load(f"codes.{suffix}")
    assert_array_equal(
        file["x"][:].view(en_dtypes.hifloat8).astype("f4") / file["x.quant_scale"][:], wanted
    )


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_full_disk_leaves_the_earlier_file_whole(taper, suffix):
    np.save("x.npy", np.ones(100_000, "f4"))
    Path(f"out.{suffix}").write_text("earlier")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    taper.refuses(
        "cast",
        "x.npy",
        f"out.{suffix}",
        "--overwrite",
        cause=f"out.{suffix}",
        preexec_fn=limit_file_size,
    )
    assert Path(f"out.{suffix}").read_text() == "earlier"
    assert len(os.listdir()) == 2


def test_an_interrupt_leaves_the_earlier_file_whole(taper, rng):
    np.save("x.npy", rng.standard_normal(1 << 22, np.float32))
    Path("out.h5").write_text("earlier")
    slowly = ["--scaling", "block:2", "--clip", "mse", "--threads", 1, "--overwrite"]
    with subprocess.Popen(taper.command("cast", "x.npy", "out.h5", *slowly)) as process:
        while not any(Path().glob(".taper-*/output")) and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 130
    assert Path("out.h5").read_text() == "earlier"
    assert len(os.listdir()) == 2


@pytest.mark.parametrize("kind", CHARTS)
def test_every_chart_exports_in_every_form(taper, model, kind):
    charts = [
        part for suffix in ["png", "svg", "pdf", "csv"] for part in ("--chart", f"c.{suffix}")
    ]
    taper("analyze", model, "--format", "hif8", "--format", "e4m3", "--chart-kind", kind, *charts)
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")
    assert Path("c.pdf").read_bytes().rstrip().endswith(b"%%EOF")
    assert "in.npz" in "".join(ET.parse("c.svg").getroot().itertext())
    assert len(Path("c.csv").read_text().splitlines()) > 3


@pytest.mark.parametrize("display", ["", ":"])
def test_without_a_display_the_sample_is_analysed_and_drawn(taper, display):
    taper.env["DISPLAY"] = display
    output = taper().stdout
    assert "a training step on synthetic text" in output
    assert str(Path("taper-sample.png").resolve()) in output
    assert Path("taper-sample.png").stat().st_size > 10_000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_recipe_gives_the_same_results(taper, model, encoding):
    first = taper.json(
        "analyze", model, "--format", "e4m3", "--scaling", "block:8", "--save-recipe", "r.json"
    )
    Path("r.json").write_text(Path("r.json").read_text(), encoding=encoding, newline="\r\n")
    assert taper.json("analyze", model, "--recipe", "r.json")["results"] == first["results"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--format fp7", "unknown format"),
        ("--scaling block:0", "scaling cannot be"),
        ("--scale 2 --scaling channel", "cannot go with"),
        ("--axis 5", "no tensor has axis 5"),
        ("--tensors nothing", "no tensor matches"),
        ("--recipe nothing", "presets"),
        ("--chart c.gif", ".png"),
        ("--device gpu", "cuda:N"),
        ("--wrong", "--wrong"),
    ],
)
def test_bad_usage_gets_one_line(taper, model, flags, cause):
    taper.refuses("analyze", model, *flags.split(), cause=cause)


def test_bench_checks_and_times_the_kernels(taper):
    output = taper.json(
        "bench", "--count", 70_001, "--repeats", 1, "--code-path", "scalar", "--threads", 1
    )
    assert output["device"] == "CPU, scalar, 1 thread"
    assert all(result["median_ms"] > 0 for result in output["results"])
    assert len(output["results"]) == 13


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_quantized_tensors_of_version_1_open(taper, fixtures, suffix):
    wanted, actual = (
        np.load(fixtures / "v1" / "values.npz"),
        taper.read(fixtures / "v1" / f"codes.{suffix}"),
    )
    assert actual.keys() == wanted.keys()
    for name in wanted:
        assert_array_equal(actual[name], wanted[name])


def test_recipes_and_studies_of_version_1_open(taper, fixtures):
    source, wanted = (
        np.load(fixtures / "v1" / "source.npz"),
        np.load(fixtures / "v1" / "values.npz"),
    )
    actual = taper.cast(fixtures / "v1" / "source.npz", "--recipe", fixtures / "v1" / "recipe.json")
    Path("study.taper").write_bytes((fixtures / "v1" / "study.taper").read_bytes())
    results = taper.json("analyze", "study.taper")["results"]
    assert {result["tensor"] for result in results} == set(source)
    for result in results:
        name = result["tensor"]
        assert_array_equal(actual[name], wanted[name])
        assert result["mse"] == pytest.approx(
            np.mean((wanted[name].astype(float) - source[name]) ** 2)
        )


def test_a_study_inside_its_folder_gives_the_same_results(taper, model):
    flags = ["--format", "hif8", "--format", "e4m3", "--target", 0.5]
    first = taper.json("analyze", ".", *flags, "--save-study", "s.taper")
    assert taper.json("analyze", "s.taper") == first
