#include "kernels/device/timed_work.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "kernels/base/float_bits.h"
#include "kernels/base/stopwatch.h"

namespace taper {

TimedWork stopwatchWork(const Timing& timing, const std::function<void()>& work) {
  return {timing, [work] {
            const Stopwatch stopwatch;
            work();
            return stopwatch.milliseconds();
          }};
}

std::vector<Timing> timeInTurn(const std::vector<TimedWork>& trials, int rounds, const Job& job) {
  std::vector<std::vector<double>> times(trials.size());
  for (int round = 0; round <= rounds; ++round) {
    for (std::size_t index = 0; index < trials.size(); ++index) {
      job.check();
      const double milliseconds = trials[index].run();
      if (round > 0) {
        times[index].push_back(milliseconds);
      }
    }
    job.report(static_cast<double>(round) / rounds);
  }

  std::vector<Timing> timings;
  for (std::size_t index = 0; index < trials.size(); ++index) {
    Timing& timing = timings.emplace_back(trials[index].timing);
    timing.medianMs = quantile(times[index], 0.5);
    timing.p90Ms = quantile(times[index], 0.9);
  }
  return timings;
}

double quantile(std::vector<double> samples, double share) {
  std::ranges::sort(samples);
  return samples.at(std::lround(share * static_cast<double>(samples.size() - 1)));
}

void requireEncoded(const Codec& codec, std::span<const float> values,
                    std::span<const std::uint8_t> codes) {
  const auto codeOfValue = [table = encodeTable(codec)](float value) {
    return table[encodeIndex(bitsOf(applyScale(value, kTimedScale)))];
  };
  if (!std::ranges::equal(values, codes, {}, codeOfValue)) {
    throw std::logic_error("encoding to " + codec.format->label + " differs from the reference");
  }
}

void requireDecoded(const Format& format, std::span<const std::uint8_t> codes,
                    std::span<const float> values) {
  const auto valueOfCode = [table = decodeTable(format)](std::uint8_t code) { return table[code]; };
  if (!std::ranges::equal(codes, values, {}, valueOfCode)) {
    throw std::logic_error("decoding " + format.label + " differs from the reference");
  }
}

}  // namespace taper
