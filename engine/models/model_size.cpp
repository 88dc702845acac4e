#include "engine/models/model_size.h"

#include "engine/network/attention.h"

namespace taper {
namespace {

std::size_t cacheBytesUnder(const LoadedModel& model, const RecipePlans& plans) {
  if (model.model().task() != ModelTask::Language) {
    return 0;
  }
  const auto& shape = std::get<TransformerShape>(model.model().shape);
  std::size_t bytes = 0;
  for (std::size_t site = 0; site < plans.bySite.size(); ++site) {
    if (!isCacheSite(model.site(site))) {
      continue;
    }
    const Extents token{shape.kvHeads, model.site(site).forward == Summed::Rows ? shape.valueSize()
                                                                                : shape.headSize};
    bytes += plans.bySite[site].servedBytes(token);
  }
  return bytes;
}

std::size_t bytesUnder(const LoadedModel& model, const LayerEntry& layer, const Recipe& recipe) {
  const SitePlan plan = planSite(recipe, model.site(layer.weightSite), RecipeUse::Inference);
  const Extents& extents = layer.weight->extents;
  const std::size_t coded =
      extents.columns - columnsLeftOut(*model.model().weights->find(layer.weight->name),
                                       plan.quantization, plan.steps);
  std::size_t bytes = quantizedBytes({extents.rows, coded}, plan.quantization) +
                      wideColumnsOf(plan.steps).size() * extents.rows * kBf16Size;
  for (const RecipeStep& step : plan.steps) {
    bytes += step.parameters().size() * step.parameterSize();
  }
  return bytes;
}

std::size_t storedBytesWithSteps(const WeightFile& file, const std::string& weight) {
  std::vector names{weight, WeightFile::wideNameOf(weight)};
  for (const StepKind* kind : stepKinds()) {
    names.push_back(WeightFile::stepNameOf(weight, *kind));
  }
  std::size_t bytes = 0;
  for (const std::string& name : names) {
    bytes += file.find(name) != nullptr ? file.find(name)->storedBytes() : 0;
  }
  return bytes;
}

}  // namespace

ModelSize sizeUnder(LoadedModel& model, const Recipe& recipe) {
  std::map<const Parameter*, std::size_t> bytes;
  for (const Parameter& parameter : model.net().parameters()) {
    bytes[&parameter] = model.model().weights->find(parameter.name)->storedBytes();
  }
  ModelSize size{.cacheBytes = cacheBytesUnder(model, model.plansOf(recipe))};
  double weights = 0;
  for (const LayerEntry& layer : model.layers()) {
    if (layer.tied) {
      continue;  // A tied layer's weights are made from the embedding when the model loads.
    }
    const SiteId& site = model.site(layer.weightSite);
    const Extents& extents = layer.weight->extents;
    const Quantization quantization = quantizationAt(recipe, site);
    const std::size_t own = bytesUnder(model, layer, recipe);
    bytes[layer.weight] = own;
    if (layer.kind != SiteKind::HighPrecision) {
      const int inputBits = quantizationAt(recipe, model.site(layer.inputSite)).format->bits;
      size.layers += 1;
      size.narrowLayers += std::max(quantization.format->bits, inputBits) <= 8 ? 1 : 0;
      size.bitsPerWeight += 8 * static_cast<double>(own);
      weights += static_cast<double>(extents.count());
    }
  }
  size.bitsPerWeight /= weights;
  for (const auto& [parameter, own] : bytes) {
    size.bytes += own;
  }
  return size;
}

ModelSize storedSize(const LoadedModel& model, const RecipePlans& plans) {
  const WeightFile& file = *model.model().weights;
  ModelSize size{.cacheBytes = cacheBytesUnder(model, plans)};
  for (const Tensor& tensor : file.dataset().tensors) {
    size.bytes += tensor.storedBytes();
  }
  double weights = 0;
  for (const LayerEntry& layer : model.layers()) {
    if (layer.kind != SiteKind::HighPrecision) {
      const Tensor& tensor = *file.find(layer.weight->name);
      const OperandPlan& input = plans.bySite[layer.inputSite];
      const Format* format = input.simulated ? input.simulated->format : input.format;
      size.layers += 1;
      const bool isNarrow =
          tensor.quantized ? tensor.quantized->codeBits <= 8 : tensor.type.size == 1;
      size.narrowLayers += isNarrow && format != nullptr && format->bits <= 8 ? 1 : 0;
      size.bitsPerWeight += 8 * static_cast<double>(storedBytesWithSteps(file, tensor.name));
      weights += static_cast<double>(layer.weight->extents.count());
    }
  }
  size.bitsPerWeight /= weights;
  return size;
}

}  // namespace taper
