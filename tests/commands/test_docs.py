"""Runs each `taper` command that the manual shows, on small stand-ins for the files it names."""

import json
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import wide_llama
from PIL import Image
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers

ROOT = Path(__file__).parents[2]

#: What keeps a command short, or stands in for a GPU.
SMALLER = {
    r"^taper ffn (--shape \S+ |(?=--tokens))": "taper ffn --shape 64x128 ",
    r"^taper ffn (?!.*--(list|repeats))": "taper ffn --repeats 1 ",
    r"^taper train --data digits.csv": r"\g<0> --steps 5",
    r"^taper train --pretrained": "taper train --steps 3 --context 16 --pretrained",
    r"^taper train (?!.*--(pretrained|resume|data digits))": (
        "taper train --layers 1 --width 16 --context 8 --batch 2 "
    ),
    r"--device cuda(:\d)?": "--device cpu",
    r"^parallel (.*) ::: (.*)": lambda found: (
        f"for i in {found[2]}; do {found[1].replace('{}', '$i')} || exit; done"
    ),
}


def commands_in(page):
    blocks = re.findall(r"```(?:sh|console)\n(.*?)```", page.read_text(), re.S)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    lines = [re.sub(r"^(\$ |build/)|\s+# .*", "", line) for line in lines]
    return [line for line in lines if line.startswith(("taper ", "parallel taper "))]


PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if commands_in(page)
]


def write_language_model(fixtures, rng):
    """The tiny GPT-2 with six layers, under the published names, and with a tokenizer."""
    Path("gpt2").mkdir()
    tiny = load_file(fixtures / "models/gpt2/model.safetensors")
    weights = {
        name.removeprefix("transformer.").replace("h.0.", f"h.{layer}."): values
        for layer in range(6)
        for name, values in tiny.items()
    }
    save_file(weights, "gpt2/model.safetensors")
    config = json.loads((fixtures / "models/gpt2/config.json").read_text())
    Path("gpt2/config.json").write_text(json.dumps(config | {"n_layer": 6}))
    letters = list("abcdefghij")
    tokenizer = Tokenizer(models.BPE({own: index for index, own in enumerate(letters)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.save("gpt2/tokenizer.json")
    for name in ("text.txt", "shakespeare.txt", "tinyshakespeare.txt"):
        Path(name).write_text("".join(rng.choice(letters, 2100)))
    for name in (
        "model",
        "MODEL",
        "llama-405b",
        "Qwen3-8B",
        "quantized-model",
        "original-model",
    ):
        shutil.copytree("gpt2", name)
    shutil.copy("gpt2/model.safetensors", ".")
    for name in ("llama", "SmolLM2-135M"):
        wide_llama.write(name)
        shutil.copy("gpt2/tokenizer.json", name)


def write_classifiers(fixtures):
    shutil.copytree(fixtures / "families/resnet", "resnet-50")
    Path("resnet-50/preprocessor_config.json").write_text('{"size": 20}')
    Path("photos").mkdir()
    Image.new("RGB", (30, 20), "teal").save("photos/a.png")
    shutil.copytree(fixtures / "families/distilbert", "distilbert-sst2")
    Path("distilbert-sst2/vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]")
    Path("reviews.csv").write_text("review,sentiment\nGood,2")


def write_dumps(rng):
    x = rng.standard_normal((64, 128), np.float32)
    for folder in ("cpu", "npu", "npu-again", "cpu-dumps", "npu-dumps"):
        Path(folder).mkdir()
        np.save(f"{folder}/x.npy", x)
    np.savez("cpu.npz", **{"blocks_0.output": x})
    for name in ("port.h5", "dump.h5"):
        with h5py.File(name, "w") as file:
            file["layers.0.output"] = x
    np.savez("dump.npz", w1=x, w2=x.T, x=x[:, :64])
    np.save("activations.npy", x[:, :16])
    np.save("input.npy", x * 0)
    np.save("device.npy", np.zeros(x.shape, np.uint8))
    Path("out.bin").write_bytes(bytes(x.size))
    np.savetxt(
        "digits.csv",
        rng.integers(0, 9, (200, 17)),
        "%d",
        ",",
        header="label" + ",p" * 16,
        comments="",
    )


def write_quantized_model(fixtures):
    shutil.copytree(fixtures / "layouts/gptq_4", "quantized")
    Path("original").mkdir()
    values = np.load(fixtures / "layouts/gptq_4.npz")["fc.weight"]
    save_file({"fc.weight": np.ascontiguousarray(values)}, "original/model.safetensors")


def write_forecaster(taper, fixtures, rng):
    shutil.copytree(fixtures / "models/mixer", "ttm")
    np.savetxt("ETTh1.csv", rng.standard_normal((14400, 2)), "%.3f", ",")
    np.savez("recording.npz", **{"input.past_values": rng.standard_normal((2, 16, 1), np.float32)})
    Path("runs").mkdir()
    for form, folder in [("erf", "runs/erf"), ("tanh", "runs/tanh"), ("erf", "recording")]:
        taper("rerun", "ttm", "recording.npz", folder, "--gelu", form)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_order(taper, fixtures, rng, page):
    write_language_model(fixtures, rng)
    write_classifiers(fixtures)
    write_dumps(rng)
    write_quantized_model(fixtures)
    write_forecaster(taper, fixtures, rng)
    if "timeline dumps/" in page.read_text():
        taper("train", "--steps", 2, "--recipe", "hif8", "--dump", "dumps", "--dump-every", 1)
    for shown in commands_in(page):
        command = shown
        for pattern, replacement in SMALLER.items():
            command = re.sub(pattern, replacement, command)
        done = taper.shell(command)
        differs = "--example" in shown or "runs/erf runs/tanh" in shown
        assert done.returncode == int(differs), f"{shown}\n{done.stderr}"
