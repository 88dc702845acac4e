"""Records dumps for Taper, and simulates and evaluates its recipes in PyTorch and Keras.

`save` needs only NumPy. The rest imports its framework when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from taper.dump import save
from taper.recipe import Recipe

if TYPE_CHECKING:
    from taper.applied import Applied
    from taper.evaluation import evaluate
    from taper.keras_callback import KerasCallback
    from taper.layers import apply
    from taper.loading import load
    from taper.quantizer import quantize
    from taper.recorder import Recorder

__all__ = [
    "Applied",
    "KerasCallback",
    "Recipe",
    "Recorder",
    "apply",
    "evaluate",
    "load",
    "quantize",
    "save",
]

_HOMES = {
    "Applied": "applied",
    "KerasCallback": "keras_callback",
    "Recorder": "recorder",
    "apply": "layers",
    "evaluate": "evaluation",
    "load": "loading",
    "quantize": "quantizer",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'taper' has no attribute '{name}'")
    return getattr(import_module(f"taper.{_HOMES[name]}"), name)
