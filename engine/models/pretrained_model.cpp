#include "engine/models/pretrained_model.h"

#include <algorithm>

#include <fmt/format.h>

#include "datasets/conventions/model_folder.h"
#include "datasets/io/short_paths.h"
#include "engine/models/configs.h"
#include "engine/network/networks.h"
#include "engine/output/output_kind.h"
#include "engine/recipe/recipe_file.h"

namespace taper {
namespace {

struct Architecture {
  std::string_view type;
  const char* family;
};

constexpr std::array<Architecture, 5> kArchitectures{{{"gpt2", "GPT-2"},
                                                      {"llama", "Llama"},
                                                      {"qwen2", "Qwen2"},
                                                      {"mistral", "Mistral"},
                                                      {"tinytimemixer", "TinyTimeMixer"}}};

/// Adds to `names` the prefix that a checkpoint's tensors have if it was saved with its head.
void followPrefix(TransformerNames& names, const WeightFile& weights) {
  for (const std::string prefix : {"transformer.", "model."}) {
    const auto hasIt = [&](const Tensor& tensor) { return tensor.name.starts_with(prefix); };
    if (std::ranges::any_of(weights.dataset().tensors, hasIt)) {
      for (std::string* name : {&names.tokens, &names.positions, &names.layers, &names.norm}) {
        name->insert(0, prefix);
      }
      return;
    }
  }
}

/// In Hugging Face's cache the folder is named by a hash: models--org--name/snapshots/hash.
std::string modelTitle(const Path& folder) {
  const Path full = fullPath(folder);
  const std::string repository = full.parent_path().parent_path().filename();
  const bool cached =
      full.parent_path().filename() == "snapshots" && repository.starts_with("models--");
  return cached ? repository.substr(repository.rfind("--") + 2) : full.filename().string();
}

void setGelu(PretrainedModel& model, GeluForm form) {
  if (form == GeluForm::Configured || !model.hasGelu()) {
    return;
  }
  constexpr std::array kForms{Activation::Gelu, Activation::GeluTanh, Activation::GeluSigmoid};
  auto* transformer = std::get_if<TransformerShape>(&model.shape);
  (transformer != nullptr ? transformer->ffn.kind.activation
                          : std::get<MixerShape>(model.shape).activation) =
      kForms.at(static_cast<std::size_t>(form) - 1);
  model.gelu = form;
}

}  // namespace

Activation PretrainedModel::activation() const {
  return forecasts() ? std::get<MixerShape>(shape).activation
                     : std::get<TransformerShape>(shape).ffn.kind.activation;
}

bool PretrainedModel::hasGelu() const {
  return activation() != Activation::Relu && activation() != Activation::Silu;
}

bool PretrainedModel::isQuantized() const {
  return std::ranges::any_of(weights->dataset().tensors, [](const Tensor& tensor) {
    return tensor.quantized && tensor.quantized->codeBits < 16;
  });
}

std::unique_ptr<StagedNetwork> PretrainedModel::network(NetworkContext& net,
                                                        Pretraining::Learning learning,
                                                        std::size_t rank, const Job& job) const {
  const auto loadUnder = [&](const Job& own) {
    net.startFrom({[file = weights, own](const std::string& name, const Extents& extents) {
                     return file->load(name, extents, own);
                   },
                   learning, rank, std::bind_front(&WeightFile::loadPrepared, weights)});
  };
  loadUnder(job.quiet());
  std::unique_ptr<StagedNetwork> made =
      forecasts() ? makeMixer(net, std::get<MixerShape>(shape))
                  : makeTransformer(net, std::get<TransformerShape>(shape));
  weights->requireAllUsed(net, job);
  loadUnder({});  // Weights under an adapter are read again long after this job has ended.
  return made;
}

std::optional<Path> modelFolderAt(const Path& path) {
  std::error_code ignored;
  Path folder = std::filesystem::is_regular_file(path, ignored) ? path.parent_path() : path;
  folder = folder.empty() && !path.empty() ? "." : folder;
  const bool found = !path.empty() && std::filesystem::exists(folder / "config.json", ignored);
  return found ? std::optional(folder) : std::nullopt;
}

bool namesModel(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored) || path.filename() == "config.json" ||
         (suffixOf(path) == ".safetensors" && modelFolderAt(path));
}

std::set<std::string> unusedModelFields(const Path& path) {
  const Path folder = modelFolderAt(path).value_or(Path());
  const auto textAt = [&folder](const char* key) {
    return folder.empty() ? "" : configText(folder, key);
  };
  if (textAt("model_type") == "tinytimemixer") {
    return {"context"};
  }
  std::set<std::string> unused{"columns", "standardize-by"};
  const std::string activation = textAt("activation_function") + textAt("hidden_act");
  if (activation.empty() ? textAt("model_type") != "gpt2"
                         : activation.find("gelu") == std::string::npos) {
    unused.insert("gelu");
  }
  return unused;
}

PretrainedModel openPretrained(const Path& path, GeluForm gelu, const Job& job) {
  const std::optional<Path> folder = modelFolderAt(path);
  if (std::error_code ignored; !folder) {
    refuse(path, std::filesystem::exists(path, ignored)
                     ? "is no model folder: that takes a config.json beside the weights"
                     : "does not exist; give the folder that a model was downloaded to");
  }
  const ConfigFile config(*folder / "config.json", readModelConfig);
  const std::string type = config.text("model_type");
  const auto* architecture = std::ranges::find(kArchitectures, type, &Architecture::type);
  if (architecture == kArchitectures.end()) {
    config.refuseOption("model_type",
                        "it runs gpt2, llama, qwen2, mistral and tinytimemixer. The tensors of any "
                        "model open in the explorer");
  }
  if (config.has("quantization_config")) {
    config.refuseKey(
        "quantization_config",
        "says that the model is quantized already, and Taper does not run other tools' "
        "schemes; open the original, which 'taper compare' sets beside this one");
  }
  config.allowOnly("auto_map");
  config.ignoreKeys({"transformers_version", "torch_dtype", "dtype", "_name_or_path", "id2label",
                     "label2id", "_num_labels", "return_dict", "output_past"});

  PretrainedModel model{*folder, "", architecture->family};
  if (type == "tinytimemixer") {
    model.shape = mixerShape(config);
  } else {
    model.shape = type == "gpt2" ? gpt2Shape(config) : llamaShape(config);
  }
  const std::string saved = config.text(PretrainedModel::kGeluKey, "config");
  setGelu(model, gelu != GeluForm::Configured
                     ? gelu
                     : evaluationFields().with({}, {{"gelu", saved}}).gelu);
  model.weights = std::make_shared<const WeightFile>(*folder, type == "gpt2", job);
  model.title = modelTitle(*folder);
  if (auto* transformer = std::get_if<TransformerShape>(&model.shape)) {
    followPrefix(transformer->names, *model.weights);
  }
  if (std::error_code ignored; std::filesystem::exists(*folder / kModelRecipeName, ignored)) {
    model.recipe = loadRecipe(*folder / kModelRecipeName);
  }
  if (const std::vector<std::string> unread = config.unreadKeys(); !unread.empty()) {
    model.notes.push_back(
        fmt::format("Taper does not know these keys of config.json, and they have no effect: {}.",
                    fmt::join(unread, ", ")));
  }
  if (model.isQuantized()) {
    model.notes.emplace_back(
        "This checkpoint is quantized, so its FP32 figures are those of weights that are rounded "
        "already.");
  }
  return model;
}

}  // namespace taper
