"""Measures what recipes cost any PyTorch model, as `taper eval` does for the families it runs."""

import json
import math
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from taper.dump import StrPath
from taper.layers import HIDDEN, wrap_layers
from taper.outputs import refusal, written_whole
from taper.recipe import Recipe, RecipeLike, as_recipe, format_of
from taper.recording import Patterns
from taper.scoring import Batch, Figures, Tally, Task, rows_of, task_of
from taper.simulation import Simulation

_KEY = "taper_evaluation"
_VERSION = 1
#: Where an amount of work is given in tokens, an example counts as this many.
_TOKENS_PER_EXAMPLE = 64
_PLURALS = {"language": "tokens", "classes": "examples", "forecast": "series"}
_SCALE_BITS = {"float": 32, "mx": 8, "nv": 8, "hif4": 32}


def _weight_bytes(layer: Simulation) -> int:
    """The codes, the scales and what the steps store."""
    rule, shape = layer.weight.rule, layer.matrix().shape
    own = rule.format
    tiles = math.prod(
        -(-size // (tile or size)) for size, tile in zip(shape, rule.tile, strict=True)
    )
    scale_bits = 0 if rule.scaling == "none" else tiles * _SCALE_BITS[own.scale_kind]
    total = -(-shape.numel() * own.bits // 8) + scale_bits // 8 + 4 * (own.scale_kind == "nv")
    for parameters in map(torch.tensor, layer.steps.values()):
        total += len(parameters) * (2 if (parameters.bfloat16() == parameters).all() else 4)
    return total + 2 * shape[0] * len(layer.steps.get("outliers", ()))


class _Contender:
    """A model under one recipe, whose layers can be switched on and off."""

    def __init__(
        self, model: nn.Module, recipe: Recipe, options: Mapping[str, Any], keeps: bool
    ) -> None:
        self.model, self.recipe = model, recipe
        self.seconds = 0.0
        self.applied = wrap_layers(model, recipe, **options)
        self.layers: dict[str, Simulation] = {
            name or "(the model)": module.forward
            for name, module in model.named_modules()
            if isinstance(module.forward, Simulation)
        }
        self.applied.remove()
        for layer in self.layers.values():
            layer.kept = [] if keeps else None

    def outputs(self, batch: Batch, layers: Collection[str] | None = None) -> Tensor:
        """With these layers quantized, by default all."""
        chosen = [own for name, own in self.layers.items() if layers is None or name in layers]
        with self.applied.wrapping(chosen):
            return batch.run(self.model)

    def size(self) -> Figures:
        inner = [own for own in self.layers.values() if not own.is_head] or [*self.layers.values()]
        by_weight = {own: own.numel() * own.element_size() for own in self.model.parameters()}
        embeddings = {own.weight for own in self.model.modules() if isinstance(own, nn.Embedding)}
        for layer in self.layers.values():
            if layer.module.weight in by_weight and layer.module.weight not in embeddings:
                by_weight[layer.module.weight] = _weight_bytes(layer)
        wide = [
            own
            for name, module in self.model.named_modules()
            for own in module.parameters(recurse=False)
            if (name or "(the model)") in self.applied.skipped and own.dim() > 1
        ]
        weights = sum(own.matrix().numel() for own in inner) + sum(own.numel() for own in wide)
        stored = sum(map(_weight_bytes, inner)) + sum(by_weight[own] for own in wide)
        return {
            "bytes": sum(by_weight.values()),
            "bits_per_weight": 8 * stored / weights,
            "linear_layers": len(inner) + len(wide),
            "narrow_layers": sum(
                max(own.weight.rule.format.bits, own.input.rule.format.bits) <= 8 for own in inner
            ),
        }

    def identity(self) -> Figures:
        return {"recipe": self.recipe.name, "format": format_of(self.recipe.all).name}


@contextmanager
def _for_inference(model: nn.Module) -> Iterator[None]:
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for module, mode in modes.items():
            module.training = mode


def _sample_text(count: int, task: Task) -> str:
    noun = _PLURALS[task]
    return f"{count:,} {noun[:-1] if count == 1 and task != 'forecast' else noun}"


def _ranking(contender: _Contender, batches: list[Batch], task: Task) -> Figures:
    """Tries each layer twice: as the only quantized one, and as the only one left alone."""
    names = list(contender.layers)
    whole = Tally(task)
    tallies = {name: (Tally(task), Tally(task)) for name in names}
    for batch in batches:
        exact, labels = rows_of(task, batch, contender.outputs(batch, ()))
        trials = [(whole, set(names))]
        for name, (alone, without) in tallies.items():
            trials += [(alone, {name}), (without, set(names) - {name})]
        for tally, layers in trials:
            tally.add(rows_of(task, batch, contender.outputs(batch, layers))[0], exact, labels)

    def harm(entry: Figures) -> float:
        divergence = entry["alone"]["deviation" if task == "forecast" else "kl"]
        return math.inf if divergence is None else float(divergence)

    entries = [
        {"layer": name, "order": order, "alone": alone.figures(), "without": without.figures()}
        for order, (name, (alone, without)) in enumerate(tallies.items())
    ]
    return contender.identity() | {
        "sample": _sample_text(whole.count, task),
        "whole": whole.figures(),
        "layers": sorted(entries, key=harm, reverse=True),
    }


def _notes_on(model: nn.Module, contenders: list[_Contender]) -> list[str]:
    notes = [
        "PyTorch ran the model, with the operands of its linear layers and convolutions rounded. "
        "Attention and all else stayed as they are, and the speeds are those of that simulation."
    ]
    types = {str(own.dtype) for own in model.parameters() if own.is_floating_point()}
    if narrow := sorted(types - {"torch.float32", "torch.float64"}):
        notes.append(f"The reference is the model in {' and '.join(narrow)}, not in FP32.")
    skipped = contenders[-1].applied.skipped
    for reason in dict.fromkeys(skipped.values()):
        names = [name for name in skipped if skipped[name] == reason]
        more = f" and {len(names) - 1} more" if len(names) > 1 else ""
        notes.append(f"Not quantized: {names[0]}{more}: {reason}.")
    return notes + [
        f"Under {own.recipe.name}: {note}." for own in contenders for note in own.applied.notes
    ]


def _check_output(path: Path, overwrite: bool) -> None:
    if path.suffix != ".json":
        raise ValueError(f"{path}: the name of an evaluation must end in .json")
    if path.exists() and not overwrite:
        with path.open("rb") as file:
            if _KEY.encode() not in file.read(256):
                raise refusal(path, "exists, and is no evaluation from Taper")


def evaluate(
    model: nn.Module,
    batches: Iterable[Any],
    recipes: RecipeLike | Iterable[RecipeLike] = "hif8",
    *,
    out: StrPath | None = None,
    task: Task | None = None,
    sensitivity_tokens: int = 512,
    exclude: Patterns = (),
    heads: Patterns | None = None,
    hidden: Patterns = HIDDEN,
    keep_weights: bool = True,
    overwrite: bool = False,
) -> Figures:
    """Runs the model as it is and under each recipe, and ranks the first recipe's layers.

    Returns what `taper eval --json` prints. The model is left as it was.

    Args:
        batches: Each is a tensor, a mapping of the model's arguments, or a pair of either with
            labels. A mapping may have `labels` too. They are read once.
        recipes: Presets' names, recipe files, or mappings with such a file's keys.
        out: A .json file for the results, which the window and `taper eval` open.
        task: "language" scores each next token, "classes" scores logits, and "forecast" takes the
            squared error of any outputs. By default the first batch decides.
        sensitivity_tokens: The layers are ranked on the first batches that have this many tokens,
            where an example counts as 64. With 0 they are not ranked.
        exclude, heads, hidden: See `apply`.
        keep_weights: Round the weights once, which holds a float32 copy for each recipe. Otherwise
            they are rounded again for every batch.
    """
    if task is not None and task not in _PLURALS:
        raise ValueError(f"there is no task '{task}': use {', '.join(_PLURALS)}")
    if out is not None:
        _check_output(Path(out), overwrite)
    listed: Any = [recipes] if isinstance(recipes, str | Path | Mapping | Recipe) else recipes
    chosen = [own for own in map(as_recipe, listed) if own.name != "fp32"]
    options = {"exclude": exclude, "heads": heads, "hidden": hidden}
    contenders = [
        _Contender(model, own, options, keep_weights) for own in (Recipe("fp32"), *chosen)
    ]
    device = next(model.parameters()).device
    # An encoder-decoder makes its decoder's input from the labels.
    passes_labels = getattr(getattr(model, "config", None), "is_encoder_decoder", False)
    tallies: list[Tally] = []
    excerpt: list[Batch] = []
    windows = context = tokens = 0
    with _for_inference(model):
        for batch in (Batch.of(own, device, passes_labels) for own in batches):
            for index, contender in enumerate(contenders):
                start = time.perf_counter()
                outputs = contender.outputs(batch, () if index == 0 else None)
                task = task or task_of(model, batch, outputs)
                tallies = tallies or [Tally(task) for _ in contenders]
                rows, labels = rows_of(task, batch, outputs)
                if index == 0:
                    exact = rows
                tallies[index].add(rows, exact, labels)
                contender.seconds += time.perf_counter() - start
            windows += len(batch.first)
            context = max(context, batch.first.shape[-1] if task == "language" else 0)
            if tokens < sensitivity_tokens:
                excerpt.append(batch)
                each = batch.first.shape[-1] if task == "language" else _TOKENS_PER_EXAMPLE
                tokens += each * len(batch.first)
        if task is None or not tallies or tallies[0].count == 0:
            raise ValueError("the batches have nothing to score")
        ranking = _ranking(contenders[1], excerpt, task) if excerpt and chosen else None

    plan = f"PyTorch {torch.__version__}"
    results = [
        own.identity()
        | tally.figures()
        | own.size()
        | {f"{_PLURALS[task]}_per_second": tally.count / own.seconds, "plan": plan}
        for own, tally in zip(contenders, tallies, strict=True)
    ]
    evaluation = (
        {_KEY: _VERSION, "task": task}
        | results[min(1, len(chosen))]
        | {
            "model": Path(getattr(model, "name_or_path", "")).name or type(model).__name__,
            "architecture": type(model).__name__,
            "parameters": sum(own.numel() for own in model.parameters()),
            "data": "batches from Python",
            "sample": _sample_text(tallies[0].count, task),
            "device": str(device).upper(),
            "context": context,
            "windows": windows,
            "predictions": tallies[0].count,
            "notes": _notes_on(model, contenders),
            "results": results,
        }
    )
    if ranking is not None:
        evaluation["sensitivity"] = ranking
    if out is not None:
        with written_whole(Path(out)) as file:
            file.write(json.dumps(evaluation, indent=2).encode() + b"\n")
    return evaluation
