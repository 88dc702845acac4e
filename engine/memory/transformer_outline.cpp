#include <numeric>

#include "engine/memory/outlines.h"
#include "engine/network/attention.h"

namespace taper {
namespace {

constexpr Split kSplit = Split::Yes;

SiteId inputOf(const std::string& layer, SiteKind kind = SiteKind::Ordinary) {
  return SiteId::of(layer, Role::Activation, kind);
}

SiteId gradientOf(const std::string& layer, SiteKind kind = SiteKind::Ordinary) {
  return SiteId::of(layer, Role::OutputGradient, kind);
}

/// `held` is what the layers around it keep meanwhile.
void enterFeedForward(Ledger& ledger, const std::string& name, const FeedForwardShape& shape,
                      std::size_t tokens, double held) {
  const Extents input{tokens, shape.width};
  const Extents hidden{tokens, shape.hidden};
  const Extents output{tokens, shape.outputs};
  const std::size_t projections = shape.kind.gated ? 2 : 1;
  if (shape.kind.gated) {
    ledger.weights(name + ".gate", {shape.hidden, shape.width});
  }
  ledger.weights(name + ".up", {shape.hidden, shape.width});
  ledger.weights(name + ".down", {shape.outputs, shape.hidden});
  if (shape.biased) {
    ledger.parameters(projections * shape.hidden, kSplit);
    ledger.parameters(shape.outputs);
  }
  ledger.sendToShards(gradientOf(name + ".down"), input);

  const SiteId hiddenSite = inputOf(name + ".down", SiteKind::Hidden);
  const double one = ledger.values(hidden, ledger.savedSize(), kSplit);
  const double codes = ledger.operand(hiddenSite, hidden, kSplit);
  const bool unfused = shape.mode == FfnMode::Unfused;
  const double projected =
      one * static_cast<double>(projections + (unfused && shape.kind.gated ? 1 : 0));
  ledger.save(ledger.operand(inputOf(name + ".up"), input));
  double passing = 0;
  if (shape.mode == FfnMode::Recompute) {
    const SitePlan plan = ledger.planOf(inputOf(name + ".up"));
    ledger.save(plan.servesBothWays(input) ? 0 : ledger.values(input, plan.elementSize));
    passing = projected + codes;
  } else {
    ledger.save(projected + codes);
  }

  // On the way back the hidden values make room for their FP32 gradient, and the gate's.
  const double gradients =
      static_cast<double>(projections) * ledger.values(hidden, kFloatSize, kSplit);
  const double ofOutput = ledger.copies(gradientOf(name + ".down"), output, kFloatSize);
  const double ofUp = ledger.copies(gradientOf(name + ".up"), hidden, kFloatSize, kSplit);
  ledger.operand(gradientOf(name + ".up"), hidden, kSplit);
  ledger.operand(gradientOf(name + ".down"), output);
  ledger.work(held + passing + ofOutput);
  ledger.work(held + passing - codes + gradients + std::max(0.0, ofUp - projected));
}

void enterNorm(Ledger& ledger, const LanguageModelShape& model, const Extents& stream) {
  ledger.parameters(stream.columns * (model.biasedNorms ? 2 : 1));
  ledger.save(ledger.values(stream, ledger.savedSize()) + ledger.values({stream.rows}, kFloatSize));
}

/// Returns what its backward pass needs.
double enterAttention(Ledger& ledger, const std::string& name, const LanguageModelShape& model,
                      std::size_t batch) {
  const TransformerShape& shape = model.transformer;
  const Extents stream{batch * shape.context, shape.width()};
  const Extents queries{shape.context, model.headSize, batch * shape.heads};
  const Extents keys{shape.context, model.headSize, batch * model.keyHeads};
  const Extents scores{shape.context, shape.context, batch * shape.heads};
  const std::size_t inner = shape.heads * model.headSize;
  const std::size_t projected = inner + 2 * model.keyHeads * model.headSize;
  ledger.weights(name + ".qkv", {projected, shape.width()});
  ledger.weights(name + ".out", {shape.width(), inner});
  ledger.parameters(model.biasedQkv ? projected : 0, kSplit);
  ledger.parameters(model.biasedOutput ? shape.width() : 0);
  ledger.sendToShards(gradientOf(name + ".out"), stream);

  const auto [query, key, value, softmax, ofOutput, ofScores] = attentionSites(name);
  ledger.save(ledger.operand(inputOf(name + ".qkv"), stream) +
              ledger.operand(query, queries, kSplit) + ledger.operand(key, keys, kSplit) +
              ledger.operand(value, keys, kSplit) +
              ledger.operand(inputOf(name + ".out"), {stream.rows, inner}, kSplit));
  ledger.operand(gradientOf(name + ".qkv"), {stream.rows, projected}, kSplit);
  ledger.operand(gradientOf(name + ".out"), stream);
  const double ofProjected = ledger.values({stream.rows, projected}, kFloatSize, kSplit);
  if (model.flash) {
    ledger.save(ledger.values({scores.allRows()}, kFloatSize, kSplit));
    return ofProjected;
  }
  const SitePlan plan = ledger.planOf(softmax);
  const std::size_t size = plan.elementSize < kFloatSize ? kBf16Size : kFloatSize;
  ledger.save(ledger.values(scores, size, kSplit) +
              (plan.format != nullptr ? ledger.operand(softmax, scores, kSplit) : 0));
  const std::size_t gradientSize =
      ledger.planOf(ofScores).isPlain(kBf16Size) ? kBf16Size : kFloatSize;
  return ledger.values(scores, gradientSize, kSplit) +
         std::max(ledger.values(scores, kFloatSize, kSplit), ofProjected);
}

void enterLanguageModel(Ledger& ledger, const LanguageModelShape& model, std::size_t batch) {
  const TransformerShape& shape = model.transformer;
  const Extents stream{batch * shape.context, shape.width()};
  const double held = ledger.values(stream, kFloatSize);
  ledger.startLayer();
  ledger.parameters(shape.vocabulary * shape.width(), kSplit);
  ledger.parameters(model.positions * shape.width());
  ledger.save(ledger.values({stream.rows}, sizeof(std::uint32_t)));

  for (std::size_t index = 0; index < shape.layers; ++index) {
    const std::string name = "blocks." + std::to_string(index);
    ledger.startLayer();
    ledger.sendToStage(gradientOf(name + ".ffn.down"), stream);
    enterNorm(ledger, model, stream);
    const double attention = enterAttention(ledger, name + ".attention", model, batch);
    const double before = ledger.layers().back().saved;
    enterNorm(ledger, model, stream);
    enterFeedForward(ledger, name + ".ffn", shape.ffn, stream.rows, held);
    // By then, what the FFN saved is free.
    ledger.work(held + attention - (ledger.layers().back().saved - before));
  }

  ledger.startLayer();
  const Extents logits{stream.rows, shape.vocabulary};
  enterNorm(ledger, model, stream);
  ledger.weights("head", {shape.vocabulary, shape.width()}, SiteKind::Spared, model.tiedHead);
  ledger.save(ledger.operand(inputOf("head", SiteKind::Spared), stream));
  ledger.work(ledger.values(logits, kFloatSize, kSplit) +
              ledger.copies(gradientOf("head", SiteKind::Spared), logits, kFloatSize, kSplit));
}

}  // namespace

ModelOutline languageModelOutline(const LanguageModelShape& shape) {
  return {.enter = [shape](Ledger& ledger,
                           std::size_t batch) { enterLanguageModel(ledger, shape, batch); },
          .splittable = std::gcd(shape.transformer.heads, shape.keyHeads)};
}

ModelOutline blockOutline(const FeedForwardShape& shape) {
  return {.enter = [shape](Ledger& ledger, std::size_t tokens) {
    ledger.startLayer();
    // The targets are held throughout.
    enterFeedForward(ledger, "ffn", shape, tokens,
                     ledger.values({tokens, shape.outputs}, kFloatSize));
  }};
}

}  // namespace taper
