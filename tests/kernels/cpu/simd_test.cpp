// Every vector code path that this machine can run, against the scalar reference, bit for bit.

#include <atomic>
#include <cmath>
#include <cstring>
#include <memory>
#include <numeric>
#include <random>

#include <gmock/gmock.h>

#include "datasets/open/synthetic.h"
#include "kernels/base/parallel.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/magnitude_counter.h"
#include "kernels/formats/catalog.h"
#include "tests/support/test_name.h"

namespace taper {
namespace {

/// Every binade with its ties and their neighbours, in order so that whole vectors lie within a
/// format's range; then specials and random bits. The count is odd, to leave a tail.
std::vector<float> awkwardValues() {
  std::vector<float> values;
  for (std::uint32_t top = 0; top < 0x8000; top += top < 0x3000 || top > 0x4900 ? 37 : 1) {
    const std::uint32_t sign = top % 3 == 0 ? 0x80000000 : 0;
    for (const std::uint32_t low : {0U, 1U, 0x1000U, 0x8000U, 0xFFFFU}) {
      values.push_back(floatFromBits(sign | top << 16 | low));
    }
  }
  values.insert(values.end(), {0.0F, -0.0F, kInfinity, -kInfinity, kNan, kFloatMax, -kFloatMax,
                               -128.4F, -128.5F, -129});
  std::mt19937 random(2);
  for (int count = 0; count < 2000 || values.size() % 2 == 0; ++count) {
    values.push_back(floatFromBits(random()));
  }
  return values;
}

std::vector<const Format*> testedFormats() {
  std::vector<const Format*> formats;
  for (const Format& format : builtInFormats()) {
    formats.push_back(&format);
  }
  for (const char* name : {"e3m4", "e1m6", "e7m0", "e5m1b127", "e6m5b3", "e4m3b11fnuz", "e5m2b124",
                           "e8m21", "e8m22", "e3m21b-90"}) {
    formats.push_back(&formatNamed(name));
  }
  return formats;
}

template <class Item>
testing::AssertionResult sameBits(const std::vector<Item>& actual,
                                  const std::vector<Item>& wanted) {
  if (std::memcmp(actual.data(), wanted.data(), wanted.size() * sizeof(Item)) == 0) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "of " << wanted.size() << ", the first that is unequal is "
                                     << std::ranges::mismatch(actual, wanted).in1 - actual.begin();
}

/// Owns positive scales of one kind for up to `count` values, which differ from entry to entry.
class SomeScales {
public:
  SomeScales(ScaleKind kind, int shift, std::size_t count) : kind_(kind), shift_(shift) {
    for (std::uint32_t entry = 0; entry < count + PieceScales::kPadding; ++entry) {
      const std::uint32_t bits = mixBits(entry);
      // The first float32 scale is 1, which leaves the ties among the values as ties.
      const std::array words{bitsOf(1.0F) + bits % 0x1800000, 124 + bits % 6, bits % 0x7F,
                             (bits & ~0xFFU) | (188 + bits % 8)};
      const auto own = ElementScale::of(kind, words.at(static_cast<std::size_t>(kind)), 3.3F,
                                        entry * kHif4Group);
      factors_.push_back(own.factor);
      seconds_.push_back(kind == ScaleKind::Mx ? 1 / own.factor : own.second);
    }
  }

