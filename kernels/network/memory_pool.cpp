#include "kernels/network/memory_pool.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "kernels/base/index_range.h"

namespace taper {

MemoryPool::~MemoryPool() {
  releaseIdle();
}

void MemoryPool::releaseIdle() {
  for (auto& [size, blocks] : idle_) {
    for (void* block : blocks) {
      release_(block, size);
    }
    blocks.clear();
  }
  idleBytes_ = 0;
}

std::size_t MemoryPool::blockSizeFor(std::size_t bytes) const {
  constexpr std::size_t kLargestStep = std::size_t{1} << 21;
  const std::size_t step = std::clamp<std::size_t>(std::bit_floor(bytes) / 8, 1, kLargestStep);
  return idleLimit_ ? roundUp(bytes, step) : bytes;
}

std::size_t MemoryPool::inUse() const {
  return std::reduce(inUse_.begin(), inUse_.end());
}

std::shared_ptr<std::byte> MemoryPool::take(std::size_t bytes, Use use) {
  const std::size_t size = blockSizeFor(bytes);
  std::vector<void*>& idle = idle_[size];
  if (idle.empty()) {
    if (idleBytes_ > idleLimit_.value_or(2 * highestPeak_)) {
      releaseIdle();
    }
    // There is room for every block to come back, so that giving one back cannot fail.
    idle.reserve(idle.capacity() + 1);
    idle.push_back(allocate_(size));
    idleBytes_ += size;
  }
  auto* memory = static_cast<std::byte*>(idle.back());
  idle.pop_back();
  idleBytes_ -= size;
  std::size_t& count = inUse_.at(static_cast<std::size_t>(use));
  count += bytes;
  peak_ = std::max(peak_, inUse());
  highestPeak_ = std::max(highestPeak_, peak_);
  return {memory, [this, &idle, &count, bytes, size](std::byte* block) {
            idleBytes_ += size;
            count -= bytes;
            idle.push_back(block);
          }};
}

}  // namespace taper
