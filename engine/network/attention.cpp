#include "engine/network/attention.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace taper {
namespace {

/// A band with fewer queries would not pay for decoding its keys again.
constexpr std::size_t kBandQueries = 256;

std::array<std::size_t, 6> addAttentionSites(Sites& sites, const std::string& name) {
  std::array<std::size_t, 6> indices{};
  std::ranges::transform(attentionSites(name), indices.begin(),
                         [&sites](const SiteId& id) { return sites.add(id); });
  return indices;
}

std::vector<Linear> projectionsOf(NetworkContext& net, const std::string& name,
                                  const TransformerShape& shape) {
  std::vector<Linear> layers;
  for (const std::size_t outputs : shape.projectionWidths()) {
    layers.emplace_back(
        net, name + shape.names.projections[layers.size()],
        LinearShape{
            .inputs = shape.width(), .outputs = outputs, .biased = shape.biasedProjections});
  }
  return layers;
}

}  // namespace

Sequences Sequences::of(std::size_t length, std::span<const float> frequencies, const Pass& pass,
                        Compute& compute) {
  Sequences sequences{length};
  if (std::vector<float> biases = pass.attentionMask; !biases.empty()) {
    // The bias is low enough to leave no weight, yet finite, so a row of padding gives no NaN.
    std::ranges::transform(biases, biases.begin(),
                           [](float seen) { return seen != 0 ? 0 : -1e30F; });
    sequences.keyBiases = compute.arrayOf(biases, {biases.size() / length, length});
  }
  std::vector<std::uint32_t> positions = pass.positions;
  if (positions.empty()) {
    positions.resize(length);
    std::iota(positions.begin(), positions.end(), 0);
  } else {
    sequences.positions = compute.arrayOf(positions, {1, positions.size()});
  }
  if (frequencies.empty()) {
    return sequences;
  }
  std::vector<float> cosines;
  std::vector<float> sines;
  for (const std::uint32_t position : positions) {
    for (const float frequency : frequencies) {
      // Models were trained with the angle rounded to FP32.
      const float angle = static_cast<float>(position) * frequency;
      cosines.push_back(std::cos(angle));
      sines.push_back(std::sin(angle));
    }
  }
  sequences.cosines = compute.arrayOf(cosines, {positions.size(), frequencies.size()});
  sequences.sines = compute.arrayOf(sines, {positions.size(), frequencies.size()});
  return sequences;
}

std::array<SiteId, 6> attentionSites(const std::string& name) {
  const auto site = [&name](const char* ending, Role role = Role::Activation) {
    return SiteId{name, name + "." + ending, role, SiteKind::HighPrecision};
  };
  SiteId value = site("value");
  value.forward = Summed::Rows;
  return {site("query"),
          site("key"),
          value,
          site("softmax"),
          site("grad_output", Role::OutputGradient),
          site("grad_scores", Role::OutputGradient)};
}

Attention::Attention(NetworkContext& net, const std::string& name, const TransformerShape& shape)
    : net_(&net),
      heads_(shape.heads),
      keyHeads_(shape.kvHeads),
      headSize_(shape.headSize),
      projectionWidths_(shape.projectionWidths()),
      projections_(projectionsOf(net, name, shape)),
      sites_(addAttentionSites(net.sites(), name)),
      out_(net, name + shape.names.out,
           {.inputs = heads_ * headSize_, .outputs = shape.width(), .biased = shape.biasedOutput}) {
}

Array Attention::forward(Array input, const Sequences& sequences, const Destination& destination) {
  sequences_ = sequences;
  std::vector<Array> projected;
  projected.reserve(projections_.size());
  for (Linear& projection : projections_) {
    projected.push_back(projection.forward({input}));
  }
  input = {};
  return out_.forward({attend(std::move(projected))}, destination);
}

Array Attention::backward(Array gradient) {
  std::vector<Array> ofProjected = attendBack(out_.backward(std::move(gradient)));
  Array ofInput;
  for (std::size_t index = 0; index < projections_.size(); ++index) {
    ofInput = projections_[index].backward(std::move(ofProjected[index]), {ofInput});
  }
  return ofInput;
}

