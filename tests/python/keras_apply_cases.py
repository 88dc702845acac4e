"""`apply` on Keras models, against the same models in PyTorch. test_keras.py runs these apart."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import torch
from keras import layers
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn

import taper

CLOSE = {"rtol": 1e-5, "atol": 1e-6}


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def products(layer, x, training=True):
    """The output, and the gradients of the input and the kernel under a fixed one of the output."""
    x = tf.constant(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        output = layer(x, training=training)
    gradient = tf.constant(normal(*output.shape), output.dtype)
    return [own.numpy() for own in (output, *tape.gradient(output, [x, layer.kernel], gradient))]


def built(layer, shape):
    keras.utils.set_random_seed(0)
    layer.build(shape)
    if layer.bias is not None:
        layer.bias.assign(normal(*layer.bias.shape))
    return layer


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (layers.Dense(5, "tanh"), (2, 3, 7)),
        (layers.EinsumDense("abc,cde->abde", (None, 2, 3), bias_axes="de"), (2, 3, 7)),
        (layers.EinsumDense("abcd,edb->aec", (5, 4)), (2, 3, 4, 6)),
        (layers.EinsumDense("...x,yx->...y", 4, bias_axes="y"), (2, 3, 7)),
        (layers.Conv1D(4, 3, padding="causal", dilation_rate=2), (2, 9, 3)),
        (layers.Conv2D(6, (3, 2), strides=2, padding="same", groups=2), (2, 6, 7, 4)),
        (layers.Conv2D(3, 2, data_format="channels_first"), (2, 4, 5, 6)),
        (layers.Conv3D(2, 2, use_bias=False), (1, 3, 4, 5, 2)),
        (layers.DepthwiseConv2D(3, padding="same", depth_multiplier=2), (2, 5, 4, 3)),
    ],
)
def test_in_fp32_a_layer_is_what_keras_computes(layer, shape):
    expected = products(built(layer, shape), normal(*shape))
    taper.apply(layer, "fp32", quiet=True)
    for own, plain in zip(products(layer, normal(*shape)), expected, strict=True):
        assert_allclose(own, plain, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "recipe", ["fp8", "nvfp4", {"all": {"timing": "delayed:2", "rounding": "stochastic"}}], ids=str
)
@pytest.mark.parametrize("is_convolution", [False, True])
def test_a_layer_has_the_bits_of_pytorchs(recipe, is_convolution):
    if is_convolution:
        x, other, axes = normal(2, 6, 7, 5), nn.Conv2d(5, 4, 3, bias=False), (3, 2, 0, 1)
        layer = layers.Conv2D(4, 3, use_bias=False)
    else:
        x, other, axes = normal(40, 37), nn.Linear(37, 20, bias=False), (1, 0)
        layer = layers.Dense(20, use_bias=False)
    other.weight.data = torch.tensor(built(layer, x.shape).kernel.numpy().transpose(axes).copy())
    for own in (layer, other):
        taper.apply(own, recipe, quiet=True)
    for size, training in ((1, True), (5, True), (2, False), (3, True)):
        output, of_input, of_kernel = products(layer, x * size, training)
        values = torch.tensor(x * size, requires_grad=True)
        expected = other.train(training)(values.movedim(-1, 1).contiguous()).movedim(1, -1)
        gradient = torch.tensor(normal(*output.shape))
        gradients = torch.autograd.grad(expected, [values, other.weight], gradient)
        assert_array_equal(output, expected.detach())
        assert_array_equal(of_input, gradients[0])
        assert_array_equal(of_kernel.transpose(axes), gradients[1])


def network():
    keras.utils.set_random_seed(0)
    stack = [layers.Dense(16, "relu", name="up"), layers.Dense(2, name="head")]
    return keras.Sequential([keras.Input((8,)), *stack])


def test_fit_scales_skips_and_protects_as_a_pytorch_loop_does():
    recipe = {
        "all": {"format": "e4m3", "timing": "delayed:4", "margin": 2},
        "roles": {"output-gradient": {"scaling": "none", "rounding": "stochastic"}},
        "training": {"loss-scale": "dynamic:3", "protection": 5},
    }
    x, y = normal(64, 8), normal(64, 2)
    y[48:52] *= 1000
    model, other = network(), nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 2))
    for own, weights in zip(other.parameters(), model.get_weights(), strict=True):
        own.data = torch.tensor(weights.T.copy())
    model.compile(keras.optimizers.SGD(0.01, momentum=0.5), "mse", jit_compile=True)
    applied, expected = (taper.apply(own, recipe, quiet=True) for own in (model, other))
    model.fit(x, y, batch_size=4, shuffle=False, verbose=0)

    optimizer = torch.optim.SGD(other.parameters(), 0.01, momentum=0.5)
    for batch, targets in zip(torch.tensor(x).split(4), torch.tensor(y).split(4), strict=True):
        optimizer.zero_grad()
        nn.functional.mse_loss(other(batch), targets).backward()
        optimizer.step()
    assert 0 < applied.skipped_steps == expected.skipped_steps < 12
    assert int(model.optimizer.iterations) == 16 - applied.skipped_steps
    assert applied.loss_scale == expected.loss_scale
    assert (applied.protected, expected.protected) == (["up"], ["0"])
    for own, weights in zip(other.parameters(), model.get_weights(), strict=True):
        assert_allclose(weights.T, own.detach(), **CLOSE)


def test_fit_trains_a_model_whose_call_knows_no_training():
    class Plain(keras.Model):
        def __init__(self):
            super().__init__()
            self.convolution = built(layers.Conv1D(2, 1), (4, 3, 8))

        def call(self, x):
            return self.convolution(x)

    model = Plain()
    applied = taper.apply(model, "fp16", quiet=True)
    model.compile("adam", "mse")
    model.train_on_batch(normal(4, 3, 8), normal(4, 3, 2) * 1000)
    assert (applied.skipped_steps, applied.loss_scale) == (1, 2**15)


def test_it_lists_its_layers_and_leaves_no_trace(tmp_path):
    tokens = keras.Input((4, 6))
    attended = layers.MultiHeadAttention(2, 3, name="attention")(tokens, tokens)
    mixed = layers.EinsumDense("abc,bcd->abd", (4, 6), name="each")(attended)
    spread = layers.Conv1DTranspose(6, 1, name="up")(mixed)
    model, x = keras.Model(tokens, layers.Dense(5, name="head")(spread)), normal(3, 4, 6)
    taper.KerasCallback(tmp_path / "run", x).record(model)
    before = model.predict(x, verbose=0)
    recipe = {"overrides": [{"tensors": "attention.key.kernel", "format": "int4"}]}
    applied = taper.apply(model, recipe, exclude="*.value", quiet=True)
    assert {name: own[0] for name, own in applied.wrapped.items()} == {
        "attention.query": "hif8",
        "attention.key": "int4",
        "attention.attention_output": "hif8",
        "head": "bf16",
    }
    assert set(applied.skipped) == {"attention.value", "each", "up"}
    assert np.abs(model.predict(x, verbose=0) - before).max() > 1e-3
    with pytest.raises(ValueError, match="has a recipe already"):
        taper.apply(model.get_layer("head"), "fp8")
    model.save(tmp_path / "model.keras")
    assert_allclose(keras.saving.load_model(tmp_path / "model.keras")(x), before, **CLOSE)
    applied.remove()
    assert_array_equal(model.predict(x, verbose=0), before)


def test_zeros_and_subnormal_numbers_survive_tensorflows_threads():
    layer = built(layers.Dense(2, use_bias=False), (1, 2))
    layer.kernel.assign(np.eye(2) * 2.0**100)
    taper.apply(layer, "bf16", quiet=True)
    assert_array_equal(tf.function(layer)(np.float32([[0, 2.0**-130]])), [[0, 2.0**-30]])


@pytest.mark.parametrize(
    ("optimizer", "cause"),
    [
        (keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD()), "both scale the loss"),
        (keras.optimizers.SGD(gradient_accumulation_steps=2), "accumulates"),
    ],
)
def test_an_optimizer_that_loss_scaling_cannot_work_with_is_refused(optimizer, cause):
    model = network()
    taper.apply(model, "fp16", quiet=True)
    model.compile(optimizer, "mse")
    with pytest.raises(ValueError, match=cause):
        model.train_on_batch(normal(4, 8), normal(4, 2))


def test_what_cannot_be_simulated_is_refused():
    with pytest.raises(ValueError, match="is not built"):
        taper.apply(layers.Dense(2), "hif8")
    with keras.RematScope():
        model = network()
    with pytest.raises(ValueError, match="RematScope"):
        taper.apply(model, "hif8-delayed")
