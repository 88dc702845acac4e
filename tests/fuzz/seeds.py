"""Writes small files of every kind, in a folder for each fuzz target: seeds.py FOLDER TAPER."""

import io
import json
import pickle
import struct
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from PIL import ExifTags, Image
from quantized_seeds import quantized_seeds
from safetensors.torch import save

FIXTURES = Path(__file__).parents[1] / "fixtures"
X = np.arange(12, dtype="f4").reshape(3, 4)


def written(write: Callable[..., object], *arguments: Any, **options: Any) -> bytes:
    file = io.BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


def torch_file(**options: Any) -> bytes:
    x = torch.tensor(X)
    content = {"views": [x.T, x[1:, ::2], x.to(torch.float8_e4m3fn)], "fc": torch.nn.Linear(2, 1)}
    return written(lambda file: torch.save(content, file, **options))


def hdf5(file: io.BytesIO, version: str) -> None:
    with h5py.File(file, "w", libver=version) as own:
        own["group/x"] = X.astype(">f2")
        own.create_dataset("packed", data=X, chunks=(2, 2), compression="lzf")
        own.create_dataset("gzip", data=X, chunks=(3, 3), compression="gzip", shuffle=True)
        own["codes"] = X.astype("u1")
        own["codes"].attrs["format"] = "hif8"


def keras(file: io.BytesIO) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("model.weights.h5", written(hdf5, "latest"))


def gguf(order: str) -> bytes:
    def text(own: str) -> bytes:
        return struct.pack(order + "Q", len(own)) + own.encode()

    kinds = [0, 1, 30, 2, 3, 6, 7, 8, 10, 11, 12, 13, 14, 15, 16, 20, 23, 35, 39]
    header = b"GGUF" + struct.pack(order + "IQQ", 3, len(kinds), 2)
    header += text("general.alignment") + struct.pack(order + "II", 4, 32)
    header += text("tokens") + struct.pack(order + "IIQ", 9, 8, 2) + text("a") + text("bc")
    for kind in kinds:
        header += text(f"t{kind}") + struct.pack(order + "IQQIQ", 2, 256, 1, kind, 32 * (kind % 2))
    return header + bytes(-len(header) % 32) + 4 * bytes(range(256)) + bytes(32)


