#pragma once

// These time pieces of work against each other.

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "kernels/base/job.h"
#include "kernels/formats/codec.h"

namespace taper {

struct Timing {
  std::string name;
  std::string description;
  std::size_t bytesRead = 0;  ///< The bytes that one pass over the input reads.
  std::size_t bytesWritten = 0;
  double medianMs = 0;
  double p90Ms = 0;

  double gigabytesPerSecond() const { return static_cast<double>(bytesRead) / medianMs / 1e6; }
  /// Returns the bandwidth of reads and writes together.
  double gigabytesMovedPerSecond() const {
    return static_cast<double>(bytesRead + bytesWritten) / medianMs / 1e6;
  }
};

struct TimedWork {
  Timing timing;                ///< Its times are not filled in yet.
  std::function<double()> run;  ///< Does the work once and returns its milliseconds.
};

/// Makes a trial that is timed by the CPU's clock, for work that is done when its call returns.
TimedWork stopwatchWork(const Timing& timing, const std::function<void()>& work);

/// Runs the trials in turn, round after round, after one round that warms them up.
std::vector<Timing> timeInTurn(const std::vector<TimedWork>& trials, int rounds, const Job& job);

/// Returns the value below which the fraction `share` of the samples lie.
double quantile(std::vector<double> samples, double share);

/// Trials encode at this scale, which suits values of the size of typical weights.
constexpr float kTimedScale = 150;

/// These two throw std::logic_error unless every element equals the reference's result.
void requireEncoded(const Codec& codec, std::span<const float> values,
                    std::span<const std::uint8_t> codes);
void requireDecoded(const Format& format, std::span<const std::uint8_t> codes,
                    std::span<const float> values);

}  // namespace taper
