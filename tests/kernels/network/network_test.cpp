#include <numeric>

#include <gmock/gmock.h>
#include <sys/mman.h>

#include "kernels/base/parallel.h"
#include "kernels/check/network_cases.h"
#include "kernels/cpu/buffer.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/product/operand_product.h"
#include "kernels/formats/catalog.h"
#include "kernels/network/reference.h"
#include "tests/support/product_twins.h"
#include "tests/support/test_name.h"

namespace taper {
namespace {

using testing::ElementsAre;

class ComputeOnPath : public testing::TestWithParam<std::size_t> {
protected:
  ComputeOnPath() { selectKernels(availableKernels()[GetParam()].name); }
  ~ComputeOnPath() override {
    selectKernels(availableKernels().front().name);
    setThreadCount(0);
  }
};

TEST_P(ComputeOnPath, MatchesTheReference) {
  EXPECT_EQ(checkTraining(cpuDevice(), Depth::Full), "");
}

TEST_P(ComputeOnPath, EncodesTheSameBitsOnAnyNumberOfThreads) {
  setThreadCount(1);
  const std::vector<CaseOutcome> alone = encodingOutcomes(*cpuDevice().compute(), Depth::Full);
  setThreadCount(5);
  EXPECT_EQ(firstDifference(encodingOutcomes(*cpuDevice().compute(), Depth::Full), alone), "");
}

INSTANTIATE_TEST_SUITE_P(Paths, ComputeOnPath,
                         testing::Range<std::size_t>(0, availableKernels().size()),
                         [](const auto& path) {
                           return testName(availableKernels()[path.param].name);
                         });

TEST(OperandProduct, TheBf16LoopsMultiplyEveryCodeExactlyInEveryLayout) {
  // Each sum has one term: a code times 1.
  constexpr std::size_t kCodes = 256;
  const std::unique_ptr<Compute> compute = makeReferenceCompute();
  const Format& format = formatNamed("hif8");
  std::vector<std::uint8_t> codes(kCodes);
  std::iota(codes.begin(), codes.end(), 0);
  for (const Summed summed : {Summed::Columns, Summed::Rows}) {
    const Extents extents = summed == Summed::Columns ? Extents{kCodes, 1} : Extents{1, kCodes};
    const Operand coded{
        compute->arrayOf(codes, extents), &format, compute->tableOf(format), {}, {}, summed};
    const Operand one{.elements = compute->arrayOf(std::vector{bf16Bits(1)}, {}), .summed = summed};
    const Array tall = compute->array({kCodes, 1});
    const Array wide = compute->array({1, kCodes});
    multiplyOperands(coded, one, tall, false, productTwins().bf16);
    multiplyOperands(one, coded, wide, false, productTwins().bf16);
    for (const Array& out : {tall, wide}) {
      const std::span<const float> values = decodeTable(format);
      EXPECT_THAT(compute->read(out),
                  testing::Pointwise(testing::NanSensitiveFloatEq(),
                                     std::vector(values.begin(), values.end())));
    }
  }
}

std::vector<float> scalesFor(const ScaleTiming& timing, const std::vector<float>& amaxes,
                             float headroom = 1) {
  const ScalePolicy policy{{AmaxRule::Kind::Target, 16}, timing, headroom};
  std::vector<float> memory(timing.memorySize(), kNan);
  std::vector<float> scales(amaxes.size());
  for (std::uint32_t step = 0; step < amaxes.size(); ++step) {
    scales[step] = policy.next(amaxes[step], {step, step}, memory);
  }
  return scales;
}

TEST(ScaleTiming, FollowsItsDefinition) {
  using enum ScaleTiming::Kind;
  const std::vector<float> amaxes{2, 8, 1, 0, 0, 4, 4};
  EXPECT_THAT(scalesFor({Current}, amaxes), ElementsAre(8, 2, 16, 1, 1, 4, 4));
  EXPECT_THAT(scalesFor({Delayed, 2}, amaxes), ElementsAre(8, 8, 2, 2, 16, 16, 4));
  EXPECT_THAT(scalesFor({Delayed, 1}, amaxes, 2), ElementsAre(4, 4, 1, 8, 8, 8, 2));
  EXPECT_THAT(scalesFor({Momentum, 1, 0.5F}, {2, 6, 0, 12, 1}), ElementsAre(8, 8, 4, 4, 2));
  EXPECT_THAT(scalesFor({Periodic, 2}, amaxes), ElementsAre(1, 1, 16, 16, 16, 16, 4));
}

TEST(MemoryPool, CountsWhatIsInUseAndGivesABlockOutAgain) {
  MemoryPool pool(allocateBlock, releaseBlock);
  std::shared_ptr<std::byte> first = pool.take(100, Use::Activations);
  const std::shared_ptr<std::byte> second = pool.take(30, Use::Optimizer);
  const std::byte* block = first.get();
  first.reset();
  EXPECT_EQ(pool.inUse(), 30);
  EXPECT_EQ(pool.inUse(Use::Activations), 0);
  EXPECT_EQ(pool.peak(), 130);
  pool.resetPeak();
  EXPECT_EQ(pool.peak(), 30);
  EXPECT_EQ(pool.take(100, Use::Gradients).get(), block);
}

TEST(MemoryPool, SharesBlocksBetweenLikeSizesUnderALimit) {
  MemoryPool pool(allocateBlock, releaseBlock);
  pool.setIdleLimit(1 << 20);
  const std::byte* block = pool.take(1000, Use::Activations).get();
  const std::shared_ptr<std::byte> smaller = pool.take(900, Use::Activations);
  const std::shared_ptr<std::byte> alike = pool.take(1024, Use::Activations);
  EXPECT_EQ(alike.get(), block);
  EXPECT_EQ(pool.inUse(), 1924);
}

TEST(MemoryPool, GivesLargeBlocksBackToTheSystem) {
  for (const std::size_t bytes : {(1 << 17) + 1, 1 << 20, (3 << 20) + 5}) {
    MemoryPool pool(allocateBlock, releaseBlock);
    pool.setIdleLimit(0);
    std::byte* block = pool.take(bytes, Use::Activations).get();
    const auto isMapped = [&] { return ::msync(block, bytes, MS_ASYNC) == 0; };
    EXPECT_TRUE(isMapped());
    pool.take(1, Use::Activations);
    EXPECT_FALSE(isMapped());
  }
}

}  // namespace
}  // namespace taper
