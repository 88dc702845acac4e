#include "kernels/check/checked_gpu.h"
#include "kernels/check/kernel_checks.h"
#include "tests/support/gpu_test.h"
#include "tests/support/small_training.h"

namespace taper {
namespace {

class GpuTraining : public testing::Test, public SmallTraining {
protected:
  static std::unique_ptr<Device> openGpu() {
    return makeGpuDevice(OnHarness::gpu(), GpuPaths::bestFor(OnHarness::gpu()));
  }

  TrainRequest twoSteps(const std::vector<std::string>& recipes, const char* model) const {
    return request(
        recipes,
        {{"model", model}, {"steps", "3"}, {"width", "8"}, {"batch", "2"}, {"context", "4"}});
  }
};

TEST_F(GpuTraining, EveryOperationMatchesTheReferenceWithTensorCoresAndWithout) {
  for (const harness::Machine& machine :
       {harness::Machine(), {.cards = {{.capability = 75}}, .hasCublas = false}}) {
    const OnHarness installed(machine);
    EXPECT_EQ(checkTraining(*openGpu(), Depth::Full), "");
  }
}

TEST_F(GpuTraining, EachNetworkFollowsTheCpusLossesAndMemory) {
  const OnHarness installed;
  for (const char* model : {"transformer", "conv", "ffn"}) {
    const TrainRequest wanted = twoSteps({"fp32", "hif8-delayed,mode=pure", "mxfp8"}, model);
    Training onCpu(wanted, cpuDevice(), {});
    Training onGpu(wanted, *openGpu(), {});
    advanceTo(onCpu, 2);
    advanceTo(onGpu, 2);
    for (std::size_t index = 0; index < wanted.recipes.size(); ++index) {
      const RunRecord& expected = onCpu.runs()[index].record();
      const RunRecord& found = onGpu.runs()[index].record();
      EXPECT_THAT(lossesOf(found), testing::Pointwise(testing::FloatNear(1e-4), lossesOf(expected)))
          << model;
      EXPECT_NEAR(found.steps.back().gradientNorm / expected.steps.back().gradientNorm, 1, 0.01);
      EXPECT_EQ(found.memory.peak, expected.memory.peak);
    }
    EXPECT_THAT(onGpu.record().recipes[0].plan, testing::HasSubstr("cuBLAS"));
    EXPECT_EQ(onGpu.record().recipes[1].plan, "BF16 tensor cores");
  }
  EXPECT_EQ(harness::allocatedBytes(), 0);
}

TEST_F(GpuTraining, RunningOutOfMemoryIsAnErrorThatFreesAll) {
  const OnHarness installed({.cards = {{.memoryBytes = 150'000}}});
  EXPECT_THAT([&] { recordOf(request({"hif8"}), *openGpu()); }, failsWith("memory"));
  EXPECT_EQ(harness::allocatedBytes(), 0);
}

TEST_F(GpuTraining, AKernelThatFailsItsCheckIsNotUsed) {
  const auto planWithout = [this](const char* kernel) {
    const OnHarness installed({.brokenKernel = kernel});
    const std::unique_ptr<Device> device = makeCheckedGpu(OnHarness::gpu(), cpuDevice());
    const Training training(twoSteps({"hif8"}, "transformer"), *device, {});
    return training.record().recipes[0].plan + " " + training.record().warnings.at(0);
  };
  EXPECT_THAT(planWithout("MultiplyOperandsILb1"),
              testing::StartsWith("FP32 multiply-adds The kernel"));
  EXPECT_THAT([&] { planWithout("AdamW"); }, failsWith("failed its check: AdamW"));
}

}  // namespace
}  // namespace taper
