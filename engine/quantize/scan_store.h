#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "engine/quantize/scan.h"

namespace taper {

/// Holds the scans of a dataset's tensors, and is thread-safe. Scans that exceed the memory budget
/// are kept in a temporary file, and read back when they are asked for.
class ScanStore {
public:
  static constexpr std::size_t kDefaultBudget = std::size_t{192} << 20;

  explicit ScanStore(std::size_t budgetBytes = kDefaultBudget) : room_(budgetBytes) {}

  /// Does nothing if the tensor has a scan already.
  void put(std::size_t tensor, std::shared_ptr<const Scan> scan);
  bool has(std::size_t tensor) const;
  /// Returns the tensor's scan, or null if it has none.
  std::shared_ptr<const Scan> get(std::size_t tensor) const;

private:
  struct Entry {
    std::shared_ptr<const Scan> scan;  ///< Null if it is on disk.
    std::weak_ptr<const Scan> inUse;   ///< Saves a read while the scan's maker still holds it.
    Sketch withoutBins;
    bool narrowed = false;
    std::string device;
    std::uint64_t offset = 0;
    std::size_t binCount = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::size_t, Entry> entries_;
  std::size_t room_;
  std::optional<File> file_;
  std::uint64_t fileSize_ = 0;
};

}  // namespace taper
