#include "kernels/network/memory_pool.h"

#include <algorithm>
#include <numeric>

namespace taper {

MemoryPool::~MemoryPool() {
  releaseIdle();
}

void MemoryPool::releaseIdle() {
  for (auto& [size, blocks] : idle_) {
    std::ranges::for_each(blocks, release_);
    blocks.clear();
  }
  allocated_ = inUse();
}

std::size_t MemoryPool::inUse() const {
  return std::reduce(inUse_.begin(), inUse_.end());
}

std::shared_ptr<std::byte> MemoryPool::take(std::size_t bytes, Use use) {
  std::vector<void*>& idle = idle_[bytes];
  if (idle.empty()) {
    if (allocated_ - inUse() > idleLimit_.value_or(2 * highestPeak_)) {
      releaseIdle();
    }
    // There is room for every block to come back, so that giving one back cannot fail.
    idle.reserve(idle.capacity() + 1);
    idle.push_back(allocate_(bytes));
    allocated_ += bytes;
  }
  auto* memory = static_cast<std::byte*>(idle.back());
  idle.pop_back();
  std::size_t& count = inUse_.at(static_cast<std::size_t>(use));
  count += bytes;
  peak_ = std::max(peak_, inUse());
  highestPeak_ = std::max(highestPeak_, peak_);
  return {memory, [&idle, &count, bytes](std::byte* block) {
            count -= bytes;
            idle.push_back(block);
          }};
}

}  // namespace taper
