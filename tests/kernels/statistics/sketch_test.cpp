#include <cmath>

#include "datasets/open/synthetic.h"
#include "kernels/cpu/sketcher.h"
#include "kernels/formats/codec.h"
#include "tests/support/test_data.h"

namespace taper {
namespace {

Sketch sketchOf(std::span<const float> values) {
  Sketcher sketcher;
  sketcher.add(values);
  return sketcher.finish();
}

TEST(Sketch, KeepsTheCountTheRangeAndTheFirstTwoMoments) {
  std::vector<float> values = normalValues(50'000, 3, 1);
  double sum = 0;
  double squares = 0;
  for (const double value : values) {
    sum += value;
    squares += value * value;
  }
  const auto [least, greatest] = std::ranges::minmax(values);
  values.insert(values.end(), {kNan, -kInfinity});

  const Sketch sketch = sketchOf(values);
  for (const SketchBin& bin : sketch.bins) {
    sum -= static_cast<double>(bin.count) * bin.mean();
    squares -= static_cast<double>(bin.count) * (bin.variance() + bin.mean() * bin.mean());
  }
  EXPECT_NEAR(sum, 0, 1e-8);
  EXPECT_NEAR(squares, 0, 1e-6);
  EXPECT_EQ(sketch.finiteCount(), 50'000);
  EXPECT_EQ(sketch.nonfinite, 2);
  EXPECT_EQ(sketch.range, (ValueRange{least, greatest}));
}

TEST(Sketch, PartsMergeToExactlyTheWhole) {
  const std::vector<float> values = normalValues(20'000, 1, 2);
  Sketch merged = sketchOf(std::span(values).subspan(777));
  merged.merge(sketchOf(std::span(values).first(777)));
  EXPECT_EQ(merged, sketchOf(values));
}

TEST(Sketch, CountsMoreEqualValuesThanItsWordsHold) {
  const float value = floatFromBits(0x3F80FFFF);
  Sketch sketch = sketchOf(std::vector<float>((1U << 24) + 5, value));
  for (int doubling = 0; doubling < 12; ++doubling) {
    sketch.merge(Sketch(sketch));
  }
  ASSERT_EQ(sketch.bins.size(), 1);
  EXPECT_EQ(sketch.bins[0].count, ((1ULL << 24) + 5) << 12);
  EXPECT_EQ(sketch.bins[0].mean(), value);
  EXPECT_TRUE(sketch.bins[0].holdsOneValue());
}

TEST(Sketch, IsTheSameBySortingFewValuesAsByCountingMany) {
  std::vector<float> values = normalValues(6000, 1, 3);
  std::vector<std::uint16_t> codes;
  values.insert(values.end(), {kNan, -kInfinity, 0.0F, -0.0F, kFloatMax, 0x1p-149F});
  std::ranges::transform(values, std::back_inserter(codes),
                         [](float value) { return bitsOf(value) >> 13; });
  const std::span<const float> table = decodeTable(formatNamed("fp16"));
  Sketcher ofValues;
  Sketcher ofCodes;
  IndexRange{0, values.size()}.forEachPiece(1001, [&](IndexRange few) {
    ofValues.add(std::span(values).subspan(few.begin, few.size()));
    ofCodes.add(std::span(codes).subspan(few.begin, few.size()), table);
  });
  Sketcher ofAllCodes;
  ofAllCodes.add(codes, table);
  EXPECT_EQ(ofValues.finish(), sketchOf(values));
  EXPECT_EQ(ofCodes.finish(), ofAllCodes.finish());
}

TEST(Sketch, OfCodesHoldsTheirOwnValues) {
  Sketcher sketcher;
  sketcher.add(std::vector<std::uint16_t>{0x3C01, 0xC000, 0x3C01, 0x7C00},
               decodeTable(formatNamed("fp16")));
  const Sketch sketch = sketcher.finish();
  EXPECT_THAT(sketch.bins, testing::ElementsAre(SketchBin{bitsOf(1 + 0x1p-10F), 2},
                                                SketchBin{bitsOf(-2.0F), 1}));
  EXPECT_EQ(sketch.nonfinite, 1);
}

}  // namespace
}  // namespace taper
