"""A site is one operand of a layer's products, with what a recipe does to it."""

from dataclasses import replace

from torch import Tensor

from taper.quantizer import round_trip
from taper.recipe import Quantization, Recipe, format_of, resolve
from taper.scales import ScaleHistory

ENDINGS = {"weight": "weight", "activation": "input", "output-gradient": "grad_output"}

#: A fused FFN cannot wait for the amax of its hidden values, so it scales blocks of so many.
_HIDDEN_BLOCK = 128


def site_name(layer: str, role: str) -> str:
    return f"{layer}.{ENDINGS[role]}" if layer else ENDINGS[role]


def rule_at(recipe: Recipe, name: str, role: str, is_head: bool) -> Quantization:
    settings = recipe.settings_for(name, role)
    named = any(
        own.pattern != "*" and "format" in own.settings for own in recipe.overrides_for(name)
    )
    if (
        is_head
        and recipe.training.get("mode") != "pure"
        and format_of(settings).bits < 16
        and not named
    ):
        settings = {"format": "bf16"}
    rule = resolve(settings, role)
    # As in block FP8, tiles are for weights, and each token has scales of its own.
    return (
        replace(rule, tile=(1, rule.tile[1]))
        if rule.scaling == "tile" and role != "weight"
        else rule
    )


class Site:
    """Rounds a matrix for the product that sums along its rows, and the one that sums down them."""

    def __init__(
        self, recipe: Recipe, layer: str, role: str, *, is_head: bool, is_hidden: bool
    ) -> None:
        name = site_name(layer, role)
        rule = rule_at(recipe, name, role, is_head)
        follows_amax = rule.scaling != "none" and rule.scale is None and rule.percentile is None
        self._is_simple = follows_amax and rule.format.scale_kind in ("float", "mx")
        in_blocks = (
            is_hidden
            and role == "activation"
            and self._is_simple
            and not (rule.tile[0] == 1 and 0 < rule.tile[1] <= _HIDDEN_BLOCK)
        )
        self.rule = rule
        #: The rule of the forward product in training, unless a history sets the scales.
        self.forward_rule = replace(rule, tile=(1, _HIDDEN_BLOCK)) if in_blocks else rule
        self.inference_rule = self.forward_rule if recipe.follows_kernels else rule
        self._is_weight = role == "weight"
        self.steps = recipe.steps_for(name) if role != "output-gradient" else {}
        self._histories = [ScaleHistory(rule), ScaleHistory(rule)]
        self._calls = 0

    def rounded(
        self, matrix: Tensor, *, training: bool, both: bool, groups: int = 1
    ) -> tuple[Tensor, Tensor | None]:
        """With blocks along axis 1 and, if `both`, along axis 0. Histories act only in training.

        A convolution's `groups` each sum down their own rows: a run of a weight's, or every so many
        of any other tensor's.
        """
        rule = replace(self.rule, seed=self.rule.seed + self._calls)
        self._calls += training
        timed = training and self._is_simple and rule.timing != "current"
        forward = self.forward_rule if training else self.inference_rule
        along = rule if timed else replace(forward, seed=rule.seed)

        def towards(axis: int, own: Quantization) -> Tensor:
            history = self._histories[axis].next if timed else None
            if axis == 1 or groups == 1:
                return round_trip(matrix, own, (axis, axis), history)
            stack, summed = ((groups, -1), 1) if self._is_weight else ((-1, groups), 0)
            split = matrix.unflatten(0, stack)
            return round_trip(split, own, (summed, summed), history).flatten(0, 1)

        first = towards(1, along)
        if not both:
            return first, None
        return first, first if along.tile == rule.tile == rule.tile[::-1] else towards(0, rule)
