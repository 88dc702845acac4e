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

}  // namespace

const Fields<TrainingRules>& trainingRuleFields() {
  static const Fields<TrainingRules> kFields{{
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
  }};
  return kFields;
}

}  // namespace taper
