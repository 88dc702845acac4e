"""Element formats against ml_dtypes, Huawei's en_dtypes and gfloat."""

import en_dtypes
import gfloat
import gfloat.formats
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TYPES = {
    "hif8": en_dtypes.hifloat8,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "e4m3-ieee": ml_dtypes.float8_e4m3,
    "e3m4": ml_dtypes.float8_e3m4,
    "e4m3b11fnuz": ml_dtypes.float8_e4m3b11fnuz,
    "bf16": ml_dtypes.bfloat16,
    "fp16": np.float16,
}
WITHOUT_NAN = {
    "e2m1": ml_dtypes.float4_e2m1fn,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e3m2": ml_dtypes.float6_e3m2fn,
}


def every_binade():
    tops = np.arange(1 << 16, dtype=np.uint32) << 16
    lows = np.array([0, 1, 0x1000, 0x8000, 0xFFFF], dtype=np.uint32)
    return (tops[:, None] | lows).ravel().view(np.float32)


@pytest.mark.parametrize("name", TYPES)
def test_codes_equal_the_peers(taper, name):
    x = every_binade()
    np.save("x.npy", x)
    taper("cast", "x.npy", "codes.npz", "--format", name, "--scaling", "none", "--overflow", "ieee")
    ours, theirs = np.load("codes.npz")["x"], x.astype(TYPES[name])
    nan = np.isnan(theirs.astype(np.float32))
    assert_array_equal(np.isnan(ours.view(TYPES[name]).astype(np.float32)), nan)
    assert_array_equal(ours[~nan].view(np.uint8), theirs[~nan].view(np.uint8))


@pytest.mark.parametrize("name", WITHOUT_NAN)
def test_formats_under_eight_bits_equal_ml_dtypes(taper, name):
    x = every_binade()
    x = x[~np.isnan(x)]
    ours = taper.quantize(x, "--format", name, "--scaling", "none")
    assert_array_equal(ours, x.astype(WITHOUT_NAN[name]).astype(np.float32))


@pytest.mark.parametrize("overflow", ["saturate", "ieee"])
@pytest.mark.parametrize(
    ("rounding", "mode"),
    [
        ("even", gfloat.RoundMode.TiesToEven),
        ("away", gfloat.RoundMode.TiesToAway),
        ("zero", gfloat.RoundMode.TowardZero),
    ],
)
@pytest.mark.parametrize(
    ("name", "info"),
    [
        ("e4m3", gfloat.formats.format_info_ocp_e4m3),
        ("e5m2", gfloat.formats.format_info_ocp_e5m2),
        ("bf16", gfloat.formats.format_info_bfloat16),
    ],
)
def test_rounding_modes_equal_gfloat(taper, name, info, rounding, mode, overflow):
    x = every_binade()
    x = x[np.isfinite(x)]
    ours = taper.quantize(
        x, "--format", name, "--scaling", "none", "--rounding", rounding, "--overflow", overflow
    )
    theirs = gfloat.round_ndarray(info, x.astype(np.float64), mode, sat=overflow == "saturate")
    assert_array_equal(ours, theirs)


def test_tf32_keeps_ten_mantissa_bits(taper, rng):
    x = rng.standard_normal(10_000).astype(np.float32) * 1e20
    mantissa, exponent = np.frexp(x.astype(np.float64))
    assert_array_equal(
        taper.quantize(x, "--format", "tf32"), np.ldexp(np.rint(mantissa * 2048), exponent - 11)
    )


@pytest.mark.parametrize("bits", [4, 8])
def test_integers_round_to_even_and_clip(taper, bits):
    x = np.arange(-300, 300, 0.25, dtype=np.float32)
    wanted = np.clip(np.rint(x), -(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    assert_array_equal(taper.quantize(x, "--format", f"int{bits}", "--scaling", "none"), wanted)


def test_float64_is_rounded_once(taper):
    x = np.array([-431.99999999999994, 1e300, 1e-300])
    assert_array_equal(taper.quantize(x, "--format", "e4m3", "--scaling", "none"), [-416, 448, 0])
    result = taper.analyze(x[[0, 2]], "--format", "e4m3", "--scaling", "none")
    assert (result["max_abs_error"], result["underflow"]) == (431.99999999999994 - 416, 1)


def test_the_formats_command_describes_and_rounds(taper):
    output = taper.json("formats", "-465", "0.3")
    described = {entry["name"]: entry for entry in output["formats"]}
    for name in described.keys() & TYPES.keys() - {"hif8"}:
        info = ml_dtypes.finfo(TYPES[name])
        assert described[name]["largest"] == float(info.max)
        assert described[name]["smallest"] == float(info.smallest_subnormal)
        assert described[name]["mantissa_bits"] == info.nmant
    assert described["nvfp4"]["bits_per_value"] == 4.5
    rounded = {(entry["number"], entry["format"]): entry for entry in output["rounded"]}
    assert rounded[-465, "e4m3"]["value"] == -448
    assert rounded[-465, "e4m3"]["overflow"]
    assert (rounded[0.3, "hif8"]["value"], rounded[0.3, "hif8"]["code"]) == (0.3125, 0x32)
