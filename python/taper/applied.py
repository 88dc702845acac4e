"""What `apply` gives back: a list of what it did, and a handle on the recipe's training."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from taper.simulation import Simulation
from taper.supervisor import Supervisor


def _no_op(*_: object) -> None:
    """A hook keeps TransformerEncoderLayer from a fast path that would bypass its layers."""


@dataclass
class Applied:
    """What `apply` did."""

    #: Each layer's formats for its weights, its input and its output's gradient.
    wrapped: dict[str, tuple[str, str, str]] = field(default_factory=dict)
    #: The layers with matrices that stay as they were, each with the reason.
    skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    _undo: list[Callable[[], None]] = field(default_factory=list, repr=False)
    _layers: list[Simulation] = field(default_factory=list, repr=False)
    #: Only a recipe with loss scaling or protection has one.
    _supervisor: Supervisor | None = field(default=None, repr=False)

    def remove(self) -> None:
        """Gives the model back as it was."""
        while self._undo:
            self._undo.pop()()

    @property
    def loss_scale(self) -> float:
        """The scale of the next backward pass. Gradients come out without it."""
        return self._supervisor.scaler.scale if self._supervisor else 1.0

    @property
    def skipped_steps(self) -> int:
        """How many steps have overflowed so far."""
        return self._supervisor.skipped_steps if self._supervisor else 0

    @property
    def protected(self) -> list[str]:
        """The layers that protection keeps in BF16 for the next step."""
        guards = self._supervisor.guards if self._supervisor else {}
        return [name for name, guard in guards.items() if guard.steps_left > 0]

    def end_step(self) -> bool:
        """Ends a step after its last backward pass, and returns whether to update the weights.

        An optimizer's step does this by itself. Calling it before that as well does no harm.
        """
        return self._supervisor.end_step() if self._supervisor else True

    def state_dict(self) -> dict[str, Any]:
        """The loss scale, protection, scale histories and seeds, as `torch.save` takes them."""
        return {
            "supervisor": self._supervisor.state_dict() if self._supervisor else None,
            "layers": {
                layer.name: {role: site.state_dict() for role, site in layer.sites.items()}
                for layer in self._layers
            },
            "recipe": self._fingerprint(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Raises ValueError, and changes nothing, for the state of other layers or rules."""
        if state.get("recipe") != self._fingerprint():
            raise ValueError(
                "the state is not from this model under this recipe: apply the recipe that it was "
                "saved under, or go on without the state"
            )
        # A change of protection clears a layer's histories, so it comes first.
        if self._supervisor:
            self._supervisor.load_state_dict(state["supervisor"])
        for layer in self._layers:
            for role, site in layer.sites.items():
                site.load_state_dict(state["layers"][layer.name][role])

    def _fingerprint(self) -> dict[str, Any]:
        """What gives the numbers of a state their meaning."""
        rules = self._supervisor.rules if self._supervisor else None
        return {
            "loss-scale": rules.loss_scaling.kind if rules else "none",
            "guarded": list(self._supervisor.guards) if self._supervisor else [],
            "timings": {
                layer.name: [site.training_rule.timing for site in layer.sites.values()]
                for layer in self._layers
            },
        }

    def _wrap(self, layers: Iterable[Simulation]) -> None:
        for layer in layers:
            layer.module.forward = layer
            self._undo.append(partial(delattr, layer.module, "forward"))
            self._undo.append(layer.module.register_forward_pre_hook(_no_op).remove)

    @contextmanager
    def wrapping(self, layers: Iterable[Simulation]) -> Iterator[None]:
        """After `remove`, wraps some of the layers again for a while."""
        self._wrap(layers)
        try:
            yield
        finally:
            self.remove()

    def __str__(self) -> str:
        lines = [f"Wrapped {len(self.wrapped)} layers (weights, input, gradient):"]
        lines += [f"  {name}: {', '.join(formats)}" for name, formats in self.wrapped.items()]
        lines += [f"Not wrapped: {name}: {reason}" for name, reason in self.skipped.items()]
        return "\n".join(lines + self.notes)
