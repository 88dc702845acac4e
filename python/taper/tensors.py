"""What the recorder needs of PyTorch's tensors."""

from collections.abc import Iterator, Mapping

import torch

from taper.dump import Snapshot


def local_part(tensor: torch.Tensor) -> torch.Tensor:
    """Detached and dense. Of a distributed tensor, this rank's shard."""
    tensor = tensor.detach()
    if hasattr(tensor, "to_local"):
        tensor = tensor.to_local()
    if tensor.is_nested:
        return tensor.to_padded_tensor(0)
    return tensor.dequantize() if tensor.is_quantized else tensor.to_dense()


def snapshot_of_tensor(tensor: torch.Tensor) -> Snapshot:
    local = local_part(tensor)
    copy = torch.empty(local.numel(), dtype=local.dtype, device="cpu")
    copy.view(local.shape).copy_(local)
    data = copy.view(torch.uint8) if len(copy) else torch.empty(0, dtype=torch.uint8, device="cpu")
    dtype = str(local.dtype).removeprefix("torch.")
    return Snapshot(dtype, tuple(local.shape), data.numpy(), str(local.device))


def amax_of(tensor: torch.Tensor) -> torch.Tensor:
    """Stays on the device, so that nothing waits for it. NaN if any value is."""
    local = local_part(tensor)
    if local.numel() == 0:
        return local.new_zeros((), dtype=torch.float32)
    least, greatest = torch.aminmax(local.float() if local.element_size() == 1 else local)
    return torch.maximum(-least, greatest).float()


def floats_of(scalars: list[torch.Tensor]) -> list[float]:
    """With one transfer from each device."""
    values = [0.0] * len(scalars)
    for device in {scalar.device for scalar in scalars}:
        places = [index for index, scalar in enumerate(scalars) if scalar.device == device]
        fetched = torch.stack([scalars[index] for index in places]).tolist()
        for index, value in zip(places, fetched, strict=True):
            values[index] = value
    return values


def tensors_in(value: object, name: str) -> Iterator[tuple[str, torch.Tensor]]:
    """The tensors of real numbers in nested tuples, lists and mappings, each with its path."""
    if isinstance(value, torch.Tensor):
        if not value.is_complex() and not value.is_meta:
            yield name, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from tensors_in(item, f"{name}.{key}")
    elif isinstance(value, tuple | list):
        for key, item in zip(getattr(value, "_fields", range(len(value))), value, strict=True):
            yield from tensors_in(item, f"{name}.{key}")
