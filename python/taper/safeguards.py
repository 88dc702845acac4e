"""The engine's rules for the loss scale and for protection. Both are plain values."""

from dataclasses import dataclass

from numpy import errstate, float32

from taper.training_rules import LossScaling, TrainingRules

_WINDOWS = (1, 20, 50, 100, 200, 500, 1000)
_CHANGES_PER_WINDOW = 3
_LEAST_LOSS_SCALE, _GREATEST_LOSS_SCALE = 2.0**-16, 2.0**64
_STEPS_TO_LEARN = 8
_FADE = float32(0.98)


@dataclass
class LossScaler:
    scale: float
    clean_steps: int = 0
    # The next three matter only under adaptive scaling.
    window_index: int = 1
    increases: int = 0
    decreases_in_a_row: int = 0

    def after_step(self, rule: LossScaling, overflowed: bool) -> None:
        if rule.kind not in ("dynamic", "adaptive"):
            return
        if overflowed:
            self.scale = max(self.scale / 2, _LEAST_LOSS_SCALE)
            self.clean_steps = 0
            self.decreases_in_a_row += 1
            if self.decreases_in_a_row == _CHANGES_PER_WINDOW:
                self.window_index = max(self.window_index - 1, 0)
                self.increases = self.decreases_in_a_row = 0
            return
        self.clean_steps += 1
        window = _WINDOWS[self.window_index] if rule.kind == "adaptive" else rule.window
        if self.clean_steps >= window:
            self.scale = min(self.scale * 2, _GREATEST_LOSS_SCALE)
            self.clean_steps = self.decreases_in_a_row = 0
            self.increases += 1
            if self.increases == _CHANGES_PER_WINDOW:
                self.window_index = min(self.window_index + 1, len(_WINDOWS) - 1)
                self.increases = 0


@dataclass
class LayerGuard:
    """Moves one layer to BF16 for some steps after its gradient spikes."""

    #: The gradient's greatest recent amax and norm, which decay at each step.
    amax: float = 0
    norm: float = 0
    seen: int = 0
    steps_left: int = 0

    def after_step(self, rules: TrainingRules, amax: float, norm: float) -> None:
        """Takes a step's figures without the loss scale, and works in float32 as the engine."""
        with errstate(over="ignore"):
            jumps = any(
                before > 0 and float32(now) / float32(before) > float32(rules.jump)
                for now, before in ((amax, self.amax), (norm, self.norm))
            )
        if jumps and self.steps_left == 0 and self.seen >= _STEPS_TO_LEARN:
            # The guard relearns the level from the steps that follow, even if the jump lasts.
            self.amax, self.norm, self.steps_left = 0, 0, rules.protected_steps
            return
        self.amax = max(float(float32(self.amax) * _FADE), amax)
        self.norm = max(float(float32(self.norm) * _FADE), norm)
        self.seen = min(self.seen + 1, _STEPS_TO_LEARN)
        self.steps_left = max(self.steps_left - 1, 0)
