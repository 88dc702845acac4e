#include "kernels/cpu/host.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <string_view>

#include <sys/resource.h>

namespace taper {
namespace {

constexpr std::size_t kUnlimited = std::numeric_limits<std::size_t>::max();

/// Finds a file's first line that starts with `key`, and returns the text after the separators.
std::string fieldOf(const std::string& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) {
      return line.substr(std::min(line.find_first_not_of(": \t", key.size()), line.size()));
    }
  }
  return {};
}

std::size_t numberIn(const std::string& path, std::string_view key = "") {
  return std::strtoull(fieldOf(path, key).c_str(), nullptr, 10);
}

std::size_t roomUnder(std::size_t limit, std::size_t used) {
  return limit == 0 ? kUnlimited : limit - std::min(limit, used);
}

/// Returns the least room in a control group and its ancestors, whose folders are under `mount`.
std::size_t roomInGroup(const std::string& mount, std::string group, const std::string& limitFile,
                        std::string_view usedKey) {
  std::size_t room = kUnlimited;
  for (;; group.resize(group.rfind('/'))) {
    const std::string folder = mount + group;
    room = std::min(
        room, roomUnder(numberIn(folder + limitFile), numberIn(folder + "/memory.stat", usedKey)));
    if (group.find('/') == std::string::npos) {
      return room;
    }
  }
}

}  // namespace

std::string processorName() {
  return fieldOf("/proc/cpuinfo", "model name");
}

std::vector<std::string> processorFeatures() {
  const std::string all =
      " " + fieldOf("/proc/cpuinfo", "flags") + fieldOf("/proc/cpuinfo", "Features") + " ";
  std::vector<std::string> features;
  for (const std::string name :
       {"sse4_2", "avx2", "fma", "avx512f", "avx512bw", "avx512vbmi", "avx512_vnni", "avx512_bf16",
        "amx_bf16", "amx_int8", "asimd", "bf16"}) {
    if (all.find(" " + name + " ") != std::string::npos) {
      features.push_back(name);
    }
  }
  return features;
}

std::size_t cacheBytes() {
  std::size_t most = 0;
  for (const char* level : {"2", "3"}) {
    const std::string cache = std::string("/sys/devices/system/cpu/cpu0/cache/index") + level;
    most = std::max(most, 1024 * numberIn(cache + "/size"));
  }
  return most;
}

std::size_t peakMemory() {
  return 1024 * numberIn("/proc/self/status", "VmHWM");
}

std::size_t roomInControlGroups(const std::string& root) {
  const std::string mount = root + "/sys/fs/cgroup";
  std::size_t room = kUnlimited;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::string group = line.substr(std::min(line.find('/'), line.size()));
    if (line.starts_with("0::")) {
      room = std::min(room, roomInGroup(mount, group, "/memory.max", "anon "));
    } else if (line.find(":memory:") != std::string::npos) {
      room = std::min(
          room, roomInGroup(mount + "/memory", group, "/memory.limit_in_bytes", "total_rss "));
    }
  }
  return room;
}

std::size_t availableMemory() {
  rlimit limit{};
  ::getrlimit(RLIMIT_AS, &limit);
  return std::min({roomUnder(1024 * numberIn("/proc/meminfo", "MemAvailable"), 0),
                   roomUnder(limit.rlim_cur, 1024 * numberIn("/proc/self/status", "VmSize")),
                   roomInControlGroups()});
}

}  // namespace taper
