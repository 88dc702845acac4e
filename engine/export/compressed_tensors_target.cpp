#include <numeric>

#include <nlohmann/json.hpp>

#include "datasets/tensor/quantized_tensor.h"
#include "engine/export/target.h"
#include "engine/network/attention.h"
#include "engine/recipe/recipe_choices.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

constexpr std::size_t kFp8Block = 128;
/// So many codes of 4 bits fill a word.
constexpr std::size_t kPacked = 8;

bool isFixed(const Quantization& quantization) {
  return quantization.scale || quantization.scaling.kind == Scaling::Kind::None;
}

bool hasKnownWeights(const LayerScheme& layer) {
  const std::string& format = layer.weights.format->name;
  const Scaling& scaling = layer.weights.scaling;
  const std::size_t inputs = layer.extents().columns;
  const bool isInteger = format == "int8" || format == "int4";
  if (scaling.kind == Scaling::Kind::Tile) {
    return format == "e4m3" && scaling.channels == kFp8Block && scaling.length == kFp8Block;
  }
  if (scaling.kind == Scaling::Kind::Block) {
    return (isInteger || format == "nvfp4" || format == "mxfp4") && inputs % scaling.length == 0 &&
           inputs % kPacked == 0;
  }
  return format == "e4m3" || (isInteger && (inputs % kPacked == 0 || !layer.hasWideInput()));
}

bool hasKnownInput(const LayerScheme& layer) {
  const Quantization& input = layer.input;
  const std::string& format = input.format->name;
  if (input.format != layer.weights.format || !isUsualRule(input)) {
    return false;
  }
  if (format == "nvfp4") {
    return input.globalScale.has_value();
  }
  if (format != "e4m3" && format != "int8") {
    return false;
  }
  // vLLM has no kernel for INT8 inputs with one scale that follows their amax.
  if (format == "int8" && !isFixed(input) && input.scaling.kind == Scaling::Kind::Tensor) {
    return false;
  }
  const Scaling::Kind ofWeights = layer.weights.scaling.kind;
  const bool isInBlocks = input.scaling.kind == Scaling::Kind::Block;
  return (isFixed(input) || input.target == input.format->target) &&
         ofWeights != Scaling::Kind::Block && isInBlocks == (ofWeights == Scaling::Kind::Tile) &&
         (!isInBlocks ||
          (input.scaling.length == kFp8Block && layer.extents().columns % kFp8Block == 0));
}

std::string compressedLacksIn(const LayerScheme& layer) {
  if (layer.hasWideWeights() && layer.hasWideInput()) {
    return "";
  }
  if (layer.isTransposed || layer.shape.size() != 2) {
    return "a quantized layer that is no nn.Linear (layer=GLOB:bf16 leaves such layers out)";
  }
  if (!hasKnownWeights(layer)) {
    const bool isCut =
        layer.extents().columns % std::lcm(layer.weights.scaling.length, kPacked) != 0;
    return "weights in " + layer.weights.description() +
           (isCut ? " on " + std::to_string(layer.extents().columns) +
                        " inputs, which fill no whole blocks or words"
                  : "");
  }
  if (!layer.hasWideInput() && !hasKnownInput(layer)) {
    const bool needsStatic =
        layer.input.format->name == "nvfp4"
            ? !layer.input.globalScale
            : layer.input.scaling.kind == Scaling::Kind::Tensor && !layer.input.scale;
    return "inputs in " + layer.input.description() + " with these weights (" +
           (needsStatic ? "with=static fixes their scale, and " : "") +
           "inputs=bf16 rounds the weights alone)";
  }
  return stepToRunIn(layer);
}