float Attention::scoreFactor() const {
  return std::sqrt(1 / static_cast<float>(headSize_));
}

Array Attention::allocateFor(Operator tensor, const Extents& extents) {
  const OperandPlan plan = net_->sites().planOf(sites_.at(tensor));
  // The probabilities are saved as well as their codes, so those are narrow too.
  const bool narrow = tensor == Softmax ? plan.elementSize < kFloatSize : plan.isPlain(kBf16Size);
  return net_->compute().array(extents, narrow ? kBf16Size : kFloatSize);
}

Operands Attention::quantize(Operator tensor, const Array& values) {
  return net_->sites().quantize(sites_.at(tensor), {values});
}

Attention::HeadColumns Attention::columnsOf(Operator tensor,
                                            const std::vector<Array>& projected) const {
  const std::size_t heads = tensor == Query ? heads_ : keyHeads_;
  if (projected.size() > 1) {
    return {projected[tensor], 0, heads};
  }
  const std::array<std::size_t, 3> headsBefore{0, heads_, heads_ + keyHeads_};
  return {projected.front(), headsBefore.at(tensor) * headSize_, heads};
}

// A key head is copied for each query head that it serves, so that products pair them one to one.
void Attention::moveHeads(const HeadColumns& columns, const Array& heads, bool toHeads) {
  const Extents& tokens = columns.tokens.extents;
  const std::size_t width = columns.heads * headSize_;
  net_->compute().run(
      op::MoveHeads{columns.tokens.values(), columns.first, tokens.columns, heads.values(),
                    columns.heads, sequences_.length, toHeads, heads_ / columns.heads},
      {tokens.rows * width, width});
}

Operands Attention::splitHeads(Operator tensor, const HeadColumns& columns) {
  const std::size_t length = sequences_.length;
  const Array heads =
      allocateFor(tensor, {length, headSize_, columns.tokens.extents.rows / length * heads_});
  moveHeads(columns, heads, true);
  return quantize(tensor, heads);
}

void Attention::rotate(const std::vector<Array>& projected, float direction) {
  if (!sequences_.cosines) {
    return;
  }
  for (const Operator tensor : {Query, Key}) {
    const Array& tokens = projected.at(tensor);
    net_->compute().run(op::Rotate{tokens.floats(), headSize_, sequences_.cosines.floats(),
                                   sequences_.sines.floats(), direction},
                        Rows::of(tokens));
  }
}

Array Attention::softmax(const Array& scores) {
  const std::size_t length = sequences_.length;
  const Extents ofSequence{heads_ * length, length};
  for (std::size_t row = 0; sequences_.keyBiases && row < sequences_.keyBiases.extents.rows;
       ++row) {
    net_->add(scores.part(row * ofSequence.count(), ofSequence),
              sequences_.keyBiases.part(row * length, {1, length}));
  }
  const Array probabilities = allocateFor(Softmax, scores.extents);
  net_->compute().run(
      op::Softmax{scores.floats(), scores.extents.rows, scoreFactor(), probabilities.values()},
      Rows::of(scores));
  return probabilities;
}

// Bands serve only plain forward passes: scales and the backward pass need all the probabilities.
bool Attention::goesInBands(const Extents& queries) const {
  const auto isPlain = [this](Operator tensor) {
    const OperandPlan plan = net_->sites().planOf(sites_.at(tensor));
    return plan == OperandPlan::plain(plan.elementSize);
  };
  return !net_->saves() && !sequences_.keyBiases &&
         std::ranges::all_of(std::array{Query, Key, Value, Softmax}, isPlain) &&
         queries.rows > kBandQueries &&
         queries.allRows() * queries.rows > net_->compute().bandSize();
}

