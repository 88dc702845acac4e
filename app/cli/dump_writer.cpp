#include "app/cli/dump_writer.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "app/cli/outputs.h"
#include "datasets/conventions/dump_series.h"
#include "engine/training/dumps.h"

namespace taper {
namespace {

/// Returns whether a dump may be from this run, which is assumed if it does not name its writer.
bool mayBeOf(const Path& dump, const Provenance& run) {
  const Provenance found = provenanceOf(dump);
  return found.run == run.run ||
         (found.writer.empty() && outputKindOf(dump) == OutputKind::OtherDump);
}

std::string subfolderOf(const TrainingRecord& training, const RunRecord& run) {
  std::string name = training.recipes[run.recipe].name;
  std::ranges::replace(name, '/', '_');
  name.insert(0, name.starts_with('.') ? "_" : "");
  return training.seedCount() > 1 ? fmt::format("{}-seed{}", name, run.seed) : name;
}

}  // namespace

DumpWriter::DumpWriter(const TrainOptions& options, Training& training, std::size_t lastStep,
                       const OutputGuard& guard)
    : path_(options.dump), every_(options.dumpEvery) {
  for (const std::string& part : splitList(options.dumpSteps)) {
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
  if (isOneDumpFile(path_) && (steps_.size() > 1 || every_ > 0)) {
    refuse(path_, "holds one step; for several, name a folder");
  }
  if (!path_.empty() && !isOneDumpFile(path_)) {
    takeFolder(training, guard);
  }
}

void DumpWriter::takeFolder(Training& training, const OutputGuard& guard) {
  const Path folder = (path_ / "").parent_path();
  const TrainingRecord record = training.record();
  for (const RunRecord& run : record.runs) {
    places_.push_back(folder / subfolderOf(record, run));
  }
  folder_.emplace(folder, std::set(places_.begin(), places_.end()), OutputKind::TrainingDump,
                  guard);
  folder_->keepIf([&](const Path& file) {
    const std::size_t run = std::ranges::find(places_, file.parent_path()) - places_.begin();
    const auto numbered = stepInPath(file);
    return training.step() > 0 && run < places_.size() && numbered &&
           numbered->first <= training.step() &&
           mayBeOf(file, provenanceAt(training, run, numbered->first));
  });
}

void DumpWriter::writeIfDue(Training& training) {
  const std::size_t step = training.step();
  const bool due = steps_.contains(step) || (every_ > 0 && step % every_ == 0);
  if (path_.empty() || !due || std::exchange(written_, step) == step) {
    return;
  }
  if (!folder_) {
    saveTrainingDump(training, training.runs().size() - training.request().seeds.size(), path_);
    return;
  }
  for (std::size_t run = 0; run < places_.size(); ++run) {
    const Path file =
        places_[run] / fmt::format("step-{:06}.safetensors", training.runs()[run].stepsTaken());
    folder_->makeRoomFor(file);
    saveTrainingDump(training, run, file);
  }
}

}  // namespace taper
