#include "engine/models/loaded_model.h"

#include <fmt/core.h>

#include "engine/present/text.h"
#include "kernels/base/input_error.h"
#include "kernels/cpu/host.h"

namespace taper {
namespace {

void requireMemoryFor(const PretrainedModel& model, const ModelData& data) {
  // The estimate covers the FP32 weights, a 16-bit copy of them, and the logits of three windows.
  std::size_t bytes = 0;
  for (const Tensor& tensor : model.weights->dataset().tensors) {
    bytes += tensor.count() * (kFloatSize + kBf16Size);
  }
  if (const auto* shape = std::get_if<TransformerShape>(&model.shape)) {
    bytes += 3 * data.context * shape->vocabulary * kFloatSize;
  }
  if (const std::size_t room = availableMemory(); bytes > room) {
    refuse(model.folder, fmt::format("needs about {} to run beside its FP32 self, and {} is free",
                                     bytesText(bytes), bytesText(room)));
  }
}

}  // namespace

bool ModelSetup::predictsAs(const ModelSetup& other) const {
  const auto essentials = [](const ModelSetup& setup) {
    const ModelSettings& own = setup.settings;
    return std::tie(setup.model, setup.data, own.context, own.range, own.columns, own.standardizeBy,
                    own.gelu);
  };
  return essentials(*this) == essentials(other);
}

LoadedModel::LoadedModel(const ModelSetup& setup, Device& device, const Job& job)
    : settings_(setup.settings),
      model_(openPretrained(setup.model, settings_.gelu, job.quiet())),
      data_(openModelData(model_, setup.data, settings_, job)),
      net_(device.compute(), 0),
      device_(device.description()),
      notes_(device.warnings()) {
  data_->windowsOf(ModelData::Part::All);
  if (device.usesHostMemory()) {
    requireMemoryFor(model_, *data_);
  }
  network_ = model_.network(net_, Pretraining::Learning::None, 0, job);
  notes_.insert(notes_.end(), model_.notes.begin(), model_.notes.end());
  notes_.insert(notes_.end(), data_->notes.begin(), data_->notes.end());
}

void LoadedModel::use(const Recipe& recipe, const Job& job) {
  net_.sites().setRecipe(recipe, RecipeUse::Inference);
  net_.sites().begin({.kind = Pass::Kind::Inference});
  for (const LayerEntry& layer : layers()) {
    job.check();
    const RecipeSteps ofWeights = net_.sites().planOf(layer.weightSite).steps;
    if (const RecipeSteps ofInput = net_.sites().planOf(layer.inputSite).steps;
        ofWeights != ofInput) {
      const auto [own, other] = std::ranges::mismatch(ofWeights, ofInput);
      throw InputError(fmt::format(
          "recipe {}: the weights and the input of {} must have the same {}; "
          "give it to '{}.*'",
          recipe.name, layer.name, (own != ofWeights.end() ? own : other)->kind().key, layer.name));
    }
    net_.operandsOf(layer);
  }
}

Array LoadedModel::runStages(IndexRange stages, const Batch& batch, Array stream, const Job& job,
                             const Pass::OnInput& onInput) {
  net_.sites().begin({.kind = net_.sites().pass().kind, .onInput = onInput});
  for (std::size_t stage = stages.begin; stage < stages.end; ++stage) {
    job.check();
    stream = network_->runStage(stage, batch.input, std::move(stream));
  }
  return stream;
}

Array LoadedModel::copyOf(const Array& stream) const {
  return stream ? net_.write({stream}, kFloatSize) : Array();
}

}  // namespace taper
