#include "engine/tuning/layer_table.h"

#include <fmt/core.h>

#include "engine/calibration/fitting.h"
#include "engine/recipe/steps/step_kinds.h"

namespace taper {
namespace {

/// Returns the tensor's one scale, or no text if it has several or the scale follows each input.
std::string oneScaleOf(LoadedModel& model, const LayerEntry& layer, const SiteId& site,
                       const Quantization& quantization) {
  if (quantization.scale || quantization.scaling.kind == Scaling::Kind::None) {
    return exactText(quantization.scale.value_or(1));
  }
  if (site.role != Role::Weight || quantization.scaling.kind != Scaling::Kind::Tensor) {
    return {};
  }
  if (const auto matrix =
          model.weights().find(layer.weight->name, model.net().sites().planOf(layer.weightSite))) {
    return exactText(matrix->scales.scaleOf(0));
  }
  const Array scales = model.net().operandsOf(layer).byColumns.scales;
  return scales ? exactText(model.compute().read(scales).front()) : "";
}

std::string csvLineOf(LoadedModel& model, const Recipe& recipe, const LayerEntry& layer,
                      const SiteId& site) {
  const SitePlan plan = planSite(recipe, site, RecipeUse::Inference);
  const Quantization quantization = plan.forward();
  const Scaling& scaling = quantization.scaling;
  const bool follows = !quantization.scale && scaling.kind != Scaling::Kind::None;
  const bool hasTarget = follows && !quantization.format->isBlockFormat();
  std::string rule;
  if (quantization.format->scaleKind == ScaleKind::Mx) {
    rule = settingFields().named("mx-rule").get({.mxRule = quantization.mxRule});
  } else if (hasTarget) {
    rule = quantization.clip.text() + (quantization.pow2 ? " pow2" : "");
  }
  std::string steps;
  for (const RecipeStep& step : plan.steps) {
    steps += (steps.empty() ? "" : " ") + step.kind().key;
  }
  // Names come from the architecture, not from the user, so none needs quoting.
  return fmt::format(
      "{},{},{},{},{},{},{},{},{},{}\n", layer.name, site.role == Role::Weight ? "weight" : "input",
      quantization.format->name, scaling.text(), oneScaleOf(model, layer, site, quantization),
      hasTarget ? exactText(quantization.target) : "", rule, roundingName(quantization.rule.mode),
      findStep(plan.steps, smoothingStep()) != nullptr ? "yes" : "no", steps);
}

}  // namespace

std::string layerTableCsv(LoadedModel& model, const Recipe& wanted, const Job& job) {
  const Recipe recipe = fittedRecipes(model, {wanted}, job).front();
  model.use(recipe);
  std::string text = "layer,tensor,format,scaling,scale,target,rule,rounding,smoothed,steps\n";
  for (const LayerEntry& layer : model.layers()) {
    job.check();
    for (const std::size_t index : {layer.weightSite, layer.inputSite}) {
      text += csvLineOf(model, recipe, layer, model.site(index));
    }
  }
  return text;
}

}  // namespace taper
