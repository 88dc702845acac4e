#pragma once

#include <vector>

#include "engine/analysis/analysis.h"

namespace taper {

/// What charts need of a tensor's scales, gathered as they pass by in order.
class ScaleSummary {
public:
  void add(const ScaleTable& table);

  const std::vector<ScaleSpan>& spans() const { return spans_; }
  /// 1 if there is no scale.
  double geometricMean() const;

private:
  std::vector<ScaleSpan> spans_;
  double exponentSum_ = 0;
  std::size_t count_ = 0;
};

}  // namespace taper
