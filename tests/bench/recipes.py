"""What tuned recipes and exports cost on real models, beside llm-compressor."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch
from measuring import downloaded, json_of, report, seconds
from transformers import AutoModelForCausalLM

CONTEXT, CALIBRATION, MEASURED = 512, 16, 4
#: Four windows leave a standard error of about 5%, so the exports are compared on more too.
MEASURED_CLOSELY = 24
#: A text that no model has seen, and that is nothing like the calibration's.
MANUAL = [
    Path(__file__).parents[2] / f"docs/{own}.md"
    for own in ("training", "compare", "inputs", "window")
]
#: Taper's recipe, llm-compressor's scheme, and the target for KL.
EXPORTS = {
    "FP8": ("fp8,scaling=channel,with=gptq", "FP8_DYNAMIC", 0.0115),
    "NVFP4 weights": ("fp8,format=nvfp4,inputs=bf16,with=gptq", "NVFP4A16", 0.060),
}


def spread(windows: torch.Tensor, count: int) -> torch.Tensor:
    return windows[[index * len(windows) // count for index in range(count)]]


def windows_of(taper: Path, folder: Path, *texts: Path) -> torch.Tensor:
    with tempfile.NamedTemporaryFile() as joined:
        Path(joined.name).write_bytes(b"".join(own.read_bytes() for own in texts))
        ids = json_of(taper, "tokenize", folder, "--data", joined.name, "--json")["ids"]
    return torch.tensor(ids[: len(ids) // CONTEXT * CONTEXT]).view(-1, CONTEXT)


def compress(folder: str, windows: str, scheme: str, out: str) -> None:
    from llmcompressor import oneshot
    from llmcompressor.modifiers.quantization import GPTQModifier

    from datasets import Dataset

    ids = json.loads(Path(windows).read_text())
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)

    def work() -> None:
        oneshot(
            model=model,
            dataset=Dataset.from_dict(
                {"input_ids": ids, "attention_mask": [[1] * CONTEXT] * len(ids)}
            ),
            recipe=GPTQModifier(targets="Linear", scheme=scheme, ignore=["lm_head"]),
            max_seq_length=CONTEXT,
            num_calibration_samples=len(ids),
            shuffle_calibration_samples=False,
        )
        model.save_pretrained(out, save_compressed=True)

    print(seconds(work))


def divergences(original: Any, folders: list[Path], windows: torch.Tensor) -> torch.Tensor:
    """As transformers runs each folder in FP32, with a row for each folder and window."""
    models = [AutoModelForCausalLM.from_pretrained(own, dtype=torch.float32) for own in folders]
    rows = []
    with torch.no_grad():
        for model in models:
            # This unpacks the weights, and 4-bit ones come out in BF16.
            with torch.autocast("cpu"):
                model(windows[:1, :2])
            torch.nn.Module.float(model)
        for window in windows:
            exact = original(window[None]).logits[0, :-1].log_softmax(-1)
            own = [model(window[None]).logits[0, :-1].log_softmax(-1) for model in models]
            rows.append([float((exact.exp() * (exact - one)).sum(-1).mean()) for one in own])
    return torch.tensor(rows).T


def exports(taper: Path, folder: Path, text: Path, flags: tuple[object, ...]) -> None:
    windows, manual = windows_of(taper, folder, text), windows_of(taper, folder, *MANUAL)
    first, second = windows[: len(windows) // 2], windows[len(windows) // 2 :]
    original = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    for name, (recipe, scheme, target) in EXPORTS.items():
        print(f"{name} with GPTQ, exported as compressed-tensors and run by transformers")
        with tempfile.TemporaryDirectory() as scratch:
            own, theirs, calibration = (Path(scratch, f"{scheme}-{part}") for part in "abc")
            calibration.write_text(json.dumps(spread(first, CALIBRATION).tolist()))
            command = ("export", folder, *flags, "--recipe", recipe, "--for", "compressed-tensors")
            took = seconds(partial(json_of, taper, *command, "-o", own, "--json"))
            peer = [sys.executable, __file__, str(folder), str(calibration), scheme, str(theirs)]
            done = subprocess.run(peer, check=True, capture_output=True, text=True)
            peer_took = float(done.stdout.split()[-1])
            times = f"{took:.0f} s, {peer_took:.0f} s"
            report("Time of Taper, and of llm-compressor", times, "half", took < peer_took / 2)
            kls = divergences(original, [own, theirs], spread(second, MEASURED_CLOSELY))
            few = kls[:, :: MEASURED_CLOSELY // MEASURED].mean(1)
            report(
                f"KL on {MEASURED} windows",
                f"{few[0]:.4f}, {few[1]:.4f}",
                str(target),
                few[0] < target,
            )
            many, error = kls.mean(1), (kls[0] - kls[1]).std() / MEASURED_CLOSELY**0.5
            figures = f"{many[0]:.4f}, {many[1]:.4f} ± {error:.4f}"
            report(f"KL on {MEASURED_CLOSELY}", figures, "the peer", many[0] < many[1])
            other = divergences(original, [own, theirs], spread(manual, 8)).mean(1)
            figures = f"{other[0]:.4f}, {other[1]:.4f}"
            report("KL on Taper's manual", figures, "the peer", other[0] < other[1])
            run = ("eval", own, "--reference", folder, *flags, "--recipe", "fp32", "--json")
            mine = json_of(taper, *run, "--windows", MEASURED)["kl"]
            report("Taper's own KL on 4", f"{mine:.4f}", "within 10%", abs(few[0] / mine - 1) < 0.1)


def report_mixtures(result: Any) -> None:
    for row in result["results"][2:]:
        ratio = row["predicted_kl"] / row["kl"]
        figures = f"{row['bits_per_weight']:.2f} bits, {row['kl']:.4f}, predicted {ratio - 1:+.0%}"
        is_mixture = "mixed" in row["recipe"]
        report(row["recipe"], figures, "20%" if is_mixture else "", abs(ratio - 1) <= 0.2)


def mixtures(taper: Path, folder: Path, flags: tuple[object, ...]) -> None:
    print("Tuning HiF8 to 8.1 bits, with KL on the second half")
    result = json_of(taper, "tune", folder, *flags, "--windows", MEASURED, "--bits", 8.1, "--json")
    report_mixtures(result)
    for bits, target in ((8.1, 0.0100), (8.7, 0.005)):
        kl = min(row["kl"] for row in result["results"] if row["bits_per_weight"] <= bits)
        report(f"The least KL within {bits} bits", f"{kl:.4f}", str(target), kl <= target)


def ranking(taper: Path, folder: Path, text: Path) -> None:
    print("Ranking all layers on one window")
    run = partial(json_of, taper, "eval", folder, "--data", text, "--context", CONTEXT, "--json")
    plain, more = (seconds(partial(run, "--windows", own)) for own in (1, 5))
    ranked = seconds(partial(run, "--windows", 1, "--sensitivity")) - plain
    ratio = ranked / ((more - plain) / 4)
    report(
        "Time, in evaluations without their start", f"{ranked:.1f} s ({ratio:.1f})", "6", ratio <= 6
    )


def recipes(taper: Path, data: Path) -> None:
    folder, text = downloaded("HuggingFaceTB/SmolLM2-135M"), data / "tinyshakespeare.txt"
    flags = ("--data", text, "--context", CONTEXT, "--calibration-windows", CALIBRATION)
    ranking(taper, folder, text)
    mixtures(taper, folder, flags)
    exports(taper, folder, text, flags)


if __name__ == "__main__":
    compress(*sys.argv[1:])
