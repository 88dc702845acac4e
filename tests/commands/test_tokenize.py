"""Token ids against the tokenizers library."""

import json
import random
from pathlib import Path

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

WORDS = "the|quick|brown|fox|it's|I'LL|we've|3.14159|1234567|½|٣|aaaaaaa|...|?!|\x04"
SCRIPTS = "café|cafe\u0301|Ångström|ﬁn|東京タワー|한국어|中文。|🙂|👩\u200d👧"
SPACES = " | | |  |\t|\n|\n\n|\r\n|\u00a0|\u3000|\u180e|\x85|\x1c"
PIECES = [*f"{WORDS}|{SCRIPTS}|{SPACES}".split("|"), "<|end|>", "<|end|>!", "<|e"]
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BYTES = pre_tokenizers.ByteLevel(add_prefix_space=False)
SPLIT = pre_tokenizers.Sequence(
    [
        pre_tokenizers.Split(Regex(LLAMA3), "isolated"),
        pre_tokenizers.ByteLevel(False, use_regex=False),
    ]
)
SPACE = normalizers.Replace(" ", "▁")
FALLBACK = models.BPE(unk_token="<|end|>", fuse_unk=True, byte_fallback=True)
KINDS = {
    "gpt2": {"pre_tokenizer": BYTES},
    "roberta": {"pre_tokenizer": pre_tokenizers.ByteLevel(add_prefix_space=True)},
    "smollm": {"pre_tokenizer": pre_tokenizers.Sequence([pre_tokenizers.Digits(True), BYTES])},
    "qwen2": {"pre_tokenizer": SPLIT, "normalizer": normalizers.NFC()},
    "llama3": {"pre_tokenizer": SPLIT, "model": models.BPE(ignore_merges=True)},
    "nfkd": {"pre_tokenizer": BYTES, "normalizer": normalizers.Sequence([normalizers.NFKD()])},
    "llama2": {
        "model": FALLBACK,
        "normalizer": normalizers.Sequence([normalizers.Prepend("▁"), SPACE]),
    },
    "mistral": {
        "model": FALLBACK,
        "pre_tokenizer": pre_tokenizers.Metaspace(prepend_scheme="first", split=False),
    },
    "metaspace": {
        "model": models.BPE(unk_token="<|end|>"),
        "pre_tokenizer": pre_tokenizers.Metaspace(),
        "normalizer": normalizers.Lowercase(),
    },
    "gemma": {
        "model": FALLBACK,
        "normalizer": SPACE,
        "pre_tokenizer": pre_tokenizers.Split(" ", "merged_with_previous"),
    },
    "splits": {
        "pre_tokenizer": pre_tokenizers.Sequence(
            [
                pre_tokenizers.Split(Regex(r"\d"), "contiguous"),
                pre_tokenizers.Split(Regex(r"\S+"), "removed", invert=True),
                pre_tokenizers.Punctuation("merged_with_previous"),
                pre_tokenizers.Split("a", "merged_with_next"),
            ]
        ),
        "normalizer": normalizers.Sequence([normalizers.NFD(), normalizers.StripAccents()]),
    },
    "bert": {
        "model": models.WordPiece(unk_token="<|end|>"),
        "normalizer": normalizers.BertNormalizer(),
        "pre_tokenizer": pre_tokenizers.BertPreTokenizer(),
    },
}


def text_of(pieces, seed):
    return "".join(random.Random(seed).choices(PIECES, k=pieces))


def trained(kind):
    """Its vocabulary lacks the bytes that the training text does."""
    tokenizer = Tokenizer(models.BPE())
    for part, value in KINDS[kind].items():
        setattr(tokenizer, part, value)
    kind_of_trainer = trainers.WordPieceTrainer if kind == "bert" else trainers.BpeTrainer
    trainer = kind_of_trainer(vocab_size=400, special_tokens=["<|end|>"], show_progress=False)
    tokenizer.train_from_iterator([text_of(3000, 1)], trainer)
    if KINDS[kind].get("model") is FALLBACK:
        file = json.loads(tokenizer.to_str())
        vocabulary = file["model"]["vocab"]
        vocabulary |= {f"<0x{byte:02X}>": len(vocabulary) + byte for byte in range(0xCF)}
        tokenizer = Tokenizer.from_str(json.dumps(file))
    tokenizer.add_tokens(
        [AddedToken("?!", lstrip=True), AddedToken("...", rstrip=True, normalized=False)]
    )
    tokenizer.add_tokens([AddedToken("<|end|>!", normalized=False), AddedToken("café")])
    tokenizer.save("tokenizer.json")
    return Tokenizer.from_file("tokenizer.json")


def ids_of(taper, saved):
    Path("text.txt").write_bytes(saved)
    return taper.json("tokenize", ".", "--data", "text.txt")["ids"]


@pytest.mark.parametrize("kind", KINDS)
def test_ids_equal_the_librarys_over_many_pieces_of_a_file(taper, kind):
    tokenizer = trained(kind)
    for text in (text_of(60_000, 2) + "Ζωή ~", "", " ", "a" * 200_000, "東" * 30_000 + " x"):
        assert ids_of(taper, text.encode()) == tokenizer.encode(text).ids


def test_a_text_reads_the_same_however_it_was_saved(taper):
    text = text_of(40_000, 3)
    expected = trained("gpt2").encode(text).ids
    for saved in (
        text.encode("utf-8-sig"),
        text.encode("utf-16"),
        b"\xfe\xff" + text.encode("utf-16-be"),
    ):
        assert ids_of(taper, saved) == expected
    for saved in ("one\ncafé au lait".encode("latin-1"), b"one\n\xe6\x9d", b"one\ntwo\0 three"):
        Path("text.txt").write_bytes(saved)
        taper.refuses("tokenize", ".", "--data", "text.txt", cause="not UTF-8 text, from line 2")


def test_merges_may_be_spelt_the_old_way(taper):
    text = text_of(500, 4)
    expected = trained("gpt2").encode(text).ids
    file = json.loads(Path("tokenizer.json").read_text())
    file["model"]["merges"] = [" ".join(pair) for pair in file["model"]["merges"]]
    del file["model"]["type"]
    Path("tokenizer.json").write_text(json.dumps(file))
    assert ids_of(taper, text.encode()) == expected


@pytest.mark.parametrize(
    ("section", "changes", "cause"),
    [
        ("model", {"type": "Unigram"}, 'model.type is "Unigram"'),
        ("model", {"dropout": 0.1}, "model.dropout"),
        ("model", {"merges": ["no such"]}, "the vocabulary lacks"),
        ("normalizer", {"type": "Precompiled"}, "Precompiled"),
        ("pre_tokenizer", {"type": "UnicodeScripts"}, "UnicodeScripts"),
        ("pre_tokenizer", {"type": "Split", "pattern": {"Regex": "("}}, "does not compile"),
    ],
)
def test_a_feature_that_is_not_implemented_is_refused_by_name(taper, section, changes, cause):
    trained("gpt2")
    file = json.loads(Path("tokenizer.json").read_text())
    file[section] = (file[section] or {}) | changes
    Path("tokenizer.json").write_text(json.dumps(file))
    Path("text.txt").write_text("text")
    taper.refuses("tokenize", ".", "--data", "text.txt", cause=cause)
