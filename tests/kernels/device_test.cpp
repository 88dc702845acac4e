#include <gmock/gmock.h>

#include "kernels/check/kernel_checks.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/formats/catalog.h"
#include "kernels/scaling/scale_rules.h"

namespace taper {
namespace {

TEST(CpuDevice, PassesEveryCheck) {
  const std::vector<KernelVerdict> verdicts = checkDevice(cpuDevice(), {});
  EXPECT_EQ(verdicts.size(), 8);
  for (const auto& [kernel, failure] : verdicts) {
    EXPECT_EQ(failure, "") << kernel;
  }
}

TEST(ScaleRules, AnNvfp4DivisorIsItsE4m3Value) {
  EXPECT_EQ(nvDivisor(0), 1);
  for (std::uint32_t code = 1; code < 256; ++code) {
    EXPECT_THAT(nvDivisor(code), testing::NanSensitiveFloatEq(valueOf(formatNamed("e4m3"), code)));
  }
}

}  // namespace
}  // namespace taper
