"""The engine's number formats, as far as rounding to them needs."""

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

ScaleKind = Literal["float", "mx", "nv", "hif4"]


@dataclass(frozen=True)
class Format:
    name: str
    bits: int
    #: The smallest positive value is 2 to this power.
    min_exponent: int
    #: For each power of two from there up.
    mantissa_bits: tuple[int, ...]
    largest: float
    target: float
    gradient_target: float
    has_infinity: bool = False
    has_nan: bool = False
    negative_zero: bool = False
    integer: bool = False
    rounding: str = "even"
    scale_kind: ScaleKind = "float"
    block: int = 0

    def step_at(self, exponent: int) -> float:
        """Between neighbours from 2**exponent up. Past the range, the top binade continues."""
        if exponent < self.min_exponent:
            return 2.0**self.min_exponent
        binade = min(exponent - self.min_exponent, len(self.mantissa_bits) - 1)
        return 2.0 ** (exponent - self.mantissa_bits[binade])


def _float(name: str, exponent: int, mantissa: int, bias: int, specials: str) -> Format:
    bits = 1 + exponent + mantissa
    reserved = {"ieee": 1 << mantissa, "fn": int(bits >= 8), "fnuz": 0}[specials]
    field, fraction = divmod((1 << (bits - 1)) - 1 - reserved, 1 << mantissa)
    steps = fraction + (1 << mantissa if field else 0)
    if steps == 0 or bias > 127 or field - bias > 127:
        raise ValueError(f"format '{name}' has no range that float32 holds")
    largest = steps * 2.0 ** (max(field, 1) - bias - mantissa)
    binades = max(field, 1) - 1 + steps.bit_length()
    target = largest if largest < 2.0**64 else 1.0
    return Format(
        name,
        bits,
        min_exponent=1 - bias - mantissa,
        mantissa_bits=tuple(min(mantissa, binade) for binade in range(binades)),
        largest=largest,
        target=target,
        gradient_target=target,
        has_infinity=specials == "ieee",
        has_nan={"ieee": mantissa > 0, "fn": bits >= 8, "fnuz": True}[specials],
        negative_zero=specials != "fnuz",
    )


def _hif8() -> Format:
    bits = [sum(abs(exponent) < edge for edge in (4, 8, 16)) for exponent in range(-22, 16)]
    return Format(
        "hif8",
        8,
        -22,
        tuple(bits),
        32768,
        15,
        224,
        has_infinity=True,
        has_nan=True,
        rounding="away",
    )


def _integer(bits: int) -> Format:
    largest = 2.0 ** (bits - 1) - 1
    return Format(
        f"int{bits}", bits, 0, tuple(range(bits)), largest, largest, largest, integer=True
    )


def _built_ins() -> dict[str, Format]:
    e4m3, e5m2 = _float("e4m3", 4, 3, 7, "fn"), _float("e5m2", 5, 2, 15, "ieee")
    e2m1 = _float("e2m1", 2, 1, 1, "fn")
    mx = {
        "mxfp8": e4m3,
        "mxfp8-e5m2": e5m2,
        "mxfp6": _float("e2m3", 2, 3, 1, "fn"),
        "mxfp6-e3m2": _float("e3m2", 3, 2, 3, "fn"),
        "mxfp4": e2m1,
    }
    formats = [
        _hif8(),
        e4m3,
        e5m2,
        _float("fp32", 8, 23, 127, "ieee"),
        _float("tf32", 8, 10, 127, "ieee"),
        _float("bf16", 8, 7, 127, "ieee"),
        _float("fp16", 5, 10, 15, "ieee"),
        _integer(8),
        _integer(4),
        *(replace(own, name=name, scale_kind="mx", block=32) for name, own in mx.items()),
        replace(e2m1, name="nvfp4", scale_kind="nv", block=16),
        replace(_float("hif4", 1, 2, 1, "fn"), scale_kind="hif4", block=64, rounding="away"),
    ]
    return {own.name: own for own in formats}


_BUILT_INS = _built_ins()
_ALIASES = {
    "hifloat8": "hif8",
    "e4m3fn": "e4m3",
    "e5m2-ieee": "e5m2",
    "float32": "fp32",
    "float16": "fp16",
    "bfloat16": "bf16",
    "mxfp8-e4m3": "mxfp8",
    "mxfp6-e2m3": "mxfp6",
    "e4m3-fnuz": "e4m3fnuz",
    "e5m2-fnuz": "e5m2fnuz",
    "float8_e4m3": "e4m3-ieee",
}


@cache
def format_named(spelling: str) -> Format:
    name = spelling.lower()
    name = name if name in _ALIASES else name.removeprefix("float8_")
    name = _ALIASES.get(name, name)
    if name in _BUILT_INS:
        return _BUILT_INS[name]
    layout = re.fullmatch(r"e([1-8])m(1?\d|2[0-3])(?:b(-?\d{1,3}))?(fn|fnuz|-ieee)?", name)
    if layout is None:
        raise ValueError(f"unknown format '{spelling}': use {', '.join(_BUILT_INS)} or e<X>m<Y>")
    exponent, mantissa = int(layout[1]), int(layout[2])
    is_ocp = 1 + exponent + mantissa < 8 or (exponent, mantissa) == (4, 3)
    specials = (layout[4] or ("fn" if is_ocp else "ieee")).removeprefix("-")
    bias = int(layout[3]) if layout[3] else 2 ** (exponent - 1) - 1 + (specials == "fnuz")
    return _float(name, exponent, mantissa, bias, specials)