nlohmann::json argumentsOf(const Quantization& quantization, Role role) {
  const Format& format = *quantization.format;
  const Scaling& scaling = quantization.scaling;
  const bool isDynamic = role != Role::Weight && !isFixed(quantization);
  nlohmann::json arguments{{"num_bits", format.bits},
                           {"type", format.integer ? "int" : "float"},
                           {"symmetric", true},
                           {"dynamic", isDynamic}};
  if (scaling.kind == Scaling::Kind::Tile) {
    arguments.update({{"strategy", "block"}, {"block_structure", {kFp8Block, kFp8Block}}});
  } else if (scaling.kind == Scaling::Kind::Block) {
    arguments.update({{"strategy", "group"}, {"group_size", scaling.length}});
  } else if (role == Role::Weight) {
    arguments["strategy"] = "channel";
  } else {
    arguments["strategy"] = scaling.kind == Scaling::Kind::Channel ? "token" : "tensor";
  }
  if (format.scaleKind == ScaleKind::Nv) {
    arguments.update({{"strategy", "tensor_group"}, {"scale_dtype", "torch.float8_e4m3fn"}});
    arguments["dynamic"] = isDynamic ? nlohmann::json("local") : nlohmann::json(false);
  } else if (format.scaleKind == ScaleKind::Mx) {
    arguments["scale_dtype"] = "torch.uint8";
  }
  return arguments;
}

std::string layoutOf(const LayerScheme& layer) {
  const Format& format = *layer.weights.format;
  if (format.isBlockFormat()) {
    return format.name + "-pack-quantized";
  }
  if (!format.integer) {
    return "float-quantized";
  }
  return layer.hasWideInput() ? "pack-quantized" : "int-quantized";
}

/// Returns a config group without its targets, or null for a layer that stays wide.
nlohmann::json groupOf(const LayerScheme& layer) {
  if (layer.hasWideWeights()) {
    return {};
  }
  return {{"format", layoutOf(layer)},
          {"weights", argumentsOf(layer.weights, Role::Weight)},
          {"input_activations",
           layer.hasWideInput() ? nlohmann::json() : argumentsOf(layer.input, Role::Activation)}};
}

std::string compressedLacksIn(const ModelScheme& model) {
  const auto isAlike = [](const LayerScheme& first, const LayerScheme& other) {
    return groupOf(first) == groupOf(other);
  };
  if (std::string unfused = unfusedLayersIn(model, isAlike); !unfused.empty()) {
    return unfused;
  }
  const bool isFixedFp8Cache =
      model.attention.size() == model.cacheSites &&
      std::ranges::all_of(model.attention, [](const auto& entry) {
        const auto& [site, own] = entry;
        return isCacheSite(site) && own.format->name == "e4m3" && isFixed(own) && isUsualRule(own);
      });
  return isFixedFp8Cache ? "" : quantizedAttentionIn(model);
}

/// Packs the codes, the first in the lowest bits. Integers are stored with an offset, not a sign.
std::vector<std::byte> packedCodesOf(const RoundedMatrix& matrix) {
  const Format& format = *matrix.format;
  const auto offset = static_cast<std::byte>(format.integer ? 1 << (format.bits - 1) : 0);
  std::vector<std::byte> codes = matrix.codes;
  for (std::byte& code : codes) {
    code = (code ^ offset) & static_cast<std::byte>((1 << format.bits) - 1);
  }
  return CodePacker(format.bits).pack(codes, true);
}

