#pragma once

#include <deque>
#include <set>
#include <utility>

#include "engine/network/sites.h"
#include "engine/network/storage.h"
#include "kernels/base/job.h"

namespace taper {

/// Values that training may change. They are FP32, unless `isStored` and the recipe says otherwise.
struct Parameter {
  std::string name;
  Extents extents;
  /// Absent for streamed weights, and under an adapter: see `NetworkContext::valuesOf`.
  StoredArray values;
  StoredArray gradient;   ///< Absent if it is frozen, and for running statistics.
  bool isStored = false;  ///< Whether it is a matrix that follows the `StorageRules`.
  std::optional<std::size_t> gradientSite;  ///< Set only for the weights of a product.
  bool frozen = false;
  bool mayStream = false;  ///< Whether it is a matrix that can be read again from its source.
  std::size_t stage = 0;
  bool isExpert = false;  ///< Whether it belongs to an expert, which only some tokens reach.

  // These last for one step. A frozen parameter keeps its operands until its plan changes.
  Operands operands;
  OperandPlan plan;
  bool hasGradient = false;

  /// Call this before writing a gradient. It returns true if the new one must be added to the old.
  bool addsGradient() { return std::exchange(hasGradient, true); }
};

/// A checkpoint's parameters. Each call throws InputError if there is none of that name, or it has
/// other extents, or the values that are read are not all finite.
class ParameterSource {
public:
  virtual ~ParameterSource() = default;

  /// Reads no values.
  virtual void check(const std::string& name, const Extents& extents) const = 0;
  /// Returns the values in these ranges of rows. A matrix has a row for each output.
  virtual std::vector<float> loadRows(const std::string& name, const Extents& extents,
                                      std::span<const IndexRange> rows, const Job& job) const = 0;
  /// Returns the stored weights if the plan's steps and simulated rounding are already applied to
  /// them, or else nothing. Applying either twice would change them: a difference in the last bit
  /// can halve the scale of an MX block.
  virtual std::vector<float> loadPrepared(const std::string& name, const Extents& extents,
                                          const OperandPlan& plan) const = 0;

  /// Returns the same weights as codes, for a plan that is simulated.
  virtual std::optional<RoundedMatrix> loadRounded(const std::string& name, const Extents& extents,
                                                   const OperandPlan& plan) const = 0;

  std::vector<float> load(const std::string& name, const Extents& extents, const Job& job) const {
    const IndexRange all{0, extents.rows};
    return loadRows(name, extents, {&all, 1}, job);
  }
};

/// Where a pretrained network's parameters come from, and how it holds them.
struct Pretraining {
  enum class Mode : std::uint8_t {
    Frozen,
    /// Frozen, with the matrices left on disk. Those of one stage are held at a time, and an
    /// expert's only while it runs.
    Streamed,
    Trained,
    Adapted,  ///< LoRA. The weights under an adapter are held as their recipe's codes alone.
  };

  std::shared_ptr<const ParameterSource> source;
  Mode mode = Mode::Frozen;
  std::size_t rank = 0;  ///< The rank of the LoRA adapters.
  Job job;               ///< Stops the loading.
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
  std::size_t stage = 0;
  /// The index of the first layer that has the same input. Runtimes fuse such layers into one.
  std::size_t firstSibling = 0;
};

/// Holds what a network's layers share: the device, parameters and sites. It must outlive them.
class NetworkContext {
public:
  NetworkContext(std::unique_ptr<Compute> compute, std::uint32_t seed)
      : compute_(std::move(compute)), sites_(*compute_), storage_(*compute_), seed_(seed) {}

  Compute& compute() const { return *compute_; }
  Sites& sites() { return sites_; }
  const Sites& sites() const { return sites_; }
  Storage& storage() { return storage_; }
  /// Sets the rules, and converts the weights and gradients that exist.
  void setStorage(const StorageRules& rules);
  std::deque<Parameter>& parameters() { return parameters_; }

  /// Returns the linear layers in the order in which they were made.
  std::vector<LayerEntry>& layers() { return layers_; }
  const std::vector<LayerEntry>& layers() const { return layers_; }

  /// Makes the parameters that are added from now on load their values from `pretraining`.
  void startFrom(Pretraining pretraining) { pretraining_ = std::move(pretraining); }

  bool streams() const { return pretraining_ && pretraining_->mode == Pretraining::Mode::Streamed; }
  /// Makes the parameters and layers that are added from now on belong to this stage.
  void setStage(std::size_t stage) { stage_ = stage; }
  std::size_t stage() const { return stage_; }

