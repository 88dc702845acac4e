#pragma once

#include <array>
#include <string_view>

#include "engine/compare/pair_detail.h"

namespace taper {

/// The first three charts show all tensors, and the rest show one tensor.
enum class CompareChartKind : std::uint8_t {
  Layers,
  Relative,
  Cost,
  Input,
  Overlay,
  Histogram,
  Map,
  FixedMap
};

/// The charts' names on the command line, indexed by CompareChartKind.
inline constexpr std::array<std::string_view, 8> kCompareChartNames{
    "layers", "relative", "cost", "input", "overlay", "histogram", "map", "fixed-map"};

constexpr bool showsOneTensor(CompareChartKind kind) {
  return kind >= CompareChartKind::Input;
}

inline CompareChartKind defaultChartOf(const Comparison& comparison) {
  return comparison.costs.empty() ? CompareChartKind::Layers : CompareChartKind::Cost;
}

/// `fixed`, which may be null, compares the same reference with the other run after a fix.
Chart errorByLayerChart(const Comparison& comparison, const Comparison* fixed,
                        CompareChartKind kind);
/// Plots each quantized tensor's SQNR beside the SQNR that HiF8 would give.
Chart costChart(const Comparison& comparison);
Chart pairChart(const PairDetails& details, CompareChartKind kind);

}  // namespace taper