std::vector<OutputTensor> compressedTensorsOf(const LayerScheme& layer,
                                              const MatrixSource& matrix) {
  if (layer.hasWideWeights()) {
    return {};
  }
  const Format& format = *layer.weights.format;
  const std::string& name = layer.name();
  const std::size_t outputs = layer.extents().rows;
  const std::size_t inputs = layer.extents().columns;
  const auto packed = [matrix] { return packedCodesOf(matrix()); };
  std::vector<OutputTensor> tensors;
  if (format.isBlockFormat()) {
    const bool isNv = format.scaleKind == ScaleKind::Nv;
    tensors = {
        outputOf(name + ".weight_packed", {outputs, inputs / 2}, ElementType::unsignedOf(1),
                 packed),
        outputOf(name + ".weight_scale", {outputs, inputs / layer.weights.scaling.length},
                 isNv ? ElementType::holding(formatNamed("e4m3")) : ElementType::unsignedOf(1),
                 [matrix] {
                   const std::vector<std::uint32_t>& words = matrix().scales.words;
                   return std::vector<std::uint8_t>(words.begin(), words.end());
                 })};
    if (isNv) {
      tensors.push_back(outputOf(name + ".weight_global_scale", {1}, ElementType::float32(),
                                 [matrix] { return std::array{matrix().scales.global}; }));
    }
  } else if (layoutOf(layer) == "pack-quantized") {
    tensors = {outputOf(name + ".weight_packed", {outputs, inputs * format.bits / 32},
                        {ElementType::Kind::Signed, 4}, packed),
               multipliersOutput(layer, matrix),
               outputOf(name + ".weight_shape", {2}, {ElementType::Kind::Signed, 8},
                        [=] { return std::array<std::uint64_t, 2>{outputs, inputs}; })};
  } else {
    tensors = {outputOf(name + ".weight", {outputs, inputs},
                        format.integer ? ElementType{ElementType::Kind::Signed, 1}
                                       : ElementType::holding(format),
                        [matrix] { return matrix().codes; }),
               multipliersOutput(layer, matrix)};
  }
  if (layer.input.globalScale) {
    tensors.push_back(scalarOutput(name + ".input_global_scale", *layer.input.globalScale));
  } else if (!layer.hasWideInput() && isFixed(layer.input)) {
    tensors.push_back(scalarOutput(name + ".input_scale", 1 / layer.input.scale.value_or(1)));
  }
  return tensors;
}

void describeAsCompressed(const ModelScheme& model, nlohmann::json& config,
                          std::vector<OutputTensor>& tensors, const Path& /*folder*/) {
  std::map<nlohmann::json, std::vector<std::string>> layers;
  for (const LayerScheme& layer : model.layers) {
    layers[groupOf(layer)].push_back(layer.name());
  }
  nlohmann::json scheme{{"quant_method", "compressed-tensors"},
                        {"quantization_status", "compressed"},
                        {"format", "dense"},
                        {"ignore", layers[nullptr]},
                        {"config_groups", nlohmann::json::object()},
                        {"kv_cache_scheme", nullptr}};
  layers.erase(nullptr);
  for (const auto& [group, names] : layers) {
    const std::string key = "group_" + std::to_string(scheme["config_groups"].size());
    nlohmann::json& entry = scheme["config_groups"][key];
    entry = group;
    entry["targets"] = layers.size() == 1 ? std::vector<std::string>{"Linear"} : names;
    const bool differs = scheme["format"] != "dense" && scheme["format"] != group["format"];
    scheme["format"] = differs ? nlohmann::json("mixed-precision") : group["format"];
  }
  for (const auto& [site, own] : model.attention) {
    scheme["kv_cache_scheme"] = argumentsOf(own, Role::Activation);
    tensors.push_back(
        scalarOutput(site.layer + (site.name.ends_with(".key") ? ".k_scale" : ".v_scale"),
                     1 / own.scale.value_or(1)));
  }
  config["quantization_config"] = scheme;
}

Recipe adaptedToCompressed(Recipe recipe) {
  const Format& format = recipe.all.formatOrDefault();
  if (format.name == "nvfp4") {
    return withChoice(std::move(recipe), "with", "static");
  }
  return format.bits < 8 ? withChoice(std::move(recipe), "inputs", "bf16") : recipe;
}

}  // namespace

const ExportTarget& compressedTensorsTarget() {
  static const ExportTarget kTarget{
      .name = "compressed-tensors",
      .runtimes = "transformers and vLLM load it, with the compressed-tensors package.",
      .adapted = adaptedToCompressed,
      .lacksInLayer = compressedLacksIn,
      .lacksInModel = compressedLacksIn,
      .tensorsOf = compressedTensorsOf,
      .describe = describeAsCompressed,
      .usualRecipe = "fp8"};
  return kTarget;
}

}  // namespace taper
