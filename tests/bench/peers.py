"""Checks real models in FP32 against tokenizers, transformers and granite-tsfm."""

import argparse
import json
import logging
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import family_golden
import model_golden
import numpy as np
import torch
from measuring import downloaded, json_of, report
from peer_models import (
    classifier_with_processor,
    forecast,
    language_model,
    mixer,
    perplexity,
    series_windows,
)
from PIL import Image
from safetensors.torch import load_file
from sklearn.datasets import load_sample_images
from tokenizers import Tokenizer
from verdicts import verdicts

ODD_TEXT = (
    "Café naïve cafe\u0301 Ångström, 東京タワーと한국어 中文。🙂👩‍👩‍👧 it's I'LL 3.14159 ½ ٣\r\n"
    "  two\t\ttabs \u00a0\u3000 \u180e\x85\x1c\x04   \n\n\n<|endoftext|> <|im_start|>end   "
)
CONTEXT = 1024


def check(what: str, error: float, limit: float) -> bool:
    report(what, f"{error:.2g}", f"{limit:g}", error <= limit)
    return error <= limit


def recorded(taper: Path, folder: Path, *flags: object) -> tuple[Any, Any]:
    """The JSON of an evaluation in FP32, and the outputs of its first pass."""
    with tempfile.TemporaryDirectory() as scratch:
        dump = Path(scratch) / "outputs.safetensors"
        record = ("--record", "outputs", "--dump", dump)
        result = json_of(taper, "eval", folder, "--recipe", "fp32", "--json", *record, *flags)
        return result, load_file(dump)["outputs"].clone()


def language(taper: Path, name: str, data: Path, windows: int = 4) -> list[bool]:
    print(name)
    folder = downloaded(name)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    text = data.read_text() + ODD_TEXT
    ids = tokenizer.encode(text, add_special_tokens=False).ids
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(text.encode())
        mine = json_of(taper, "tokenize", folder, "--data", file.name, "--json")["ids"]
    differing = abs(len(ids) - len(mine)) + sum(a != b for a, b in zip(ids, mine, strict=False))

    model = language_model(folder)
    result, outputs = recorded(taper, folder, "--data", data, "--range", f":{windows * CONTEXT}")
    with torch.no_grad():
        logits = model(torch.tensor([ids[:CONTEXT]])).logits[0]
    error = (outputs - logits).abs().max() / (logits.max() - logits.min())
    theirs = perplexity(model, ids[: windows * CONTEXT], CONTEXT)
    return [
        check(f"Ids that differ, of {len(ids):,}", differing, 0),
        check("Largest error of a logit, over their range", float(error), 1e-4),
        check(
            f"Perplexity {theirs:.3f}, relative error", abs(result["perplexity"] / theirs - 1), 1e-3
        ),
    ]


def classifier(taper: Path, name: str, examples: list[Any]) -> list[bool]:
    """The examples are texts or images, which each side prepares for itself."""
    print(name)
    folder = downloaded(name)
    model, prepare = classifier_with_processor(folder, isinstance(examples[0], str))
    errors = []
    for example in examples:
        inputs = prepare(example, return_tensors="pt")
        with torch.no_grad(), tempfile.TemporaryDirectory() as scratch:
            logits = model(**inputs).logits
            raw = Path(scratch) / ("raw.txt" if isinstance(example, str) else "raw.png")
            raw.write_text(example) if isinstance(example, str) else example.save(raw)
            np.savez(f"{scratch}/inputs.npz", **{key: own.numpy() for key, own in inputs.items()})
            outputs = [
                recorded(taper, folder, "--data", own)[1] for own in (f"{scratch}/inputs.npz", raw)
            ]
        errors.append(
            [float((own - logits).abs().max() / (logits.max() - logits.min())) for own in outputs]
        )
    same, prepared = np.max(errors, 0)
    return [
        check("Largest error of a logit, over their range", same, 1e-4),
        check("The same, with the input prepared by Taper", prepared, 2e-3),
    ]