  /// Adds normally distributed values, which depend on the seed and on the parameter's index.
  Parameter& addNormal(const std::string& name, const Extents& extents, double sigma);
  Parameter& addConstant(const std::string& name, std::size_t count, float value,
                         bool trained = true);
  /// Gives a layer its weights, and also an adapter if only adapters learn.
  void addWeights(LayerEntry& layer, const Extents& extents, double sigma);

  /// Returns a parameter's FP32 values, and loads them if they are not held.
  Array valuesOf(Parameter& parameter);
  /// These return some rows of a parameter, and load no others: a range, or those that `indices`
  /// names.
  Array rowsOf(const Parameter& parameter, IndexRange rows) const;
  Array rowsOf(const Parameter& parameter, const Array& indices) const;
  /// Returns a layer's weights, quantized as the current pass needs them.
  Operands operandsOf(const LayerEntry& layer);
  /// Returns them for the forward product with `input`. In inference, the device packs them.
  Operand weightsFor(const LayerEntry& layer, const Operand& input);
  /// Loads all the streamed weights, and holds them from now on.
  void holdAll(const Job& job);
  /// Undoes `holdAll`.
  void streamAll();
  /// Frees the streamed weights that are held.
  void releaseWeights();
  /// Returns the time that it has taken so far to load, quantize and pack weights for
  /// inference.
  double weightMilliseconds() const { return weightMilliseconds_; }

  /// Returns whether a backward pass will follow the current forward pass.
  bool saves() const { return sites_.pass().needsBackward(); }
  /// Has `write(total, adds)` set a parameter's gradient, or add to it, and then stores that. It
  /// does nothing for a frozen one. A fresh `total` may be BF16 if `mayNarrow`.
  void giveGradient(Parameter& parameter,
                    const std::function<void(const Array& total, bool adds)>& write,
                    bool mayNarrow = false);
  /// Rounds the weights' gradients, if the recipe says so.
  void roundGradients();
  /// Drops the step's copies of the weights, and lets the next gradients replace these.
  void endStep();

  // The functions below are small operations that several layers use.

  Array write(const SiteInput& input, std::size_t elementSize) const {
    return input.written(*compute_, elementSize);
  }
  Array zeros(const Extents& extents) const;
  /// Returns the rows of `table` that `indices` names, times `factors` if there are any.
  Array gather(const Array& table, const Array& indices, const Array& factors = {}) const;
  /// Returns a copy of some columns.
  Array columnsOf(const Array& matrix, std::size_t first, std::size_t count) const;
  /// Copies `strip` into the columns from `first` on. Each of its rows serves an equal run of rows.
  void putColumns(const Array& matrix, std::size_t first, const Array& strip) const;
  /// Transposes each matrix of `rows` rows.
  Array transposed(const Array& values, std::size_t rows) const;
  /// Adds `rows` to the rows of `total`, starting over when they run out.
  void add(const Array& total, const Array& rows) const;
  /// Sums all the rows of `terms.values`, whose `columns` and `sums` are set.
  void sumRows(op::SumColumns terms) const;
  /// Makes a parameter's gradient the sum of `gradient`'s rows, times `factors` if there are any.
  /// Does nothing for a frozen one.
  void sumInto(Parameter& parameter, const Array& gradient, const Array& factors = {});

private:
  std::vector<float> nextNormalValues(const Extents& extents, double sigma) const;
  SiteInput siteInputOf(Parameter& weight, const OperandPlan& plan);
  Operands quantizedWeights(const LayerEntry& layer);
  /// Notes that a streamed parameter is about to be held, and frees those of any other stage.
  void hold(Parameter& parameter);
  /// Makes a matrix that learns follow the storage rules.
  Parameter& stored(Parameter& parameter);
  Parameter& addLoaded(const std::string& name, const Extents& extents, bool mayLearn);
  Parameter& add(std::string name, const Extents& extents, const std::vector<float>& values,
                 bool trained);

  std::unique_ptr<Compute> compute_;
  Sites sites_;
  Storage storage_;
  std::uint32_t seed_;
  std::optional<Pretraining> pretraining_;
  std::deque<Parameter> parameters_;
  std::vector<LayerEntry> layers_;
  std::size_t stage_ = 0;
  std::set<Parameter*> held_;
  double weightMilliseconds_ = 0;
};

}  // namespace taper
