"""The engine's presets, with the keys of a recipe file."""

from typing import Any

Content = dict[str, Any]

_LEAN = {
    "store-weights": "bf16",
    "store-gradients": "hif8",
    "store-momentum": "hif8",
    "store-variance": "hif8",
}
_FOUR_BITS = {"gradient-hadamard": "on", "wide-last": "0.15"}
_SQUARE = {**_FOUR_BITS, "weight-blocks": "square"}
_STOCHASTIC = {"rounding": "stochastic"}


def _preset(
    format_name: str, training: Content | None = None, gradient: Content | None = None, **more: Any
) -> Content:
    return {
        "all": {"format": format_name, **more},
        "roles": {"output-gradient": gradient} if gradient else {},
        "training": training or {},
    }


PRESETS = {
    **{name: _preset(name) for name in ("hif8", "int8", "bf16", "fp32")},
    "mxfp8": {"all": {"format": "mxfp8", "mx-rule": "ceil"}},
    "hif8-delayed": _preset("hif8", {"protection": "20"}, timing="delayed:1024"),
    "hif8-paper": _preset("hif8", {"loss-scale": "adaptive"}, pow2=True, timing="periodic:10"),
    "hif8-cast": _preset("hif8", scaling="none"),
    "hif8-lean": _preset("hif8", _LEAN),
    "e4m3-cast": _preset("e4m3", scaling="none"),
    "fp8": _preset("e4m3", gradient={"format": "e5m2"}),
    "fp16": _preset("fp16", {"loss-scale": "dynamic"}),
    "nvfp4": _preset("nvfp4", _SQUARE, _STOCHASTIC),
    "mxfp4": _preset("mxfp4", _SQUARE, {**_STOCHASTIC, "mx-rule": "ceil"}),
    "hif4": _preset("hif4", _FOUR_BITS, _STOCHASTIC),
}
