// Taper's own layout has each layer's codes and scales as `taper cast` writes them, after the
// layer's steps, and beside them the steps' parameters. docs/files.md describes it.

#include <nlohmann/json.hpp>

#include "datasets/conventions/model_folder.h"
#include "datasets/tensor/quantized_tensor.h"
#include "engine/export/target.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

void addStepTensors(const LayerScheme& layer, const MatrixSource& matrix,
                    std::vector<OutputTensor>& tensors) {
  const std::string& name = layer.stored->name;
  const ElementType half = ElementType::holding(formatNamed("bf16"));
  for (const RecipeStep& step : withParameters(layer.steps)) {
    tensors.push_back(valuesOutput(
        WeightFile::stepNameOf(name, step.kind()), {step.parameters().size()},
        step.parameterSize() == kBf16Size ? half : ElementType::float32(),
        [step] { return std::vector(step.parameters().begin(), step.parameters().end()); }));
  }
  if (const std::size_t wide = wideColumnsOf(layer.steps).size(); wide > 0) {
    tensors.push_back(valuesOutput(WeightFile::wideNameOf(name), {layer.extents().rows, wide}, half,
                                   [matrix] { return matrix().wide; }));
  }
}

std::vector<OutputTensor> ownTensorsOf(const LayerScheme& layer, const MatrixSource& matrix) {
  const Tensor& stored = *layer.stored;
  const Format& format = *layer.weights.format;
  const std::size_t leftOut = columnsLeftOut(stored, layer.weights, layer.steps);
  const auto asStored = [matrix, leftOut, transposes = layer.isTransposed] {
    const RoundedMatrix own = leftOut > 0 ? matrix().withoutWideColumns() : matrix();
    return transposes ? own.transposed() : own;
  };
  Shape shape = layer.shape;
  shape[layer.isTransposed ? 0 : 1] -= leftOut;
  Quantization quantization = layer.weights;
  quantization.axes = layer.isTransposed ? Axes{0, 0} : Axes{1, static_cast<int>(shape.size()) - 1};
  TensorNote note{.axes = quantization.axes, .format = &format, .shape = shape};
  std::vector tensors{outputOf(
      stored.name, storedCodeShape(format, shape), storedCodeType(format), [asStored, &format] {
        std::vector<std::byte> codes = asStored().codes;
        return format.bits < 8 ? CodePacker(format.bits).pack(codes, true) : std::move(codes);
      })};
  if (quantization.scaling.kind != Scaling::Kind::None) {
    note.grid = gridFor(shape, quantization);
    note.scales = stored.name + ".quant_scale";
    const ElementType type = storedScaleType(format.scaleKind);
    tensors.push_back(outputOf(note.scales, storedScaleShape(note.grid), type, [asStored, type] {
      std::vector<std::byte> bytes;
      for (const RoundedMatrix own = asStored(); const std::uint32_t& word : own.scales.words) {
        std::ranges::copy(std::as_bytes(std::span(&word, 1)).first(type.size),
                          std::back_inserter(bytes));
      }
      return bytes;
    }));
  }
  if (format.scaleKind == ScaleKind::Nv) {
    note.globalScale = stored.name + ".quant_global_scale";
    tensors.push_back(outputOf(note.globalScale, {}, ElementType::float32(),
                               [matrix] { return std::array{matrix().scales.global}; }));
  }
  tensors.front().note = noteText(note);
  addStepTensors(layer, matrix, tensors);
  return tensors;
}

}  // namespace

const ExportTarget& taperTarget() {
  static const ExportTarget kTarget{
      .name = "taper",
      .runtimes = "Taper runs it, and so does taper.load in PyTorch, which simulates the rounding.",
      .adapted = [](Recipe recipe) { return recipe; },
      .lacksInLayer = [](const LayerScheme& /*layer*/) { return std::string(); },
      .lacksInModel = [](const ModelScheme& /*model*/) { return std::string(); },
      .tensorsOf = ownTensorsOf,
      .describe = [](const ModelScheme& /*model*/, nlohmann::json& config,
                     std::vector<OutputTensor>& /*tensors*/,
                     const Path& /*folder*/) { markAsQuantized(config); }};
  return kTarget;
}

}  // namespace taper
