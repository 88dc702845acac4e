#include "engine/export/target.h"

#include <fmt/core.h>

#include "engine/calibration/fitting.h"
#include "engine/network/attention.h"
#include "engine/recipe/steps/step_kinds.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

Quantization schemeAt(const Recipe& recipe, const SiteId& site) {
  Quantization own = planSite(recipe, site, RecipeUse::Inference).quantization;
  if (awaitsStaticScale(recipe, site)) {
    (own.format->isBlockFormat() ? own.globalScale : own.scale) = 1;
  }
  return own;
}

}  // namespace

ModelScheme schemeOf(LoadedModel& model, const Recipe& recipe) {
  const WeightFile& file = *model.model().weights;
  ModelScheme scheme{.followsKernels = recipe.followsKernels};
  for (const LayerEntry& layer : model.layers()) {
    const Tensor* stored = file.find(layer.weight->name);
    scheme.layers.push_back(
        {&layer, stored, file.isTransposed(*stored), file.shapeOf(*layer.weight),
         schemeAt(recipe, model.site(layer.weightSite)),
         schemeAt(recipe, model.site(layer.inputSite)), stepsWantedAt(model, recipe, layer)});
  }
  for (const SiteId& site : model.net().sites().ids()) {
    scheme.cacheSites += isCacheSite(site) ? 1 : 0;
    if (isAttentionSite(site) && schemeAt(recipe, site).format->bits < 16) {
      scheme.attention.emplace_back(site, schemeAt(recipe, site));
    }
  }
  return scheme;
}

std::span<const ExportTarget* const> exportTargets() {
  static const std::array kTargets{&compressedTensorsTarget(), &ascendTarget(), &valuesTarget(),
                                   &taperTarget()};
  return kTargets;
}

const ExportTarget& exportTargetNamed(const std::string& name) {
  const auto found = std::ranges::find(exportTargets(), name, &ExportTarget::name);
  if (found == exportTargets().end()) {
    exportFields().infoOf("for").refuse(name);
  }
  return **found;
}

std::string whyNotExportable(LoadedModel& model, const Recipe& recipe, const ExportTarget& target) {
  const ModelScheme scheme = schemeOf(model, recipe);
  const auto sentence = [&](const std::string& what, const std::string& layer) {
    return fmt::format("{} cannot run {}, which the recipe {} has{}", target.name, what,
                       recipe.name, layer.empty() ? "" : " in " + layer);
  };
  for (const LayerScheme& layer : scheme.layers) {
    const SiteId& input = model.site(layer.layer->inputSite);
    if (&target != &taperTarget() && planSite(recipe, input, RecipeUse::Inference).blocksForward) {
      return sentence("the rules of Taper's own kernels (kernel-rules=off drops them)",
                      layer.name());
    }
    if (&target != &taperTarget() && layer.layer->tied &&
        !(layer.hasWideWeights() && layer.hasWideInput())) {
      return sentence("a quantized layer that is tied to the embeddings", layer.name());
    }
    if (const std::string what = target.lacksInLayer(layer); !what.empty()) {
      return sentence(what, layer.name());
    }
  }
  const std::string what = target.lacksInModel(scheme);
  return what.empty() ? "" : sentence(what, "");
}

std::size_t bytesFor(const LayerScheme& layer, const ExportTarget& target) {
  std::size_t bytes = 0;
  for (const OutputTensor& tensor : target.tensorsOf(layer, {})) {
    bytes += tensor.byteCount();
  }
  const std::size_t size =
      std::min(layer.stored->type.size, ElementType::holding(*layer.weights.format).size);
  return bytes > 0 ? bytes : size * layer.extents().count();
}

double bitsFor(LoadedModel& model, const Recipe& recipe, const ExportTarget& target) {
  double bytes = 0;
  double weights = 0;
  for (const LayerScheme& layer : schemeOf(model, recipe).layers) {
    if (layer.layer->kind != SiteKind::HighPrecision) {
      bytes += static_cast<double>(bytesFor(layer, target));
      weights += static_cast<double>(layer.extents().count());
    }
  }
  return 8 * bytes / weights;
}

