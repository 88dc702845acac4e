#pragma once

// Presents a model's results as text and tables. A row's `tensor` indexes `Sensitivity::layers`.

#include "engine/evaluation/model_results.h"
#include "engine/evaluation/recording.h"
#include "engine/models/loaded_model.h"
#include "engine/present/report.h"
#include "engine/present/table.h"

namespace taper {

/// Formats a cost as "+0.52%", or from a factor of ten on as "×31".
std::string costText(double cost);
/// Returns "Perplexity" or "Forecast error".
std::string figureName(ModelTask task);
/// Returns a title such as "gpt2 on tinyshakespeare.txt, 16 windows of 1,024 tokens".
std::string resultsTitle(const ModelResults& results, const std::string& sample);

Table scoresTable(const ModelResults& results);
/// Lists the layers, the most harmful first.
Table sensitivityTable(const Sensitivity& sensitivity);
Table outliersTable(const std::vector<Outliers>& outliers);
/// Describes one tensor's outliers in a sentence.
std::string outliersText(const Outliers& outliers);

/// Says in a few sentences what tuning found, or returns an empty string if there was none.
std::string tuningVerdict(const ModelResults& results);
/// Says how the figures were obtained, followed by the results' own notes.
std::vector<std::string> resultsNotes(const ModelResults& results);

/// The evaluation or tuning that was requested for a pretrained model.
struct ModelRun {
  ModelSetup setup;
  std::vector<Recipe> recipes;
  bool tunes = false;
  bool isFinished = true;
  std::string chosen;  ///< The name of the recipe that the user has settled on, if any.
};

/// The results must have scores, or a sensitivity.
ReportSection modelSection(const ModelRun& run, const ModelResults& results);

/// Says in a sentence what the results show, or returns nothing if there are none yet.
std::string modelHeadline(const ModelResults& results);

}  // namespace taper
