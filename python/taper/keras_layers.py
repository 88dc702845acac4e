"""Applies a recipe to a Keras model on TensorFlow.

Each layer gets a twin in PyTorch, and the recipe is applied to the twins. So the rules of rounding,
loss scaling and protection are written once, and both frameworks get the same bits.
"""

import copy
import re
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any

import keras
import tensorflow as tf
from torch import nn

from taper.applied import Applied
from taper.keras_callback import layers_of
from taper.keras_products import KerasProducts, on_host
from taper.keras_twins import Twin, may_have_twin, obstacle, twin_of
from taper.layers import no_layer_error, wrap_layers
from taper.recipe import Recipe
from taper.recording import Patterns
from taper.supervisor import Supervisor

#: Whether a model's `train_step` is running. If the model's `call` takes no `training`, Keras
#: tells its layers nothing.
_is_fitting = ContextVar("is_fitting", default=False)


def _with_torch_names(recipe: Recipe) -> Recipe:
    """A recording of Keras calls a layer's weights its kernel, and so do recipes made from one."""
    renamed = copy.copy(recipe)
    renamed.overrides = [
        replace(own, pattern=re.sub(r"\bkernel$", "weight", own.pattern))
        for own in recipe.overrides
    ]
    return renamed


def _multiplies(layer: Any) -> bool:
    own = layer._trainable_variables + layer._non_trainable_variables
    has_matrix = any("kernel" in weight.name and len(weight.shape) > 1 for weight in own)
    return has_matrix or may_have_twin(layer)


def _tree_of(twins: dict[str, Twin]) -> nn.Module:
    """A module in which the twins have their layers' names."""
    if "" in twins:
        return twins[""].module
    root = nn.Module()
    for name, twin in twins.items():
        *parents, last = name.split(".")
        owner: Any = root
        for part in parents:
            owner = owner._modules.setdefault(part, nn.Module())
        owner._modules[last] = twin.module
    return root


def _training_of(layer: Any) -> bool | None:
    """Keras hands `training` only to layers that ask for it, which a convolution does not."""
    training: bool | None = layer._get_call_context().get_value("training")
    layer._maybe_reset_call_context()
    return training


def _with_bias_and_activation(layer: Any, output: Any) -> Any:
    output = tf.cast(output, layer.compute_dtype)
    if layer.bias is not None:
        bias = tf.convert_to_tensor(layer.bias)
        if getattr(layer, "data_format", None) == "channels_first":
            bias = tf.reshape(bias, [-1] + [1] * layer.rank)
        output = output + bias
    return output if layer.activation is None else layer.activation(output)


def _replace(applied: Applied, owner: Any, name: str, value: Any) -> None:
    """Until `remove`. It goes round Keras's tracking, so that nothing of it is saved."""
    own = vars(owner)
    is_set = name in own
    applied._undo.append(
        partial(own.update, {name: own[name]}) if is_set else partial(own.pop, name)
    )
    own[name] = value


def _forget_graphs(model: Any) -> None:
    """Keras keeps the steps that it has traced."""
    for name in ("train_function", "test_function", "predict_function"):
        if getattr(model, name, None) is not None:
            setattr(model, name, None)


def _skip_overflows(applied: Applied, optimizer: Any, supervisor: Supervisor) -> None:
    """Makes the optimizer end the supervisor's step, and update only if that allows it."""
    if optimizer is None or getattr(optimizer.apply, "supervisor", None) is supervisor:
        return
    if supervisor.scales_loss and isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        raise ValueError(
            "the recipe and the optimizer both scale the loss: compile with auto_scale_loss=False "
            "and a plain optimizer, or set the recipe's loss-scale to none"
        )
    if supervisor.scales_loss and optimizer.gradient_accumulation_steps:
        raise ValueError(
            "the recipe's loss scaling cannot skip a step that the optimizer accumulates: leave "
            "gradient_accumulation_steps out, and use a larger batch or a loop of your own"
        )
    update: Callable[..., Any] = optimizer.apply

    def apply(grads: Any, trainable_variables: Any = None) -> None:
        if not optimizer.built and trainable_variables is not None:
            # A branch of a graph cannot make variables.
            with keras.name_scope(optimizer.name, caller=optimizer):
                optimizer.build(list(trainable_variables))
            optimizer.built = True
        values = [getattr(own, "values", own) for own in grads if own is not None]
        is_finite = tf.reduce_all([tf.reduce_all(tf.math.is_finite(own)) for own in values])
        updates = on_host(lambda own: supervisor.end_step(bool(own)), [is_finite], tf.bool)
        tf.cond(tf.reshape(updates, ()), partial(update, grads, trainable_variables), lambda: None)

    vars(apply)["supervisor"] = supervisor
    _replace(applied, optimizer, "apply", apply)


def _train_step_of(applied: Applied, model: Any) -> Callable[..., Any]:
    step = model.train_step

    def train_step(data: Any) -> Any:
        # The model may be compiled after the recipe is applied, and more than once.
        if applied._supervisor:
            _skip_overflows(applied, model.optimizer, applied._supervisor)
        token = _is_fitting.set(True)
        try:
            return step(data)
        finally:
            _is_fitting.reset(token)

    return train_step


def _call_of(layer: Any, products: KerasProducts) -> Callable[..., Any]:
    def call(inputs: Any, training: bool | None = None) -> Any:
        if tf.distribute.get_strategy().num_replicas_in_sync > 1:
            raise ValueError("taper.apply cannot run a Keras model on several replicas")
        training = _training_of(layer) if training is None else training
        output = products(inputs, _is_fitting.get() if training is None else training)
        return _with_bias_and_activation(layer, output)

    unconverted: Callable[..., Any] = tf.autograph.experimental.do_not_convert(call)
    return unconverted


def wrap_keras_layers(
    model: Any, recipe: Recipe, exclude: Patterns, heads: Patterns | None, hidden: Patterns
) -> Applied:
    named: dict[int, tuple[str, Any]] = {}
    for name, layer in [("", model), *layers_of(model)]:
        named.setdefault(id(layer), (name, layer))
    layers = {name: layer for name, layer in named.values() if _multiplies(layer)}
    skipped = {name: reason for name, layer in layers.items() if (reason := obstacle(layer))}
    twins = {name: twin_of(layer) for name, layer in layers.items() if name not in skipped}
    skipped = {name or "(the model)": reason for name, reason in skipped.items()}
    if not twins:
        raise no_layer_error(skipped)

    applied = wrap_layers(_tree_of(twins), _with_torch_names(recipe), exclude, heads, hidden)
    applied.skipped |= skipped
    repeats = any(getattr(layer, "_remat_mode", None) for _, layer in named.values())
    if repeats and any(own.has_memory for own in applied._layers):
        applied.remove()
        raise ValueError(
            "under a RematScope, Keras would repeat a layer with other seeds or scales: build the "
            "model without it, or round weights and activations without either"
        )
    for simulation in applied._layers:
        layer = layers[simulation.name]
        products = KerasProducts(layer, twins[simulation.name], simulation)
        _replace(applied, layer, "call", _call_of(layer, products))
        # XLA cannot call out to Python.
        _replace(applied, layer, "supports_jit", False)
    if isinstance(model, keras.Model):
        _replace(applied, model, "train_step", _train_step_of(applied, model))
    if getattr(model, "_jit_compile", None):
        _replace(applied, model, "_jit_compile", False)
        applied.notes.append("The model runs without XLA while it has the recipe")
    _forget_graphs(model)
    applied._undo.append(partial(_forget_graphs, model))
    return applied
