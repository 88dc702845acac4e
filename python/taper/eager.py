"""Keeps `torch.compile` out of a function."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from torch._compile import _disable_dynamo

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def eager(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compiled rounding would not keep the engine's bits, nor advance its histories once a call.

    This is `torch.compiler.disable`, without the seconds that it takes to import the compiler.
    """
    disabled: Callable[Arguments, Result] = _disable_dynamo(function)

    @wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return (disabled if "torch._dynamo" in sys.modules else function)(*args, **kwargs)

    return run
