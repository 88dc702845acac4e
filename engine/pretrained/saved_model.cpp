#include "engine/pretrained/saved_model.h"

#include <numeric>

#include <nlohmann/json.hpp>

#include "datasets/io/atomic_file.h"
#include "datasets/io/json_file.h"
#include "datasets/open_dataset.h"
#include "engine/cast.h"
#include "engine/network/linear.h"
#include "engine/scaling/presets.h"
#include "engine/scaling/recipe_file.h"

namespace taper {
namespace {

namespace fs = std::filesystem;

constexpr const char* kWeightsName = "model.safetensors";
/// The config comes last, as it makes the folder a model.
constexpr std::array kSavedNames{kWeightsName, PretrainedModel::kRecipeName, "tokenizer.json",
                                 "tokenizer_config.json", "config.json"};

/// A hidden folder within the model's, from which the files move into place once all are written.
class Staging {
public:
  explicit Staging(const Path& folder) : folder_(folder) {
    std::error_code error;
    isNew_ = fs::create_directories(folder, error);
    std::string name = folder / ".taper-XXXXXX";
    if (error || ::mkdtemp(name.data()) == nullptr) {
      refuse(folder, "cannot be written: " + (error ? error.message() : lastSystemError()));
    }
    path_ = name;
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  ~Staging() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
    if (isNew_) {
      fs::remove(folder_, ignored);  // Only if it is empty.
    }
  }

  const Path& path() const { return path_; }

  /// An earlier model's tokenizer goes, if this one has none.
  void commit() const {
    for (const char* name : kSavedNames) {
      std::error_code error;
      if (fs::exists(path_ / name, error)) {
        fs::rename(path_ / name, folder_ / name, error);
      } else {
        fs::remove(folder_ / name, error);
      }
      if (error) {
        refuse(folder_ / name, "cannot be written: " + error.message());
      }
    }
  }

private:
  Path folder_;
  Path path_;
  bool isNew_ = false;
};

/// Nothing if Taper did not save it. Only a fine-tuned model has all its tensors in FP32.
std::optional<SavedKind> kindSavedIn(const Path& folder) {
  try {
    const Dataset weights = openDataset({{folder / kWeightsName}}, {});
    if (!fs::exists(folder / PretrainedModel::kRecipeName) ||
        weights.tensors.front().quantizedAs == nullptr) {
      return std::nullopt;
    }
    const auto isNarrow = [](const Tensor& tensor) {
      return tensor.quantizedAs != nullptr && tensor.quantizedAs->bits < 32;
    };
    return std::ranges::any_of(weights.tensors, isNarrow) ? SavedKind::Quantized
                                                          : SavedKind::FineTuned;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

void writeModelFolder(const PretrainedModel& source, Dataset tensors, const Recipe& storage,
                      const Recipe& recipe, const Path& folder, const Job& job) {
  const Staging staging(folder);
  CastRequest request{storage, std::vector<std::size_t>(tensors.tensors.size()),
                      staging.path() / kWeightsName};
  std::iota(request.tensors.begin(), request.tensors.end(), 0);
  Workspace workspace(std::move(tensors));
  if (const CastResult result = castTensors(workspace, request, job); !result.skipped.empty()) {
    refuse(folder, "cannot be written: " + result.skipped.front().text());
  }
  saveRecipe(recipe, staging.path() / PretrainedModel::kRecipeName);
  for (const char* name : {"tokenizer.json", "tokenizer_config.json"}) {
    if (std::error_code ignored; fs::exists(source.folder / name, ignored)) {
      const File file = File::open(source.folder / name);
      writeWholeFile(staging.path() / name, file.readText(0, file.stamp().size));
    }
  }
  nlohmann::json config = readJsonFile(source.folder / "config.json");
  if (source.gelu != GeluForm::Configured) {
    config[PretrainedModel::kGeluKey] =
        evaluationFields().textsOf({.gelu = source.gelu}).at("gelu");
  }
  writeWholeFile(staging.path() / "config.json", jsonText(config, 2) + "\n");
  staging.commit();
}

/// A tensor that goes into no product keeps its 16 bits, if it has just those.
Settings storageOf(const Tensor& tensor) {
  const Format* format = tensor.quantizedAs != nullptr ? tensor.quantizedAs : tensor.type.format;
  return format != nullptr && format->bits == 16 ? Settings{.format = format} : Settings();
}

std::vector<float> smoothedValues(const WeightFile& file, Parts& parts, const Parameter& weight,
                                  const Smoothing& smoothing) {
  std::vector<float> values =
      file.loadPrepared(weight.name, weight.extents, {.smoothing = smoothing});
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

void checkModelOutput(const Path& folder, const Path& source, SavedKind kind) {
  std::error_code ignored;
  if (fs::equivalent(folder, source, ignored)) {
    refuse(folder, "is the model that is being read; choose another folder");
  }
  const std::optional<SavedKind> saved = kindSavedIn(folder);
  if (saved == SavedKind::FineTuned && kind == SavedKind::Quantized) {
    refuse(folder, "holds a fine-tuned model, which would be lost; name a new folder");
  }
  for (const char* name : kSavedNames) {
    if (!saved && fs::exists(folder / name, ignored)) {
      refuse(folder, std::string("has a ") + name +
                         ", and is no model that Taper saved; name a new folder");
    }
  }
  const Staging trial(folder);
}

void protectModelInputs(const PretrainedModel& model, const Path& data, const Path& output) {
  protectInputs(model.weights->dataset(), output);
  const auto isIt = [&](const char* name) { return isSameFile(output, model.folder / name); };
  if (isSameFile(output, data) || std::ranges::any_of(kSavedNames, isIt)) {
    refuse(output, "is being read, or belongs to the model; choose another name");
  }
}

void saveQuantizedModel(LoadedModel& model, const Recipe& recipe, const Path& folder,
                        const Job& job) {
  checkModelOutput(folder, model.model().folder, SavedKind::Quantized);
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
  checkModelOutput(folder, source.folder, SavedKind::FineTuned);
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
