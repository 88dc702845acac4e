#pragma once

#include "engine/recipe/quantization.h"
#include "engine/recipe/steps.h"
#include "kernels/network/array.h"
#include "kernels/scaling/scale_table.h"

namespace taper {

/// A layer's weights as codes and scales, with a row for each output.
struct RoundedMatrix {
  Extents extents;
  const Format* format = nullptr;
  std::vector<std::byte> codes;  ///< In the type that `ElementType::holding` gives the format.
  ScaleTable scales;
  /// The inputs whose weights stay in BF16, and those weights, row by row. Their codes are 0.
  std::vector<std::uint32_t> wideColumns;
  std::vector<float> wide;

  std::vector<float> values() const;
  /// Returns the same codes and scales with a row for each input, and without the wide columns.
  RoundedMatrix transposed() const;
  /// Returns the codes and scales of the other columns alone. A scale must cover whole rows.
  RoundedMatrix withoutWideColumns() const;
  /// Sets `wide` from a whole matrix.
  void takeWide(std::span<const float> matrix);
};

/// Returns the inputs that these steps keep in BF16.
std::vector<std::uint32_t> wideColumnsOf(const RecipeSteps& steps);

/// Returns how many of a layer's columns a saved model has no codes for. Under scales in blocks,
/// and in a convolution, the wide ones keep their places.
std::size_t columnsLeftOut(const Tensor& stored, const Quantization& quantization,
                           const RecipeSteps& steps);

/// Puts zeros into the rows of a matrix, so that these rising columns of the result have them.
template <class Element>
std::vector<Element> withEmptyColumns(const std::vector<Element>& narrow, std::size_t width,
                                      std::span<const std::uint32_t> columns) {
  std::vector<Element> all(narrow.size() / (width - columns.size()) * width);
  auto next = narrow.begin();
  for (std::size_t index = 0; index < all.size(); ++index) {
    all[index] = std::ranges::binary_search(columns, index % width) ? Element() : *next++;
  }
  return all;
}

/// Rounds weights that have had `steps`, each by itself, along their rows.
RoundedMatrix roundedMatrix(SteppedValues weights, const Extents& extents, const RecipeSteps& steps,
                            Quantization quantization);

/// Rounds a stack of matrices on the CPU along `quantization`'s axes, and adds what was set aside.
std::vector<float> simulatedValues(SteppedValues values, const Extents& extents,
                                   const Quantization& quantization);

/// Returns the same quantization, along the rows of a stack of matrices.
Quantization alongRows(Quantization quantization);

}  // namespace taper
