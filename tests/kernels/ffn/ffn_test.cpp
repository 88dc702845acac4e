#include <algorithm>
#include <cmath>

#include <gmock/gmock.h>

#include "kernels/base/float_bits.h"
#include "kernels/base/parallel.h"
#include "kernels/check/ffn_cases.h"
#include "kernels/cpu/ffn/cpu_ffn.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/product/product.h"
#include "kernels/ffn/reference.h"
#include "kernels/formats/catalog.h"
#include "tests/support/test_name.h"

namespace taper {
namespace {

using Scope = ActivationRule::Scope;

constexpr std::array kActivations{Activation::Relu, Activation::Gelu, Activation::GeluTanh,
                                  Activation::GeluSigmoid, Activation::Silu};

class FfnOnPath : public testing::TestWithParam<std::size_t>, public FfnCases {
protected:
  FfnOnPath() { selectKernels(availableKernels()[GetParam()].name); }
  ~FfnOnPath() override {
    selectKernels(availableKernels().front().name);
    setThreadCount(0);
  }

  std::vector<float> run(const CodedBlock& coded, const FfnMethod& method,
                         std::span<const float> input) {
    const FfnLayers<CodedMatrix>& layers = coded.layers;
    std::vector<float> output(input.size() / layers.up.weights.inputs * layers.down.weights.outputs,
                              kNan);
    last = codedCpuFfn(coded, method, {})->run(input, output, {});
    return output;
  }

  FfnRun last;
};

TEST_P(FfnOnPath, ActivationsFollowTheirDefinitions) {
  std::vector<float> inputs{0, -0.0F, 1e-30F, 1e30F, -1e30F, 100, -100, kNan};
  for (int step = -1500; step <= 1500; ++step) {
    inputs.push_back(static_cast<float>(step) / 101);
  }
  for (const Activation activation : kActivations) {
    std::vector<float> outputs = inputs;
    kernels().activate(activation, nullptr, outputs);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Expected expected{activate<double>(activation, inputs[i]),
                              0x1p-22 * std::fabs(inputs[i])};
      ASSERT_TRUE(expected.admits(outputs[i])) << static_cast<int>(activation) << " " << inputs[i];
    }
  }
  // Where the two forms of GELU differ most.
  EXPECT_NEAR(activate(Activation::GeluTanh, 2.7) - activate(Activation::Gelu, 2.7), 4.73e-4, 1e-6);
}

TEST_P(FfnOnPath, NarrowsToBf16AsTheFormatRounds) {
  std::vector<float> values = normal(99);
  std::ranges::copy(
      std::array{0x1.01p0F, 0x1.03p0F, kFloatMax, floatFromBits(0xFFFFFFFF), -kInfinity},
      values.begin());
  std::vector<std::uint16_t> halves(values.size());
  kernels().narrow(values, halves.data());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double wanted =
        roundValue(formatNamed("bf16"), {.overflow = Overflow::Ieee}, values[i]).value;
    EXPECT_THAT(floatFromBf16(halves[i]), testing::NanSensitiveFloatEq(wanted)) << i;
  }
}

TEST_P(FfnOnPath, EveryKindMatchesFloat64OnOddShapes) {
  for (const Activation activation : kActivations) {
    for (const bool gated : {false, true}) {
      for (const auto [width, hidden, tokens] :
           {std::array{1, 1, 1}, {33, 257, 5}, {130, 95, 25}}) {
        const CodedBlock coded = block(width, hidden, activation, gated);
        const std::vector<float> input = normal(tokens * width);
        const std::vector<float> fused = run(coded, {}, input);
        ASSERT_EQ(firstMismatch(coded, {}, input, fused), "");
        ASSERT_EQ(run(coded, {.fused = false}, input), fused);
      }
    }
  }
}

TEST_P(FfnOnPath, IntegerAndFourBitBlocksMatchFloat64) {
  for (const char* format : {"int8", "int4", "nvfp4", "mxfp4", "hif4", "mxfp6"}) {
    for (const auto [width, hidden, tokens] : {std::array{1, 1, 1}, {33, 257, 5}, {130, 95, 25}}) {
      const CodedBlock coded = blockIn(format, width, hidden);
      const std::vector<float> input = normal(tokens * width);
      const std::vector<float> fused = run(coded, {}, input);
      ASSERT_EQ(firstMismatch(coded, {}, input, fused), "") << format;
      ASSERT_EQ(run(coded, {.fused = false}, input), fused) << format;
      ASSERT_EQ(
          firstMismatch(coded, {.skipUpTo = 0.1F}, input, run(coded, {.skipUpTo = 0.1F}, input)),
          "");
    }
  }
}

TEST_P(FfnOnPath, EachMatrixMayHaveAFormatOfItsOwn) {
  CodedBlock coded = blockIn("int8", 70, 200);
  coded.layers.gate = layer("hif8", 200, 70, kWhole, false);
  coded.layers.up = layer("nvfp4", 200, 70, 16, true);
  coded.layers.down = layer("hif4", 70, 200, 64, true);
  const std::vector<float> input = normal(9 * 70);
  EXPECT_EQ(firstMismatch(coded, {}, input, run(coded, {}, input)), "");
}

