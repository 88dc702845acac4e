#include "engine/models/data/example_data.h"

#include <fmt/core.h>

#include "datasets/conventions/model_folder.h"
#include "datasets/tensor/tensor_data.h"
#include "engine/models/families/shared_keys.h"
#include "engine/present/text.h"
#include "kernels/base/input_error.h"

namespace taper {

const Tensor* arrayNamed(const Dataset& arrays, std::string_view name) {
  const auto found = std::ranges::find(arrays.tensors, name, &Tensor::name);
  return found != arrays.tensors.end() ? &*found : nullptr;
}

ExampleData::ExampleData(const PretrainedModel& model) {
  const ConfigFile config(model.folder / "config.json", readModelConfig);
  const std::optional<ConfigFile> names = config.section("id2label");
  classNames_.resize(classCountIn(config));
  for (std::uint32_t index = 0; index < classCount(); ++index) {
    const std::string number = std::to_string(index);
    classNames_[index] = names ? names->text(number.c_str(), number) : number;
    std::set<std::string> keys{lookupKey(classNames_[index])};
    for (const std::string& synonym : splitList(classNames_[index], ",")) {
      keys.insert(lookupKey(synonym));
    }
    keys.erase("");
    for (const std::string& key : keys) {
      bySynonym_.emplace(key, index);
    }
  }
}

// A name comes first, since a class may be called by a number that is not its own.
std::optional<std::uint32_t> ExampleData::classNamed(const std::string& name) const {
  if (std::ranges::count(classNames_, name) == 1) {
    return std::ranges::find(classNames_, name) - classNames_.begin();
  }
  if (const std::optional<double> number = parseNumber<double>(name)) {
    const bool isClass = *number >= 0 && *number < static_cast<double>(classCount()) &&
                         *number == std::floor(*number);
    return isClass ? std::optional(static_cast<std::uint32_t>(*number)) : std::nullopt;
  }
  const std::string key = lookupKey(name);
  if (classCount() == 2 && !bySynonym_.contains(key) && (key == "true" || key == "false")) {
    return key == "true" ? 1 : 0;
  }
  return bySynonym_.count(key) == 1 ? std::optional(bySynonym_.find(key)->second) : std::nullopt;
}

void ExampleData::readLabels(const Dataset& arrays, std::size_t count, const Job& job) {
  const Tensor* tensor = arrayNamed(arrays, "labels");
  tensor = tensor != nullptr ? tensor : arrayNamed(arrays, "label");
  if (tensor == nullptr) {
    return;
  }
  if (tensor->count() != count) {
    refuse(tensor->file, fmt::format("has {} for {}", countText(tensor->count(), "label"),
                                     countText(count, "example")));
  }
  for (const float label : floatsOf(*tensor, job)) {
    if (label < 0 || label >= static_cast<float>(classCount()) || label != std::floor(label)) {
      refuse(tensor->file, fmt::format("label {} is {}, but the model's classes are 0 to {}",
                                       labels_.size(), label, classCount() - 1));
    }
    addLabel(static_cast<std::uint32_t>(label));
  }
}

void ExampleData::finish(std::size_t count, const DataRequest& request) {
  if (count == 0) {
    refuse(request.path, "has no examples");
  }
  hasLabels = !labels_.empty();
  totalSize = count;
  range = rangeIn(request.settings.range, "range", totalSize);
}

Array ExampleData::labelsOf(const Sample& sample, Compute& compute) const {
  std::vector<std::uint32_t> labels(sample.starts.size());
  std::ranges::transform(sample.starts, labels.begin(),
                         [this](std::size_t own) { return hasLabels ? labels_[own] : 0; });
  return compute.arrayOf(labels, {labels.size(), 1});
}

}  // namespace taper
