import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

RECIPES = ["hif8,scaling=channel", "fp8,scaling=block:32,rounding=stochastic"]
FLAGS = [part for recipe in RECIPES for part in ("--recipe", recipe)]


@pytest.fixture(autouse=True)
def _model(taper, rng):
    shapes = [(300, 172), (7,), (64, 64), (0, 4), (90, 500)]
    save_file(
        {f"w{i}": rng.normal(size=own).astype("f4") for i, own in enumerate(shapes)},
        "m.safetensors",
    )


def content(path):
    with h5py.File(path) as file:
        return file["study"][:].tobytes(), {
            name: rows[:].tobytes() for name, rows in file["sketches"].items()
        }


def test_a_study_has_exact_results_for_each_recipe_without_its_tensors(taper):
    def results(path):
        return [
            taper.json("analyze", path, "--recipe", own, "--format", "e5m2")["results"]
            for own in RECIPES
        ]

    wanted = results("m.safetensors")
    assert taper.json("scan", "m.safetensors", *FLAGS, "-o", "m.taper")["tensors"] == 5
    os.remove("m.safetensors")
    assert results("m.taper") == wanted
    taper("analyze", "m.taper", "--tensors", "w0", "--chart", "w0.svg")
    assert "only the sketch is here" in Path("w0.svg").read_text()
    taper("analyze", "m.taper", "--scaling", "tensor", "--save-study", "again.taper")
    assert results("again.taper") == wanted


@pytest.mark.parametrize(("first", "count"), [(0, 3), (1, 2), (1, 7)])
def test_shards_merge_to_one_scan(taper, first, count):
    taper("scan", "m.safetensors", *FLAGS, "-o", "whole.taper")
    parts = [f"{index}.taper" for index in range(first, first + count)]
    scanned = [
        taper.json("scan", "m.safetensors", *FLAGS, "--shard", f"{part[0]}/{count}", "-o", part)[
            "tensors"
        ]
        for part in parts
    ]
    assert (sum(scanned), max(scanned) < 5) == (5, True)
    os.remove("m.safetensors")
    taper("merge", *reversed(parts), "-o", "merged.taper")
    assert content("merged.taper") == content("whole.taper")


def test_parts_that_are_missing_repeated_or_foreign_do_not_merge(taper):
    taper("scan", "m.safetensors", "--shard", "1/2", "-o", "a")
    taper("scan", "m.safetensors", "--shard", "2/2", "--format", "e4m3", "-o", "b")
    shutil.copy("a", "c")
    taper.refuses("merge", "a", "-o", "out", cause="shard 0 (or 2) is not among")
    taper.refuses("merge", "a", "c", "-o", "out", cause="same shard")
    taper.refuses("merge", "a", "b", "-o", "out", cause="not a part of the same scan")
    taper("scan", "m.safetensors", "--shard", "1/2", *FLAGS, "-o", "two")
    taper("scan", "m.safetensors", "--shard", "2/2", *FLAGS[:2], "-o", "one")
    taper.refuses("merge", "two", "one", "-o", "out", cause="not a part of the same scan")
    save_file({name: -x for name, x in load_file("m.safetensors").items()}, "m.safetensors")
    taper("scan", "m.safetensors", "--shard", "2/2", "-o", "later")
    taper.refuses("merge", "a", "later", "-o", "out", cause="not a part of the same scan")
    taper.refuses("merge", "a", "m.safetensors", "-o", "out", cause="not a study")
    taper.refuses("scan", "m.safetensors", "--shard", "3/2", "-o", "out", cause="is no shard")
    taper.refuses("scan", "m.safetensors", "-o", "m.safetensors", cause="one of the inputs")
    assert "one of 2 parts" in taper("list", "a").stderr


def test_a_study_remembers_how_raw_bytes_are_read(taper):
    np.arange(12, dtype="f2").tofile("x.bin")
    taper("scan", "x.bin", "--raw", "fp16,shape=-1x4", "-o", "x.taper")
    assert taper.read("x.taper")["x"].tolist() == np.arange(12).reshape(3, 4).tolist()


def test_the_stored_sketches_and_scan_of_the_first_release_open(taper, fixtures):
    for name, recipe in {"sketches.safetensors": "hif8", "scan.taper": RECIPES[0]}.items():
        result = taper.json("analyze", fixtures / "v4" / name, "--recipe", recipe)["results"][0]
        assert (result["count"], result["amax"], result["exact"]) == (12, 11, True)


@pytest.mark.parametrize("extent", [b"1e23", b"17.5", b"-172"])
def test_a_study_whose_size_is_no_whole_number_is_refused(taper, extent):
    np.save("x.npy", np.ones((2, 1728), np.float32))
    taper("scan", "x.npy", "-o", "x.taper")
    with h5py.File("x.taper", "r+") as file:
        text = file["study"][:].tobytes().replace(b"[2,1728]", b"[2," + extent + b"]")
        file["study"][:] = np.frombuffer(text, file["study"].dtype)[:, None]
    taper.refuses("list", "x.taper", cause="is no count or size")