def series(taper: Path, name: str, data: Path) -> list[bool]:
    """On ETTh1's usual split: standardized by its first year, and tested on rows 11520 to 14400."""
    print(name)
    folder = downloaded(name)
    table = np.loadtxt(data, delimiter=",", skiprows=1, usecols=range(1, 8))
    table = (table - table[:8640].mean(0)) / table[:8640].std(0)
    pasts, futures = series_windows(table[11520 - 512 : 14400], 512, 96)
    model = mixer(folder)
    with torch.no_grad():
        theirs = torch.cat([forecast(model, part) for part in pasts.split(64)])
    loss = float((theirs - futures.mT.flatten(0, 1)).square().mean())
    split = ("--range", "11520:14400", "--standardize-by", ":8640")
    result, outputs = recorded(taper, folder, "--data", data, *split)
    return [
        check(
            "Largest error of a forecast",
            float((outputs - theirs[: len(outputs)]).abs().max()),
            1e-5,
        ),
        check(
            f"Mean squared error {loss:.4f}, relative error", abs(result["mse"] / loss - 1), 1e-5
        ),
    ]


def gelu_case(taper: Path, name: str) -> list[bool]:
    """The figures of docs/tutorial-gelu.md."""
    print(f"{name}, recorded with each form of GELU")
    folder = downloaded(name)
    example = Path(__file__).parents[2] / "python" / "examples" / "tinytimemixer.py"
    with tempfile.TemporaryDirectory() as scratch:
        runs = Path(scratch)
        subprocess.run([sys.executable, example, folder, runs], check=True, capture_output=True)

        def compared(reference: str, other: str) -> tuple[Any, Any]:
            command: list[Path | str] = [taper, "compare", runs / reference, runs / other, "--json"]
            result = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
            by_name = {own["name"]: own for own in result["tensors"]}
            return result, by_name["output.prediction_outputs"]

        result, forecasts = compared("erf", "tanh")
        first = "mixers.0.mixer_layers.0.patch_mixer.mlp.gelu().output"
        passed = [result["cause"] == "gelu" and result["first_divergence"].endswith(first)]
        report("The cause, in the first mixer's MLP", result["cause"], "gelu", passed[0])
        errors = f"{forecasts['max_abs_error']:.2e}; {forecasts['mean_abs_error']:.2e}"
        report("Largest and mean error of the forecasts", errors)
        for form in ("erf", "tanh"):
            json_of(taper, "rerun", folder, runs / form, runs / "own", "--gelu", form, "--json")
            error = compared(form, "own")[1]["max_abs_error"]
            passed.append(check(f"Largest error of Taper's own run, both on {form}", error, 1e-6))
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev peers", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("--data", type=Path, help="a folder with tinyshakespeare.txt and ETTh1.csv")
    choice.add_argument("--write-fixtures", action="store_true", help=model_golden.__doc__)
    parser.add_argument(
        "--verdicts",
        type=int,
        nargs="+",
        metavar="SEED",
        help="count the false alarms and misses of compare instead, with these inputs",
    )
    arguments = parser.parse_args()
    logging.disable(logging.INFO)  # granite-tsfm switches it on for every library.
    if arguments.write_fixtures:
        model_golden.write()
        family_golden.write()
        return
    taper = arguments.build / "taper"
    if arguments.verdicts:
        verdicts(taper, arguments.data, arguments.verdicts)
        return
    text = arguments.data / "tinyshakespeare.txt"
    photos = [Image.fromarray(own) for own in load_sample_images().images]
    sentences = [" ".join(ODD_TEXT.split()), "A dull film, but a wonderful score."]
    passed = [
        *language(taper, "openai-community/gpt2", text),
        *language(taper, "HuggingFaceTB/SmolLM2-135M", text),
        *language(taper, "HuggingFaceTB/SmolLM2-1.7B", text, windows=1),
        *classifier(taper, "microsoft/resnet-50", photos),
        *classifier(taper, "google/vit-base-patch16-224", photos),
        *classifier(taper, "distilbert/distilbert-base-uncased-finetuned-sst-2-english", sentences),
        *series(taper, "ibm-granite/granite-timeseries-ttm-r2", arguments.data / "ETTh1.csv"),
        *gelu_case(taper, "ibm-granite/granite-timeseries-ttm-r2"),
    ]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