TEST_P(FfnOnPath, ActivationsMayStayWide) {
  CodedBlock coded = block(70, 200, Activation::Silu, true);
  const std::vector<float> input = normal(4 * 70);
  for (const char* format : {"bf16", "fp16", "fp32"}) {
    coded.input = coded.hidden = rule(format, Scope::Fixed);
    EXPECT_EQ(firstMismatch(coded, {}, input, run(coded, {}, input)), "") << format;
  }
}

TEST_P(FfnOnPath, SlabsAndThreadsChangeNoBitAndScratchStopsGrowing) {
  const CodedBlock coded = block(9, 4200, Activation::Relu, true);
  const std::vector<float> input = normal(3 * 264 * 9);
  setThreadCount(3);
  const std::vector<float> unfused = run(coded, {.fused = false}, input);
  EXPECT_GT(last.scratchBytes, 2 * 4200 * input.size() / 9 * sizeof(float));
  EXPECT_EQ(run(coded, {}, input), unfused);

  setThreadCount(1);
  EXPECT_EQ(run(coded, {}, input), unfused);
  const std::size_t scratch = last.scratchBytes;
  run(block(9, 1500, Activation::Relu, true), {}, std::span(input).first(264 * 9));
  EXPECT_EQ(last.scratchBytes, scratch);
}

TEST_P(FfnOnPath, NanReachesItsOwnTokenAndNoOther) {
  for (const Activation activation : kActivations) {
    CodedBlock coded = block(40, 150, activation, false);
    std::vector<float> input = normal(3 * 40);
    input[41] = kNan;
    for (const FfnMethod& method : {FfnMethod{}, {.fused = false}, {.skipUpTo = 1e6F}}) {
      const std::vector<float> output = run(coded, method, input);
      for (std::size_t i = 0; i < output.size(); ++i) {
        ASSERT_EQ(std::isnan(output[i]), i / 40 == 1) << i;
      }
    }
    coded.layers.down.weights.codes[2 * 150 + 7] = 0x80;
    const std::vector<float> output = run(coded, {.skipUpTo = 1e6F}, normal(40));
    EXPECT_EQ(std::ranges::count_if(output, [](float value) { return std::isnan(value); }), 1);
    EXPECT_TRUE(std::isnan(output[2]));
  }
}

TEST_P(FfnOnPath, SkippingDropsSmallValuesWhicheverWayItMultiplies) {
  const CodedBlock coded = block(67, 700, Activation::Relu, false);
  for (const std::size_t tokens : {1, 40}) {
    const std::vector<float> input = normal(tokens * 67);
    const FfnMethod method{.skipUpTo = 1};
    const std::vector<float> output = run(coded, method, input);
    EXPECT_THAT(last.plan, testing::HasSubstr(tokens == 1 ? "not read" : "as zeros"));
    EXPECT_NEAR(static_cast<double>(last.skipped) / 700 / static_cast<double>(tokens), 0.75, 0.05);
    EXPECT_EQ(firstMismatch(coded, method, input, output), "");
    EXPECT_NE(firstMismatch(coded, {}, input, output), "");
  }
}

TEST_P(FfnOnPath, SkippingAddsUpOverSlabsAndBatches) {
  setThreadCount(1);
  CodedBlock coded = block(9, 4200, Activation::Relu, false);
  // Sparse slabs, with a dense one among them.
  std::fill_n(&coded.layers.up.bias[2048], 1024, 9);
  const std::vector<float> input = normal(270 * 9);
  const FfnMethod method{.skipUpTo = 4};
  const std::vector<float> output = run(coded, method, input);
  EXPECT_THAT(last.plan, testing::HasSubstr("not read"));
  EXPECT_EQ(firstMismatch(coded, method, input, output), "");
}

TEST_P(FfnOnPath, TheReferenceKnowsTheEndsOfFp32sRange) {
  CodedBlock coded = block(40, 150, Activation::Silu, true);
  coded.layers.gate->bias = coded.layers.up.bias = coded.layers.down.bias = {};
  for (const ActivationRule& activations : {coded.hidden, rule("bf16", Scope::Fixed)}) {
    coded.input = coded.hidden = activations;
    for (const float size : {1e-40F, 1e-20F, 1e-18F, 3e17F, 1e19F, 1e37F}) {
      std::vector<float> input = normal(2 * 40);
      std::ranges::transform(input, input.begin(), [size](float value) { return value * size; });
      EXPECT_EQ(firstMismatch(coded, {}, input, run(coded, {}, input)), "") << size;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, FfnOnPath,
                         testing::Range<std::size_t>(0, availableKernels().size()),
                         [](const auto& path) {
                           return testName(availableKernels()[path.param].name);
                         });

TEST(FfnReference, NoticesOneWrongWeightAndTheWrongGelu) {
  FfnCases cases;
  CodedBlock coded = cases.block(64, 200, Activation::Gelu, false);
  const std::vector<float> input = cases.normal(4 * 64);
  std::vector<float> output(input.size());
  codedCpuFfn(coded, {}, {})->run(input, output, {});
  ASSERT_EQ(firstMismatch(coded, {}, input, output), "");

  coded.layers.activation = Activation::GeluTanh;
  EXPECT_NE(firstMismatch(coded, {}, input, output), "");
  coded.layers.activation = Activation::Gelu;
  coded.layers.down.weights.codes[777] ^= 1;
  EXPECT_NE(firstMismatch(coded, {}, input, output), "");
  EXPECT_FALSE((Expected{1, kInfinity}.admits(kNan)));
}

}  // namespace
}  // namespace taper
