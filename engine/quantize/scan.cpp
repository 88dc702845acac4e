#include "engine/quantize/scan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "kernels/cpu/kernels.h"

namespace taper {

std::span<const float> roundTrip(const Codec& codec, std::span<const float> values, float scale) {
  thread_local std::vector<float> outputs;
  outputs.resize(values.size());
  const PieceScales scales{.factors = &scale};
  kernels().scale(scales, values, outputs.data());
  kernels().round(codec, {values, outputs.data()}, outputs.data());
  kernels().unscale(scales, outputs, outputs.data());
  return outputs;
}

Scan::Scan(Sketch sketch, bool narrowed, std::string device)
    : sketch_(std::move(sketch)),
      narrowed_(narrowed),
      device_(std::move(device)),
      exact_(!narrowed),
      finiteCount_(sketch_.finiteCount()) {
  const std::size_t points =
      2 * sketch_.bins.size() - std::ranges::count_if(sketch_.bins, &SketchBin::holdsOneValue);
  points_.values.reserve(points);
  points_.weights.reserve(points);
  const auto add = [this](double value, std::uint64_t count) {
    points_.add(narrowToFloat(std::clamp(value, sketch_.range.min, sketch_.range.max)),
                static_cast<double>(count));
  };
  for (const SketchBin& bin : sketch_.bins) {
    if (bin.holdsOneValue()) {
      add(bin.mean(), bin.count);
      continue;
    }
    // An odd count makes the halves unequal, so their distances from the mean differ too.
    const std::uint64_t lower = bin.count / 2;
    const double ratio = static_cast<double>(bin.count - lower) / static_cast<double>(lower);
    add(bin.mean() - std::sqrt(bin.variance() * ratio), lower);
    add(bin.mean() + std::sqrt(bin.variance() / ratio), bin.count - lower);
    exact_ = false;
  }
  signal_ = points_.signal();
}

double Scan::noiseAt(const Codec& codec, float scale) const {
  return points_.noiseOf(roundTrip(codec, points_.values, scale));
}

double WeightedValues::signal() const {
  double sum = 0;
  for (std::size_t point = 0; point < values.size(); ++point) {
    sum += weights[point] * values[point] * values[point];
  }
  return sum;
}

double WeightedValues::noiseOf(std::span<const float> outputs) const {
  // There are four sums, so that no addition waits for the one before.
  std::array<double, 4> sums{};
  const auto add = [&](std::size_t point, std::size_t lane) {
    const double error = static_cast<double>(outputs[point]) - values[point];
    sums[lane] += weights[point] * (error * error);
  };
  std::size_t point = 0;
  for (; point + sums.size() <= outputs.size(); point += sums.size()) {
    for (std::size_t lane = 0; lane < sums.size(); ++lane) {
      add(point + lane, lane);
    }
  }
  for (; point < outputs.size(); ++point) {
    add(point, 0);
  }
  const double noise = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  return std::isnan(noise) ? kInfinity : noise;
}

ErrorSums Scan::errorsAt(const Codec& codec, float scale) const {
  const std::span<const float> outputs = roundTrip(codec, points_.values, scale);
  ErrorSums sums{.count = sketch_.nonfinite + finiteCount_,
                 .nonfinite = sketch_.nonfinite,
                 .signal = signal_,
                 .noise = points_.noiseOf(outputs)};
  // These branches are rarely taken: few points underflow, overflow or set a new largest error.
  const auto largest = static_cast<float>(codec.format->largest);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (const double error = std::fabs(static_cast<double>(outputs[i]) - points_.values[i]);
        !(error <= sums.maxError)) {
      sums.maxError = std::isnan(error) ? kInfinity : error;
    }
    if (outputs[i] == 0 && points_.values[i] != 0) {
      sums.underflow += static_cast<std::uint64_t>(points_.weights[i]);
    }
    if (std::fabs(points_.values[i] * scale) > largest &&
        roundValue(*codec.format, codec.rule, applyScale(points_.values[i], scale)).overflowed) {
      sums.overflow += static_cast<std::uint64_t>(points_.weights[i]);
    }
  }
  return sums;
}

MagnitudeHistogram Scan::errorHistogramAt(const Codec& codec, float scale) const {
  const std::span<const float> outputs = roundTrip(codec, points_.values, scale);
  MagnitudeHistogram histogram;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    histogram.add(outputs[i] - points_.values[i], static_cast<std::uint64_t>(points_.weights[i]));
  }
  return histogram;
}

MagnitudeHistogram Scan::histogramAt(float scale) const {
  MagnitudeHistogram histogram;
  for (std::size_t i = 0; i < points_.values.size(); ++i) {
    histogram.add(applyScale(points_.values[i], scale),
                  static_cast<std::uint64_t>(points_.weights[i]));
  }
  return histogram;
}

std::size_t Scan::memoryBytes() const {
  return sketch_.bins.capacity() * sizeof(SketchBin) + points_.values.capacity() * sizeof(float) +
         points_.weights.capacity() * sizeof(double);
}

Scan scanTensor(const TensorData& data, Device& device, const Job& job) {
  return {device.sketch(data.values(), job), !data.type.fitsFloat(), device.description()};
}

}  // namespace taper
