"""Records steps of a PyTorch model."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from taper.dump import Role, StrPath, checked_role
from taper.recording import Patterns, Recording, rank_from_environment
from taper.tensors import floats_of
from taper.tracer import StepTracer


class Recorder:
    """Saves weights, inputs, outputs and gradients of the steps that it surrounds.

        recorder = taper.Recorder(model, "dumps")
        with recorder.step():
            loss_of(model(batch)).backward()

    Args:
        layers, exclude: Patterns of the modules' names. The model itself is "".
        functions: Also record calls such as `F.gelu`, under the module that makes them.
        every: Dump each step whose number is a multiple of this; 0 is for none.
        on_nan: Also dump a step that has a NaN or an Inf.
        spike: Also dump a step in which an amax is so many times its recent greatest.
        most_triggers: Until so many such steps have come, every step is copied to the host.
        rank: By default that of `torch.distributed`. Each rank has a subfolder.
    """

    def __init__(
        self,
        model: nn.Module,
        folder: StrPath,
        *,
        layers: Patterns = "*",
        exclude: Patterns = (),
        functions: bool = True,
        every: int = 1,
        on_nan: bool = False,
        spike: float | None = None,
        most_triggers: int = 3,
        rank: int | None = None,
    ) -> None:
        if rank is None:
            distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
            rank = torch.distributed.get_rank() if distributed else rank_from_environment()
        self._recording = Recording(
            folder,
            layers=layers,
            exclude=exclude,
            every=every,
            on_nan=on_nan,
            spike=spike,
            most_triggers=most_triggers,
            rank=rank,
        )
        # The names are the model's own, whatever runs it on several devices.
        self._model = (
            model.module if isinstance(model, nn.parallel.DistributedDataParallel) else model
        )
        if not any(self._recording.wants(name) for name, _ in self._model.named_modules()):
            some = ", ".join([name for name, _ in self._model.named_modules() if name][:3])
            raise ValueError(f"the filters leave no module to record; some names are: {some}")
        self._functions = functions
        self._next_step = 0
        self._step: StepTracer | None = None

    @contextmanager
    def step(self, number: int | None = None, *, loss_scale: Any = 1.0) -> Iterator["Recorder"]:
        """Records what runs inside. Steps count from 0 unless `number` is given.

        `loss_scale` is what the loss is multiplied by, or a `GradScaler`.
        """
        if self._step is not None:
            raise RuntimeError("a step is being recorded already")
        number = self._next_step if number is None else int(number)
        scale = float(loss_scale.get_scale() if hasattr(loss_scale, "get_scale") else loss_scale)
        if number < 0 or not 0 < scale < float("inf"):
            raise ValueError(
                "a step's number cannot be negative, and a loss scale must be positive"
            )
        self._next_step = number + 1
        recording = self._recording
        self._step = step = StepTracer(recording, recording.is_due(number) or recording.may_trigger)
        try:
            with step.hooks:
                step.attach(self._model)
                if self._functions:
                    step.hooks.enter_context(step)
                yield self
        except Exception:
            # What led up to it is the dump that one wants most.
            if step.entries:
                recording.write(number, step.entries, scale)
            raise
        finally:
            self._step = None

        values = floats_of([amax for _, amax in step.amaxes.values()])
        if not values and not step.entries:
            warnings.warn("nothing was recorded: no chosen module was called", stacklevel=3)
            return
        amaxes = {
            name: (role, value)
            for (name, (role, _)), value in zip(step.amaxes.items(), values, strict=True)
        }
        may_overflow = hasattr(loss_scale, "get_scale") and scale > 1
        if recording.log(number, amaxes, scale, may_overflow) or recording.is_due(number):
            recording.write(number, step.entries, scale)

    def add(self, name: str, array: Any, role: Role = "activation") -> None:
        """Adds a tensor, or anything that NumPy can convert, to the step that is being recorded."""
        if self._step is None:
            raise RuntimeError("add() belongs inside 'with recorder.step():'")
        self._step.note(name, array, checked_role(role))
