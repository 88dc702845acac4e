#include "engine/quantize/rounded_matrix.h"

#include "engine/quantize/quantize_pass.h"
#include "engine/recipe/steps/step_kinds.h"
#include "kernels/base/transpose.h"
#include "kernels/cpu/cpu_device.h"

namespace taper {

std::vector<float> RoundedMatrix::values() const {
  std::vector<float> all(extents.count());
  const TensorData data{bytesInMemory(codes), ElementType::holding(*format), all.size()};
  cpuDevice().decode(data.values(), {0, all.size()}, scales, all, {});
  for (std::size_t index = 0; index < wide.size(); ++index) {
    all[index / wideColumns.size() * extents.columns + wideColumns[index % wideColumns.size()]] =
        wide[index];
  }
  return all;
}

RoundedMatrix RoundedMatrix::transposed() const {
  RoundedMatrix result{{extents.columns, extents.rows}, format, codes, scales};
  const std::size_t size = codes.size() / extents.count();
  // Transposing the bytes of all elements as one wider matrix would split them, so they go by
  // planes.
  const std::vector<std::byte> planes = transposedValues(codes, size);
  result.codes =
      transposedValues(transposedValues(planes, extents.columns, extents.rows), extents.count());
  if (const TileGrid& grid = scales.grid; scales.words.size() > 1) {
    result.scales.words = transposedValues(scales.words, grid.tilesAcross());
    result.scales.grid = {1, grid.columns, grid.rows, grid.tileColumns, grid.tileRows};
  }
  return result;
}

RoundedMatrix RoundedMatrix::withoutWideColumns() const {
  RoundedMatrix result{{extents.rows, extents.columns - wideColumns.size()}, format, {}, scales};
  const std::size_t size = codes.size() / extents.count();
  for (std::size_t index = 0; index < codes.size(); ++index) {
    if (!std::ranges::binary_search(wideColumns, index / size % extents.columns)) {
      result.codes.push_back(codes[index]);
    }
  }
  result.scales.grid.columns = result.scales.grid.tileColumns =
      scales.words.size() > 1 ? result.extents.columns : result.extents.count();
  return result;
}

void RoundedMatrix::takeWide(std::span<const float> matrix) {
  wide.clear();
  for (std::size_t row = 0; row < extents.rows; ++row) {
    for (const std::uint32_t column : wideColumns) {
      wide.push_back(matrix[row * extents.columns + column]);
    }
  }
}

std::vector<std::uint32_t> wideColumnsOf(const RecipeSteps& steps) {
  const RecipeStep* step = findStep(steps, outliersStep());
  const std::span<const float> inputs =
      step != nullptr ? step->parameters() : std::span<const float>();
  return {inputs.begin(), inputs.end()};
}

std::size_t columnsLeftOut(const Tensor& stored, const Quantization& quantization,
                           const RecipeSteps& steps) {
  const Scaling::Kind kind = quantization.scaling.kind;
  const bool keepsPlaces =
      stored.shape.size() != 2 || kind == Scaling::Kind::Block || kind == Scaling::Kind::Tile;
  return keepsPlaces ? 0 : wideColumnsOf(steps).size();
}

Quantization alongRows(Quantization quantization) {
  quantization.axes = {2, 2};
  return quantization;
}

RoundedMatrix roundedMatrix(SteppedValues weights, const Extents& extents, const RecipeSteps& steps,
                            Quantization quantization) {
  RoundedMatrix matrix{extents, quantization.format};
  matrix.wideColumns = wideColumnsOf(steps);
  matrix.takeWide(weights.aside);
  Workspace workspace({.tensors = {tensorOfFloats("", {1, extents.rows, extents.columns},
                                                  std::move(weights.values))}});
  const auto keepCodes = [&matrix](IndexRange /*slab*/, Bytes codes) {
    matrix.codes.insert(matrix.codes.end(), codes.begin(), codes.end());
  };
  const auto keepScales = [&matrix](const ScaleTable& band) { matrix.scales.append(band); };
  quantizePass(workspace[0], alongRows(quantization),
               {Measure::Nothing, PassOutput::Codes, keepCodes}, keepScales, {});
  return matrix;
}

std::vector<float> simulatedValues(SteppedValues values, const Extents& extents,
                                   const Quantization& quantization) {
  std::vector<float> rounded = roundedValues(
      std::move(values.values), {extents.matrices, extents.rows, extents.columns}, quantization);
  std::ranges::transform(values.aside, rounded, rounded.begin(), std::plus());
  return rounded;
}

}  // namespace taper
