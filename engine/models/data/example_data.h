#pragma once

#include <map>

#include "engine/models/data/data_kinds.h"

namespace taper {

/// What a classifier's kinds of data share: the classes, and a label for each example.
class ExampleData : public ModelData {
public:
  std::string answerText(std::uint32_t answer) const final { return classNames_.at(answer); }

protected:
  explicit ExampleData(const PretrainedModel& model);

  std::size_t classCount() const { return classNames_.size(); }
  /// Finds a class by its number, by its name in config.json, or by one of the synonyms that commas
  /// part there, if no other class has it. Case, spaces and punctuation do not count.
  std::optional<std::uint32_t> classNamed(const std::string& name) const;
  /// Takes the labels of an .npz file, if it has them. Throws InputError if they do not fit.
  void readLabels(const Dataset& arrays, std::size_t count, const Job& job);
  void addLabel(std::uint32_t label) { labels_.push_back(label); }
  /// Call this once all `count` examples are known. Either all have a label, or none.
  void finish(std::size_t count, const DataRequest& request);
  Array labelsOf(const Sample& sample, Compute& compute) const;

private:
  std::vector<std::string> classNames_;
  std::multimap<std::string, std::uint32_t> bySynonym_;
  std::vector<std::uint32_t> labels_;
};

/// Returns the array of this name, or null.
const Tensor* arrayNamed(const Dataset& arrays, std::string_view name);

}  // namespace taper
