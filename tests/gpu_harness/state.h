#pragma once

// What the harness's stand-ins for the runtime, for cuBLAS and for the instructions share.

#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include <cuda_runtime_api.h>

#include "tests/gpu_harness/harness.h"

// NOLINTNEXTLINE(readability-identifier-naming): the runtime's header names it.
struct CUstream_st {
  int card = 0;
  std::deque<std::function<void()>> waiting;
};

namespace taper::harness {

struct Allocation {
  static constexpr int kPinned = -1;

  std::size_t bytes = 0;
  int card = kPinned;
};

struct State {
  std::recursive_mutex mutex;
  Machine machine;
  std::map<const std::byte*, Allocation> allocations;
  std::map<std::pair<int, const void*>, std::size_t> allowedShared;  ///< By card and kernel.
  std::set<std::pair<const char*, unsigned>> barriers;
  int workingCard = 0;
  std::string fault;  ///< As on a GPU, every call fails after one.
};

State& state();
/// The calling thread's.
int& currentCard();

std::string siteText(const char* file, unsigned line);

/// Throws Fault unless the bytes lie in one allocation of the card whose work is running.
void requireOnCard(const void* data, std::size_t bytes);

/// As a tensor core adds: exactly, and then cut off toward zero.
float truncated(double sum);

}  // namespace taper::harness
