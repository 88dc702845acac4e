#pragma once

// The kinds of data that `openModelData` chooses among. Each throws InputError.

#include "engine/models/model_data.h"

namespace taper {

constexpr std::size_t kDefaultWindow = 1024;
constexpr std::size_t kSeriesPerPass = 256;

struct DataRequest {
  Path path;
  ModelSettings settings;
  bool isBuiltIn = false;
};

std::unique_ptr<ModelData> openTextData(const PretrainedModel& model, const DataRequest& request,
                                        const Job& job);
std::unique_ptr<ModelData> openSeriesData(const PretrainedModel& model, const DataRequest& request,
                                          const Job& job);
std::unique_ptr<ModelData> openTextExamples(const PretrainedModel& model,
                                            const DataRequest& request, const Job& job);
std::unique_ptr<ModelData> openImageData(const PretrainedModel& model, const DataRequest& request,
                                         const Job& job);

/// Returns the length of a transformer's windows, and refuses one that the model does not take.
std::size_t contextFor(const PretrainedModel& model, const ModelSettings& settings);

/// Returns about a thousand tokens of prose, with a paragraph on each line.
std::string_view builtInText();

}  // namespace taper
