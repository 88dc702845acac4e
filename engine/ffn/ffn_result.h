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
  std::string whyEmulated;  ///< Empty unless it is.

  std::string name() const;   ///< As in JSON: "hif8-fused".
  std::string label() const;  ///< As in charts: "HiF8 fused".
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
  std::size_t launches = 0;  ///< 0 on the CPU.
  std::size_t scratchBytes = 0;
  double skippedShare = 0;

  std::size_t nonfinite = 0;  ///< Among its own outputs.
  ErrorSums errors;           ///< Of the output, against FP32's.
  MagnitudeHistogram errorSizes;

  double flops = 0;
  double bytesMoved = 0;  ///< The weights, the input and the output, once each.
  /// The time that the arithmetic, or else moving those bytes, takes at the device's ceilings.
  /// Bytes that fit in cache set no floor, and skipping, emulation and AMX have none.
  std::optional<double> floorMs;
};

/// A forward and a backward pass, as in training, of one variant at one token count.
struct BackwardMeasurement {
  std::string name;   ///< "hif8-recompute".
  std::string label;  ///< "HiF8 recompute".
  const Format* format = nullptr;
  std::size_t tokens = 0;
  double medianMs = 0;
  double p90Ms = 0;
  double speedup = 0;  ///< Over FP32.
  std::size_t savedBytes = 0;
  std::size_t peakBytes = 0;  ///< Beyond the FP32 weights and their gradients.
};

/// Where the first fast recipe's speedup comes from, at one token count.
struct Gains {
  /// Against the fused block without it.
  struct Skipping {
    double share = 0;      ///< Of the hidden values.
    double timeSaved = 0;  ///< As a share; negative if it was slower.
    double sqnrLostDb = 0;
  };

  std::size_t tokens = 0;
  double precision = 0;  ///< The unfused block over FP32.
  double fusion = 0;     ///< The fused block over the unfused.
  std::optional<Skipping> skipping;
};

struct FfnSweep {
  std::string source;  ///< The block's title.
  BlockShape shape;
  std::string input;
  std::string device;
  Ceilings ceilings;
  std::optional<float> skipUpTo;
  std::vector<FfnVariant> variants;
  std::vector<Measurement> measurements;      ///< By token count, then by variant.
  std::vector<BackwardMeasurement> backward;  ///< In the same order.
  std::vector<std::string> notes;             ///< What a reader of the figures should know.

  const FfnVariant& variantOf(const Measurement& measurement) const {
    return variants[measurement.variant];
  }
  /// The first recipe's fused or emulated one.
  std::size_t leadingVariant() const;
  std::vector<std::size_t> tokenCounts() const;
  /// That of the first variant of a kind. Null if there is none.
  const Measurement* find(FfnVariant::Kind kind, std::size_t tokens) const;
  /// How many times as fast as that kind; NaN if there is none.
  double speedup(const Measurement& measurement, FfnVariant::Kind over) const;
  /// Empty if every recipe is emulated.
  std::vector<Gains> gains() const;
};

}  // namespace taper
