#pragma once

// The JSON of an evaluation is also a file that Taper opens, and that taper.evaluate writes in
// Python. docs/files.md has its keys.

#include "engine/evaluation/model_results.h"
#include "engine/evaluation/recording.h"
#include "engine/present/json.h"

namespace taper {

Json toJson(const ModelResults& results, const std::vector<Outliers>& outliers);

/// Whether a file starts as the JSON of an evaluation does.
bool isEvaluationFile(const Path& path);
/// Reads the figures, the ranking of layers and the notes. Throws InputError.
ModelResults loadEvaluation(const Path& path);

}  // namespace taper
