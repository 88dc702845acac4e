#pragma once

#include <optional>
#include <string>

#include "kernels/cuda/ffn/packed_layer.h"
#include "kernels/cuda/ffn/token_store.h"
#include "kernels/cuda/runtime/blas.h"

namespace taper::gpu {

/// The most copies of the code table that fit a block's shared memory beside `otherBytes`, or 0.
unsigned tableCopiesBeside(std::size_t otherBytes, const GpuInfo& gpu);

/// Quantizes activations, and multiplies them by one or more layers of the same shape: by Taper's
/// tiled kernel, or at many tokens by cuBLAS where that is exact.
template <class Operand>
class Multiplier {
public:
  /// The layers and the stream must outlive it.
  Multiplier(std::vector<const PackedLayer*> layers, const ActivationRule& rule, std::size_t width,
             const GpuPaths& paths, Stream& stream);

  /// Chooses the route and makes room, while no work is waiting. cuBLAS gets the weights of one
  /// layer after another in `unpacked`, which multipliers may share.
  void prepare(std::size_t tokens, Buffer<Operand>& unpacked);

  void quantize(const RowValues<float>& values) { store_.quantize(values, *stream_); }
  /// The result is valid until this layer is multiplied again.
  Rows<float> multiply(std::size_t layer);
  /// With nothing left to be done.
  void multiplyInto(std::size_t layer, Span<float> outputs);

  TokenStore<Operand>& store() { return store_; }
  std::string plan() const;
  std::size_t scratchBytes() const;
  /// See FfnRun.
  std::size_t truncatedTerms() const;

private:
  const Weights& shape() const { return layers_.front()->weights(); }
  bool isExactInCublas() const;
  template <unsigned kTiles>
  void prepareTiles(std::size_t tokens);
  template <unsigned kTiles>
  void launchTiles(const PackedLayer& layer, Span<float> parts);
  Rows<float> multiply(const PackedLayer& layer, Span<float> parts);

  std::vector<const PackedLayer*> layers_;
  std::optional<std::size_t> cublasFromTokens_;
  Stream* stream_;
  TokenStore<Operand> store_;
  std::vector<Buffer<float>> parts_;  ///< By layer.

  bool byCublas_ = false;
  std::optional<Blas> blas_;
  Buffer<Operand>* unpacked_ = nullptr;
  unsigned tiles_ = 0;  ///< Of tokens, per block.
  unsigned tableCopies_ = 0;
  unsigned chunksPerPart_ = 0;
  Index3 grid_;
};

}  // namespace taper::gpu
