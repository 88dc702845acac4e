#pragma once

#include <map>

#include "datasets/tensor/tensor.h"
#include "engine/network/network_context.h"

namespace taper {

/// Reads a checkpoint's tensors as a network's parameters.
class WeightFile {
public:
  /// Names the tensor in which a quantized checkpoint keeps the parameters of a weight's step.
  static std::string stepNameOf(const std::string& weight, const StepKind& kind);

  /// Throws InputError. `asGpt2` says that the blocks' matrices are stored as [in, out].
  WeightFile(const Path& folder, bool asGpt2, const Job& job);

  const Dataset& dataset() const { return dataset_; }
  /// Returns the tensor of that name, or null if there is none.
  const Tensor* find(const std::string& name) const;

  /// Returns a parameter's values, with a row for each output. Throws InputError, naming the
  /// tensor, if it is missing, has another shape, or is not all finite.
  std::vector<float> load(const std::string& name, const Extents& extents, const Job& job) const;
  /// Returns the stored weights if the plan's steps and simulated rounding are already applied to
  /// them, or else nothing. Applying either twice would change them: a difference in the last bit
  /// can halve the scale of an MX block.
  std::vector<float> loadPrepared(const std::string& name, const Extents& extents,
                                  const OperandPlan& plan) const;
  /// Returns a parameter's values, or its gradient, as a tensor in the file's layout. `values` is
  /// called only when that tensor is read.
  Tensor asStored(const Parameter& parameter, std::function<std::vector<float>()> values) const;

  /// Throws InputError if the file has a tensor that the network does not use.
  void requireAllUsed(NetworkContext& net, const Job& job) const;

private:
  bool isTransposed(const Tensor& tensor) const;
  std::vector<float> rowsOf(const Tensor& tensor, const Extents& extents, const Job& job) const;
  /// Returns the steps that were applied to a weight before it was stored.
  RecipeSteps stepsOf(const std::string& name, const Extents& extents) const;
  const Tensor& require(const std::string& name, const Extents& extents) const;

  Path folder_;
  bool asGpt2_;
  Dataset dataset_;
  std::map<std::string, std::size_t> places_;
};

}  // namespace taper
