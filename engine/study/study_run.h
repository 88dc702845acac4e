#pragma once

#include <optional>

#include "engine/present/report.h"
#include "engine/recipe/recipe.h"

namespace taper {

/// A file or a folder that a run read.
struct RunSource {
  Path path;
  std::uint64_t stamp = 0;  ///< A fingerprint of its files' sizes and times.
  std::string field;        ///< The field of the request that named it, if any.
};

/// Says whether a run's sources are as it found them. Later values take precedence.
enum class Freshness : std::uint8_t { Current, Gone, Stale };

/// One finished request with its result. It holds all that a report needs, and no local path but
/// those of its sources.
struct StudyRun {
  std::string id;
  std::string time;    ///< When it ended, in ISO 8601.
  std::string origin;  ///< The version and the machine.
  std::vector<RunSource> sources;
  ReportSection section;
  Freshness freshness = Freshness::Current;  ///< Not stored: see `RunLog::checkSources`.

  /// Returns the name of its command, such as "eval".
  std::string command() const;

  /// Returns the section's request, with its sources where they are now.
  FieldTexts request() const;
};

using FileTime = std::filesystem::file_time_type;

/// A source that has changed since the work `started` makes the run stale from the outset. Throws
/// InputError for a section that could not be read back.
StudyRun runOf(ReportSection section, FileTime started, const Job& job);

/// Names one row of a run's outcomes.
struct RunRow {
  std::string run;
  std::size_t row = 0;

  bool operator==(const RunRow&) const = default;
};

/// The part of a study that all pages and commands share.
struct RunLog {
  std::vector<StudyRun> runs;  ///< The oldest first.
  std::optional<RunRow> baseline;
  std::vector<Recipe> shelf;  ///< The user's named recipes.

  /// Returns the run of this id, or null.
  const StudyRun* find(const std::string& id) const;

  /// Returns the baseline's run, or null.
  const StudyRun* baselineRun() const { return baseline ? find(baseline->run) : nullptr; }

  /// Returns the sources of all runs, each once.
  std::vector<Path> sourcePaths() const;

  /// Sets each run's freshness from the files on disk.
  void checkSources(const Job& job);
};

}  // namespace taper
