"""Decodes the codes and scales of a tensor that Taper has written, as its note describes them."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from taper.formats import Format, format_named


def _hif8_first_code(exponent: int) -> int:
    distance, below = abs(exponent), int(exponent < 0)
    if distance > 15:
        return 23 - distance
    if distance < 2:
        return 16 | below << 3 if distance else 8
    width = distance.bit_length() - 1
    return width << 5 | below << 4 | (distance - (1 << width)) << (4 - width)


def _values_of(own: Format) -> Tensor:
    """The value of every code. Weights are finite, so Inf and NaN have no place here."""
    half = 1 << (own.bits - 1)
    if own.integer:
        return torch.arange(-half, half).roll(half).float()
    magnitudes, code = [0.0] * (2 * half), 1
    for exponent, bits in enumerate(own.mantissa_bits, own.min_exponent):
        code = _hif8_first_code(exponent) if own.name == "hif8" else code
        for step in range(1 << bits):
            magnitudes[code + step] = math.ldexp(1 + step / (1 << bits), exponent)
        code += 1 << bits
    positive = torch.tensor(magnitudes[:half])
    return torch.cat([positive, -positive])


def _unpacked(stored: Tensor, bits: int, count: int) -> Tensor:
    """Codes of under 8 bits are packed flat, the first in the lowest bits."""
    if bits > 8:
        return stored.flatten().view(torch.int16).int() & 0xFFFF
    data = stored.flatten().view(torch.uint8)
    if bits == 8:
        return data.int()
    places = torch.arange(count) * bits
    padded = torch.cat([data, data.new_zeros(1)]).int()
    pairs = padded[places // 8] | padded[places // 8 + 1] << 8
    return pairs >> (places % 8) & ((1 << bits) - 1)


def decoded(name: str, note: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> Tensor:
    """As float32."""
    stored, own = tensors[name], format_named(note["format"])
    if own.bits > 16 or own.name in ("bf16", "fp16"):
        values = stored.float()
    else:
        values = _values_of(own)[_unpacked(stored, own.bits, math.prod(note["shape"]))]
    if "scales" not in note:
        return values.view(note["shape"])
    (_, rows, columns), (high, wide) = note["view"], note["tile"]
    down, across = torch.arange(rows)[:, None], torch.arange(columns)
    scales = tensors[note["scales"]]
    scales = scales.view(torch.int32) if own.scale_kind == "hif4" else scales
    words = scales.reshape(-(-rows // high), -1)[down // high, across // wide]
    values = values.view(rows, columns)
    if own.scale_kind == "float":
        values = values / words
    elif own.scale_kind == "mx":
        values = values * torch.exp2(words.float() - 127)
    elif own.scale_kind == "nv":
        divisors = torch.where(words == 0, 1, _values_of(format_named("e4m3"))[words.int()])
        values = values * divisors / tensors[note["global_scale"]]
    else:
        group = (down if wide == 1 else across) // 4 % 16
        doublings = (words >> (8 + group // 2) & 1) + (words >> (16 + group) & 1)
        values = values * (1 + (words & 3) / 4) * torch.exp2((words >> 2 & 63) - 48 + doublings)
    return values.view(note["shape"])
