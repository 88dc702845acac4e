#include "engine/network/attention.h"

#include <algorithm>
#include <cmath>

namespace taper {
namespace {

std::array<std::size_t, 6> addAttentionSites(Sites& sites, const std::string& name) {
  std::array<std::size_t, 6> indices{};
  std::ranges::transform(attentionSites(name), indices.begin(),
                         [&sites](const SiteId& id) { return sites.add(id); });
  return indices;
}

}  // namespace

std::array<SiteId, 6> attentionSites(const std::string& name) {
  const auto site = [&name](const char* ending, Role role = Role::Activation) {
    return SiteId{name, name + "." + ending, role, SiteKind::Spared};
  };
  return {site("query"),
          site("key"),
          site("value"),
          site("softmax"),
          site("grad_output", Role::OutputGradient),
          site("grad_scores", Role::OutputGradient)};
}

Attention::Attention(Parts& parts, const std::string& name, const TransformerShape& shape)
    : parts_(&parts),
      width_(shape.width()),
      heads_(shape.heads),
      context_(shape.context),
      qkv_(parts, name + ".qkv", {width_, 3 * width_}),
      sites_(addAttentionSites(parts.sites(), name)),
      out_(parts, name + ".out", {width_, width_}) {}

Array Attention::forward(Array input, const Destination& destination) {
  return out_.forward({attend(qkv_.forward({std::move(input)}))}, destination);
}

Array Attention::backward(Array gradient) {
  return qkv_.backward(attendBack(out_.backward(std::move(gradient))));
}

float Attention::scoreFactor() const {
  return std::sqrt(static_cast<float>(heads_) / static_cast<float>(width_));
}

Array Attention::roomFor(Operator tensor, const Extents& extents) {
  const SitePlan plan = parts_->sites().planOf(sites_.at(tensor));
  // The probabilities are saved as well as their codes, so those are narrow too.
  const bool narrow = tensor == Softmax ? plan.elementSize < kFloatSize : plan.isPlain(kBf16Size);
  return parts_->compute().array(extents, narrow ? kBf16Size : kFloatSize);
}

Operands Attention::quantize(Operator tensor, const Array& values) {
  return parts_->sites().quantize(sites_.at(tensor), {values});
}

void Attention::moveHeads(const Array& tokens, std::size_t part, const Array& heads, bool toHeads) {
  parts_->compute().run(op::MoveHeads{tokens.values(), part * width_, tokens.extents.columns,
                                      heads.values(), heads_, context_, toHeads},
                        {heads.count(), width_});
}

Operands Attention::splitHeads(Operator tensor, const Array& tokens, std::size_t part) {
  const Array heads =
      roomFor(tensor, {context_, width_ / heads_, tokens.extents.rows / context_ * heads_});
  moveHeads(tokens, part, heads, true);
  return quantize(tensor, heads);
}

Array Attention::attend(Array projected) {
  Compute& compute = parts_->compute();
  const Extents tokens{projected.extents.rows, width_};
  const Operands query = splitHeads(Query, projected, Query);
  const Operands key = splitHeads(Key, projected, Key);
  const Operands value = splitHeads(Value, std::exchange(projected, {}), Value);

  Array scores = multiply(compute, query.byColumns, key.byColumns);
  const Array probabilities = roomFor(Softmax, scores.extents);
  compute.run(op::CausalSoftmax{scores.floats(), scoreFactor(), probabilities.values()},
              Rows::of(scores));
  scores = {};
  const Operands weights = quantize(Softmax, probabilities);
  if (parts_->saves()) {
    saved_ = {query.byRows, key.byRows, value.byColumns, weights.byRows, probabilities};
  }
  const Array merged = compute.array(tokens);
  moveHeads(merged, 0, multiply(compute, weights.byColumns, value.byRows), false);
  return merged;
}

Array Attention::attendBack(Array gradient) {
  Compute& compute = parts_->compute();
  const Saved saved = std::exchange(saved_, {});
  const Extents tokens{gradient.extents.rows, 3 * width_};
  const Operands ofOutput = splitHeads(OutputGradient, std::exchange(gradient, {}), 0);

  Array ofWeights = multiply(compute, ofOutput.byColumns, saved.value);
  Array scoreGradient = roomFor(ScoreGradient, ofWeights.extents);
  compute.run(op::SoftmaxBack{ofWeights.floats(), saved.probabilities.values(), scoreFactor(),
                              scoreGradient.values()},
              Rows::of(ofWeights));
  ofWeights = {};
  const Operands ofScores = quantize(ScoreGradient, std::exchange(scoreGradient, {}));

  const Array ofProjected = compute.array(tokens);
  moveHeads(ofProjected, Query, multiply(compute, ofScores.byColumns, saved.key), false);
  moveHeads(ofProjected, Key, multiply(compute, ofScores.byRows, saved.query), false);
  moveHeads(ofProjected, Value, multiply(compute, saved.weights, ofOutput.byRows), false);
  return ofProjected;
}

}  // namespace taper
