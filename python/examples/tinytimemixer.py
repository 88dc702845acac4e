"""Records TinyTimeMixer with each form of GELU, as docs/tutorial-gelu.md describes.

Usage: python tinytimemixer.py MODEL_FOLDER OUTPUT_FOLDER
"""

import sys
from functools import partial
from pathlib import Path
from unittest import mock

import torch
from tsfm_public.models.tinytimemixer import TinyTimeMixerForPrediction

import taper


def record(model: torch.nn.Module, folder: Path, approximate: str) -> None:
    # The model calls nn.functional.gelu. This stands in for a device that has its own idea of it.
    gelu = partial(torch.nn.functional.gelu, approximate=approximate)
    recorder = taper.Recorder(model, folder)
    torch.manual_seed(42)
    with mock.patch("torch.nn.functional.gelu", gelu), torch.no_grad():
        for _ in range(10):
            with recorder.step():
                model(torch.randn(2, 512, 1))


if __name__ == "__main__":
    mixer = TinyTimeMixerForPrediction.from_pretrained(sys.argv[1]).eval()
    record(mixer, Path(sys.argv[2]) / "erf", "none")
    record(mixer, Path(sys.argv[2]) / "tanh", "tanh")
