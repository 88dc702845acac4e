#pragma once

// Runs one launch, with a fiber for each thread.

#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/cuda/simt/span.h"

namespace taper::harness {

/// What would be undefined, or an error, on a GPU.
class Fault : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// What `entryOf` points to.
struct Entry {
  const char* name;
  unsigned mostThreads;
  unsigned residentBlocks;
  /// Copies the kernel's argument.
  std::function<void()> (*bind)(const void* argument);
};

struct Launch {
  std::function<void()> body;
  gpu::Index3 grid;
  unsigned threads = 0;
  std::size_t sharedBytes = 0;
  bool cooperative = false;
  int capability = 0;
};

/// One warp runs for as long as it can before the next, in a new order after each barrier, and
/// likewise blocks. So whatever a barrier does not hold back runs far ahead. Throws Fault.
void run(const Launch& launch);

/// What a kernel's thread knows of itself.
struct ThreadState {
  const Launch* launch = nullptr;
  gpu::Index3 block;
  unsigned index = 0;
  std::span<std::byte> shared;
  /// Asynchronous copies, which are made as late as they may be.
  std::vector<std::pair<gpu::Words4*, const gpu::Words4*>> copies;
};

/// These are for a kernel's threads alone.
ThreadState& thisThread();
/// Threads that wait together must wait at the same `line`.
void waitForBlock(unsigned line);
void waitForGrid(unsigned line);

/// Waits for the whole warp, and gives what each lane has brought, one after another. That stays
/// until this thread's next exchange.
const std::byte* exchangeBytes(const void* value, std::size_t size);

template <class Value>
std::span<const Value> exchange(const Value& value) {
  return {reinterpret_cast<const Value*>(exchangeBytes(&value, sizeof(value))), gpu::kLanes};
}

}  // namespace taper::harness
