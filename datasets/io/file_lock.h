#pragma once

#include <optional>

#include "datasets/io/file.h"
#include "kernels/base/job.h"

namespace taper {

/// Makes processes take turns at reading and replacing one file. The lock is on a hidden file
/// beside it, since the file itself is replaced. The system releases it if the process dies.
class FileLock {
public:
  /// Waits for the lock. On a file system that has no locks, it returns at once.
  FileLock(const Path& target, const Job& job);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

private:
  Path path_;
  std::optional<File> file_;
};

}  // namespace taper
