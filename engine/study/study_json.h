#pragma once

// The JSON part of a study file holds everything but the sketches' bins.

#include <optional>
#include <vector>

#include "engine/present/json.h"
#include "engine/study/study.h"

namespace taper {

struct SavedScan {
  Sketch withoutBins;
  bool narrowed = false;
  std::string device;
};

struct SavedStudy {
  Document document;  ///< It has no workspace yet.
  Dataset dataset;    ///< Its tensors cannot be opened.
  std::vector<std::optional<SavedScan>> scans;
  std::vector<std::vector<Analysis>> results;
};

/// Makes the JSON of a study a tensor at a time, since they are too many for one tree.
class StudyJsonWriter {
public:
  /// `path` is the study's own: sources are recorded relative to it as well as in full, so that the
  /// study can move with them or without them.
  StudyJsonWriter(const Document& document, const Path& path);

  /// Adds the next tensor, with its scan unless that is null.
  void add(const TensorHandle& handle, const Scan* scan);
  std::string finish() &&;

private:
  const std::string& settingsText(const Quantization& quantization);

  std::vector<Recipe> recipes_;
  /// The JSON of the latest quantizations, which most tensors share.
  std::vector<std::pair<Quantization, std::string>> settings_;
  std::string text_;
};

SavedStudy studyFromJson(std::string_view text, const Path& path);

/// These two record a path both in full and relative to the study.
Json sourceToJson(const Path& source, const Path& study);
Path sourceFromJson(const nlohmann::json& source, const Path& study);

/// Studies and drafts both have these keys on how their sources are read.
Json readingToJson(const ReadOptions& reading);
ReadOptions readingFromJson(const nlohmann::json& json);

}  // namespace taper
