"""Lets a layer's call round to the same bits when activation checkpointing repeats it."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.utils._python_dispatch import _get_current_dispatch_mode, _pop_mode_temporarily

from taper.sites import Turn

#: So many calls of one layer can wait for their backward pass.
MOST_WAITING_CALLS = 256
#: A graph that is retained may repeat a call that had its backward pass already.
KEPT_FINISHED_CALLS = 8
_SAMPLES = 64


@dataclass(eq=False)
class Call:
    """All that decides how one call of a layer rounds on the way forward."""

    input: Turn
    weight: Turn
    #: Whether a backward pass has reached it.
    is_finished: bool = False

    @property
    def training(self) -> bool:
        return self.input.training


def hidden_from_selective_checkpoints() -> AbstractContextManager[object]:
    """They need the same operations in both passes, so a layer is always repeated as a whole."""
    is_selecting = type(_get_current_dispatch_mode()).__module__ == "torch.utils.checkpoint"
    return _pop_mode_temporarily() if is_selecting else nullcontext()


def _fingerprint(values: Tensor) -> Tensor:
    """A few of the values, and the mean magnitude of all."""
    flat = values.detach().flatten()
    sample = flat[:: len(flat) // _SAMPLES | 1].float()
    return torch.cat([sample, flat.abs().mean(dtype=torch.float32)[None]]).nan_to_num(0, 0, 0)


class CallLog:
    """A layer's recent calls.

    PyTorch does not say which call it repeats, and with shared layers or several batches in flight
    it need not be the last. So a call is known by its input. The nearest input counts, since not
    every kernel gives the same bits twice.
    """

    def __init__(self) -> None:
        self._entries: list[tuple[Call, torch.Size, Tensor]] = []

    def add(self, call: Call, values: Tensor) -> None:
        older = self._entries[-MOST_WAITING_CALLS + 1 : -KEPT_FINISHED_CALLS]
        waiting = [entry for entry in older if not entry[0].is_finished]
        newer = self._entries[-KEPT_FINISHED_CALLS:]
        self._entries = [*waiting, *newer, (call, values.shape, _fingerprint(values))]

    def repeated(self, values: Tensor) -> Call | None:
        """The earlier call, if this one comes from within a backward pass."""
        if torch._C._current_graph_task_id() == -1:
            return None
        alike = [entry for entry in reversed(self._entries) if entry[1] == values.shape]
        if not alike:
            return None
        # Among equal inputs, the backward pass comes to the last waiting call first.
        alike.sort(key=lambda entry: entry[0].is_finished)
        prints = torch.stack([entry[2].to(values.device) for entry in alike])
        call = alike[int((prints - _fingerprint(values)).abs().sum(1).argmin())][0]
        call.is_finished = True
        return call
