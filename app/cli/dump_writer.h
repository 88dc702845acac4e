#pragma once

#include <set>

#include "app/cli/options.h"
#include "engine/training/training.h"

namespace taper {

/// Writes the dumps that `--dump` and its companions ask for.
class DumpWriter {
public:
  /// Throws InputError for a step or a path that could not be dumped later.
  DumpWriter(const TrainOptions& options, std::size_t lastStep);

  /// A file gets the last recipe's first run, and a folder gets all.
  void writeIfDue(Training& training);

private:
  bool isOneFile() const;

  Path path_;
  std::size_t every_;
  std::set<std::size_t> steps_;
  std::optional<std::size_t> written_;
};

}  // namespace taper
