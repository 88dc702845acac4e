#include "engine/analysis/distribution_collector.h"

#include <algorithm>
#include <cmath>

#include "kernels/cpu/parallel.h"

namespace taper {
namespace {

/// About one span per pixel of a chart.
constexpr std::size_t kMostSpans = 1024;

/// The earlier element wins a tie, so the result does not depend on which thread saw which.
void keepWorse(WorstElement& worst, const WorstElement& other) {
  if (other.error > worst.error || (other.error == worst.error && other.index < worst.index)) {
    worst = other;
  }
}

}  // namespace

DistributionCollector::DistributionCollector(bool manyScales)
    : manyScales_(manyScales), workers_(threadCount()) {}

PassObserver DistributionCollector::observer() {
  return {.onScales = [this](const ScaleTable& table) { addScales(table); },
          .onPiece = [this](const QuantizedPiece& piece,
                            std::size_t worker) { addPiece(piece, workers_[worker]); }};
}

void DistributionCollector::addScales(const ScaleTable& table) {
  if (!manyScales_) {
    return;
  }
  const std::size_t perSpan = divideRoundingUp(table.grid.tileCount(), kMostSpans);
  for (std::size_t tile = table.firstTile; tile < table.firstTile + table.words.size(); ++tile) {
    if (spans_.empty() || tile == spans_.back().firstTile + perSpan) {
      spans_.push_back({tile});
    }
    const float scale = table.scaleOf(tile);
    spans_.back().least = std::min(spans_.back().least, scale);
    spans_.back().greatest = std::max(spans_.back().greatest, scale);
    exponentSum_ += std::log2(scale);
  }
  scaleCount_ += table.words.size();
}

void DistributionCollector::addPiece(const QuantizedPiece& piece, Worker& worker) const {
  worker.errors.add(piece.errors);
  if (manyScales_) {
    worker.scaledValues.add(piece.scaled);
  }
  if (narrowToFloat(piece.errorBound) <= worker.worst.error) {
    return;
  }
  for (std::size_t i = 0; i < piece.errors.size(); ++i) {
    if (std::isfinite(piece.inputs[i])) {
      const float error = std::isnan(piece.errors[i]) ? kInfinity : std::fabs(piece.errors[i]);
      keepWorse(worker.worst, {piece.range.begin + i, piece.inputs[i], piece.outputs[i], error});
    }
  }
}

Distributions DistributionCollector::result() const {
  Distributions distributions{.scales = spans_};
  WorstElement worst;
  for (const Worker& worker : workers_) {
    worker.errors.addTo(distributions.errors);
    worker.scaledValues.addTo(distributions.scaledValues);
    keepWorse(worst, worker.worst);
  }
  if (worst.error >= 0) {
    distributions.worst = worst;
  }
  if (scaleCount_ > 0) {
    distributions.typicalScale = std::exp2(exponentSum_ / static_cast<double>(scaleCount_));
  }
  return distributions;
}

}  // namespace taper
