#include "engine/calibration/seen_inputs.h"

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/matrix_view.h"

namespace taper {

float amaxOf(std::span<const float> values) {
  const float amax = kernels().amaxAndZeros(values).greatest;
  return std::isnan(amax) ? std::numeric_limits<float>::infinity() : amax;
}

void SeenInputs::add(std::vector<float> values) {
  const MatrixView all = MatrixView::of(values, columns());
  for (std::size_t row = 0; row < all.rows; ++row) {
    kernels().raiseMaxima(all.row(row), 1, maxima_.data());
  }
  maxima_.front() = std::max(maxima_.front(), isFinite(amaxOf(values)) ? 0 : amaxOf(values));
  // The offset changes from pass to pass, so that all places of an image have their turn.
  const std::size_t stride = divideRoundingUp(all.rows, mostRows_);
  std::size_t kept = 0;
  for (std::size_t row = chunks_.size() % stride; stride > 1 && row < all.rows; row += stride) {
    std::copy_n(all.row(row).begin(), row > kept ? columns() : 0, all.row(kept).begin());
    ++kept;
  }
  values.resize(stride > 1 ? kept * columns() : values.size());
  chunks_.push_back(store_->add(values, columns()));
  for (std::size_t row = 0; row < chunks_.back().extents.rows; ++row) {
    rowMaxima_.emplace_back(amaxOf(all.row(row)), chunks_.back().row(row));
  }
}

float SeenInputs::amaxAfter(const RecipeSteps& steps) const {
  if (steps.empty()) {
    return amaxOf(maxima_);
  }
  float amax = 0;
  for (const RowStore::Entry& chunk : chunks_) {
    amax = std::max(
        amax,
        amaxOf(afterSteps(steps, "", Role::Activation, store_->read(chunk), columns()).values));
  }
  return amax;
}

// A few tokens have values hundreds of times as large as any other's, which an even sample would
// miss or overrate. So the largest rows are taken apart, and the rest are sampled by their size.
SeenInputs::Probe SeenInputs::probe() const {
  constexpr std::size_t kGreatest = 8;
  constexpr std::size_t kSampled = 312;
  auto rows = rowMaxima_;
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.first; });
  Probe probe{.greatest = std::min(kGreatest, rows.size() / 4)};
  const auto take = [&](std::size_t index) {
    std::ranges::copy(store_->read(rows[index].second), std::back_inserter(probe.values));
  };
  const std::size_t apart = std::max(probe.greatest, rows.size() / 100);
  for (std::size_t index = 0; index < probe.greatest; ++index) {
    take(index * apart / probe.greatest);
  }
  const std::size_t others = rows.size() - apart;
  const std::size_t sampled = std::min(others, kSampled);
  for (std::size_t index = 0; index < sampled; ++index) {
    take(apart + (2 * index + 1) * others / (2 * sampled));
  }
  return probe;
}

std::vector<float> SeenInputs::gramMatrix(const Job& job) const {
  std::vector<float> values(columns() * columns());
  const MatrixView gram = MatrixView::of(values, columns());
  // Short passes are joined, since each product goes over the whole result.
  constexpr std::size_t kLeastRows = 512;
  std::vector<float> rows;
  std::vector<RowStore::Entry> all = chunks_;
  all.insert(all.end(), others_.begin(), others_.end());
  for (const RowStore::Entry& chunk : all) {
    const std::vector<float> more = store_->read(chunk);
    rows.insert(rows.end(), more.begin(), more.end());
    if (rows.size() >= kLeastRows * columns() || (&chunk == &all.back() && !rows.empty())) {
      addGramMatrix(gram, MatrixView::of(rows, columns()), job);
      rows.clear();
    }
  }
  for (std::size_t row = 0; row < columns(); ++row) {
    for (std::size_t column = 0; column < row; ++column) {
      gram.row(column)[row] = gram.row(row)[column];
    }
  }
  return values;
}

}  // namespace taper
