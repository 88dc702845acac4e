"""How soon the window answers."""

from pathlib import Path

from measuring import json_of, report

SCREEN = ["xvfb-run", "-a", "-s", "-screen 0 1440x900x24"]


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


def stalls(build: Path, model: Path) -> None:
    print(f"3,000 random actions in the window, with {model.name} among the files")
    small = Path(__file__).parents[1] / "fixtures" / "models"
    files = [model, small / "gpt2", small / "ids.npy"]
    longest = json_of(*SCREEN, build / "taper_window_bench", "random", 1, 3000, *files)["stalls"]
    for action in sorted(longest, key=longest.get, reverse=True)[:3]:
        met = longest[action] < 100
        report(f"The longest stall after '{action}'", f"{longest[action]} ms", "100 ms", met)
