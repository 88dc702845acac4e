"""One layer's products under a recipe, forward and backward."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from taper.quantizer import round_trip
from taper.recipe import Recipe, resolve
from taper.sites import ENDINGS, Site

CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)


class Simulation:
    """Stands in for one layer's `forward`. Products take the rounded operands in float32."""

    def __init__(self, name: str, module: Any, recipe: Recipe, **kind: bool) -> None:
        self.module = module
        self.weight, self.input, self.gradient = (
            Site(recipe, name, role, **kind) for role in ENDINGS
        )
        own = recipe.roles.get("weight-gradient", {})
        self._weight_gradient = resolve(own, "weight-gradient") if "format" in own else None
        if self.weight.smoothing != self.input.smoothing:
            raise ValueError(f"the weights and the input of {name} must have the same smoothing")
        if len(self.weight.smoothing) not in (0, self._matrix().shape[1]):
            raise ValueError(
                f"the recipe smooths {name} by {len(self.weight.smoothing)} factors, "
                f"but it has {self._matrix().shape[1]} inputs"
            )

    def _matrix(self) -> Tensor:
        """A row for each output."""
        weight: Tensor = self.module.weight
        return weight.T if type(self.module).__name__ == "Conv1D" else weight.flatten(1)

    def finish_weight_gradient(self, gradient: Tensor) -> Tensor:
        rule = self._weight_gradient
        return gradient if rule is None else round_trip(gradient, rule, (1, 1))

    def __call__(self, input: Tensor) -> Tensor:  # As PyTorch's layers name it.
        device = input.device.type
        autocast = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
        dtype = torch.get_autocast_dtype(device) if autocast else input.dtype
        if autocast:
            with torch.autocast(device, enabled=False):
                return self._output(input).to(dtype)
        return self._output(input).to(dtype)

    def _output(self, values: Tensor) -> Tensor:
        module, weight = self.module, self._matrix()
        if isinstance(module, CONVOLUTIONS):
            return self._convolved(values)
        rows = values.reshape(-1, values.shape[-1])
        if self.weight.smoothing:
            factors = torch.tensor(self.weight.smoothing, dtype=torch.float32, device=rows.device)
            rows, weight = rows * (torch.ones_like(factors) / factors), weight * factors
        output: Tensor = _Product.apply(rows, weight, self, torch.is_grad_enabled())
        output = output if module.bias is None else output + module.bias
        return output.reshape(*values.shape[:-1], len(weight))

    def _convolved(self, values: Tensor) -> Tensor:
        """Each operand has one scale, so one rounding serves all three products."""
        module = self.module

        def rounded(site: Site, training: bool, tensor: Tensor) -> Tensor:
            return site.rounded(tensor.flatten(1), training=training, both=False)[0].view(
                tensor.shape
            )

        def weight_gradient(tensor: Tensor) -> Tensor:
            return self.finish_weight_gradient(tensor.flatten(1)).view(tensor.shape)

        training = module.training
        passing: Callable[..., Tensor] = _Passing.apply
        values = passing(values, partial(rounded, self.input, training), None)
        weight = passing(module.weight, partial(rounded, self.weight, training), weight_gradient)
        product = module._conv_forward(values, weight, None)
        output: Tensor = passing(product, torch.clone, partial(rounded, self.gradient, training))
        if module.bias is not None:
            output = output + module.bias.view(-1, *[1] * len(module.kernel_size))
        return output


class _Product(torch.autograd.Function):
    """Each of the three products takes its operands rounded along the axis that it sums over."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, layer: Simulation, learns: bool) -> Tensor:
        training = layer.module.training
        rows, kept_rows = layer.input.rounded(
            rows, training=training, both=learns and ctx.needs_input_grad[1]
        )
        weight, kept_weight = layer.weight.rounded(
            weight, training=training, both=learns and ctx.needs_input_grad[0]
        )
        ctx.layer, ctx.training = layer, training
        ctx.save_for_backward(kept_rows, kept_weight)
        return rows @ weight.T

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        layer = ctx.layer
        along, down = layer.gradient.rounded(gradient, training=ctx.training, both=rows is not None)
        of_rows = None if weight is None else along @ weight
        of_weight = None if rows is None else layer.finish_weight_gradient(down.T @ rows)
        return of_rows, of_weight, None, None


class _Passing(torch.autograd.Function):
    """One function of the values on the way forward, and one of the gradient on the way back."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, there: Callable[[Tensor], Tensor], back: Any) -> Tensor:
        ctx.back = back
        return there(values)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return ctx.back(gradient) if ctx.back else gradient, None, None
