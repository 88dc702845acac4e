#pragma once

#include <deque>
#include <utility>

#include "engine/network/sites.h"

namespace taper {

/// FP32 values that training may change.
struct Parameter {
  std::string name;
  Extents extents;
  Array values;    ///< Absent for weights under an adapter: see `NetworkContext::valuesOf`.
  Array gradient;  ///< Absent if it is frozen, and for running statistics.
  std::optional<std::size_t> gradientSite;  ///< Set only for the weights of a product.
  bool frozen = false;

  // These last for one step. A frozen parameter keeps its operands until its plan changes.
  Operands operands;
  OperandPlan plan;
  bool hasGradient = false;

  /// Call this before writing a gradient. It returns true if the new one must be added to the old.
  bool addsGradient() { return std::exchange(hasGradient, true); }
};

/// Where a pretrained network's parameters come from, and which of them learn.
struct Pretraining {
  enum class Learning : std::uint8_t {
    None,
    All,
    Adapters,  ///< LoRA. The weights under an adapter are held as their recipe's codes alone.
  };

  /// Loads a parameter. Throws InputError if there is none of this name, or it has other extents.
  std::function<std::vector<float>(const std::string& name, const Extents&)> load;
  Learning learning = Learning::None;
  std::size_t rank = 0;  ///< The rank of the LoRA adapters.
  /// See `WeightFile::loadPrepared`.
  std::function<std::vector<float>(const std::string& name, const Extents&, const OperandPlan&)>
      loadPrepared;
};

/// A linear layer, as it is seen from outside its network.
struct LayerEntry {
  std::string name;
  SiteKind kind = SiteKind::Ordinary;
  Parameter* weight = nullptr;
  bool tied = false;  ///< Whether the layer shares the embedding's weights.
  std::size_t inputSite = 0;
  std::size_t weightSite = 0;
  std::size_t gradientSite = 0;
  /// If the layer has a LoRA adapter, `loraB · loraA` is added to its weights.
  Parameter* loraA = nullptr;
  Parameter* loraB = nullptr;
};

/// Holds what a network's layers share: the device, parameters and sites. It must outlive them.
class NetworkContext {
public:
  NetworkContext(std::unique_ptr<Compute> compute, std::uint32_t seed)
      : compute_(std::move(compute)), sites_(*compute_), seed_(seed) {}

  Compute& compute() const { return *compute_; }
  Sites& sites() { return sites_; }
  const Sites& sites() const { return sites_; }
  std::deque<Parameter>& parameters() { return parameters_; }

  /// Returns the linear layers in the order in which they were made.
  std::vector<LayerEntry>& layers() { return layers_; }
  const std::vector<LayerEntry>& layers() const { return layers_; }

  /// Makes the parameters that are added from now on load their values from `pretraining`.
  void startFrom(Pretraining pretraining) { pretraining_ = std::move(pretraining); }

  /// Adds normally distributed values, which depend on the seed and on the parameter's index.
  Parameter& addNormal(const std::string& name, const Extents& extents, double sigma);
  Parameter& addConstant(const std::string& name, std::size_t count, float value,
                         bool trained = true);
  /// Gives a layer its weights, and also an adapter if only adapters learn.
  void addWeights(LayerEntry& layer, const Extents& extents, double sigma);

  /// Returns a parameter's FP32 values, and loads them again if they are not held.
  Array valuesOf(const Parameter& parameter) const;
  /// Returns a layer's weights, quantized as the current pass needs them.
  Operands operandsOf(const LayerEntry& layer);

  /// Returns whether a backward pass will follow the current forward pass.
  bool saves() const { return sites_.pass().needsBackward(); }
  /// Rounds the weights' gradients, if the recipe says so.
  void roundGradients();
  /// Drops the step's copies of the weights, and lets the next gradients replace these.
  void endStep();

  // The functions below are small operations that several layers use.

  Array write(const SiteInput& input, std::size_t elementSize) const {
    return input.written(*compute_, elementSize);
  }
  /// Adds `rows` to the rows of `total`, starting over when they run out.
  void add(const Array& total, const Array& rows) const;
  /// Sums all the rows of `terms.values`, whose `columns` and `sums` are set.
  void sumRows(op::SumColumns terms) const;
  /// Makes a parameter's gradient the sum of `gradient`'s rows, times `factors` if there are any.
  /// Does nothing for a frozen one.
  void sumInto(Parameter& parameter, const Array& gradient, const Array& factors = {}) const;

private:
  std::vector<float> nextNormalValues(const Extents& extents, double sigma) const;
  SiteInput siteInputOf(const Parameter& weight, const OperandPlan& plan) const;
  Parameter& addLoaded(const std::string& name, const Extents& extents);
  Parameter& add(std::string name, const Extents& extents, const std::vector<float>& values,
                 bool trained);

  std::unique_ptr<Compute> compute_;
  Sites sites_;
  std::uint32_t seed_;
  std::optional<Pretraining> pretraining_;
  std::deque<Parameter> parameters_;
  std::vector<LayerEntry> layers_;
};

/// It has either labels or targets.
struct Batch {
  Array input;
  Array labels;
  Array targets;
};

/// Layers that turn a batch into one row of outputs per example or token.
class Network {
public:
  virtual ~Network() = default;

  virtual Array forward(Array input) = 0;
  /// Gives every parameter its gradient, and frees what the forward pass saved.
  virtual void backward(Array gradient) = 0;
};

/// A network whose forward pass can start again from the middle.
class StagedNetwork : public Network {
public:
  virtual std::size_t stageCount() const = 0;
  /// `stream` is what the stage before gave, and may be changed in place.
  virtual Array runStage(std::size_t stage, const Array& input, Array stream) = 0;

  Array forward(Array input) final {
    Array stream;
    for (std::size_t stage = 0; stage < stageCount(); ++stage) {
      stream = runStage(stage, input, std::move(stream));
    }
    return stream;
  }
};

}  // namespace taper
