#include "datasets/io/file_lock.h"

#include <cerrno>
#include <thread>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace taper {
namespace {

bool isStillNamed(int descriptor, const Path& path) {
  struct stat held{};
  struct stat named{};
  return ::fstat(descriptor, &held) == 0 && ::stat(path.c_str(), &named) == 0 &&
         held.st_ino == named.st_ino;
}

}  // namespace

FileLock::FileLock(const Path& target, const Job& job) {
  std::error_code error;
  const Path real = std::filesystem::weakly_canonical(target, error);
  path_ = real.parent_path() / ("." + real.filename().string() + ".lock");
  int descriptor = -1;
  // The last holder removes the lock's file, so one that was waited for may no longer count.
  while (!isStillNamed(descriptor, path_)) {
    descriptor = ::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor < 0) {
      refuse(target, "cannot be written: " + lastSystemError());
    }
    file_.emplace(descriptor, path_);
    while (::flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      job.check();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
}

FileLock::~FileLock() {
  ::unlink(path_.c_str());
}

}  // namespace taper
