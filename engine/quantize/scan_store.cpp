#include "engine/quantize/scan_store.h"

#include <algorithm>
#include <utility>

#include "datasets/io/spool.h"

namespace taper {
namespace {

/// A bin on disk. Most bins of a small tensor have one member, and need no more than this.
struct ShortBin {
  /// This stands in for the offset of any other bin, which follows whole after all the short ones.
  static constexpr std::uint32_t kSeveral = UINT32_MAX;

  std::uint32_t base = 0;
  std::uint32_t offset = 0;
};

std::vector<std::byte> packedBins(std::span<const SketchBin> bins) {
  std::vector<ShortBin> brief(bins.size());
  std::vector<SketchBin> whole;
  for (std::size_t index = 0; index < bins.size(); ++index) {
    const SketchBin& bin = bins[index];
    brief[index] = {bin.base, static_cast<std::uint32_t>(bin.sum)};
    if (bin.count != 1) {
      brief[index].offset = ShortBin::kSeveral;
      whole.push_back(bin);
    }
  }
  std::vector<std::byte> bytes;
  for (const Bytes part : {std::as_bytes(std::span(brief)), std::as_bytes(std::span(whole))}) {
    bytes.insert(bytes.end(), part.begin(), part.end());
  }
  return bytes;
}

std::vector<SketchBin> readBins(const File& file, std::uint64_t start, std::size_t count) {
  std::vector<ShortBin> brief(count);
  file.read(start, std::as_writable_bytes(std::span(brief)));
  std::vector<SketchBin> whole(std::ranges::count(brief, ShortBin::kSeveral, &ShortBin::offset));
  file.read(start + count * sizeof(ShortBin), std::as_writable_bytes(std::span(whole)));

  std::vector<SketchBin> bins(count);
  auto next = whole.begin();
  std::ranges::transform(brief, bins.begin(), [&next](const ShortBin& bin) {
    const std::uint64_t offset = bin.offset;
    return offset == ShortBin::kSeveral ? *next++ : SketchBin{bin.base, 1, offset, offset * offset};
  });
  return bins;
}

}  // namespace

void ScanStore::put(std::size_t tensor, std::shared_ptr<const Scan> scan) {
  std::unique_lock lock(mutex_);
  if (entries_.contains(tensor)) {
    return;
  }
  if (scan->memoryBytes() <= room_) {
    room_ -= scan->memoryBytes();
    entries_[tensor].scan = std::move(scan);
    return;
  }
  const Sketch& sketch = scan->sketch();
  const std::vector<std::byte> bins = packedBins(sketch.bins);
  const File& file = file_ ? *file_ : file_.emplace(temporaryFile(bins.size()));
  const std::uint64_t offset = std::exchange(fileSize_, fileSize_ + bins.size());
  lock.unlock();
  file.write(offset, bins);
  lock.lock();
  entries_.emplace(tensor,
                   Entry{.inUse = scan,
                         .withoutBins = {.range = sketch.range, .nonfinite = sketch.nonfinite},
                         .narrowed = scan->narrowed(),
                         .device = scan->device(),
                         .offset = offset,
                         .binCount = sketch.bins.size()});
}

bool ScanStore::has(std::size_t tensor) const {
  const std::scoped_lock lock(mutex_);
  return entries_.contains(tensor);
}

std::shared_ptr<const Scan> ScanStore::get(std::size_t tensor) const {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(tensor);
  if (found == entries_.end()) {
    return nullptr;
  }
  // An entry never changes, so it may be read without the lock.
  const Entry& entry = found->second;
  lock.unlock();
  if (std::shared_ptr<const Scan> held = entry.scan ? entry.scan : entry.inUse.lock()) {
    return held;
  }
  Sketch sketch = entry.withoutBins;
  sketch.bins = readBins(*file_, entry.offset, entry.binCount);
  return std::make_shared<Scan>(std::move(sketch), entry.narrowed, entry.device);
}

}  // namespace taper
