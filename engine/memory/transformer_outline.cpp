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

/// Enters an FFN. `held` is the bytes that the layers around it keep meanwhile.
void enterFeedForward(MemoryCounter& counter, const std::string& name,
                      const FeedForwardShape& shape, std::size_t tokens, double held) {
  const Extents input{tokens, shape.width};
  const Extents hidden{tokens, shape.hidden};
  const Extents output{tokens, shape.outputs};
  const std::size_t projections = shape.kind.gated ? 2 : 1;
  const bool hasGateLayer = shape.kind.gated && !shape.joinsGate;
  if (hasGateLayer) {
    counter.weights(name + shape.names.gate, {shape.hidden, shape.width});
  }
  counter.weights(name + shape.names.up, {(shape.joinsGate ? 2 : 1) * shape.hidden, shape.width});
  counter.weights(name + shape.names.down, {shape.outputs, shape.hidden});
  if (shape.biased) {
    counter.parameters(projections * shape.hidden, kSplit);
    counter.parameters(shape.outputs);
  }
  counter.sendToShards(gradientOf(name + shape.names.down), input);

  const SiteId hiddenSite = inputOf(name + shape.names.down, SiteKind::Hidden);
  const double one = counter.values(hidden, counter.savedSize(), kSplit);
  const double codes = counter.operand(hiddenSite, hidden, kSplit);
  const bool unfused = shape.mode == FfnMode::Unfused;
  const double projected =
      one * static_cast<double>(projections + (unfused && shape.kind.gated ? 1 : 0));
  counter.saveInput(inputOf(name + shape.names.up), input);
  if (hasGateLayer && !shape.sharesInput) {
    counter.saveInput(inputOf(name + shape.names.gate), input, true);
  }
  double temporaries = 0;
  if (shape.mode == FfnMode::Recompute) {
    const OperandPlan plan = counter.planOf(inputOf(name + shape.names.up));
    counter.save(plan.servesBothWays(input) ? 0 : counter.values(input, plan.elementSize));
    temporaries = projected + codes;
  } else {
    counter.save(projected + codes);
  }

  // In the backward pass, the hidden values make room for their FP32 gradient and the gate's.
  const double gradients =
      static_cast<double>(projections) * counter.values(hidden, kFloatSize, kSplit);
  const double ofOutput = counter.copies(gradientOf(name + shape.names.down), output, kFloatSize);
  const double ofUp =
      counter.copies(gradientOf(name + shape.names.up), hidden, kFloatSize, kSplit) +
      counter.packing(gradientOf(name + shape.names.up), hidden, kSplit);
  counter.operand(gradientOf(name + shape.names.up), hidden, kSplit);
  counter.operand(gradientOf(name + shape.names.down), output);
  counter.work(held + temporaries + ofOutput);
  counter.work(held + temporaries - codes + gradients + std::max(0.0, ofUp - projected));
}

void enterNorm(MemoryCounter& counter, const NormShape& shape, const Extents& stream,
               Split split = Split::No) {
  counter.parameters(stream.columns * (shape.biased ? 2 : 1));
  counter.save(counter.values(stream, counter.savedSize(), split) +
               counter.values({stream.rows}, kFloatSize, split));
}

void enterLinear(MemoryCounter& counter, const std::string& name, std::size_t rows,
                 const Extents& weights, SiteKind kind = SiteKind::Ordinary) {
  counter.weights(name, weights, kind);
  counter.parameters(weights.rows);
  counter.saveInput(inputOf(name, kind), {rows, weights.columns});
}

