#pragma once

#include <map>

#include "datasets/tensor/tensor.h"
#include "engine/models/families/families.h"
#include "engine/network/network_context.h"

namespace taper {

/// Reads a checkpoint's tensors as a network's parameters.
class WeightFile final : public ParameterSource {
public:
  /// Names the tensor in which a quantized checkpoint keeps the parameters of a weight's step.
  static std::string stepNameOf(const std::string& weight, const StepKind& kind);

  /// Throws InputError. Names lose the prefixes that torch.compile and DistributedDataParallel add.
  WeightFile(const Path& folder, const Architecture& architecture, const Job& job);

  const Dataset& dataset() const { return dataset_; }
  /// Returns the tensor of that name, or null if there is none.
  const Tensor* find(const std::string& name) const;

  void check(const std::string& name, const Extents& extents) const override {
    require(name, extents);
  }
  std::vector<float> loadRows(const std::string& name, const Extents& extents,
                              std::span<const IndexRange> rows, const Job& job) const override;
  std::vector<float> loadPrepared(const std::string& name, const Extents& extents,
                                  const OperandPlan& plan) const override;
  /// Whether the file has both matrices, and they differ in some value.
  bool differ(const std::string& first, const std::string& second, const Extents& extents,
              const Job& job) const;
  /// Returns a parameter's values, or its gradient, as a tensor in the file's layout. `values` is
  /// called only when that tensor is read.
  Tensor asStored(const Parameter& parameter, std::function<std::vector<float>()> values) const;

  /// Throws InputError if the file has a tensor that the network does not use.
  void requireAllUsed(NetworkContext& net) const;

private:
  bool isTransposed(const Tensor& tensor) const;
  std::vector<float> rowsOf(const Tensor& tensor, const Extents& extents,
                            std::span<const IndexRange> rows, const Job& job) const;
  /// Returns the steps that were applied to a weight before it was stored.
  RecipeSteps stepsOf(const std::string& name, const Extents& extents) const;
  const Tensor& require(const std::string& name, const Extents& extents) const;

  Path folder_;
  bool storesTransposed_;
  std::vector<std::string> unusedPrefixes_;
  Dataset dataset_;
  std::map<std::string, std::size_t> places_;
};

}  // namespace taper
