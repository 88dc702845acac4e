#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/present/chart_size.h"
#include "engine/present/report.h"
#include "engine/study/study.h"
#include "engine/study/study_run.h"
#include "engine/tools/benchmark.h"

namespace taper {

/// What a command needs from the program around it.
struct CommandContext {
  Job job;
  std::function<void(const Chart&, const Path&, const ChartSize&)> writeChart;
  std::function<void(const Report&, const Path&)> writeReport;
  FileTime started = FileTime::clock::now();
};

/// The flags of `taper train` that are not settings.
struct TrainOptions {
  std::size_t seedCount = 0;
  std::string checkpoint;
  std::size_t checkpointEvery = 100;
  std::string resume;
  std::optional<std::size_t> stopAfter;
  std::string dump;
  std::string dumpSteps;
  std::size_t dumpEvery = 0;
  std::string saveModel;
};

/// The flags of `taper eval` and `taper tune` that are not settings.
struct ModelOptions {
  std::string data;
  bool sensitivity = false;
  bool showsWorst = false;
  std::string dump;
  std::vector<std::string> recorded;
  std::string table;
  std::string saveModel;
};

/// The flags of `taper compare` that are not settings.
struct CompareOptions {
  bool example = false;
  std::vector<std::string> renames;
  bool all = false;
  std::string fixed;
  std::string chartTensor;
};

/// The command line, as typed.
struct Options {
  /// The function that runs the command, or null if the window is to open.
  void (*command)(const Options&, const CommandContext&) = nullptr;

  std::vector<std::string> paths;
  std::string readAs;
  bool asStored = false;
  std::string raw;
  std::vector<std::string> tensorPatterns;
  bool json = false;

  std::string recipe;
  std::vector<std::string> formats;
  std::vector<std::string> rivals;
  std::map<std::string, std::string> settings;  ///< The other quantization flags, by name.
  bool withRivals = false;                      ///< Whether to keep the window's default rivals.

  std::string device = "auto";
  std::string codePath;
  int threads = 0;

  std::vector<std::string> charts;
  std::string chartKind;
  std::string chartSize;
  std::string report;
  std::string reportTitle;
  std::string slice;
  std::string saveRecipe;
  std::string saveStudy;
  std::string castTo;
  std::string rerunTo;
  bool overwrite = false;
  std::string shard = "0/1";
  bool asValues = false;
  bool allTensors = false;
  bool bestScale = false;
  std::vector<std::string> numbers;
  BenchmarkRequest benchmark;
  bool listsBlocks = false;
  TrainOptions train;
  ModelOptions model;
  CompareOptions compare;
  std::string watched;
  std::vector<std::string> recipes;  ///< Each `--recipe`, for commands that take several.
  std::vector<std::string> layers;
  FieldTexts fields;        ///< The command's own settings.
  FieldTexts sourceFields;  ///< Its other fields, which say what to run those settings on.
};

/// Returns the input paths and how to read them. Like those below, it throws InputError if misused.
Sources sourcesOf(const Options& options);
/// Returns the settings that the quantization flags give, except for `--format`.
Settings settingsOf(const Options& options);
/// Returns the study that the flags ask for. They override `--recipe`, or else the document's
/// recipe. Each `--format` is tried in turn, and each `--rival` is shown beside them.
Study studyOf(const Options& options, const Document& document);
/// Returns each `--recipe`, or else the `byDefault` ones, of which all but the last are baselines.
/// Every recipe but FP32 and the baselines takes the flags, and each `--format` in turn.
std::vector<Recipe> recipesOf(const Options& options, const std::vector<std::string>& byDefault);
/// Checks the flags' axes against the tensors, and warns of each flag that has no effect.
void checkSettings(const Options& options, const ModelRequest& request, const Dataset& dataset);
/// Says on standard error which of these fields were given, though they have no effect on `what`.
void warnOfUnused(const Options& options, const std::set<std::string>& names, const char* what);
void applyCpuOptions(const Options& options);

/// Returns the kind that `--chart-kind` picks from `names`, or `byDefault` if the flag is not
/// given.
template <class Kind>
Kind chartKindOf(const Options& options, std::span<const std::string_view> names, Kind byDefault) {
  const auto found = std::ranges::find(names, options.chartKind);
  return found == names.end() ? byDefault : static_cast<Kind>(found - names.begin());
}

/// Opens `--device`, and says on standard error what could not be used. Throws DeviceError.
std::shared_ptr<Device> openDevice(const Options& options);

/// Opens the inputs, names on standard error what was skipped, and checks the outputs against
/// the files that the inputs lead to.
Document openInputs(const Options& options, const Job& job);

}  // namespace taper
