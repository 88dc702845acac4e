// The harness must notice the faults that it is there for.

#include "kernels/check/kernel_checks.h"
#include "kernels/cuda/passes/codes.h"
#include "kernels/cuda/runtime/stream.h"
#include "tests/support/gpu_test.h"

namespace taper {
namespace {

bool failsItsCheck(Kernel kernel) {
  try {
    return !checkGpuKernel(OnHarness::gpu(), {}, kernel, Depth::Short).empty();
  } catch (const DeviceError&) {
    return true;
  }
}

TEST(GpuHarness, RemovingAnyBarrierFailsACheck) {
  std::set<std::string> all;
  for (const Kernel kernel : {Kernel::Range, Kernel::Quantize, Kernel::TensorCores,
                              Kernel::OneLaunch, Kernel::Training}) {
    const OnHarness sound;
    ASSERT_FALSE(failsItsCheck(kernel));
    for (const std::string& barrier : harness::barriersMet()) {
      const OnHarness faulty({.removedBarrier = barrier});
      EXPECT_TRUE(failsItsCheck(kernel)) << nameOf(kernel) << " without " << barrier;
      all.insert(barrier);
    }
  }
  EXPECT_EQ(all.size(), 9);
}

TEST(GpuHarness, AKernelThatDoesNothingFailsTheShortCheck) {
  const std::multimap<Kernel, const char*> kernels{{Kernel::Range, "FindRange"},
                                                   {Kernel::Sketch, "FindRange"},
                                                   {Kernel::Sketch, "CountValues"},
                                                   {Kernel::TileMaxima, "RaiseTileMaxima"},
                                                   {Kernel::Quantize, "QuantizeIf"},
                                                   {Kernel::Quantize, "QuantizeId"},
                                                   {Kernel::Quantize, "EncodeByTable"},
                                                   {Kernel::Decode, "Decode"},
                                                   {Kernel::PlainProduct, "TiledProductIf"},
                                                   {Kernel::PlainProduct, "QuantizeTokensIf"},
                                                   {Kernel::TensorCores, "TiledProductItLj2"},
                                                   {Kernel::TensorCores, "TiledProductItLj8"},
                                                   {Kernel::TensorCores, "RaiseTokenMaxima"},
                                                   {Kernel::OneLaunch, "FusedBlockItLj1"},
                                                   {Kernel::OneLaunch, "FusedBlockItLj2"},
                                                   {Kernel::PlainProduct, "TiledProductIfLj2ELb1"},
                                                   {Kernel::TensorCores, "TiledProductItLj2ELb1"},
                                                   {Kernel::TensorCores, "TiledProductItLj8ELb1"},
                                                   {Kernel::OneLaunch, "FusedBlockItLj1ELb1"},
                                                   {Kernel::OneLaunch, "FusedBlockItLj2ELb1"},
                                                   {Kernel::Cublas, "UnpackWeights"},
                                                   {Kernel::Baselines, "WriteRowsIff"},
                                                   {Kernel::Baselines, "WriteRowsIft"},
                                                   {Kernel::Baselines, "WriteRowsItt"},
                                                   {Kernel::Training, "RunRows"},
                                                   {Kernel::Training, "RaiseOperandMaxima"},
                                                   {Kernel::Training, "EncodeOperand"},
                                                   {Kernel::Training, "MultiplyOperandsILb0"},
                                                   {Kernel::Training, "MultiplyOperandsILb1"}};
  // The names are as the compiler mangles them: f for float, d for double, t for BF16, and Lb1 for
  // true.
  for (const auto& [kernel, name] : kernels) {
    const OnHarness faulty({.brokenKernel = name});
    EXPECT_TRUE(failsItsCheck(kernel)) << name;
  }
}

class GpuFaults : public testing::Test, public OnHarness {
protected:
  GpuFaults() {
    kernel.values = stream.fill(values, 64);
    kernel.table = stream.fill(table, 1);
    kernel.codes = stream.fill(codes, 64, 1);
  }

  void launch() {
    stream.launchOver(kernel, 64);
    stream.wait();
  }

  gpu::Buffer<float> values;
  gpu::Buffer<std::uint8_t> table;
  gpu::Buffer<std::uint8_t> codes;
  gpu::Stream stream{gpu()};
  gpu::EncodeByTable kernel;
};

TEST_F(GpuFaults, AnIndexPastTheEndIsOne) {
  launch();
  kernel.codes = kernel.codes.first(63);
  EXPECT_THAT([this] { launch(); },
              failsWith("index 15 lies outside 15 elements; it is of no use"));
}

TEST_F(GpuFaults, AMisalignedLoadIsOne) {
  kernel.values = kernel.values.from(1);
  EXPECT_THAT([this] { launch(); }, failsWith("not aligned to 16"));
}

TEST_F(GpuFaults, TheProcessorsMemoryIsOne) {
  const std::uint8_t onHost = 0;
  kernel.table = {&onHost, 1};
  EXPECT_THAT([this] { launch(); }, failsWith("outside the GPU's allocations"));
}

TEST_F(GpuFaults, NothingArrivesBeforeAWait) {
  std::vector<std::uint8_t> copy(64);
  stream.startCopy(std::span(copy), codes);
  EXPECT_EQ(copy.front(), 0);
  stream.wait();
  EXPECT_EQ(copy.front(), 1);
}

}  // namespace
}  // namespace taper
