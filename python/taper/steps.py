"""The fitted steps of a recipe, which act on a layer's operands before they are rounded."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from taper.rounding import mixed_bits

#: Each step's parameters, by its key.
Steps = Mapping[str, tuple[float, ...]]

_TOKEN_GROUP = 16


def check_steps(steps: Steps, layer: str, inputs: int) -> None:
    for key, own in steps.items():
        fits = len(own) == inputs
        if key == "hadamard":
            fits = len(own) == 1 and own[0] >= 2 and inputs % own[0] == 0
        elif key == "outliers":
            fits = min(own) >= 0 and max(own) < inputs
        if not fits:
            raise ValueError(
                f"the recipe's {key} of {layer} has {len(own)} numbers, but it has {inputs} inputs"
            )


def _signs(like: Tensor) -> Tensor:
    return 1 - 2 * (mixed_bits(torch.arange(like.shape[-1], device=like.device)) & 1)


def _transformed(rows: Tensor, length: int) -> Tensor:
    """The fast Walsh-Hadamard transform of each run, which is its own inverse."""
    for level in range(length.bit_length() - 1):
        first, second = rows.unflatten(-1, (-1, 2, 1 << level)).unbind(-2)
        rows = torch.stack([first + second, first - second], -2).flatten(-3)
    return rows * (1 / math.sqrt(length))


def transformed_tokens(values: Tensor, *, back: bool = False) -> Tensor:
    """The random Hadamard transform of each whole group of 16 along the first axis."""
    whole = len(values) - len(values) % _TOKEN_GROUP
    values = values.float()
    if whole == 0:
        return values
    groups = values[:whole].unflatten(0, (-1, _TOKEN_GROUP)).movedim(1, -1)
    signs = _signs(groups)
    if back:
        groups = _transformed(groups, _TOKEN_GROUP) * signs
    else:
        groups = _transformed(groups * signs, _TOKEN_GROUP)
    return torch.cat([groups.movedim(-1, 1).flatten(0, 1), values[whole:]])


def after_steps(steps: Steps, rows: Tensor, *, is_weight: bool) -> tuple[Tensor, Tensor | None]:
    """What is to be rounded, and what is set aside, to be added to it afterwards."""
    rows, aside = rows.float() if steps else rows, None
    if "smoothing" in steps:
        factors = rows.new_tensor(steps["smoothing"])
        rows = rows * (factors if is_weight else torch.ones_like(factors) / factors)
    if "hadamard" in steps:
        rows = _transformed(rows * _signs(rows), int(steps["hadamard"][0]))
    if "centring" in steps and not is_weight:
        aside = rows.new_tensor(steps["centring"]).expand_as(rows)
        rows = rows - aside
    if "outliers" in steps:
        is_wide = torch.zeros(rows.shape[-1], dtype=torch.bool, device=rows.device)
        is_wide[list(map(int, steps["outliers"]))] = True
        wide = torch.where(is_wide, rows, 0)
        # The rounding is kept from autograd, which would round the gradient too.
        wide.detach().copy_(wide.detach().bfloat16())
        rows, aside = torch.where(is_wide, 0, rows), wide if aside is None else aside + wide
    return rows, aside


def weights_before_steps(steps: Steps, weights: Tensor) -> Tensor:
    """Takes a saved model's weights back to the layer's own inputs."""
    if "hadamard" in steps:
        weights = _transformed(weights, int(steps["hadamard"][0])) * _signs(weights)
    return weights / weights.new_tensor(steps["smoothing"]) if "smoothing" in steps else weights
