#pragma once

#include "engine/models/fitted_weights.h"
#include "engine/models/memory_needs.h"
#include "engine/models/model_data.h"
#include "kernels/device/device.h"

namespace taper {

/// Which model to run, on which data, and with which settings.
struct ModelSetup {
  Path model;
  Path data;
  ModelSettings settings;

  /// Whether both setups give the same predictions. Sample sizes and tuning settings may differ.
  bool predictsAs(const ModelSetup& other) const;
  bool operator==(const ModelSetup&) const = default;
};

/// These two write and read a setup as its settings' fields, with "model" and "data". Reading
/// throws InputError.
FieldTexts fieldTextsOf(const ModelSetup& setup);
ModelSetup modelSetupFrom(FieldTexts texts);

/// A pretrained model on a device, with its data. If they fit the memory limit, it holds the
/// weights in FP32, and also under the recipe in use. Otherwise it streams them, a stage at a time,
/// to the same results. Only one thread may use it at a time.
class LoadedModel {
public:
  enum class Purpose : std::uint8_t {
    Running,
    OnePass,  ///< The model is always streamed, since holding it would gain nothing.
    Writing,  ///< The same, and it has data only if the setup names some.
  };

  /// Throws InputError. The model keeps no reference to `device`. If the settings name a reference,
  /// this is that model, and the setup's own is its `checkpoint`. `fitted` are the weights that an
  /// earlier load of the same setup has made, if they are to be used again.
  LoadedModel(const ModelSetup& setup, Device& device, const Job& job,
              Purpose purpose = Purpose::Running, std::shared_ptr<FittedWeights> fitted = {});
  LoadedModel(const LoadedModel&) = delete;
  LoadedModel& operator=(const LoadedModel&) = delete;

  const ModelSettings& settings() const { return settings_; }
  const PretrainedModel& model() const { return model_; }
  const ModelData& data() const { return *data_; }
  /// Returns the data if the user named it, and null for none or for the built-in text.
  std::shared_ptr<const ModelData> namedData() const { return hasNamedData_ ? data_ : nullptr; }
  /// Makes the bounds on memory allow for passes over other data too.
  void allowFor(const ModelData& data);
  FittedWeights& weights() const { return *weights_; }
  const std::shared_ptr<FittedWeights>& sharedWeights() const { return weights_; }
  const std::string& device() const { return device_; }
  /// Returns notes for the user about the model, the data and the device.
  const std::vector<std::string>& notes() const { return notes_; }
  void addNote(const std::string& note);

  /// Returns the quantized model that is measured against this one, or null.
  LoadedModel* checkpoint() const { return checkpoint_.get(); }
  bool streams() const { return net_.streams(); }
  /// Throws InputError, which says what limit would do, unless each of these workloads fits. Held
  /// weights that are in the way are let go. Returns how many more streams would fit beside any.
  std::size_t requireRoom(std::initializer_list<Workload> workloads);

  NetworkContext& net() { return net_; }
  Compute& compute() const { return net_.compute(); }
  StagedNetwork& network() { return *network_; }
  /// The linear layers, in the order in which they run.
  const std::vector<LayerEntry>& layers() const { return net_.layers(); }
  const SiteId& site(std::size_t index) const { return net_.sites().ids()[index]; }

  /// Makes later passes run under `recipe`, or under its plans. Throws InputError if it does not
  /// fit the model.
  void use(const Recipe& recipe) { use(plansOf(recipe)); }
  void use(const RecipePlans& plans);
  RecipePlans plansOf(const Recipe& recipe) const;
  /// Makes later passes run in FP32.
  void useReference() { net_.sites().begin({.kind = Pass::Kind::Validation}); }

  Batch batchOf(const Sample& sample) const { return data_->batchOf(sample, compute()); }
  /// Runs some stages on `stream`, the previous stage's output, which may be changed in place.
  Array runStages(IndexRange stages, const Batch& batch, Array stream, const Job& job,
                  const Pass::OnInput& onInput = {});
  Array run(const Batch& batch, const Job& job) {
    return runStages({0, network_->stageCount()}, batch, {}, job);
  }
  Array copyOf(const Array& stream) const;
  /// Returns a layer's weights in FP32, as the checkpoint has them.
  std::vector<float> weightsOf(const LayerEntry& layer) const;

private:
  LoadedModel(const Path& folder, const ModelSettings& settings, Device& device, const Job& job,
              std::shared_ptr<FittedWeights> fitted);
  void noteStreaming();

  ModelSettings settings_;
  PretrainedModel model_;
  std::shared_ptr<FittedWeights> weights_;
  std::shared_ptr<const ModelData> data_;
  bool hasNamedData_ = false;
  Extents largestPass_{0, 0};
  NetworkContext net_;
  std::unique_ptr<StagedNetwork> network_;
  std::string device_;
  std::vector<std::string> notes_;
  MemoryNeeds needs_;
  std::size_t limit_ = 0;
  std::size_t reserved_ = 0;  ///< The part of the limit that is not for this model's own work.
  std::unique_ptr<LoadedModel> checkpoint_;
};

}  // namespace taper
