"""Times `taper compare` on two dumps of 2 GB, beside a NumPy script with the same figures."""

import json
import math
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from measuring import report

TENSORS = 40
SHAPE = (3125, 4000)
#: Rows at a time. Pieces that stay in the cache make the script faster than whole tensors do.
ROWS = 8


def write_dumps(folder: Path) -> None:
    """They part at the middle tensor, so that half are read twice and a cause is searched for."""
    rng = np.random.default_rng(1)
    for side in ("a", "b"):
        (folder / side).mkdir()
    values, noise = rng.standard_normal((2, *SHAPE), dtype=np.float32)
    for index in range(TENSORS):
        own = np.roll(values, 1001 * index)
        np.save(folder / "a" / f"{index}.npy", own)
        np.save(
            folder / "b" / f"{index}.npy", own + noise * (1e-7 if index < TENSORS // 2 else 1e-3)
        )


def ranks(values: Any) -> Any:
    bits = values.view(np.int32)
    return np.where(bits < 0, -(bits & 0x7FFFFFFF), bits).astype(np.int64)


def numpy_figures(reference: Any, other: Any) -> dict[str, float]:
    """For finite float32 matrices, with sums in float64."""
    pieces = [slice(row, row + ROWS) for row in range(0, len(reference), ROWS)]
    squares = sum(float(np.square(reference[rows], dtype=np.float64).sum()) for rows in pieces)
    amax = max(float(np.abs(reference[rows]).max()) for rows in pieces)
    atol = 6e-5 * max(math.sqrt(squares / reference.size), amax / 4)
    sums, maxima = np.zeros(10), np.zeros(3)
    worst = 0
    for rows in pieces:
        a, b = reference[rows], other[rows]
        x, y = a.ravel().astype(np.float64), b.ravel().astype(np.float64)
        error, size, ulps = np.abs(y - x), np.abs(x), np.abs(ranks(a) - ranks(b))
        place = int(error.argmax())
        worst = rows.start * a.shape[1] + place if error[place] > maxima[0] else worst
        relative = np.divide(error, size, out=np.zeros_like(error), where=size > 0)
        maxima = np.maximum(maxima, [error[place], relative.max(), ulps.max()])
        sums += [
            error.sum(),
            error @ error,
            x @ y,
            y @ y,
            ulps.sum(),
            np.count_nonzero(error <= atol),
            np.count_nonzero(np.sign(a) == np.sign(b)),
            np.count_nonzero(a.argmax(1) == b.argmax(1)),
            np.count_nonzero(np.sign(np.diff(a)) == np.sign(np.diff(b))),
            np.count_nonzero(np.isfinite(a) != np.isfinite(b)),
        ]
    count = reference.size
    return {
        "max_abs_error": maxima[0],
        "max_relative_error": maxima[1],
        "max_ulps": maxima[2],
        "mean_abs_error": sums[0] / count,
        "relative_error": math.sqrt(sums[1] / squares),
        "rmse": math.sqrt(sums[1] / count),
        "sqnr_db": 10 * math.log10(squares / sums[1]),
        "cosine": sums[2] / math.sqrt(squares * sums[3]),
        "mean_ulps": sums[4] / count,
        "within_tolerance": sums[5] / count,
        "sign_agreement": sums[6] / count,
        "argmax_agreement": sums[7] / len(reference),
        "step_agreement": sums[8] / (count - len(reference)),
        "unmatched_nonfinite": sums[9],
        "worst_row": worst // reference.shape[1],
    }


def comparing(taper: Path) -> None:
    print("Comparing two dumps of 2 GB, from the page cache")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        folder = Path(scratch)
        write_dumps(folder)
        os.sync()
        command = ["/usr/bin/time", "-f", "%M", str(taper), "compare", "a", "b", "--json"]
        mine, theirs, peak = [], [], 0.0
        for _ in range(3):
            start = time.perf_counter()
            done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
            mine.append(time.perf_counter() - start)
            peak = max(peak, int(done.stderr.split()[-1]) * 1024 / 1e6)
            start = time.perf_counter()
            expected = [
                numpy_figures(
                    *(
                        np.asarray(np.load(folder / side / f"{index}.npy", mmap_mode="r"))
                        for side in "ab"
                    )
                )
                for index in range(TENSORS)
            ]
            theirs.append(time.perf_counter() - start)

    for got, wanted in zip(json.loads(done.stdout)["tensors"], expected, strict=True):
        got["worst_row"] = got["worst_index"][0]
        for key, figure in wanted.items():
            if not math.isclose(got[key], figure, rel_tol=1e-6):
                raise SystemExit(f"{key} of {got['name']} is {got[key]}, and NumPy's {figure}")
    took, baseline = statistics.median(mine), statistics.median(theirs)
    ratio = baseline / took
    report("Taper; NumPy", f"{took:.2f} s; {baseline:.1f} s ({ratio:.1f}x)", "5x", ratio >= 5)
    report("  peak memory", f"{peak:.0f} MB", "500 MB", peak < 500)
