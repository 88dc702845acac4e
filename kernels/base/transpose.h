#pragma once

#include <vector>

#include "kernels/base/index_range.h"
#include "kernels/base/parallel.h"

namespace taper {

/// Transposes a row-major matrix, or each matrix of a stack in which they have `rows` rows.
template <class Element>
std::vector<Element> transposedValues(const std::vector<Element>& values, std::size_t columns,
                                      std::size_t rows = 0) {
  // A strip has enough rows for each of its columns to fill a cache line of the result.
  constexpr std::size_t kStrip = 64 / sizeof(Element);
  rows = rows > 0 ? rows : values.size() / columns;
  const std::size_t strips = divideRoundingUp(rows, kStrip);
  std::vector<Element> result(values.size());
  parallelForInShares(
      values.size() / (rows * columns) * strips, [&](std::size_t piece, std::size_t /*worker*/) {
        const std::size_t first = piece / strips * rows * columns;
        const IndexRange strip = IndexRange{0, rows}.piece(piece % strips, kStrip);
        for (std::size_t column = 0; column < columns; ++column) {
          for (std::size_t row = strip.begin; row < strip.end; ++row) {
            result[first + column * rows + row] = values[first + row * columns + column];
          }
        }
      });
  return result;
}

}  // namespace taper
