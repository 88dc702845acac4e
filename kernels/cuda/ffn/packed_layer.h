#pragma once

#include "kernels/cuda/ffn/operands.h"
#include "kernels/cuda/runtime/stream.h"
#include "kernels/ffn/ffn.h"

namespace taper::gpu {

/// Throws DeviceError if a product is too large for the launch grid or the kernels' 32-bit extents.
void requireGpuExtents(std::size_t tokens, std::size_t outputs, std::size_t inputs);

/// A coded layer on a GPU, in the order in which warps read it.
class PackedLayer {
public:
  /// BF16 must hold every value of the format.
  PackedLayer(const Layer<CodedMatrix>& layer, Stream& stream, const Job& job);

  const Weights& weights() const { return weights_; }
  std::size_t bytes() const;

  bool hasNibbles() const { return !weights_.nibbles.empty(); }
  bool hasOneFactorPerRow() const { return weights_.factorShift == Weights::kWholeRow; }
  /// Whether BF16 still holds every weight once its factor is multiplied in.
  bool foldsIntoBf16() const { return foldsIntoBf16_; }

private:
  Buffer<Words4> codes_;
  Buffer<LaneNibbles> nibbles_;
  Buffer<std::uint16_t> scales_;
  Buffer<Bf16> table_;
  Buffer<float> factors_;
  Buffer<float> bias_;
  Weights weights_;
  bool foldsIntoBf16_ = false;
};

}  // namespace taper::gpu
