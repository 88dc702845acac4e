"""What every part of the benchmark uses to time, to run and to print."""

import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def cost(*command: object) -> tuple[float, float]:
    """In seconds and megabytes."""
    start = time.perf_counter()
    timed = ["/usr/bin/time", "-f", "%M", *map(str, command)]
    done = subprocess.run(timed, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return time.perf_counter() - start, int(done.stderr.split()[-1]) * 1024 / 1e6


def json_of(*command: object) -> Any:
    done = subprocess.run([str(part) for part in command], check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def downloaded(model: str) -> Path:
    return Path(
        snapshot_download(model, allow_patterns=["*.json", "model.safetensors", "vocab.txt"])
    )


def report(what: str, figure: str, target: str = "", met: bool = True) -> None:
    verdict = f"{'meets' if met else 'MISSES'} {target}" if target else ""
    print(f"  {what:<58}{figure:>26}  {verdict}", flush=True)
