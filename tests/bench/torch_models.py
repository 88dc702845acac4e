"""The trainer's networks in PyTorch, with the same names for their parameters."""

from collections.abc import Callable
from typing import Any

import en_dtypes
import numpy as np
import torch
from torch.nn import functional

Weights = dict[str, Any]
Product = Callable[[Any, Any], Any]

# HiF8's value for each top half of a float32, which decides it. This is PyTorch's fastest way.
with np.errstate(invalid="ignore"):
    _TOPS = (np.arange(1 << 16, dtype=np.uint32) << 16).view(np.float32)
    _HIF8 = torch.from_numpy(_TOPS.astype(en_dtypes.hifloat8).astype(np.float32))


def as_hif8(values: Any, target: float) -> Any:
    least, greatest = torch.aminmax(values)
    scale = target / torch.maximum(-least, greatest)
    tops = (values * scale).view(torch.int32).bitwise_right_shift_(16).bitwise_and_(0xFFFF)
    return _HIF8.index_select(0, tops.reshape(-1)).view(values.shape).div_(scale)


class Hif8Product(torch.autograd.Function):  # type: ignore[misc]
    """A linear layer whose three products take operands that were rounded to HiF8."""

    @staticmethod
    def forward(context: Any, inputs: Any, weights: Any) -> Any:
        inputs, weights = as_hif8(inputs, 15), as_hif8(weights, 15)
        context.save_for_backward(inputs, weights)
        return functional.linear(inputs, weights)

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        inputs, weights = context.saved_tensors
        gradient = as_hif8(gradient.contiguous(), 224)
        return gradient @ weights, gradient.flatten(0, -2).T @ inputs.flatten(0, -2)


def transformer(w: Weights, tokens: Any, heads: int, product: Product = functional.linear) -> Any:
    def norm(values: Any, name: str) -> Any:
        return functional.layer_norm(values, values.shape[-1:], w[f"{name}.weight"])

    stream = functional.embedding(tokens, w["tokens.weight"]) + w["positions.weight"]
    for layer in range(sum(name.endswith("qkv.weight") for name in w)):
        block = f"blocks.{layer}"
        qkv = product(norm(stream, f"{block}.attention_norm"), w[f"{block}.attention.qkv.weight"])
        query, key, value = qkv.unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        merged = mixed.transpose(1, 2).flatten(2)
        stream = stream + product(merged, w[f"{block}.attention.out.weight"])
        normed = norm(stream, f"{block}.ffn_norm")
        hidden = product(normed, w[f"{block}.ffn.up.weight"])
        if (gate := w.get(f"{block}.ffn.gate.weight")) is not None:
            hidden = functional.silu(product(normed, gate)) * hidden
        else:
            hidden = functional.gelu(hidden)
        stream = stream + product(hidden, w[f"{block}.ffn.down.weight"])
    return functional.linear(norm(stream, "norm"), w["head.weight"]).flatten(0, 1)


def conv_net(w: Weights, images: Any) -> Any:
    """Takes N×C×H×W. Taper keeps a kernel as [out, row × column × in]."""

    def unit(values: Any, name: str, stride: int = 1) -> Any:
        side = 2 * stride + 1
        kernel = w[f"{name}.conv.weight"].unflatten(1, (side, side, -1)).permute(0, 3, 1, 2)
        mean, variance, weight, bias = (
            w[f"{name}.norm.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
        )
        convolved = functional.conv2d(values, kernel, None, stride, stride)
        return functional.batch_norm(convolved, mean, variance, weight, bias, training=True)

    values = unit(images, "stem", -(-max(images.shape[2:]) // 16)).relu()
    for block in range(sum(name.endswith("first.conv.weight") for name in w)):
        hidden = unit(values, f"blocks.{block}.first").relu()
        values = (values + unit(hidden, f"blocks.{block}.second")).relu()
    return functional.linear(values.mean((2, 3)), w["head.weight"], w["head.bias"])
