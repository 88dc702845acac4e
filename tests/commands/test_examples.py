"""Records and images give the figures of the same data as other tools prepare it."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from tokenizers import BertWordPieceTokenizer

WORDS = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    "a",
    "good",
    "bad",
    "film",
    "##s",
    "cafe",
    ",",
    '"',
]
TEXTS = ['A "good" film, a Café', "bad\nfilms", "a good " * 20, "東 ?"]
LABELS = [2, 0, 1, 1]
MEANS, DEVIATIONS = [0.4, 0.5, 0.6], [0.2, 0.3, 0.25]


@pytest.fixture(autouse=True)
def families(taper, fixtures):
    for name in ("distilbert", "resnet", "vit", "gemma3_text"):
        shutil.copytree(fixtures / "families" / name, name)
    Path("distilbert/vocab.txt").write_text("\n".join(WORDS))


def figures(taper, model, data, *flags):
    result = taper.json("eval", model, "--data", data, *flags)
    return [result[key] for key in ("reference_loss", "reference_accuracy", "kl", "predictions")]


def write_csv(name, rows, encoding="utf-8", **dialect):
    with open(name, "w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)
    return name


def test_texts_read_the_same_in_every_kind_of_file(taper):
    tokenizer = BertWordPieceTokenizer("distilbert/vocab.txt")
    tokenizer.enable_truncation(16)
    tokenizer.enable_padding()
    encoded = tokenizer.encode_batch(TEXTS)
    masks = [own.attention_mask for own in encoded]
    np.savez("ids.npz", input_ids=[own.ids for own in encoded], attention_mask=masks, labels=LABELS)
    expected = figures(taper, "distilbert", "ids.npz")

    pairs = list(zip(TEXTS, LABELS, strict=True))
    records = [json.dumps({"id": 1, "sentence": text, "label": label}) for text, label in pairs]
    Path("a.jsonl").write_text("\r\n".join(records) + "\n\n", encoding="utf-8-sig")
    named = [(f"LABEL_{label}", text) for text, label in pairs]
    for file in (
        "a.jsonl",
        write_csv("a.csv", [("text", "label"), *pairs]),
        write_csv("b.CSV", [("Label", "Text"), *named], "utf-16", delimiter=";"),
        write_csv("a.tsv", [("sentence", "label"), *pairs], delimiter="\t"),
    ):
        assert figures(taper, "distilbert", file) == expected, file
    write_csv("c.csv", [("x", "y"), *pairs])
    assert figures(taper, "distilbert", "c.csv", "--columns", "x,y") == expected


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", '{"text": "a"}\n\n{"text": "a', "line 3 is no JSON object"),
        ("a.jsonl", '{"text": "a"}\n{"text": 1}', "line 2 has no text under 'text'"),
        ("a.jsonl", '{"prompt": "a", "reply": "b"}', "--columns. Its columns are prompt, reply"),
        ("a.csv", 'text\na\n"a\nb', "line 3 opens a quote"),
        ("a.csv", "text,label\na, b,1", "line 2 has 3 cells"),
        ("a.csv", "text,label\na,1\nb,", "line 3 has no label"),
        ("a.csv", "text,label\na,3", "line 2 has the label '3'"),
        ("a.csv", "text\ncafé", "line 2 is not UTF-8"),
        ("a.csv", "text\n", "has no examples"),
    ],
)
def test_a_bad_record_is_named(taper, name, content, cause):
    Path(name).write_text(content, encoding="latin-1")
    taper.refuses("eval", "distilbert", "--data", name, cause=cause)


def test_with_no_data_the_built_in_text_is_used_and_named(taper):
    result = taper.json("eval", "distilbert")
    assert (result["data"], result["loss"]) == ("Taper's built-in text", None)
    assert result["kl"] > 0
    taper.refuses("eval", "vit", cause="needs data: a folder of images")


def test_gemma_gets_its_start_token_in_each_window(taper):
    BertWordPieceTokenizer("distilbert/vocab.txt").save("gemma3_text/tokenizer.json")
    Path("a.txt").write_text("a good film , a bad film ,")
    np.save("a.npy", [0, 6, 8, 11, 0, 7, 8, 11])
    mine, theirs = (
        figures(taper, "gemma3_text", own, "--context", 4) for own in ("a.txt", "a.npy")
    )
    assert mine == theirs


def write_images(rng):
    """Each kind that people have, in a folder for each class."""

    def picture(mode, size):
        small = Image.fromarray(rng.integers(256, size=(9, 7, 4), dtype=np.uint8))
        return (
            small.resize(size, Image.Resampling.LANCZOS)
            .convert("RGBA" if mode == "RGBA" else "RGB")
            .convert(mode)
        )

    kinds = [
        ("RGB", "jpg"),
        ("L", "jpeg"),
        ("CMYK", "JPG"),
        ("RGBA", "png"),
        ("P", "png"),
        ("L", "png"),
    ]
    for index in range(14):
        mode, suffix = kinds[index] if index < len(kinds) else kinds[0]
        exif = Image.Exif()
        exif[0x0112] = max(index - 5, 1)
        path = Path("images", f"LABEL_{index * 3 // 14}", f"{index:02}.{suffix}")
        path.parent.mkdir(parents=True, exist_ok=True)
        picture(mode, (11 + 5 * index, 61 - 3 * index)).save(path, exif=exif)
    return sorted(Path("images").glob("*/*"))


def squeezed(image):
    """Across first. Pillow 13 may go down first, which can move a value by one level."""
    narrow = image.resize((20, image.height), Image.Resampling.BILINEAR)
    return narrow.resize((20, 20), Image.Resampling.BILINEAR)


def cropped(image):
    shorter = min(image.size)
    width, height = (25 * side // shorter for side in image.size)
    left, top = (width - 20) // 2, (height - 20) // 2
    return image.resize((width, height), Image.Resampling.BICUBIC).crop(
        (left, top, left + 20, top + 20)
    )


@pytest.mark.parametrize(
    ("model", "settings", "fitted"),
    [
        (
            "vit",
            {"size": {"height": 20, "width": 20}},
            squeezed,
        ),
        ("resnet", {"size": 20, "crop_pct": 0.8, "resample": 3}, cropped),
    ],
)
def test_images_are_prepared_as_pillow_prepares_them(taper, rng, model, settings, fitted):
    config = settings | {"image_mean": MEANS, "image_std": DEVIATIONS}
    Path(model, "preprocessor_config.json").write_text(json.dumps(config))
    files = write_images(rng)
    images = [fitted(ImageOps.exif_transpose(Image.open(own)).convert("RGB")) for own in files]
    values = (np.float32(images) / 255 - np.float32(MEANS)) / np.float32(DEVIATIONS)
    labels = [int(own.parent.name[-1]) for own in files]
    np.savez("images.npz", pixel_values=values.transpose(0, 3, 1, 2), labels=labels)
    mine, theirs = (
        figures(taper, model, own, "--recipe", "fp32") for own in ("images", "images.npz")
    )
    assert mine == pytest.approx(theirs, rel=1e-5)

    result = taper.json("eval", model, "--data", "images", "--recipe", "int8,scale=1000,mode=pure")
    changed = result["results"][1]["worst"]
    assert len(changed) == round(14 * (1 - result["top1_agreement"])) > 0
    assert all(
        own["text"].startswith(own["label"]) and own["choice"] != own["reference_choice"]
        for own in changed
    )

    for damaged in (files[0], files[3]):
        whole = damaged.read_bytes()
        damaged.write_bytes(whole[:-60])
        taper.refuses("eval", model, "--data", "images", cause=f"{damaged.name}: is a damaged")
        damaged.write_bytes(whole)


def test_pixel_values_that_do_not_fit_are_refused(taper):
    for arrays, cause in (
        ({"pixel_values": np.zeros((1, 3, 20, 20), np.uint8)}, "normalized floats"),
        ({"pixel_values": np.zeros((1, 20, 20, 3))}, "the model takes 3×20×20"),
        ({"pixel_values": np.zeros((1, 3, 20, 20)), "labels": [3]}, "classes are 0 to 2"),
        ({"pixel_values": np.full((1, 3, 20, 20), np.nan)}, "image 0 has values that are NaN"),
    ):
        np.savez("bad.npz", **arrays)
        taper.refuses("eval", "vit", "--data", "bad.npz", cause=cause)


def test_quotes_that_are_only_text_in_a_tsv_file_join_no_rows(taper):
    texts = ['" a good film', "bad films", 'a film "', '"a" cafe']
    Path("glue.tsv").write_text("sentence\tlabel\n" + "".join(f"{own}\t1\n" for own in texts))
    clean = write_csv("a.csv", [("text", "label"), *((own, 1) for own in texts)])
    assert figures(taper, "distilbert", "glue.tsv") == figures(taper, "distilbert", clean)


def test_a_language_model_scores_no_padding(taper, rng):
    ids, mask = rng.integers(1, 30, (4, 16)), np.arange(16) < np.array([[16], [3], [9], [4]])
    np.savez("padded.npz", input_ids=ids * mask, attention_mask=mask)
    np.save("plain.npy", ids[mask])
    padded, plain = (
        figures(taper, "gemma3_text", own, "--context", 8) for own in ("padded.npz", "plain.npy")
    )
    assert padded == plain


def test_stray_bytes_in_a_jpeg_change_nothing_but_a_cut_one_is_named(taper, rng):
    Path("resnet/preprocessor_config.json").write_text(
        json.dumps({"image_processor_type": "ViTImageProcessor", "size": 32})
    )
    Image.fromarray(rng.integers(256, size=(40, 40, 3), dtype=np.uint8)).save("a.jpg")
    content = Path("a.jpg").read_bytes()
    Path("b.jpg").write_bytes(content[:-2] + bytes(20) + content[-2:])
    Path("c.jpg").write_bytes(content[:-200])
    assert figures(taper, "resnet", "a.jpg") == figures(taper, "resnet", "b.jpg")
    assert "c.jpg" in taper("eval", "resnet", "--data", "c.jpg", status=2).stderr
