#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/ffn/block.h"

namespace taper {

struct FfnVariant {
  enum class Kind : std::uint8_t { Fp32, Bf16, Unfused, Fused, Skipping, Emulated };

  Kind kind = Kind::Fp32;
  const Format* format = nullptr;
  std::size_t weightBytes = 0;
  std::string recipe;       ///< How its operands are quantized.
  std::string whyEmulated;  ///< Why the fast kernels cannot run it; empty unless it is emulated.

  std::string name() const;   ///< The name in JSON, such as "hif8-fused".
  std::string label() const;  ///< The name in charts, such as "HiF8 fused".
};

/// One variant at one token count.
struct Measurement {
  std::size_t variant = 0;
  std::size_t tokens = 0;
  int rounds = 0;
  double medianMs = 0;
  double p90Ms = 0;
  std::string plan;
  Products products = Products::Fp32;
  std::size_t launches = 0;  ///< GPU kernel launches; 0 on the CPU.
  std::size_t scratchBytes = 0;
  double skippedShare = 0;

  std::size_t nonfinite = 0;  ///< How many of this variant's outputs are NaN or Inf.
  ErrorSums errors;           ///< The output's errors against FP32's output.
  MagnitudeHistogram errorSizes;

  double flops = 0;
  double bytesMoved = 0;  ///< The weights, the input and the output, once each.
  /// The least time that the device's peak arithmetic and memory rates allow. Bytes that fit in
  /// cache do not count, and variants that skip, emulate or use AMX have no floor.
  std::optional<double> floorMs;
};

/// A forward and a backward pass, as in training, of one variant at one token count.
struct BackwardMeasurement {
  std::string name;   ///< The name in JSON, such as "hif8-recompute".
  std::string label;  ///< The name in charts, such as "HiF8 recompute".
  const Format* format = nullptr;
  std::size_t tokens = 0;
  double medianMs = 0;
  double p90Ms = 0;
  double speedup = 0;  ///< FP32's median time over this variant's.
  std::size_t savedBytes = 0;
  std::size_t peakBytes = 0;  ///< Peak memory beyond the FP32 weights and their gradients.
};

/// Where the first fast recipe's speedup comes from, at one token count.
struct Gains {
  /// The effect of skipping, compared with the fused block that skips nothing.
  struct Skipping {
    double share = 0;      ///< The share of the hidden values that were skipped.
    double timeSaved = 0;  ///< A share of the time; negative if skipping was slower.
    double sqnrLostDb = 0;
  };

  std::size_t tokens = 0;
  double precision = 0;  ///< The unfused block's speedup over FP32.
  double fusion = 0;     ///< The fused block's speedup over the unfused one.
  std::optional<Skipping> skipping;
};

struct FfnSweep {
  std::string source;  ///< The block's title.
  BlockShape shape;
  std::string input;
  std::string device;
  Roofline roofline;
  std::optional<float> skipUpTo;
  std::vector<FfnVariant> variants;
  std::vector<Measurement> measurements;      ///< By token count, then by variant.
  std::vector<BackwardMeasurement> backward;  ///< In the same order.
  std::vector<std::string> notes;             ///< What a reader of the figures should know.

  const FfnVariant& variantOf(const Measurement& measurement) const {
    return variants[measurement.variant];
  }
  /// Returns the index of the first recipe's fused or emulated variant.
  std::size_t leadingVariant() const;
  std::vector<std::size_t> tokenCounts() const;
  /// Returns the measurement of the first variant of a kind, or null if there is none.
  const Measurement* find(FfnVariant::Kind kind, std::size_t tokens) const;
  /// Returns the speedup over the first variant of kind `over`, or NaN if there is none.
  double speedup(const Measurement& measurement, FfnVariant::Kind over) const;
  /// Returns the gains at each token count, or none if every recipe is emulated.
  std::vector<Gains> gains() const;
};

}  // namespace taper
