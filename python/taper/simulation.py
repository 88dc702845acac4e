"""One layer's products under a recipe, forward and backward."""

import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from taper.eager import eager
from taper.products import Product, StraightThrough
from taper.recipe import Recipe
from taper.recomputation import Call, CallLog, hidden_from_selective_checkpoints
from taper.sites import ENDINGS, Site
from taper.steps import after_steps, check_steps
from taper.supervisor import Supervisor

CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)


def is_transposed_linear(module: nn.Module) -> bool:
    """Whether it is transformers' Conv1D. FSDP puts a subclass in the place of a module's class."""
    return type(module).__name__ in ("Conv1D", "FSDPConv1D") and hasattr(module, "nf")


class Simulation:
    """Stands in for one layer's `forward`. Products take the rounded operands in float32."""

    def __init__(
        self, name: str, module: Any, recipe: Recipe, *, is_rounded: bool, **kind: bool
    ) -> None:
        """With `is_rounded`, the weights are taken as they are."""
        self.name, self.module = name, module
        self.is_head, self.is_wide = kind["is_head"], kind["is_wide"]
        #: While this is a list, the weights are rounded once and kept in it.
        self.kept: list[Tensor] | None = None
        self.supervisor: Supervisor | None = None
        #: What to warn of when training begins. A model's layers share one list.
        self.warnings: list[str] = []
        self.groups: int = getattr(module, "groups", 1)
        self.weight, self.input, self.gradient, self._weight_gradient = (
            Site(recipe, name, role, **kind) for role in (*ENDINGS, "weight-gradient")
        )
        self._log = CallLog()
        self._is_transposed = is_transposed_linear(module)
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

    @property
    def sites(self) -> dict[str, Site]:
        return {
            "weight": self.weight,
            "activation": self.input,
            "output-gradient": self.gradient,
            "weight-gradient": self._weight_gradient,
        }

    @property
    def has_memory(self) -> bool:
        """Whether the forward pass may round the same values differently the next time."""
        return self.weight.has_memory or self.input.has_memory

    @property
    def is_sharded(self) -> bool:
        return getattr(self.module, "_is_fsdp_managed_module", False)

    def matrix(self) -> Tensor:
        """A row for each output."""
        weight: Tensor = self.module.weight
        return weight.T if self._is_transposed else weight.flatten(1)

    def rounded_weight(self, round_it: Callable[[], Tensor]) -> Tensor:
        if self.kept is None:
            return round_it()
        self.kept = self.kept or [round_it()]
        return self.kept[0]

    def _rounded_backward(
        self, site: Site, gradient: Tensor, call: Call, **options: Any
    ) -> tuple[Tensor, Tensor | None]:
        turn = site.next_turn(call.training)
        if self.supervisor is None:
            return site.rounded(gradient, turn, **options)
        return self.supervisor.rounded(site, gradient, turn, **options)

    def rounded_gradient(
        self, gradient: Tensor, call: Call, *, both: bool
    ) -> tuple[Tensor, Tensor | None]:
        """The output's gradient, for the input's product and, if `both`, for the weights'."""
        call.is_finished = True
        while call.training and self.warnings:
            warnings.warn(self.warnings.pop(), stacklevel=1)
        if self.supervisor and call.training:
            self.supervisor.see_output_gradient(self.name, gradient)
        restores = not self.input.transforms(call.training)
        return self._rounded_backward(
            self.gradient, gradient, call, both=both, groups=self.groups, restores=restores
        )

    def finish_weight_gradient(self, gradient: Tensor, call: Call) -> Tensor:
        if self._weight_gradient.rule.format.name != "fp32":
            gradient = self._rounded_backward(self._weight_gradient, gradient, call, both=False)[0]
        if self.supervisor and call.training:
            self.supervisor.see_weight_gradient(self.name, gradient)
        return gradient

    def next_call(self, training: bool) -> Call:
        if self.supervisor:
            self.supervisor.see_weights(self.name, self.module.weight)
        return Call(self.input.next_turn(training), self.weight.next_turn(training))

    def _call_for(self, values: Tensor) -> Call:
        """A new call, or the one that activation checkpointing is repeating."""
        if not (self.module.training and self.has_memory):
            return self.next_call(self.module.training)
        call = self._log.repeated(values)
        if call is None:
            call = self.next_call(training=True)
            self._log.add(call, values)
        return call

    @eager
    def __call__(self, input: Tensor) -> Tensor:  # As PyTorch's layers name it.
        device = input.device.type
        autocast = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
        dtype = torch.get_autocast_dtype(device) if autocast else input.dtype
        in_float32 = torch.autocast(device, enabled=False) if autocast else nullcontext()
        with in_float32, hidden_from_selective_checkpoints():
            return self.output(input, self._call_for(input)).to(dtype)

    def output(self, values: Tensor, call: Call) -> Tensor:
        module, weight = self.module, self.matrix()
        if isinstance(module, CONVOLUTIONS):
            tiles = {site.rule.tile for site in (self.weight, self.input, self.gradient)}
            has_one_scale = tiles == {(0, 0)} and not self.steps
            return (self._convolved if has_one_scale else self._convolved_as_rows)(values, call)
        output = self._product(values.reshape(-1, values.shape[-1]), weight, call)
        return output.reshape(*values.shape[:-1], len(weight))

    def _product(self, rows: Tensor, weight: Tensor, call: Call) -> Tensor:
        rows, rows_aside = after_steps(self.steps, rows, is_weight=False)
        weight, aside = after_steps(self.steps, weight, is_weight=True)
        output: Tensor = Product.apply(rows, weight, self, call, torch.is_grad_enabled())
        if rows_aside is not None:

            def rounded(own: Tensor) -> Tensor:
                return self.weight.rounded(own, call.weight, both=False, groups=self.groups)[0]

            # The rounded input is zero wherever the weights are set aside.
            kept = self.rounded_weight(lambda: StraightThrough.apply(weight, rounded, None))
            output = output + rows_aside @ (kept if aside is None else kept + aside).T
        return output if self.module.bias is None else output + self.module.bias

    def _convolved_as_rows(self, values: Tensor, call: Call) -> Tensor:
        """Scales run along what is summed, so each window is a token, as in the engine."""
        module = self.module
        axes = len(module.kernel_size)
        if values.dim() == axes + 1:
            return self._convolved_as_rows(values[None], call)[0]
        mode = "constant" if module.padding_mode == "zeros" else module.padding_mode
        windows = nn.functional.pad(values, module._reversed_padding_repeated_twice, mode)
        steps = zip(module.kernel_size, module.stride, module.dilation, strict=True)
        for axis, (size, stride, dilation) in enumerate(steps, 2):
            windows = windows.unfold(axis, (size - 1) * dilation + 1, stride)[..., ::dilation]
        # From [image, channel, *places, *taps] to a row for each image, place and group.
        windows, weight = windows.movedim(1, axes + 1), self.matrix()
        output = self._product(windows.reshape(-1, weight.shape[1]), weight, call)
        return output.reshape(*windows.shape[: axes + 1], -1).movedim(-1, 1).contiguous()

    def _convolved(self, values: Tensor, call: Call) -> Tensor:
        """Each operand has one scale, so one rounding serves all three products."""
        module = self.module

        def of_input(own: Tensor) -> Tensor:
            return self.input.rounded(own.flatten(1), call.input, both=False)[0].view(own.shape)

        def of_weight(own: Tensor) -> Tensor:
            return self.weight.rounded(own.flatten(1), call.weight, both=False)[0].view(own.shape)

        def of_gradient(own: Tensor) -> Tensor:
            return self.rounded_gradient(own.flatten(1), call, both=False)[0].view(own.shape)

        def of_weight_gradient(own: Tensor) -> Tensor:
            return self.finish_weight_gradient(own.flatten(1), call).view(own.shape)

        through: Callable[..., Tensor] = StraightThrough.apply
        values = through(values, of_input, None)
        weight = self.rounded_weight(lambda: through(module.weight, of_weight, of_weight_gradient))
        output = through(module._conv_forward(values, weight, None), torch.clone, of_gradient)
        if module.bias is not None:
            output = output + module.bias.view(-1, *[1] * len(module.kernel_size))
        return output
