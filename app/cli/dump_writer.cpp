#include "app/cli/dump_writer.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "datasets/io/atomic_file.h"
#include "datasets/writers/write_tensors.h"
#include "engine/training/dumps.h"
#include "kernels/input_error.h"

namespace taper {
namespace {

void makeFolder(const Path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    refuse(folder, "cannot be a folder of dumps: " + error.message());
  }
}

}  // namespace

DumpWriter::DumpWriter(const TrainOptions& options, std::size_t lastStep)
    : path_(options.dump), every_(options.dumpEvery) {
  for (const std::string& part : splitList(joined(options.dumpSteps))) {
    const std::optional<std::size_t> step = parseNumber<std::size_t>(part);
    if (!step || *step > lastStep) {
      FieldInfo{.name = "dump-at", .values = rangeText(true, 0, static_cast<double>(lastStep))}
          .refuse(part);
    }
    steps_.insert(*step);
  }
  if (steps_.empty() && every_ == 0) {
    steps_.insert(lastStep);
  }
  if (isOneFile()) {
    if (steps_.size() > 1 || every_ > 0) {
      refuse(path_, "holds one step; for several, name a folder");
    }
    checkTensorSuffix(path_);
    const AtomicFile trial(path_);
  } else if (!path_.empty()) {
    makeFolder(path_);
  }
}

void DumpWriter::writeIfDue(Training& training) {
  const std::size_t step = training.step();
  const bool due = steps_.contains(step) || (every_ > 0 && step % every_ == 0);
  if (path_.empty() || !due || std::exchange(written_, step) == step) {
    return;
  }
  const TrainingRecord record = training.record();
  if (isOneFile()) {
    saveDump(training.dump(record.runs.size() - record.seedCount()), path_);
    return;
  }
  for (std::size_t index = 0; index < record.runs.size(); ++index) {
    const RunRecord& run = record.runs[index];
    std::string name = record.recipes[run.recipe].name;
    std::ranges::replace(name, '/', '_');
    name.insert(0, name.starts_with('.') ? "_" : "");
    const Path folder =
        path_ / (record.seedCount() > 1 ? fmt::format("{}-seed{}", name, run.seed) : name);
    makeFolder(folder);
    saveDump(training.dump(index),
             folder / fmt::format("step-{:06}.safetensors", run.steps.size()));
  }
}

bool DumpWriter::isOneFile() const {
  std::error_code missing;
  return path_.has_extension() && !std::filesystem::is_directory(path_, missing);
}

}  // namespace taper
