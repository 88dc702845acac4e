"""What a model's outputs are scored against, and the figures of `taper eval` from those scores."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor, nn

Task = Literal["language", "classes", "forecast"]
Figures = dict[str, Any]

#: The label of a row that is not scored, as in PyTorch and transformers.
IGNORED = -100
_ROWS_AT_ONCE = 128


@dataclass(frozen=True)
class Batch:
    """A model's arguments, and the labels or targets of its outputs."""

    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    labels: Tensor | None

    @classmethod
    def of(cls, batch: Any, device: torch.device, passes_labels: bool) -> "Batch":
        def moved(value: Any) -> Any:
            return value.to(device) if isinstance(value, Tensor) else value

        labels = None
        if isinstance(batch, tuple | list) and len(batch) in (1, 2):
            batch, labels = batch[0], batch[1] if len(batch) == 2 else None
        if isinstance(batch, Tensor):
            return cls((moved(batch),), {}, moved(labels))
        if not isinstance(batch, Mapping):
            raise TypeError(
                "a batch must be a tensor, a mapping of the model's arguments, or either of them "
                f"with labels in a pair, not {type(batch).__name__}"
            )
        kwargs = {name: moved(value) for name, value in batch.items()}
        labels = kwargs.pop("labels", moved(labels))
        if passes_labels and labels is not None:
            kwargs["labels"] = labels
        return cls((), kwargs, labels)

    @property
    def first(self) -> Tensor:
        """The model's main input."""
        values = (*self.args, self.kwargs.get("input_ids"), *self.kwargs.values())
        return next(own for own in values if isinstance(own, Tensor))

    def labels_repeat_input(self, shift: int) -> bool:
        """Whether each label, unless it is ignored, is the token that many places further on."""
        if self.labels is None or self.labels.shape != self.first.shape:
            return False
        labels = self.labels[:, : self.labels.shape[1] - shift]
        return bool(((labels == self.first[:, shift:]) | (labels == IGNORED)).all())

    def run(self, model: nn.Module) -> Tensor:
        """The logits, or else the first tensor of the result."""
        result = model(*self.args, **self.kwargs)
        if isinstance(result, Mapping):
            result = (result.get("logits"), *result.values())
        for own in result if isinstance(result, tuple | list) else (result,):
            if isinstance(own, Tensor) and own.is_floating_point() and own.dim() > 0:
                return own
        raise TypeError("the model gives no tensor of floats to score")


def task_of(model: nn.Module, batch: Batch, outputs: Tensor) -> Task:
    labels, first = batch.labels, batch.first
    if labels is not None and labels.is_floating_point():
        return "forecast"
    per_token = outputs.dim() == 3 and outputs.shape[:2] == first.shape
    if per_token and not first.is_floating_point():
        if hasattr(model, "can_generate"):
            is_decoder = not getattr(getattr(model, "config", None), "is_encoder_decoder", False)
            if model.can_generate() and is_decoder:  # type: ignore[operator]
                return "language"
        elif labels is None or batch.labels_repeat_input(0) or batch.labels_repeat_input(1):
            return "language"
    is_logits = labels is not None or outputs.dim() == 2 or hasattr(model, "num_labels")
    return "classes" if is_logits and outputs.shape[-1] > 1 else "forecast"


