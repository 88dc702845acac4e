"""taper.evaluate against the definitions, and its file against the program."""

import json
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn import functional

import taper as package


@pytest.fixture
def model():
    torch.manual_seed(0)
    layers = nn.Linear(8, 32), nn.Dropout(), nn.Tanh(), nn.Linear(32, 16), nn.Linear(16, 5)
    layers[3].weight.data[:, 0] *= 300  # This makes it the worst layer for INT8.
    return nn.Sequential(*layers)


def quantized(model, inputs, recipe, **options):
    applied = package.apply(model.eval(), recipe, quiet=True, **options)
    with torch.no_grad():
        outputs = model(inputs)
    applied.remove()
    return outputs.double()


def divergence(exact, own):
    exact, own = exact.log_softmax(-1), own.log_softmax(-1)
    return float((exact.exp() * (exact - own)).sum(-1).mean())


def test_a_classifier_is_scored_ranked_and_shown_by_the_program(taper, model):
    inputs, labels = torch.randn(64, 8), torch.randint(5, (64,))
    result = package.evaluate(model, iter([(inputs, labels)]), ["int8", "hif8"], out="e.json")
    assert model.training
    assert not any("forward" in vars(own) for own in model.modules())

    exact, own = quantized(model, inputs, "fp32"), quantized(model, inputs, "int8")
    assert result["loss"] == pytest.approx(float(functional.cross_entropy(own, labels)))
    assert result["kl"] == pytest.approx(divergence(exact, own))
    assert result["reference_accuracy"] == float((exact.argmax(1) == labels).double().mean())
    assert result["top1_agreement"] == float((exact.argmax(1) == own.argmax(1)).double().mean())
    assert result["bits_per_weight"] == 8 * (768 + 2 * 4) / 768
    worst = result["sensitivity"]["layers"][0]
    alone = quantized(model, inputs, "int8", exclude=["0", "4"])
    assert (worst["layer"], worst["alone"]["kl"]) == ("3", pytest.approx(divergence(exact, alone)))

    shown = taper.json("eval", "e.json", "--chart-kind", "ranking", "--chart", "r.svg")
    for key in ("kl", "loss", "change", "bytes", "sample"):
        assert shown[key] == pytest.approx(result[key])
    assert shown["sensitivity"]["layers"][0]["layer"] == "3"


def test_a_language_model_predicts_each_next_token_but_no_padding(taper, model):
    class Language(nn.Module):
        def __init__(self):
            super().__init__()
            self.table, self.rest = nn.Embedding(5, 8), model

        def forward(self, input_ids, attention_mask):
            return {"logits": self.rest(self.table(input_ids))}

    language, ids = Language(), torch.randint(5, (2, 9))
    mask = torch.arange(9) < torch.tensor([[9], [4]])
    batch = {"input_ids": ids, "attention_mask": mask}
    result = package.evaluate(language, [batch], out="e.json")
    logits = language.eval()(**batch)["logits"][:, :-1][mask[:, 1:]].detach()
    expected = functional.cross_entropy(logits, ids[:, 1:][mask[:, 1:]]).exp()
    assert (result["task"], result["predictions"]) == ("language", 11)
    assert taper.json("eval", "e.json")["reference_perplexity"] == pytest.approx(
        float(expected), 1e-5
    )


def test_a_regression_has_squared_errors(taper, model):
    inputs, targets = torch.randn(6, 8), torch.randn(6, 5)
    result = package.evaluate(model, [(inputs, targets)], out="e.json")
    own = quantized(model, inputs, "hif8")
    assert result["mse"] == pytest.approx(float((own - targets).square().mean()))
    assert "Deviation" in taper("eval", "e.json", "--report", "r.html").stdout


def test_mistakes_are_refused_and_lose_nothing(taper, model):
    Path("config.json").write_text(json.dumps({"mine": 1}))
    with pytest.raises(FileExistsError, match="no evaluation"):
        package.evaluate(model, [torch.randn(2, 8)], out="config.json")
    with pytest.raises(ValueError, match="nothing to score"):
        package.evaluate(model, [])
    with pytest.raises(ValueError, match="5 classes"):
        package.evaluate(model, [(torch.randn(1, 8), torch.tensor([5]))])
    with pytest.raises(RuntimeError):
        package.evaluate(model, [torch.randn(2, 7)])
    assert not any("forward" in vars(own) for own in model.modules())


def test_labels_that_are_already_the_next_tokens_are_not_shifted_again(model):
    language, ids = nn.Sequential(nn.Embedding(5, 8), model), torch.randint(5, (2, 9))
    result = package.evaluate(language, [(ids[:, :-1], ids[:, 1:])])
    logits = language.eval()(ids[:, :-1]).detach()
    assert (result["task"], result["predictions"]) == ("language", 16)
    assert result["reference_loss"] == pytest.approx(
        float(functional.cross_entropy(logits.mT, ids[:, 1:]))
    )


def test_kept_weights_change_no_figure_and_excluded_layers_count_as_wide(model):
    batches = [torch.randn(4, 8), torch.randn(4, 8)]
    kept, anew = (
        package.evaluate(model, batches, exclude=["0"], keep_weights=own) for own in (True, False)
    )
    assert kept["kl"] == anew["kl"] > 0
    assert (kept["narrow_layers"], kept["linear_layers"]) == (1, 2)
    assert kept["bits_per_weight"] == (32 * 256 + 8 * 512 + 32) / 768
