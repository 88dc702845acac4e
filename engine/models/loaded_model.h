#pragma once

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

/// A pretrained model in a device's memory, with its data. It holds the weights in FP32, and also
/// quantized under the recipe in use. Only one thread may use it at a time.
class LoadedModel {
public:
  /// Throws InputError. The model keeps no reference to `device`.
  LoadedModel(const ModelSetup& setup, Device& device, const Job& job);
  LoadedModel(const LoadedModel&) = delete;
  LoadedModel& operator=(const LoadedModel&) = delete;

  const ModelSettings& settings() const { return settings_; }
  const PretrainedModel& model() const { return model_; }
  const ModelData& data() const { return *data_; }
  const std::string& device() const { return device_; }
  /// Returns notes for the user about the model, the data and the device.
  const std::vector<std::string>& notes() const { return notes_; }

  NetworkContext& net() { return net_; }
  Compute& compute() const { return net_.compute(); }
  StagedNetwork& network() { return *network_; }
  /// The linear layers, in the order in which they run.
  const std::vector<LayerEntry>& layers() const { return net_.layers(); }
  const SiteId& site(std::size_t index) const { return net_.sites().ids()[index]; }

  /// Makes later passes run under `recipe`, and quantizes the weights whose plans have changed.
  void use(const Recipe& recipe, const Job& job);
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

private:
  ModelSettings settings_;
  PretrainedModel model_;
  std::unique_ptr<ModelData> data_;
  NetworkContext net_;
  std::unique_ptr<StagedNetwork> network_;
  std::string device_;
  std::vector<std::string> notes_;
};

}  // namespace taper
