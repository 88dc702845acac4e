#include "engine/network/embeddings.h"

namespace taper {

TokenEmbedding::TokenEmbedding(NetworkContext& net, const TransformerShape& shape,
                               const std::shared_ptr<Sequences>& sequences)
    : TokenStage(net, shape, sequences),
      factor_(shape.embeddingFactor),
      table_(&net.addNormal(shape.names.tokens + ".weight", {shape.vocabulary, width()}, 0.02)) {
  if (shape.positions > 0) {
    positions_ =
        &net.addNormal(shape.names.positions + ".weight", {shape.positions, width()}, 0.02);
  }
  if (shape.encoder && shape.encoder->tokenTypes > 0) {
    types_ = &net.addNormal(shape.names.tokenTypes + ".weight",
                            {shape.encoder->tokenTypes, width()}, 0.02);
  }
}

void TokenEmbedding::scale(const Array& values) const {
  if (factor_ != 1) {
    net().compute().run(op::Combine{values.values(), {}, values.values(), factor_},
                        Rows::of(values));
  }
}

Array TokenEmbedding::forward(const Array& input, Array stream) {
  follow(input);
  stream = net().rowsOf(*table_, input);
  scale(stream);
  tokens_ = net().saves() ? input : Array();
  if (types_ != nullptr) {
    net().add(stream, net().rowsOf(*types_, IndexRange{0, 1}));
  }
  if (positions_ != nullptr) {
    const Array& own = sequences().positions();
    net().add(stream, own ? net().rowsOf(*positions_, own)
                          : net().rowsOf(*positions_, IndexRange{0, sequences().length()}));
  }
  return stream;
}

Array TokenEmbedding::backward(Array gradient) {
  Compute& compute = net().compute();
  // Each of the table's first rows gets the sum of that row of every run of so many.
  const auto sumIntoRows = [&](Parameter* table, std::size_t rows) {
    if (table == nullptr) {
      return;
    }
    net().giveGradient(*table, [&](const Array& total, bool adds) {
      if (!adds) {
        compute.clear(total);
      }
      const Array sums = total.part(0, {rows, width()});
      net().sumRows({.values = gradient.values(),
                     .columns = sums.count(),
                     .sums = sums.floats(),
                     .adds = true});
    });
  };
  sumIntoRows(positions_, sequences().length());
  sumIntoRows(types_, 1);
  const Array tokens = std::exchange(tokens_, {});
  net().giveGradient(*table_, [&](const Array& total, bool adds) {
    scale(gradient);
    compute.run(op::EmbedBack{gradient.floats(), tokens.as<std::uint32_t>(), total.floats(), adds},
                Rows::of(total));
  });
  return {};
}

PatchEmbedding::PatchEmbedding(NetworkContext& net, const TransformerShape& shape,
                               const std::shared_ptr<Sequences>& sequences)
    : TokenStage(net, shape, sequences),
      shape_(*shape.encoder),
      projection_(net, shape.names.tokens,
                  {.inputs = shape_.patchValues(), .outputs = width(), .biased = true}),
      firstToken_(&net.addNormal(shape.names.firstToken, {1, width()}, 0.02)),
      positions_(&net.addNormal(shape.names.positions, {shape.positions, width()}, 0.02)) {}

Array PatchEmbedding::forward(const Array& input, Array stream) {
  follow(input);
  Compute& compute = net().compute();
  // Each band of lines is a sequence, and each patch within it a head.
  const Array patches = compute.array({input.count() / shape_.channels, shape_.channels});
  compute.run(op::MoveHeads{input.values(), 0, input.extents.columns, patches.values(),
                            shape_.imageWidth / shape_.patch, shape_.patch},
              Rows::of(input));
  // The weights have each channel's pixels together.
  const Array projected = projection_.forward(
      {net().transposed(patches, shape_.patch * shape_.patch).inRowsOf(shape_.patchValues())});

  const std::size_t images = input.extents.matrices;
  stream = compute.array({images, sequences().length() * width()});
  net().putColumns(stream, 0, net().valuesOf(*firstToken_));
  net().putColumns(stream, width(), projected.inRowsOf(projected.count() / images));
  stream = stream.inRowsOf(width());
  net().add(stream, net().valuesOf(*positions_));
  return stream;
}

Array PatchEmbedding::backward(Array gradient) {
  const std::size_t size = sequences().length() * width();
  net().sumInto(*positions_, gradient);
  net().sumInto(*firstToken_, net().columnsOf(gradient.inRowsOf(size), 0, width()));
  projection_.backward(
      net().columnsOf(gradient.inRowsOf(size), width(), size - width()).inRowsOf(width()));
  return {};
}

}  // namespace taper
