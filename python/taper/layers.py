"""Finds the layers of a PyTorch model that a recipe can be simulated in, and wraps them."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from torch import nn

from taper.recipe import Recipe, RecipeLike, as_recipe
from taper.recording import Patterns, as_patterns, matches
from taper.simulation import CONVOLUTIONS, Simulation
from taper.sites import ENDINGS, site_name

#: In the architectures that the engine runs, the second layers of FFNs.
HIDDEN = (
    "*mlp.c_proj",
    "*mlp.down_proj",
    "*mlp.fc2",
    "*.shared_experts.down_proj",
    "*ffn.lin2",
    "*layer.[0-9].output.dense",
    "*layer.[0-9][0-9].output.dense",
)

#: What multiplies by no matrix.
_BYSTANDERS = (nn.Embedding, nn.EmbeddingBag, nn.LayerNorm, nn.RMSNorm)


@dataclass
class Applied:
    """What `apply` did."""

    #: Each layer's formats for its weights, its input and its output's gradient.
    wrapped: dict[str, tuple[str, str, str]] = field(default_factory=dict)
    #: The layers with matrices that stay as they were, each with the reason.
    skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    _undo: list[Callable[[], None]] = field(default_factory=list, repr=False)

    def remove(self) -> None:
        """Gives the model back as it was."""
        while self._undo:
            self._undo.pop()()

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


def _obstacle(module: nn.Module, parent: nn.Module | None) -> str | None:
    """Why a module with a matrix cannot be wrapped."""
    if isinstance(parent, nn.MultiheadAttention) or isinstance(module, nn.MultiheadAttention):
        return "MultiheadAttention multiplies by its weights without calling a layer"
    if isinstance(vars(module).get("forward"), Simulation):
        return "has a recipe already; call remove() on what apply() returned"
    if "forward" in vars(module):
        return "something else has replaced its forward()"
    if any(map(nn.parameter.is_lazy, module.parameters(recurse=False))):
        return "is lazy; run the model once first"
    plain = any(type(module).forward is kind.forward for kind in (nn.Linear, *CONVOLUTIONS))
    if not plain and not (type(module).__name__ == "Conv1D" and hasattr(module, "nf")):
        return f"{type(module).__name__} is no plain linear layer or convolution"
    return None


def _heads_of(model: nn.Module) -> list[nn.Module]:
    """The layers that turn the model's hidden values into its answers."""
    declared = getattr(model, "get_output_embeddings", lambda: None)()
    if declared is not None:
        return [declared]
    # The order in which a model declares its layers is a weaker sign than this name.
    if named := [own for name, own in model.named_modules() if name.split(".")[-1] == "lm_head"]:
        return named
    widths = {own: found for own in model.modules() if (found := _widths_of(own))}
    if len(widths) < 2:
        return []
    *others, last = widths
    if last in dict(model.named_children()).get("classifier", nn.Module()).modules():
        return [last]
    # A model without a head ends in one of its blocks, whose outputs the other layers could take.
    stacks = [own for own in model.modules() if isinstance(own, nn.ModuleList) and len(own) > 1]
    is_in_block = any(last in stack.modules() for stack in stacks)
    is_before_norm = isinstance(last, CONVOLUTIONS) and last.bias is None
    stays_inside = widths[last][1] in {widths[own][0] for own in others}
    is_attached = [own for own in model.children() if own in widths] == [last]
    return [] if is_in_block or is_before_norm or (stays_inside and not is_attached) else [last]


def _widths_of(module: nn.Module) -> tuple[int, int] | None:
    """The inputs and the outputs of a linear layer or a convolution."""
    if isinstance(module, nn.Linear):
        return module.in_features, module.out_features
    if isinstance(module, CONVOLUTIONS):
        return module.in_channels, module.out_channels
    if type(module).__name__ == "Conv1D":
        inputs, outputs = module.get_parameter("weight").shape
        return inputs, outputs
    return None


