"""One layer's products under a recipe, forward and backward."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from taper.quantizer import round_trip
from taper.recipe import Recipe, resolve
from taper.sites import ENDINGS, Site
from taper.steps import after_steps, check_steps

CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)


class Simulation:
    """Stands in for one layer's `forward`. Products take the rounded operands in float32."""

    def __init__(
        self, name: str, module: Any, recipe: Recipe, *, is_rounded: bool, **kind: bool
    ) -> None:
        """With `is_rounded`, the weights are taken as they are."""
        self.module = module
        self.is_head = kind["is_head"]
        #: While this is a list, the weights are rounded once and kept in it.
        self.kept: list[Tensor] | None = None
        self.groups: int = getattr(module, "groups", 1)
        self.weight, self.input, self.gradient = (
            Site(recipe, name, role, **kind) for role in ENDINGS
        )
        own = recipe.roles.get("weight-gradient", {})
        self._weight_gradient = resolve(own, "weight-gradient") if "format" in own else None
        if self.weight.steps != self.input.steps:
            raise ValueError(f"the weights and the input of {name} must have the same steps")
        self.steps = {key: own for key, own in self.weight.steps.items() if own}
        for key in (
            self.weight.steps.keys() - self.steps.keys() - ({"gptq"} if is_rounded else set())
        ):
            raise ValueError(
                f"the recipe's {key} of {name} needs calibration: run 'taper export --for taper', "
                "and give that folder to taper.load"
            )
        check_steps(self.steps, name, self.matrix().shape[1])
        if is_rounded:
            self.weight = Site(Recipe("fp32"), name, "weight", **kind)

    def matrix(self) -> Tensor:
        """A row for each output."""
        weight: Tensor = self.module.weight
        return weight.T if type(self.module).__name__ == "Conv1D" else weight.flatten(1)

    def rounded_weight(self, round_it: Callable[[], Tensor]) -> Tensor:
        if self.kept is None:
            return round_it()
        self.kept = self.kept or [round_it()]
        return self.kept[0]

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
        module, weight = self.module, self.matrix()
        if isinstance(module, CONVOLUTIONS):
            tiles = {site.rule.tile for site in (self.weight, self.input, self.gradient)}
            has_one_scale = tiles == {(0, 0)} and not self.steps
            return self._convolved(values) if has_one_scale else self._convolved_as_rows(values)
        output = self._product(values.reshape(-1, values.shape[-1]), weight)
        return output.reshape(*values.shape[:-1], len(weight))

    def _product(self, rows: Tensor, weight: Tensor) -> Tensor:
        rows, rows_aside = after_steps(self.steps, rows, is_weight=False)
        weight, aside = after_steps(self.steps, weight, is_weight=True)
        output: Tensor = _Product.apply(rows, weight, self, torch.is_grad_enabled())
        if rows_aside is not None:
            # The rounded input is zero wherever the weights are set aside.
            kept = self.rounded_weight(
                lambda: self.weight.rounded(weight.detach(), training=False, both=False)[0]
            )
            output = output + rows_aside @ (kept if aside is None else kept + aside).T
        return output if self.module.bias is None else output + self.module.bias

    def _convolved_as_rows(self, values: Tensor) -> Tensor:
        """Scales run along what is summed, so each window is a token, as in the engine."""
        module = self.module
        axes = len(module.kernel_size)
        if values.dim() == axes + 1:
            return self._convolved_as_rows(values[None])[0]
        mode = "constant" if module.padding_mode == "zeros" else module.padding_mode
        windows = nn.functional.pad(values, module._reversed_padding_repeated_twice, mode)
        steps = zip(module.kernel_size, module.stride, module.dilation, strict=True)
        for axis, (size, stride, dilation) in enumerate(steps, 2):
            windows = windows.unfold(axis, (size - 1) * dilation + 1, stride)[..., ::dilation]
        # From [image, channel, *places, *taps] to a row for each image, place and group.
        windows, weight = windows.movedim(1, axes + 1), self.matrix()
        output = self._product(windows.reshape(-1, weight.shape[1]), weight)
        return output.reshape(*windows.shape[: axes + 1], -1).movedim(-1, 1).contiguous()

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
        through: Callable[..., Tensor] = _StraightThrough.apply
        values = through(values, partial(rounded, self.input, training), None)
        weight = self.rounded_weight(
            lambda: through(module.weight, partial(rounded, self.weight, training), weight_gradient)
        )
        product = module._conv_forward(values, weight, None)
        output: Tensor = through(product, torch.clone, partial(rounded, self.gradient, training))
        if module.bias is not None:
            output = output + module.bias.view(-1, *[1] * len(module.kernel_size))
        return output


class _Product(torch.autograd.Function):
    """Each of the three products takes its operands rounded along the axis that it sums over."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, layer: Simulation, learns: bool) -> Tensor:
        training, groups = layer.module.training, layer.groups
        rows, kept_rows = layer.input.rounded(
            rows, training=training, both=learns and ctx.needs_input_grad[1], groups=groups
        )
        round_weight = partial(layer.weight.rounded, weight, training=training, groups=groups)
        if learns and ctx.needs_input_grad[0]:
            weight, kept_weight = round_weight(both=True)
        else:
            weight, kept_weight = layer.rounded_weight(lambda: round_weight(both=False)[0]), None
        ctx.layer, ctx.training = layer, training
        ctx.save_for_backward(kept_rows, kept_weight)
        return _times(rows, weight.unflatten(0, (groups, -1)).mT).reshape(-1, len(weight))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        layer, groups = ctx.layer, ctx.layer.groups
        along, down = layer.gradient.rounded(
            gradient.reshape(-1, gradient.shape[1] // groups),
            training=ctx.training,
            both=rows is not None,
            groups=groups,
        )
        of_rows = None if weight is None else _times(along, weight.unflatten(0, (groups, -1)))
        of_weight = None
        if rows is not None:
            products = _by_group(down, groups).mT @ _by_group(rows, groups)
            of_weight = layer.finish_weight_gradient(products.flatten(0, 1))
        return of_rows, of_weight, None, None


def _by_group(rows: Tensor, groups: int) -> Tensor:
    """A matrix for each group of a convolution, from rows that go round the groups."""
    by_group: Tensor = rows.unflatten(0, (-1, groups))
    return by_group.transpose(0, 1)


def _times(rows: Tensor, matrices: Tensor) -> Tensor:
    """Each of those rows times its group's matrix."""
    if len(matrices) == 1:
        return rows @ matrices[0]
    return (_by_group(rows, len(matrices)) @ matrices).transpose(0, 1).flatten(0, 1)


class _StraightThrough(torch.autograd.Function):
    """One function of the values on the way forward, and one of the gradient on the way back."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, there: Callable[[Tensor], Tensor], back: Any) -> Tensor:
        ctx.back = back
        return there(values)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return ctx.back(gradient) if ctx.back else gradient, None, None
