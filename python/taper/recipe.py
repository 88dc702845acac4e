"""Reads Taper's recipes, and says what one means for a tensor."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from taper.dump import Role, StrPath, is_gradient
from taper.formats import Format, format_named
from taper.presets import PRESETS
from taper.recording import matches
from taper.training_rules import NUMBER, read_training_rules

Settings = dict[str, Any]

_VERSION = 4
#: Up to this version, every recipe follows the rules of Taper's kernels.
_LAST_WITH_KERNEL_RULES = 3
_KEYS = ("name", "all", "roles", "overrides", "training", "kernel_rules", "calibration")
_STEPS = ("smoothing", "hadamard", "centring", "outliers", "static", "gptq")
_FLAG = "true|false"
_ACCEPTED = {
    "format": ".+",
    "scaling": r"none|tensor|channel|block:[1-9]\d*|tile:[1-9]\d*x[1-9]\d*",
    "axis": r"-?\d+(\.\.-?\d+)?",
    "target": rf"(?![0.]*$){NUMBER}",
    "scale": rf"(?![0.]*$){NUMBER}",
    "global-scale": rf"(?![0.]*$){NUMBER}",
    "pow2": _FLAG,
    "clip": rf"amax|mse|percentile:{NUMBER}",
    "timing": r"current|(delayed|periodic)(:[1-9]\d*)?|momentum(:0?\.\d+|:0)?",
    "margin": NUMBER,
    "mx-rule": "floor|ceil",
    "rounding": "even|away|zero|stochastic|hybrid|hybrid-amct",
    "overflow": "saturate|ieee",
    "nan-to-zero": _FLAG,
    "keep": _FLAG,
    "seed": r"\d+",
}
_MODEL_PREFIX = re.compile(r"^(module\.)?(_orig_mod\.)?(transformer\.)?(model\.)?")
_USUAL_TIMING = {"current": 0, "delayed": 1024, "momentum": 0.99, "periodic": 10}


def _without_step(name: str) -> str:
    return re.sub(r"^(.*/)?(step|iter|rank)[^/]*\d[^/]*/", "", name)


@dataclass(frozen=True)
class Quantization:
    """Exactly how one tensor is quantized."""

    format: Format
    rounding: str
    saturates: bool = True
    nan_to_zero: bool = False
    seed: int = 0
    scaling: str = "none"
    #: What shares a scale: so many channels by so many summed values. 0 is for all.
    tile: tuple[int, int] = (0, 0)
    target: float = 1
    scale: float | None = None
    global_scale: float | None = None
    pow2: bool = False
    percentile: float | None = None
    mx_ceil: bool = False
    timing: str = "current"
    #: The history's length, the momentum or the period.
    span: float = 0
    margin: float = 0


def _checked(settings: Mapping[str, Any]) -> Settings:
    """With every value as text."""
    texts = {key: x if isinstance(x, str) else json.dumps(x) for key, x in settings.items()}
    for key, text in texts.items():
        if key not in _ACCEPTED:
            raise ValueError(f"there is no setting '{key}': use {', '.join(_ACCEPTED)}")
        if not re.fullmatch(_ACCEPTED[key], text):
            raise ValueError(f"{key} cannot be '{text}'")
    if "scale" in texts and texts.get("scaling", "tensor") != "tensor":
        raise ValueError(f"a scale by hand cannot go with scaling '{texts['scaling']}'")
    format_named(texts.get("format", "hif8"))
    return texts


def _overlay(settings: Settings, top: Settings) -> Settings:
    """A scale and a target belong to their format, and a scale by hand gives way to a new rule."""
    dropped = set()
    if "format" in top and format_named(top["format"]) != format_named(
        settings.get("format", "hif8")
    ):
        dropped |= {"target", "scale", "global-scale"}
    if top.keys() & {"scaling", "target", "clip"}:
        dropped.add("scale")
    if "scale" in top:
        dropped.add("scaling")
    return {key: text for key, text in settings.items() if key not in dropped} | top


def format_of(settings: Settings) -> Format:
    return format_named(
        "fp32" if settings.get("keep") == "true" else settings.get("format", "hif8")
    )


def resolve(settings: Settings, role: str) -> Quantization:
    """Fills in what the settings leave open from the format and the role."""
    own = format_of(settings)
    if settings.get("keep") == "true":
        return Quantization(own, "even")
    scaling = settings.get(
        "scaling", "none" if own.bits >= 16 and "scale" not in settings else "tensor"
    )
    scaling, _, extents = (f"block:{own.block}" if own.block else scaling).partition(":")
    sizes = [int(size) for size in extents.split("x") if size]
    tile = {"channel": [1, 0], "block": [1, *sizes], "tile": sizes}.get(scaling, [0, 0])
    chosen = settings if scaling != "none" and not own.block else {}
    clip = "amax" if "scale" in chosen else chosen.get("clip", "amax")
    if clip == "mse":
        raise ValueError(
            "clip mse is a search that only the engine runs; use a percentile or a scale"
        )
    timing, _, span = settings.get("timing", "current").partition(":")
    return Quantization(
        own,
        rounding=settings.get("rounding", own.rounding),
        saturates=settings.get("overflow") != "ieee",
        nan_to_zero=settings.get("nan-to-zero") == "true",
        seed=int(settings.get("seed", 0)),
        scaling=scaling,
        tile=(tile[0], tile[1]),
        target=float(
            chosen.get("target", own.gradient_target if is_gradient(role) else own.target)
        ),
        scale=float(chosen["scale"]) if "scale" in chosen else None,
        global_scale=float(settings["global-scale"]) if "global-scale" in settings else None,
        pow2=chosen.get("pow2") == "true",
        percentile=None if clip == "amax" else min(float(clip.partition(":")[2]), 100),
        mx_ceil=settings.get("mx-rule") == "ceil",
        timing=timing,
        span=float(span or _USUAL_TIMING[timing]),
        margin=float(settings.get("margin", 0)),
    )


@dataclass(frozen=True)
class Override:
    pattern: str
    settings: Settings
    role: str | None = None
    #: The parameters of each step. One that is still to be fitted, and GPTQ, have none.
    steps: Mapping[str, tuple[float, ...]] = field(default_factory=dict)

    def applies_to(self, name: str) -> bool:
        """With or without a recording's step and a model's prefix, as in the engine."""
        if self._matches(self.pattern, name):
            return True
        own, other = _without_step(self.pattern), _without_step(name)
        if own != self.pattern and other != name:
            return False
        return self._matches(own, other) or self._matches(
            _MODEL_PREFIX.sub("", own), _MODEL_PREFIX.sub("", other)
        )

    def _matches(self, pattern: str, name: str) -> bool:
        # A wildcard alone would match what the prefix kept out: "model.*" is not for "lm_head".
        if pattern != self.pattern and pattern[:1] in ("*", "?", "["):
            return False
        # The engine's patterns escape with a backslash, and Python's with brackets.
        return name == pattern or matches(name, [re.sub(r"\\(.)", r"[\1]", pattern)])


class Recipe:
    """A preset's name, a recipe file, or a mapping with such a file's keys."""

    name: str
    all: Settings

    def __init__(self, source: "StrPath | Mapping[str, Any]") -> None:
        where = "the recipe" if isinstance(source, Mapping) else str(source)
        try:
            self._read(source if isinstance(source, Mapping) else self._content_of(source))
        except (ValueError, TypeError, AttributeError) as error:
            raise ValueError(f"{where}: {error}") from None
        self.name = self.name or self._name_of(source)

    def _name_of(self, source: "StrPath | Mapping[str, Any]") -> str:
        return format_of(self.all).name if isinstance(source, Mapping) else Path(source).stem

    @staticmethod
    def _content_of(source: StrPath) -> Mapping[str, Any]:
        if source in PRESETS:
            return PRESETS[str(source)]
        if not Path(source).is_file():
            raise ValueError(f"is no file, and none of the presets {', '.join(PRESETS)}")
        content: Mapping[str, Any] = json.loads(Path(source).read_bytes())
        if "taper_recipe" not in content:
            raise ValueError('is not a recipe: it lacks "taper_recipe"')
        return content

    def _read(self, content: Mapping[str, Any]) -> None:
        if content.get("taper_recipe", _VERSION) > _VERSION:
            raise ValueError("is from a later version of Taper; upgrade this package to read it")
        for key in content.keys() - {"taper_recipe", *_KEYS}:
            raise ValueError(f"a recipe has no key '{key}': use {', '.join(_KEYS)}")
        is_early = content.get("taper_recipe", _VERSION) <= _LAST_WITH_KERNEL_RULES
        self.follows_kernels = bool(content.get("kernel_rules", is_early))
        self.name = str(content.get("name", ""))
        self.all = _checked(content.get("all", {}))
        self.roles = {role: _checked(own) for role, own in content.get("roles", {}).items()}
        self.training = {key: str(value) for key, value in content.get("training", {}).items()}
        self.training_rules = read_training_rules(self.training)
        self.overrides = []
        for entry in map(dict, content.get("overrides", [])):
            if "tensors" not in entry:
                raise ValueError("an override needs 'tensors', a pattern of names")
            pattern, role = entry.pop("tensors"), entry.pop("role", None)
            asked = {key: entry.pop(key) for key in _STEPS if key in entry}
            steps = {
                key: tuple(map(float, own)) if isinstance(own, list | tuple) else ()
                for key, own in asked.items()
            }
            if not all(0 < factor < float("inf") for factor in steps.get("smoothing", ())):
                raise ValueError("smoothing must be a list of positive numbers")
            self.overrides.append(Override(pattern, _checked(entry), role, steps))
        for role in {*self.roles, *(entry.role for entry in self.overrides)} - {
            None,
            *get_args(Role),
        }:
            raise ValueError(f"there is no role '{role}': use {', '.join(get_args(Role))}")

    def overrides_for(self, name: str) -> list[Override]:
        return [entry for entry in self.overrides if entry.applies_to(name)]

    def role_of(self, name: str, role: str) -> str:
        """An override may give a tensor another."""
        return [role, *(entry.role for entry in self.overrides_for(name) if entry.role)][-1]

    def settings_for(self, name: str, role: str) -> Settings:
        """`all`, under the role's settings, under each override that matches."""
        settings = _overlay(self.all, self.roles.get(self.role_of(name, role), {}))
        for entry in self.overrides_for(name):
            settings = _overlay(settings, entry.settings)
        return settings

    def steps_for(self, name: str) -> dict[str, tuple[float, ...]]:
        return {key: own for entry in self.overrides_for(name) for key, own in entry.steps.items()}


RecipeLike = Recipe | StrPath | Mapping[str, Any]


def as_recipe(recipe: RecipeLike) -> Recipe:
    return recipe if isinstance(recipe, Recipe) else Recipe(recipe)