def _notes_on(recipe: Recipe, layers: list[str]) -> list[str]:
    names = [site_name(layer, role) for layer in layers for role in ENDINGS]
    idle = [entry.pattern for entry in recipe.overrides if not any(map(entry.applies_to, names))]
    notes = [f"'{pattern}' matches no tensor of a wrapped layer" for pattern in dict.fromkeys(idle)]
    if recipe.training.get("loss-scale", "none") != "none":
        notes.append("Loss scaling is left to your training loop")
    if recipe.training.get("protection", "off") not in ("off", "0"):
        notes.append("Protection is not simulated")
    if recipe.training.get("mode") == "pure":
        notes.append("Attention's own products are not quantized")
    return notes


def _no_op(*_: object) -> None:
    """A hook keeps TransformerEncoderLayer from a fast path that would bypass its layers."""


def apply(
    model: nn.Module,
    recipe: RecipeLike,
    *,
    exclude: Patterns = (),
    heads: Patterns | None = None,
    hidden: Patterns = HIDDEN,
    quiet: bool = False,
) -> Applied:
    """Makes the model round the operands of its layers' products, forward and backward.

    Its parameters and `state_dict` stay as they are. Raises ValueError, and changes nothing, if no
    layer can be wrapped.

    Args:
        recipe: A preset's name, a recipe file, or a mapping with such a file's keys.
        exclude: Patterns of layers to leave alone.
        heads: Patterns of the last layers, which a recipe in mixed mode keeps in BF16. By default
            they are found from the model.
        hidden: Patterns of FFNs' second layers, whose inputs training scales in blocks of 128.
        quiet: Do not print what was wrapped to standard error.
    """
    applied = wrap_layers(model, as_recipe(recipe), exclude, heads, hidden, is_rounded=False)
    if not quiet:
        print(applied, file=sys.stderr)
    return applied


def wrap_layers(
    model: nn.Module,
    recipe: Recipe,
    exclude: Patterns = (),
    heads: Patterns | None = None,
    hidden: Patterns = HIDDEN,
    *,
    is_rounded: bool,
) -> Applied:
    """With `is_rounded`, the model's weights are those of a saved model, and stay as they are."""
    applied = Applied()
    modules = dict(model.named_modules())
    found_heads = _heads_of(model) if heads is None else []
    embeddings = [own for own in modules.values() if isinstance(own, nn.Embedding)]
    simulations = []
    for name, module in modules.items():
        own = module.parameters(recurse=False)
        has_matrix = any(nn.parameter.is_lazy(weight) or weight.dim() > 1 for weight in own)
        if isinstance(module, _BYSTANDERS) or not (has_matrix or isinstance(module, nn.Linear)):
            continue
        label = name or "(the model)"
        reason = "is excluded" if matches(name, as_patterns(exclude)) else None
        reason = reason or _obstacle(module, modules.get(name.rpartition(".")[0]) if name else None)
        if reason is not None:
            applied.skipped[label] = reason
            continue
        kind = {
            "is_head": module in found_heads or matches(name, as_patterns(heads or ())),
            "is_hidden": matches(name, as_patterns(hidden)),
        }
        # A saved model holds the embeddings as they were, even if the head shares them.
        is_tied = any(module.weight is own.weight for own in embeddings)
        layer = Simulation(name, module, recipe, is_rounded=is_rounded and not is_tied, **kind)
        rules = [site.rule for site in (layer.weight, layer.input, layer.gradient)]
        applied.wrapped[label] = (rules[0].format.name, rules[1].format.name, rules[2].format.name)
        simulations.append((name, layer))

    if not simulations:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in applied.skipped.items())
        raise ValueError("the model has no layer that the recipe can be applied to" + reasons)
    applied._wrap(layer for _, layer in simulations)
    applied.notes = _notes_on(recipe, [name for name, _ in simulations])
    return applied
