"""How soon the window answers."""

import tempfile
from pathlib import Path

from measuring import downloaded, json_of, report
from streaming import QWEN3_8B, write_synthetic

SCREEN = ["xvfb-run", "-a", "-s", "-screen 0 1440x900x24"]


# DeepSeek-V3's count of matrices, at a width that two cores can score.
MANY_EXPERTS = QWEN3_8B | {
    "model_type": "qwen3_moe",
    "vocab_size": 256,
    "hidden_size": 32,
    "moe_intermediate_size": 32,
    "num_hidden_layers": 59,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "num_experts": 256,
    "num_experts_per_tok": 8,
}


def window(build: Path, model: Path) -> None:
    times = json_of(*SCREEN, build / "taper_window_bench", model)
    print("The window, in ms: median (p90)")
    for name, what, target in [
        ("list", "From opening to the tensor list", 200),
        ("exact", "From opening to exact figures in three formats", 0),
        ("format", "A new 8-bit format, to the whole model redrawn", 30),
        ("target", "A new scale for every tensor, to the same", 30),
        ("drag", "One tensor's scale, to its charts redrawn", 0),
    ]:
        median, p90 = times[name]["median"], times[name]["p90"]
        report(what, f"{median} ({p90})", f"{target} ms" if target else "", median <= target)


def harm_map(build: Path, data: Path) -> None:
    print("The model's map, with four recipes")
    bench = [*SCREEN, build / "taper_window_bench", "map"]
    real = json_of(*bench, downloaded("HuggingFaceTB/SmolLM2-135M"), data / "tinyshakespeare.txt")
    first = real["first"] / 1000
    report("SmolLM2-135M, from the drop to a first map", f"{first:.1f} s", "15 s", first <= 15)
    report("The same, to all recipes and a staircase", f"{real['all'] / 1000:.1f} s")
    with tempfile.TemporaryDirectory(dir=build) as scratch:
        write_synthetic(Path(scratch), MANY_EXPERTS)
        many = json_of(*bench, scratch, Path(scratch) / "ids.npy")
    for what, times, target in [
        ("SmolLM2-135M", real, 16),
        ("45,608 synthetic matrices", many, 50),
    ]:
        median, p90 = times["slider"]["median"], times["slider"]["p90"]
        report(
            f"A move of the slider, {what}",
            f"{median} ({p90}) ms",
            f"{target} ms",
            median <= target,
        )


def stalls(build: Path, model: Path) -> None:
    print(f"3,000 random actions in the window, with {model.name} among the files")
    small = Path(__file__).parents[1] / "fixtures" / "models"
    files = [model, small / "gpt2", small / "ids.npy"]
    longest = json_of(*SCREEN, build / "taper_window_bench", "random", 1, 3000, *files)["stalls"]
    for action in sorted(longest, key=longest.get, reverse=True)[:3]:
        met = longest[action] < 100
        report(f"The longest stall after '{action}'", f"{longest[action]} ms", "100 ms", met)
