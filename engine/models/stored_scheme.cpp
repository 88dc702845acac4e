#include "engine/models/stored_scheme.h"

#include <fmt/format.h>

#include "datasets/conventions/quantized/quantization_config.h"
#include "datasets/tensor/tensor_data.h"
#include "datasets/text/pattern.h"
#include "engine/network/attention.h"
#include "engine/present/text.h"
#include "kernels/base/input_error.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

using nlohmann::json;

/// How a tool quantizes one kind of activation. With no format, Taper has nothing like it.
struct InputScheme {
  const Format* format = nullptr;
  std::optional<Scaling> scaling;  ///< Absent if the scale is stored, or belongs to the format.
  std::optional<bool> pow2;
  std::optional<float> target;
};

constexpr Scaling kPerToken{Scaling::Kind::Channel};

/// Reads the arguments that compressed-tensors and ModelOpt give a tensor.
InputScheme schemeOfArguments(const json& arguments) {
  const json& size = arguments.contains("group_size") ? arguments["group_size"] : json();
  const std::size_t group = size.is_number_unsigned() ? size.get<std::size_t>() : 0;
  const bool isFloat = arguments.value("type", "int") == "float";
  const int bits = arguments.value("num_bits", 8);
  if (isFloat && bits == 4 && (group == 16 || group == 32)) {
    return {&formatNamed(group == 16 ? "nvfp4" : "mxfp4")};
  }
  if (bits != 8 || !arguments.value("symmetric", true)) {
    return {};
  }
  if (isFloat && arguments.value("scale_dtype", json()) == "torch.uint8") {
    return {&formatNamed("mxfp8")};
  }
  InputScheme scheme{&formatNamed(isFloat ? "e4m3" : "int8")};
  if (arguments.value("dynamic", json()) == true) {
    scheme.scaling = arguments.value("strategy", json()) == "token" ? kPerToken : Scaling();
    scheme.scaling = group > 0 ? Scaling{Scaling::Kind::Block, 1, group} : scheme.scaling;
  }
  return scheme;
}

/// Returns how closely a group's targets name a layer: 3 by name, 2 by a pattern, 1 by class, or 0.
int closenessOf(const json& targets, const std::string& layer) {
  int closeness = 0;
  for (const std::string target : targets) {
    if (target.starts_with("re:")) {
      closeness =
          std::max(closeness,
                   Pattern("\\A(?:" + target.substr(3) + ")").split(layer).front().matches ? 2 : 0);
    } else {
      closeness = std::max(closeness, target == layer ? 3 : static_cast<int>(target == "Linear"));
    }
  }
  return closeness;
}

class SchemeReader {
public:
  explicit SchemeReader(const PretrainedModel& model)
      : weights_(model.weights.get()), config_(model.folder), keys_(config_.keys()) {}

  /// Returns nothing for a layer whose input stays as it is.
  std::optional<InputScheme> ofInput(const LayerEntry& layer) const {
    const Tensor& weight = *weights_->find(layer.weight->name);
    if (layer.tied || !weight.quantized || weight.quantized->codeBits >= 16) {
      return std::nullopt;
    }
    const std::string method = config_.methodFor(weight.name);
    const std::string algorithm = keys_.value("quant_algo", "");
    const bool hasScale = weights_->find(layer.name + ".input_scale") != nullptr ||
                          weights_->find(layer.name + ".activation_scale") != nullptr;
    if (!keys_.value("config_groups", json()).empty() &&
        algorithm.find("AWQ") == std::string::npos && algorithm.find("SQ") == std::string::npos) {
      return ofGroup(layer.name);
    }
    if (method == "W8A8_HIF8_PTS" || method == "W8A8HIF8_STATIC") {
      return ofAscend(method);
    }
    if (method == "fp8" && keys_.value("activation_scheme", "dynamic") == "dynamic") {
      const json block = keys_.value("weight_block_size", json());
      return InputScheme{
          &formatNamed("e4m3"),
          block.is_null() ? Scaling() : Scaling{Scaling::Kind::Block, 1, wholeNumber(block.at(1))},
          keys_.value("scale_fmt", json()) == "ue8m0" ? std::optional(true) : std::nullopt};
    }
    if (algorithm == "FP8_PER_CHANNEL_PER_TOKEN") {
      return InputScheme{&formatNamed("e4m3"), kPerToken};
    }
    if (algorithm == "NVFP4" ||
        (hasScale && weight.quantized->type == "e4m3" && !isAscendType(method))) {
      return InputScheme{weight.quantized->format};
    }
    const bool hasOthers =
        hasScale || method == "fbgemm_fp8" || keys_.value("load_in_8bit", json()) == true ||
        (algorithm + (isAscendType(method) ? method : "")).find("A8") != std::string::npos ||
        (isAscendType(method) && method.find("A4") != std::string::npos);
    return hasOthers ? std::optional(InputScheme()) : std::nullopt;
  }

