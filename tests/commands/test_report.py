import base64
import json
import re
import shlex
import subprocess
import unicodedata
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

ODD_NAMES = ["<b>=1+1</b>", "=SUM(A1)", 'it\'s "$(x)" & [y]']


class Page(HTMLParser):
    """What a reader finds in a report."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.bold, self.links = set(), "", [], []
        self.charts, self.commands, self.files = [], [], {}
        self.open = (None, {})
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.tags.add(tag)
        self.open = (tag, attrs)
        for link in (attrs[key] for key in ("src", "href") if key in attrs):
            self.links.append(link)
            content = base64.b64decode(link.partition("base64,")[2])
            if tag == "img":
                self.charts.append(content)
            else:
                self.files[attrs["download"]] = content

    def handle_endtag(self, tag):
        self.open = (None, {})

    def handle_data(self, data):
        self.text += data + " "
        if self.open[0] == "b":
            self.bold.append(data)
        if self.open[1].get("class") == "command" and data.startswith("taper "):
            self.commands.append(data)


@pytest.fixture
def weights(taper, rng):
    arrays = {name: rng.standard_normal((64, 64), np.float32) for name in ["plain", *ODD_NAMES]}
    arrays[ODD_NAMES[2]][0, 0] = 300
    save_file(arrays, "my model.safetensors")
    return arrays


def shell(taper, command):
    done = taper.shell(command)
    assert done.returncode < 2, done.stderr
    return done.stdout


def test_findings_have_the_figures_that_numpy_finds(taper, weights):
    def sqnr(x, dtype):
        rounded = x.astype(dtype).astype(np.float64)
        return 10 * np.log10(np.sum(x.astype(np.float64) ** 2) / np.sum((rounded - x) ** 2))

    flags = ["--format", "e5m2", "--format", "e4m3", "--scaling", "none"]
    result = taper.json("report", "my model.safetensors", "-o", "r.html", *flags)
    e4m3 = {name: sqnr(x, ml_dtypes.float8_e4m3fn) for name, x in weights.items()}
    e5m2 = {name: sqnr(x, ml_dtypes.float8_e5m2) for name, x in weights.items()}
    means = [np.mean(list(own.values())) for own in (e4m3, e5m2)]
    worse = sum(e4m3[name] > e5m2[name] + 0.1 for name in weights)
    assert result["findings"][0] == (
        f"E4M3 ({means[0]:.2f} dB) has the highest mean SQNR, ahead of E5M2 ({means[1]:.2f} dB)."
    )
    assert f"E5M2 is better on 0 of 4 tensors, worse on {worse}," in result["findings"][1]
    assert f"is {min(e5m2, key=e5m2.get)} ({min(e5m2.values()):.2f} dB" in result["findings"][2]
    assert all(finding in Page("r.html").text for finding in result["findings"])


def test_a_page_stands_alone_and_users_text_stays_text(taper, weights):
    taper("report", "my model.safetensors", "-o", "r.html", "--title", "</title><script>x")
    page = Page("r.html")
    assert all(link.startswith("data:") for link in page.links)
    assert "script" not in page.tags
    assert "=1+1" not in page.bold
    drawn = "".join(ElementTree.fromstring(page.charts[0]).itertext())
    for name in ODD_NAMES:
        assert name in page.text
        assert name in drawn


@pytest.mark.parametrize("odd", ["\x1b[2J", "\x9b2J", "\u202e", "\u2066", "\u2028", "\uffff"])
def test_controls_in_a_name_stay_plain_text(taper, odd):
    name = f"a{odd}b"
    save_file({name: np.arange(9.0)}, path := f"{name}.safetensors")
    outputs = ("--chart", "c.svg", "--report", "r.html")
    shown = [taper("list", path), taper("analyze", path, *outputs)]
    shown += [taper("list", f"{name}.npy", status=2), taper("list", path, "--json")]
    texts = [own.stdout + own.stderr for own in shown]
    for text in (*texts, Path("c.svg").read_text(), Path("r.html").read_text()):
        assert odd not in text
    assert "a\ufffd" in "".join(ElementTree.parse("c.svg").getroot().itertext())
    assert json.loads(texts[-1])["tensors"][0]["name"] == name


def test_a_pdf_has_the_findings_as_text_and_the_charts_as_vectors(taper, weights):
    result = taper.json("report", "my model.safetensors", "-o", "r.pdf")
    text = subprocess.check_output(["pdftotext", "-raw", "r.pdf", "-"], text=True)
    text = unicodedata.normalize("NFKC", text)  # It has ligatures.
    for own in (*result["findings"], *ODD_NAMES, result["charts"][0]["title"]):
        assert "".join(own.split()) in "".join(text.split())
    assert b"/Subtype /Image" not in Path("r.pdf").read_bytes()


def test_a_long_command_can_be_pasted_from_a_pdf(taper, weights):
    flags = ["--tensors", "pl*", "--tensors", "it's *", "--scaling", "block:32", "--pow2"]
    result = taper.json("report", "my model.safetensors", "-o", "r.pdf", *flags)
    text = subprocess.check_output(["pdftotext", "-layout", "r.pdf", "-"], text=True)
    printed = re.search(r"taper analyze (.*\\\n)+.*", text)[0].replace("\\\n", "")
    assert shlex.split(printed) == shlex.split(result["charts"][0]["command"])


MODEL = "'my model.safetensors'"
TRAIN = "train --steps 12 --layers 1 --width 32 --optimizer sgd"
REPORTED = [
    f"analyze {MODEL} --format e4m3 --format int8 --target 100 --pow2 --tensors '*[1y]*'",
    f"analyze {MODEL} --recipe mixed.json --rival e5m2",
    f"{TRAIN} --recipe fp32 --recipe hif8 --scaling channel --change 5:scaling=none --seeds 2",
    "memory llama-7b --zero 3 --batch 2 --format e4m3",
    "eval gpt2 --data ids.npy --windows 2 --recipe int8 --recipe mixed.json --sensitivity",
    "eval mixer --data waves.csv --range 10:",
    "tune gpt2 --data ids.npy --budget 5",
    "compare --example --atol 1e-5 --self-check",
    "timeline dumps --tensors '*0.ffn.up.input' --recipe hif8-delayed",
]


@pytest.mark.parametrize("command", REPORTED)
def test_the_command_under_a_figure_draws_it_again(taper, weights, models, command):
    Path("mixed.json").write_text(
        '{"taper_recipe": 3, "name": "mixed", "overrides": [{"tensors": "*l*", "format": "int4"}]}'
    )
    if "dumps" in command:
        shell(taper, f"taper {TRAIN} --recipe hif8 --dump dumps --dump-every 4")
    shell(taper, f"taper {command} --report r.html")
    page = Page("r.html")
    Path("mixed.json").unlink()
    for name, content in page.files.items():
        Path(name).write_bytes(content)
    export = page.commands.pop(0) if command.startswith(("eval", "tune")) else None
    assert len(page.commands) == len(page.charts) + 1 > 2
    shell(taper, f"{page.commands[-1]} --report again.html")
    assert Page("again.html").charts == page.charts
    for own in page.commands[:-1]:
        shell(taper, own)
        assert Path(own.split()[-1]).read_bytes().startswith(b"%PDF")
    if export:
        shell(taper, export)
        assert Path("quantized/model.safetensors").exists()


def test_a_timing_is_reported_with_a_command_for_the_same_block(taper, rng):
    up, down = rng.standard_normal((2, 64, 64), np.float32)
    np.savez("w.npz", a=up, b=down)
    flags = ["--up", "a", "--down", "b", "--transposed", "--tokens", "1,8", "--repeats", "1"]
    first = taper.json("ffn", "w.npz", *flags, "--format", "e4m3", "--report", "r.html")
    page = Page("r.html")
    fused = [own for own in first["results"] if own["variant"] == "e4m3-fused"]
    assert f"{fused[0]['speedup_fp32']:.2f}× the speed of FP32" in page.text
    assert f"{fused[1]['sqnr_db']:.2f}" in shell(taper, page.commands[-1])


def test_a_study_is_reported_without_its_tensors(taper, weights):
    taper("scan", "my model.safetensors", "--scaling", "channel", "-o", "s.taper")
    before = taper.json("report", "s.taper", "-o", "r.html")["findings"]
    Path("my model.safetensors").unlink()
    assert taper.json("report", "s.taper", "-o", "r.html")["findings"] == before
    page = Page("r.html")
    assert "Showing what the study has saved" in page.text
    for name, content in page.files.items():
        Path(name).write_bytes(content)
    assert re.search(r"(\d+\.\d+) dB", before[0])[1] in shell(taper, page.commands[-1])


def test_a_bad_name_is_refused_before_any_work(taper):
    taper.refuses("train", "--steps", "1000000", "--report", "r.docx", cause=".html or .pdf")
    taper.refuses("train", "--steps", "1000000", "--report", "no/r.pdf", cause="no/r.pdf")


@pytest.mark.parametrize(
    ("size", "pixels", "points"),
    [("screen", (1800, 1080), 675), ("paper", (1800, 1200), 396), ("slide", (1920, 1080), 960)],
)
def test_charts_have_a_size_for_each_use(taper, size, pixels, points):
    taper("formats", "--chart", "c.png", "--chart", "c.pdf", "--chart-size", size)
    assert tuple(np.frombuffer(Path("c.png").read_bytes()[16:24], ">u4")) == pixels
    assert f"Page size: {points} x" in " ".join(
        subprocess.check_output(["pdfinfo", "c.pdf"], text=True).split()
    )


@pytest.mark.parametrize("command", ["eval gpt2", "train --steps 1"])
def test_a_report_does_not_replace_the_data(taper, models, command):
    Path("book.html").write_text("a book " * 300)
    flags = ["--data", "book.html", "--report", "book.html"]
    taper.refuses(*command.split(), *flags, cause="book.html")
    assert Path("book.html").read_text() == "a book " * 300


def test_a_rival_in_the_same_format_has_another_name(taper, weights):
    flags = ["-o", "r.html", "--rival", "hif8,target=100"]
    findings = taper.json("report", "my model.safetensors", *flags)["findings"]
    assert findings[1].startswith("Against HiF8 (amax to 100), HiF8 is better on")
