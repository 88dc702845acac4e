"""Rounds float32 tensors to a format, with the engine's bits on any device.

Every division is of two tensors: PyTorch may divide by a number through its reciprocal.
"""

from functools import cache

import torch
from torch import Tensor

from taper.formats import Format
from taper.recipe import Quantization

FLOAT_MAX = torch.finfo(torch.float32).max
_WORD = 0xFFFFFFFF


def bits_of(values: Tensor) -> Tensor:
    return values.view(torch.int32)


def keep_finite(inputs: Tensor, results: Tensor) -> Tensor:
    """The largest float32 in place of an infinity that came from a finite input."""
    return torch.where(inputs.isfinite(), results.clamp(-FLOAT_MAX, FLOAT_MAX), results)


@cache
def _steps(own: Format, device: torch.device) -> Tensor:
    """By a float32's exponent field."""
    steps = [own.step_at(field - 127) for field in range(255)]
    return torch.tensor([*steps, 1.0], dtype=torch.float32, device=device)


def mixed_bits(bits: Tensor) -> Tensor:
    """A 32-bit hash, in int64. The second factor is negative so that no product overflows."""
    bits = (bits ^ (bits >> 16)) * 0x7FEB352D & _WORD
    bits = (bits ^ (bits >> 15)) * (0x846CA68B - (1 << 32)) & _WORD
    return bits ^ (bits >> 16)


def _random_thresholds(like: Tensor, seed: int) -> Tensor:
    positions = torch.arange(like.numel(), device=like.device).view(like.shape) & _WORD
    offset = int(mixed_bits(torch.tensor(seed & _WORD, device="cpu")))
    return ((mixed_bits((mixed_bits(positions) + offset) & _WORD) >> 9).float() + 0.5) * 2.0**-23


def _hybrid_thresholds(magnitudes: Tensor, stored: Tensor, own: Format) -> Tensor:
    bits = bits_of(magnitudes)
    thresholds = (bits & 0x3FFF).float() * 2.0**-14
    if stored.dtype in (torch.bfloat16, torch.float16):
        lowest = stored.contiguous().view(torch.int16) & 1
        unmoved = (bits ^ bits_of(stored.float())) & 0x7FFFFF == 0
        thresholds = torch.where(unmoved, (2 * lowest + 1).float() * 0.25, thresholds)
    thresholds = torch.where(magnitudes > own.largest, thresholds.clamp(max=0.5), thresholds)
    near_one = (magnitudes >= 0.125) & (magnitudes < 16)
    return torch.where(near_one | (magnitudes < 2.0 ** (own.min_exponent - 1)), 0.5, thresholds)


def round_to(
    scaled: Tensor,
    rule: Quantization,
    stored: Tensor | None = None,
    overflows: list[Tensor] | None = None,
) -> Tensor:
    """`stored` is the tensor before scaling, whose lowest bits hybrid rounding reads.

    `overflows` is told whether any value rounded past the largest, even if it then saturates.
    """
    own = rule.format
    magnitudes = scaled.abs()
    step = _steps(own, scaled.device)[(bits_of(magnitudes) >> 23) & 0xFF]
    steps = magnitudes / step
    if rule.rounding == "even":
        whole = steps.round()
    elif rule.rounding == "zero":
        whole = steps.floor()
    else:
        whole = steps.floor()
        fraction = steps - whole
        if rule.rounding == "away":
            whole += fraction >= 0.5
        elif rule.rounding == "stochastic":
            whole += fraction >= _random_thresholds(scaled, rule.seed)
        else:
            thresholds = _hybrid_thresholds(magnitudes, scaled if stored is None else stored, own)
            whole += (fraction >= thresholds) & ((fraction > 0) | (rule.rounding == "hybrid-amct"))
    rounded = whole * step

    negative = bits_of(scaled) < 0
    limit = own.largest + negative.float() if own.integer else scaled.new_tensor(own.largest)
    beyond = limit
    if own.has_infinity or own.has_nan:
        beyond = scaled.new_tensor(torch.inf if own.has_infinity else torch.nan)
    clips = rule.saturates or rule.rounding == "zero"
    is_beyond = rounded > limit
    if overflows is not None:
        overflows.append(is_beyond.any())
    rounded = torch.where(is_beyond, limit if clips else beyond, rounded)
    rounded = torch.where(magnitudes.isinf(), beyond, rounded)
    signed = torch.where(
        negative if own.negative_zero else negative & (rounded != 0), -rounded, rounded
    )
    return signed.masked_fill(
        scaled.isnan(), torch.nan if own.has_nan and not rule.nan_to_zero else 0
    )