  /// `scale` names the tensor that would hold the scale of the keys or the values.
  std::optional<InputScheme> ofCache(const std::string& scale) const {
    const json arguments = keys_.value("kv_cache_scheme", json());
    if (arguments.is_object()) {
      const InputScheme scheme = schemeOfArguments(arguments);
      return scheme.scaling || scheme.format == nullptr || scheme.format->isBlockFormat()
                 ? InputScheme()
                 : scheme;
    }
    const json algorithm = keys_.value("kv_cache_quant_algo", arguments);
    if (algorithm.is_null() && scale.empty()) {
      return std::nullopt;
    }
    return algorithm.is_null() || algorithm == "FP8" ? InputScheme{&formatNamed("e4m3")}
                                                     : InputScheme();
  }

  /// Whether the checkpoint rounds any layer's outputs, or attention's queries.
  bool quantizesOthers() const {
    const json groups = keys_.value("config_groups", json::object());
    const auto roundsOutputs = [](const json& group) {
      return group.value("output_activations", json()).is_object();
    };
    return std::ranges::any_of(groups, roundsOutputs) ||
           std::ranges::any_of(weights_->dataset().tensors, [](const Tensor& own) {
             return own.name.ends_with(".q_scale") || own.name.ends_with(".output_scale");
           });
  }

  /// Returns the first of these tensors that the checkpoint has, or "".
  std::string firstOf(std::initializer_list<std::string> names) const {
    const auto* found = std::ranges::find_if(
        names, [this](const std::string& name) { return weights_->find(name) != nullptr; });
    return found != names.end() ? *found : "";
  }

  /// Returns nothing if Taper lacks the scheme, or the stored scale is not one positive number.
  std::optional<Settings> settingsOf(const InputScheme& scheme, const std::string& scale,
                                     bool mayBeUnscaled) const {
    if (scheme.format != nullptr && scheme.format->scaleKind == ScaleKind::Nv) {
      return Settings{.format = scheme.format, .globalScale = globalScaleBeside(scale)};
    }
    if (scheme.format == nullptr || scheme.scaling || scheme.format->isBlockFormat()) {
      return scheme.format != nullptr ? std::optional(Settings{.format = scheme.format,
                                                               .scaling = scheme.scaling,
                                                               .target = scheme.target,
                                                               .pow2 = scheme.pow2})
                                      : std::nullopt;
    }
    const std::vector<float> stored = scale.empty() ? std::vector<float>(mayBeUnscaled ? 1 : 0, 1)
                                                    : floatsOf(*weights_->find(scale), {});
    const bool isUsable = stored.size() == 1 && stored[0] > 1e-30F && stored[0] < 1e30F;
    return isUsable ? std::optional(Settings{.format = scheme.format, .scale = 1 / stored[0]})
                    : std::nullopt;
  }

private:
  /// ModelOpt stores the reciprocal of what compressed-tensors calls the global scale.
  std::optional<float> globalScaleBeside(const std::string& name) const {
    const std::vector<float> stored =
        name.empty() ? std::vector<float>() : floatsOf(*weights_->find(name), {});
    if (stored.size() != 1 || !std::isnormal(stored[0]) || stored[0] < 0) {
      return std::nullopt;
    }
    return name.ends_with("global_scale") ? stored[0] : 1 / stored[0];
  }

  std::optional<InputScheme> ofAscend(const std::string& type) const {
    const json& description = config_.description();
    InputScheme scheme{&formatNamed("hif8")};
    if (type == "W8A8_HIF8_PTS") {
      const bool casts = description.value("hif8_act_mode", "cast") == "cast";
      scheme.scaling = Scaling{casts ? Scaling::Kind::None : Scaling::Kind::Tensor};
      scheme.target = description.value("hif8_dst_type_max", 16.0F);
    }
    return scheme;
  }

