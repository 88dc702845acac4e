"""Files as other libraries write them, and damaged ones."""

import json
import os
import struct
import zipfile
from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import save_file

TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]
X = np.arange(24).reshape(2, 3, 4)


def write_safetensors(path, header, data):
    text = json.dumps(header).encode()
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + data)


def write_hdf5(path, arrays, **options):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **options)


def assert_same(actual, wanted):
    assert actual.keys() == wanted.keys()
    for name, array in wanted.items():
        assert actual[name].shape == array.shape
        assert_array_equal(actual[name], array)


def names(listing, key="tensors"):
    return [entry["name"] for entry in listing[key]]


WRITERS = {
    "safetensors": lambda path, arrays: save_file(arrays, path),
    "npz": lambda path, arrays: np.savez(path, **arrays),
    "compressed npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "hdf5": write_hdf5,
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_type_is_read_whatever_the_files_name(taper, kind):
    arrays = {np.dtype(code).name: (X - 5).astype(code) for code in TYPES}
    arrays |= {"scalar": np.array(2.5), "empty": np.zeros((0, 4), "f4"), "é": np.ones(1, "f4")}
    WRITERS[kind]("file.npz", arrays)
    os.rename("file.npz", "FILE.DAT")
    assert_same(taper.read("FILE.DAT"), arrays)
    for result in taper.json("analyze", "FILE.DAT")["results"]:
        assert result["amax"] == np.abs(arrays[result["tensor"]].astype(float)).max(initial=0)


@pytest.mark.parametrize("shape", [(2, 3, 4), (3001, 1, 2999), (5, 700_001)])
def test_fortran_order_and_big_endian_give_the_same_values(taper, rng, shape):
    x = rng.standard_normal(shape, np.float32)
    assert_array_equal(taper.quantize(np.asfortranarray(x.astype(">f4")), "--format", "fp32"), x)


@pytest.mark.parametrize("compression", ["gzip", "lzf"])
def test_chunked_hdf5_is_read_in_row_major_order(taper, rng, compression):
    arrays = {"a/b": rng.integers(0, 9, (3, 1500, 2001)).astype(">f4")}
    write_hdf5("x.h5", arrays, chunks=(2, 700, 64), compression=compression)
    assert_same(taper.read("x.h5"), arrays)


def test_bf16_and_fp8_safetensors_open_at_an_odd_offset(taper):
    header, data = {}, b""
    types = {
        "F8_E4M3": ml_dtypes.float8_e4m3fn,
        "BF16": ml_dtypes.bfloat16,
        "F8_E5M2": ml_dtypes.float8_e5m2,
        "F8_E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
        "F8_E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
        "F8_E8M0": ml_dtypes.float8_e8m0fnu,
        "C64": np.complex64,
    }
    x = np.float32([0.5, 2, 16])
    for name, dtype in types.items():
        start, data = len(data), data + x.astype(dtype).tobytes()
        header[name] = {"dtype": name, "shape": [3], "data_offsets": [start, len(data)]}
    write_safetensors("x.safetensors", header, data)
    assert_same(taper.read("x.safetensors"), {name: x for name in types if name != "C64"})
    assert names(taper.json("list", "x.safetensors"), "skipped") == ["C64"]


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("bf16", ml_dtypes.bfloat16),
        ("e4m3", ml_dtypes.float8_e4m3fn),
        ("e5m2", ml_dtypes.float8_e5m2),
    ],
)
def test_untyped_codes_need_their_format_named(taper, name, dtype):
    x = np.float32([0, 1, -2, 448])
    np.save("x.npy", x.astype(dtype))
    taper.refuses("analyze", "x.npy", cause="--as")
    assert_array_equal(taper.read("x.npy", "--as", name)["x"], x)


def test_an_unreadable_entry_does_not_hide_the_others(taper):
    np.savez("x.npz", good=X, text=np.array(["a"]), pickled=np.array([{}]), bad=np.full(99, 7.0))
    Path("x.npz").write_bytes(
        Path("x.npz").read_bytes().replace(struct.pack("d", 7) * 9, bytes(72), 1)
    )
    done = taper("analyze", "x.npz", "--json")
    assert [result["tensor"] for result in json.loads(done.stdout)["results"]] == ["good"]
    assert all(word in done.stderr for word in ["text", "pickled", "bad", "CRC"])
    assert_same(taper.read("x.npz"), {"good": X})


def test_hdf5_links_and_a_writer_do_not_get_in_the_way(taper):
    with h5py.File("x.h5", "w") as file:
        file["g/x"], file["text"] = X, "words"
        file["g/cycle"], file["dangling"] = file["g"], h5py.SoftLink("/nowhere")
        file.flush()
        listing = taper.json("list", "x.h5")
    assert (names(listing), sorted(names(listing, "skipped"))) == (["g/x"], ["dangling", "text"])


