"""What transformers and granite-tsfm make of a window, under the names that Taper records."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from transformers import AutoModelForCausalLM
from tsfm_public.models.tinytimemixer import TinyTimeMixerForPrediction


def language_model(folder: Path) -> Any:
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()


def classifier_with_processor(folder: Path, takes_text: bool) -> tuple[Any, Any]:
    if takes_text:
        model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
        return model.eval(), transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForImageClassification.from_pretrained(folder, use_kernels=False)
    return model.eval(), transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")


def mixer(folder: Path) -> Any:
    return TinyTimeMixerForPrediction.from_pretrained(folder).eval()


def perplexity(model: Any, ids: Any, context: int) -> float:
    windows = torch.as_tensor(ids[: len(ids) // context * context]).view(-1, 1, context)
    with torch.no_grad():
        return float(torch.stack([model(own, labels=own).loss for own in windows]).mean().exp())


def series_windows(table: Any, context: int, horizon: int) -> tuple[Any, Any]:
    """Pasts and futures from every row on, as [window, time, column]."""
    windows = torch.from_numpy(table.astype(np.float32)).unfold(0, context + horizon, 1).mT
    return windows[:, :context], windows[:, context:]


def forecast(model: Any, pasts: Any) -> Any:
    """With a row for each window and column."""
    return model(pasts).prediction_outputs.mT.flatten(0, 1)