  PieceScales view() const { return {kind_, shift_, factors_.data(), seconds_.data()}; }

private:
  ScaleKind kind_;
  int shift_;
  std::vector<float> factors_;
  std::vector<float> seconds_;
};

class Simd : public testing::TestWithParam<std::size_t> {
protected:
  const Kernels& fast = availableKernels()[GetParam()];
  const Kernels& reference = referenceKernels();
  const std::vector<float> values = awkwardValues();
};

TEST_P(Simd, ComparesLikeTheReference) {
  std::vector<float> finite = values;
  std::erase_if(finite, [](float value) { return !std::isfinite(value); });
  const RankTable hif8(formatNamed("hif8"));
  for (const std::vector<float>& first : {values, finite}) {
    std::vector<float> second = first;
    for (std::size_t i = 0; i + 7 < second.size(); i += 3) {
      second[i] = first[i + 7];
    }
    EXPECT_EQ(fast.differences(first, second.data(), {1e-3, 0.01}),
              reference.differences(first, second.data(), {1e-3, 0.01}));
    for (const RankTable* table : {&hif8, static_cast<const RankTable*>(nullptr)}) {
      EXPECT_EQ(fast.ulps(first, second.data(), table),
                reference.ulps(first, second.data(), table));
    }
    const auto rows = std::span(first).last(first.size() / 77 * 77);
    const float* others = &second[first.size() - rows.size()];
    EXPECT_EQ(fast.order(rows, others, 77), reference.order(rows, others, 77));
  }
}

TEST_P(Simd, RoundsAndPacksLikeTheReference) {
  for (const Format* format : testedFormats()) {
    for (int trial = 0; trial < 18; ++trial) {
      const Codec codec(*format, {static_cast<Rounding>(trial % 6),
                                  static_cast<Overflow>(trial / 6 % 2), trial >= 12, 7});
      std::vector<float> scaled(values.size(), std::array{1.0F, 4.0F, 3.7F}.at(trial % 5 % 3));
      fast.multiply(values, scaled.data(), scaled.data());
      const RoundInput input{values, scaled.data(), 0xFFFFFF00, static_cast<SourceType>(trial / 6)};
      std::vector<float> actual(values.size());
      std::vector<float> wanted(values.size());
      ASSERT_EQ(fast.round(codec, input, actual.data()),
                reference.round(codec, input, wanted.data()))
          << format->name << " " << trial;
      ASSERT_TRUE(sameBits(actual, wanted)) << format->name << " " << trial;
      if (format->bits <= 16 && trial % 6 == 0) {
        std::vector<std::uint16_t> codes(values.size());
        std::vector<std::uint16_t> wantedCodes(values.size());
        fast.pack(codec, wanted, codes.data());
        reference.pack(codec, wanted, wantedCodes.data());
        ASSERT_TRUE(sameBits(codes, wantedCodes)) << format->name;
      }
    }
  }
}

TEST_P(Simd, EncodesLikeTheReference) {
  for (const Format* format : testedFormats()) {
    for (int trial = 0; trial < 12 && format->bits <= 8; ++trial) {
      const Codec codec(*format,
                        {static_cast<Rounding>(trial % 3), static_cast<Overflow>(trial / 3 % 2)});
      const float scale = trial < 6 ? 1 : 1000.3F;
      std::vector<std::uint8_t> actual(values.size());
      std::vector<std::uint8_t> wanted(values.size());
      fast.encode(codec, values, scale, actual.data());
      reference.encode(codec, values, scale, wanted.data());
      ASSERT_TRUE(sameBits(actual, wanted)) << format->name << " " << trial;
    }
  }
}

TEST_P(Simd, DecodesAndDividesLikeTheReference) {
  std::vector<std::uint16_t> halves(65535);
  std::iota(halves.begin(), halves.end(), 1);
  const std::vector<std::uint8_t> bytes(halves.begin(), halves.end());
  const std::vector<float> divisors(halves.begin(), halves.end());
  const auto decoded = [&](const Kernels& set) {
    std::vector<float> out(3 * halves.size());
    set.decode8(decodeTable(formatNamed("hif8")).data(), bytes, out.data());
    set.decode16(decodeTable(formatNamed("fp16")).data(), halves, &out[halves.size()]);
    set.divide({out.data(), halves.size()}, divisors.data(), &out[2 * halves.size()]);
    return out;
  };
  EXPECT_TRUE(sameBits(decoded(fast), decoded(reference)));
  EXPECT_EQ(fast.touch(std::span(bytes).subspan(6)), reference.touch(std::span(bytes).subspan(6)));
}

TEST_P(Simd, DecodesEachNibbleOfBytesAndWords) {
  NibbleLevels levels{};
  std::iota(levels.begin(), levels.end(), 0.5F);
  std::vector<std::uint32_t> words(203);
  std::ranges::generate(words, std::mt19937(1));
  const std::vector<std::uint8_t> bytes(words.begin(), words.end());
  std::vector<float> ofWords(words.size());
  std::vector<float> ofBytes(words.size());
  for (int shift = 0; shift < 32; shift += 2) {
    fast.decodeNibbles32(levels, words, shift, ofWords.data());
    fast.decodeNibbles8(levels, bytes, shift % 8, ofBytes.data());
    for (std::size_t i = 0; i < words.size(); ++i) {
      ASSERT_EQ(ofWords[i], static_cast<float>((words[i] >> shift) % 16) + 0.5F);
      ASSERT_EQ(ofBytes[i], static_cast<float>((bytes[i] >> shift % 8) % 16) + 0.5F);
    }
  }
  std::vector<float> pairs(2 * bytes.size());
  for (const std::size_t highFirst : {0, 1}) {
    fast.decodeNibblePairs(levels, bytes, highFirst == 1 ? 4 : 0, pairs.data());
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      ASSERT_EQ(pairs[2 * i + highFirst], levels[bytes[i] % 16]);
      ASSERT_EQ(pairs[2 * i + 1 - highFirst], levels[bytes[i] / 16]);
    }
  }
}

TEST_P(Simd, FindsRangesAndMaximaLikeTheReference) {
  for (const std::size_t width : {1, 2, 4, 5, 8, 16, 19, 32, 1000}) {
    const std::span<const float> some = std::span(values).last(3 * width + 2012);
    EXPECT_EQ(fast.range(some.first(width)), reference.range(some.first(width)));
    EXPECT_EQ(fast.range(some), reference.range(some));
    std::vector<float> actual(some.size(), 0.5F);
    std::vector<float> wanted = actual;
    fast.raiseMaxima(some, width, actual.data());
    reference.raiseMaxima(some, width, wanted.data());
    EXPECT_TRUE(sameBits(actual, wanted)) << width;
  }
}

TEST_P(Simd, SumsErrorsToTheSameBits) {
  for (const Overflow overflow : {Overflow::Saturate, Overflow::Ieee}) {
    std::vector<float> outputs(values.size());
    reference.round({formatNamed("e4m3"), {Rounding::Even, overflow}}, {values, values.data()},
                    outputs.data());
    for (std::size_t begin = 0; begin < values.size(); begin += 1003) {
      const auto inputs =
          std::span(values).subspan(begin, std::min<std::size_t>(1003, values.size() - begin));
      ErrorLanes actual;
      ErrorLanes wanted;
      std::vector<float> errors(inputs.size());
      std::vector<float> wantedErrors(inputs.size());
      fast.addErrors(inputs, &outputs[begin], actual, errors.data());
      reference.addErrors(inputs, &outputs[begin], wanted, wantedErrors.data());
      ASSERT_EQ(actual.total(), wanted.total()) << begin;
      ASSERT_THAT(errors, testing::Pointwise(testing::NanSensitiveFloatEq(), wantedErrors));
    }
  }
}

TEST_P(Simd, ScalesAndUnscalesLikeTheReference) {
  for (const ScaleKind kind : {ScaleKind::Float, ScaleKind::Mx, ScaleKind::Nv, ScaleKind::Hif4}) {
    for (const int shift : {0, 1, 2, 3, 4, 5, PieceScales::kShared}) {
      const SomeScales scales(kind, shift, values.size());
      for (const auto step : {&Kernels::scale, &Kernels::unscale}) {
        std::vector<float> actual(values.size());
        std::vector<float> wanted(values.size());
        (fast.*step)(scales.view(), values, actual.data());
        (reference.*step)(scales.view(), values, wanted.data());
        ASSERT_TRUE(sameBits(actual, wanted)) << static_cast<int>(kind) << " " << shift;
      }
    }
  }
}

TEST_P(Simd, DerivesBlockScalesLikeTheReference) {
  std::vector<float> inputs = normalValues(64 * 400, 1, 3);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const int exponent = static_cast<int>(i / 64 % 300) - 160;
    inputs[i] = std::ldexp(i % 1024 < 80 ? 0 : inputs[i], exponent);
  }
  inputs.insert(inputs.end(), values.begin(), values.end());
  // This leaves some blocks over after the last whole vector of them.
  inputs.insert(inputs.end(), 1024 - inputs.size() % 1024 + 3 * 64, 0.3F);
  for (const Format& format : builtInFormats()) {
    for (int trial = 0; trial < 4 && format.isBlockFormat(); ++trial) {
      const BlockRule rule{&format, static_cast<MxRule>(trial % 2),
                           std::array{1.0F, 6.0F, 3.3F, 1e30F}.at(trial)};
      const auto derived = [&](const Kernels& set) {
        std::vector<float> out(2 * inputs.size() + 1);
        out.back() = set.blockScales(rule, inputs, out.data(), &out[inputs.size()]);
        return out;
      };
      ASSERT_TRUE(sameBits(derived(fast), derived(reference))) << format.name << " " << trial;
    }
  }
}

