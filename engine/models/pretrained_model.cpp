#include "engine/models/pretrained_model.h"

#include <algorithm>

#include <fmt/format.h>

#include "datasets/conventions/model_folder.h"
#include "datasets/io/short_paths.h"
#include "engine/models/families/shared_keys.h"
#include "engine/network/networks.h"
#include "engine/output/output_kind.h"
#include "engine/recipe/recipe_file.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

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
  const Activation activation = kForms.at(static_cast<std::size_t>(form) - 1);
  if (transformer != nullptr) {
    transformer->ffn.kind.activation = transformer->experts.expert.kind.activation = activation;
  } else {
    std::get<MixerShape>(model.shape).activation = activation;
  }
  model.gelu = form;
}

/// Returns a model with only its shape, or nothing if `path` has no config that Taper can read.
std::optional<PretrainedModel> configuredModelAt(const Path& path) {
  const std::optional<Path> folder = modelFolderAt(path);
  if (!folder) {
    return std::nullopt;
  }
  try {
    const ConfigFile config(*folder / "config.json", readModelConfig);
    PretrainedModel model;
    model.shape = familyOf(config).read(config.forSizes()).shape;
    return model;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// Adapts a language model's shape to its checkpoint.
void followWeights(TransformerShape& shape, PretrainedModel& model, const Job& job) {
  followPrefix(shape.names, *model.weights);
  const std::string head = shape.names.head + ".weight";
  if (shape.tiedHead && model.weights->differ(head, shape.names.tokens + ".weight",
                                              {shape.vocabulary, shape.width()}, job)) {
    shape.tiedHead = false;
    model.notes.push_back("config.json ties " + head +
                          " to the embeddings, but the checkpoint has other values for it. Those "
                          "are used, as in transformers.");
  }
}

}  // namespace

ModelTask PretrainedModel::task() const {
  const auto* transformer = std::get_if<TransformerShape>(&shape);
  if (transformer != nullptr && !transformer->encoder) {
    return ModelTask::Language;
  }
  return forecasts() ? ModelTask::Forecast : ModelTask::Classes;
}

bool PretrainedModel::takesImages() const {
  const auto* transformer = std::get_if<TransformerShape>(&shape);
  return transformer != nullptr ? transformer->takesImages() : !forecasts();
}

Activation PretrainedModel::activation() const {
  if (std::holds_alternative<ResNetShape>(shape)) {
    return Activation::Relu;
  }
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

std::unique_ptr<StagedNetwork> PretrainedModel::network(
    NetworkContext& net, Pretraining::Mode mode, std::size_t rank, const Job& job,
    std::shared_ptr<const ParameterSource> source) const {
  source = source ? source : weights;
  net.startFrom({source, mode, rank, job.quiet()});
  std::unique_ptr<StagedNetwork> made;
  if (const auto* transformer = std::get_if<TransformerShape>(&shape)) {
    made = makeTransformer(net, *transformer);
  } else {
    made = forecasts() ? makeMixer(net, std::get<MixerShape>(shape))
                       : makeResNet(net, std::get<ResNetShape>(shape));
  }
  weights->requireAllUsed(net);
  net.startFrom({source, mode, rank});  // Weights may be read again long after this job has ended.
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
  // A folder without a config is data, such as images.
  return (std::filesystem::is_directory(path, ignored) && modelFolderAt(path)) ||
         path.filename() == "config.json" ||
         (suffixOf(path) == ".safetensors" && modelFolderAt(path));
}

bool isRunnableAt(const Path& path) {
  return configuredModelAt(path).has_value();
}

bool isClassifierAt(const Path& path) {
  const std::optional<PretrainedModel> model = configuredModelAt(path);
  return model && model->task() == ModelTask::Classes;
}

std::set<std::string> unusedModelFields(const Path& path) {
  const std::optional<PretrainedModel> model = configuredModelAt(path);
  if (model && model->forecasts()) {
    return {"context"};
  }
  std::set<std::string> unused{"standardize-by"};
  if (model && model->takesImages()) {
    unused.insert({"context", "columns"});
  }
  if (!model || !model->hasGelu()) {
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
  const Family& family = familyOf(config);
  if (config.has("auto_map") && !family.mayNameCode) {
    config.refuseOption("auto_map",
                        "it runs no code from a model's folder. In Python, taper.evaluate measures "
                        "a model that you have loaded");
  }
  // `storedSchemeOf` reads what a quantized checkpoint says of itself.
  config.ignoreKeys({"transformers_version", "torch_dtype", "dtype", "_name_or_path", "id2label",
                     "label2id", "_num_labels", "return_dict", "output_past", "bos_token_id",
                     "eos_token_id", "pad_token_id", "initializer_range", "use_cache",
                     "task_specific_params", "quantization_config", "compression_config",
                     "quantization"});
  const Architecture architecture = family.read(config);
  refuseForeignOptions(config);
  if (const std::optional<ConfigFile> scheme = config.section("quantization_config")) {
    // Weights that were rotated give nonsense unless their inputs are rotated too.
    scheme->allowOnly("transform_config", {"{}"});
    scheme->allowOnly("rotation");
  }

  PretrainedModel model{*folder, "", family.label};
  model.shape = architecture.shape;
  model.startToken = architecture.startToken;
  const std::string saved = config.text(PretrainedModel::kGeluKey, "config");
  setGelu(model, gelu != GeluForm::Configured
                     ? gelu
                     : evaluationFields().with({}, {{"gelu", saved}}).gelu);
  model.weights = std::make_shared<const WeightFile>(*folder, architecture, job);
  model.title = modelTitle(*folder);
  if (model.task() == ModelTask::Language) {
    followWeights(std::get<TransformerShape>(model.shape), model, job);
  }
  if (std::error_code ignored; std::filesystem::exists(*folder / kModelRecipeName, ignored)) {
    model.recipe = loadRecipe(*folder / kModelRecipeName);
    model.calibration = model.recipe->calibration;
  } else if (std::filesystem::exists(*folder / kExportRecipeName, ignored)) {
    model.calibration = loadRecipe(*folder / kExportRecipeName).calibration;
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
