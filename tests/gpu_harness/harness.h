#pragma once

// Stands in for the CUDA runtime, cuBLAS and the GPU, so that tests run Taper's own kernels and
// launch logic on the processor. Each thread is a fiber, and they run in a shuffled order. Work
// waits in its stream for as long as CUDA allows. It finds wrong indices, missing barriers and
// missing waits; it says nothing of speed, memory ordering or what nvcc makes of the source.

#include <cstddef>
#include <set>
#include <string>
#include <vector>

namespace taper::harness {

struct Card {
  int capability = 86;
  int multiprocessors = 5;  ///< Few, and no divisor of a tile count.
  std::size_t memoryBytes = std::size_t{1} << 30;
  std::size_t sharedBytes = std::size_t{99} << 10;
  bool hasGridBarrier = true;
};

struct Machine {
  std::vector<Card> cards{Card()};
  int driverVersion = 99'000;  ///< As CUDA gives it; 0 for none.
  bool hasCublas = true;
  /// Kernels with this in their name do nothing.
  std::string brokenKernel;
  /// One of `barriersMet`. A block's barrier does nothing there, and a grid's is only a block's.
  std::string removedBarrier;
};

/// Until the next call. Before the first, the machine comes from the environment: TAPER_TEST_CARDS
/// has capabilities between spaces, and there are TAPER_TEST_DRIVER, TAPER_TEST_MEMORY and
/// TAPER_TEST_BROKEN. With no cards named, there is no driver.
void install(const Machine& machine);
const Machine& machine();

/// "file:line" of each barrier that kernels have come to since `install`.
std::set<std::string> barriersMet();
/// On all cards, and pinned.
std::size_t allocatedBytes();

}  // namespace taper::harness
