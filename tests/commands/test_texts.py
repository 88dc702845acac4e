"""Texts as data for a pretrained model."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy_gpt2 import CONTEXT
from tokenizers import Tokenizer, pre_tokenizers
from tokenizers.models import BPE

TEXT = "".join(f"{line * line:b}\n" for line in range(100))
LORA = ("--pretrained", "gpt2", "--context", CONTEXT, "--lora", 1, "--steps", 4)


@pytest.fixture(autouse=True)
def texts(models):
    # The last two are the bytes of a line feed and a carriage return.
    tokenizer = Tokenizer(BPE({own: index for index, own in enumerate("01Ċč")}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.save("gpt2/tokenizer.json")
    Path("unix.txt").write_text(TEXT)
    Path("windows.txt").write_text(TEXT, newline="\r\n")


def test_windows_line_ends_give_the_same_perplexity(taper):
    unix, windows = (
        taper.json("eval", "gpt2", "--data", name, "--context", CONTEXT)["perplexity"]
        for name in ("unix.txt", "windows.txt")
    )
    assert unix == windows


def test_records_are_scored_by_their_texts_with_blank_lines_between(taper):
    texts = [f"{number:b}\n1" for number in range(9000)]
    Path("data.jsonl").write_text(
        "".join(json.dumps({"id": 0, "text": own}) + "\n" for own in texts)
    )
    Path("data.csv").write_text("id,text\n" + "".join(f'0,"{own}"\n' for own in texts))
    Path("data.txt").write_text("\n\n".join(texts))
    losses = {
        taper.json("eval", "gpt2", "--data", f"data.{own}", "--windows", 50)["loss"]
        for own in ("jsonl", "csv", "txt")
    }
    assert len(losses) == 1


def test_a_run_resumes_on_the_tokens_that_it_began_with(taper, fixtures):
    def losses(*flags):
        return taper.json("train", *flags)["runs"][0]["losses"]

    flags = (*LORA, "--data", "windows.txt", "--recipe", "fp32")
    whole = losses(*flags)
    losses(*flags, "--stop-after", 2, "--checkpoint", "new.safetensors")
    assert losses("--resume", "new.safetensors") == whole

    # This one took the carriage returns for tokens.
    shutil.copy(fixtures / "v1" / "crlf-checkpoint.safetensors", "old.safetensors")
    np.save("ids.npy", taper.json("tokenize", "gpt2", "--data", "windows.txt")["ids"])
    verbatim = losses(*LORA, "--data", "ids.npy", "--recipe", "fp32")
    assert losses("--resume", "old.safetensors") == pytest.approx(verbatim, rel=1e-5)
    assert verbatim != pytest.approx(whole, rel=1e-5)
