#include "engine/network/norms.h"
#include "engine/network/projections.h"

namespace taper {
namespace {

/// One linear layer for each of the queries, keys and values, or one for all three.
class PlainProjections final : public Projections {
public:
  PlainProjections(NetworkContext& net, const std::string& name, const TransformerShape& shape)
      : net_(&net),
        heads_{shape.heads, shape.kvHeads, shape.kvHeads},
        headSize_(shape.headSize),
        staysJoined_(shape.names.projections.size() == 1 && shape.rotary.frequencies.empty() &&
                     !shape.normalizesHeads) {
    for (const std::size_t outputs : shape.projectionWidths()) {
      layers_.emplace_back(net, name + shape.names.projections[layers_.size()],
                           LinearShape{.inputs = shape.width(),
                                       .outputs = outputs,
                                       .biased = shape.biasedProjections,
                                       .followsSibling = !layers_.empty()});
    }
    if (shape.normalizesHeads) {
      norms_ = {{net, name + ".q_norm", headSize_, shape.norm},
                {net, name + ".k_norm", headSize_, shape.norm}};
    }
  }

  Heads forward(Array input, const Angles& angles) override {
    const Array joined =
        layers_.size() == 1 ? layers_.front().forward({std::exchange(input, {})}) : Array();
    Heads heads = headsIn(joined);
    for (std::size_t part = 0; part < heads.size() && !staysJoined_; ++part) {
      HeadColumns& own = heads.at(part);
      const std::size_t width = own.heads * headSize_;
      own.tokens =
          joined ? net_->columnsOf(joined, own.first, width) : layers_[part].forward({input});
      own.first = 0;
      if (part < norms_.size()) {
        own.tokens = norms_[part].forward(own.tokens.inRowsOf(headSize_)).inRowsOf(width);
      }
      if (part < kTurned) {
        angles.rotate(net_->compute(), own.tokens, headSize_, 1);
      }
    }
    return heads;
  }

  Heads allocate(std::size_t tokens) const override {
    Heads heads = headsIn(staysJoined_ ? joinedArray(tokens) : Array());
    for (HeadColumns& own : heads) {
      if (!staysJoined_) {
        own = {net_->compute().array({tokens, own.heads * headSize_}), 0, own.heads, headSize_};
      }
    }
    return heads;
  }

  Array backward(Heads gradients, const Angles& angles) override {
    if (staysJoined_) {
      Array joined = gradients.front().tokens;
      gradients = {};
      return layers_.front().backward(std::move(joined));
    }
    const Heads joined =
        headsIn(layers_.size() == 1 ? joinedArray(gradients[0].tokens.extents.rows) : Array());
    Array ofInput;
    for (std::size_t part = 0; part < gradients.size(); ++part) {
      Array own = std::move(gradients.at(part).tokens);
      if (part < kTurned) {
        angles.rotate(net_->compute(), own, headSize_, -1);
      }
      if (part < norms_.size()) {
        own = norms_[part].backward(own.inRowsOf(headSize_)).inRowsOf(own.extents.columns);
      }
      if (layers_.size() == 1) {
        net_->putColumns(joined[0].tokens, joined.at(part).first, own);
      } else {
        ofInput = layers_[part].backward(std::move(own), {ofInput});
      }
    }
    return layers_.size() == 1 ? layers_.front().backward(joined[0].tokens) : ofInput;
  }

private:
  /// The queries and the keys have positions, and the values have none.
  static constexpr std::size_t kTurned = 2;

  Array joinedArray(std::size_t tokens) const {
    return net_->compute().array({tokens, layers_.front().extents().rows});
  }

  Heads headsIn(const Array& joined) const {
    return {{{joined, 0, heads_[0], headSize_},
             {joined, heads_[0] * headSize_, heads_[1], headSize_},
             {joined, (heads_[0] + heads_[1]) * headSize_, heads_[2], headSize_}}};
  }

  NetworkContext* net_;
  std::array<std::size_t, 3> heads_;
  std::size_t headSize_;
  bool staysJoined_;  ///< Whether one layer's outputs are used as they lie.
  std::vector<Linear> layers_;
  std::vector<LayerNorm> norms_;
};

}  // namespace

std::unique_ptr<Projections> makePlainProjections(NetworkContext& net, const std::string& name,
                                                  const TransformerShape& shape) {
  return std::make_unique<PlainProjections>(net, name, shape);
}

}  // namespace taper
