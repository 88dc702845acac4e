#include "engine/network/attention.h"

#include <algorithm>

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

}  // namespace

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

bool isAttentionSite(const SiteId& site) {
  return site.role == Role::Activation && !site.name.ends_with(".input");
}

bool isCacheSite(const SiteId& site) {
  return site.name.ends_with(".key") || site.name.ends_with(".value");
}

Attention::Attention(NetworkContext& net, const std::string& name, const TransformerShape& shape,
                     const Sequences& sequences, bool slides)
    : net_(&net),
      sequences_(&sequences),
      heads_(shape.heads),
      valueSize_(shape.valueSize()),
      scoreFactor_(shape.scoreFactor()),
      isCausal_(!shape.encoder),
      window_(slides ? shape.window : 0),
      projections_((shape.latent ? makeLatentProjections : makePlainProjections)(net, name, shape)),
      sites_(addAttentionSites(net.sites(), name)),
      out_(
          net, name + shape.names.out,
          {.inputs = heads_ * valueSize_, .outputs = shape.width(), .biased = shape.biasedOutput}) {
}

Array Attention::forward(Array input, const Destination& destination) {
  Heads heads = projections_->forward(std::move(input), sequences_->angles(window_ > 0));
  return out_.forward({attend(std::move(heads))}, destination);
}

Array Attention::backward(Array gradient) {
  Heads gradients = attendBack(out_.backward(std::move(gradient)));
  return projections_->backward(std::move(gradients), sequences_->angles(window_ > 0));
}

std::size_t Attention::scoreValues(const Extents& input, bool mayBand) const {
  const std::size_t length = sequences_->lengthFor(input);
  const std::size_t all = heads_ * sequences_->tokensIn(input) * length;
  const std::size_t band = std::max(net_->compute().bandSize(), kBandQueries * length);
  return 2 * (mayBand && isCausal_ && length > kBandQueries ? std::min(all, band) : all);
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

// A key head is copied for each query head that it serves, so that products pair them one to one.
void Attention::moveHeads(const HeadColumns& columns, const Array& heads, bool toHeads) {
  const Extents& tokens = columns.tokens.extents;
  const std::size_t width = columns.heads * columns.size;
  net_->compute().run(
      op::MoveHeads{columns.tokens.values(), columns.first, tokens.columns, heads.values(),
                    columns.heads, sequences_->length(), toHeads, heads_ / columns.heads},
      {tokens.rows * width, width});
}

Operands Attention::splitHeads(Operator tensor, const HeadColumns& columns) {
  const std::size_t length = sequences_->length();
  const Array heads =
      allocateFor(tensor, {length, columns.size, columns.tokens.extents.rows / length * heads_});
  moveHeads(columns, heads, true);
  return quantize(tensor, heads);
}

Array Attention::softmax(const Array& scores) {
  const std::size_t length = sequences_->length();
  const Extents ofSequence{heads_ * length, length};
  for (std::size_t row = 0; sequences_->keyBiases() && row < sequences_->keyBiases().extents.rows;
       ++row) {
    net_->add(scores.part(row * ofSequence.count(), ofSequence),
              sequences_->keyBiases().part(row * length, {1, length}));
  }
  const Array probabilities = allocateFor(Softmax, scores.extents);
  net_->compute().run(op::Softmax{scores.floats(), isCausal_ ? length : 1, scoreFactor_,
                                  probabilities.values(), window_},
                      Rows::of(scores));
  return probabilities;
}

// Bands serve only plain forward passes: scales and the backward pass need all the probabilities.
bool Attention::goesInBands(const Extents& queries) const {
  const auto isPlain = [this](Operator tensor) {
    const OperandPlan plan = net_->sites().planOf(sites_.at(tensor));
    return plan == OperandPlan::plain(plan.elementSize);
  };
  return isCausal_ && !net_->saves() && !sequences_->keyBiases() &&
         std::ranges::all_of(std::array{Query, Key, Value, Softmax}, isPlain) &&
         queries.rows > kBandQueries &&
         queries.allRows() * queries.rows > net_->compute().bandSize();
}

// A band of one head's queries needs no later key. That saves up to half of the work, and its
// scores stay in the cache.
Array Attention::attendInBands(const Array& queries, const Array& keys, const Array& values) {
  Compute& compute = net_->compute();
  const std::size_t length = sequences_->length();
  const std::size_t bandRows = std::max(kBandQueries, compute.bandSize() / length);
  const Array mixed = compute.array(values.extents);
  // All bands share these buffers, since the pool would keep a block for each size.
  const Extents largest{std::min(bandRows, length), length};
  const Array scoreRoom = compute.array(largest);
  const Array probabilityRoom = allocateFor(Softmax, largest);
  for (std::size_t head = 0; head < queries.extents.matrices; ++head) {
    IndexRange{0, length}.forEachPiece(bandRows, [&](IndexRange band) {
      const auto rowsOf = [&](const Array& stack, IndexRange rows) {
        const std::size_t size = stack.extents.columns;
        return stack.part((head * length + rows.begin) * size, {rows.size(), size});
      };
      const IndexRange seen{window_ > 0 ? band.begin - std::min(band.begin, window_ - 1) : 0,
                            band.end};
      const Array scores = scoreRoom.part(0, {band.size(), seen.size()});
      const Array probabilities = probabilityRoom.part(0, scores.extents);
      compute.multiply({rowsOf(queries, band)}, {rowsOf(keys, seen)}, scores, false);
      compute.run(
          op::Softmax{scores.floats(), band.size(), scoreFactor_, probabilities.values(), window_},
          Rows::of(scores));
      compute.multiply({probabilities}, byRows(rowsOf(values, seen)), rowsOf(mixed, band), false);
    });
  }
  return mixed;
}

Array Attention::attend(Heads heads) {
  Compute& compute = net_->compute();
  const Extents tokens{heads[Query].tokens.extents.rows, heads_ * valueSize_};
  const Operands query = splitHeads(Query, heads[Query]);
  const Operands key = splitHeads(Key, heads[Key]);
  const Operands value = splitHeads(Value, heads[Value]);
  heads = {};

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
  moveHeads({merged, 0, heads_, valueSize_}, mixed, false);
  return merged;
}

Heads Attention::attendBack(Array gradient) {
  Compute& compute = net_->compute();
  const Saved saved = std::exchange(saved_, {});
  const std::size_t tokens = gradient.extents.rows;
  const Operands ofOutput =
      splitHeads(OutputGradient, {std::exchange(gradient, {}), 0, heads_, valueSize_});

  Array ofWeights = multiply(compute, ofOutput.byColumns, saved.value);
  Array scoreGradient = allocateFor(ScoreGradient, ofWeights.extents);
  compute.run(op::SoftmaxBack{ofWeights.floats(), saved.probabilities.values(), scoreFactor_,
                              scoreGradient.values()},
              Rows::of(ofWeights));
  ofWeights = {};
  const Operands ofScores = quantize(ScoreGradient, std::exchange(scoreGradient, {}));

  Heads ofProjected = projections_->allocate(tokens);
  const auto merge = [&](Operator tensor, const Operand& first, const Operand& second) {
    moveHeads(ofProjected.at(tensor), multiply(compute, first, second), false);
  };
  merge(Query, ofScores.byColumns, saved.key);
  merge(Key, ofScores.byRows, saved.query);
  merge(Value, saved.weights, ofOutput.byRows);
  return ofProjected;
}

}  // namespace taper
