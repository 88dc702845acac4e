"""A random network in NumPy, in which one difference at a time can be planted."""

import math

import ml_dtypes
import numpy as np

erf = np.vectorize(math.erf)
GELUS = {
    "erf": lambda x: 0.5 * x * (1 + erf(x / math.sqrt(2))),
    "tanh": lambda x: 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "sigmoid": lambda x: x / (1 + np.exp(-1.702 * x)),
    "silu": lambda x: x / (1 + np.exp(-x)),
}


def through(dtype):
    return lambda values: values.astype(dtype).astype(np.float32)


bf16 = through(ml_dtypes.bfloat16)


def run(seed, *, port=False, gelu="erf", epsilon=1e-5, operands=None, change=None, spread=1.0):
    """The tensors by what they are. A port sums in another order, and differs in its second block.

    `change` is a tensor's key and a function of it.
    """
    rng = np.random.default_rng(seed)
    width, hidden = 8 * rng.integers(3, 9), 8 * rng.integers(8, 20)
    tensors = {}

    def keep(key, values):
        values = values.astype(np.float32)
        tensors[key] = change[1](values) if change and change[0] == key else values
        return tensors[key]

    def linear(key, x, outputs, rounding=None):
        weight = keep(f"{key}.w", rng.normal(size=(outputs, x.shape[-1])) / x.shape[-1] ** 0.5)
        x, weight = (rounding(x), rounding(weight)) if rounding else (x, weight)
        return keep(key, x[..., ::-1].copy() @ weight[:, ::-1].T.copy() if port else x @ weight.T)

    stream = keep("input", spread * rng.normal(size=(2, rng.integers(5, 20), width)))
    for block in range(3):
        planted = block == 1
        centred = stream - stream.mean(-1, keepdims=True)
        normal = centred / np.sqrt(stream.var(-1, keepdims=True) + (epsilon if planted else 1e-5))
        x = keep(f"norm{block}", normal * rng.uniform(0.5, 2, width) + rng.normal(size=width) / 3)
        x = linear(f"up{block}", x, hidden, operands if planted else None)
        x = keep(f"act{block}", GELUS[gelu if planted else "erf"](x.astype(np.float64)))
        x = linear(f"square{block}", x, hidden)
        stream = keep(f"sum{block}", stream + np.float32(spread) * linear(f"down{block}", x, width))
    return tensors
