"""Takes PyTorch tensors into a format and back."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from taper import scales
from taper.dump import Role, checked_role
from taper.recipe import Quantization, RecipeLike, as_recipe, resolve
from taper.rounding import keep_finite, round_to

ScaleRule = Callable[[Tensor], Tensor]


def _as_matrices(values: Tensor, first: int, last: int, rule: Quantization) -> tuple[Tensor, bool]:
    """A stack of matrices, and whether it is their columns that are summed over."""
    if rule.tile == (0, 0):
        return values.reshape(1, 1, -1), False
    summed, inner = math.prod(values.shape[first : last + 1]), math.prod(values.shape[last + 1 :])
    if inner > 1:
        return values.reshape(-1, summed, inner), True
    # Tiles stay within each matrix of a stack.
    return values.reshape(-1, values.shape[first - 1] if first > 0 else 1, summed), False


def round_trip(
    tensor: Tensor,
    rule: Quantization,
    axes: tuple[int, int],
    scale_rule: ScaleRule | None = None,
    overflows: list[Tensor] | None = None,
) -> Tensor:
    """As float32. Blocks run along the axes from the first to the last, counted from the front."""
    if tensor.numel() == 0 or (rule.format.name == "fp32" and rule.scaling == "none"):
        return tensor.float()
    stored, turned = _as_matrices(tensor, *axes, rule)
    values = stored.float()
    lanes = values.mT if turned else values

    def per_value(factors: Tensor) -> Tensor:
        return factors.mT if turned else factors

    def per_tile(factors: Tensor) -> Tensor:
        return per_value(scales.spread(factors, rule.tile, lanes))

    if rule.format.scale_kind == "hif4":
        into, back = map(per_value, scales.hif4_scales(lanes))
        return (round_to(keep_finite(values, values * into), rule, stored) * back).view(
            tensor.shape
        )

    divisor = None
    if rule.scaling == "none" or rule.scale is not None:
        factor = values.new_tensor(rule.scale or 1)
        factor = scales.power_of_two_below(factor) if rule.pow2 else factor
    elif rule.format.scale_kind == "nv":
        factor, divisors = scales.nv_scales(scales.tile_maxima(lanes, rule.tile), rule.global_scale)
        divisor = per_tile(divisors)
    else:
        if rule.percentile is None:
            amax = scales.tile_maxima(lanes, rule.tile)
        else:
            amax = scales.tile_percentiles(lanes, rule.tile, rule.percentile)
        factor = per_tile(scale_rule(amax) if scale_rule else scales.scales_for(amax, rule))

    scaled = values * factor if divisor is None else values * factor / divisor
    rounded = round_to(keep_finite(values, scaled), rule, stored, overflows)
    rounded = rounded if divisor is None else rounded * divisor
    return keep_finite(rounded, rounded / factor).reshape(tensor.shape)


def quantize(
    tensor: Tensor, recipe: RecipeLike = "hif8", *, role: Role = "weight", name: str = ""
) -> Tensor:
    """What `taper cast --values` makes of a tensor of this role and name, as float32.

    Blocks and channels run along the recipe's `axis`, or else along the last.
    """
    recipe = as_recipe(recipe)
    for step in recipe.steps_for(name):
        raise ValueError(f"the recipe has {step} for {name}, which acts only where a model runs")
    settings = recipe.settings_for(name, checked_role(role))
    ends = [int(end) for end in settings.get("axis", "-1").split("..")]
    first, last = (end + tensor.dim() if end < 0 else end for end in (ends[0], ends[-1]))
    if not 0 <= first <= last < tensor.dim():
        first = last = max(tensor.dim() - 1, 0)
    with torch.no_grad():
        return round_trip(tensor, resolve(settings, recipe.role_of(name, role)), (first, last))
