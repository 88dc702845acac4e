#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace taper {

/// Returns the processor's model name, or "" if it does not report one.
std::string processorName();

/// Returns the processor's extensions that affect the choice of code path, as Linux names them.
std::vector<std::string> processorFeatures();

/// Returns the size of the largest cache, or 0 if it is unknown.
std::size_t cacheBytes();

/// Returns the memory that is left in this process's control groups, of version 1 or 2, which limit
/// containers and batch jobs. /proc and /sys are looked for under `root`.
std::size_t roomInControlGroups(const std::string& root = "");

/// Returns how many bytes can be allocated without swapping, within this process's limits.
std::size_t availableMemory();

/// Returns the peak resident memory of this process, in bytes.
std::size_t peakMemory();

}  // namespace taper
