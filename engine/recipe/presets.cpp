#include "engine/recipe/presets.h"

#include <algorithm>

#include "engine/recipe/recipe_file.h"
#include "kernels/formats/catalog.h"

namespace taper {
namespace {

/// A preset quantizes only the inputs of matrix products, so it keeps weight gradients in FP32.
Preset preset(const char* name, const char* format, const char* description, Settings all = {}) {
  all.format = &formatNamed(format);
  return {{name, all, {{Role::WeightGradient, Settings{.keep = true}}}}, description};
}

/// Adds what the published recipes need for training in 4 bits to converge.
Preset fourBitPreset(const char* name, const char* description) {
  Preset result = preset(name, name, description);
  Recipe& recipe = result.recipe;
  const ScaleKind kind = formatNamed(name).scaleKind;
  Settings& gradients = recipe.roles[Role::OutputGradient];
  gradients.rounding = Rounding::Stochastic;
  if (kind == ScaleKind::Mx) {
    // Stochastic rounding is unbiased only where nothing clips.
    gradients.mxRule = MxRule::Ceil;
  }
  recipe.training.weightBlocks =
      kind == ScaleKind::Hif4 ? WeightBlocks::TwoWay : WeightBlocks::Square;
  recipe.training.mixesTokens = true;
  recipe.training.wideShare = 0.15F;
  return result;
}

std::vector<Preset> makePresets() {
  const Settings unscaled{.scaling = Scaling{Scaling::Kind::None}};
  Preset fp8 = preset("fp8", "e4m3", "E4M3, with E5M2 for output gradients; a scale per tensor");
  fp8.recipe.roles[Role::OutputGradient].format = &formatNamed("e5m2");
  Preset delayed =
      preset("hif8-delayed", "hif8",
             "HiF8 scaled from its amax history, with protection; in one dump it is hif8",
             {.timing = ScaleTiming{ScaleTiming::Kind::Delayed, 1024}});
  delayed.recipe.training.protectedSteps = TrainingRules::kDefaultProtection;
  Preset paper = preset("hif8-paper", "hif8",
                        "HiF8 with a power-of-two scale every 10 steps, and adaptive loss scaling",
                        {.pow2 = true, .timing = ScaleTiming{ScaleTiming::Kind::Periodic, 10}});
  paper.recipe.training.lossScaling = LossScaling::adaptive();
  Preset lean =
      preset("hif8-lean", "hif8",
             "HiF8 that trains with BF16 master weights, and with gradients and moments in HiF8");
  const Format* hif8 = &formatNamed("hif8");
  lean.recipe.training.storage = {&formatNamed("bf16"), hif8, hif8, hif8};

  Preset fp16 = preset("fp16", "fp16", "FP16, with dynamic loss scaling");
  fp16.recipe.training.lossScaling = LossScaling::dynamic();
  return {
      preset("hif8", "hif8", "HiF8 with a scale per tensor"),
      lean,
      delayed,
      paper,
      preset("hif8-cast", "hif8", "HiF8 without scaling", unscaled),
      fp8,
      preset("e4m3-cast", "e4m3", "E4M3 without scaling", unscaled),
      preset("mxfp8", "mxfp8",
             "E4M3 with a power-of-two scale per 32 values, rounded up so that nothing clips",
             {.mxRule = MxRule::Ceil}),
      preset("int8", "int8", "INT8 with a scale per tensor"),
      fourBitPreset("nvfp4", "NVFP4; in training with square weight blocks and wider last layers"),
      fourBitPreset("mxfp4", "MXFP4; in training with square weight blocks and wider last layers"),
      fourBitPreset("hif4", "HiF4; in training with wider last layers"),
      preset("bf16", "bf16", "BF16 without scaling"),
      fp16,
      preset("fp32", "fp32", "FP32, the reference"),
  };
}

}  // namespace

std::span<const Preset> presets() {
  static const std::vector<Preset> kPresets = makePresets();
  return kPresets;
}

const Preset* findPreset(std::string_view name) {
  const auto found = std::ranges::find(
      presets(), name, [](const Preset& own) -> std::string_view { return own.recipe.name; });
  return found != presets().end() ? &*found : nullptr;
}

Recipe recipeNamed(const std::string& presetOrPath) {
  if (const Preset* found = findPreset(presetOrPath)) {
    return found->recipe;
  }
  if (std::error_code ignored; !std::filesystem::exists(presetOrPath, ignored)) {
    std::string names;
    for (const Preset& entry : presets()) {
      names += (names.empty() ? "" : ", ") + entry.recipe.name;
    }
    refuse(presetOrPath, "is neither a recipe file nor one of the presets " + names);
  }
  return loadRecipe(presetOrPath);
}

}  // namespace taper
