#pragma once

// The results of evaluating and tuning recipes on a pretrained model.

#include <cmath>

#include "engine/evaluation/damage.h"
#include "engine/evaluation/gradient_scores.h"
#include "engine/evaluation/quality.h"
#include "engine/models/model_size.h"

namespace taper {

struct RecipeScore {
  Recipe recipe;
  const Format* format = nullptr;  ///< The format that gives the recipe its colour in charts.
  std::string family;              ///< Recipes of the same family form one curve in charts.
  Quality quality;
  ModelSize size;
  double rowsPerSecond = 0;     ///< Tokens or series per second, through the model and its loss.
  std::string plan;             ///< How the recipe's matrix products run.
  std::vector<float> forecast;  ///< The forecast of the plotted series, standardized.
  Damage damage;
  double predicted = kNan;  ///< The divergence that the gradient scores expected, after tuning.

  /// Orders scores by size, then divergence. Sizes that differ by a few scales count as equal.
  std::pair<double, double> sortKey() const {
    return {std::round(4 * size.bitsPerWeight), quality.rankedDivergence()};
  }
};

struct LayerSensitivity {
  std::string name;
  Quality alone;                   ///< With only this layer quantized.
  std::optional<Quality> without;  ///< With only this layer left in FP32.
  std::optional<LayerHarm> harm;   ///< Set if those two are estimated from it.
};

struct Sensitivity {
  std::string recipe;
  const Format* format = nullptr;
  std::string sample;
  Quality whole;
  std::vector<LayerSensitivity> layers;  ///< In the order in which they run.
  Recipe tried;                          ///< The recipe itself, of which `recipe` is the name.

  bool isEstimated() const { return !layers.empty() && layers.front().harm; }
  /// Returns the layers' indices, starting with the one that harms most when quantized alone.
  std::vector<std::size_t> ranking() const;
};

/// The best mixtures that tuning found from one recipe, from the smallest to the closest.
struct PredictedFrontier {
  std::string family;
  const Format* format = nullptr;
  std::vector<std::pair<double, double>> points;  ///< Bits per weight, and predicted divergence.
};

/// The result of searching for a recipe within a budget, or of a size.
struct TuningOutcome {
  std::size_t score = 0;             ///< The chosen recipe's index in `ModelResults::scores`.
  double budget = 0;                 ///< The allowed rise as a share, so 0.005 for 0.5%.
  std::string sample;                ///< Describes the windows that the recipe was tuned on.
  Quality calibration;               ///< The chosen recipe's quality on those windows.
  bool meetsBudget = false;          ///< Whether the budget holds on both halves of the data.
  bool wasFound = false;             ///< Whether the first half had a recipe within the budget.
  std::vector<std::string> untried;  ///< The starting recipes that are not tuned yet.
  double bits = 0;                   ///< If this is set, it was the bound, and not the budget.
  std::vector<PredictedFrontier> frontiers;
  bool isHeldOut = true;  ///< False until the scores are those of the second half.
};

struct ModelResults {
  std::string model;
  std::string architecture;  ///< Such as "GPT-2 with GELU (tanh)".
  std::size_t parameters = 0;
  ModelSize storedSize;  ///< Of the checkpoint. Results from a file do not know it.
  std::string data;
  std::string device;
  ModelTask task = ModelTask::Language;
  bool wasStreamed = false;
  std::size_t context = 0;
  std::vector<SiteId> sites;  ///< The quantization sites of the forward pass.

  std::string sample;  ///< Describes the windows that were scored.
  std::size_t windows = 0;
  std::vector<RecipeScore> scores;  ///< FP32's comes first, if there are any.
  std::optional<PlottedSeries> plotted;
  std::optional<Sensitivity> sensitivity;
  std::optional<TuningOutcome> tuning;
  std::vector<std::string> notes;

  bool forecasts() const { return task == ModelTask::Forecast; }
  bool classifies() const { return task == ModelTask::Classes; }
  /// Returns what is predicted: "token", "series" or "example"; and the same in the plural, as a
  /// title.
  const char* rowNoun() const {
    return std::array{"token", "series", "example"}.at(static_cast<std::size_t>(task));
  }
  std::string rowsTitle() const {
    return std::array{"Tokens", "Series", "Examples"}.at(static_cast<std::size_t>(task));
  }
};

/// A callback that gets the results so far, from time to time. It may be empty.
using OnResults = std::function<void(const ModelResults&)>;

}  // namespace taper
