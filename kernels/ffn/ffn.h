#pragma once

// A feed-forward block on any device: down(act(up(x))), or gated, down(act(gate(x)) · up(x)).

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/base/job.h"
#include "kernels/ffn/activation.h"
#include "kernels/product/operands.h"

namespace taper {

template <class Matrix>
struct Layer {
  Matrix weights;
  std::vector<float> bias;  ///< Empty, or one per output.
};

template <class Matrix>
struct FfnLayers {
  std::optional<Layer<Matrix>> gate;
  Layer<Matrix> up;
  Layer<Matrix> down;
  Activation activation = Activation::Relu;
};

/// A block whose weights are codes of 8 bits or fewer.
struct CodedBlock {
  FfnLayers<CodedMatrix> layers;
  ActivationRule input;
  /// This scale must be fixed or per block, since a fused block cannot wait for a token's amax.
  ActivationRule hidden;
};

struct FfnMethod {
  bool fused = true;
  /// Hidden values of at most this magnitude count as zero. This applies only to a fused block.
  std::optional<float> skipUpTo;
};

/// Rounds rows of `width` activations in place.
using RoundRows = std::function<void(std::span<float> values, std::size_t width, const Job& job)>;

/// How a block of plain weights runs, through a library's products.
struct DenseMethod {
  bool bf16 = false;  ///< Weights and activations are BF16 if set. Sums are always FP32.
  /// These round the FP32 activations to emulate a quantization recipe. Either may be empty.
  RoundRows roundInput;
  RoundRows roundHidden;
};

/// Says which multiply-adds bound a run's speed. The peak rate of Intel's AMX is not measured.
enum class Products : std::uint8_t { Fp32, Bf16, Int8, Int4, Amx };

/// What one run did.
struct FfnRun {
  double milliseconds = 0;
  std::string plan;              ///< The code path and the tiling that were chosen.
  std::size_t scratchBytes = 0;  ///< All memory but the weights, the input and the output.
  std::size_t skipped = 0;       ///< Hidden values that counted as zero.
  Products products = Products::Fp32;
  std::size_t launches = 0;  ///< Kernel launches on a GPU. A library call counts as one.
  /// The most terms that tensor cores chained into one sum. They truncate where FP32 would round.
  std::size_t truncatedTerms = 0;
};

/// A feed-forward block whose weights are packed and ready. Runs must not overlap.
class Ffn {
public:
  virtual ~Ffn() = default;

  /// Returns the size of the packed weights, their scales and the biases.
  virtual std::size_t weightBytes() const = 0;

  /// `input` and `output` hold one row per token. The time includes quantizing the activations.
  virtual FfnRun run(std::span<const float> input, std::span<float> output, const Job& job) = 0;
};

/// Holds a device's peak rates (its roofline), which no kernel can exceed.
struct Roofline {
  double readBytesPerSecond = 0;
  double fp32Flops = 0;
  double bf16Flops = 0;  ///< This is 0 if the device has no BF16 arithmetic.
  std::size_t cacheBytes = 0;
  /// The rates of exact integer products. Each is 0 if the device has no kernels of its own for it.
  double int8Ops = 0;
  double int4Ops = 0;

  /// Returns the peak rate of these products in operations per second, or 0 if it is unknown.
  double peakOf(Products products) const {
    // Without BF16 arithmetic, oneDNN emulates it in FP32.
    const std::array peaks{fp32Flops, bf16Flops > 0 ? bf16Flops : fp32Flops, int8Ops, int4Ops, 0.0};
    return peaks.at(static_cast<std::size_t>(products));
  }

  /// Data that fits in the cache can be read faster than `readBytesPerSecond`.
  bool fitsInCache(std::size_t bytes) const { return bytes <= cacheBytes; }
};

}  // namespace taper
