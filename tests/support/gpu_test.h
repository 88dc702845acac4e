#pragma once

#include <gmock/gmock.h>

#include "kernels/cuda/gpus.h"
#include "tests/gpu_harness/harness.h"

namespace taper {

/// Puts a machine into the harness, and takes it out again.
class OnHarness {
public:
  explicit OnHarness(const harness::Machine& machine = {}) { harness::install(machine); }
  ~OnHarness() { harness::install({.cards = {}, .driverVersion = 0}); }
  OnHarness(const OnHarness&) = delete;
  OnHarness& operator=(const OnHarness&) = delete;

  static GpuInfo gpu() { return surveyGpus().usable().front(); }
};

/// Matches a callable that throws a DeviceError with this in its message.
inline auto failsWith(const std::string& cause) {
  return testing::ThrowsMessage<DeviceError>(testing::HasSubstr(cause));
}

}  // namespace taper
