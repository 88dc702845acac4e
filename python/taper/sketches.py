"""Sketches of PyTorch's tensors, with the bins that the engine would make, and their merging."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from taper.dump import Entry, Sketch, snapshot
from taper.tensors import local_part

_BINS = 1 << 16
#: Bounds the memory that it takes on the device, and keeps sums of squares within 64 bits.
_CHUNK = 1 << 22


def _bits_of(values: torch.Tensor) -> torch.Tensor:
    return values.view(torch.int32).long() & 0xFFFFFFFF


def _bins_of(values: torch.Tensor, is_narrow: bool) -> NDArray[np.uint64]:
    """Of finite float32 values. Those of a narrow type each have a bin of their own."""
    bits = _bits_of(values)
    if is_narrow:
        bases, counts = bits.unique(return_counts=True)
        columns = [bases, counts, *[torch.zeros_like(bases)] * 3]
    else:
        tops, offsets = bits >> 16, bits & 0xFFFF
        zeros = bits.new_zeros(_BINS)
        counts = torch.bincount(tops, minlength=_BINS)
        sums = [zeros.index_add(0, tops, part) for part in (offsets, offsets * offsets)]
        bases = torch.arange(_BINS, device=bits.device) << 16
        columns = [column[counts > 0] for column in (bases, counts, *sums, zeros)]
    return torch.stack(columns, 1).cpu().numpy().astype(np.uint64)


def _merged_bins(parts: Sequence[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    if len(parts) == 1:
        return parts[0]
    bases = np.unique(np.concatenate([part[:, 0] for part in parts]))
    bins = np.zeros((len(bases), 5), np.uint64)
    bins[:, 0] = bases
    for part in parts:
        rows = np.searchsorted(bases, part[:, 0])
        bins[rows, 1:] += part[:, 1:]
        bins[rows, 4] += bins[rows, 3] < part[:, 3]  # The carry of the squares' low word.
    return bins


def _merged(parts: Sequence[Sketch]) -> Sketch:
    return replace(
        parts[0],
        bins=_merged_bins([part.bins for part in parts]),
        least=min(part.least for part in parts),
        greatest=max(part.greatest for part in parts),
        nonfinite=sum(part.nonfinite for part in parts),
    )


def _shard_ranks(tensor: torch.Tensor) -> tuple[int, ...]:
    """Of a DTensor: along its mesh's sharded axes, and at this rank's place on the others."""
    mesh = getattr(tensor, "device_mesh", None)
    place = None if mesh is None else mesh.get_coordinate()
    if mesh is None or place is None:
        return ()
    index = tuple(
        own if placement.is_replicate() or placement.is_partial() else slice(None)
        for own, placement in zip(place, getattr(tensor, "placements", ()), strict=True)
    )
    return tuple(sorted(mesh.mesh[index].flatten().tolist()))


def sketch_of(array: object, name: str, ranks: Sequence[int] = ()) -> Sketch:
    """Of this rank's part. `ranks` are those that have the other parts, unless it is a DTensor."""
    if not isinstance(array, torch.Tensor):
        plain = snapshot(array, name)
        array = torch.tensor(plain.data).view(getattr(torch, plain.dtype)).view(plain.shape)
    local = local_part(array)
    own_ranks = _shard_ranks(array)
    whole = Sketch(
        dtype=str(local.dtype).removeprefix("torch."),
        shape=tuple(array.shape if own_ranks else local.shape),
        bins=np.zeros((0, 5), np.uint64),
        least=math.inf,
        greatest=-math.inf,
        nonfinite=0,
        device=str(local.device),
        ranks=own_ranks or tuple(sorted(ranks)),
    )
    parts = []
    for chunk in local.reshape(-1).split(_CHUNK):
        values = chunk.float()
        values = values[values.isfinite()]
        part = replace(whole, nonfinite=len(chunk) - len(values))
        if len(values):
            least, greatest = torch.stack(torch.aminmax(values)).tolist()
            bins = _bins_of(values, local.element_size() <= 2)
            part = replace(part, bins=bins, least=least, greatest=greatest)
        parts.append(part)
    return _merged(parts)


def merged_across_shards(by_rank: Sequence[Mapping[str, Entry]]) -> list[dict[str, Entry]]:
    """A sharded tensor's sketch goes, whole, to the first of its ranks. All others stay put."""
    result: list[dict[str, Entry]] = [{} for _ in by_rank]
    for rank, entries in enumerate(by_rank):
        for name, entry in entries.items():
            own = entry.values
            if not isinstance(own, Sketch) or len(own.ranks) < 2:
                result[rank][name] = entry
                continue
            found = [by_rank[other][name].values for other in own.ranks if name in by_rank[other]]
            parts = [part for part in found if isinstance(part, Sketch) and part.ranks == own.ranks]
            if len(parts) == len(own.ranks) and rank != own.ranks[0]:
                continue
            whole = _merged(parts) if len(parts) == len(own.ranks) else own
            count = int(whole.bins[:, 1].sum()) + whole.nonfinite
            shape = whole.shape if math.prod(whole.shape) == count else (count,)
            result[rank][name] = replace(entry, values=replace(whole, shape=shape))
    return result
