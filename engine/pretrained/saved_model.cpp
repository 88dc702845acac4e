#include "engine/pretrained/saved_model.h"

#include <numeric>

#include "datasets/io/atomic_file.h"
#include "engine/cast.h"
#include "engine/network/linear.h"
#include "engine/scaling/presets.h"
#include "engine/scaling/recipe_file.h"

namespace taper {
namespace {

namespace fs = std::filesystem;

void writeModelFolder(const PretrainedModel& source, Dataset tensors, const Recipe& storage,
                      const Recipe& recipe, const Path& folder, const Job& job) {
  checkModelOutput(folder, source.folder);
  std::error_code error;
  const bool isNew = fs::create_directories(folder, error);
  if (error) {
    refuse(folder, "cannot be made: " + error.message());
  }
  CastRequest request{storage, std::vector<std::size_t>(tensors.tensors.size()),
                      folder / "model.safetensors"};
  std::iota(request.tensors.begin(), request.tensors.end(), 0);
  Workspace workspace(std::move(tensors));
  try {
    const CastResult result = castTensors(workspace, request, job);
    if (!result.skipped.empty()) {
      fs::remove(request.output, error);
      refuse(folder, "could not be written: " + result.skipped.front().text());
    }
  } catch (...) {
    if (isNew) {
      fs::remove(folder, error);
    }
    throw;
  }
  saveRecipe(recipe, folder / PretrainedModel::kRecipeName);
  for (const char* name : {"config.json", "tokenizer.json", "tokenizer_config.json"}) {
    if (fs::exists(source.folder / name, error)) {
      const File file = File::open(source.folder / name);
      writeWholeFile(folder / name, file.readText(0, file.stamp().size));
    }
  }
}

/// A tensor that goes into no product keeps its 16 bits, if it has just those.
Settings storageOf(const Tensor& tensor) {
  const Format* format = tensor.quantizedAs != nullptr ? tensor.quantizedAs : tensor.type.format;
  return format != nullptr && format->bits == 16 ? Settings{.format = format} : Settings();
}

std::vector<float> smoothedValues(const WeightFile& file, Parts& parts, const Parameter& weight,
                                  const Smoothing& smoothing) {
  std::vector<float> values = file.loadSmoothed(weight.name, weight.extents, smoothing);
  if (!values.empty()) {
    return values;
  }
  values = parts.compute().read(weight.values);
  const std::span<const float> factors = smoothing.factors();
  for (std::size_t index = 0; index < values.size() && !factors.empty(); ++index) {
    values[index] *= factors[index % factors.size()];
  }
  return values;
}

std::vector<float> adaptedValues(Parts& parts, const LayerEntry& layer) {
  Compute& compute = parts.compute();
  const Array values = compute.array(layer.weight->extents);
  compute.run(
      op::Decode{.operand = parts.operandsOf(layer).byColumns.view(), .out = values.floats()},
      {values.count()});
  multiply(compute, {layer.widening->values}, byRows(layer.narrowing->values), {values});
  return compute.read(values);
}

const LayerEntry* layerOwning(const Parameter& parameter, const Parts& parts) {
  const auto found = std::ranges::find_if(parts.layers(), [&](const LayerEntry& layer) {
    return layer.weight == &parameter && !layer.tied;
  });
  return found != parts.layers().end() ? &*found : nullptr;
}

}  // namespace

void checkModelOutput(const Path& folder, const Path& source) {
  std::error_code ignored;
  if (fs::equivalent(folder, source, ignored)) {
    refuse(folder, "is the model that is being read; choose another folder");
  }
  const bool usable =
      fs::is_directory(folder, ignored) &&
      (fs::is_empty(folder, ignored) || fs::exists(folder / PretrainedModel::kRecipeName, ignored));
  if (fs::exists(folder, ignored) && !usable) {
    refuse(folder,
           "is there already, and is no model that Taper saved; name a new or empty folder");
  }
}

void saveQuantizedModel(LoadedModel& model, const Recipe& recipe, const Path& folder,
                        const Job& job) {
  const WeightFile& file = *model.model().weights;
  Parts& parts = model.parts();
  Dataset tensors;
  Recipe storage = recipeNamed("fp32");
  for (const Parameter& parameter : parts.parameters()) {
    const LayerEntry* layer = layerOwning(parameter, parts);
    const Smoothing smoothing =
        layer != nullptr ? recipe.smoothingFor(parameter.name) : Smoothing();
    tensors.tensors.push_back(file.asStored(parameter, [&file, &parts, &parameter, smoothing] {
      return smoothedValues(file, parts, parameter, smoothing);
    }));
    Settings settings = layer != nullptr
                            ? settingsOf(quantizationAt(recipe, model.site(layer->weightSite)))
                            : storageOf(*file.find(parameter.name));
    settings.axes.reset();
    storage.overrides.push_back({patternFor(parameter.name), settings});
    if (const std::span<const float> factors = smoothing.factors(); smoothing) {
      tensors.tensors.push_back(tensorOfFloats(layer->name + WeightFile::kSmoothingEnding,
                                               {factors.size()}, {factors.begin(), factors.end()}));
    }
  }
  writeModelFolder(model.model(), std::move(tensors), storage, recipe, folder, job);
}

void saveTrainedModel(const PretrainedModel& source, Parts& parts, const Recipe& recipe,
                      const Path& folder, const Job& job) {
  Dataset tensors;
  for (const Parameter& parameter : parts.parameters()) {
    if (source.weights->find(parameter.name) == nullptr) {
      continue;  // It is half of an adapter.
    }
    const LayerEntry* layer = layerOwning(parameter, parts);
    tensors.tensors.push_back(source.weights->asStored(parameter, [&parts, &parameter, layer] {
      const bool adapted = layer != nullptr && layer->narrowing != nullptr;
      return adapted ? adaptedValues(parts, *layer) : parts.compute().read(parameter.values);
    }));
  }
  writeModelFolder(source, std::move(tensors), recipeNamed("fp32"), recipe, folder, job);
}

}  // namespace taper
