#include "engine/network/norms.h"
#include "engine/network/projections.h"

namespace taper {
namespace {

/// These norms keep their own epsilon in transformers, whatever the config says.
constexpr NormShape kLatentNorm{.centres = false, .epsilon = 1e-6F};

/// See `LatentShape`. Keys and values are expanded for every head, as in a prefill.
class LatentProjections final : public Projections {
public:
  LatentProjections(NetworkContext& net, const std::string& name, const TransformerShape& shape)
      : net_(&net),
        heads_(shape.heads),
        headSize_(shape.headSize),
        latent_(*shape.latent),
        queryDown_(queryDownOf(net, name, shape)),
        keyDown_(net, name + ".kv_a_proj_with_mqa",
                 {.inputs = shape.width(),
                  .outputs = latent_.keyRank + latent_.rotarySize,
                  .biased = shape.biasedProjections,
                  .followsSibling = queryDown_.has_value()}),
        queryUp_(net, name + (queryDown_ ? ".q_b_proj" : ".q_proj"),
                 {queryDown_ ? latent_.queryRank : shape.width(), heads_ * headSize_}),
        keyNorm_(net, name + ".kv_a_layernorm", latent_.keyRank, kLatentNorm),
        keyUp_(net, name + ".kv_b_proj", {latent_.keyRank, heads_ * expandedSize()}) {
    if (queryDown_) {
      queryNorm_.emplace(net, name + ".q_a_layernorm", latent_.queryRank, kLatentNorm);
    }
  }

  Heads forward(Array input, const Angles& angles) override {
    Compute& compute = net_->compute();
    const Array queries =
        queryUp_.forward({queryDown_ ? queryNorm_->forward(queryDown_->forward({input})) : input});
    angles.rotate(compute, queries, headSize_, 1, plainSize());

    const Array compressed = keyDown_.forward({std::move(input)});
    const Array turned = net_->columnsOf(compressed, latent_.keyRank, latent_.rotarySize);
    angles.rotate(compute, turned, latent_.rotarySize, 1);
    const Array expanded =
        keyUp_.forward({keyNorm_.forward(net_->columnsOf(compressed, 0, latent_.keyRank))})
            .inRowsOf(expandedSize());
    const Array keys = compute.array({expanded.extents.rows, headSize_});
    net_->putColumns(keys, 0, net_->columnsOf(expanded, 0, plainSize()));
    net_->putColumns(keys, plainSize(), turned);
    return headsOf(queries, keys, net_->columnsOf(expanded, plainSize(), latent_.valueSize));
  }

  Heads allocate(std::size_t tokens) const override {
    const auto arrayOf = [&](std::size_t size) {
      return net_->compute().array({tokens * heads_, size});
    };
    return headsOf(arrayOf(headSize_), arrayOf(headSize_), arrayOf(latent_.valueSize));
  }

  Array backward(Heads gradients, const Angles& angles) override {
    Compute& compute = net_->compute();
    const auto& [queries, keys, values] = gradients;
    const std::size_t tokens = queries.tokens.extents.rows;
    const Array ofKeys = keys.tokens.inRowsOf(headSize_);
    const Array ofExpanded = compute.array({tokens * heads_, expandedSize()});
    net_->putColumns(ofExpanded, 0, net_->columnsOf(ofKeys, 0, plainSize()));
    net_->putColumns(ofExpanded, plainSize(), values.tokens.inRowsOf(latent_.valueSize));

    const Array ofCopies = net_->columnsOf(ofKeys, plainSize(), latent_.rotarySize);
    const Array ofTurned = compute.array({tokens, latent_.rotarySize});
    compute.run(op::SumColumns{.values = ofCopies.values(),
                               .columns = latent_.rotarySize,
                               .groupRows = heads_,
                               .sums = ofTurned.floats()},
                Rows::of(ofTurned));
    angles.rotate(compute, ofTurned, latent_.rotarySize, -1);
    const Array ofCompressed = compute.array({tokens, latent_.keyRank + latent_.rotarySize});
    net_->putColumns(
        ofCompressed, 0,
        keyNorm_.backward(keyUp_.backward(ofExpanded.inRowsOf(heads_ * expandedSize()))));
    net_->putColumns(ofCompressed, latent_.keyRank, ofTurned);
    const Destination total{keyDown_.backward(ofCompressed)};

    angles.rotate(compute, queries.tokens, headSize_, -1, plainSize());
    return queryDown_ ? queryDown_->backward(
                            queryNorm_->backward(queryUp_.backward(queries.tokens)), total)
                      : queryUp_.backward(queries.tokens, total);
  }

private:
  static std::optional<Linear> queryDownOf(NetworkContext& net, const std::string& name,
                                           const TransformerShape& shape) {
    if (shape.latent->queryRank == 0) {
      return std::nullopt;
    }
    return Linear(net, name + ".q_a_proj",
                  {.inputs = shape.width(),
                   .outputs = shape.latent->queryRank,
                   .biased = shape.biasedProjections});
  }

  /// Returns how many values of a query or key head do not turn.
  std::size_t plainSize() const { return headSize_ - latent_.rotarySize; }
  std::size_t expandedSize() const { return plainSize() + latent_.valueSize; }

  Heads headsOf(const Array& queries, const Array& keys, const Array& values) const {
    const auto of = [this](const Array& own, std::size_t size) {
      return HeadColumns{own.inRowsOf(heads_ * size), 0, heads_, size};
    };
    return {of(queries, headSize_), of(keys, headSize_), of(values, latent_.valueSize)};
  }

  NetworkContext* net_;
  std::size_t heads_;
  std::size_t headSize_;
  LatentShape latent_;
  std::optional<Linear> queryDown_;
  std::optional<LayerNorm> queryNorm_;
  Linear keyDown_;
  Linear queryUp_;
  LayerNorm keyNorm_;
  Linear keyUp_;
};

}  // namespace

std::unique_ptr<Projections> makeLatentProjections(NetworkContext& net, const std::string& name,
                                                   const TransformerShape& shape) {
  return std::make_unique<LatentProjections>(net, name, shape);
}

}  // namespace taper
