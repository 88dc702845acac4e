"""Records a Keras model on TensorFlow while it trains."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from taper.dump import Entry, Role, StrPath, checked_role, snapshot
from taper.recording import Patterns, Recording, ranks_from_environment


def _summed_axes(layer: Any, weight: Any) -> str:
    rank = len(weight.shape)
    if rank < 2 or "kernel" not in weight.name or "Transpose" in type(layer).__name__:
        return "-1"
    if isinstance(layer, keras.layers.EinsumDense):
        kernel, output = layer.equation.split(",")[1].split("->")
        summed = [axis for axis, letter in enumerate(kernel) if letter not in output]
        return f"{summed[0]}..{summed[-1]}" if summed else "-1"
    return f"0..{rank - 2}"


def layers_of(owner: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for layer in owner._flatten_layers(include_self=False, recursive=False):
        if not isinstance(layer, keras.layers.InputLayer):
            yield prefix + layer.name, layer
            yield from layers_of(layer, f"{prefix}{layer.name}.")


def _tensors_in(value: Any, stem: str) -> list[tuple[str, Any]]:
    found = [item for item in keras.tree.flatten(value) if tf.is_tensor(item)]
    return [(stem if len(found) == 1 else f"{stem}.{i}", item) for i, item in enumerate(found)]


@contextmanager
def _metrics_kept(model: Any) -> Iterator[None]:
    kept = [(variable, variable.numpy()) for variable in model.metrics_variables]
    yield
    for variable, value in kept:
        variable.assign(value)


class _Probe:
    """One eager pass over the probe batch."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.amaxes: dict[str, tuple[Role, float]] = {}
        self.sources: list[tuple[str, Role, Any, dict[str, Any]]] = []
        self._uses: Counter[str] = Counter()

    def note(self, name: str, value: Any, role: Role, **trace: Any) -> str:
        values = snapshot(value, name)
        if tf.is_tensor(value):
            place = tf.DeviceSpec.from_string(value.device)
            values = replace(values, device=f"{place.device_type}:{place.device_index}".lower())
        self.entries[name] = Entry(values, role, **trace)
        if "float" in values.dtype:
            self.amaxes[name] = (role, float(np.abs(np.asarray(value, np.float32)).max(initial=0)))
        return name

    def call(
        self, name: str, layer: Any, run: Callable[..., Any], *args: Any, **kwargs: Any
    ) -> Any:
        self._uses[name] += 1
        own = name if self._uses[name] == 1 else f"{name}#{self._uses[name]}"
        operation = type(layer).__name__
        weights = self._note_weights(name, layer)
        inputs = [
            self.note(path, tensor, "activation", operation=operation)
            for path, tensor in _tensors_in((args, kwargs), f"{own}.input")
            if tensor.dtype != tf.string
        ]
        output = run(*args, **kwargs)
        for path, tensor in _tensors_in(output, f"{own}.output"):
            if tensor.dtype != tf.string:
                self.note(path, tensor, "activation", operation=operation, inputs=inputs + weights)
            if tensor.dtype.is_floating:
                gradient = f"{own}.grad_{path.removeprefix(own + '.')}"
                self.sources.append((gradient, "output-gradient", tensor, {"operation": operation}))
        return output

    def _note_weights(self, name: str, layer: Any) -> list[str]:
        inner = {id(weight) for _, child in layers_of(layer) for weight in child.weights}
        names = []
        for weight in (weight for weight in layer.weights if id(weight) not in inner):
            names.append(f"{name}.{weight.name}")
            if names[-1] not in self.entries:
                trace = {"operation": type(layer).__name__, "axis": _summed_axes(layer, weight)}
                self.note(names[-1], tf.convert_to_tensor(weight.value), "weight", **trace)
                if weight.trainable:
                    self.sources.append(
                        (f"{names[-1]}.grad", "weight-gradient", weight.value, trace)
                    )
        return names


class KerasCallback(keras.callbacks.Callback):  # type: ignore[misc]
    """Saves weights, inputs, outputs and gradients before each training step.

    Keras compiles its step and shows a callback no batch, so this runs the model eagerly on a probe
    batch of its own, `x`, in inference mode. With `y` it takes the gradients of the compiled loss.
    The other arguments are those of `Recorder`.
    """

    def __init__(
        self,
        folder: StrPath,
        x: Any,
        y: Any = None,
        *,
        layers: Patterns = "*",
        exclude: Patterns = (),
        every: int = 1,
        on_nan: bool = False,
        spike: float | None = None,
        most_triggers: int = 3,
        rank: int | None = None,
        overwrite: bool = False,
        resume: bool = False,
    ) -> None:
        super().__init__()
        if keras.backend.backend() != "tensorflow":
            raise RuntimeError("this needs Keras on TensorFlow; on PyTorch, use taper.Recorder")
        own_rank, world_size = ranks_from_environment()
        self._recording = Recording(
            folder,
            layers=layers,
            exclude=exclude,
            every=every,
            on_nan=on_nan,
            spike=spike,
            most_triggers=most_triggers,
            rank=own_rank if rank is None else rank,
            world_size=world_size,
            overwrite=overwrite,
            resume=resume,
        )
        self._x = keras.tree.map_structure(tf.convert_to_tensor, x)
        self._y = None if y is None else keras.tree.map_structure(tf.convert_to_tensor, y)
        self._next_step = self._recording.first_step
        self._added: dict[str, tuple[Any, Role]] = {}

    def add(self, name: str, array: Any, role: Role = "activation") -> None:
        """Adds anything that NumPy can convert to the next step that is recorded."""
        self._added[name] = (np.array(array), checked_role(role))

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.record(self.model)

    def record(self, model: Any, step: int | None = None) -> None:
        """Records one step, also without training."""
        step = self._next_step if step is None else step
        self._next_step = step + 1
        self._recording.begin(step)
        scale = float(getattr(getattr(model, "optimizer", None), "dynamic_scale", 1.0))
        probe = _Probe()
        with self._watching(model, probe), tf.GradientTape() as tape:
            tape.watch([x for x in keras.tree.flatten(self._x) if x.dtype.is_floating])
            output = model(self._x, training=False)
            loss = None
            if self._y is not None:
                # The model's own compute_loss may move the metrics that fit() reports.
                with _metrics_kept(model):
                    loss = scale * model.compute_loss(self._x, self._y, output)
        if loss is not None:
            gradients = tape.gradient(loss, [source for _, _, source, _ in probe.sources])
            for (name, role, _, trace), gradient in zip(
                probe.sources[::-1], gradients[::-1], strict=True
            ):
                if gradient is not None:
                    probe.note(name, tf.convert_to_tensor(gradient), role, **trace)
        for name, (array, role) in self._added.items():
            probe.note(name, array, role)
        self._added.clear()
        if self._recording.log(step, probe.amaxes, scale) or self._recording.is_due(step):
            self._recording.write(step, probe.entries, scale)

    @contextmanager
    def _watching(self, model: Any, probe: _Probe) -> Iterator[None]:
        chosen = {
            id(layer): (name, layer)
            for name, layer in layers_of(model)
            if self._recording.wants(name)
        }
        if not chosen:
            some = ", ".join([name for name, _ in layers_of(model)][:3])
            raise ValueError(f"the filters leave no layer to record; some names are: {some}")
        calls = [(layer, vars(layer).get("call")) for _, layer in chosen.values()]
        try:
            for name, layer in chosen.values():
                layer.call = partial(probe.call, name, layer, layer.call)
            yield
        finally:
            for layer, call in calls:
                if call is None:
                    vars(layer).pop("call", None)
                else:
                    layer.call = call