  std::optional<InputScheme> ofGroup(const std::string& layer) const {
    const json& groups = keys_["config_groups"];
    const json& group =
        *std::max_element(groups.begin(), groups.end(), [&](const json& first, const json& second) {
          return closenessOf(first.value("targets", json()), layer) <
                 closenessOf(second.value("targets", json()), layer);
        });
    const json arguments = group.value("input_activations", json());
    return arguments.is_object() ? std::optional(schemeOfArguments(arguments)) : std::nullopt;
  }

  const WeightFile* weights_;
  QuantizationConfig config_;
  json keys_;
};

std::string schemeWords(const Settings& settings) {
  const std::string label = (*settings.format)->label;
  if (!settings.scaling) {
    return label + (settings.scale || settings.globalScale ? " at stored scales"
                                                           : " by Taper's rule for its scales");
  }
  if (settings.scaling->kind == Scaling::Kind::None) {
    return label + " without scales";
  }
  return label +
         (settings.scaling == kPerToken ? " per token" : " per " + settings.scaling->text());
}

StoredScheme otherToolsScheme(const PretrainedModel& model, const NetworkContext& net) {
  const SchemeReader reader(model);
  const Sites& sites = net.sites();
  StoredScheme result{.plans = {std::vector(sites.ids().size(), OperandPlan())}};
  std::vector<std::string> done;
  std::vector<std::string> lacking;
  const auto plan = [&](std::size_t site, const std::optional<InputScheme>& scheme,
                        const std::string& scale, const std::string& what) {
    if (!scheme) {
      return;
    }
    const std::optional<Settings> settings =
        reader.settingsOf(*scheme, scale, sites.ids()[site].kind == SiteKind::HighPrecision);
    addOnce(settings ? done : lacking, settings ? what + " in " + schemeWords(*settings) : what);
    // Other tools treat the input of the head like any other.
    SiteId id = sites.ids()[site];
    id.kind = SiteKind::Ordinary;
    result.plans.bySite[site] = settings ? planInference({.all = *settings}, id) : OperandPlan();
  };
  for (const LayerEntry& layer : net.layers()) {
    plan(layer.inputSite, reader.ofInput(layer),
         reader.firstOf({layer.name + ".input_scale", layer.name + ".activation_scale",
                         layer.name + ".input_global_scale"}),
         "inputs");
  }
  for (std::size_t site = 0; site < sites.ids().size(); ++site) {
    const SiteId& id = sites.ids()[site];
    if (isCacheSite(id)) {
      const char letter = id.name[id.layer.size() + 1];
      const std::string scale = reader.firstOf(
          {fmt::format("{}.{}_scale", id.layer, letter),
           fmt::format("{0}.{1}_proj.{1}_scale", id.layer, letter), id.layer + ".kv_scale",
           fmt::format("{}.{}_proj.kv_cache_scale", id.layer, letter)});
      const std::optional<InputScheme> scheme = reader.ofCache(scale);
      plan(site, scheme && scale.ends_with("kv_cache_scale") ? InputScheme() : scheme, scale,
           "the KV cache");
    }
  }
  if (reader.quantizesOthers()) {
    lacking.emplace_back("outputs or queries");
  }
  result.quantizesActivations = !done.empty();
  result.name = lacking.empty() ? "checkpoint" : "checkpoint, in part";
  result.note = "The checkpoint runs its stored weights, with " +
                (done.empty() ? "activations in FP32" : listText(done)) + ".";
  if (!lacking.empty()) {
    result.note += " Taper lacks its scheme for " + listText(lacking) +
                   ", and uses FP32 there, so it will do somewhat worse in its own runtime.";
  }
  return result;
}

}  // namespace

StoredScheme storedSchemeOf(const PretrainedModel& model, const NetworkContext& net) {
  StoredScheme scheme;
  if (model.recipe) {
    scheme = {"checkpoint", nullptr, net.sites().plansOf(*model.recipe, RecipeUse::Inference),
              false, "The checkpoint runs under the recipe that it was saved with."};
  } else {
    try {
      scheme = otherToolsScheme(model, net);
    } catch (const json::exception& error) {
      refuse(model.folder / "config.json",
             "quantization_config has a value of the wrong kind: " + jsonCause(error));
    }
  }
  for (const LayerEntry& layer : net.layers()) {
    scheme.format = scheme.format != nullptr
                        ? scheme.format
                        : model.weights->find(layer.weight->name)->quantizedAs();
  }
  return scheme;
}

}  // namespace taper
