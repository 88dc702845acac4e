#pragma once

#include "engine/models/row_store.h"
#include "engine/models/weight_file.h"
#include "engine/quantize/rounded_matrix.h"

namespace taper {

/// A checkpoint's parameters, and on disk beside them the weights that GPTQ has made of them.
class FittedWeights final : public ParameterSource {
public:
  explicit FittedWeights(std::shared_ptr<const WeightFile> file) : file_(std::move(file)) {}

  void add(const std::string& name, const OperandPlan& plan, RoundedMatrix matrix);
  /// Whether GPTQ has already rounded these weights under this plan, here or before they were
  /// saved.
  bool has(const Parameter& weight, const OperandPlan& plan) const;
  /// Returns what `add` was given, if anything.
  std::optional<RoundedMatrix> find(const std::string& name, const OperandPlan& plan) const;

  void check(const std::string& name, const Extents& extents) const override {
    file_->check(name, extents);
  }
  std::vector<float> loadRows(const std::string& name, const Extents& extents,
                              std::span<const IndexRange> rows, const Job& job) const override {
    return file_->loadRows(name, extents, rows, job);
  }
  std::vector<float> loadPrepared(const std::string& name, const Extents& extents,
                                  const OperandPlan& plan) const override;
  std::optional<RoundedMatrix> loadRounded(const std::string& name, const Extents& extents,
                                           const OperandPlan& plan) const override;

private:
  struct Stored {
    OperandPlan plan;
    RoundedMatrix outline;  ///< Without its codes, the words of its scales, and its wide weights.
    RowStore::Entry codes;
    RowStore::Entry words;
    RowStore::Entry wide;
  };

  const Stored* storedFor(const std::string& name, const OperandPlan& plan) const;

  std::shared_ptr<const WeightFile> file_;
  std::optional<RowStore> store_;
  std::multimap<std::string, Stored> stored_;
};

}  // namespace taper