/// Measures pieces with the fused kernel, and those that it takes with the reference's steps too.
/// Returns how many pieces it took.
std::size_t expectSameMeasures(const Kernels& fast, const Codec& codec, const PieceScales& scales,
                               std::span<const float> values, std::size_t pieceSize) {
  const Kernels& reference = referenceKernels();
  const auto actualSizes = std::make_unique<MagnitudeCounter>();
  MagnitudeHistogram wantedSizes;
  std::size_t taken = 0;
  IndexRange{0, values.size()}.forEachPiece(pieceSize, [&](IndexRange range) {
    const auto inputs = values.subspan(range.begin, range.size());
    // The lanes start with sums, which the kernel must add to in the same order.
    ErrorLanes wanted{.signal = {1, 2, 3}, .noise = {0, 0, 0, 0, 0, 0.1, 0.2, 0.3}};
    ErrorLanes counting = wanted;
    ErrorLanes plain = wanted;
    const bool takes = fast.tryMeasure(codec, scales, inputs, counting, actualSizes.get());
    EXPECT_EQ(fast.tryMeasure(codec, scales, inputs, plain, nullptr), takes);
    if (takes) {
      ++taken;
      std::vector<float> outputs(inputs.size());
      reference.scale(scales, inputs, outputs.data());
      wanted.rest.overflow += reference.round(codec, {inputs, outputs.data()}, outputs.data());
      reference.unscale(scales, outputs, outputs.data());
      reference.addErrors(inputs, outputs.data(), wanted, outputs.data());
      for (const float error : outputs) {
        wantedSizes.add(error, 1);
      }
    }
    for (const ErrorLanes& actual : {counting, plain}) {
      EXPECT_TRUE(actual.signal == wanted.signal && actual.noise == wanted.noise &&
                  actual.rest == wanted.rest)
          << "from " << range.begin;
    }
  });
  MagnitudeHistogram counted;
  actualSizes->addTo(counted);
  EXPECT_TRUE(counted.counts == wantedSizes.counts);
  return taken;
}

