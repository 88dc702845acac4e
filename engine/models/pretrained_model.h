#pragma once

#include <set>

#include "engine/models/model_settings.h"
#include "engine/models/weight_file.h"
#include "engine/network/network.h"

namespace taper {

/// What a model predicts.
enum class ModelTask : std::uint8_t { Language, Forecast, Classes };

/// A Hugging Face model folder that Taper can run. Its weights stay on disk. Cheap to copy.
struct PretrainedModel {
  /// The key in config.json under which Taper saves the form of GELU, if one was chosen.
  static constexpr const char* kGeluKey = "taper_gelu";

  Path folder;
  std::string title;
  std::string family;  ///< The architecture's display name, such as "GPT-2".
  ModelShape shape;
  std::optional<std::uint32_t> startToken;  ///< See `Architecture`.
  std::shared_ptr<const WeightFile> weights;
  GeluForm gelu = GeluForm::Configured;
  std::optional<Recipe> recipe;
  std::optional<CalibrationRecord> calibration;  ///< Set if Taper calibrated and exported it.
  std::vector<std::string> notes;

  bool forecasts() const { return std::holds_alternative<MixerShape>(shape); }
  ModelTask task() const;
  bool takesImages() const;
  Activation activation() const;
  bool hasGelu() const;
  bool isQuantized() const;

  /// Builds the network and reads its weights, or those of `source`. Throws InputError for a tensor
  /// that is missing, has the wrong shape or is left unused.
  std::unique_ptr<StagedNetwork> network(NetworkContext& net, Pretraining::Mode mode,
                                         std::size_t rank, const Job& job,
                                         std::shared_ptr<const ParameterSource> source = {}) const;
};

/// Returns the folder at `path`, or the one holding that file, if the folder has a config.json.
std::optional<Path> modelFolderAt(const Path& path);

/// Whether `path` is a model's folder, config or weights, rather than, say, a text beside them.
bool namesModel(const Path& path);

/// Whether the config at `path` is that of a model which Taper runs.
bool isRunnableAt(const Path& path);

/// Whether the config at `path` is that of a classifier which Taper runs.
bool isClassifierAt(const Path& path);

/// Names the settings that have no effect on the model at `path`, judging by its config alone.
std::set<std::string> unusedModelFields(const Path& path);

/// Throws InputError, naming the architecture or option, if Taper does not implement it.
PretrainedModel openPretrained(const Path& path, GeluForm gelu, const Job& job);

}  // namespace taper
