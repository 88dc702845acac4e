#pragma once

// These are the request and the result of a *pass*, in which a device quantizes a run of values.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>

#include "kernels/base/bytes.h"
#include "kernels/base/index_range.h"
#include "kernels/formats/codec.h"
#include "kernels/statistics/error_sums.h"
#include "kernels/statistics/magnitude_histogram.h"

namespace taper {

/// Says what a pass outputs for each value.
enum class PassOutput : std::uint8_t {
  Nothing,
  Codes,    ///< One or two bytes; beyond 16 bits, the format's value as a float32.
  Outputs,  ///< The dequantized value, as a float32.
  Errors,   ///< The dequantized value minus the input, as a float32.
};

/// How much a pass measures. Each level includes those before it.
enum class Measure : std::uint8_t {
  Nothing,
  Sums,
  Errors,        ///< Adds a histogram of the errors, and the worst element.
  ScaledValues,  ///< Adds a histogram of the scaled values.
};

struct PassRequest {
  Measure measure = Measure::Sums;
  PassOutput output = PassOutput::Nothing;
  /// Receives the output in order, on the calling thread, a few million values at most at a time.
  std::function<void(IndexRange slab, Bytes output)> onSlab;

  std::size_t yieldSize(const Format& format) const {
    if (output == PassOutput::Codes && format.bits <= 16) {
      return format.bits <= 8 ? 1 : 2;
    }
    return output == PassOutput::Nothing ? 0 : sizeof(float);
  }
};

/// Only the members that the request's `measure` asked for have a meaning.
struct PassResult {
  ErrorSums sums;
  WorstElement worst;
  MagnitudeHistogram errors;
  MagnitudeHistogram scaledValues;
  /// The greatest finite magnitude as a float32. Only a pass that derives its scales finds it.
  std::optional<float> amax;

  PassResult& operator+=(const PassResult& other) {
    sums += other.sums;
    worst.include(other.worst);
    errors += other.errors;
    scaledValues += other.scaledValues;
    amax = std::max(amax, other.amax);
    return *this;
  }
};

}  // namespace taper
