#include "engine/study/study_run.h"

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "datasets/io/fingerprint.h"
#include "datasets/io/folder.h"
#include "datasets/io/short_paths.h"
#include "engine/output/output_kind.h"
#include "engine/present/fields.h"
#include "engine/present/local_paths.h"
#include "engine/present/text.h"
#include "engine/study/stored_section.h"
#include "kernels/base/input_error.h"

namespace taper {
namespace {

/// A study, a chart or a recipe that is saved into a folder does not change what is read from it.
bool isSavedBeside(const Path& file, const Path& folder) {
  constexpr std::array kSuffixes{".html", ".htm", ".pdf", ".svg", ".png", ".csv", ".json"};
  return suffixOf(file) == ".taper" ||
         (file.parent_path() == folder && std::ranges::count(kSuffixes, suffixOf(file)) > 0 &&
          outputKindOf(file).value_or(OutputKind::OtherDump) <= OutputKind::Study);
}

std::vector<Path> filesOfSource(const Path& source, const Job& job) {
  if (!std::filesystem::is_directory(source)) {
    return {source};
  }
  if (std::filesystem::exists(source / "config.json")) {
    if (std::vector<Path> own = modelFilesIn(source); own.size() > 1) {
      return own;
    }
  }
  std::vector<Path> files = filesUnder(source, true, job);
  std::erase_if(files, [&source](const Path& file) { return isSavedBeside(file, source); });
  return files;
}

/// Returns nothing for a source that is not there, or cannot be listed. If a file was written after
/// `since`, the stamp is one that no later look at the source gives.
std::optional<std::uint64_t> sourceStampOf(const Path& source, const Job& job,
                                           FileTime since = FileTime::max()) {
  std::error_code unreadable;
  if (!std::filesystem::exists(source, unreadable)) {
    return std::nullopt;
  }
  try {
    Fingerprint stamp;
    for (const Path& file : filesOfSource(source, job)) {
      const FileTime time = std::filesystem::last_write_time(file, unreadable);
      stamp.add(fmt::format("{} {};", std::filesystem::file_size(file, unreadable),
                            time.time_since_epoch().count()));
      // A time in the future is from another machine's clock.
      stamp.add(time > since && time <= FileTime::clock::now() ? "changed" : "");
    }
    return stamp.value;
  } catch (const InputError&) {
    return std::nullopt;
  } catch (const std::filesystem::filesystem_error&) {
    return std::nullopt;
  }
}

}  // namespace

std::string StudyRun::command() const {
  const std::vector<std::string> words = splitList(section.command, " ");
  return words.size() > 1 ? words[1] : "";
}

FieldTexts StudyRun::request() const {
  FieldTexts texts = section.request;
  for (const RunSource& source : sources) {
    if (!source.field.empty()) {
      texts[source.field] = source.path;
    }
  }
  return texts;
}

StudyRun runOf(ReportSection section, FileTime started, const Job& job) {
  sectionFromJson(sectionToJson(section));
  std::random_device random;
  StudyRun run{fmt::format("{:08x}{:08x}", random(), random()), localTimeText("%FT%T%z"),
               reportOrigin()};
  for (const Path& input : section.inputs) {
    const Path path = fullPath(input);
    if (!input.empty() && std::ranges::count(run.sources, path, &RunSource::path) == 0) {
      if (const std::optional<std::uint64_t> stamp = sourceStampOf(path, job, started)) {
        run.sources.push_back({path, *stamp});
      }
    }
  }
  for (RunSource& source : run.sources) {
    const auto named = std::ranges::find_if(section.request, [&source](const auto& field) {
      return !field.second.empty() && fullPath(field.second) == source.path;
    });
    if (named != section.request.end()) {
      source.field = section.request.extract(named).key();
    }
  }
  hideLocalFolders(section);
  section.inputs.clear();
  run.section = std::move(section);
  return run;
}

const StudyRun* RunLog::find(const std::string& id) const {
  const auto found = std::ranges::find(runs, id, &StudyRun::id);
  return found != runs.end() ? &*found : nullptr;
}

std::vector<Path> RunLog::sourcePaths() const {
  std::set<Path> paths;
  for (const StudyRun& run : runs) {
    std::ranges::transform(run.sources, std::inserter(paths, paths.end()), &RunSource::path);
  }
  return {paths.begin(), paths.end()};
}

void RunLog::checkSources(const Job& job) {
  std::map<Path, std::optional<std::uint64_t>> stamps;
  for (StudyRun& run : runs) {
    run.freshness = Freshness::Current;
    for (const RunSource& source : run.sources) {
      const auto [known, isNew] = stamps.try_emplace(source.path);
      known->second = isNew ? sourceStampOf(source.path, job) : known->second;
      if (known->second != source.stamp) {
        run.freshness = std::max(run.freshness, known->second ? Freshness::Stale : Freshness::Gone);
      }
    }
  }
}

}  // namespace taper
