"""Scaling and block formats against their definitions, written out in NumPy."""

import en_dtypes
import gfloat
import gfloat.formats
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import save_file

f32 = np.float32
E4M3 = ml_dtypes.float8_e4m3fn


def through(x, dtype):
    largest = 32768 if dtype is en_dtypes.hifloat8 else float(ml_dtypes.finfo(dtype).max)
    return np.clip(f32(x), -largest, largest).astype(dtype).astype(f32)


def scaled(x, magnitude=None, dtype=en_dtypes.hifloat8, target=15):
    magnitude = np.abs(x).max() if magnitude is None else magnitude
    scale = f32(target) / f32(magnitude) if magnitude else f32(1)
    return through(x * scale, dtype) / scale


def by_tiles(x, rows, columns, quantize):
    out = np.empty_like(x)
    for row in range(0, x.shape[0], rows):
        for column in range(0, x.shape[1], columns):
            tile = np.s_[row : row + rows, column : column + columns]
            out[tile] = quantize(x[tile])
    return out


@pytest.fixture
def matrix(rng):
    """172 wide, so that last blocks are short, with rows of many sizes and one of zeros."""
    x = f32(
        rng.standard_normal((37, 172))
        * np.exp2(rng.uniform(-6, 6, (37, 1)) + rng.uniform(-2, 2, 172))
    )
    x[5] = 0
    return x


def both_ways(taper, x, *flags):
    """The result, checked to be the same when the matrix is stored transposed."""
    values = taper.quantize(x, *flags)
    assert_array_equal(taper.quantize(np.ascontiguousarray(x.T), "--axis", 0, *flags).T, values)
    return values


