"""Carries out a recipe's loss scaling and protection, from the gradients that its layers see.

The loss itself is not scaled. The backward pass is linear, so it comes to the same if each layer
multiplies its gradient by the scale before rounding, and divides afterwards. The user's loop then
sees plain gradients, and clips and logs them as ever.
"""

import math
import warnings
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from taper import optimizer_hooks
from taper.eager import eager
from taper.safeguards import LayerGuard, LossScaler
from taper.sites import Site, Turn
from taper.training_rules import TrainingRules

if TYPE_CHECKING:
    from taper.simulation import Simulation

_WITNESS_VALUES = 4096
_NO_END = (
    "the weights were updated by something other than the model's optimizer, so the recipe's loss "
    "scaling and protection cannot act: update them only 'if applied.end_step()', where applied is "
    "what taper.apply returned"
)
_NO_MODE = (
    "the recipe's loss scaling and protection act only in training mode, and this step's layers "
    "were not in it"
)


def _any(flags: list[Tensor], device: torch.device) -> Tensor:
    return torch.stack([own.to(device) for own in flags]).any()


class Supervisor:
    """Watches all the wrapped layers of one model."""

    def __init__(
        self, model: nn.Module, layers: list["Simulation"], rules: TrainingRules, group: Any
    ) -> None:
        self.model, self._layers, self.rules, self._group = model, layers, rules, group
        self.scales_loss = rules.loss_scaling.kind != "none"
        self.scaler = LossScaler(rules.loss_scaling.scale)
        # Only layers with quantized gradients have anything to be protected from.
        self.guards = {
            own.name: LayerGuard()
            for own in layers
            if rules.protected_steps > 0 and own.gradient.is_quantized
        }
        self.skipped_steps = 0
        self._skips = False
        #: The identities of the optimizers that have skipped the last step.
        self._held_back: set[int] = set()
        self._begin_step()
        optimizer_hooks.watch(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy of the model has an optimizer of its own."""
        vars(self).update(state)
        optimizer_hooks.watch(self)

    def _begin_step(self) -> None:
        #: Where this step's gradients are, once a backward pass has run in training mode.
        self._device: torch.device | None = None
        self._failures: list[Tensor] = []
        self._amaxes: dict[str, Tensor] = {}
        self._weight_gradients: dict[str, Tensor] = {}
        self._witness: tuple[str, Tensor] | None = None
        self._missed_backward = False

    def see_weights(self, layer: str, weights: Tensor) -> None:
        """Warns if a layer's weights changed although no step has ended."""
        if not weights.requires_grad or (self._witness and self._witness[0] != layer):
            return
        sample = weights.detach().flatten()[:: weights.numel() // _WITNESS_VALUES | 1].nan_to_num()
        before, self._witness = self._witness, (layer, sample)
        has_gradients = self._device is not None or self._missed_backward
        if not has_gradients or before is None or sample.is_meta:
            return
        if not torch.equal(before[1].to(sample), sample):
            warnings.warn(_NO_MODE if self._device is None else _NO_END, stacklevel=1)

    def rounded(
        self, site: Site, gradient: Tensor, turn: Turn, **options: Any
    ) -> tuple[Tensor, Tensor | None]:
        """As `Site.rounded`, under the loss scale."""
        if not turn.training:
            self._missed_backward = True
            return site.rounded(gradient, turn, **options)
        self._device = gradient.device
        if not self.scales_loss:
            return site.rounded(gradient, turn, **options)
        scale = gradient.new_tensor(self.scaler.scale)
        scaled = gradient * scale
        # Saturation hides overflow, and a format without NaN hides that, so both are noted here.
        failures = [~scaled.isfinite().all(), *self._failures]
        overflows = None if site.follows_amax else failures
        first, second = site.rounded(scaled, turn, overflows=overflows, **options)
        self._failures = [_any(failures, gradient.device)]
        return first / scale, None if second is None else second / scale

    def see_output_gradient(self, layer: str, gradient: Tensor) -> None:
        if layer in self.guards and gradient.numel() > 0:
            amax = gradient.abs().nan_to_num(0, 0).amax()
            self._amaxes[layer] = amax.maximum(self._amaxes.get(layer, amax))

    def see_weight_gradient(self, layer: str, gradient: Tensor) -> None:
        """A parameter's own gradient will not do, since it may be clipped, sharded or shared."""
        if layer in self._weight_gradients:
            self._weight_gradients[layer] += gradient
        elif layer in self.guards:
            self._weight_gradients[layer] = gradient.clone()

    @eager
    def end_step(self, is_finite: bool = True) -> bool:
        """Returns whether to update the weights, and the same again until a backward pass runs.

        `is_finite` speaks for gradients that the model's parameters do not hold.
        """
        if self._device is None:
            if self._missed_backward:
                self._skips = self._missed_backward = False
                warnings.warn(_NO_MODE, stacklevel=1)
            return not self._skips
        device = self._device
        zero = torch.zeros((), device=device)
        failed = zero + (self._has_failed(device) | (not is_finite)) if self.scales_loss else zero
        amaxes = [self._amaxes.get(name, zero).to(device) for name in self.guards]
        figures = self._over_ranks(torch.stack([failed, *amaxes]), "MAX").tolist()
        self._skips, self._held_back = figures[0] > 0, set()
        self.skipped_steps += self._skips
        self.scaler.after_step(self.rules.loss_scaling, self._skips)
        sizes = zip(self.guards.values(), figures[1:], self._norms(device), strict=True)
        for guard, amax, norm in sizes:
            guard.after_step(self.rules, amax, norm if math.isfinite(norm) else 0)
        self._follow_guards()
        self._begin_step()
        return not self._skips

    def holds_back(self, optimizer: object) -> bool:
        """Ends the step, if no other optimizer has. Each one skips a step that overflowed once."""
        if self.end_step() or id(optimizer) in self._held_back:
            return False
        self._held_back.add(id(optimizer))
        return True

    def _has_failed(self, device: torch.device) -> Tensor:
        gradients = [own.grad for own in self.model.parameters() if own.grad is not None]
        parts = [own.to_local() if hasattr(own, "to_local") else own for own in gradients]
        values = [own._values() if own.is_sparse else own for own in parts]
        return _any(self._failures + [~own.isfinite().all() for own in values], device)

    def _over_ranks(self, values: Tensor, operation: str) -> Tensor:
        if dist.is_available() and dist.is_initialized():
            dist.all_reduce(values, getattr(dist.ReduceOp, operation), self._group)
        return values

    def _norms(self, device: torch.device) -> list[float]:
        """Of each guarded layer's weight gradient, summed over the batches and the ranks."""
        names = list(self.guards)
        if not names:
            return []
        # An expert may have had tokens on another rank only.
        seen = {name: own.numel() for name, own in self._weight_gradients.items()}
        sizes = [seen.get(name, 0) for name in names]
        sizes = self._over_ranks(torch.tensor(sizes, device=device), "MAX").tolist()
        norms = []
        for name, size in zip(names, sizes, strict=True):
            own = self._weight_gradients.pop(name, None)
            own = torch.zeros(size, device=device) if own is None else own.flatten().to(device)
            norms.append((self._over_ranks(own, "SUM") if size else own).norm())
        return torch.stack(norms).tolist()

    def _follow_guards(self) -> None:
        for layer in self._layers:
            if layer.name in self.guards:
                for site in layer.sites.values():
                    site.protect(self.guards[layer.name].steps_left > 0)

    def state_dict(self) -> dict[str, Any]:
        return {
            "scaler": asdict(self.scaler),
            "guards": {name: asdict(guard) for name, guard in self.guards.items()},
            "skipped_steps": self.skipped_steps,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.scaler = LossScaler(**state["scaler"])
        self.guards = {name: LayerGuard(**state["guards"][name]) for name in self.guards}
        self.skipped_steps, self._skips = state["skipped_steps"], False
        self._follow_guards()
        self._begin_step()
