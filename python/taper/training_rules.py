"""The part of a recipe that is about a training run as a whole."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from numpy import float32

from taper.formats import format_named

_STORED = ("store-weights", "store-gradients", "store-momentum", "store-variance")
NUMBER = r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?"
#: Each key's default, the texts that it takes, and those texts in words.
_KEYS = {
    "mode": ("mixed", "mixed|pure", "mixed or pure"),
    "loss-scale": (
        "none",
        rf"none|static:{NUMBER}|dynamic(:[1-9]\d*)?|adaptive",
        "none, static:SCALE, dynamic, dynamic:WINDOW or adaptive",
    ),
    "protection": ("off", r"off|on|\d+", "off, on (20 steps) or a number of steps"),
    "jump": ("8", NUMBER, "a number from 1 up"),
    "weight-blocks": ("two-way", "two-way|square|forward", "two-way, square or forward"),
    "gradient-hadamard": ("off", "off|on", "off or on"),
    "wide-last": ("0", NUMBER, "a share from 0 to 1"),
    **dict.fromkeys(_STORED, ("fp32", ".+", "a format")),
    "store-block": ("128", r"\d+", "a whole number"),
    "store-rounding": ("stochastic", "stochastic|nearest", "stochastic or nearest"),
}


@dataclass(frozen=True)
class LossScaling:
    kind: str = "none"
    #: The first scale.
    scale: float = 1
    window: int = 0


@dataclass(frozen=True)
class TrainingRules:
    is_pure: bool
    loss_scaling: LossScaling
    #: For how many steps a layer runs in BF16 after its gradients jump. 0 turns that off.
    protected_steps: int
    jump: float
    weight_blocks: str
    gradient_hadamard: bool
    wide_last: float
    #: The keys by which the engine's own trainer would hold something narrower than FP32.
    narrow_stores: tuple[str, ...]

    def wide_layers(self, layers: Iterable[str]) -> list[str]:
        """Those in the last blocks, which train in BF16. The heads must not be among `layers`."""
        found = {name: re.match(r"(.*?\.)??\d+(?=\.|$)", name) for name in layers}
        block_of = {name: match[0] for name, match in found.items() if match}
        blocks = list(dict.fromkeys(block_of.values()))
        wanted = float(float32(self.wide_last) * float32(len(blocks)))
        count = min(math.floor(wanted + 0.5), len(blocks) - 1)
        wide = blocks[len(blocks) - count :]
        return [name for name, block in block_of.items() if block in wide]


def _loss_scaling(text: str) -> LossScaling:
    kind, _, number = text.partition(":")
    if kind == "static":
        return LossScaling(kind, float(number))
    if kind == "dynamic":
        return LossScaling(kind, 2.0**16, int(number or 2000))
    return LossScaling(kind, 2.0**32 if kind == "adaptive" else 1)


def read_training_rules(given: Mapping[str, str]) -> TrainingRules:
    """From the texts of a recipe's "training". Raises ValueError for one that means nothing."""

    def require(key: str, holds: object) -> None:
        if not holds:
            raise ValueError(f"{key} cannot be '{given[key]}': use {_KEYS[key][2]}")

    for key, text in given.items():
        if key not in _KEYS:
            raise ValueError(f"training has no setting '{key}': use {', '.join(_KEYS)}")
        require(key, re.fullmatch(_KEYS[key][1], text))
    texts = {key: given.get(key, default) for key, (default, _, _) in _KEYS.items()}
    protection = texts["protection"]
    rules = TrainingRules(
        is_pure=texts["mode"] == "pure",
        loss_scaling=_loss_scaling(texts["loss-scale"]),
        protected_steps=int({"off": "0", "on": "20"}.get(protection, protection)),
        jump=float(texts["jump"]),
        weight_blocks=texts["weight-blocks"],
        gradient_hadamard=texts["gradient-hadamard"] == "on",
        wide_last=float(texts["wide-last"]),
        narrow_stores=tuple(key for key in _STORED if format_named(texts[key]).name != "fp32"),
    )
    require("loss-scale", 2.0**-126 <= rules.loss_scaling.scale < 2.0**128)
    require("jump", rules.jump >= 1)
    require("wide-last", rules.wide_last <= 1)
    return rules