@pytest.mark.parametrize(
    ("scaling", "rows", "columns"),
    [
        ("tensor", 37, 172),
        ("channel", 1, 172),
        ("block:32", 1, 32),
        ("block:3", 1, 3),
        ("tile:16x50", 16, 50),
    ],
)
def test_each_group_gets_its_own_scale(taper, matrix, scaling, rows, columns):
    assert_array_equal(
        both_ways(taper, matrix, "--scaling", scaling), by_tiles(matrix, rows, columns, scaled)
    )
    scales = -(-37 // rows) * -(-172 // columns)
    assert taper.analyze(matrix, "--scaling", scaling)["bytes"] == matrix.size + 4 * scales


@pytest.mark.parametrize(
    ("scaling", "rows", "columns"), [("channel", 1, 1501), ("tile:128x128", 128, 128)]
)
def test_groups_may_span_the_chunks_of_a_large_tensor(taper, rng, scaling, rows, columns):
    x = f32(rng.standard_normal((3001, 1501)))
    assert_array_equal(
        both_ways(taper, x, "--scaling", scaling), by_tiles(x, rows, columns, scaled)
    )


def test_axes_follow_the_matrix_product(taper, matrix):
    conv = matrix[:36, :45].reshape(36, 5, 3, 3).copy()
    save_file({"h.0.mlp.c_fc.weight": matrix, "conv.weight": conv}, "m.safetensors")
    values = taper.cast("m.safetensors", "--scaling", "channel")
    assert_array_equal(values["h.0.mlp.c_fc.weight"], by_tiles(matrix, 37, 1, scaled))
    assert_array_equal(
        values["conv.weight"].reshape(36, 45), by_tiles(matrix[:36, :45], 1, 45, scaled)
    )


def test_a_middle_axis_can_be_the_summed_one(taper, matrix):
    x = matrix[:36].reshape(3, 12, 172)
    wanted = [by_tiles(plane, 5, 1, scaled) for plane in x]
    assert_array_equal(taper.quantize(x, "--scaling", "block:5", "--axis", -2), wanted)


@pytest.mark.parametrize(("scaling", "rows"), [("tensor", 37), ("channel", 1)])
def test_a_percentile_is_numpys(taper, matrix, scaling, rows):
    def clipped(x):
        return scaled(x, np.percentile(np.abs(x).astype(np.float64), 97.3), E4M3, 448)

    flags = ["--format", "e4m3", "--scaling", scaling, "--clip", "percentile:97.3"]
    assert_array_equal(both_ways(taper, matrix, *flags), by_tiles(matrix, rows, 172, clipped))


@pytest.mark.parametrize("scaling", ["tensor", "channel", "block:32"])
def test_least_mse_beats_amax(taper, matrix, scaling):
    flags = ["--format", "int4", "--scaling", scaling]
    assert (
        taper.analyze(matrix, *flags, "--clip", "mse")["mse"]
        < 0.95 * taper.analyze(matrix, *flags)["mse"]
    )


def test_targets_powers_of_two_and_scales_by_hand(taper):
    x = f32([3, -1])
    assert taper.analyze(x, "--target", 30)["scale"] == 10
    assert taper.analyze(x, "--target", 30, "--pow2")["scale"] == 8
    assert taper.analyze(x, "--scale", 0.25, "--format", "bf16")["scale"] == 0.25
    assert taper.analyze(f32([1e-42]))["scale"] == np.finfo(f32).max
    assert taper.analyze(f32([1e30]), "--scale", 1e30)["overflow"] == 1


@pytest.mark.parametrize(
    ("name", "info"),
    [
        ("mxfp8", gfloat.formats.format_info_mxfp8_e4m3),
        ("mxfp8-e5m2", gfloat.formats.format_info_mxfp8_e5m2),
        ("mxfp6", gfloat.formats.format_info_mxfp6_e2m3),
        ("mxfp6-e3m2", gfloat.formats.format_info_mxfp6_e3m2),
        ("mxfp4", gfloat.formats.format_info_mxfp4_e2m1),
    ],
)
def test_mx_formats_equal_gfloat(taper, matrix, name, info):
    def block(x):
        padded = np.pad(x[0].astype(np.float64), (0, 32 - x.size))
        return gfloat.quantize_block(info, padded, gfloat.compute_scale_amax)[: x.size]

    assert_array_equal(both_ways(taper, matrix, "--format", name), by_tiles(matrix, 1, 32, block))


def test_mx_exponents_rounded_up_never_clip(taper, matrix):
    assert taper.analyze(matrix, "--format", "mxfp8")["overflow"] > 0
    assert taper.analyze(matrix, "--format", "mxfp8", "--mx-rule", "ceil")["overflow"] == 0


def test_nvfp4_follows_its_definition(taper, matrix):
    matrix[7] *= f32(1e-9)
    g = f32(2688) / np.abs(matrix).max()

    def block(x):
        s = through(np.abs(x).max() * g / f32(6), E4M3)
        return through(x * g / s, ml_dtypes.float4_e2m1fn) * s / g if s else 0

    assert_array_equal(
        both_ways(taper, matrix, "--format", "nvfp4"), by_tiles(matrix, 1, 16, block)
    )


def test_hif4_follows_its_definition(taper, matrix):
    def bf16(x):
        return through(x, ml_dtypes.bfloat16)

    def block(x):
        size = np.pad(np.abs(x[0]), (0, 64 - x.size))
        mantissa, exponent = np.frexp(max(bf16(size.max() * bf16(1 / 7)), 2.0**-48))
        s = f32(np.ldexp(np.rint(mantissa * 8) / 8, exponent))
        r = bf16(1 / s)
        a = np.repeat(size.reshape(8, 8).max(axis=1) * r >= 4, 8).astype(int)
        b = np.repeat(size.reshape(16, 4).max(axis=1), 4) * r / 2.0**a >= 2
        q = np.minimum(np.floor(size * r / 2.0 ** (a + b) * 4 + 0.5) / 4, 1.75)
        return np.sign(x) * (q * s * 2.0 ** (a + b))[: x.size]

    assert_array_equal(both_ways(taper, matrix, "--format", "hif4"), by_tiles(matrix, 1, 64, block))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_figures_equal_sums_in_float64(taper, rng, dtype):
    x = (rng.standard_normal(200_001) * np.exp2(rng.uniform(-12, 8, 200_001))).astype(dtype)
    x[:3] = [np.nan, np.inf, 0]
    result = taper.analyze(x, "--format", "e4m3", "--scale", 2)
    finite = x[2:].astype(np.float64)
    back = through(f32(finite) * 2, E4M3) / 2
    error = back - finite
    assert result["count"] == x.size
    assert result["nonfinite"] == 2
    assert result["amax"] == np.abs(finite).max()
    assert result["max_abs_error"] == np.abs(error).max()
    assert result["underflow"] == np.count_nonzero((back == 0) & (finite != 0)) > 0
    assert result["overflow"] == np.count_nonzero(np.abs(f32(finite)) * 2 > 464) > 0
    assert result["mse"] == pytest.approx(np.mean(error**2), rel=1e-12)
    assert result["sqnr_db"] == pytest.approx(10 * np.log10(np.sum(finite**2) / np.sum(error**2)))


@pytest.mark.parametrize("x", [np.zeros((3, 4), f32), np.zeros((0, 4), f32), f32(2), f32([np.nan])])
@pytest.mark.parametrize(
    "flags", [[], ["--format", "nvfp4"], ["--scaling", "channel", "--clip", "mse"]]
)
def test_odd_tensors_are_lossless_and_never_nan(taper, x, flags):
    result = taper.analyze(x, *flags)
    assert (result["count"], result["mse"], result["sqnr_db"]) == (x.size, 0, None)


def test_ieee_overflow_is_an_infinite_error(taper):
    result = taper.analyze(
        f32([464, 465]), "--format", "e4m3", "--scaling", "none", "--overflow", "ieee"
    )
    assert (result["overflow"], result["mse"], result["max_abs_error"]) == (1, None, None)


def test_tiles_stay_within_each_matrix_of_a_stack(taper, matrix):
    x = matrix[:36].reshape(6, 6, 172)
    assert_array_equal(
        taper.quantize(x, "--scaling", "tile:4x4"), [by_tiles(plane, 4, 4, scaled) for plane in x]
    )


@pytest.mark.parametrize("flags", ["--pow2", "--format mxfp8 --mx-rule ceil"])
def test_a_mask_of_the_lowest_float_stays_finite(taper, flags):
    x = np.full(33, np.finfo(f32).min)
    assert_array_equal(taper.quantize(x, *flags.split()), x)


def test_clipping_in_batches_gives_each_channel_its_own_scale(taper, rng):
    """More values than are gathered at once. Their 100th percentile is their amax."""
    np.save("x.npy", np.tile(rng.standard_normal((67, 8300)).astype("f2"), (62, 1)))
    flags = ["analyze", "x.npy", "--scaling", "channel", "--axis", 0]
    assert (
        taper.json(*flags, "--clip", "percentile:100")["results"] == taper.json(*flags)["results"]
    )


def test_a_flag_that_changes_nothing_is_named(taper):
    assert (
        "--target has no effect"
        in taper("analyze", ":sample", "--format", "bf16", "--target", 3).stderr
    )
    assert (
        taper("analyze", ":sample", "--format", "bf16", "--format", "hif8", "--target", 3).stderr
        == ""
    )
