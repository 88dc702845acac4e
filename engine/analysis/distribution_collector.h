#pragma once

#include <vector>

#include "engine/analysis/analysis.h"
#include "engine/scaling/quantize_pass.h"

namespace taper {

/// Watches one pass and gathers its Distributions.
class DistributionCollector {
public:
  /// With `manyScales`, the scales and the scaled values are gathered too.
  explicit DistributionCollector(bool manyScales);

  /// Refers to this collector.
  PassObserver observer();
  Distributions result() const;

private:
  struct alignas(64) Worker {
    MagnitudeCounter errors;
    MagnitudeCounter scaledValues;
    WorstElement worst;
  };

  void addScales(const ScaleTable& table);
  void addPiece(const QuantizedPiece& piece, Worker& worker) const;

  bool manyScales_;
  std::vector<Worker> workers_;
  std::vector<ScaleSpan> spans_;
  double exponentSum_ = 0;
  std::size_t scaleCount_ = 0;
};

}  // namespace taper