// A band of one head's queries needs no later key. That saves up to half of the work, and its
// scores stay in the cache.
Array Attention::attendInBands(const Array& queries, const Array& keys, const Array& values) {
  Compute& compute = net_->compute();
  const std::size_t length = sequences_.length;
  const std::size_t bandRows = std::max(kBandQueries, compute.bandSize() / length);
  const Array mixed = compute.array(queries.extents);
  // All bands share these buffers, since the pool would keep a block for each size.
  const Extents largest{std::min(bandRows, length), length};
  const Array scoreRoom = compute.array(largest);
  const Array probabilityRoom = allocateFor(Softmax, largest);
  for (std::size_t head = 0; head < queries.extents.matrices; ++head) {
    IndexRange{0, length}.forEachPiece(bandRows, [&](IndexRange band) {
      const auto rowsOf = [&](const Array& stack, IndexRange rows) {
        return stack.part((head * length + rows.begin) * headSize_, {rows.size(), headSize_});
      };
      const Array scores = scoreRoom.part(0, {band.size(), band.end});
      const Array probabilities = probabilityRoom.part(0, scores.extents);
      compute.multiply({rowsOf(queries, band)}, {rowsOf(keys, {0, band.end})}, scores, false);
      compute.run(op::Softmax{scores.floats(), band.size(), scoreFactor(), probabilities.values()},
                  Rows::of(scores));
      compute.multiply({probabilities}, byRows(rowsOf(values, {0, band.end})), rowsOf(mixed, band),
                       false);
    });
  }
  return mixed;
}

Array Attention::attend(std::vector<Array> projected) {
  Compute& compute = net_->compute();
  const Extents tokens{projected.front().extents.rows, heads_ * headSize_};
  rotate(projected, 1);
  const Operands query = splitHeads(Query, columnsOf(Query, projected));
  const Operands key = splitHeads(Key, columnsOf(Key, projected));
  const Operands value = splitHeads(Value, columnsOf(Value, projected));
  projected.clear();

  Array mixed;
  if (goesInBands(query.byColumns.elements.extents)) {
    mixed = attendInBands(query.byColumns.elements, key.byColumns.elements, value.byRows.elements);
  } else {
    const Array probabilities = softmax(multiply(compute, query.byColumns, key.byColumns));
    const Operands weights = quantize(Softmax, probabilities);
    if (net_->saves()) {
      saved_ = {query.byRows, key.byRows, value.byColumns, weights.byRows, probabilities};
    }
    mixed = multiply(compute, weights.byColumns, value.byRows);
  }
  const Array merged = compute.array(tokens);
  moveHeads({merged, 0, heads_}, mixed, false);
  return merged;
}

std::vector<Array> Attention::attendBack(Array gradient) {
  Compute& compute = net_->compute();
  const Saved saved = std::exchange(saved_, {});
  const std::size_t tokens = gradient.extents.rows;
  const Operands ofOutput = splitHeads(OutputGradient, {std::exchange(gradient, {}), 0, heads_});

  Array ofWeights = multiply(compute, ofOutput.byColumns, saved.value);
  Array scoreGradient = allocateFor(ScoreGradient, ofWeights.extents);
  compute.run(op::SoftmaxBack{ofWeights.floats(), saved.probabilities.values(), scoreFactor(),
                              scoreGradient.values()},
              Rows::of(ofWeights));
  ofWeights = {};
  const Operands ofScores = quantize(ScoreGradient, std::exchange(scoreGradient, {}));

  std::vector<Array> ofProjected;
  ofProjected.reserve(projectionWidths_.size());
  for (const std::size_t width : projectionWidths_) {
    ofProjected.push_back(compute.array({tokens, width}));
  }
  const auto merge = [&](Operator tensor, const Operand& first, const Operand& second) {
    moveHeads(columnsOf(tensor, ofProjected), multiply(compute, first, second), false);
  };
  merge(Query, ofScores.byColumns, saved.key);
  merge(Key, ofScores.byRows, saved.query);
  merge(Value, saved.weights, ofOutput.byRows);
  rotate(ofProjected, -1);
  return ofProjected;
}

}  // namespace taper
