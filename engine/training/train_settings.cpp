#include "engine/training/train_settings.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "engine/models/pretrained_model.h"

namespace taper {
namespace {

using Own = TrainSettings;

Field<Own> activationField() {
  FieldInfo info{"activation", "Activation", "The FFN's function; those ending in glu are gated"};
  for (const BlockKind& kind : blockKinds()) {
    info.choices.emplace_back(kind.name());
  }
  const auto parse = [names = info.choices](Own& settings, std::string_view text) {
    const bool known = std::ranges::count(names, text) > 0;
    settings.activation = known ? blockKindNamed(text) : settings.activation;
    return known;
  };
  return {info, [](const Own& settings) { return std::string(settings.activation.name()); }, parse};
}

std::vector<Field<Own>> modelFields() {
  return {
      choiceField(&Own::model, {"model",
                                "Model",
                                "A language model, a residual network for images, one FFN block "
                                "that learns a loaded block's outputs, or a pretrained model; by "
                                "default it suits the data",
                                {"transformer", "conv", "ffn", "pretrained"}}),
      textField(
          &Own::pretrained,
          {"pretrained", "Pretrained", "A model to fine-tune", {}, "a Hugging Face model folder"}),
      numberField(&Own::loraRank, 0, 1024,
                  {"lora",
                   "LoRA rank",
                   "Train adapters of this rank over weights that stay frozen in the recipe's "
                   "format; 0 trains the whole model",
                   {"0", "4", "8", "16"}}),
      flagField(&Own::distills, {"distill",
                                 "Distill",
                                 "Train the quantized model towards the original's outputs, with "
                                 "the rounding of an evaluation",
                                 {"off", "on"}}),
      textField(&Own::range, evaluationFields().infoOf("range")),
      textField(&Own::columns, evaluationFields().infoOf("columns")),
      textField(&Own::standardizeBy, evaluationFields().infoOf("standardize-by")),
      numberField(&Own::layers, 1, 256,
                  {"layers", "Layers", "Transformer layers or residual blocks", {"2", "4", "8"}}),
      numberField(
          &Own::width, 2, 16384,
          {"width", "Width", "Values per token, or channels", {"32", "64", "128", "256", "512"}}),
      numberField(&Own::heads, 1, 256, {"heads", "Heads", "Of attention", {"1", "2", "4", "8"}}),
      numberField(
          &Own::context, 1, 16384,
          {"context", "Context", "Characters or tokens in a sequence", {"32", "64", "128", "256"}}),
      activationField(),
      choiceField(&Own::ffn, ffnModeInfo()),
      choiceField(
          &Own::label,
          {"label", "Label column", "Where a CSV has its labels", {"guess", "first", "last"}}),
      textField(&Own::block, {"block",
                              "Block",
                              "The FFN to fit, by default the data's first",
                              {},
                              "a block's name or number; without data, a shape such as 256x1024"}),
      textField(&Own::input, {"input",
                              "Input",
                              "That FFN's activations, by default synthetic",
                              {},
                              "a tensor of the data, or a file"}),
  };
}

std::vector<Field<Own>> optimizerFields() {
  return {
      numberField(&Own::steps, 1, 1e7,
                  {"steps", "Steps", "Updates of the weights", {"200", "1000", "5000"}}),
      numberField(
          &Own::batch, 1, 65536,
          {"batch", "Batch", "Sequences, images or tokens in a pass", {"8", "16", "32", "128"}}),
      numberField(&Own::accumulate, 1, 4096,
                  {"accumulate",
                   "Accumulate",
                   "Batches whose gradients add up to one step",
                   {"1", "2", "4"}}),
      choiceField(&Own::optimizer, optimizerInfo()),
      numberField(&Own::rate, 0, 1e30,
                  {"lr",
                   "Learning rate",
                   "The learning rate at its peak",
                   {"0.0005", "0.0016", "0.002", "0.01", "0.1"}}),
      choiceField(&Own::schedule, {"schedule",
                                   "Schedule",
                                   "How the rate falls after the warm-up",
                                   {"cosine", "linear", "constant"}}),
      numberField(
          &Own::warmup, 0, 1e7,
          {"warmup", "Warm-up", "Steps in which the rate rises to its peak", {"0", "50", "200"}}),
      numberField(&Own::finalRate, 0, 1,
                  {"final-lr",
                   "Final rate",
                   "The share of the peak that is left at the end",
                   {"0", "0.1"}}),
      numberField(&Own::decay, 0, 10,
                  {"weight-decay", "Weight decay", "For all parameters", {"0", "0.01", "0.1"}}),
      numberField(&Own::momentum, 0, 0.9999,
                  {"momentum", "Momentum", "SGD's, or AdamW's first beta", {"0", "0.9"}}),
      numberField(&Own::squareMomentum, 0, 0.99999,
                  {"beta2", "Beta 2", "AdamW's second beta", {"0.95", "0.999"}}),
      numberField(&Own::clipNorm, 0, 1e30,
                  {"clip-norm",
                   "Clip norm",
                   "The greatest norm of all gradients; 0 for no clipping",
                   {"0", "1", "1.5", "2"}}),
      numberField(
          &Own::ema, 0, 0.99999,
          {"ema",
           "Weight EMA",
           "The decay of a moving average of the weights, which validation then uses; 0 for none",
           {"0", "0.99", "0.999"}}),
      numberField(&Own::normMomentum, 0.0001, 1,
                  {"bn-momentum",
                   "BN momentum",
                   "How far batch norm's running statistics move at each batch",
                   {"0.1", "0.3"}}),
      numberField(&Own::validateEvery, 0, 1e7,
                  {"validate-every",
                   "Validate every",
                   "Steps between validations; 0 for the end alone",
                   {"0", "50", "100"}}),
      choiceField(&Own::afterChange, {"after-change",
                                      "After a change",
                                      "When its recipe changes, a run's optimizer goes on, or "
                                      "forgets its past and warms up again",
                                      {"continue", "restart"}}),
  };
}

ModelKind modelForFile(const Path& data) {
  const std::string suffix = suffixOf(data);
  if (suffix == ".csv" || suffix == ".tsv" || suffix == ".npz") {
    return ModelKind::ConvNet;
  }
  std::error_code ignored;
  const bool weights = suffix == ".safetensors" || suffix == ".h5" || suffix == ".hdf5" ||
                       std::filesystem::is_directory(data, ignored);
  return weights ? ModelKind::Ffn : ModelKind::Transformer;
}

}  // namespace

float TrainSettings::rateAt(std::size_t step) const {
  if (step < warmup) {
    return static_cast<float>(double{rate} * static_cast<double>(step + 1) /
                              static_cast<double>(warmup));
  }
  const double done = static_cast<double>(step - warmup) / static_cast<double>(steps - warmup);
  double left = 1;
  if (schedule != Schedule::Constant) {
    left = schedule == Schedule::Linear ? 1 - done : (1 + std::cos(std::numbers::pi * done)) / 2;
  }
  return static_cast<float>(rate * (finalRate + (1 - finalRate) * left));
}

TransformerShape TrainSettings::transformer(std::size_t vocabulary) const {
  return NetworkSize{layers, width, heads, context, activation}.transformer(vocabulary, ffn);
}

const Fields<TrainSettings>& trainFields() {
  static const Fields<TrainSettings> kFields = [] {
    Fields<TrainSettings> fields{modelFields()};
    std::ranges::move(optimizerFields(), std::back_inserter(fields.all));
    return fields;
  }();
  return kFields;
}

TrainSettings trainSettingsFor(const Path& data, const FieldTexts& choices) {
  const bool namesFolder = choices.contains("pretrained") && !choices.at("pretrained").empty();
  const TrainSettings chosen = trainFields().with(
      {.model = namesFolder ? ModelKind::Pretrained : modelForFile(data)}, choices);
  TrainSettings defaults{.model = chosen.model};
  if (chosen.model == ModelKind::ConvNet) {
    defaults.layers = 2;
    defaults.width = 32;
    defaults.batch = 32;
  } else if (chosen.model == ModelKind::Ffn) {
    defaults.batch = 128;
  } else if (chosen.model == ModelKind::Pretrained) {
    defaults.context = 128;
    defaults.steps = 100;
    defaults.batch = 2;
    defaults.rate = chosen.loraRank > 0 ? 1e-3F : 5e-5F;
    defaults.warmup = 10;
    defaults.validateEvery = 25;
  }
  const float sgdRate = chosen.model == ModelKind::Pretrained ? 1e-3F : 0.1F;
  defaults.rate = chosen.optimizer == OptimizerKind::Sgd ? sgdRate : defaults.rate;
  defaults.decay = chosen.optimizer == OptimizerKind::Sgd ? 5e-4F : defaults.decay;

  return trainFields().with(defaults, choices);
}

std::set<std::string> unusedFields(const TrainSettings& settings) {
  std::set<std::string> unused;
  const auto unless = [&unused](bool matter, std::initializer_list<const char*> names) {
    if (!matter) {
      unused.insert(names.begin(), names.end());
    }
  };
  unless(settings.model == ModelKind::Transformer, {"heads", "activation"});
  const bool fineTunes = settings.model == ModelKind::Pretrained;
  const std::set<std::string> ofModel =
      fineTunes ? unusedModelFields(settings.pretrained) : std::set<std::string>();
  unless(settings.model == ModelKind::Transformer || (fineTunes && !ofModel.contains("context")),
         {"context"});
  unless(fineTunes, {"pretrained", "lora", "distill", "range"});
  for (const char* name : {"columns", "standardize-by"}) {
    unless(fineTunes && !ofModel.contains(name), {name});
  }
  const bool takesImages = ofModel.contains("columns");
  unless(settings.model == ModelKind::ConvNet, {"label"});
  unless(settings.model == ModelKind::ConvNet || (takesImages && !settings.distills),
         {"bn-momentum"});
  unless(settings.model == ModelKind::Ffn, {"block", "input"});
  unless(settings.model != ModelKind::Ffn && !fineTunes, {"layers", "width"});
  unless(settings.model != ModelKind::ConvNet, {"ffn"});
  unless(settings.optimizer == OptimizerKind::AdamW, {"beta2"});
  unless(settings.schedule != Schedule::Constant, {"final-lr"});
  return unused;
}

}  // namespace taper