def rows_of(task: Task, batch: Batch, outputs: Tensor) -> tuple[Tensor, Tensor | None]:
    """The outputs that are scored, with a row for each prediction, and their labels."""
    labels, mask = batch.labels, batch.kwargs.get("attention_mask")
    if task == "forecast":
        if labels is not None and labels.numel() != outputs.numel():
            raise ValueError(f"the targets are {labels.shape}, and the outputs {outputs.shape}")
        rows = outputs.reshape(len(outputs), -1)
        return rows, None if labels is None else labels.reshape(rows.shape)
    kept = torch.ones(outputs.shape[:-1], dtype=torch.bool, device=outputs.device)
    if mask is not None and mask.shape == kept.shape and "labels" not in batch.kwargs:
        kept = mask.to(kept.device) != 0
    # Transformers' labels are the input itself, and nanoGPT's are already the next tokens.
    if task == "language" and (labels is None or batch.labels_repeat_input(0)):
        labels = (batch.first if labels is None else labels)[:, 1:]
        outputs, kept = outputs[:, :-1], kept[:, :-1] & kept[:, 1:]
    if labels is None:
        return outputs[kept], None
    if labels.shape != kept.shape:
        raise ValueError(f"the labels are {labels.shape}, and the logits {outputs.shape}")
    labels = labels.to(kept.device).long()
    kept = kept & (labels != IGNORED)
    if ((labels[kept] < 0) | (labels[kept] >= outputs.shape[-1])).any():
        raise ValueError(f"a label is not among the model's {outputs.shape[-1]} classes")
    return outputs[kept], labels[kept]


@dataclass
class Tally:
    """Sums one recipe's scores over batches, in float64 on the CPU."""

    task: Task
    count: int = 0
    _sums: dict[str, float] = field(default_factory=dict)

    def add(self, rows: Tensor, reference: Tensor, labels: Tensor | None) -> None:
        self.count += len(rows)
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            piece = slice(first, first + _ROWS_AT_ONCE)
            scores = self._scores(
                rows[piece].cpu().double(),
                reference[piece].cpu().double(),
                None if labels is None else labels[piece].cpu(),
            )
            for name, values in scores.items():
                self._sums[name] = self._sums.get(name, 0) + float(values.double().sum())

    def _scores(self, own: Tensor, exact: Tensor, labels: Tensor | None) -> dict[str, Tensor]:
        if self.task == "forecast":
            scores = {"deviation": (own - exact).square().mean(1)}
            if labels is not None:
                scores["mse"] = (own - labels).square().mean(1)
                scores["reference_mse"] = (exact - labels).square().mean(1)
            return scores
        own, exact = own.log_softmax(1), exact.log_softmax(1)
        kl = torch.where(exact == -math.inf, 0, exact.exp() * (exact - own)).sum(1)
        choices = torch.where(own.isnan().any(1), -1, own.argmax(1))
        scores = {"kl": kl, "squared_kl": kl.square(), "top1_agreement": choices == exact.argmax(1)}
        if labels is not None:
            loss, reference_loss = (-side.gather(1, labels[:, None]) for side in (own, exact))
            scores |= {
                "loss": loss,
                "reference_loss": reference_loss,
                "squared_excess": (loss - reference_loss).square(),
                "accuracy": choices == labels,
                "reference_accuracy": exact.argmax(1) == labels,
            }
        return scores

    def figures(self) -> Figures:
        """With the keys of `taper eval --json`, and None for what is not known or not finite."""

        def mean(name: str) -> Tensor:
            return torch.tensor(self._sums.get(name, math.nan), dtype=torch.float64) / self.count

        def error(squares: str, centre: Tensor) -> Tensor:
            return ((mean(squares) - centre**2).clamp(min=0) / (self.count - 1)).sqrt()

        if self.task == "forecast":
            figures = {name: mean(name) for name in ("mse", "reference_mse", "deviation")}
            figures["change"] = mean("mse") / mean("reference_mse") - 1
        else:
            names = ("loss", "reference_loss", "top1_agreement", "accuracy", "reference_accuracy")
            excess = mean("loss") - mean("reference_loss")
            figures = {name: mean(name) for name in names} | {
                "kl": mean("kl").clamp(min=0),
                "kl_error": error("squared_kl", mean("kl")),
                "change": excess.expm1(),
                "change_error": excess.exp() * error("squared_excess", excess),
            }
        if self.task == "language":
            figures["perplexity"] = mean("loss").exp()
            figures["reference_perplexity"] = mean("reference_loss").exp()
        return {name: float(own) if own.isfinite() else None for name, own in figures.items()}
