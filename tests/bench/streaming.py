"""Peak memory and time of models that are read a layer at a time."""

import json
import math
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from measuring import downloaded, report

RECIPES = ("--recipe", "hif8", "--recipe", "fp8")
QWEN3_8B = {
    "model_type": "qwen3",
    "vocab_size": 151936,
    "hidden_size": 4096,
    "intermediate_size": 12288,
    "num_hidden_layers": 36,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
}
SMALL_EXPERTS = QWEN3_8B | {
    "model_type": "qwen3_moe",
    "vocab_size": 8192,
    "hidden_size": 1024,
    "moe_intermediate_size": 768,
    "num_hidden_layers": 4,
    "num_attention_heads": 8,
    "num_experts": 16,
    "num_experts_per_tok": 2,
}


def evaluated(taper: Path, *arguments: object) -> tuple[Any, float, float]:
    """The JSON, the seconds and the peak in megabytes."""
    start = time.perf_counter()
    command = ["/usr/bin/time", "-f", "%M", taper, "eval", *arguments, *RECIPES, "--json"]
    done = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True)
    megabytes = int(done.stderr.split()[-1]) * 1024 / 1e6
    return json.loads(done.stdout), time.perf_counter() - start, megabytes


def shapes_of(config: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    width, size = config["hidden_size"], config["head_dim"]
    queries, keys = size * config["num_attention_heads"], size * config["num_key_value_heads"]
    experts = config.get("num_experts", 0)
    hidden = config["moe_intermediate_size" if experts else "intermediate_size"]
    layer: dict[str, tuple[int, ...]] = {
        "input_layernorm": (width,),
        "post_attention_layernorm": (width,),
        "self_attn.q_norm": (size,),
        "self_attn.k_norm": (size,),
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, queries),
    }
    if experts:
        layer["mlp.gate"] = (experts, width)
    for block in [f"mlp.experts.{index}" for index in range(experts)] or ["mlp"]:
        layer |= {f"{block}.{own}_proj": (hidden, width) for own in ("gate", "up")}
        layer[f"{block}.down_proj"] = (width, hidden)
    table = (config["vocab_size"], width)
    return {"model.embed_tokens": table, "model.norm": (width,), "lm_head": table} | {
        f"model.layers.{index}.{name}": shape
        for index in range(config["num_hidden_layers"])
        for name, shape in layer.items()
    }


def write_synthetic(folder: Path, config: dict[str, Any]) -> None:
    """BF16 weights that repeat one block of normal values, and random token ids."""
    rng = np.random.default_rng(1)
    block = rng.normal(0, 0.02, (1 << 24) + 1).astype(ml_dtypes.bfloat16)
    shapes, header, end = shapes_of(config), {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * math.prod(shape)
        header[f"{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": (start, end)}
    text = json.dumps(header).encode()
    with (folder / "model.safetensors").open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for shape in shapes.values():
            source = block[rng.integers(1000) :] if len(shape) > 1 else np.ones(1, block.dtype)
            np.resize(source, math.prod(shape)).tofile(file)
    (folder / "config.json").write_text(json.dumps(config))
    np.save(folder / "ids.npy", rng.integers(config["vocab_size"], size=1 << 15))


def synthetic_peak(taper: Path, config: dict[str, Any], *flags: object) -> tuple[float, float]:
    with tempfile.TemporaryDirectory(dir=taper.parent) as scratch:
        write_synthetic(Path(scratch), config)
        result, took, peak = evaluated(taper, scratch, "--data", Path(scratch) / "ids.npy", *flags)
    assert result["streamed"]
    assert result["kl"] > 0
    return took, peak


def against_whole(taper: Path, text: Path) -> None:
    print("SmolLM2-1.7B under HiF8 and FP8, on 2 windows of 1,024 tokens")
    run = (downloaded("HuggingFaceTB/SmolLM2-1.7B"), "--data", text, "--windows", 2)
    held, held_time, held_peak = evaluated(taper, *run, "--memory-limit", 1000)
    own, took, peak = evaluated(taper, *run, "--memory-limit", 2)
    report("Held whole", f"{held_time:.0f} s, {held_peak:.0f} MB")
    report("Streamed: peak memory", f"{peak:.0f} MB", "2000 MB", peak < 2000)
    ratio = took / held_time
    report("Streamed: time", f"{took:.0f} s ({ratio:.2f}x)", "1.15x", ratio <= 1.15)
    mine, theirs = ([(row["loss"], row["kl"]) for row in side["results"]] for side in (own, held))
    report("The figures", "equal" if mine == theirs else "differ", "equal", mine == theirs)


def growth(taper: Path) -> None:
    print("A small synthetic mixture of experts under a limit of 0.6 GB, in windows of 128 tokens")
    flags = ("--context", 128, "--memory-limit", 0.6, "--windows")
    first = synthetic_peak(taper, SMALL_EXPERTS, *flags, 64)[1]
    report("4 layers, 16 experts, 64 windows", f"{first:.0f} MB")
    for what, changes, windows in (
        ("3 times the layers", {"num_hidden_layers": 12}, 64),
        ("3 times the experts", {"num_experts": 48}, 64),
        ("3 times the windows", {}, 192),
    ):
        peak = synthetic_peak(taper, SMALL_EXPERTS | changes, *flags, windows)[1]
        report(what, f"{peak:.0f} MB", "within 10%", peak < 1.1 * first)


def streaming(taper: Path, data: Path) -> None:
    against_whole(taper, data / "tinyshakespeare.txt")
    growth(taper)
    print("A synthetic model of Qwen3-8B's shape under HiF8 and FP8, on 1,024 tokens")
    took, peak = synthetic_peak(taper, QWEN3_8B, "--windows", 1, "--memory-limit", 6)
    report(f"Peak memory, in {took:.0f} s", f"{peak:.0f} MB", "6000 MB", peak < 6000)
