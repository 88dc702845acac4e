"""A site is one operand of a layer's products, with what a recipe does to it."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from torch import Tensor

from taper.dump import is_gradient
from taper.quantizer import round_trip
from taper.recipe import Quantization, Recipe, format_of, resolve
from taper.scales import ScaleHistory
from taper.steps import transformed_tokens

ENDINGS = {"weight": "weight", "activation": "input", "output-gradient": "grad_output"}

#: A fused FFN cannot wait for the amax of its hidden values, so it scales blocks of so many.
_HIDDEN_BLOCK = 128
_BF16 = resolve({"format": "bf16"}, "weight")


def site_name(layer: str, role: str) -> str:
    ending = ENDINGS.get(role, "weight.grad")
    return f"{layer}.{ending}" if layer else ending


def rule_at(
    recipe: Recipe, name: str, role: str, is_head: bool, is_wide: bool = False
) -> Quantization:
    """With `is_wide`, the layer is one of the last blocks', in training."""
    if role == "weight-gradient":
        # Weight gradients go into no product, so only a format for their role rounds them.
        own = recipe.roles.get(role, {})
        return resolve(own if "format" in own else {"format": "fp32"}, role)
    settings = recipe.settings_for(name, role)
    named = any(
        own.pattern != "*" and "format" in own.settings for own in recipe.overrides_for(name)
    )
    is_mixed_head = is_head and not recipe.training_rules.is_pure and not named
    if (is_mixed_head and format_of(settings).bits < 16) or (
        is_wide and settings.get("keep") != "true"
    ):
        settings = {"format": "bf16"}
    rule = resolve(settings, role)
    # As in block FP8, tiles are for weights, and each token has scales of its own.
    return (
        replace(rule, tile=(1, rule.tile[1]))
        if rule.scaling == "tile" and role != "weight"
        else rule
    )


def _is_simple(rule: Quantization) -> bool:
    """Whether there is one level of scales, which come from an amax."""
    from_amax = rule.scaling != "none" and rule.scale is None and rule.percentile is None
    return from_amax and rule.format.scale_kind in ("float", "mx")


def _is_timed(rule: Quantization) -> bool:
    return _is_simple(rule) and rule.timing != "current"


def _is_in_four_bit_blocks(rule: Quantization) -> bool:
    """Whether the rules for 4 bits are for it, which they are not under a scale history."""
    return rule.format.bits == 4 and rule.format.block > 0 and not _is_timed(rule)


@dataclass
class Turn:
    """One use of a site. Rounding again in the same turn gives the same bits."""

    training: bool
    #: How many turns in training came before.
    number: int
    #: By axis, what the histories gave.
    scales: dict[int, Tensor] = field(default_factory=dict)


