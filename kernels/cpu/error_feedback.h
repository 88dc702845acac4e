#pragma once

#include <cstdint>
#include <functional>

#include "kernels/cpu/matrix_view.h"
#include "kernels/formats/codec.h"
#include "kernels/scaling/scale_table.h"

namespace taper {

/// The columns of a weight matrix in the order in which GPTQ takes them, which is from the last to
/// the first, and how each one's error moves onto those that are still to come.
struct ErrorFeedback {
  std::vector<std::uint32_t> columns;
  /// The first so many columns stay in BF16.
  std::size_t wideCount = 0;
  /// Cuts the columns into runs. Where the scales of blocks are searched, a run that is not wide is
  /// one block.
  std::vector<IndexRange> runs;
  /// Below the diagonal, entry (a, b) is the share of column a's error that column b takes. On it
  /// is the cost of a unit of squared error in that column.
  std::vector<float> shares;
};

/// The scales to try for each block, or for each row if it is one tile.
struct ScaleSearch {
  std::vector<float> stretches;  ///< With none, the scales stay as they are given.
  /// Returns the word of the scale for these magnitudes, if they were so many times as large.
  std::function<std::uint32_t(std::span<const float> magnitudes, float stretch)> wordOf;
  /// A row's scales are tried on this share of its runs, from the one that is rounded first.
  float triedShare = 1;
};

/// Rounds a matrix with a row for each output to a format of at most 8 bits, and returns the codes.
/// The wide columns get the code 0, and their new values are written into `weights`.
std::vector<std::uint8_t> roundWithFeedback(const MatrixView& weights, ErrorFeedback& feedback,
                                            const Codec& codec, ScaleTable& scales,
                                            const ScaleSearch& search, const Job& job);

}  // namespace taper
