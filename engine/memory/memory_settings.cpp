#include "engine/memory/memory_settings.h"

#include <algorithm>

#include "datasets/conventions/model_folder.h"
#include "engine/models/pretrained_model.h"
#include "engine/present/text.h"

namespace taper {
namespace {

constexpr double kMostContext = 1 << 18;

struct Card {
  const char* name;
  double mebibytes;  ///< The total that nvidia-smi shows, which is not the advertised figure.
};

constexpr std::array<Card, 9> kCards{{{"T4", 15360},
                                      {"L4", 23034},
                                      {"A10", 23028},
                                      {"L40S", 46068},
                                      {"A100-40", 40960},
                                      {"A100-80", 81920},
                                      {"H100", 81559},
                                      {"H200", 143771},
                                      {"B200", 183359}}};

const Card* cardNamed(std::string_view name) {
  const auto* found = std::ranges::find(kCards, lookupKey(name),
                                        [](const Card& card) { return lookupKey(card.name); });
  return found == kCards.end() ? nullptr : found;
}

Field<MemorySettings> capacityField() {
  FieldInfo info{"capacity", "Device", "A card, or each device's memory in GB of 10^9 bytes"};
  std::ranges::transform(kCards, std::back_inserter(info.choices), &Card::name);
  info.values = rangeText(false, 0.001, 1e6) + ", or one of " + listText(info.choices);
  const auto parse = [](MemorySettings& settings, std::string_view text) {
    const Card* card = cardNamed(text);
    const double size = parseNumber<double>(text).value_or(0);
    const bool isSize = size >= 0.001 && size <= 1e6;
    if (card == nullptr && !isSize) {
      return false;
    }
    settings.capacity = card != nullptr ? card->name : exactText(size);
    return true;
  };
  return {info, [](const MemorySettings& settings) { return settings.capacity; }, parse};
}

/// Makes the field for the context length, which shows 0 as "own".
Field<MemorySettings> contextField() {
  const Field<MemorySettings> number =
      numberField(&MemorySettings::context, 0, kMostContext,
                  {"context",
                   "Context",
                   "Tokens in a sequence; by default the model's own, up to 4096",
                   {"own", "512", "2048", "4096", "8192"}});
  FieldInfo info = number.info;
  info.values = "own, or " + info.values;
  return {info,
          [=](const MemorySettings& settings) {
            return settings.context == 0 ? "own" : number.get(settings);
          },
          [=](MemorySettings& settings, std::string_view text) {
            return number.parse(settings, text == "own" ? "0" : text);
          }};
}

}  // namespace

const Fields<MemorySettings>& memoryFields() {
  static const Fields<MemorySettings> kFields{{
      choiceField(
          &MemorySettings::infers,
          {"job",
           "Job",
           "Whether the model trains, or is served with a KV cache for every sequence of a batch",
           {"training", "inference"}}),
      numberField(&MemorySettings::loraRank, 0, 4096,
                  {"lora",
                   "LoRA rank",
                   "Train adapters of this rank over frozen weights; 0 trains the whole model",
                   {"0", "8", "16", "64"}}),
      countsField<MemorySettings, std::size_t>(
          &MemorySettings::batches, 1, kMostPlannedBatch, true,
          {"batch",
           "Batch sizes",
           "Sequences or images per replica",
           {"", "1", "1,8,32"},
           rangeText(true, 1, kMostPlannedBatch) + ", or a list such as 1,8"}),
      contextField(),
      capacityField(),
      choiceField(&MemorySettings::optimizer, optimizerInfo()),
      choiceField(&MemorySettings::ffn, ffnModeInfo()),
      choiceField(&MemorySettings::attention,
                  {"attention",
                   "Attention",
                   "Whether attention saves its probabilities; usually only the trainer's does",
                   {"usual", "saved", "flash"}}),
      choiceField(
          &MemorySettings::unfolds,
          {"convolutions",
           "Convolutions",
           "Whether they save their images, as PyTorch's do, or all their windows, as Taper's do",
           {"direct", "unfolded"}}),
      numberField(&MemorySettings::shards, 1, 1024,
                  {"tensor-parallel",
                   "Tensor shards",
                   "Devices that split each layer's matrices",
                   {"1", "2", "4", "8"}}),
      numberField(&MemorySettings::stages, 1, 1024,
                  {"pipeline",
                   "Pipeline stages",
                   "Devices that each take some of the layers",
                   {"1", "2", "4", "8"}}),
      numberField(&MemorySettings::replicas, 1, 1e6,
                  {"replicas",
                   "Replicas",
                   "Copies of the model that each take a batch of their own",
                   {"1", "8", "64", "512"}}),
      numberField(&MemorySettings::zero, 0, 3,
                  {"zero",
                   "ZeRO stage",
                   "Replicas share out the optimizer's state and master weights (1), the gradients "
                   "too (2), or the weights too (3)",
                   {"0", "1", "2", "3"}}),
  }};
  return kFields;
}

double MemorySettings::capacityBytes() const {
  const Card* card = cardNamed(capacity);
  return card != nullptr ? card->mebibytes * 0x1p20
                         : parseNumber<double>(capacity).value_or(0) * 1e9;
}

std::string MemorySettings::deviceName() const {
  return capacity + (cardNamed(capacity) != nullptr ? "" : " GB");
}

std::set<std::string> unusedMemoryFields(const std::string& model, const MemorySettings& settings) {
  const std::optional<Path> folder = modelFolderAt(model);
  const std::string type = folder ? configText(*folder, "model_type") : "";
  std::set<std::string> names{"convolutions"};
  if (type == "resnet" || lookupKey(model) == "resnet50") {
    names = {"context", "ffn", "attention", "tensor-parallel"};
  } else if (type == "vit") {
    names.insert("context");
  }
  if (settings.infers) {
    names.insert({"lora", "optimizer", "ffn", "replicas", "zero"});
  }
  return names;
}

}  // namespace taper
