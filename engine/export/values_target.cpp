// The rounded weights, in the type of the original. With wide inputs, any step folds back into
// them.

#include "engine/export/target.h"
#include "engine/recipe/recipe_choices.h"
#include "kernels/base/transpose.h"

namespace taper {
namespace {

std::vector<OutputTensor> roundedValuesOf(const LayerScheme& layer, const MatrixSource& matrix) {
  if (layer.hasWideWeights()) {
    return {};
  }
  return {valuesOutput(layer.stored->name, layer.shape, layer.stored->type, [layer, matrix] {
    std::vector<float> values = matrix().values();
    undoSteps(layer.steps, Role::Weight, values, layer.extents().columns);
    return layer.isTransposed ? transposedValues(values, layer.extents().columns) : values;
  })};
}

}  // namespace

const ExportTarget& valuesTarget() {
  static const ExportTarget kTarget{
      .name = "values",
      .runtimes =
          "Whatever loads the original runs it. It is no smaller and no faster, and shows what "
          "rounding the weights does.",
      .adapted = [](Recipe recipe) { return withChoice(std::move(recipe), "inputs", "bf16"); },
      .lacksInLayer =
          [](const LayerScheme& layer) {
            return layer.hasWideInput() ? ""
                                        : "inputs in " + layer.input.format->label +
                                              " (inputs=bf16 rounds the weights alone)";
          },
      .lacksInModel = quantizedAttentionIn,
      .tensorsOf = roundedValuesOf,
      .describe = [](const ModelScheme& /*model*/, nlohmann::json& /*config*/,
                     std::vector<OutputTensor>& /*tensors*/, const Path& /*folder*/) {},
      .storesCodes = false};
  return kTarget;
}

}  // namespace taper
