#pragma once

#include <nlohmann/json_fwd.hpp>

#include "datasets/writers/write_tensors.h"
#include "engine/models/loaded_model.h"

namespace taper {

/// What a recipe does to one linear layer. A scale that calibration is still to fix is 1.
struct LayerScheme {
  const LayerEntry* layer = nullptr;
  const Tensor* stored = nullptr;  ///< Its weights in the original checkpoint.
  bool isTransposed = false;
  Shape shape;  ///< Of all its weights, in the original's layout.
  Quantization weights;
  Quantization input;
  RecipeSteps steps;

  const std::string& name() const { return layer->name; }
  const Extents& extents() const { return layer->weight->extents; }
  bool hasWideWeights() const { return weights.format->bits >= 16; }
  bool hasWideInput() const { return input.format->bits >= 16; }
};

struct ModelScheme {
  std::vector<LayerScheme> layers;
  /// The sites of attention that have fewer than 16 bits.
  std::vector<std::pair<SiteId, Quantization>> attention;
  std::size_t cacheSites = 0;
  bool followsKernels = false;
};

ModelScheme schemeOf(LoadedModel& model, const Recipe& recipe);

/// Returns a layer's rounded weights, which stay valid until it is called for another layer.
using MatrixSource = std::function<const RoundedMatrix&()>;

/// A kind of checkpoint, with what its runtimes can run.
struct ExportTarget {
  std::string name;
  std::string runtimes;  ///< Says what loads it, as a sentence.
  /// Returns the nearest recipe whose inputs it can run.
  Recipe (*adapted)(Recipe recipe);
  /// These two return what it cannot run, as in "inputs in INT4", or nothing.
  std::string (*lacksInLayer)(const LayerScheme& layer);
  std::string (*lacksInModel)(const ModelScheme& model);
  /// Returns the tensors of a layer's weights, or none to keep them as wide values.
  std::vector<OutputTensor> (*tensorsOf)(const LayerScheme& layer, const MatrixSource& matrix);
  /// Changes the config, and may add tensors, and files in `folder`.
  void (*describe)(const ModelScheme& model, nlohmann::json& config,
                   std::vector<OutputTensor>& tensors, const Path& folder);
  const char* usualRecipe = "hif8";
  bool storesCodes = true;  ///< Otherwise the recipe's bits are not those of its files.
  /// Whether two layers that it can run alone can run in one model. Null means that all can.
  bool (*mixes)(const LayerScheme& first, const LayerScheme& second) = nullptr;
};

const ExportTarget& taperTarget();
const ExportTarget& compressedTensorsTarget();
const ExportTarget& ascendTarget();
const ExportTarget& valuesTarget();

std::span<const ExportTarget* const> exportTargets();
/// Throws InputError if there is none.
const ExportTarget& exportTargetNamed(const std::string& name);

/// Returns a sentence on the first thing in the recipe that the target cannot run, or nothing.
std::string whyNotExportable(LoadedModel& model, const Recipe& recipe, const ExportTarget& target);

/// Returns the bytes of the tensors that the target stores for a layer that it can run.
std::size_t bytesFor(const LayerScheme& layer, const ExportTarget& target);

/// Returns the bits per weight that the target stores, over all linear layers but the last.
double bitsFor(LoadedModel& model, const Recipe& recipe, const ExportTarget& target);

// The targets share the functions below.

/// Returns the first step but GPTQ, whose work is all in the weights, as in "the step centring".
std::string stepToRunIn(const LayerScheme& layer);
/// Returns the first quantized site of attention, as in "attention's key in E4M3".
std::string quantizedAttentionIn(const ModelScheme& model);
/// Names two layers that runtimes fuse, if they are not alike, or differ in a scale that they
/// share.
std::string unfusedLayersIn(const ModelScheme& model,
                            bool (*isAlike)(const LayerScheme&, const LayerScheme&));
/// Whether values are rounded and scaled by their amax in the format's usual way.
bool isUsualRule(const Quantization& quantization);

template <class Make>
OutputTensor outputOf(std::string name, Shape shape, ElementType type, Make make) {
  return {std::move(name), std::move(shape), type, "",
          [make = std::move(make)](const ByteSink& sink) {
            const auto elements = make();
            sink(std::as_bytes(std::span(elements)));
          }};
}
OutputTensor scalarOutput(std::string name, float value);
/// Returns a tensor of FP32 values that is stored as a type of 16 or 32 bits.
OutputTensor valuesOutput(std::string name, Shape shape, ElementType type,
                          const std::function<std::vector<float>()>& values);
/// Returns the tensor that multiplies a layer's codes. One scale is repeated for each row, so that
/// a runtime can fuse layers without rounding them again.
OutputTensor multipliersOutput(const LayerScheme& layer, const MatrixSource& matrix);

}  // namespace taper
