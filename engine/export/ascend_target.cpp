// Ascend has no standard for HiF8, but its loaders agree on U8 codes with an F32 scale for each
// row. The description is that of the vllm-ascend patch in cann-recipes-train, or for static input
// scales that of GCC-HiFloat's plugin. No Ascend device has run these files.

#include <nlohmann/json.hpp>

#include "datasets/io/atomic_file.h"
#include "datasets/io/json_file.h"
#include "engine/export/target.h"
#include "engine/output/output_kind.h"

namespace taper {
namespace {

/// Returns the keys that describe how a layer's input is scaled.
nlohmann::json ascendModeOf(const Quantization& input) {
  if (input.scale) {
    return {{"model_quant_type", "W8A8HIF8_STATIC"}};
  }
  return {{"model_quant_type", "W8A8_HIF8_PTS"},
          {"hif8_act_mode", input.scaling.kind == Scaling::Kind::None ? "cast" : "pts"},
          {"hif8_dst_type_max", input.target}};
}

std::string ascendLacksIn(const LayerScheme& layer) {
  using enum Scaling::Kind;
  if (layer.hasWideWeights() && layer.hasWideInput()) {
    return "";
  }
  if (layer.isTransposed || layer.shape.size() != 2) {
    return "a quantized layer that is no nn.Linear (layer=GLOB:bf16 leaves such layers out)";
  }
  const Scaling::Kind ofWeights = layer.weights.scaling.kind;
  if (layer.weights.format->name != "hif8" || ofWeights == Block || ofWeights == Tile) {
    return "weights in " + layer.weights.description();
  }
  const Scaling::Kind ofInput = layer.input.scaling.kind;
  if (layer.input.format->name != "hif8" || (ofInput != None && ofInput != Tensor) ||
      !isUsualRule(layer.input)) {
    return "inputs in " + layer.input.description();
  }
  return stepToRunIn(layer);
}

bool mixesOnAscend(const LayerScheme& first, const LayerScheme& second) {
  return first.hasWideInput() || second.hasWideInput() ||
         ascendModeOf(first.input) == ascendModeOf(second.input);
}

std::string ascendLacksIn(const ModelScheme& model) {
  const auto narrow = std::ranges::find_if_not(model.layers, &LayerScheme::hasWideInput);
  for (const LayerScheme& layer : std::span(narrow, model.layers.end())) {
    if (!mixesOnAscend(*narrow, layer)) {
      return "inputs that are scaled in one way in " + narrow->name() + ", and in another in " +
             layer.name();
    }
  }
  const std::string unfused = unfusedLayersIn(model, [](const auto& first, const auto& other) {
    return first.hasWideWeights() == other.hasWideWeights();
  });
  return unfused.empty() ? quantizedAttentionIn(model) : unfused;
}

std::vector<OutputTensor> ascendTensorsOf(const LayerScheme& layer, const MatrixSource& matrix) {
  if (layer.hasWideWeights()) {
    return {};
  }
  std::vector tensors{outputOf(layer.stored->name, layer.shape, ElementType::unsignedOf(1),
                               [matrix] { return matrix().codes; }),
                      multipliersOutput(layer, matrix)};
  if (layer.input.scale) {
    tensors.push_back(scalarOutput(layer.name() + ".input_scale", 1 / *layer.input.scale));
  }
  return tensors;
}

void describeForAscend(const ModelScheme& model, nlohmann::json& /*config*/,
                       std::vector<OutputTensor>& tensors, const Path& folder) {
  nlohmann::json description{{"quant_method", "ascend"}};
  for (const OutputTensor& tensor : tensors) {
    description[tensor.name] = "FLOAT";
  }
  for (const LayerScheme& layer : model.layers) {
    description[layer.name() + ".weight"] = "FLOAT";
    if (!layer.hasWideWeights()) {
      description.update(ascendModeOf(layer.input));
      for (const char* ending : {".weight", ".weight_scale", ".input_scale"}) {
        if (description.contains(layer.name() + ending)) {
          description[layer.name() + ending] = description["model_quant_type"];
        }
      }
    }
  }
  writeWholeFile(folder / kAscendDescriptionName, jsonText(description, 2) + "\n");
}

Recipe adaptedToAscend(Recipe recipe) {
  if (recipe.all.scaling == Scaling{Scaling::Kind::Channel}) {
    recipe.roles[Role::Activation].scaling = Scaling{Scaling::Kind::Tensor};
  }
  return recipe;
}

}  // namespace

const ExportTarget& ascendTarget() {
  static const ExportTarget kTarget{.name = "ascend",
                                    .runtimes =
                                        "It follows the HiF8 loaders for vllm-ascend. No Ascend "
                                        "device has run what Taper writes.",
                                    .adapted = adaptedToAscend,
                                    .lacksInLayer = ascendLacksIn,
                                    .lacksInModel = ascendLacksIn,
                                    .tensorsOf = ascendTensorsOf,
                                    .describe = describeForAscend,
                                    .mixes = mixesOnAscend};
  return kTarget;
}

}  // namespace taper
