#pragma once

#include "engine/present/fields.h"

namespace taper {

enum class GeluForm : std::uint8_t { Configured, Exact, Tanh, Sigmoid };

/// How a pretrained model is run on data, and tuned. A count of 0 selects the default.
struct ModelSettings {
  std::size_t context = 0;
  std::size_t windows = 0;  ///< How many windows to report on.
  std::string range;        ///< What to predict, as "FROM:TO" in tokens or rows.
  std::string columns;
  std::string standardizeBy;  ///< The rows that give the mean and deviation, as "FROM:TO".
  GeluForm gelu = GeluForm::Configured;
  std::size_t sensitivityTokens = 512;
  bool measuresLayers = false;  ///< Whether layers are ranked by trials, and not by gradients.
  std::string calibration;      ///< The data to fit steps on, if it is not the first half.
  std::size_t calibrationWindows = 0;
  std::string reference;   ///< The folder of the original, if the model is a quantized checkpoint.
  double memoryLimit = 0;  ///< In GB of 10^9 bytes. 0 follows what is free.
  /// Whether a text is read byte for byte, keeping CRLF and ignoring the file's suffix. Users
  /// cannot set this: see resumeTraining().
  bool readsVerbatim = false;

  float budget = 0.5F;  ///< How far perplexity or forecast error may rise, in percent.
  float bits = 0;       ///< If this is set, it bounds the size, and replaces the budget.
  std::string target = "taper";
  std::string methods = "all";
  std::optional<float> alpha;
  std::string narrower = "mxfp4";

  bool operator==(const ModelSettings&) const = default;
};

const Fields<ModelSettings>& evaluationFields();
/// Returns those of the evaluation fields that say how to calibrate, and the target.
const Fields<ModelSettings>& exportFields();
/// Returns the evaluation fields, followed by those that only tuning uses.
const Fields<ModelSettings>& tuningFields();

}  // namespace taper