def test_a_folder_of_dumps_is_one_dataset(taper):
    for step in (10, 2):
        os.makedirs(f"run/step{step}")
        np.save(f"run/step{step}/x.npy", X)
    for name in ("a", "b"):
        np.savez(f"run/{name}.npz", w=X)
    Path("run/notes.txt").write_text("hello")
    Path("run/cut.npy").write_bytes(Path("run/step2/x.npy").read_bytes()[:-1])
    listing = taper.json("list", "run")
    assert names(listing) == ["a.npz/w", "b.npz/w", "step2/x", "step10/x"]
    assert names(listing, "skipped") == ["cut.npy"]


def test_a_sharded_model_opens_by_folder_or_index(taper):
    os.mkdir("m")
    for name in "ab":
        save_file({name: X}, f"m/{name}.safetensors")
    save_file({"a": X}, "m/consolidated.safetensors")
    index = Path("m/model.safetensors.index.json")
    index.write_text(json.dumps({"weight_map": {"a": "a.safetensors", "b": "b.safetensors"}}))
    assert names(taper.json("list", "m")) == names(taper.json("list", index)) == ["a", "b"]
    save_file({"c": X}, "m/b.safetensors")
    taper.refuses("list", "m", cause="lacks 'b'")
    os.remove("m/b.safetensors")
    taper.refuses("list", "m", cause="b.safetensors: No such file")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"shape": [3]}, "takes 12 bytes, but has 8"),
        ({"data_offsets": [0, 12]}, "truncated"),
        ({"data_offsets": [4, 8]}, "leaves a gap"),
        ({"shape": [-2]}, "lacks a valid"),
        ({"shape": [2**40, 2**40]}, "impossible shape"),
    ],
)
def test_inconsistent_safetensors_are_refused(taper, entry, cause):
    write_safetensors(
        "x.st", {"x": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | entry}, bytes(8)
    )
    taper.refuses("analyze", "x.st", cause=cause)


def test_other_files_are_refused_with_their_cause(taper):
    taper.refuses("list", "missing.npy", cause="missing.npy: No such file")
    for content, cause in [
        (b"", "is empty"),
        (b"words", "is not a"),
        (b"version https://git-lfs", "git lfs pull"),
    ]:
        Path("x").write_bytes(content)
        taper.refuses("list", "x", cause=cause)
    with zipfile.ZipFile("x.pt", "w") as archive:
        archive.writestr("x/data.pkl", "")
    taper.refuses("list", "x.pt", cause="PyTorch")
    os.mkfifo("pipe")
    taper.refuses("list", "pipe", cause="pipe")


def test_other_tools_files_have_their_readers_checksums(taper, samples):
    expected = json.loads((samples / "expected.json").read_text())
    files = [name for name in expected if Path(name).suffix not in {".gguf", ".pt", ".pth"}]
    assert len(files) > 25
    for file in files:
        values = taper.read(samples / file)
        for name, wanted in expected[file].items():
            x = np.nan_to_num(values[name].astype(np.float64), nan=0, posinf=0, neginf=0).ravel()
            assert list(values[name].shape) == wanted["shape"], (file, name)
            checksum = np.sum(x * (np.arange(x.size) % 251 + 1))
            assert checksum == pytest.approx(wanted["checksum"], rel=1e-7), (file, name)


def test_a_missing_hdf5_filter_is_named(taper):
    with h5py.File("x.h5", "w") as file:
        file["good"] = X
        file.create_dataset("packed", (4,), "f4", compression=32099, allow_unknown_filter=True)
    listing = taper.json("list", "x.h5")
    assert names(listing) == ["good"]
    assert "filter 32099" in listing["skipped"][0]["reason"]


def test_hdf5_second_names_and_missing_virtual_sources_are_named(taper):
    write_hdf5("part.h5", {"x": X})
    with h5py.File("x.h5", "w") as file:
        for name in ("part", "gone"):
            layout = h5py.VirtualLayout(X.shape, X.dtype)
            layout[:] = h5py.VirtualSource(f"{name}.h5", "x", X.shape)
            file.create_virtual_dataset(name, layout)
        file["tied"] = file["part"]
    assert_same(taper.read("x.h5"), {"part": X})
    assert names(taper.json("list", "x.h5"), "skipped") == ["tied", "gone"]


def test_another_tools_scales_are_not_ignored_in_silence(taper):
    save_file({"w": X.astype(ml_dtypes.float8_e4m3fn), "w_scale_inv": np.ones(1, "f4")}, "q.st")
    assert "quantized already" in taper("analyze", "q.st").stderr
