"""Runs a model that `taper export --for taper` wrote, in transformers."""

import json
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from taper.codes import decoded
from taper.dump import StrPath
from taper.layers import wrap_layers
from taper.quantizer import round_trip
from taper.recipe import Recipe
from taper.sites import rule_at
from taper.steps import Steps, weights_before_steps

_NOTE_PREFIX = "taper:"
_STORED_STEPS = ("smoothing", "hadamard", "centring", "outliers")
_ATTENTION_SITES = ("query", "key", "value", "softmax")


def _with_outliers(matrix: Tensor, steps: Steps, wide: Tensor, *, has_places: bool) -> Tensor:
    columns = list(map(int, steps["outliers"]))
    if not has_places:
        whole = matrix.new_empty(len(matrix), matrix.shape[1] + len(columns))
        whole[:, sorted(set(range(whole.shape[1])) - set(columns))] = matrix
        matrix = whole
    matrix[:, columns] = wide.float()
    return matrix


def _state_of(file: Path, recipe: Recipe) -> dict[str, Tensor]:
    """Every parameter in float32, with the rounded weights taken back through their steps."""
    from safetensors import safe_open

    with safe_open(file, "pt") as stored:
        tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        notes = {
            key.removeprefix(_NOTE_PREFIX): json.loads(text)
            for key, text in stored.metadata().items()
            if key.startswith(_NOTE_PREFIX)
        }
    for name, note in notes.items():
        weights = decoded(name, note, tensors)
        for key in ("scales", "global_scale"):
            tensors.pop(note.get(key), None)
        layer = name.removesuffix("weight")
        steps = {
            key: tuple(tensors.pop(layer + key).float().tolist())
            for key in _STORED_STEPS
            if layer + key in tensors
        }
        is_transposed = weights.dim() == 2 and note["axis"] == "0"
        matrix = weights.T if is_transposed else weights.flatten(1)
        if "outliers" in steps:
            scaling = rule_at(recipe, name, "weight", False).scaling
            has_places = weights.dim() != 2 or scaling in ("block", "tile")
            wide = tensors.pop(layer + "outlier_weights")
            matrix = _with_outliers(matrix, steps, wide, has_places=has_places)
        matrix = weights_before_steps(steps, matrix)
        matrix = matrix.T if is_transposed else matrix
        tensors[name] = (matrix if weights.dim() == 2 else matrix.view(weights.shape)).contiguous()
    return {name: own.float() for name, own in tensors.items()}


def _round_attention(model: Any, recipe: Recipe) -> None:
    """Gives the model an attention that rounds its operands, if any has fewer than 16 bits."""
    from transformers import AttentionInterface, AttentionMaskInterface
    from transformers.masking_utils import eager_mask

    rules = {
        module: [rule_at(recipe, f"{name}.{own}", "activation", True) for own in _ATTENTION_SITES]
        for name, module in model.named_modules()
        if type(module).__name__.endswith("Attention")
    }
    if all(rule.format.bits >= 16 for own in rules.values() for rule in own):
        return

    def attend(
        module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Any, **options: Any
    ) -> tuple[Tensor, Tensor]:
        of_query, of_key, of_value, of_softmax = rules[module]
        key, value = (
            own.repeat_interleave(query.shape[1] // own.shape[1], 1) for own in (key, value)
        )
        scores = round_trip(query, of_query, (3, 3)) @ round_trip(key, of_key, (3, 3)).mT
        scores = scores * (options.get("scaling") or query.shape[-1] ** -0.5)
        weights = (scores if mask is None else scores + mask).softmax(-1)
        axis = 2 if recipe.follows_kernels else 3
        mixed = round_trip(weights, of_softmax, (3, 3)) @ round_trip(value, of_value, (axis, axis))
        return mixed.transpose(1, 2).contiguous(), weights

    name = f"taper_{id(model)}"
    AttentionInterface.register(name, attend)
    AttentionMaskInterface.register(name, eager_mask)
    model.set_attn_implementation(name)


def load(folder: StrPath) -> nn.Module:
    """Returns the model in float32, ready for inference, with its inputs rounded by its recipe.

    It needs transformers. The rounding is simulated, so the model is neither small nor fast.
    """
    import transformers

    folder = Path(folder)
    keys = json.loads((folder / "config.json").read_bytes())
    if keys.pop("model_type", None) != "taper-quantized":
        raise ValueError(
            f"{folder}: is no model from 'taper export --for taper'; transformers loads the others"
        )
    family = keys.pop("quantization_config")["taper_model_type"]
    if family not in transformers.CONFIG_MAPPING:
        raise ValueError(f"{folder}: transformers has no model of the type {family}")
    config = transformers.AutoConfig.for_model(family, **keys)
    with torch.device("meta"):
        named = getattr(transformers, (config.architectures or [""])[0] or "", None)
        kind = named or type(transformers.AutoModelForCausalLM.from_config(config))
    recipe = Recipe(folder / "taper_recipe.json")
    state = _state_of(folder / "model.safetensors", recipe)
    model = kind.from_pretrained(None, config=config, state_dict=state, dtype=torch.float32).eval()
    applied = wrap_layers(model, recipe, is_rounded=True)
    for name, reason in applied.skipped.items():
        warnings.warn(f"the input of {name} is not rounded: {reason}", stacklevel=2)
    _round_attention(model, recipe)
    result: nn.Module = model
    return result
