"""Ends a supervisor's step when its model's optimizer steps, and skips that step on overflow.

The hooks are on all of PyTorch's optimizers, so that loops which the user does not write, such as
a trainer's, need no change. An optimizer leaves alone a parameter that has no gradient, with its
weight decay and its moments. So a step is skipped by hiding the gradients while it runs.
"""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from torch import Tensor
from torch.optim.optimizer import (
    Optimizer,
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from taper.eager import eager

if TYPE_CHECKING:
    from taper.supervisor import Supervisor

Arguments = tuple[tuple[Any, ...], dict[str, Any]]

#: In the order of their making, so that all ranks come to them in the same order.
_supervisors: "WeakValueDictionary[int, Supervisor]" = WeakValueDictionary()
_hidden: WeakKeyDictionary[Optimizer, list[tuple[Tensor, Tensor]]] = WeakKeyDictionary()


def watch(supervisor: "Supervisor") -> None:
    _register_hooks()
    _supervisors[id(supervisor)] = supervisor


def forget(supervisor: "Supervisor") -> None:
    _supervisors.pop(id(supervisor), None)


@cache
def _register_hooks() -> None:
    register_optimizer_step_pre_hook(_before_step)
    register_optimizer_step_post_hook(_after_step)


@eager
def _end_steps(optimizer: Optimizer) -> None:
    parameters = {own for group in optimizer.param_groups for own in group["params"]}
    verdicts = [
        supervisor.holds_back(optimizer)
        for supervisor in list(_supervisors.values())
        if not parameters.isdisjoint(supervisor.model.parameters())
    ]
    if any(verdicts):
        hidden = _hidden.setdefault(optimizer, [])
        for parameter in parameters:
            if parameter.grad is not None:
                hidden.append((parameter, parameter.grad))
                parameter.grad = None


@eager
def _before_step(optimizer: Optimizer, args: Any, kwargs: Any) -> Arguments | None:
    if not _supervisors:
        return None
    # The first of the arguments is the optimizer itself.
    closure: Callable[[], Any] | None = args[1] if len(args) > 1 else kwargs.get("closure")
    if not callable(closure):
        _end_steps(optimizer)
        return None

    def closure_and_end() -> Any:
        loss = closure()
        _end_steps(optimizer)
        return loss

    if len(args) > 1:
        return (args[0], closure_and_end, *args[2:]), kwargs
    return args, kwargs | {"closure": closure_and_end}


@eager
def _after_step(optimizer: Optimizer, *_: Any) -> None:
    for parameter, gradient in _hidden.pop(optimizer, []):
        if parameter.grad is None:
            parameter.grad = gradient
