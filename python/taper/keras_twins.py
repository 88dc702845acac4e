"""For each kind of Keras layer, the PyTorch layer that multiplies the same operands."""

import math
from typing import Any, Protocol

import keras
import torch
from torch import Tensor, nn

from taper.simulation import CONVOLUTIONS

_PLAIN_CONVOLUTIONS = (keras.layers.Conv1D, keras.layers.Conv2D, keras.layers.Conv3D)
_DEPTHWISE = (keras.layers.DepthwiseConv1D, keras.layers.DepthwiseConv2D)
_KINDS = (keras.layers.Dense, keras.layers.EinsumDense, *_PLAIN_CONVOLUTIONS, *_DEPTHWISE)


class Twin(Protocol):
    """A module without values, and the ways between Keras's layouts and its own."""

    @property
    def module(self) -> nn.Module: ...

    def operands(self, inputs: Tensor, kernel: Tensor) -> tuple[Tensor, Tensor]:
        """The module's input and weights."""

    def result(self, output: Tensor) -> Tensor:
        """From the module's output to the layer's, before its bias."""


def _letters(layer: Any) -> tuple[str, str, str]:
    """Of the input, the kernel and the output. A dot stands for an ellipsis."""
    equation = getattr(layer, "equation", "...a,ab->...b").replace(" ", "").replace("...", ".")
    operands, output = equation.split("->")
    inputs, kernel = operands.split(",")
    return inputs, kernel, output


def _reordered(values: Tensor, letters: str, wanted: str) -> Tensor:
    return torch.einsum(f"{letters}->{wanted}".replace(".", "..."), values)


class _MatrixTwin:
    """Dense and EinsumDense, with the summed axes as one, in the kernel's order."""

    def __init__(self, layer: Any) -> None:
        self._inputs, self._kernel, self._output = _letters(layer)
        self._summed = "".join(own for own in self._kernel if own in self._inputs)
        self._made = "".join(own for own in self._kernel if own not in self._inputs)
        self._tokens = "".join(own for own in self._inputs if own not in self._kernel)
        sizes = dict(zip(self._kernel, layer.kernel.shape, strict=True))
        self._made_sizes = [sizes[own] for own in self._made]
        self._shape = math.prod(self._made_sizes), math.prod(sizes[own] for own in self._summed)
        self.module = nn.Linear(*self._shape[::-1], bias=False, device="meta")

    def operands(self, inputs: Tensor, kernel: Tensor) -> tuple[Tensor, Tensor]:
        rows = _reordered(inputs, self._inputs, self._tokens + self._summed)
        weight = _reordered(kernel, self._kernel, self._made + self._summed)
        return rows.flatten(-len(self._summed)), weight.reshape(self._shape).contiguous()

    def result(self, output: Tensor) -> Tensor:
        output = output.reshape(*output.shape[:-1], *self._made_sizes)
        return _reordered(output, self._tokens + self._made, self._output)


class _ConvolutionTwin:
    def __init__(self, layer: Any) -> None:
        *taps, inputs, outputs = layer.kernel.shape
        self._is_depthwise = isinstance(layer, _DEPTHWISE)
        groups = inputs if self._is_depthwise else layer.groups
        widths = (inputs, inputs * outputs) if self._is_depthwise else (inputs * groups, outputs)
        self._padding, self._is_last = layer.padding, layer.data_format == "channels_last"
        kind: Any = CONVOLUTIONS[len(taps) - 1]
        self.module = kind(
            *widths,
            taps,
            stride=tuple(layer.strides),
            dilation=tuple(layer.dilation_rate),
            groups=groups,
            bias=False,
            device="meta",
        )

    def _padded(self, images: Tensor) -> Tensor:
        """Keras's "same" puts an odd zero at the end, and depends on the stride."""
        module, pads = self.module, []
        axes = zip(
            images.shape[2:], module.kernel_size, module.stride, module.dilation, strict=True
        )
        for size, taps, stride, dilation in reversed(list(axes)):
            reach = (taps - 1) * dilation
            total = max(reach - (size - 1) % stride, 0)
            pads += [reach, 0] if self._padding == "causal" else [total // 2, total - total // 2]
        return nn.functional.pad(images, pads)

    def operands(self, inputs: Tensor, kernel: Tensor) -> tuple[Tensor, Tensor]:
        images = inputs.movedim(-1, 1).contiguous() if self._is_last else inputs
        kernel = kernel.flatten(-2).unsqueeze(-2) if self._is_depthwise else kernel
        weight = kernel.movedim((-1, -2), (0, 1)).contiguous()
        return images if self._padding == "valid" else self._padded(images), weight

    def result(self, output: Tensor) -> Tensor:
        return output.movedim(1, -1) if self._is_last else output


def obstacle(layer: Any) -> str | None:
    """Why a layer with a matrix can have no twin."""
    if not any(type(layer).call is kind.call for kind in _KINDS) or (
        isinstance(layer, _PLAIN_CONVOLUTIONS)
        and type(layer).convolution_op is not keras.layers.Conv2D.convolution_op
    ):
        return f"{type(layer).__name__} is no plain Dense, EinsumDense or convolution"
    if "call" in vars(layer):
        return "has a recipe already, or something else has replaced its call()"
    if not layer.built:
        return "is not built; run the model once first"
    if getattr(layer, "quantization_mode", None) is not None:
        return "is quantized by Keras already"
    if isinstance(layer, keras.layers.EinsumDense):
        parts = _letters(layer)
        is_product = all(sum(own in part for part in parts) == 2 for own in "".join(parts))
        repeats = any(len(set(part)) < len(part) for part in parts)
        if not is_product or repeats or not set(parts[0]) & set(parts[1]):
            return f"'{layer.equation}' is not one matrix product"
    return None


def may_have_twin(layer: Any) -> bool:
    return isinstance(layer, _KINDS)


def twin_of(layer: Any) -> Twin:
    is_convolution = isinstance(layer, (*_PLAIN_CONVOLUTIONS, *_DEPTHWISE))
    return _ConvolutionTwin(layer) if is_convolution else _MatrixTwin(layer)
