#include "engine/models/weight_file.h"

#include <algorithm>
#include <ranges>
#include <set>

#include <fmt/core.h>

#include "datasets/open/open_dataset.h"
#include "datasets/tensor/tensor_data.h"
#include "kernels/base/transpose.h"

namespace taper {
namespace {

/// Older checkpoints also saved buffers whose values follow from the config.
bool isBuffer(const std::string& name) {
  return name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") ||
         name.ends_with("rotary_emb.inv_freq");
}

/// Prefers the standard weight files, since the folder may also hold dumps and adapters.
Path weightsIn(const Path& folder) {
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (std::error_code ignored; std::filesystem::exists(folder / name, ignored)) {
      return folder / name;
    }
  }
  return folder;
}

}  // namespace

std::string WeightFile::stepNameOf(const std::string& weight, const StepKind& kind) {
  return weight.ends_with(".weight") ? weight.substr(0, weight.rfind('.') + 1) + kind.key : "";
}

WeightFile::WeightFile(const Path& folder, bool asGpt2, const Job& job)
    : folder_(folder), asGpt2_(asGpt2), dataset_(openDataset({{weightsIn(folder)}}, job)) {
  for (std::size_t place = 0; place < dataset_.tensors.size(); ++place) {
    places_[dataset_.tensors[place].name] = place;
  }
}

const Tensor* WeightFile::find(const std::string& name) const {
  const auto found = places_.find(name);
  return found != places_.end() ? &dataset_.tensors[found->second] : nullptr;
}

bool WeightFile::isTransposed(const Tensor& tensor) const {
  return asGpt2_ && tensor.shape.size() == 2 && tensor.name.find(".c_") != std::string::npos;
}

const Tensor& WeightFile::require(const std::string& name, const Extents& extents) const {
  const Tensor* tensor = find(name);
  if (tensor == nullptr) {
    const auto skipped = std::ranges::find(dataset_.skipped, name, &Skipped::name);
    refuse(folder_, skipped != dataset_.skipped.end()
                        ? skipped->text()
                        : "lacks the tensor " + name + ", which its config.json calls for");
  }
  Shape wanted{extents.rows, extents.columns};
  if (isTransposed(*tensor)) {
    std::swap(wanted[0], wanted[1]);
  } else if (extents.rows == 1 && tensor->shape.size() != 2) {
    wanted = {extents.columns};
  }
  if (tensor->shape != wanted) {
    refuse(tensor->file, fmt::format("{} has the shape {}, but config.json calls for {}", name,
                                     shapeText(tensor->shape), shapeText(wanted)));
  }
  // Loading only the values would leave out what the scheme does to the layer's inputs.
  if (!tensor->scheme().empty()) {
    refuse(tensor->file,
           fmt::format("{} is quantized already ({}, {}), and Taper does not run other "
                       "tools' schemes; 'taper compare' sets it beside its original",
                       name, tensor->scheme(), tensor->typeName()));
  }
  if (tensor->type.isInteger()) {
    refuse(tensor->file, fmt::format("{} holds {}, not real numbers", name, tensor->typeName()));
  }
  return *tensor;
}

std::vector<float> WeightFile::rowsOf(const Tensor& tensor, const Extents& extents,
                                      const Job& job) const {
  return isTransposed(tensor) ? transposedValues(floatsOf(tensor, job), extents.rows)
                              : floatsOf(tensor, job);
}

RecipeSteps WeightFile::stepsOf(const std::string& name, const Extents& extents) const {
  RecipeSteps steps;
  for (const StepKind* kind : stepKinds()) {
    if (const std::string own = stepNameOf(name, *kind); find(own) != nullptr) {
      steps.emplace_back(*kind, floatsOf(require(own, {1, extents.columns}), {}));
    }
  }
  return steps;
}

std::vector<float> WeightFile::loadPrepared(const std::string& name, const Extents& extents,
                                            const OperandPlan& plan) const {
  const Tensor& tensor = require(name, extents);
  const bool isStoredSo =
      (plan.simulated ? plan.simulated->format == tensor.quantizedAs() : !plan.steps.empty()) &&
      stepsOf(name, extents) == plan.steps;
  return isStoredSo ? rowsOf(tensor, extents, {}) : std::vector<float>();
}

std::vector<float> WeightFile::load(const std::string& name, const Extents& extents,
                                    const Job& job) const {
  const Tensor& tensor = require(name, extents);
  std::vector<float> values = rowsOf(tensor, extents, job);
  const RecipeSteps steps = stepsOf(name, extents);
  for (const RecipeStep& step : steps | std::views::reverse) {
    for (std::size_t first = 0; first < values.size(); first += extents.columns) {
      step.kind().undo(step.parameters(), std::span(values).subspan(first, extents.columns));
    }
  }
  if (std::ranges::count_if(values, [](float value) { return !isFinite(value); }) > 0) {
    refuse(tensor.file, name + " has values that are NaN or Inf");
  }
  return values;
}

Tensor WeightFile::asStored(const Parameter& parameter,
                            std::function<std::vector<float>()> values) const {
  const Tensor& stored = *find(parameter.name);
  const std::size_t columns = isTransposed(stored) ? parameter.extents.columns : 0;
  Tensor tensor{.name = stored.name, .shape = stored.shape};
  tensor.axes = (columns > 0 ? Axes{0, 0} : Axes{}).within(stored.shape.size());
  tensor.open = [columns, values = std::move(values)](const Job& /*job*/) {
    return bytesInMemory(columns > 0 ? transposedValues(values(), columns) : values());
  };
  return tensor;
}

void WeightFile::requireAllUsed(NetworkContext& net, const Job& job) const {
  std::set<std::string> used;
  for (const Parameter& parameter : net.parameters()) {
    used.insert(parameter.name);
    for (const StepKind* kind : stepKinds()) {
      used.insert(stepNameOf(parameter.name, *kind));
    }
  }
  for (const LayerEntry& layer : net.layers()) {
    const std::string name = layer.name + ".weight";
    if (layer.tied && used.insert(name).second && find(name) != nullptr &&
        load(name, layer.weight->extents, job) != net.compute().read(layer.weight->values)) {
      refuse(folder_, fmt::format("config.json ties {} to {}, but their values differ", name,
                                  layer.weight->name));
    }
  }
  for (const Tensor& tensor : dataset_.tensors) {
    if (!used.contains(tensor.name) && !isBuffer(tensor.name)) {
      refuse(tensor.file, "has the tensor " + tensor.name +
                              ", for which the layers that config.json describes have no place");
    }
  }
}

}  // namespace taper
