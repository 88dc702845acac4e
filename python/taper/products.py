"""A layer's three products, as autograd sees them."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from taper.eager import eager
from taper.recomputation import Call

if TYPE_CHECKING:
    from taper.simulation import Simulation


class Product(torch.autograd.Function):
    """Each of the three products takes its operands rounded along the axis that it sums over."""

    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, weight: Tensor, layer: "Simulation", call: Call, learns: bool
    ) -> Tensor:
        groups = layer.groups
        rows, kept_rows = layer.input.rounded(
            rows,
            call.input,
            both=learns and ctx.needs_input_grad[1],
            groups=groups,
            restores=not layer.gradient.transforms(call.training),
        )
        round_weight = partial(layer.weight.rounded, weight, call.weight, groups=groups)
        kept_weight: Tensor | None
        ctx.rounds_again = layer.is_sharded and learns and ctx.needs_input_grad[0]
        if ctx.rounds_again:
            # FSDP frees the whole weights until the backward pass, and could not free a copy.
            weight, kept_weight = round_weight(both=False)[0], weight
        elif learns and ctx.needs_input_grad[0]:
            weight, kept_weight = round_weight(both=True)
        else:
            weight, kept_weight = layer.rounded_weight(lambda: round_weight(both=False)[0]), None
        ctx.layer, ctx.call = layer, call
        ctx.save_for_backward(kept_rows, kept_weight)
        return _times(rows, weight.unflatten(0, (groups, -1)).mT).reshape(-1, len(weight))

    @staticmethod
    @eager
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        layer, groups = ctx.layer, ctx.layer.groups
        if ctx.rounds_again:
            weight = layer.weight.rounded(weight, ctx.call.weight, both=True, groups=groups)[1]
        gradient = gradient.reshape(-1, gradient.shape[1] // groups)
        along, down = layer.rounded_gradient(gradient, ctx.call, both=rows is not None)
        of_rows = None if weight is None else _times(along, weight.unflatten(0, (groups, -1)))
        of_weight = None
        if rows is not None:
            products = _by_group(down, groups).mT @ _by_group(rows, groups)
            of_weight = layer.finish_weight_gradient(products.flatten(0, 1), ctx.call)
        return of_rows, of_weight, None, None, None


def _by_group(rows: Tensor, groups: int) -> Tensor:
    """A matrix for each group of a convolution, from rows that go round the groups."""
    by_group: Tensor = rows.unflatten(0, (-1, groups))
    return by_group.transpose(0, 1)


def _times(rows: Tensor, matrices: Tensor) -> Tensor:
    """Each of those rows times its group's matrix."""
    if len(matrices) == 1:
        return rows @ matrices[0]
    return (_by_group(rows, len(matrices)) @ matrices).transpose(0, 1).flatten(0, 1)


class StraightThrough(torch.autograd.Function):
    """One function of the values on the way forward, and one of the gradient on the way back."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, there: Callable[[Tensor], Tensor], back: Any) -> Tensor:
        ctx.back = back
        return there(values)

    @staticmethod
    @eager
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return ctx.back(gradient) if ctx.back else gradient, None, None
