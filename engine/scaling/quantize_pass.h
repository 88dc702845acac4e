#pragma once

#include <functional>
#include <optional>
#include <span>

#include "engine/workspace.h"
#include "kernels/scaling/scale_table.h"

namespace taper {

/// A few thousand consecutive values at each stage of being quantized.
struct QuantizedPiece {
  IndexRange range;
  std::span<const float> inputs;
  std::span<const float> scaled;
  std::span<const float> rounded;  ///< Values of the format.
  std::span<const float> outputs;  ///< Those with the scale taken out again.
  std::span<const float> errors;   ///< Outputs minus inputs.
  double errorBound = 0;           ///< No finite input's error is larger.
};

/// What a pass shows to its caller. A pass runs in waves of at most `kWave` values, in order.
struct PassObserver {
  static constexpr std::size_t kWave = std::size_t{1} << 22;

  /// Before the values that these scales belong to.
  std::function<void(const ScaleTable&)> onScales;
  std::function<void(IndexRange wave)> beforeWave;
  /// On the worker's thread; `worker` is below `threadCount()`.
  std::function<void(const QuantizedPiece&, std::size_t worker)> onPiece;
  std::function<void(IndexRange wave)> afterWave;
};

/// Quantizes a tensor, or only `part` of it, in memory that does not grow with its size. The sums
/// have the same bits for any number of threads.
ErrorSums quantizePass(const Subject& subject, const Quantization& quantization,
                       const PassObserver& observer, const Job& job,
                       std::optional<IndexRange> part = std::nullopt);

}  // namespace taper
