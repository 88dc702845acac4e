#include "engine/models/saved_model.h"

#include <numeric>

#include <nlohmann/json.hpp>

#include "datasets/conventions/model_folder.h"
#include "datasets/io/atomic_file.h"
#include "datasets/io/json_file.h"
#include "engine/network/linear.h"
#include "engine/output/output_kind.h"
#include "engine/quantize/cast.h"
#include "engine/recipe/presets.h"
#include "engine/recipe/recipe_file.h"
#include "kernels/network/block_codes.h"

namespace taper {
namespace {

namespace fs = std::filesystem;

/// Moves a model's files into place, and removes any files left from an earlier model.
void moveModelFiles(const Path& staging, const Path& folder) {
  std::error_code error;
  const auto requireDone = [&error](const Path& file) {
    if (error) {
      refuse(file, "cannot be written: " + error.message());
    }
  };
  std::vector<Path> earlier = modelFilesIn(folder);
  for (const char* name : kSavedModelNames) {
    if (fs::exists(staging / name, error)) {
      fs::rename(staging / name, folder / name, error);
      requireDone(folder / name);
      std::erase(earlier, folder / name);
    }
  }
  for (const Path& file : earlier) {
    fs::remove(file, error);
    requireDone(file);
  }
}

std::vector<float> adaptedValues(NetworkContext& net, const LayerEntry& layer) {
  Compute& compute = net.compute();
  const Array values = compute.array(layer.weight->extents);
  const Operand rounded = expanded(compute, net.operandsOf(layer).byColumns);
  compute.run(op::Decode{.operand = rounded.view(), .out = values.floats()}, {values.count()});
  multiply(compute, {layer.loraB->values}, byRows(layer.loraA->values), {values});
  return compute.read(values);
}

}  // namespace

nlohmann::json savedConfigOf(const PretrainedModel& source) {
  nlohmann::json config = readModelConfig(source.folder / "config.json");
  // The weights that are written are no longer in another tool's layout.
  for (const char* key : {"quantization_config", "compression_config", "quantization"}) {
    config.erase(key);
  }
  if (source.gelu != GeluForm::Configured) {
    config[PretrainedModel::kGeluKey] =
        evaluationFields().textsOf({.gelu = source.gelu}).at("gelu");
    // These are Transformers' names for the forms, so that it runs a fine-tuned model the same.
    constexpr std::array kForms{"gelu", "gelu_new", "quick_gelu"};
    for (const char* key :
         {"activation_function", "hidden_act", "hidden_activation", "activation"}) {
      if (config.contains(key)) {
        config[key] = kForms.at(static_cast<std::size_t>(source.gelu) - 1);
      }
    }
  }
  return config;
}

void writeModelFolder(const PretrainedModel& source, const Path& folder,
                      const std::function<void(const Path& staging)>& write) {
  std::error_code ignored;  // Creating the temporary folder reports any failure.
  const bool isNew = fs::create_directories(folder, ignored);
  try {
    const TemporaryFolder staging(folder, folder);
    write(staging.path());
    for (const char* name : kCopiedModelNames) {
      if (fs::exists(source.folder / name, ignored)) {
        const File file = File::open(source.folder / name);
        writeWholeFile(staging.path() / name, file.readText(0, file.stamp().size));
      }
    }
    moveModelFiles(staging.path(), folder);
  } catch (...) {
    if (isNew) {
      fs::remove(folder, ignored);
    }
    throw;
  }
}

const LayerEntry* layerOwning(const Parameter& parameter, const NetworkContext& net) {
  const auto found = std::ranges::find_if(net.layers(), [&](const LayerEntry& layer) {
    return layer.weight == &parameter && !layer.tied;
  });
  return found != net.layers().end() ? &*found : nullptr;
}

void saveTrainedModel(const PretrainedModel& source, NetworkContext& net, const Recipe& recipe,
                      const Path& folder, const Job& job) {
  Dataset tensors;
  for (const Parameter& parameter : net.parameters()) {
    if (source.weights->find(parameter.name) == nullptr) {
      continue;  // This parameter is one of a LoRA adapter's two matrices.
    }
    const LayerEntry* layer = layerOwning(parameter, net);
    tensors.tensors.push_back(source.weights->asStored(parameter, [&net, &parameter, layer] {
      const bool adapted = layer != nullptr && layer->loraA != nullptr;
      return adapted ? adaptedValues(net, *layer)
                     : net.compute().read(net.storage().read(parameter.values));
    }));
  }
  // Transformers loads the type that the config names, and 16 bits would round a fine-tuning away.
  nlohmann::json config = savedConfigOf(source);
  for (const char* key : {"dtype", "torch_dtype"}) {
    if (config.contains(key)) {
      config[key] = "float32";
    }
  }
  writeModelFolder(source, folder, [&](const Path& staging) {
    CastRequest request{recipeNamed("fp32"), std::vector<std::size_t>(tensors.tensors.size()),
                        staging / kModelWeightsName};
    request.allTensors = true;
    std::iota(request.tensors.begin(), request.tensors.end(), 0);
    Workspace workspace(std::move(tensors));
    if (const CastResult result = castTensors(workspace, request, job); !result.skipped.empty()) {
      refuse(folder, "cannot be written: " + result.skipped.front().text());
    }
    saveRecipe(withoutGptq(recipe), staging / kModelRecipeName);
    writeWholeFile(staging / "config.json", jsonText(config, 2) + "\n");
  });
}

}  // namespace taper
