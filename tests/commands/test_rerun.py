import numpy as np
import pytest
from safetensors.numpy import load_file

pytestmark = pytest.mark.usefixtures("models")


def test_a_language_model_gives_transformers_logits_for_recorded_ids(taper):
    logits = load_file("gpt2.expected.safetensors")["outputs"]
    ids = np.load("ids.npy")[None, :12].astype(np.int64)
    np.savez(
        "torch.npz",
        **{"input.attention_mask": ids * 0, "input.input_ids": ids, "output.logits": logits[None]},
    )
    taper("rerun", "gpt2", "torch.npz", "own.safetensors")
    assert len(taper.json("compare", "torch.npz", "own.safetensors")["tensors"]) == 2
    taper("rerun", "gpt2", "torch.npz", "own.safetensors", "--recipe", "hif8")
    taper("compare", "torch.npz", "own.safetensors", status=1)

    taper("rerun", "gpt2", "torch.npz", "tanh.safetensors")
    taper("rerun", "gpt2", "torch.npz", "erf.safetensors", "--gelu", "erf")
    result = taper.json("compare", "erf.safetensors", "tanh.safetensors", status=1)
    assert (result["cause"], result["first_divergence"]) == (
        "gelu",
        "transformer.h.0.mlp.c_proj.input",
    )


def test_a_forecaster_gives_granites_forecasts_in_its_shape(taper):
    table = np.loadtxt("waves.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    table = ((table - table.mean(0)) / table.std(0)).astype(np.float32)
    forecasts = load_file("mixer.expected.safetensors")["outputs"].reshape(-1, 2, 5).mT
    np.savez(
        "torch.npz",
        **{
            "input": np.stack([table[:16], table[1:17]]),
            "output.prediction_outputs": forecasts[:2],
        },
    )
    taper("rerun", "mixer", "torch.npz", "own")
    assert len(taper.json("compare", "torch.npz", "own", "--atol", 1e-5)["tensors"]) == 2


def test_an_input_that_the_model_cannot_take_is_refused(taper):
    np.save("big.npy", np.int64([[1, 37]]))
    np.save("long.npy", np.ones((1, 17), int))
    np.savez("fine.npz", ids=np.ones((1, 3), int))
    taper.refuses("rerun", "gpt2", "big.npy", "own", cause="outside the model's 37 tokens")
    taper.refuses("rerun", "gpt2", "long.npy", "own", cause="17 tokens long")
    taper.refuses("rerun", "mixer", "big.npy", "own", cause="[batch, 16, channels]")
    taper.refuses("rerun", "gpt2", "fine.npz", "fine.npz", cause="fine.npz")
