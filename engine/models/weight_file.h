#pragma once

#include <map>

#include "datasets/tensor/tensor.h"
#include "engine/models/families/families.h"
#include "engine/network/network_context.h"
#include "engine/quantize/rounded_matrix.h"

namespace taper {

/// Reads a checkpoint's tensors as a network's parameters.
class WeightFile final : public ParameterSource {
public:
  /// Names the tensor in which a quantized checkpoint keeps the parameters of a weight's step.
  static std::string stepNameOf(const std::string& weight, const StepKind& kind);

  /// Names the tensor that has the weights of the inputs that stay in BF16.
  static std::string wideNameOf(const std::string& weight);

  /// Throws InputError. Names lose the prefixes that torch.compile and DistributedDataParallel add.
  WeightFile(const Path& folder, const Architecture& architecture, const Job& job);

  const Dataset& dataset() const { return dataset_; }
  /// Returns a parameter's shape in the file's layout, with any columns that it keeps apart.
  Shape shapeOf(const Parameter& parameter) const;
  /// Whether a matrix is stored with a row for each input.
  bool isTransposed(const Tensor& tensor) const;
  /// Returns the tensor of that name, or null if there is none.
  const Tensor* find(const std::string& name) const;

  void check(const std::string& name, const Extents& extents) const override {
    require(name, codedExtentsOf(name, extents));
  }
  std::vector<float> loadRows(const std::string& name, const Extents& extents,
                              std::span<const IndexRange> rows, const Job& job) const override;
  std::vector<float> loadPrepared(const std::string& name, const Extents& extents,
                                  const OperandPlan& plan) const override;
  std::optional<RoundedMatrix> loadRounded(const std::string& name, const Extents& extents,
                                           const OperandPlan& plan) const override {
    return isStoredAs(name, extents, plan) ? std::optional(storedMatrix(name, extents))
                                           : std::nullopt;
  }
  /// Whether the stored weights have already had the plan's steps, and any simulated rounding.
  bool isStoredAs(const std::string& name, const Extents& extents, const OperandPlan& plan) const;
  /// Returns the codes and scales of weights that Taper saved in a format of at most 8 bits.
  RoundedMatrix storedMatrix(const std::string& name, const Extents& extents) const;
  /// Whether the file has both matrices, and they differ in some value.
  bool differ(const std::string& first, const std::string& second, const Extents& extents,
              const Job& job) const;
  /// Returns a parameter's values, or its gradient, as a tensor in the file's layout. `values` is
  /// called only when that tensor is read.
  Tensor asStored(const Parameter& parameter, std::function<std::vector<float>()> values) const;

  /// Throws InputError if the file has a tensor that the network does not use.
  void requireAllUsed(NetworkContext& net) const;

private:
  /// Returns the extents of the tensor of this name, which may lack the columns that are kept wide.
  Extents codedExtentsOf(const std::string& name, const Extents& extents) const;
  /// Returns rows as they were after their steps, with the wide columns in their places.
  std::vector<float> steppedRowsOf(const std::string& name, const Extents& extents,
                                   std::span<const IndexRange> rows, const Job& job) const;
  std::vector<float> rowsOf(const Tensor& tensor, const Extents& extents,
                            std::span<const IndexRange> rows, const Job& job) const;
  /// Returns the steps that were applied to a weight before it was stored.
  RecipeSteps stepsOf(const std::string& name, const Extents& extents) const;
  const Tensor& require(const std::string& name, const Extents& extents) const;

  Path folder_;
  bool storesTransposed_;
  std::vector<std::string> unusedPrefixes_;
  Dataset dataset_;
  mutable std::optional<Dataset> asStored_;  ///< Opened when it is first needed.
  std::map<std::string, std::size_t> places_;
};

}  // namespace taper
