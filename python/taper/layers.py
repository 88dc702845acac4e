"""Finds the layers of a PyTorch model that a recipe can be simulated in, and wraps them."""

import re
import sys
from functools import partial
from typing import Any

from torch import nn

from taper import optimizer_hooks
from taper.applied import Applied
from taper.recipe import Recipe, RecipeLike, as_recipe, format_of
from taper.recording import Patterns, as_patterns, matches
from taper.simulation import CONVOLUTIONS, Simulation, is_transposed_linear
from taper.sites import ENDINGS, site_name
from taper.supervisor import Supervisor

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

#: What PyTorch's wrappers add to the names of the modules inside them.
_WRAPPERS = re.compile(r"\b(_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module)\b\.?")


def _plain_name(path: str) -> str:
    return _WRAPPERS.sub("", path).removesuffix(".")


def _multiplies(module: nn.Module) -> bool:
    own = module.parameters(recurse=False)
    has_matrix = any(nn.parameter.is_lazy(weight) or weight.dim() > 1 for weight in own)
    return not isinstance(module, _BYSTANDERS) and (has_matrix or isinstance(module, nn.Linear))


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
    if not plain and not is_transposed_linear(module):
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
    if is_transposed_linear(module):
        inputs, outputs = module.get_parameter("weight").shape
        return inputs, outputs
    return None


def _notes_on(recipe: Recipe, layers: list[str]) -> list[str]:
    names = [site_name(layer, role) for layer in layers for role in ENDINGS]
    idle = [entry.pattern for entry in recipe.overrides if not any(map(entry.applies_to, names))]
    notes = [f"'{pattern}' matches no tensor of a wrapped layer" for pattern in dict.fromkeys(idle)]
    if recipe.training_rules.is_pure:
        notes.append("Attention's own products are not quantized")
    return notes


def _training_notes(recipe: Recipe, layers: list[Simulation]) -> list[str]:
    rules, notes = recipe.training_rules, []
    if rules.loss_scaling.kind != "none":
        notes.append("The layers apply the loss scale, and a step that overflows is skipped")
    if wide := [own.name for own in layers if own.is_wide]:
        notes.append(f"These train in BF16, by wide-last: {', '.join(wide)}")
    elif rules.wide_last > 0 and format_of(recipe.all).bits < 16:
        notes.append("wide-last leaves no layer in BF16: the model has too few numbered blocks")
    return notes


def apply(
    model: Any,
    recipe: RecipeLike,
    *,
    exclude: Patterns = (),
    heads: Patterns | None = None,
    hidden: Patterns = HIDDEN,
    group: Any = None,
    quiet: bool = False,
) -> Applied:
    """Makes the model round the operands of its layers' products, forward and backward.

    Its parameters and `state_dict` stay as they are. Raises ValueError, and changes nothing, if no
    layer can be wrapped.

    Args:
        model: A PyTorch module, or a Keras model on TensorFlow.
        recipe: A preset's name, a recipe file, or a mapping with such a file's keys.
        exclude: Patterns of layers to leave alone.
        heads: Patterns of the last layers, which a recipe in mixed mode keeps in BF16. By default
            they are found from the model.
        hidden: Patterns of FFNs' second layers, whose inputs training scales in blocks of 128.
        group: The ranks that train the same layers, and so agree on skipped steps and protection.
            By default they are all those of `torch.distributed`.
        quiet: Do not print what was wrapped to standard error.
    """
    recipe = as_recipe(recipe)
    if "keras" in sys.modules and isinstance(model, sys.modules["keras"].Layer):
        if (backend := sys.modules["keras"].backend.backend()) != "tensorflow":
            raise ValueError(f"taper.apply needs Keras on TensorFlow, and it runs on {backend}")
        from taper.keras_layers import wrap_keras_layers

        applied = wrap_keras_layers(model, recipe, exclude, heads, hidden)
    elif isinstance(model, nn.Module):
        applied = wrap_layers(model, recipe, exclude, heads, hidden, group=group)
    else:
        raise TypeError(f"{type(model).__name__} is neither a PyTorch module nor a Keras model")
    applied.notes += _training_notes(recipe, applied._layers)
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
    is_rounded: bool = False,
    group: Any = None,
) -> Applied:
    """With `is_rounded`, the model's weights are those of a saved model, and stay as they are."""
    if any(getattr(own, "_fsdp_flattened", False) for own in model.parameters()):
        raise ValueError(
            "FullyShardedDataParallel has flattened the model's weights: apply the recipe first, "
            "and wrap the model afterwards"
        )
    applied = Applied()
    modules = dict(model.named_modules())
    found_heads = _heads_of(model) if heads is None else []
    embeddings = [own for own in modules.values() if isinstance(own, nn.Embedding)]
    paths = [path for path, module in modules.items() if _multiplies(module)]

    def is_among(path: str, patterns: Patterns | None) -> bool:
        return any(matches(name, as_patterns(patterns or ())) for name in (path, _plain_name(path)))

    head_paths = [own for own in paths if modules[own] in found_heads or is_among(own, heads)]
    inner = [own for own in paths if own not in head_paths and format_of(recipe.all).bits < 16]
    wide = recipe.training_rules.wide_layers(inner)
    for path in paths:
        name, module = _plain_name(path), modules[path]
        label = path or "(the model)"
        reason = "is excluded" if is_among(path, exclude) else None
        reason = reason or _obstacle(module, modules.get(path.rpartition(".")[0]) if path else None)
        if reason is not None:
            applied.skipped[label] = reason
            continue
        kind = {
            "is_head": path in head_paths,
            "is_hidden": is_among(path, hidden),
            "is_wide": path in wide,
        }
        # A saved model holds the embeddings as they were, even if the head shares them.
        is_tied = any(module.weight is own.weight for own in embeddings)
        layer = Simulation(name, module, recipe, is_rounded=is_rounded and not is_tied, **kind)
        rules = [site.rule for site in (layer.weight, layer.input, layer.gradient)]
        applied.wrapped[label] = (rules[0].format.name, rules[1].format.name, rules[2].format.name)
        applied._layers.append(layer)

    if not applied._layers:
        raise no_layer_error(applied.skipped)
    applied._wrap(applied._layers)
    applied.notes = _notes_on(recipe, [layer.name for layer in applied._layers])
    _prepare_training(applied, model, recipe, group)
    return applied


def no_layer_error(skipped: dict[str, str]) -> ValueError:
    reasons = "".join(f"\n  {name}: {reason}" for name, reason in skipped.items())
    return ValueError("the model has no layer that the recipe can be applied to" + reasons)


def _prepare_training(applied: Applied, model: nn.Module, recipe: Recipe, group: Any) -> None:
    rules, warnings = recipe.training_rules, []
    if rules.narrow_stores:
        warnings.append(
            f"taper.apply does not apply the recipe's {', '.join(rules.narrow_stores)}: your "
            "optimizer holds the weights, their gradients and its moments as it always does"
        )
    if rules.loss_scaling.kind != "none" or rules.protected_steps > 0:
        applied._supervisor = Supervisor(model, applied._layers, rules, group)
        applied._undo.append(partial(optimizer_hooks.forget, applied._supervisor))
    for layer in applied._layers:
        layer.supervisor, layer.warnings = applied._supervisor, warnings