class Site:
    """Rounds a matrix for the product that sums along its rows, and the one that sums down them."""

    def __init__(
        self,
        recipe: Recipe,
        layer: str,
        role: str,
        *,
        is_head: bool,
        is_hidden: bool,
        is_wide: bool = False,
    ) -> None:
        name, rules = site_name(layer, role), recipe.training_rules
        self._is_weight = role == "weight"
        self._is_hidden = is_hidden and role == "activation"
        self.steps = recipe.steps_for(name) if role in ("weight", "activation") else {}
        self.rule = rule_at(recipe, name, role, is_head)
        self.inference_rule = self._forward(self.rule) if recipe.follows_kernels else self.rule

        rule = rule_at(recipe, name, role, is_head, is_wide)
        rule = replace(rule, percentile=None) if is_gradient(role) else rule
        # A tensor with steps or clipping is rounded once, as in inference, for both its products.
        is_as_in_inference = any(self.steps.values()) or rule.percentile is not None
        rule = replace(rule, timing="current") if is_as_in_inference else rule
        has_four_bit_rules = _is_in_four_bit_blocks(rule) and not is_as_in_inference
        blocks = rules.weight_blocks if self._is_weight and has_four_bit_rules else ""
        if blocks == "square" and rule.format.scale_kind != "hif4":
            rule = replace(rule, tile=(rule.format.block, rule.format.block))
        self.training_rule = rule
        self._reuses_forward = blocks == "forward" or is_as_in_inference
        has_tokens = role in ("activation", "output-gradient") and not is_head
        self._transforms = rules.gradient_hadamard and has_four_bit_rules and has_tokens
        self._is_protected = False
        self._histories = [ScaleHistory(rule), ScaleHistory(rule)]
        self._turns = 0

    def _forward(self, rule: Quantization) -> Quantization:
        """The rule of the forward product, unless a history sets the scales."""
        is_in_blocks = rule.tile[0] == 1 and 0 < rule.tile[1] <= _HIDDEN_BLOCK
        if self._is_hidden and _is_simple(rule) and not is_in_blocks:
            return replace(rule, tile=(1, _HIDDEN_BLOCK))
        return rule

    def _rule_in(self, training: bool) -> Quantization:
        if not training:
            return self.rule
        stays_wide = self._is_protected and self.training_rule.format.bits <= 16
        return _BF16 if stays_wide else self.training_rule

    @property
    def is_quantized(self) -> bool:
        """Whether training makes it anything but plain FP32 or BF16, protection aside."""
        rule = self.training_rule
        is_bf16 = (rule.format.name, rule.rounding) == ("bf16", "even")
        return rule.scaling != "none" or not (is_bf16 or rule.format.name == "fp32")

    @property
    def has_memory(self) -> bool:
        """Whether the same values may round differently in the next turn of training."""
        return self.training_rule.rounding == "stochastic" or _is_timed(self.training_rule)

    @property
    def follows_amax(self) -> bool:
        """Whether a larger tensor gets a smaller scale at once, so that no loss scale matters."""
        rule = self._rule_in(training=True)
        return rule.scaling != "none" and rule.scale is None and not _is_timed(rule)

    def transforms(self, training: bool) -> bool:
        """Whether the copy for the weight gradient's product is transformed along the tokens."""
        return training and self._transforms and not self._is_protected

    def protect(self, is_protected: bool) -> None:
        """Switches training to BF16, or back. Either switch clears the histories."""
        if is_protected != self._is_protected:
            self._histories = [ScaleHistory(self.training_rule) for _ in self._histories]
        self._is_protected = is_protected

    def next_turn(self, training: bool) -> Turn:
        turn = Turn(training, self._turns)
        self._turns += training
        return turn

    def rounded(
        self,
        matrix: Tensor,
        turn: Turn,
        *,
        both: bool,
        groups: int = 1,
        restores: bool = False,
        overflows: list[Tensor] | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """With blocks along axis 1 and, if `both`, along axis 0. Histories act only in training.

        A convolution's `groups` each sum down their own rows: a run of a weight's, or every so many
        of any other tensor's. With `restores`, a transform of the tokens is undone after rounding.
        """
        rule = self._rule_in(turn.training)
        rule = replace(rule, seed=rule.seed + turn.number)
        timed = turn.training and _is_timed(rule)
        forward = self._forward(rule) if turn.training else self.inference_rule
        along = rule if timed else replace(forward, seed=rule.seed)

        def scales(axis: int, amax: Tensor) -> Tensor:
            if axis not in turn.scales:
                turn.scales[axis] = self._histories[axis].next(amax, turn.number)
            return turn.scales[axis]

        def towards(axis: int, values: Tensor, own: Quantization, summed: int) -> Tensor:
            history = partial(scales, axis) if timed else None
            return round_trip(values, own, (summed, summed), history, overflows)

        first = towards(1, matrix, along, 1)
        # A history goes on even if nothing takes its codes, as in the first pass of a checkpoint.
        if not both and not timed:
            return first, None
        if along.tile == rule.tile == rule.tile[::-1] or (turn.training and self._reuses_forward):
            return first, first if both else None
        stack, summed = ((groups, -1), 1) if self._is_weight else ((-1, groups), 0)
        split = matrix if groups == 1 else matrix.unflatten(0, stack)
        transforms = self.transforms(turn.training)
        split = transformed_tokens(split) if transforms else split
        second = towards(0, split, rule, 0 if groups == 1 else summed)
        second = transformed_tokens(second, back=True) if transforms and restores else second
        return first, second.reshape(matrix.shape) if both else None

    def state_dict(self) -> dict[str, Any]:
        return {"turns": self._turns, "histories": [own.state_dict() for own in self._histories]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._turns = state["turns"]
        for history, own in zip(self._histories, state["histories"], strict=True):
            history.load_state_dict(own)
