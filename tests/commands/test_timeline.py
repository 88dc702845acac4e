import json
import os
from pathlib import Path

import numpy as np
import pytest


def test_dumps_named_by_step_give_amax_scale_and_error(taper, rng):
    os.mkdir("run")
    tensors = {step: (rng.normal(size=500) * step).astype(np.float32) for step in (5, 10, 100)}
    for step, x in tensors.items():
        np.savez(f"run/step-{step}.npz", other=np.ones(3), x=x)
    Path("run/step-200.npz").write_bytes(b"PK")
    done = taper(
        "timeline",
        "run",
        "--tensors",
        "x",
        "--recipe",
        "hif8",
        "--recipe",
        "hif8-delayed",
        "--json",
    )
    result = json.loads(done.stdout)
    assert "still being written: 1 file" in done.stderr
    amaxes = [abs(x).max() for x in tensors.values()]
    assert (result["steps"], result["amax"]) == (list(tensors), amaxes)
    current, delayed = result["results"]
    assert current["scales"] == [np.float32(15) / amax for amax in amaxes]
    assert delayed["scales"] == [current["scales"][0], *current["scales"][:2]]
    for variant in (current, delayed):
        expected = taper.analyze(tensors[100], "--scale", variant["scales"][2])["sqnr_db"]
        assert variant["dumps"][2]["sqnr_db"] == pytest.approx(expected)


def test_a_log_is_read_up_to_its_last_whole_line_and_a_restart_replaces_later_steps(taper):
    os.makedirs("run/rank-1")
    lines = [
        {"taper_amax": 1, "tensors": ["g"], "roles": ["output-gradient"]},
        *(
            {"step": step, "amax": [amax]}
            for step, amax in [(0, 1), (1, 2), (2, 3), (1, 4), (2, "nan")]
        ),
    ]
    text = "".join(json.dumps(line) + "\n" for line in lines)
    Path("run/rank-1/amax.jsonl").write_text(text + '{"step":3,"amax":[1')
    result = taper.json("timeline", "run", "--chart", "amax.csv")
    assert (result["tensor"], result["amax"]) == ("rank-1/g", [1, 4, None])
    assert result["results"][0]["scales"] == [224, 56, None]


def test_a_recording_of_the_first_version_opens(taper, fixtures):
    recording = fixtures / "v3" / "recording"
    result = taper.json("timeline", recording, "--tensors", "0.weight.grad")
    assert (result["steps"], [dump["step"] for dump in result["results"][0]["dumps"]]) == (
        [0, 1, 2],
        [0, 2],
    )
    compared = taper.json("compare", recording, recording)
    assert [own["name"] for own in compared["tensors"]][:3] == ["input", "0.weight", "0.bias"]


def test_a_folder_without_steps_is_refused(taper):
    os.mkdir("run")
    np.savez("run/weights.npz", x=np.ones(3))
    taper.refuses("timeline", "run", cause="has no step")
    taper.refuses("timeline", "run/weights.npz", cause="is a file")
    taper.refuses("timeline", "nowhere", cause="does not exist")
