import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """Runs all that needs TensorFlow in one other process, since it takes long to import."""
    folder, here = tmp_path_factory.mktemp("keras"), Path(__file__).parent
    script = "import runpy, sys, pytest; runpy.run_path(sys.argv[1]); "
    script += "sys.exit(pytest.main(['-q', sys.argv[2]]))"
    command = [sys.executable, "-c", script, here / "keras_run.py", here / "keras_apply_cases.py"]
    return folder, subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_recipes_apply_to_keras_models(ran):
    assert ran[1].returncode == 0, ran[1].stdout + ran[1].stderr


def test_the_callback_records_a_fit_without_changing_it(taper, ran, monkeypatch):
    monkeypatch.chdir(ran[0])
    results = np.load("results.npz")
    assert np.array_equal(results["plain"], results["a"])

    dump = load_file("a/step-2.safetensors")
    gradient = 2 * (dump["head.output"] - results["y"]) / results["y"].size
    np.testing.assert_allclose(dump["head.grad_output"], gradient, atol=1e-7)
    np.testing.assert_allclose(dump["head.kernel.grad"], dump["head.input"].T @ gradient, atol=1e-5)
    assert np.array_equal(dump["block.dense#2.input"], dump["block.output"])
    assert taper.json("timeline", "a", "--tensors", "head.input")["steps"] == [0, 1, 2]

    result = taper.json("compare", "a", "b", status=1)
    assert (result["first_divergence"], result["cause"]) == ("norm.output", "epsilon")
    assert result["devices"]["other"] == ["cpu:0"]

    listed = taper.json("list", "axes/step-0.safetensors")["tensors"]
    axes = {tuple(own["shape"]): own["axis"] for own in listed if own["name"].endswith("kernel")}
    assert axes == {(2, 3, 5): "0", (3, 5, 2): "0..1", (1, 6, 2): "2"}
