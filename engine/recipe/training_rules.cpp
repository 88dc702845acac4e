#include "engine/recipe/training_rules.h"

#include <cmath>

namespace taper {
namespace {

std::string lossScalingText(const TrainingRules& rules) {
  const LossScaling& scaling = rules.lossScaling;
  switch (scaling.kind) {
    case LossScaling::Kind::Static:
      return "static:" + exactText(scaling.scale);
    case LossScaling::Kind::Dynamic:
      return scaling == LossScaling::dynamic() ? "dynamic"
                                               : "dynamic:" + std::to_string(scaling.window);
    case LossScaling::Kind::Adaptive:
      return "adaptive";
    case LossScaling::Kind::None:
      break;
  }
  return "none";
}

bool parseLossScaling(TrainingRules& rules, std::string_view text) {
  const std::string_view number = text.substr(text.find(':') + 1);
  const float scale = parseNumber<float>(number).value_or(0);
  const std::uint32_t window = parseNumber<std::uint32_t>(number).value_or(0);
  if (text == "none" || text == "adaptive") {
    rules.lossScaling = text == "none" ? LossScaling() : LossScaling::adaptive();
  } else if (text == "dynamic" || (text.starts_with("dynamic:") && window > 0)) {
    rules.lossScaling = window > 0 ? LossScaling::dynamic(window) : LossScaling::dynamic();
  } else if (text.starts_with("static:") && std::isnormal(scale) && scale > 0) {
    rules.lossScaling = {LossScaling::Kind::Static, scale};
  } else {
    return false;
  }
  return true;
}

std::string protectionText(const TrainingRules& rules) {
  if (rules.protectedSteps == 0) {
    return "off";
  }
  const bool byDefault = rules.protectedSteps == TrainingRules::kDefaultProtection;
  return byDefault ? "on" : std::to_string(rules.protectedSteps);
}

bool parseProtection(TrainingRules& rules, std::string_view text) {
  std::optional<std::uint32_t> steps = parseNumber<std::uint16_t>(text);
  if (text == "on" || text == "off") {
    steps = text == "on" ? TrainingRules::kDefaultProtection : 0;
  }
  rules.protectedSteps = steps.value_or(rules.protectedSteps);
  return steps.has_value();
}

Field<StorageRules> storedFormatField(const Format* StorageRules::* member, const char* name,
                                      const char* label, const std::string& what) {
  const auto parse = [member](StorageRules& rules, std::string_view text) {
    // An update that goes wrong must leave a NaN behind, and codes take whole bytes.
    const Format& format = formatNamed(text);
    const bool suits =
        format.nanCode && !format.isBlockFormat() && format.bits % 8 == 0 && format.bits != 24;
    rules.*member = suits ? &format : rules.*member;
    return suits;
  };
  return {{name,
           label,
           "The format in which " + what + " held",
           {"fp32", "bf16", "hif8", "e4m3", "e5m2"},
           "a floating-point format of 8, 16 or 32 bits, without blocks of its own"},
          [member](const StorageRules& rules) { return (rules.*member)->name; },
          parse};
}

std::vector<Field<TrainingRules>> storageFields() {
  using Own = StorageRules;
  const std::vector<Field<Own>> own{
      storedFormatField(&Own::weights, "store-weights", "Master weights", "the master weights are"),
      storedFormatField(&Own::gradients, "store-gradients", "Stored gradients",
                        "the weights' gradients are"),
      storedFormatField(&Own::momentum, "store-momentum", "Momentum",
                        "the optimizer's momentum is"),
      storedFormatField(&Own::variance, "store-variance", "Variance", "Adam's second moment is"),
      numberField(&Own::block, 2, 65536,
                  {"store-block",
                   "Stored block",
                   "How many stored values share a scale",
                   {"32", "128", "2048"}}),
      choiceField(&Own::roundsToNearest, {"store-rounding",
                                          "Stored rounding",
                                          "How master weights, the second moment and accumulated "
                                          "gradients round; to nearest, small changes are lost",
                                          {"stochastic", "nearest"}})};
  std::vector<Field<TrainingRules>> fields;
  fields.reserve(own.size());
  for (const Field<Own>& field : own) {
    fields.push_back({field.info,
                      [field](const TrainingRules& rules) { return field.get(rules.storage); },
                      [field](TrainingRules& rules, std::string_view text) {
                        return field.parse(rules.storage, text);
                      }});
  }
  return fields;
}

std::vector<Field<TrainingRules>> fourBitFields() {
  return {choiceField(&TrainingRules::weightBlocks,
                      {"weight-blocks",
                       "Weight blocks",
                       "In 4 bits, the backward pass rounds the weights again along its own axis, "
                       "shares square blocks with the forward pass, or takes that pass's blocks",
                       {"two-way", "square", "forward"}}),
          choiceField(&TrainingRules::mixesTokens, {"gradient-hadamard",
                                                    "Hadamard",
                                                    "In 4 bits, mix each 16 tokens before they are "
                                                    "rounded for the weight gradient's product",
                                                    {"off", "on"}}),
          numberField(&TrainingRules::wideShare, 0, 1,
                      {"wide-last",
                       "Wide layers",
                       "The share of the last blocks that train in BF16",
                       {"0", "0.15", "0.25"}})};
}

std::vector<Field<TrainingRules>> safeguardFields() {
  return {
      choiceField(&TrainingRules::pure,
                  {"mode",
                   "Mode",
                   "Mixed leaves the last layer, the softmax and attention's products in 16 bits; "
                   "pure quantizes all products",
                   {"mixed", "pure"}}),
      {{"loss-scale",
        "Loss scale",
        "Multiplies the loss, so that gradients stay in range; a step that overflows is skipped",
        {"none", "static:1024", "static:65536", "dynamic", "dynamic:100", "adaptive"},
        "none, static:SCALE, dynamic, dynamic:WINDOW or adaptive"},
       lossScalingText,
       parseLossScaling},
      {{"protection",
        "Protection",
        "When a layer's gradients jump, it runs in BF16 for some steps, and forgets its scales",
        {"off", "on", "100"},
        "off, on (20 steps) or a number of steps"},
       protectionText,
       parseProtection},
      numberField(&TrainingRules::jump, 1, 1e30,
                  {"jump",
                   "Jump",
                   "How many times their recent greatest a layer's gradient amax or norm must be "
                   "to start protection",
                   {"4", "8", "32"}}),
  };
}

}  // namespace

const Fields<TrainingRules>& trainingRuleFields() {
  static const Fields<TrainingRules> kFields = [] {
    Fields<TrainingRules> fields{safeguardFields()};
    std::ranges::move(fourBitFields(), std::back_inserter(fields.all));
    std::ranges::move(storageFields(), std::back_inserter(fields.all));
    return fields;
  }();
  return kFields;
}

FieldTexts storedTextsOf(const TrainingRules& rules) {
  static const Fields<TrainingRules> kAlwaysStored{safeguardFields()};
  FieldTexts texts = kAlwaysStored.textsOf(rules);
  for (const Field<TrainingRules>& field : trainingRuleFields().all) {
    if (field.get(rules) != field.get({})) {
      texts[field.info.name] = field.get(rules);
    }
  }
  return texts;
}

}  // namespace taper