/// Enters a mixture of experts, whose router is taken to share the tokens out evenly.
void enterExperts(MemoryCounter& counter, const std::string& name, const ExpertsShape& shape,
                  std::size_t tokens, double held) {
  const std::size_t width = shape.expert.width;
  const std::size_t share = divideRoundingUp(tokens * shape.chosen, shape.count);
  counter.weights(name + ".gate", {shape.count, width}, SiteKind::HighPrecision);
  counter.parameters(shape.usesSigmoid ? shape.count : 0);
  counter.saveInput(inputOf(name + ".gate", SiteKind::HighPrecision), {tokens, width});
  counter.enterExperts(shape.count, [&](std::size_t index) {
    enterFeedForward(counter, name + ".experts." + std::to_string(index), shape.expert, share,
                     2 * held);
    counter.save(counter.values({share, width}, kFloatSize));
  });
  if (shape.sharedHidden > 0) {
    enterFeedForward(counter, name + ".shared_experts", shape.shared(), tokens, held);
  }
}

void enterProjections(MemoryCounter& counter, const std::string& name,
                      const TransformerShape& shape, std::size_t tokens) {
  const auto enter = [&](const std::string& layer, const Extents& weights, bool isBiased,
                         bool sharesInput) {
    counter.weights(name + layer, weights);
    counter.parameters(isBiased ? weights.rows : 0, kSplit);
    counter.operand(gradientOf(name + layer), {tokens, weights.rows}, kSplit);
    counter.saveInput(inputOf(name + layer), {tokens, weights.columns}, sharesInput);
  };
  if (const std::optional<LatentShape>& latent = shape.latent) {
    const std::size_t rank = latent->queryRank;
    if (rank > 0) {
      enter(".q_a_proj", {rank, shape.width()}, shape.biasedProjections, false);
      enterNorm(counter, shape.norm, {tokens, rank});
    }
    enter(rank > 0 ? ".q_b_proj" : ".q_proj",
          {shape.heads * shape.headSize, rank > 0 ? rank : shape.width()}, false, false);
    enter(".kv_a_proj_with_mqa", {latent->keyRank + latent->rotarySize, shape.width()},
          shape.biasedProjections, true);
    enterNorm(counter, shape.norm, {tokens, latent->keyRank});
    enter(
        ".kv_b_proj",
        {shape.heads * (shape.headSize - latent->rotarySize + latent->valueSize), latent->keyRank},
        false, false);
    return;
  }
  const std::vector<std::size_t> widths = shape.projectionWidths();
  for (std::size_t index = 0; index < widths.size(); ++index) {
    enter(shape.names.projections[index], {widths[index], shape.width()}, shape.biasedProjections,
          index > 0);
  }
  if (shape.normalizesHeads) {
    enterNorm(counter, shape.norm, {tokens * shape.heads, shape.headSize}, kSplit);
    enterNorm(counter, shape.norm, {tokens * shape.kvHeads, shape.headSize}, kSplit);
  }
}

/// Enters an attention layer, and returns the temporary bytes that its backward pass needs.
double enterAttention(MemoryCounter& counter, const std::string& name,
                      const TransformerShape& shape, bool flash, std::size_t batch) {
  const Extents stream{batch * shape.context, shape.width()};
  const Extents queries{shape.context, shape.headSize, batch * shape.heads};
  // Without FlashAttention, each key head is copied for every query head that it serves.
  const Extents keys{shape.context, shape.headSize, batch * (flash ? shape.kvHeads : shape.heads)};
  const Extents scores{shape.context, shape.context, batch * shape.heads};
  const Extents valueHeads{shape.context, shape.valueSize(), keys.matrices};
  const std::size_t inner = shape.heads * shape.valueSize();
  const std::size_t projected =
      (shape.heads + shape.kvHeads) * shape.headSize + shape.kvHeads * shape.valueSize();
  enterProjections(counter, name, shape, stream.rows);
  counter.weights(name + shape.names.out, {shape.width(), inner});
  counter.parameters(shape.biasedOutput ? shape.width() : 0);
  counter.sendToShards(gradientOf(name + shape.names.out), stream);

  const auto [query, key, value, softmax, ofOutput, ofScores] = attentionSites(name);
  counter.save(counter.operand(query, queries, kSplit) + counter.operand(key, keys, kSplit) +
               counter.operand(value, valueHeads, kSplit) +
               counter.operand(inputOf(name + shape.names.out), {stream.rows, inner}, kSplit));
  counter.operand(gradientOf(name + shape.names.out), stream);
  const double ofProjected = counter.values({stream.rows, projected}, kFloatSize, kSplit);
  if (flash) {
    counter.save(counter.values({scores.allRows()}, kFloatSize, kSplit));
    return ofProjected;
  }
  const OperandPlan plan = counter.planOf(softmax);
  const std::size_t size = plan.elementSize < kFloatSize ? kBf16Size : kFloatSize;
  counter.save(counter.values(scores, size, kSplit) +
               (plan.format != nullptr ? counter.operand(softmax, scores, kSplit) : 0));
  const std::size_t gradientSize =
      counter.planOf(ofScores).isPlain(kBf16Size) ? kBf16Size : kFloatSize;
  return counter.values(scores, gradientSize, kSplit) +
         std::max(counter.values(scores, kFloatSize, kSplit), ofProjected);
}

