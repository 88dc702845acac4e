#include "kernels/cuda/ffn/multiplier.h"

#include <utility>

#include "kernels/cuda/ffn/products.h"

namespace taper::gpu {
namespace {

constexpr unsigned kFewTiles = 2;
template <class Operand>
constexpr unsigned kManyTiles = kOnTensorCores<Operand> ? 8 : kFewTiles;

}  // namespace

unsigned tableCopiesBeside(std::size_t otherBytes, const GpuInfo& gpu) {
  unsigned copies = kLanes;
  while (copies > 0 && codeTableBytes(copies) + otherBytes > gpu.sharedBytes) {
    copies /= 2;
  }
  return copies;
}

template <class Operand>
Multiplier<Operand>::Multiplier(std::vector<const PackedLayer*> layers, const ActivationRule& rule,
                                std::size_t width, const GpuPaths& paths, Stream& stream)
    : layers_(std::move(layers)),
      cublasFromTokens_(paths.cublasFromTokens),
      stream_(&stream),
      store_(rule, width, stream),
      parts_(layers_.size()) {}

// cuBLAS takes one sum along a whole row, so a factor that changes along it must be multiplied into
// the operand. FP32 operands can absorb any factor, but BF16 ones only a power of two.
template <class Operand>
bool Multiplier<Operand>::isExactInCublas() const {
  return store_.suitsCublas() && std::ranges::all_of(layers_, [](const PackedLayer* layer) {
           return !kOnTensorCores<Operand> || layer->hasOneFactorPerRow() || layer->foldsIntoBf16();
         });
}

template <class Operand>
void Multiplier<Operand>::prepare(std::size_t tokens, Buffer<Operand>& unpacked) {
  requireGpuExtents(tokens, 1, 1);
  byCublas_ = cublasFromTokens_ && tokens >= *cublasFromTokens_ && isExactInCublas();
  if (byCublas_) {
    if (!blas_) {
      blas_.emplace(*stream_);
    }
    unpacked_ = &unpacked;
    unpacked.prepare(std::max(unpacked.size(), shape().laneCount() * sizeof(Words4)));
    store_.prepare(tokens, 1, true);
    grid_ = {};
  } else if (tokens <= kFewTiles * kTileTokens) {
    prepareTiles<kFewTiles>(tokens);
  } else {
    prepareTiles<kManyTiles<Operand>>(tokens);
  }
  for (Buffer<float>& parts : parts_) {
    parts.prepare(grid_.z * tokens * shape().outputs);
  }
}

// Where the tokens and rows give too few blocks to fill the GPU, the inputs are split as well.
template <class Operand>
template <unsigned kTiles>
void Multiplier<Operand>::prepareTiles(std::size_t tokens) {
  using Kernel = TiledProduct<Operand, kTiles>;
  constexpr unsigned kFewestChunks = 2;
  tiles_ = kTiles;
  tableCopies_ = tableCopiesBeside(2 * Kernel::kStageBytes, stream_->gpu());
  grid_.x = divideRoundingUp(tokens, Kernel::kTokens);
  grid_.y = divideRoundingUp(shape().outputs, Kernel::kRows);
  const std::size_t resident = stream_->residentBlocks(Kernel{.tableCopies = tableCopies_});
  const std::size_t parts = std::max<std::size_t>(resident / grid_.x / grid_.y, 1);
  chunksPerPart_ = std::max<std::size_t>(divideRoundingUp(shape().chunks, parts), kFewestChunks);
  grid_.z = divideRoundingUp(shape().chunks, chunksPerPart_);
  store_.prepare(tokens, Kernel::kTokens, false);
}

template <class Operand>
template <unsigned kTiles>
void Multiplier<Operand>::launchTiles(const PackedLayer& layer, Span<float> parts) {
  const auto launch = [&](auto kernel) {
    kernel.pairs = {{layer.weights(), layer.weights()}};
    kernel.tokens = store_.tokens();
    kernel.chunksPerPart = chunksPerPart_;
    kernel.tableCopies = tableCopies_;
    kernel.parts = parts;
    stream_->launch(kernel, grid_);
  };
  layer.hasNibbles() ? launch(TiledProduct<Operand, kTiles, true>{})
                     : launch(TiledProduct<Operand, kTiles>{});
}

template <class Operand>
Rows<float> Multiplier<Operand>::multiply(const PackedLayer& layer, Span<float> parts) {
  const Weights& weights = layer.weights();
  const Tokens<Operand>& tokens = store_.tokens();
  Rows<float> rows{parts, tokens.count, weights.outputs, grid_.z};
  if (!byCublas_) {
    tiles_ == kFewTiles ? launchTiles<kFewTiles>(layer, parts)
                        : launchTiles<kManyTiles<Operand>>(layer, parts);
    return rows;
  }
  const UnpackWeights<Operand> unpack{
      .weights = weights, .folded = !layer.hasOneFactorPerRow(), .operands = unpacked_->span()};
  stream_->launchOver(unpack, weights.laneCount() / kLoadsAtOnce);
  blas_->multiply(*unpacked_, store_.operands(), parts,
                  {tokens.count, weights.outputs, weights.chunks * kChunkInputs});
  rows.tokenFactors = tokens.factors.first(tokens.folded ? 0 : tokens.count);
  rows.outputFactors = weights.factors.first(unpack.folded ? 0 : weights.outputs);
  rows.bias = weights.bias;
  return rows;
}

template <class Operand>
Rows<float> Multiplier<Operand>::multiply(std::size_t layer) {
  return multiply(*layers_[layer], parts_[layer].span());
}

template <class Operand>
void Multiplier<Operand>::multiplyInto(std::size_t layer, Span<float> outputs) {
  const Rows<float> rows = multiply(*layers_[layer], grid_.z == 1 ? outputs : parts_[layer].span());
  if (byCublas_ || grid_.z > 1) {
    stream_->launchOver(WriteRows<float, float>{.values = {rows}, .results = outputs},
                        rows.fours());
  }
}

template <class Operand>
std::string Multiplier<Operand>::plan() const {
  if (byCublas_) {
    return "cuBLAS on unpacked weights";
  }
  const std::string tile = std::to_string(tiles_ * kTileTokens) + "×" +
                           std::to_string(TiledProduct<Operand, kFewTiles>::kRows) + " tiles";
  return grid_.z == 1 ? tile : tile + " in " + std::to_string(grid_.z) + " parts";
}

template <class Operand>
std::size_t Multiplier<Operand>::scratchBytes() const {
  return store_.bytes() + parts_.size() * parts_.front().bytes();
}

template <class Operand>
std::size_t Multiplier<Operand>::truncatedTerms() const {
  if (!kOnTensorCores<Operand>) {
    return 0;
  }
  return byCublas_ ? store_.tokens().width : kChunkInputs;
}

template class Multiplier<Bf16>;
template class Multiplier<float>;

}  // namespace taper::gpu
