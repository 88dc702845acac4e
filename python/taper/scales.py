"""The engine's rules for the scales of a stack of matrices, whose last axis is summed over."""

from typing import Any

import torch
from torch import Tensor, nn

from taper.formats import format_named
from taper.recipe import Quantization
from taper.rounding import FLOAT_MAX, bits_of, keep_finite, round_to

Tile = tuple[int, int]


def _extents(tile: Tile, matrices: Tensor) -> Tile:
    rows, columns = matrices.shape[1:]
    return min(tile[0] or rows, rows), min(tile[1] or columns, columns)


def _tiles(matrices: Tensor, tile: Tile, filler: float) -> Tensor:
    """Each tile's values along a new last axis. Short tiles are filled up."""
    high, wide = _extents(tile, matrices)
    rows, columns = matrices.shape[1:]
    padded = nn.functional.pad(matrices, (0, -columns % wide, 0, -rows % high), value=filler)
    return padded.unfold(1, high, high).unfold(2, wide, wide).flatten(3)


def tile_maxima(matrices: Tensor, tile: Tile) -> Tensor:
    """Of the finite magnitudes."""
    return _tiles(matrices.abs().nan_to_num(0, 0), tile, 0).amax(-1)


def tile_percentiles(matrices: Tensor, tile: Tile, percentile: float) -> Tensor:
    """Interpolated as NumPy does, or the maximum where that is zero."""
    ordered = _tiles(matrices.abs().nan_to_num(torch.inf, torch.inf), tile, torch.inf).sort().values
    # In float64, which not every device has.
    last = (ordered.isfinite().sum(-1, keepdim=True) - 1).clamp(min=0).cpu()
    position = percentile / 100 * last.double()
    rank = position.long()
    places = torch.cat([rank, (rank + 1).minimum(last), last], -1).to(ordered.device)
    below, above, amax = ordered.gather(-1, places).nan_to_num(0, 0).cpu().double().unbind(-1)
    clipped = (below + (position - rank)[..., 0] * (above - below)).float()
    return torch.where(clipped > 0, clipped, amax.float()).to(matrices.device)


def spread(scales: Tensor, tile: Tile, matrices: Tensor) -> Tensor:
    """From one per tile to something that broadcasts over the matrices."""
    for axis, extent in enumerate(_extents(tile, matrices), 1):
        if scales.shape[axis] > 1 and extent > 1:
            scales = scales.repeat_interleave(extent, axis).narrow(axis, 0, matrices.shape[axis])
    return scales


def power_of_two_below(scales: Tensor) -> Tensor:
    return (bits_of(scales) & 0x7F800000).view(torch.float32)


def _over(target: float, amax: Tensor) -> Tensor:
    scales = (amax.new_tensor(target) / amax).clamp(torch.finfo(torch.float32).tiny, FLOAT_MAX)
    return torch.where(amax == 0, 1, scales)


def scales_for(amax: Tensor, rule: Quantization) -> Tensor:
    """For plain and MX formats."""
    if rule.format.scale_kind != "mx":
        scales = _over(rule.target, amax)
        return power_of_two_below(scales) if rule.pow2 else scales
    top = bits_of(amax.new_tensor(rule.format.largest))
    exponent = (bits_of(amax) >> 23) - (top >> 23)
    if rule.mx_ceil:
        exponent += (bits_of(amax) & 0x7FFFFF) > (top & 0x7FFFFF)
    scales = ((127 - exponent.clamp(min=-127)) << 23).view(torch.float32)
    return torch.where(amax == 0, 1, scales)


def nv_scales(amax: Tensor, global_scale: float | None) -> tuple[Tensor, Tensor]:
    """NVFP4's factor for the whole tensor, and each block's divisor."""
    whole = _over(448 * 6, amax.amax()) if global_scale is None else amax.new_tensor(global_scale)
    wanted = torch.where(amax == 0, 1, amax * whole / amax.new_tensor(6)).clamp(max=448)
    divisors = round_to(wanted, Quantization(format_named("e4m3"), "even"))
    return whole, torch.where(divisors == 0, 1, divisors)


def hif4_scales(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """The factors into HiF4's range and out of it, for each value."""

    def to_bf16(values: Tensor) -> Tensor:
        return values.bfloat16().float()

    def maxima(length: int) -> Tensor:
        return spread(tile_maxima(matrices, (1, length)), (1, length), matrices)

    amax, one = maxima(64), matrices.new_ones(())
    wanted = torch.where(amax == 0, 1, to_bf16(amax * to_bf16(one / (7 * one))))
    base = round_to(wanted.clamp(2.0**-48, 1.5 * 2**15), Quantization(format_named("e8m2"), "even"))
    reciprocal = to_bf16(one / base)
    of_eight = 1 + (maxima(8) * reciprocal >= 4).float()
    doubling = of_eight * (1 + (maxima(4) * reciprocal >= 2 * of_eight).float())
    return reciprocal / doubling, base * doubling


class ScaleHistory:
    """Scales that follow the amax of a tensor that comes again at every step."""

    def __init__(self, rule: Quantization) -> None:
        self._rule = rule
        self._seen = 0
        self._scales: Tensor | None = None
        self._past = torch.empty(0)

    def next(self, amax: Tensor, step: int) -> Tensor:
        """The scales for this step, whose amax is then remembered."""
        rule = self._rule
        old = self._scales
        if old is None or old.shape != amax.shape or old.is_meta != amax.is_meta:
            old, seen, past = torch.ones_like(amax), 0, amax.new_empty((0, *amax.shape))
        else:
            old, seen, past = old.to(amax.device), self._seen, self._past.to(amax.device)

        if rule.timing == "delayed":
            basis = past.amax(0) if seen else amax
            past = torch.cat([past, amax[None]])[-int(rule.span) :]
        elif rule.timing == "momentum":
            basis = torch.where(past[0] > 0, past[0], amax) if seen else amax
            momentum = amax.new_tensor(rule.span)
            past = torch.where(amax > 0, momentum * basis + (1 - momentum) * amax, basis)[None]
        else:
            is_due = step > 0 and (seen == 0 or step % rule.span == 0)
            basis = amax if is_due else torch.zeros_like(amax)
        fresh = scales_for(keep_finite(basis, basis * basis.new_tensor(2**rule.margin)), rule)
        scales = torch.where(basis > 0, fresh, old)
        self._seen, self._past, self._scales = seen + 1, past, scales
        return scales

    def state_dict(self) -> dict[str, Any]:
        return {"seen": self._seen, "past": self._past, "scales": self._scales}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._seen, self._past, self._scales = state["seen"], state["past"], state["scales"]
