import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest
from test_report import Page

SAVE = ["--save-study", "s.taper"]
MODEL = ["gpt2", "--data", "ids.npy", "--context", "8"]


@pytest.fixture
def sources(taper, fixtures, rng):
    shutil.copytree(fixtures / "models" / "gpt2", "gpt2")
    shutil.copy(fixtures / "models" / "ids.npy", ".")
    os.mkdir("steps")
    for step in (1, 2):
        np.savez(f"steps/step{step}.npz", x=rng.standard_normal((8, 64), np.float32))


def test_every_command_adds_a_run_that_is_reported_without_its_sources(taper, sources):
    commands = [
        ["analyze", "steps/step1.npz"],
        ["eval", *MODEL, "--recipe", "hif8", "--recipe", "fp8", "--sensitivity"],
        ["tune", *MODEL, "--bits", "12", "--methods", "scaled"],
        ["export", "gpt2", "--for", "taper", "-o", "out"],
        ["train", "--steps", "2", "--width", "16", "--layers", "1"],
        ["ffn", "--shape", "64x128", "--tokens", "1"],
        ["cast", "steps/step1.npz", "codes.npz"],
        ["memory", "llama-7b"],
        ["compare", "steps/step1.npz", "steps/step1.npz"],
        ["timeline", "steps"],
        ["bench", "--count", "4096", "--repeats", "1"],
    ]
    printed = [taper.json(*command, *SAVE) for command in commands]
    before = taper.json("report", "s.taper", "-o", "before.html")
    assert [run["command"] for run in before["runs"]] == [command[0] for command in commands]
    assert [run["result"] for run in before["runs"]] == printed
    assert not any(run["stale"] or run["sources_gone"] for run in before["runs"])

    for folder in ("gpt2", "steps"):
        shutil.rmtree(folder)
    after = taper.json("report", "s.taper", "-o", "after.html")
    assert after["recommendation"] == before["recommendation"]
    assert after["runs"][1]["sources_gone"]
    page = Page("after.html")
    assert all(run["findings"][0] in page.text for run in after["runs"])
    assert os.getcwd() not in page.text


def test_stored_charts_are_drawn_as_the_command_drew_them(taper, sources):
    taper("eval", *MODEL, "--sensitivity", "--report", "direct.html", *SAVE)
    taper("report", "s.taper", "-o", "stored.html")
    assert len(Page("direct.html").charts) == 4
    assert Page("stored.html").charts == Page("direct.html").charts


def test_the_recommended_command_makes_the_checkpoint_that_was_measured(taper, sources):
    taper("tune", *MODEL, "--bits", "14", "--methods", "channel,gptq", *SAVE)
    best = taper.json("report", "s.taper", "--save-recipe", "tuned.json")["recommendation"]
    assert taper.shell(best["command"]).returncode == 0
    again = taper.json("eval", "quantized", "--reference", *MODEL)["results"][-1]
    assert again["kl"] == pytest.approx(best["divergence"], rel=1e-3)


def test_a_run_is_stale_once_its_source_changes_and_not_before(taper, sources):
    taper("eval", *MODEL, "--save-study", "gpt2/s.taper", "--chart", "gpt2/chart.png")
    taper("memory", "llama-7b", "--save-study", "gpt2/s.taper")
    os.mkdir("moved")
    for name in ("gpt2", "ids.npy"):
        shutil.move(name, "moved")

    def stale():
        runs = taper.json("report", "moved/gpt2/s.taper", "-o", "r.html")["runs"]
        assert not runs[0]["sources_gone"]
        return [run["stale"] for run in runs]

    assert stale() == [False, False]
    np.save("moved/ids.npy", np.load("moved/ids.npy")[:-1])
    assert stale() == [True, False]
    assert "is stale" in Page("r.html").text


def test_commands_that_add_at_once_lose_no_run(taper, sources):
    def add(batch):
        if batch % 4 == 0:
            return taper("analyze", "steps/step1.npz", "--target", str(batch), *SAVE)
        return taper("memory", "llama-7b", "--batch", str(batch), *SAVE)

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(add, range(1, 13)))
    assert len({run["command_line"] for run in taper.json("report", "s.taper")["runs"]}) == 12
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("version", ["v1/study.taper", "v5/study.taper"])
def test_a_released_study_keeps_its_tensors_when_a_run_is_added(taper, fixtures, version):
    Path("s.taper").write_bytes((fixtures / version).read_bytes())
    before = taper.json("analyze", "s.taper")["results"]
    taper("memory", "llama-7b", *SAVE)
    assert taper.json("analyze", "s.taper")["results"] == before
    assert taper.json("report", "s.taper")["runs"][-1]["command"] == "memory"


def test_a_stored_study_keeps_its_recommendation(taper, fixtures):
    report = taper.json("report", fixtures / "v5" / "study.taper", "-o", "r.pdf")
    best = min(report["runs"][1]["result"]["results"][1:], key=lambda result: result["kl"])
    assert report["recommendation"]["recipe"] == best["recipe"]


def make_newer(file):
    file.attrs["taper_study"] = "3"


def flip_a_digit(file):
    log = file["log"]
    log[log[:].tobytes().index(b'"order":') + 8] ^= 1


def drop_the_log(file):
    del file["log"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (make_newer, "later version"),
        (flip_a_digit, "damaged"),
        (drop_the_log, "s.taper"),
        (None, "s.taper"),
    ],
)
def test_a_damaged_or_newer_study_is_refused_and_left_as_it_is(taper, damage, cause):
    taper("memory", "llama-7b", *SAVE)
    if damage:
        with h5py.File("s.taper", "r+") as file:
            damage(file)
    else:
        os.truncate("s.taper", 3000)
    before = Path("s.taper").read_bytes()
    taper.refuses("report", "s.taper", cause=cause)
    taper.refuses("memory", "llama-7b", *SAVE, "--overwrite", cause=cause)
    assert Path("s.taper").read_bytes() == before


def test_a_runs_source_is_never_replaced_by_its_report(taper, sources):
    taper("eval", *MODEL, *SAVE)
    taper.refuses("report", "s.taper", "--save-recipe", "ids.npy", "--overwrite", cause="inputs")


def test_the_maps_have_each_layers_figure(taper, sources):
    flags = ["--chart-kind", "map", "--chart", "map.csv"]

    def mapped():
        rows = [line.split(",") for line in Path("map.csv").read_text().splitlines()[1:]]
        return {row[0]: float(row[3]) for row in rows}

    layers = json.loads(taper("eval", *MODEL, *flags, "--json").stdout)["sensitivity"]["layers"]
    assert mapped() == pytest.approx({own["layer"]: own["alone"]["kl"] for own in layers}, rel=1e-5)
    sqnrs = {
        own["tensor"]: own["sqnr_db"] for own in taper.json("analyze", "gpt2", *flags)["results"]
    }
    assert len(mapped()) == 8
    assert mapped() == pytest.approx({name: sqnrs[name] for name in mapped()}, rel=1e-5)
