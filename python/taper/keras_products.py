"""Runs a Keras layer's products in its PyTorch twin, from within TensorFlow's graph."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import count
from typing import Any

import numpy as np
import tensorflow as tf
import torch
from numpy.typing import NDArray
from torch import Tensor

from taper.keras_twins import Twin
from taper.recomputation import KEPT_FINISHED_CALLS, MOST_WAITING_CALLS, Call
from taper.simulation import Simulation

Array = NDArray[Any]


@cache
def _worker() -> ThreadPoolExecutor:
    """TensorFlow's threads flush subnormal numbers to zero, and run several layers at once."""
    return ThreadPoolExecutor(1, "taper", torch.set_flush_denormal, (False,))


def on_host(function: Callable[..., Any], tensors: list[Any], types: Any) -> Any:
    """Calls the function with NumPy arrays whenever the graph runs."""

    def run(*arrays: Array) -> Any:
        return _worker().submit(function, *arrays).result()

    return tf.numpy_function(run, tensors, types)


class KerasProducts:
    """The backward pass repeats the forward one, so that nothing but a call waits between them."""

    def __init__(self, layer: Any, twin: Twin, simulation: Simulation) -> None:
        self._layer, self._twin, self._simulation = layer, twin, simulation
        self._calls: dict[int, Call] = {}
        self._tickets = count()
        # The weights come anew with each call, as a plain tensor.
        del twin.module.weight

    def __call__(self, inputs: Any, training: bool) -> Any:
        """The layer's output before its bias."""
        layer = self._layer
        inputs, kernel = tf.cast(inputs, layer.compute_dtype), tf.convert_to_tensor(layer.kernel)
        # Hybrid rounding reads the bits of the type that the operands are held in.
        dtype = getattr(torch, inputs.dtype.name)
        shape = layer.compute_output_shape(tuple(inputs.shape))
        forward = partial(self._forward, dtype, training, layer.trainable)
        backward = partial(self._backward, dtype, layer.trainable)

        def product(*operands: Any) -> tuple[Any, Callable[[Any], list[Any]]]:
            output, ticket = on_host(forward, [*operands], [tf.float32, tf.int64])

            def gradients(gradient: Any) -> list[Any]:
                tensors = [ticket, *operands, tf.convert_to_tensor(gradient)]
                results = on_host(backward, tensors, [tf.float32, tf.float32])
                pairs = zip(results, operands, strict=True)
                return [tf.ensure_shape(own, operand.shape) for own, operand in pairs]

            return tf.ensure_shape(output, shape), gradients

        operands = (tf.cast(own, tf.float32) for own in (inputs, kernel))
        return tf.custom_gradient(product)(*operands)

    def _input_for(self, dtype: torch.dtype, inputs: Tensor, kernel: Tensor) -> Tensor:
        """Also gives the twin its weights."""
        values, weight = self._twin.operands(inputs.to(dtype), kernel.to(dtype))
        self._twin.module.weight = weight
        return values

    def _forward(
        self, dtype: torch.dtype, training: bool, learns: bool, inputs: Array, kernel: Array
    ) -> tuple[Array, np.int64]:
        values = self._input_for(
            dtype, torch.tensor(inputs), torch.tensor(kernel, requires_grad=learns)
        )
        ticket = next(self._tickets)
        call = self._calls[ticket] = self._simulation.next_call(training)
        for old in [own for own in self._calls if self._is_stale(own, ticket)]:
            del self._calls[old]
        with torch.no_grad():
            output = self._twin.result(self._simulation.output(values, call))
        return output.contiguous().numpy(), np.int64(ticket)

    def _is_stale(self, ticket: int, newest: int) -> bool:
        kept = KEPT_FINISHED_CALLS if self._calls[ticket].is_finished else MOST_WAITING_CALLS
        return ticket <= newest - kept

    def _backward(
        self, dtype: torch.dtype, learns: bool, ticket: Array, *arrays: Array
    ) -> tuple[Array, Array]:
        if int(ticket) not in self._calls:
            raise RuntimeError(
                f"{self._simulation.name} was called too often between a forward pass and its "
                f"backward pass: at most {MOST_WAITING_CALLS} calls can wait"
            )
        inputs, kernel, gradient = map(torch.tensor, arrays)
        values = self._input_for(dtype, inputs.requires_grad_(), kernel.requires_grad_(learns))
        output = self._simulation.output(values, self._calls[int(ticket)])
        self._twin.result(output).backward(gradient)
        of_input, of_kernel = (
            torch.zeros_like(own) if own.grad is None else own.grad for own in (inputs, kernel)
        )
        return of_input.numpy(), of_kernel.numpy()
