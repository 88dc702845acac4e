#include "engine/analysis/layer_grid.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/present/fields.h"
#include "engine/present/text.h"
#include "kernels/statistics/sketch.h"

namespace taper {
namespace {

/// More rows could not be labelled, so the last one takes all further kinds.
constexpr std::size_t kMostGridRows = 24;

struct GridPlace {
  std::string layer;  ///< Empty for what lies outside the numbered layers, such as the head.
  std::string kind;
};

bool isLayerNumber(const std::string& part) {
  return std::ranges::all_of(part, [](unsigned char c) { return std::isdigit(c) != 0; });
}

/// "model.layers.3.mlp.experts.7.up" is the kind "mlp.experts.*.up" of the layer "model.layers.3".
GridPlace gridPlaceOf(const std::string& name) {
  std::vector<std::string> parts = splitList(name, ".");
  if (parts.size() > 1 && parts.back() == "weight") {
    parts.pop_back();
  }
  auto end = std::ranges::find_if(parts, isLayerNumber);
  end = end == parts.end() ? parts.begin() : end + 1;
  // The blocks of a stage are layers of their own.
  if (end != parts.begin() && parts.end() - end > 2 && (*end == "layers" || *end == "blocks") &&
      isLayerNumber(end[1])) {
    end += 2;
  }
  for (auto part = end; part != parts.end(); ++part) {
    if (part != parts.begin() && part[-1] == "experts" && isLayerNumber(*part)) {
      *part = "*";
    }
  }
  const std::string kind = fmt::to_string(fmt::join(end, parts.end(), "."));
  return {fmt::to_string(fmt::join(parts.begin(), end, ".")), kind.empty() ? "weight" : kind};
}

ValueRange finiteRangeOf(const CellGrid& grid, bool isPositive) {
  ValueRange range;
  for (std::size_t cell = 0; cell < grid.values.size(); ++cell) {
    const float value = grid.values[cell];
    if (!grid.names[cell].empty() && std::isfinite(value) && (value > 0 || !isPositive)) {
      range.include(value);
    }
  }
  return range.empty() ? ValueRange{1, 1} : range;
}

}  // namespace

LayerGrid::LayerGrid(std::span<const std::string> names) {
  std::map<std::string, std::size_t> columns;
  std::map<std::pair<std::size_t, std::size_t>, std::vector<std::size_t>> cells;
  for (std::size_t index = 0; index < names.size(); ++index) {
    const GridPlace place = gridPlaceOf(names[index]);
    // What lies outside the layers stands in the column of the layer before it.
    const std::size_t column = place.layer.empty()
                                   ? width_ - 1
                                   : columns.try_emplace(place.layer, columns.size()).first->second;
    isNumberedAsModel_ &=
        place.layer.empty() || ("." + place.layer).ends_with(fmt::format(".{}", column));
    width_ = std::max(width_, column + 1);
    const std::size_t row = std::ranges::find(rows_, place.kind) - rows_.begin();
    if (row == rows_.size() && row < kMostGridRows) {
      rows_.push_back(place.kind);
    } else if (row == rows_.size()) {
      rows_.back() = "others";
    }
    cells[{std::min(row, kMostGridRows - 1), column}].push_back(index);
  }

  members_.resize(rows_.size() * width_);
  names_.resize(members_.size());
  for (auto& [place, members] : cells) {
    const std::size_t cell = place.first * width_ + place.second;
    const std::string& first = names[members.front()];
    const std::string layer = gridPlaceOf(first).layer;
    names_[cell] = members.size() == 1
                       ? first
                       : fmt::format("{}{}{} (all {})", layer, layer.empty() ? "" : ".",
                                     kindOf(cell), countText(members.size()));
    members_[cell] = std::move(members);
  }
}

Chart LayerGrid::chartOf(std::string figure, std::vector<float> values) const {
  constexpr double kWidestRatio = 1000;
  const auto edgesOf = [](std::size_t count) {
    return Interval{-0.5, static_cast<double>(std::max<std::size_t>(count, 1)) - 0.5};
  };
  Chart chart{.x = {.title = isNumberedAsModel_ ? "Layer" : "Layers, counted in their order",
                    .scale = Axis::Scale::Whole,
                    .range = edgesOf(width_)}};
  chart.y = {.title = "Matrix",
             .scale = Axis::Scale::Categories,
             .range = edgesOf(rows_.size()),
             .categories = rows_};
  CellGrid& grid = chart.cells.emplace();
  grid.title = std::move(figure);
  grid.width = rows_.empty() ? 0 : width_;
  grid.height = rows_.size();
  grid.values = std::move(values);
  grid.names = names_;
  const ValueRange range = finiteRangeOf(grid, true);
  grid.range = {std::clamp(range.min, range.max / kWidestRatio, range.max / 4), range.max};
  return chart;
}

// The span is at least a bit's worth, or differences that do not matter would look large.
void shadeAsDecibels(CellGrid& grid) {
  constexpr double kOneBit = 6;
  const ValueRange range = finiteRangeOf(grid, false);
  const double best = std::min(range.max, range.min + 5 * kOneBit);
  grid.range = {best, std::min(range.min, best - kOneBit)};
  grid.isLinear = true;
}

}  // namespace taper
