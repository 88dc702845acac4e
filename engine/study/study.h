#pragma once

#include <memory>
#include <string>
#include <vector>

#include "datasets/open/open_dataset.h"
#include "engine/analysis/model_analysis.h"
#include "engine/study/study_run.h"

namespace taper {

/// The path that stands for the built-in sample, a dump of a short training run.
constexpr std::string_view kSamplePath = ":sample";

inline bool isSample(const Sources& sources) {
  return sources.paths == std::vector<Path>{kSamplePath};
}

inline bool isBuiltIn(const Path& source) {
  return source == kSamplePath || source == kSyntheticPath;
}

/// What the user has chosen. One value serves for saving, restoring and undo.
struct Study {
  Recipe recipe;
  /// The alternatives to compare. Each is laid over the recipe in turn; most set just a format.
  std::vector<Settings> rivals;

  /// Returns the default study, which compares HiF8 with the two FP8 formats.
  static Study initial();

  /// Returns the recipe, then a recipe for each rival that changes something in this dataset.
  std::vector<Recipe> recipesFor(const Dataset& dataset) const;

  bool operator==(const Study&) const = default;
};

/// One of `count` parts of a scan. The index counts from 0.
struct Shard {
  std::size_t index = 0;
  std::size_t count = 1;
  std::uint64_t fingerprint = 0;  ///< The same for all parts of one scan: see `scanFingerprint`.

  /// Parses "3/8". Shards may count from 0 or from 1, since N stands for 0. Throws InputError.
  static Shard parse(std::string_view text);
};

/// A document holds the open tensors, and the study that they came with if one was opened.
struct Document {
  Sources sources;
  std::shared_ptr<Workspace> workspace;

  Path studyPath;  ///< Empty unless a study was opened. The members below come from that study.
  Study study = Study::initial();
  std::string selectedTensor;
  Shard shard;
  std::string warning;  ///< Says if the study's sources have changed or are gone.
};

/// Opens sources. It is either `openDataset`, or `openSampleOrDataset`, which needs the trainer.
using SourceOpener = Dataset (*)(const Sources&, const Job&);

/// Opens tensor files, or a study. A study brings back its sketches and results while its sources
/// are unchanged, and opens from them alone if the sources are gone.
Document openDocument(const Sources& sources, const Job& job,
                      SourceOpener openSources = openDataset);

/// Returns the document's sources, and each file that they lead to.
std::vector<Path> inputsOf(const Document& document);

/// Opens a study from its saved data alone, without its sources. Its tensors cannot be read.
Document openSavedStudy(const Path& path, const Job& job);

/// Throws InputError for a study that is damaged, or from a later version.
void checkStudy(const Path& path);

/// Writes the document with all that is known about its tensors. The runs of a study that is there
/// already are kept, with any `change`, and returned.
RunLog saveStudy(const Document& document, const Path& path, const Job& job,
                 const std::function<void(RunLog&)>& change = {});

}  // namespace taper