std::string unfusedLayersIn(const ModelScheme& model,
                            bool (*isAlike)(const LayerScheme&, const LayerScheme&)) {
  std::map<std::size_t, const LayerScheme*> experts;
  for (const LayerScheme& layer : model.layers) {
    const LayerScheme& sibling = model.layers[layer.layer->firstSibling];
    const LayerScheme& first = layer.layer->weight->isExpert
                                   ? *experts.emplace(layer.layer->stage, &layer).first->second
                                   : sibling;
    if (!isAlike(first, layer)) {
      return "different schemes in " + first.name() + " and " + layer.name() + ", which vLLM fuses";
    }
    const auto sharedOf = [](const LayerScheme& own) {
      return std::tuple(own.input.scale, own.input.globalScale, own.weights.globalScale);
    };
    const bool hasOwnGlobal =
        model.followsKernels && layer.weights.format->scaleKind == ScaleKind::Nv;
    if (&sibling != &layer && (hasOwnGlobal || sharedOf(sibling) != sharedOf(layer))) {
      return "scales of their own in " + sibling.name() + " and " + layer.name() +
             ", which vLLM fuses" + (hasOwnGlobal ? " (kernel-rules=off shares them)" : "");
    }
  }
  return "";
}

std::string stepToRunIn(const LayerScheme& layer) {
  const bool runs = !layer.steps.empty() && &layer.steps.front().kind() != &gptqStep();
  return runs ? "the step " + layer.steps.front().kind().key : "";
}

std::string quantizedAttentionIn(const ModelScheme& model) {
  if (model.attention.empty()) {
    return "";
  }
  const auto& [site, quantization] = model.attention.front();
  return site.name + " in " + quantization.description();
}

bool isUsualRule(const Quantization& quantization) {
  const Format& format = *quantization.format;
  return quantization.rule == RoundingRule{format.defaultRounding} && !quantization.pow2 &&
         quantization.clip == Clip();
}

OutputTensor scalarOutput(std::string name, float value) {
  return outputOf(std::move(name), {1}, ElementType::float32(),
                  [value] { return std::array{value}; });
}

OutputTensor valuesOutput(std::string name, Shape shape, ElementType type,
                          const std::function<std::vector<float>()>& values) {
  if (type.size != kBf16Size) {
    return outputOf(std::move(name), std::move(shape), ElementType::float32(), values);
  }
  return outputOf(std::move(name), std::move(shape), type, [values, format = type.format] {
    std::vector<float> own = values();
    const Extents extents{1, own.size()};
    return roundedMatrix({std::move(own)}, extents, {},
                         {.format = format, .scaling = {Scaling::Kind::None}})
        .codes;
  });
}

OutputTensor multipliersOutput(const LayerScheme& layer, const MatrixSource& matrix) {
  const Extents& extents = layer.extents();
  const Scaling::Kind kind = layer.weights.scaling.kind;
  const TileGrid grid = gridFor({1, extents.rows, extents.columns}, alongRows(layer.weights));
  const Shape shape = kind == Scaling::Kind::None || kind == Scaling::Kind::Tensor
                          ? Shape{extents.rows, 1}
                          : Shape{grid.tilesDown(), grid.tilesAcross()};
  return outputOf(layer.name() + ".weight_scale", shape, ElementType::float32(), [matrix, shape] {
    const std::vector<std::uint32_t>& words = matrix().scales.words;
    std::vector<float> multipliers(shape[0] * shape[1]);
    for (std::size_t index = 0; index < multipliers.size(); ++index) {
      multipliers[index] = 1 / floatFromBits(words[words.size() > 1 ? index : 0]);
    }
    return multipliers;
  });
}

}  // namespace taper