def tapers_own(taper: str) -> tuple[list[bytes], list[bytes]]:
    """Quantized tensors with their notes; and a recipe and a study's description."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        np.save(folder / "x.npy", X)
        commands = [f"cast x.npy {name}.safetensors --format {name}" for name in ("nvfp4", "hif4")]
        commands += ["cast x.npy hif8.safetensors --scaling channel"]
        commands += ["analyze x.npy --scaling block:2 --save-recipe r.json --save-study s.taper"]
        for command in commands:
            subprocess.run([taper, *command.split()], cwd=folder, check=True, capture_output=True)
        with h5py.File(folder / "s.taper") as study:
            settings = [(folder / "r.json").read_bytes(), study["study"][:].tobytes()]
        return [path.read_bytes() for path in sorted(folder.glob("*.safetensors"))], settings


def tokenizers() -> list[bytes]:
    """Byte-level BPE, BPE with byte fallback, and WordPiece."""
    vocabulary = {"H": 0, "l": 1, "ll": 2, "Ġ": 3, "▁": 5, "<0xC3>": 6, "[UNK]": 7, "##o": 8}
    pairs = {"type": "BPE", "vocab": vocabulary, "merges": ["l l"]}
    level = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}
    split = {"type": "Split", "pattern": {"Regex": r"\d"}, "behavior": "Isolated", "invert": False}
    replace = {"type": "Replace", "pattern": {"String": "'"}, "content": "▁"}
    kinds = [
        (pairs, {"type": "Sequence", "pretokenizers": [split, level]}, {"type": "NFC"}),
        (
            pairs | {"byte_fallback": True, "fuse_unk": True, "unk_token": "[UNK]"},
            {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": True},
            {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, replace]},
        ),
        (
            {"type": "WordPiece", "vocab": vocabulary, "unk_token": "[UNK]"},
            {"type": "BertPreTokenizer"},
            {"type": "BertNormalizer", "lowercase": True, "handle_chinese_chars": True},
        ),
    ]
    added = [{"id": 4, "content": "<|endoftext|>", "special": True, "normalized": False}]
    return [
        json.dumps(
            {"model": model, "pre_tokenizer": cuts, "normalizer": forms, "added_tokens": added}
        ).encode()
        for model, cuts, forms in kinds
    ]


def images() -> list[bytes]:
    picture = Image.fromarray(np.arange(9 * 12 * 3, dtype="u1").reshape(9, 12, 3))
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    return [
        *(written(picture.convert(mode).save, "PNG") for mode in ("RGBA", "P", "L")),
        *(written(picture.convert(mode).save, "JPEG") for mode in ("CMYK", "L")),
        written(picture.save, "JPEG", progressive=True, exif=turned),
    ]


def seeds(taper: str) -> dict[str, list[bytes]]:
    quantized, settings = tapers_own(taper)
    arrays = {"a": X, "b": [np.asfortranarray(X.astype(">i2")), np.array([X], object)[0, 0]]}
    scaled = {"w": torch.tensor(X).to(torch.float8_e4m3fn), "w_scale_inv": torch.ones(2, 2)}
    tables = [
        "a,b,label\n1.5,-2,0\nnan,4e-3,1\n",
        '\ufeffTitle;;\r\n;0;1\r\nx;"1,5";0x1p3;\r\n',
        "0,05\n1,5\n",
        'sep=;\n;"a ""b""\nc";2025;2026\n;n/a;1;2\n;3;4;5\nTotal;3;5;7\n',
    ]
    return {
        "safetensors": [
            *quantized,
            save(scaled),
            (FIXTURES / "v4/sketches.safetensors").read_bytes(),
        ],
        "npy": [written(np.save, own) for own in (X, np.asfortranarray(X.astype(">f2")), arrays)],
        "zip": [
            written(np.savez, x=X, y=X.T),
            written(np.savez_compressed, x=X),
            torch_file(),
            written(keras),
        ],
        "pickle": [
            *(pickle.dumps(arrays, protocol) for protocol in (0, 2, 4, 5)),
            *(
                torch_file(pickle_protocol=own, _use_new_zipfile_serialization=False)
                for own in (0, 2, 4)
            ),
            pickle.dumps(torch.tensor(X)),
        ],
        "gguf": [gguf("<"), gguf(">")],
        "hdf5": [written(hdf5, "earliest"), written(hdf5, "latest")],
        "text": [*(text.encode() for text in tables), "1 2\t3 4 0\n5 6 7 8 1\n".encode("utf-16")],
        "raw": [b"fp16,shape=-1x3,offset=0x10,strides=4x1,order=big\n" + X.tobytes(), b"hif8\n"],
        "folder": [
            b'{"weight_map":{"w":"w.safetensors"},"q":{"weight_block_size":[3,2]},"model_type":"x"}',
            b'{"data":[{"Max":NaN,"data_name":"Module.fc.Linear.forward.0.output.0.txt"}]}',
            b'{"taper_amax":1,"tensors":["a"],"roles":["weight"]}\n'
            b'{"step":7,"loss_scale":2,"trigger":"NaN in a","amax":["nan"]}\n',
        ],
        "json": settings,
        "tokenizer": tokenizers(),
        "images": images(),
        "records": [
            b'{"text":"a\\u00e9\\n","label":1}\n\n{"id":[2],"text":"b","label":"no"}\n',
            '\ufeffid;text;label\r\n1;"a ""b""\nc";yes\r\n2;é;no\r\n'.encode(),
            "text\tlabel\na\t0\n".encode("utf-16"),
        ],
        **quantized_seeds(),
    }


if __name__ == "__main__":
    for target, contents in seeds(str(Path(sys.argv[2]).resolve())).items():
        Path(sys.argv[1], target).mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(contents):
            Path(sys.argv[1], target, str(number)).write_bytes(content)