void enterCache(MemoryCounter& counter, const TransformerShape& shape, std::size_t layer,
                std::size_t batch) {
  const auto [query, key, value, softmax, ofOutput, ofScores] =
      attentionSites(shape.names.layer(layer) + shape.names.attention);
  const std::size_t tokens =
      batch * (shape.slidesIn(layer) ? std::min(shape.window, shape.context) : shape.context);
  if (shape.latent) {
    // Servers keep the latent, which every head needs, and not the keys and values made from it.
    counter.cache(key, {1, shape.latent->keyRank + shape.latent->rotarySize}, tokens, Split::No);
    return;
  }
  counter.cache(key, {shape.kvHeads, shape.headSize}, tokens, kSplit);
  counter.cache(value, {shape.kvHeads, shape.valueSize()}, tokens, kSplit);
}

void enterEmbeddings(MemoryCounter& counter, const TransformerShape& shape, const Extents& stream) {
  counter.startLayer();
  counter.table({shape.positions, shape.width()});
  if (shape.takesImages()) {
    enterLinear(counter, shape.names.tokens, stream.rows,
                {shape.width(), shape.encoder->patchValues()});
    counter.parameters(shape.width());
    return;
  }
  counter.table({shape.vocabulary, shape.width()}, kSplit);
  counter.table({shape.encoder ? shape.encoder->tokenTypes : 0, shape.width()});
  counter.save(counter.values({stream.rows}, sizeof(std::uint32_t)));
}

void enterTransformer(MemoryCounter& counter, const TransformerShape& shape, bool flash,
                      std::size_t batch) {
  const TransformerNames& names = shape.names;
  // A server takes prompts in one at a time, and then gives each sequence one token in a step.
  const bool generates = counter.infers() && !shape.encoder;
  const std::size_t together = generates ? 1 : batch;
  const Extents stream{together * shape.context, shape.width()};
  const double held = counter.values(stream, kFloatSize);
  const auto enterNorms = [&] {
    enterNorm(counter, shape.norm, stream);
    if (shape.placement == NormPlacement::Sandwich) {
      enterNorm(counter, shape.norm, stream);
    }
  };
  enterEmbeddings(counter, shape, stream);
  for (std::size_t index = 0; index < shape.layers; ++index) {
    const std::string name = names.layer(index);
    counter.startLayer();
    counter.sendToStage(gradientOf(name + names.ffn + shape.ffn.names.down), stream);
    enterNorms();
    const double attention =
        enterAttention(counter, name + names.attention, shape, flash, together);
    if (generates) {
      enterCache(counter, shape, index, batch);
    }
    const double before = counter.layers().back().saved;
    enterNorms();
    if (shape.hasExpertsIn(index)) {
      enterExperts(counter, name + names.ffn, shape.experts, stream.rows, held);
    } else {
      enterFeedForward(counter, name + names.ffn, shape.ffn, stream.rows, held);
    }
    // By the time of attention's backward pass, what the FFN saved is free.
    counter.work(held + attention - (counter.layers().back().saved - before));
  }

  counter.startLayer();
  const Extents logits{shape.encoder || generates ? batch : stream.rows, shape.outputs()};
  enterNorm(counter, shape.norm, stream);
  if (shape.encoder && shape.encoder->pooler != EncoderShape::Pooler::None) {
    enterLinear(counter, names.pooler, batch, {shape.width(), shape.width()});
  }
  counter.weights(names.head, {shape.outputs(), shape.width()}, SiteKind::HighPrecision,
                  shape.tiedHead);
  counter.parameters(shape.encoder ? shape.outputs() : 0);
  counter.save(
      counter.operand(inputOf(names.head, SiteKind::HighPrecision), {logits.rows, shape.width()}));
  counter.save(counter.infers() ? counter.values(logits, kFloatSize, kSplit) : 0);
  counter.work(
      counter.values(logits, kFloatSize, kSplit) +
      counter.copies(gradientOf(names.head, SiteKind::HighPrecision), logits, kFloatSize, kSplit));
}