TEST_P(Simd, MeasuresLikeTheReferenceOrDeclines) {
  for (const Format* format : testedFormats()) {
    const ScaleKind kind = format->scaleKind;
    for (int trial = 0; trial < 6; ++trial) {
      SCOPED_TRACE(format->name + " " + std::to_string(trial));
      const Codec codec(*format,
                        {static_cast<Rounding>(trial % 3), static_cast<Overflow>(trial / 3)});
      const int shift = format->isBlockFormat() ? blockShiftOf(kind)
                        : trial < 3             ? PieceScales::kShared
                                                : trial % 2;
      const SomeScales scales(kind, shift, Kernels::kMostMeasured);
      expectSameMeasures(fast, codec, scales.view(), values, trial % 2 == 0 ? 160 : 32);
    }
  }
}

TEST_P(Simd, MeasuresUsualValuesInOneLoop) {
  const std::vector<float> usual = normalValues(8 * Kernels::kMostMeasured, 3, 5);
  for (const char* name : {"hif8", "e4m3", "int8", "fp16", "mxfp8", "mxfp4", "nvfp4", "hif4"}) {
    const Format& format = formatNamed(name);
    const int shift = format.isBlockFormat() ? blockShiftOf(format.scaleKind) : 0;
    const SomeScales scales(format.scaleKind, shift, Kernels::kMostMeasured);
    EXPECT_EQ(expectSameMeasures(fast, {format, {format.defaultRounding}}, scales.view(), usual,
                                 Kernels::kMostMeasured),
              8)
        << name;
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, Simd, testing::Range<std::size_t>(0, availableKernels().size() - 1),
                         [](const auto& path) {
                           return testName(availableKernels()[path.param].name);
                         });
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Simd);

// Takes minutes: run it with --gtest_also_run_disabled_tests after changing the encoder.
TEST(Exhaustive, DISABLED_EveryFloatEncodesToHif8LikeTheReference) {
  const Codec codec(formatNamed("hif8"), {Rounding::Away, Overflow::Ieee});
  std::atomic<std::size_t> equal = 0;
  parallelFor(1U << 16, {}, [&](std::size_t top, std::size_t) {
    std::vector<std::uint32_t> bits(1U << 16);
    std::iota(bits.begin(), bits.end(), static_cast<std::uint32_t>(top << 16));
    std::vector<float> values(bits.size());
    std::memcpy(values.data(), bits.data(), bits.size() * sizeof(float));
    std::vector<std::uint8_t> wanted(values.size());
    std::vector<std::uint8_t> actual(values.size());
    referenceKernels().encode(codec, values, 1, wanted.data());
    for (const Kernels& set : availableKernels().first(availableKernels().size() - 1)) {
      set.encode(codec, values, 1, actual.data());
      equal += actual == wanted ? values.size() : 0;
    }
  });
  EXPECT_EQ(equal, (availableKernels().size() - 1) << 32);
}

}  // namespace
}  // namespace taper
