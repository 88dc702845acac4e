"""The fixtures' GPT-2 in float64, with a hook wherever Taper may round a tensor."""

import en_dtypes
import ml_dtypes
import numpy as np
from safetensors.numpy import load_file

CONTEXT = 12
DATA = ("--data", "ids.npy", "--context", CONTEXT)
LAYERS = [
    f"transformer.h.{block}.{name}"
    for block in range(2)
    for name in ("attn.c_attn", "attn.c_proj", "mlp.c_fc", "mlp.c_proj")
]


def bf16(values):
    return values.astype(np.float32).astype(ml_dtypes.bfloat16).astype(np.float64)


def hif8(values, scale=None, axis=None):
    values = values.astype(np.float32)
    scale = np.float32(15) / np.abs(values).max(axis, keepdims=True) if scale is None else scale
    return (values * np.float32(scale)).astype(en_dtypes.hifloat8).astype(np.float64) / scale


def exact(_name, values):
    return values


def mixed_hif8(name, values):
    if name.startswith("lm_head") or not name.endswith((".input", ".weight")):
        return bf16(values)
    return hif8(values)


def log_probabilities(ids, rounded=exact, folder="gpt2"):
    """`rounded(name, values)` sees weights as [in, out]."""
    stored = {
        key: own.astype(np.float64) for key, own in load_file(f"{folder}/model.safetensors").items()
    }

    def norm(values, name):
        centred = values - values.mean(-1, keepdims=True)
        scaled = centred / np.sqrt(centred.var(-1, keepdims=True) + 1e-5)
        return scaled * stored[f"{name}.weight"] + stored[f"{name}.bias"]

    def product(values, name, weights=None):
        weights = stored[f"{name}.weight"] if weights is None else weights
        return rounded(f"{name}.input", values) @ rounded(f"{name}.weight", weights)

    def linear(values, name):
        return product(values, name) + stored[f"{name}.bias"]

    stream = stored["transformer.wte.weight"][ids] + stored["transformer.wpe.weight"][: len(ids)]
    for block in ("transformer.h.0", "transformer.h.1"):
        heads = rounded("heads", linear(norm(stream, f"{block}.ln_1"), f"{block}.attn.c_attn"))
        query, key, value = heads.reshape(len(ids), 3, 2, 8).transpose(1, 2, 0, 3)
        key, value = rounded(f"{block}.attn.key", key), rounded(f"{block}.attn.value", value)
        shares = np.tril(np.exp(query @ key.mT / np.sqrt(8)))
        mixed = rounded("softmax", shares / shares.sum(-1, keepdims=True)) @ value
        stream = stream + linear(
            mixed.transpose(1, 0, 2).reshape(len(ids), 16), f"{block}.attn.c_proj"
        )
        up = rounded("saved", product(norm(stream, f"{block}.ln_2"), f"{block}.mlp.c_fc"))
        up = rounded("saved", up + stored[f"{block}.mlp.c_fc.bias"])
        hidden = up / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (up + 0.044715 * up**3)))
        stream = stream + linear(hidden, f"{block}.mlp.c_proj")
    logits = product(
        norm(stream, "transformer.ln_f"), "lm_head", stored["transformer.wte.weight"].T
    )
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


def quality(rounded, windows):
    """Taper's JSON keys, for so many windows from the start of ids.npy."""
    rows = np.load("ids.npy")[: windows * CONTEXT].reshape(windows, CONTEXT)
    own, reference = (
        np.concatenate([log_probabilities(ids, hook)[:-1] for ids in rows])
        for hook in (rounded, exact)
    )
    labels = np.arange(len(own)), rows[:, 1:].flatten()
    excess = reference[labels] - own[labels]
    return {
        "perplexity": np.exp(-own[labels].mean()),
        "reference_perplexity": np.exp(-reference[labels].mean()),
        "kl": (np.exp(reference) * (reference - own)).sum(-1).mean(),
        "top1_agreement": (own.argmax(-1) == reference.argmax(-1)).mean(),
        "change_error": np.exp(excess.mean()) * excess.std(ddof=1) / np.sqrt(len(excess)),
    }