void enterMixerLayer(MemoryCounter& counter, const MixerShape& shape, const MixerLayerShape& layer,
                     std::size_t batch) {
  const Extents stream{batch * layer.patches, layer.width};
  const double held = counter.values(stream, kFloatSize);
  for (const auto& [ending, size] :
       {std::pair(".patch_mixer", layer.patches), {".feature_mixer", layer.width}}) {
    const std::size_t rows = stream.count() / size;
    counter.startLayer();
    enterNorm(counter, {.biased = true}, stream);
    enterFeedForward(counter, layer.name + ending + ".mlp", shape.mlp(size), rows, held);
    if (shape.gated) {
      const std::string gate = layer.name + ending + ".gating_block.attn_layer";
      counter.weights(gate, {size, size});
      counter.parameters(size);
      counter.save(2 * held);
      counter.saveInput(inputOf(gate), {rows, size}, true);
      counter.work(4 * held);
    }
  }
}

void enterMixer(MemoryCounter& counter, const MixerShape& shape, std::size_t batch) {
  const std::size_t rows = batch * shape.patches();
  counter.startLayer();
  enterLinear(counter, "backbone.encoder.patcher", rows, {shape.width, shape.patchLength});
  for (const MixerLayerShape& layer : shape.encoder) {
    enterMixerLayer(counter, shape, layer, batch);
  }
  if (shape.decoderWidth != shape.width) {
    enterLinear(counter, "decoder.adapter", rows, {shape.decoderWidth, shape.width});
  }
  for (const MixerLayerShape& layer : shape.decoder) {
    enterMixerLayer(counter, shape, layer, batch);
  }
  enterLinear(counter, "head.base_forecast_block", batch,
              {shape.horizon, shape.patches() * shape.decoderWidth}, SiteKind::HighPrecision);
}

}  // namespace

ModelOutline mixerOutline(const MixerShape& shape) {
  return {.enter = [shape](MemoryCounter& counter, std::size_t batch) {
    enterMixer(counter, shape, batch);
  }};
}

ModelOutline transformerOutline(const TransformerShape& shape, bool flash) {
  return {.enter = [shape, flash](
                       MemoryCounter& counter,
                       std::size_t batch) { enterTransformer(counter, shape, flash, batch); },
          .splittable = std::gcd(shape.heads, shape.kvHeads)};
}

ModelOutline blockOutline(const FeedForwardShape& shape) {
  return {.enter = [shape](MemoryCounter& counter, std::size_t tokens) {
    counter.startLayer();
    // The targets are held throughout.
    enterFeedForward(counter, "ffn", shape, tokens,
                     counter.values({tokens, shape.outputs}, kFloatSize));
  }};
}

}  // namespace taper
